"""A query, in the converter's process: read the files that are not cached, lock the database, and run the SQL."""

import contextlib
import gc
import io
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO, Any

import duckdb

from echo_storage.errors import LimitError, StorageError
from echo_storage.tables.bundle import Bundle, Entry
from echo_storage.tables.catalog import Catalog
from echo_storage.tables.database import connect, file_of, lock
from echo_storage.tables.notes import identifier, warnings_first
from echo_storage.tables.protocol import Answer, Request, Source, write_answer
from echo_storage.tables.selecting import explain, select
from echo_storage.tables.statements import tables_read_by
from echo_storage.text.documents.formats import DAMAGED, Refusal

_FIRST_ROWS = "SELECT * FROM t"


class _ParquetFile:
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


def work(inputs: Sequence[IO[bytes]], fields: Mapping[str, Any], output: IO[bytes]) -> None:
    request = Request(**{**fields, "sources": [Source(*each) for each in fields["sources"]]})
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(connect(request.memory_bytes))
        files: list[Bundle | _ParquetFile] = []
        made = [stack.enter_context(tempfile.TemporaryFile()) for _ in inputs]
        for stream, source, bundle in zip(inputs, request.sources, made, strict=True):
            try:
                files.append(_open(database, stream, source, bundle))
            except Refusal as refusal:
                raise refusal.error(source.path) from None
        try:
            answer = _answer(database, files, request, stack)
        except StorageError as error:
            answer = Answer(error=str(error), is_past_limit=isinstance(error, LimitError))
        write_answer(answer._replace(bundle_bytes=[bundle.seek(0, io.SEEK_END) for bundle in made]), output)
        for bundle in made:
            bundle.seek(0)
            shutil.copyfileobj(bundle, output)


def _open(
    database: duckdb.DuckDBPyConnection, stream: IO[bytes], source: Source, bundle: IO[bytes]
) -> Bundle | _ParquetFile:
    """The file's tables. If it had to be read, they are written to `bundle`."""
    if source.kind == "parquet":
        return _ParquetFile(database, stream)
    if source.kind == "bundle":
        return Bundle(stream)
    from echo_storage.tables.storing import store_tables  # Most queries are of a cached file, and need none of it.

    gc.disable()  # It would go through millions of cells again and again, and they hold no cycles.
    try:
        store_tables(database, stream, source, bundle)
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    finally:
        gc.enable()
    return Bundle(bundle)


def _answer(
    database: duckdb.DuckDBPyConnection,
    files: Sequence[Bundle | _ParquetFile],
    request: Request,
    stack: contextlib.ExitStack,
) -> Answer:
    catalog = Catalog([source.path for source in request.sources], [file.entries for file in files], request.sheet)
    sql = request.sql or _FIRST_ROWS
    names: list[str] = []
    try:
        names = tables_read_by(database, sql, catalog.tables)
        readable = []
        for name in names:
            table = catalog.tables[name]
            parquet = stack.enter_context(files[table.source].parquet(table.position))
            columns = ", ".join(map(identifier, table.entry.types))
            database.execute(
                f"CREATE VIEW {identifier(table.name)} ({columns}) AS FROM read_parquet({file_of(parquet)})"
            )
            readable.append(parquet)
        lock(database, readable)
        answer = select(database, sql, request)
    except (duckdb.Error, MemoryError, RecursionError, OverflowError) as error:
        raise explain(error, sql, request, catalog, names) from None
    description = [] if request.sql else catalog.describe()
    return answer._replace(notes=warnings_first([*description, *catalog.notes(names, sql)]))
