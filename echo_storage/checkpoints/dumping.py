"""A database as SQL that rebuilds it.

`Connection.iterdump` will not do: its output for FTS5 tables does not load, and it drops row ids, which
full-text indexes refer to.
"""

import math
import re
import sqlite3
from collections.abc import Iterator

_NEEDS_HEX = re.compile("[\0\r\udc80-\udcff]")


def dump(image: sqlite3.Connection) -> Iterator[str]:
    schema = image.execute(
        "SELECT type, name, rootpage, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid"
    ).fetchall()
    yield "PRAGMA foreign_keys=OFF;\nBEGIN;\n"
    for pragma in ("user_version", "application_id"):
        yield f"PRAGMA {pragma}={image.execute(f'PRAGMA {pragma}').fetchone()[0]};\n"
    for kind, name, page, sql in schema:
        if kind == "table" and page and not name.startswith("sqlite_"):
            yield f"{sql};\n"
            yield from _rows(image, name)
    if any(name == "sqlite_sequence" for _, name, _, _ in schema):
        yield "CREATE TABLE IF NOT EXISTS _sequence(x INTEGER PRIMARY KEY AUTOINCREMENT);\nDROP TABLE _sequence;\n"
        yield "DELETE FROM sqlite_sequence;\n"
        yield from _rows(image, "sqlite_sequence")
    for kind, name, page, sql in schema:
        if kind == "table" and not page:
            # Creating a virtual table would make its shadow tables a second time.
            values = ",".join(map(_literal, ("table", name, name, 0, sql)))
            yield f"PRAGMA writable_schema=ON;\nINSERT INTO sqlite_master VALUES({values});\n"
    yield "COMMIT;\nPRAGMA writable_schema=RESET;\nBEGIN;\n"
    # Triggers come after the rows, or they would fire again.
    yield from (f"{sql}\n;\n" for kind, _, _, sql in schema if kind != "table")
    yield "COMMIT;\n"


def _rows(image: sqlite3.Connection, table: str) -> Iterator[str]:
    columns = image.execute("SELECT name, hidden FROM pragma_table_xinfo(?)", (table,)).fetchall()
    names, taken = [_name(name) for name, hidden in columns if not hidden], {name.lower() for name, _ in columns}
    rowid = [alias for alias in ("rowid", "_rowid_", "oid") if alias not in taken][:1]
    try:
        rows = image.execute(f"SELECT {','.join(rowid + names)} FROM {_name(table)}")
        names = rowid + names
    except sqlite3.OperationalError:  # WITHOUT ROWID
        rows = image.execute(f"SELECT {','.join(names)} FROM {_name(table)}")
    start = f"INSERT INTO {_name(table)}({','.join(names)}) VALUES("
    return (f"{start}{','.join(map(_literal, row))});\n" for row in rows)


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
