"""Whose a SQLite database is. A home may be shared with Echo Agent, which has its own at our default path."""

import sqlite3
from typing import Literal

APPLICATION_ID = int.from_bytes(b"Echo")

Owner = Literal["nobody", "ours", "echo_agent", "other"]

# Echo Agent sets no application id, so it is known by these tables. Later releases of it may add columns.
_ECHO_AGENT_COLUMNS = {
    "sessions": {"key", "data", "created_at", "updated_at"},
    "schema_migrations": {"version", "applied_at"},
}


def owner_of(connection: sqlite3.Connection) -> Owner:
    """It only reads, so a database that is then refused is untouched. An empty database is nobody's."""
    # One statement, so that another process's first migration is seen whole or not at all.
    application_id, user_version, schema_entries = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application_id == APPLICATION_ID:
        return "ours"
    if not (application_id or user_version or schema_entries):
        return "nobody"
    if all(columns <= _columns_of(connection, table) for table, columns in _ECHO_AGENT_COLUMNS.items()):
        return "echo_agent"
    return "other"


def _columns_of(connection: sqlite3.Connection, table: str) -> set[str]:
    """Only of an ordinary table: a view or a virtual table may need an extension that is not loaded."""
    query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? AND rootpage"
    if connection.execute(query, (table,)).fetchone() is None:
        return set()
    return {name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))}
