"""The tables, and bringing a database up to them."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping

from echo_storage.errors import CorruptError
from echo_storage.records import check_version

Migration = str | Callable[[sqlite3.Connection], object]

_APPLICATION_ID = int.from_bytes(b"Echo")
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


def version_of(connection: sqlite3.Connection, name: str) -> int:
    """It only reads, so that a database that is refused is untouched. An empty one is at 0."""
    owner, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if owner != _APPLICATION_ID and (owner or version or tables):
        raise CorruptError(f"{name} belongs to another program. Move it away, or change storage.database_path.")
    check_version(version, len(_VERSIONS), name)
    return int(version)


def pending(connection: sqlite3.Connection, name: str, hosts: Mapping[str, Migration]) -> dict[str, Migration]:
    version = version_of(connection, name)
    done = {row[0] for row in connection.execute("SELECT name FROM migrations")} if version else set()
    ours = {
        f"echo_storage.{number}": f"{script}PRAGMA application_id={_APPLICATION_ID}; PRAGMA user_version={number}"
        for number, script in enumerate(_VERSIONS[version:], version + 1)
    }
    return {**ours, **{key: each for key, each in hosts.items() if key not in done}}


def migrate(connection: sqlite3.Connection, migrations: Mapping[str, Migration]) -> None:
    """Within the caller's transaction."""
    for name, migration in migrations.items():
        if callable(migration):
            migration(connection)
        else:
            for statement in _statements(migration):
                connection.execute(statement)
        connection.execute("INSERT INTO migrations VALUES (?, ?)", (name, time.time()))


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit the transaction."""
    statement = ""
    for part in script.split(";"):
        if sqlite3.complete_statement(statement := statement + part + ";"):
            yield statement
            statement = ""
    yield statement
