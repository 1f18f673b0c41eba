"""Connections to the main database, and transactions on them."""

import contextlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Self

from echo_storage.errors import ConfigError, ConflictError
from echo_storage.layout import Layout, home_volume
from echo_storage.sqlite_errors import translated
from echo_storage.state.database import schema
from echo_storage.volume.base import LOCK_SECONDS

_inherited: list[sqlite3.Connection] = []  # SQLite forbids a forked child even to close its parent's connections.


class _Current(threading.local):
    connection: sqlite3.Connection | None = None


class Connections:
    """`migrations` are the host's own, by name: SQL, or a function of the connection. Each runs once, in order."""

    def __init__(self, layout: Layout, *, migrations: Mapping[str, schema.Migration] | None = None) -> None:
        self._migrations = dict(migrations) if isinstance(migrations, Mapping) else {}
        if not isinstance(migrations, Mapping | None) or not all(
            isinstance(name, str) and (isinstance(each, str) or callable(each))
            for name, each in self._migrations.items()
        ):
            raise ConfigError("migrations must map each name to SQL, or to a function of the connection.")
        file = layout.database_file.resolve()
        self._volume, self._name = home_volume(layout, file.parent, ""), file.name
        self._idle: list[tuple[int, sqlite3.Connection]] = []
        self._current = _Current()
        weakref.finalize(self, _close, self._idle)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commits at the end, or rolls back on an exception. This thread's other calls on this object join it."""
        with self._connection() as connection, self._atomic(connection):
            yield connection

    def close(self) -> None:
        """Close the idle connections. The next call opens one again."""
        _close(self._idle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._current.connection:
            yield self._current.connection
            return
        self._current.connection = connection = self._reuse() or self._open()
        try:
            yield connection
        finally:
            self._current.connection = None
            with contextlib.suppress(sqlite3.ProgrammingError):  # The host closed it.
                connection.row_factory = None
                if not connection.in_transaction:
                    self._idle.append((os.getpid(), connection))

    @contextlib.contextmanager
    def _atomic(self, connection: sqlite3.Connection) -> Iterator[None]:
        """Errors of the host's own statements come through as they are."""
        nested = connection.in_transaction
        with translated(self._name):
            # IMMEDIATE, because a read that later becomes a write cannot wait for its lock.
            connection.execute("SAVEPOINT part" if nested else "BEGIN IMMEDIATE")
        try:
            yield
            with translated(self._name):
                if connection.in_transaction:
                    connection.execute("RELEASE part" if nested else "COMMIT")
        except BaseException:
            with contextlib.suppress(sqlite3.Error):
                for statement in ("ROLLBACK TO part", "RELEASE part") if nested else ("ROLLBACK",):
                    connection.execute(statement)
            raise

    def _reuse(self) -> sqlite3.Connection | None:
        with contextlib.suppress(IndexError):
            while (found := self._idle.pop())[0] != os.getpid():
                _inherited.append(found[1])
            return found[1]
        return None

    def _open(self) -> sqlite3.Connection:
        if self._volume.stat(self._name) is None:
            with contextlib.suppress(ConflictError):  # Made here for its mode, which SQLite gives its side files too.
                self._volume.put(self._name, b"", if_absent=True)
        with translated(self._name), contextlib.ExitStack() as on_failure:
            path = self._volume.host_path(self._name)
            connection = sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False)
            on_failure.callback(connection.close)
            # SQLite does not wait for a connection that is changing the journal mode.
            with self._volume.lock():
                schema.version_of(connection, self._name)
                connection.execute("PRAGMA journal_mode=WAL")
            connection.execute("PRAGMA foreign_keys=ON")
            connection.execute(f"PRAGMA synchronous={'FULL' if self._volume.durable else 'OFF'}")
            connection.execute("PRAGMA fullfsync=ON")
            if schema.pending(connection, self._name, self._migrations):
                with self._atomic(connection):
                    schema.migrate(connection, schema.pending(connection, self._name, self._migrations))
            on_failure.pop_all()
        return connection


def _close(idle: list[tuple[int, sqlite3.Connection]]) -> None:
    with contextlib.suppress(IndexError):
        while found := idle.pop():
            if found[0] == os.getpid():
                found[1].close()
            else:
                _inherited.append(found[1])
