"""Connections to the main database, and transactions on them."""

import contextlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from echo_storage.errors import ConfigError, ConflictError
from echo_storage.layout import Layout, home_volume
from echo_storage.sqlite_errors import translated
from echo_storage.state.database import schema
from echo_storage.volume.base import LOCK_SECONDS
from echo_storage.volume.real_names import real_path
from echo_storage.volume.system import long_path

# SQLite forbids a forked child even to close its parent's connections, so they are kept from the garbage collector.
_inherited: list[sqlite3.Connection] = []


class _IdleConnection(NamedTuple):
    pid: int
    connection: sqlite3.Connection


class _Pool:
    """The connections that no thread is using. Each step is one call on a list, so it needs no lock."""

    def __init__(self) -> None:
        self._idle: list[_IdleConnection] = []

    def put(self, connection: sqlite3.Connection) -> None:
        self._idle.append(_IdleConnection(os.getpid(), connection))

    def take(self) -> sqlite3.Connection | None:
        """One that this process opened, if there is any."""
        while True:
            try:
                idle = self._idle.pop()
            except IndexError:
                return None
            if idle.pid == os.getpid():
                return idle.connection
            _inherited.append(idle.connection)

    def close(self) -> None:
        while connection := self.take():
            connection.close()


class _ThreadState(threading.local):
    connection: sqlite3.Connection | None = None


class Connections:
    """The part of `Database` that opens, migrates and lends connections. Its arguments are described there."""

    def __init__(self, layout: Layout, *, migrations: Mapping[str, schema.Migration] | None = None) -> None:
        self._migrations = _checked_migrations(migrations)
        file = real_path(layout.database_file)
        self._volume = home_volume(layout, file.parent, "")
        self._file_name = file.name
        self._pool = _Pool()
        self._this_thread = _ThreadState()
        weakref.finalize(self, self._pool.close)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock for a `with` block, which commits at its end or rolls back on an exception.

        This thread's other calls on this object join it, so do not `await` inside. It may be nested. Whatever the
        block raises comes through unchanged, also the errors of your own SQL.

        Returns:
            A context manager that gives the connection, for your own SQL.

        Raises:
            BusyError: Another connection held the write lock for 30 seconds.
            ConflictError: A deferred constraint failed at the commit.
            CorruptError: The file is damaged, is another program's, or was written by a later release.
        """
        with self._connection() as connection, self._atomic(connection):
            yield connection

    def close(self) -> None:
        """Close the idle connections. The next call opens one again."""
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """The connection that this thread is using already, or else one that is its own for the block."""
        if self._this_thread.connection:
            yield self._this_thread.connection
            return
        connection = self._pool.take() or self._open()
        self._this_thread.connection = connection
        try:
            yield connection
        finally:
            self._this_thread.connection = None
            with contextlib.suppress(sqlite3.ProgrammingError):  # The host closed it.
                connection.row_factory = None  # The host may have set one.
                if not connection.in_transaction:
                    self._pool.put(connection)

    @contextlib.contextmanager
    def _atomic(self, connection: sqlite3.Connection) -> Iterator[None]:
        """A transaction or, within one, a savepoint. The block's own errors come through as they are."""
        if connection.in_transaction:
            begin = "SAVEPOINT part"
            commit = "RELEASE part"
            rollback = ["ROLLBACK TO part", "RELEASE part"]
        else:
            begin = "BEGIN IMMEDIATE"  # A read that later becomes a write cannot wait for its lock.
            commit = "COMMIT"
            rollback = ["ROLLBACK"]
        with translated(self._file_name):
            connection.execute(begin)
        try:
            yield
            with translated(self._file_name):
                if connection.in_transaction:  # Not so if the host has committed.
                    connection.execute(commit)
        except BaseException:
            with contextlib.suppress(sqlite3.Error):
                for statement in rollback:
                    connection.execute(statement)
            raise

    def _open(self) -> sqlite3.Connection:
        if self._volume.stat(self._file_name) is None:
            with contextlib.suppress(ConflictError):  # Made here for its mode, which SQLite gives its side files too.
                self._volume.put(self._file_name, b"", if_absent=True)
        path = long_path(self._volume.host_path(self._file_name))
        with translated(self._file_name):
            connection = sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            self._configure(connection)
            # Asked first without the write lock, since there is almost never anything to do.
            if schema.pending_migrations(connection, self._file_name, self._migrations):
                with self._atomic(connection):
                    schema.migrate(connection, self._file_name, self._migrations)
        except BaseException:
            connection.close()
            raise
        return connection

    def _configure(self, connection: sqlite3.Connection) -> None:
        with translated(self._file_name):
            # SQLite does not wait for a connection that is changing the journal mode.
            with self._volume.lock():
                schema.checked_version(connection, self._file_name)
                connection.execute("PRAGMA journal_mode=WAL")
            connection.execute("PRAGMA foreign_keys=ON")
            connection.execute("PRAGMA synchronous=FULL" if self._volume.durable else "PRAGMA synchronous=OFF")
            connection.execute("PRAGMA fullfsync=ON")


def _checked_migrations(migrations: object) -> dict[str, schema.Migration]:
    if migrations is None:
        return {}
    if isinstance(migrations, Mapping):
        names_are_text = all(isinstance(name, str) for name in migrations)
        all_can_run = all(isinstance(migration, str) or callable(migration) for migration in migrations.values())
        if names_are_text and all_can_run:
            return dict(migrations)
    raise ConfigError("migrations must map each name to SQL, or to a function of the connection.")
