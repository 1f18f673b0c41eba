"""A database as SQL that rebuilds it.

`Connection.iterdump` will not do: its output for FTS5 tables does not load, and it drops row ids, which
full-text indexes refer to.
"""

import math
import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

_NEEDS_HEX = re.compile("[\0\r\udc80-\udcff]")  # What would not survive in a text file of SQL.
_ROWID_ALIASES = ("rowid", "_rowid_", "oid")


class _Definition(NamedTuple):
    """A row of `sqlite_master`. A virtual table has no root page."""

    kind: str
    name: str
    root_page: int
    sql: str


def dump(image: sqlite3.Connection) -> Iterator[str]:
    query = "SELECT type, name, rootpage, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid"
    schema = [_Definition(*row) for row in image.execute(query)]
    tables = [definition for definition in schema if definition.kind == "table"]
    yield "PRAGMA foreign_keys=OFF;\nBEGIN;\n"
    for pragma in ("user_version", "application_id"):
        (value,) = image.execute(f"PRAGMA {pragma}").fetchone()
        yield f"PRAGMA {pragma}={value};\n"
    for table in tables:
        if table.root_page and not table.name.startswith("sqlite_"):
            yield f"{table.sql};\n"
            yield from _inserts(image, table.name)
    if any(table.name == "sqlite_sequence" for table in tables):
        # Only SQLite can create this table, which it does for the first one with AUTOINCREMENT.
        yield "CREATE TABLE IF NOT EXISTS _sequence(x INTEGER PRIMARY KEY AUTOINCREMENT);\nDROP TABLE _sequence;\n"
        yield "DELETE FROM sqlite_sequence;\n"
        yield from _inserts(image, "sqlite_sequence")
    for table in tables:
        if not table.root_page:
            # Creating a virtual table would make its shadow tables a second time.
            values = ",".join(map(_literal, ("table", table.name, table.name, 0, table.sql)))
            yield f"PRAGMA writable_schema=ON;\nINSERT INTO sqlite_master VALUES({values});\n"
    yield "COMMIT;\nPRAGMA writable_schema=RESET;\nBEGIN;\n"
    # Triggers come after the rows, or they would fire again.
    for definition in schema:
        if definition.kind != "table":
            yield f"{definition.sql}\n;\n"
    yield "COMMIT;\n"


def _inserts(image: sqlite3.Connection, table: str) -> Iterator[str]:
    columns = image.execute("SELECT name, hidden FROM pragma_table_xinfo(?)", (table,)).fetchall()
    names = [_name(name) for name, hidden in columns if not hidden]
    if rowid := _rowid_alias(image, table, taken={name.lower() for name, _ in columns}):
        names.insert(0, rowid)
    listed = ",".join(names)
    start = f"INSERT INTO {_name(table)}({listed}) VALUES("
    for row in image.execute(f"SELECT {listed} FROM {_name(table)}"):
        yield f"{start}{','.join(map(_literal, row))});\n"


def _rowid_alias(image: sqlite3.Connection, table: str, taken: set[str]) -> str | None:
    """A name for the row id that no column has `taken`. None if there is none, or the table is WITHOUT ROWID."""
    alias = next((alias for alias in _ROWID_ALIASES if alias not in taken), None)
    if alias is None:
        return None
    try:
        image.execute(f"SELECT {alias} FROM {_name(table)} LIMIT 0")
    except sqlite3.OperationalError:
        return None
    return alias


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(value: object) -> str:
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, str):
        if _NEEDS_HEX.search(value):
            return f"CAST(X'{value.encode(errors='surrogateescape').hex()}' AS TEXT)"
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, float) and math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    return "NULL" if value is None else repr(value)
