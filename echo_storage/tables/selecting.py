"""Running the SELECT within its limits, and saying what is wrong with one that fails."""

import re
import threading
from collections.abc import Sequence
from typing import IO, Any

import duckdb

from echo_storage.errors import InvalidArgumentError, LimitError, StorageError
from echo_storage.tables.catalog import Catalog
from echo_storage.tables.protocol import Answer, Request
from echo_storage.units import MB, human_size
from echo_storage.volume.system import path_of

MAX_RESULT_BYTES = 256 * MB

_BYTES_A_CELL = 32
_BATCH_ROWS = 2048
_LONGEST_CAUSE = 600
_CANDIDATES = re.compile(r"Candidate functions:.*|\nDid you mean \"(?:pg_|sqlite_|duckdb_|information_).*", re.DOTALL)


def select(database: duckdb.DuckDBPyConnection, sql: str, request: Request) -> Answer:
    alarm = threading.Timer(request.seconds, database.interrupt)
    alarm.start()
    try:
        relation = database.sql(sql)
        columns = relation.columns
        rows = _fetch(database.execute(_without_zones(relation) or sql), request.limit + 1)
    finally:
        alarm.cancel()
    return Answer(columns, rows[: request.limit], truncated=len(rows) > request.limit)


def explain(
    error: Exception, sql: str, request: Request, catalog: Catalog, names: Sequence[str], files: Sequence[IO[bytes]]
) -> StorageError:
    """The error for the caller. `names` are the tables that the SQL reads, and `files` hold them."""
    if isinstance(error, duckdb.InterruptException):
        return LimitError(
            f"The query was stopped at its time limit of {request.seconds:g} s. Check that each join has a "
            "condition, or filter the rows first."
        )
    if isinstance(error, duckdb.OutOfMemoryException | MemoryError):
        return LimitError(
            f"The query was stopped at its memory limit of {human_size(request.memory_bytes)}. Check that each join "
            "has a condition, or select less."
        )
    cause = _CANDIDATES.sub("", str(error))
    for path in sorted(map(path_of, files), key=len, reverse=True):  # One may be the start of another.
        cause = cause.replace(path, "the file")
    cause = cause.strip()[:_LONGEST_CAUSE]
    lines = [f"The SQL failed: {cause}"]
    if isinstance(error, duckdb.PermissionException):
        lines = ["SQL reaches only the tables, and no file or network. To read another file too, give it in `others`."]
    if "`" in sql and isinstance(error, duckdb.ParserException):
        lines.append('Put a name in double quotes, as in "Unit price", and not in backticks.')
    if "overflow" in cause.lower() or "scale" in cause:
        lines.append("Cast a factor to DOUBLE.")
    for name in names:
        lines += [why for column, why in catalog.tables[name].entry.why_text.items() if column.lower() in sql.lower()]
    lines += catalog.describe() if isinstance(error, duckdb.CatalogException) else catalog.describe(only=names)
    return InvalidArgumentError("\n".join(lines))


def _without_zones(relation: duckdb.DuckDBPyRelation) -> str | None:
    """SQL that gives times with a zone as UTC, if there are any. DuckDB would need pytz to hand them over."""
    types = [str(each) for each in relation.types]
    plain = [each.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMP") for each in types]
    if plain == types:
        return None
    casts = ", ".join(f"CAST(#{number} AS {each})" for number, each in enumerate(plain, 1))
    return f"SELECT {casts} FROM ({relation.sql_query()})"


def _fetch(result: duckdb.DuckDBPyConnection, most: int) -> list[tuple[Any, ...]]:
    rows: list[tuple[Any, ...]] = []
    size = 0
    while len(rows) < most and (batch := result.fetchmany(min(_BATCH_ROWS, most - len(rows)))):
        rows += batch
        for cells in zip(*batch, strict=True):
            size += _BYTES_A_CELL * len(cells)
            size += sum(len(str(cell)) for cell in cells if isinstance(cell, str | bytes | list | dict))
        if size > MAX_RESULT_BYTES:
            raise LimitError(
                f"The result is over {human_size(MAX_RESULT_BYTES)}, the limit. Select fewer rows or columns."
            )
    return rows
