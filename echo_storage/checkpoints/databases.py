"""Copying SQLite databases, out and back in, while other connections use them.

An *image* is a consistent copy of a whole database, made by SQLite's backup API. It is stored in small blocks, so
that a few changed rows cost little. The *live* database is the one that other programs may have open.
"""

import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from echo_storage.checkpoints import paths, trees
from echo_storage.checkpoints.objects import Objects
from echo_storage.checkpoints.trees import DATABASE_BLOCK, Item
from echo_storage.errors import AccessDeniedError, BusyError, StorageError
from echo_storage.sqlite_errors import translated
from echo_storage.sqlite_owners import owner_of
from echo_storage.volume import LocalVolume, blocks
from echo_storage.volume.descriptors import SIDE_FILES
from echo_storage.volume.system import DELETES_OPEN_DATABASES, database_uri

WAIT_SECONDS = 5.0
_BRIEF_WAIT_SECONDS = 1.0  # For a lock that an idle connection is enough to withhold.
ECHO_AGENTS = "is Echo Agent's database, which a restore never changes"

# Given a live database's very last content, while no one else can write, just before that content is lost.
SaveLast = Callable[[Item], object]


class Image(NamedTuple):
    item: Item
    schema: str


class Databases:
    """Images pass through files in `scratch`, so that memory does not grow with a database."""

    def __init__(self, objects: Objects, scratch: LocalVolume) -> None:
        self._objects = objects
        self._scratch = scratch

    def take(self, volume: LocalVolume, key: str, previous: Item | None) -> Image:
        """Store an image of a live database. `previous`, an earlier image of it, only saves look-ups."""
        with _live(volume, key, wait=0) as live:  # `_backup` does the waiting.
            return self._take(live, volume.mode(key), previous)

    @contextlib.contextmanager
    def opened(self, item: Item) -> Iterator[sqlite3.Connection]:
        """A private copy of a stored image."""
        with (
            self._scratch_file(trees.content(self._objects, item)) as name,
            translated("A stored database"),
            _connect(self._scratch.host_path(name)) as image,
        ):
            yield image

    def restore(self, volume: LocalVolume, key: str, target: Item, save_last: SaveLast) -> None:
        """Rewind a live database in place, so that open connections see the old rows."""
        with self.opened(target) as image:
            with _live(volume, key) as live:
                _refuse_echo_agents(live)
                if not volume.durable:
                    live.execute("PRAGMA synchronous=OFF")
                if _pragma(live, "journal_mode") != "wal":
                    _exclude_others(live)
                    self._save_last(live, volume.mode(key), save_last)
                    _backup(image, live)
                    return
                if _pragma(live, "page_size") == _pragma(image, "page_size"):
                    self._rewind_wal(image, live, volume, key, save_last)
                    return
            self._rewind_to_another_page_size(image, volume, key, save_last)

    def remove(self, volume: LocalVolume, key: str, save_last: SaveLast) -> None:
        """Delete a database that no one is using."""
        with _live(volume, key, wait=_BRIEF_WAIT_SECONDS) as live:
            _refuse_echo_agents(live)
            _exclude_others(live)
            self._save_last(live, volume.mode(key), save_last)
            if not DELETES_OPEN_DATABASES:
                live.close()  # Then the system itself refuses if another has opened it.
            volume.erase(key)
            for suffix in SIDE_FILES:
                if volume.has_file(key + suffix):  # A folder of that name is someone's own.
                    volume.erase(key + suffix)

    def _rewind_wal(
        self, image: sqlite3.Connection, live: sqlite3.Connection, volume: LocalVolume, key: str, save_last: SaveLast
    ) -> None:
        """Only the backup itself can hold a WAL database's write lock up to its own commit.

        It has that lock after its first step, so it must have a second step, and therefore a second page.
        """

        def while_locked() -> None:
            with _live(volume, key) as reader:
                self._save_last(reader, volume.mode(key), save_last)

        pages = _pragma(image, "page_count")
        if pages < 2:
            image.executescript("CREATE TABLE padding(x); DROP TABLE padding")
        _backup(image, live, pages_per_step=max(pages - 1, 1), after_first_step=while_locked)

    def _rewind_to_another_page_size(
        self, image: sqlite3.Connection, volume: LocalVolume, key: str, save_last: SaveLast
    ) -> None:
        """SQLite cannot change a page size in WAL mode, nor leave that mode while another connection is open."""
        with _live(volume, key, wait=0) as live:
            if _try_to_exclude_others(live):
                self._save_last(live, volume.mode(key), save_last)
                live.execute("PRAGMA journal_mode=DELETE")
                try:
                    _backup(image, live)
                finally:
                    live.execute("PRAGMA journal_mode=WAL")
                return
        # It is in use, so it keeps its page size and gets the image's rows.
        with _live(volume, key) as live, self._resized(image, _pragma(live, "page_size")) as resized:
            self._rewind_wal(resized, live, volume, key, save_last)

    @contextlib.contextmanager
    def _resized(self, image: sqlite3.Connection, page_size: int) -> Iterator[sqlite3.Connection]:
        with self._scratch_file(b"") as name:
            path = self._scratch.host_path(name)
            image.executescript(f"PRAGMA journal_mode=OFF; PRAGMA page_size={page_size}")
            image.execute("VACUUM INTO ?", (database_uri(path),))  # A plain VACUUM would renumber row ids.
            with _connect(path) as resized:
                yield resized

    def _save_last(self, live: sqlite3.Connection, mode: int, save_last: SaveLast) -> None:
        _refuse_echo_agents(live)  # Again, now that no one can write.
        save_last(self._take(live, mode, None).item)

    def _take(self, live: sqlite3.Connection, mode: int, previous: Item | None) -> Image:
        with self._scratch_file(b"") as name:
            path = self._scratch.host_path(name)
            _write_image(live, path)
            with _connect(path, "immutable=1") as image:
                schema = _schema(image)
            return Image(self._store_blocks(name, mode, previous), schema)

    def _store_blocks(self, scratch_name: str, mode: int, previous: Item | None) -> Item:
        previous_digests: Iterator[bytes] = iter(())
        if previous and previous.kind == "database":
            previous_digests = iter(trees.block_digests(self._objects, previous))
        digests = []
        with self._scratch.open(scratch_name) as stream:
            for chunk in blocks(stream):
                view = memoryview(chunk)
                for start in range(0, len(chunk), DATABASE_BLOCK):
                    block = view[start : start + DATABASE_BLOCK]
                    digest = trees.digest_only(block)
                    if digest != next(previous_digests, None):
                        self._objects.put(bytes(block))
                    digests.append(digest)
            size = stream.tell()
        return Item("database", mode, size, self._objects.put(b"".join(digests)).hex())

    @contextlib.contextmanager
    def _scratch_file(self, data: bytes | Iterable[bytes]) -> Iterator[str]:
        name = paths.new_scratch_name()
        self._scratch.put(name, data)
        try:
            yield name
        finally:
            with contextlib.suppress(OSError):  # The next operation clears the folder anyway.
                self._scratch.delete(name)


