"""The tables, and bringing a database up to them."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping

from echo_storage.errors import CorruptError
from echo_storage.records import check_version
from echo_storage.sqlite_errors import translated
from echo_storage.sqlite_owners import APPLICATION_ID, owner_of

Migration = str | Callable[[sqlite3.Connection], object]

# One script for each version. Times are seconds since the epoch, and `data`, `arguments` and `payload` are JSON.
_VERSIONS = [
    """
    CREATE TABLE migrations(name TEXT PRIMARY KEY, applied REAL NOT NULL);
    CREATE TABLE sessions(
        id TEXT PRIMARY KEY, user TEXT, title TEXT NOT NULL DEFAULT '', created REAL NOT NULL);
    CREATE INDEX sessions_by_user ON sessions(user);
    CREATE TABLE messages(
        id INTEGER PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, data TEXT, created REAL NOT NULL);
    CREATE INDEX messages_by_session ON messages(session_id);
    CREATE TABLE tool_calls(
        id INTEGER PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        tool TEXT NOT NULL, arguments TEXT, result TEXT NOT NULL, is_error INTEGER NOT NULL, created REAL NOT NULL);
    CREATE INDEX tool_calls_by_session ON tool_calls(session_id);
    CREATE TABLE cron_jobs(name TEXT PRIMARY KEY, schedule TEXT NOT NULL, next_run REAL, payload TEXT);
    CREATE INDEX cron_jobs_by_time ON cron_jobs(next_run);
    CREATE TABLE cost_records(
        id INTEGER PRIMARY KEY, session_id TEXT REFERENCES sessions ON DELETE SET NULL, model TEXT NOT NULL,
        input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL NOT NULL, created REAL NOT NULL);
    CREATE INDEX cost_records_by_time ON cost_records(created);
    CREATE INDEX cost_records_by_session ON cost_records(session_id);
    CREATE TABLE approvals(
        id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        action TEXT NOT NULL, data TEXT, created REAL NOT NULL,
        status TEXT NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'approved', 'denied')), decided_by TEXT);
    CREATE INDEX approvals_by_session ON approvals(session_id);
    CREATE INDEX approvals_pending ON approvals(id) WHERE status = 'pending';
    """
]


def checked_version(connection: sqlite3.Connection, file_name: str) -> int:
    """The version of our tables, or 0 in an empty database. It only reads, so one that is refused is untouched."""
    if owner_of(connection) not in ("nobody", "ours"):
        raise CorruptError(f"{file_name} belongs to another program. Move it away, or change storage.database_path.")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    check_version(version, len(_VERSIONS), file_name)
    return int(version)


def pending_migrations(
    connection: sqlite3.Connection, file_name: str, host_migrations: Mapping[str, Migration]
) -> dict[str, Migration]:
    """Those that have not run yet, by name: ours, and then the host's."""
    applied = set()
    with translated(file_name):
        version = checked_version(connection, file_name)
        if version > 0:
            applied = {name for (name,) in connection.execute("SELECT name FROM migrations")}
    pending: dict[str, Migration] = {}
    for number, script in enumerate(_VERSIONS[version:], version + 1):
        mark_as_ours = f"PRAGMA application_id={APPLICATION_ID}; PRAGMA user_version={number}"
        pending[f"echo_storage.{number}"] = script + mark_as_ours
    for name, migration in host_migrations.items():
        if name not in applied:
            pending[name] = migration
    return pending


def migrate(connection: sqlite3.Connection, file_name: str, host_migrations: Mapping[str, Migration]) -> None:
    """Run what is pending, within the caller's transaction. What a host's function raises comes through as it is."""
    for name, migration in pending_migrations(connection, file_name, host_migrations).items():
        if callable(migration):
            migration(connection)
        else:
            with translated(file_name):
                for statement in _statements(migration):
                    connection.execute(statement)
        with translated(file_name):
            connection.execute("INSERT INTO migrations VALUES (?, ?)", (name, time.time()))


def _statements(script: str) -> Iterator[str]:
    """Split a script, since `executescript` would commit the transaction."""
    statement = ""
    for part in script.split(";"):
        statement += part + ";"
        if sqlite3.complete_statement(statement):  # Not so at a semicolon within a string or a trigger.
            yield statement
            statement = ""
    yield statement
