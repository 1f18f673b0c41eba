"""Reading a file's tables, and storing them as a bundle."""

import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, repeat
from typing import IO, TYPE_CHECKING

from echo_storage.tables.bundle import Entry, write_bundle
from echo_storage.tables.cleaning import Table, tables_of
from echo_storage.tables.column import TEXT, Column
from echo_storage.tables.database import file_of, literal
from echo_storage.tables.delimited import MAX_COLUMNS, read_delimited
from echo_storage.tables.protocol import Source
from echo_storage.tables.sheet import Sheet
from echo_storage.text.documents.formats import Refusal
from echo_storage.volume.system import open_passed, temporary_path

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_TABLES = 500

_CHUNK_ROWS = 20_000
_NEEDS_QUOTES = re.compile('[,"\r\n]')
_DEFAULT_LINE_BYTES = 2_000_000


def store_tables(
    database: Callable[[], "DuckDBPyConnection"], stream: IO[bytes], source: Source, output: IO[bytes]
) -> None:
    entries: list[Entry] = []
    with tempfile.TemporaryFile() as parquets:
        for sheet in _sheets(stream, source):
            for table in tables_of(sheet):
                if len(entries) == MAX_TABLES:
                    raise Refusal(f"has over {MAX_TABLES} tables, the limit. Ask for a part of it.", limit=True)
                if len(table.columns) > MAX_COLUMNS:
                    raise Refusal(f"has over {MAX_COLUMNS:,} columns, the limit. Ask for a part of it.", limit=True)
                entries.append(_entry(sheet, table, _append_parquet(database(), table.columns, parquets)))
        write_bundle(entries, parquets, output)


def _sheets(stream: IO[bytes], source: Source) -> Iterator[Sheet]:
    stream.seek(0)
    if source.kind == "workbook":
        from echo_storage.tables.workbooks import read_workbook

        yield from read_workbook(stream)
        return
    text = io.TextIOWrapper(stream, source.encoding, newline="")
    try:
        yield read_delimited(text)
    except UnicodeError:
        raise Refusal(f"does not decode as {source.encoding} throughout. Ask for it saved as UTF-8.") from None
    finally:
        text.detach()


def _entry(sheet: Sheet, table: Table, size: int) -> Entry:
    return Entry(
        sheet=sheet.name,
        place=table.place,
        title=table.title,
        is_hidden=sheet.hidden,
        row_count=len(table.columns[0].values),
        types={column.name: column.type for column in table.columns},
        notes=table.notes,
        column_notes={column.name: column.notes for column in table.columns if column.notes},
        why_text={column.name: column.why_text for column in table.columns if column.why_text},
        size=size,
    )


def _append_parquet(database: "DuckDBPyConnection", columns: Sequence[Column], parquets: IO[bytes]) -> int:
    """Returns its size. The way in is CSV, since DuckDB takes Python's values only one by one, or through numpy."""
    import duckdb

    with tempfile.TemporaryFile() as clean, temporary_path() as parquet_path:
        # The last field keeps a row of nulls from being an empty line.
        lines = map(",".join, zip(*map(_fields, columns), repeat("\n"), strict=False))
        line_bytes = _DEFAULT_LINE_BYTES
        while chunk := list(islice(lines, _CHUNK_ROWS)):
            clean.write("".join(chunk).encode(errors="replace"))
            line_bytes = max(line_bytes, 4 * max(map(len, chunk)))
        clean.flush()
        clean.seek(0)
        types = "".join(f"c{index}: '{column.type}', " for index, column in enumerate(columns))
        statement = f"""COPY (
                SELECT * EXCLUDE (padding) FROM read_csv(
                    {file_of(clean)}, columns = {{{types} padding: 'VARCHAR'}}, auto_detect = false, header = false,
                    delim = ',', quote = '"', escape = '"', new_line = '\\n', max_line_size = {line_bytes}
                )
            ) TO {literal(parquet_path)} (FORMAT parquet, USE_TMP_FILE false)"""
        try:
            database.execute(statement)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        with open_passed(parquet_path) as parquet:
            parquet.seek(0)
            shutil.copyfileobj(parquet, parquets)
            return parquet.tell()


def _fields(column: Column) -> Sequence[str]:
    if column.type != TEXT or not _NEEDS_QUOTES.search("".join(column.values)):
        return column.values
    return ['"' + value.replace('"', '""') + '"' if value else "" for value in column.values]
