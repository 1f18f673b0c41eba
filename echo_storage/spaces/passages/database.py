"""A SQLite file in a space's index folder, which may be missing, damaged or locked at any time."""

import contextlib
import math
import sqlite3
from collections.abc import Callable, Iterator

from echo_storage.errors import ConflictError, NotFoundError, StorageError
from echo_storage.spaces.indexing.folder import index_gate, index_path, index_volume
from echo_storage.spaces.space import Space
from echo_storage.sqlite_errors import translated
from echo_storage.units import MB, limit
from echo_storage.volume.system import DELETES_OPEN_DATABASES, database_uri

FORMAT = 1

_WAIT_SECONDS = 1.0
_PAGE_BYTES = 4096
_LEAST_PAGES = 16  # The empty tables need nearly as many.
_NOT_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_READONLY)
# SQLite does not notice all damage: some shows only as a row of the wrong shape, or as an absurd size.
_FAULTS = (sqlite3.Error, ValueError, TypeError, MemoryError)


class Unusable(Exception):
    """An index cannot be used now. One that `was_damaged` has been removed, so the next try makes it anew."""

    def __init__(self, address: str, *, was_damaged: bool = False) -> None:
        super().__init__(address)
        self.address = address
        self.was_damaged = was_damaged


class Database:
    """It is opened for one search, so it never outlives a purge or crosses a fork. This one is only in memory."""

    def __init__(self) -> None:
        self.connection = sqlite3.connect(":memory:", isolation_level=None)

    def close(self) -> None:
        self.connection.close()

    @contextlib.contextmanager
    def guarded(self) -> Iterator[sqlite3.Connection]:
        with translated("The search index"):
            yield self.connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.guarded() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def create(self, make_tables: Callable[[sqlite3.Connection], None]) -> None:
        """Make the tables, unless someone has."""
        with self.guarded():
            if self._has_tables():
                return
        with self.writing() as connection:
            if not self._has_tables():
                make_tables(connection)

    def check_seal(self, token: bytes) -> None:
        """Call it under a read lock, with what differs after each commit. Nothing else can write to memory."""

    def _has_tables(self) -> bool:
        return bool(self.connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall())


class DatabaseFile(Database):
    """Every method raises `Unusable`."""

    def __init__(self, space: Space, kind: str) -> None:
        self._space = space
        self._volume = index_volume(space)
        self._name = f"passages-{FORMAT}-{kind}.sqlite"
        self._seal = f"{self._name}-seal"
        self._held = contextlib.ExitStack()
        with self._faults(), contextlib.ExitStack() as held:
            held.enter_context(index_gate(space.layout, space.address, _WAIT_SECONDS, to_delete=False))
            if self._volume.stat(self._name) is None:
                self._most_pages()
                self._wait_for_folder()
                with contextlib.suppress(ConflictError):
                    self._volume.put(self._name, b"", if_absent=True)  # So that it is private.
            if not self._volume.has_file(self._name):
                raise ValueError("not a plain file")
            address = database_uri(index_path(space) / self._name) + "?mode=rw"
            self.connection = sqlite3.connect(address, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
            held.callback(self.connection.close)
            self._held = held.pop_all()

    def close(self) -> None:
        self._held.close()

    @contextlib.contextmanager
    def guarded(self) -> Iterator[sqlite3.Connection]:
        with self._faults():
            yield self.connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.guarded() as connection:
            self._wait_for_folder()
            connection.execute(f"PRAGMA synchronous = {'NORMAL' if self._space.config.storage.fsync else 'OFF'}")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(f"PRAGMA max_page_count = {self._most_pages()}")
        with super().writing() as connection:
            self._volume.erase(self._seal)  # A rollback changes the file's time, and not its token.
            yield connection

    def check_seal(self, token: bytes) -> None:
        """SQLite reads most damaged postings without complaint, so a file that changed without a commit is damaged."""
        with self._faults():
            entry = self._volume.stat(self._name)
            if entry is None:
                return
            state = f"{token!r} ".encode()
            seal = state + f"{entry.size} {entry.modified!r}".encode()
            try:
                last_seal = self._volume.read(self._seal)
            except NotFoundError:
                last_seal = b""
            if not last_seal.startswith(state):
                with contextlib.suppress(StorageError):  # An index that cannot be written can still be read.
                    self._wait_for_folder()
                    self._volume.put(self._seal, seal)
            elif last_seal != seal:
                raise ValueError("something other than SQLite has written to it")

    def _wait_for_folder(self) -> None:
        """Raise `BusyError` soon. A put or a delete would wait far longer for whoever holds the folder."""
        with self._volume.lock(timeout=_WAIT_SECONDS):
            pass

    def _most_pages(self) -> int:
        """What the space's other indexes leave of the cap."""
        entries = self._volume.list() if self._volume.stat("") else []
        others = sum(entry.size for entry in entries if not entry.key.startswith(self._name))
        room = limit(self._space.config.spaces.index_max_mb, MB) - others
        pages = math.floor(min(room / _PAGE_BYTES, 2**30))
        if pages < _LEAST_PAGES:
            raise Unusable(self._space.address)
        return pages

    @contextlib.contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            raise Unusable(self._space.address) from error
        except _FAULTS as error:
            is_damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF not in _NOT_DAMAGE
            if is_damaged:
                if not DELETES_OPEN_DATABASES:
                    self.close()
                with contextlib.suppress(StorageError):
                    self._volume.erase(self._name + "-journal")
                    self._volume.erase(self._name)
            raise Unusable(self._space.address, was_damaged=is_damaged) from error
