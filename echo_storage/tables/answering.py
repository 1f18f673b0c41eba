"""Answering a query from stored tables."""

import contextlib
from collections.abc import Sequence
from typing import IO

import duckdb

from echo_storage.tables.bundle import Bundle, Entry
from echo_storage.tables.catalog import Catalog
from echo_storage.tables.database import file_of, lock
from echo_storage.tables.notes import identifier, warnings_first
from echo_storage.tables.protocol import Answer, Request
from echo_storage.tables.selecting import explain, select
from echo_storage.tables.statements import tables_read_by
from echo_storage.text.documents.formats import DAMAGED, Refusal

_FIRST_ROWS = "SELECT * FROM t"


class ParquetFile:
    """A Parquet file has its own types, and is read as it is."""

    def __init__(self, database: duckdb.DuckDBPyConnection, stream: IO[bytes]) -> None:
        self._stream = stream
        try:
            relation = database.sql(f"FROM read_parquet({file_of(stream)})")
            [(count,)] = relation.count("*").fetchall()
        except duckdb.Error:
            raise Refusal(DAMAGED) from None
        types = dict(zip(relation.columns, map(str, relation.types), strict=True))
        self.entries = [
            Entry(
                "",
                "",
                "",
                is_hidden=False,
                row_count=count,
                types=types,
                notes=[],
                column_notes={},
                why_text={},
                size=0,
            )
        ]

    def parquet(self, position: int) -> IO[bytes]:
        return self._stream


def answer_query(
    database: duckdb.DuckDBPyConnection,
    files: Sequence[Bundle | ParquetFile],
    request: Request,
    stack: contextlib.ExitStack,
) -> Answer:
    catalog = Catalog([source.path for source in request.sources], [file.entries for file in files], request.sheet)
    sql = request.sql or _FIRST_ROWS
    names: list[str] = []
    readable = []
    try:
        names = tables_read_by(database, sql, catalog.tables)
        for name in names:
            table = catalog.tables[name]
            parquet = stack.enter_context(files[table.source].parquet(table.position))
            readable.append(parquet)
            columns = ", ".join(map(identifier, table.entry.types))
            database.execute(
                f"CREATE VIEW {identifier(table.name)} ({columns}) AS FROM read_parquet({file_of(parquet)})"
            )
        lock(database, readable)
        answer = select(database, sql, request)
    except (duckdb.Error, MemoryError, RecursionError, OverflowError) as error:
        raise explain(error, sql, request, catalog, names, readable) from None
    description = [] if request.sql else catalog.describe()
    return answer._replace(notes=warnings_first([*description, *catalog.notes(names, sql)]))