def copy_live(volume: LocalVolume, key: str, target: Path) -> None:
    """Write an image of a live database into an empty file. It is not synced."""
    with _live(volume, key, wait=0) as live:  # `_backup` does the waiting.
        _write_image(live, target)


def _write_image(live: sqlite3.Connection, target: Path) -> None:
    with _connect(target) as image:
        image.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
        _backup(live, image)


def is_echo_agents(volume: LocalVolume, key: str) -> bool:
    """For planning. If it cannot be told now, it is told before the database is changed."""
    try:
        with _live(volume, key, wait=_BRIEF_WAIT_SECONDS) as live:
            return owner_of(live) == "echo_agent"
    except StorageError:
        return False


def _refuse_echo_agents(live: sqlite3.Connection) -> None:
    if owner_of(live) == "echo_agent":
        raise AccessDeniedError(ECHO_AGENTS)


@contextlib.contextmanager
def _live(volume: LocalVolume, key: str, *, wait: float | None = None) -> Iterator[sqlite3.Connection]:
    """A connection to a live database, in a block whose SQLite errors name it."""
    with translated(volume.show(key)), _connect(volume.host_path(key), wait=wait) as live:
        yield live


def _connect(
    path: Path, options: str = "mode=rw", *, wait: float | None = None
) -> contextlib.closing[sqlite3.Connection]:
    timeout = WAIT_SECONDS if wait is None else wait
    connection = sqlite3.connect(f"{database_uri(path)}?{options}", uri=True, timeout=timeout, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="surrogateescape")
    return contextlib.closing(connection)


def _pragma(connection: sqlite3.Connection, name: str) -> Any:
    (value,) = connection.execute(f"PRAGMA {name}").fetchone()
    return value


def _schema(image: sqlite3.Connection) -> str:
    return "".join(f"{sql};\n" for (sql,) in image.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL"))


def _exclude_others(live: sqlite3.Connection) -> None:
    """In this locking mode the lock outlasts the transaction, so backups can run under it."""
    # Set first, the mode would hold a read lock while it waits, and deadlock with a writer.
    live.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode=EXCLUSIVE; COMMIT; BEGIN EXCLUSIVE; COMMIT")


def _try_to_exclude_others(live: sqlite3.Connection) -> bool:
    try:
        with translated("The database"):
            _exclude_others(live)
    except BusyError:
        return False
    return True


def _backup(
    source: sqlite3.Connection,
    target: sqlite3.Connection,
    *,
    pages_per_step: int = -1,
    after_first_step: Callable[[], object] | None = None,
) -> None:
    """In one step by default: between steps, any write to the source would start it again."""
    deadline = time.monotonic() + WAIT_SECONDS

    def on_step(status: int, remaining: int, total: int) -> None:
        nonlocal after_first_step
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) and time.monotonic() > deadline:
            raise _timed_out()  # Python would retry for ever.
        if status == sqlite3.SQLITE_OK and after_first_step:
            after_first_step()
            after_first_step = None

    source.backup(target, pages=pages_per_step, progress=on_step, sleep=0.002)


def _timed_out() -> sqlite3.Error:
    error = sqlite3.OperationalError("database is locked")
    error.sqlite_errorcode = sqlite3.SQLITE_BUSY
    return error
