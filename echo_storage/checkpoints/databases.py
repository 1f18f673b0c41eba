"""Copying SQLite databases, out and back in, while other connections use them."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.objects import Objects
from echo_storage.checkpoints.trees import DATABASE_BLOCK, Item
from echo_storage.sqlite_errors import translated
from echo_storage.volume import LocalVolume, blocks
from echo_storage.volume.descriptors import SIDE_FILES

WAIT_SECONDS = 5.0


class Databases:
    """Images pass through files in `scratch`, so that memory does not grow with a database."""

    def __init__(self, objects: Objects, scratch: LocalVolume) -> None:
        self._objects, self._scratch = objects, scratch

    def take(self, volume: LocalVolume, key: str, previous: Item | None) -> tuple[Item, str]:
        """A consistent image, as blocks, and its schema. `previous` only saves look-ups."""
        with translated(volume.show(key)), _connect(volume.host_path(key), "mode=rw", timeout=0) as live:
            return self._take(live, volume.mode(key), previous)

    @contextlib.contextmanager
    def opened(self, item: Item) -> Iterator[sqlite3.Connection]:
        """A private copy of a stored image."""
        with (
            self._scratch_file(trees.content(self._objects, item)) as name,
            translated("A stored database"),
            _connect(self._scratch.host_path(name), "mode=rw") as image,
        ):
            yield image

    def restore(self, volume: LocalVolume, key: str, target: Item, before: Callable[[Item], object]) -> None:
        """Rewind a live database. `before` is given its very last content, while no one else can write."""
        path, mode = volume.host_path(key), volume.mode(key)
        with self.opened(target) as image, translated(volume.show(key)), _connect(path, "mode=rw") as live:
            if not volume.durable:
                live.execute("PRAGMA synchronous=OFF")
            if live.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
                _exclude_others(live)
                before(self._take(live, mode, None)[0])
                _backup(image, live)
                return
            # Only the backup itself can hold a WAL database's write lock up to its own commit. It has that
            # lock after its first step, so it must have a second, and therefore a second page.
            if (pages := image.execute("PRAGMA page_count").fetchone()[0]) < 2:
                image.executescript("CREATE TABLE padding(x); DROP TABLE padding")
            _backup(image, live, max(pages - 1, 1), lambda: before(self.take(volume, key, None)[0]))

    def remove(self, volume: LocalVolume, key: str, before: Callable[[Item], object]) -> None:
        """Delete a database that no one is using. `before` is given its very last content."""
        with translated(volume.show(key)), _connect(volume.host_path(key), "mode=rw", timeout=1) as live:
            _exclude_others(live)
            before(self._take(live, volume.mode(key), None)[0])
            for name in (key, *(key + side for side in SIDE_FILES)):
                volume.erase(name)

    def _take(self, live: sqlite3.Connection, mode: int, previous: Item | None) -> tuple[Item, str]:
        known = trees.block_digests(self._objects, previous) if previous and previous.kind == "database" else []
        digests: list[bytes] = []
        with self._scratch_file(iter(())) as name:
            with _connect(self._scratch.host_path(name), "mode=rw") as image:
                image.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
                _backup(live, image)
            with _connect(self._scratch.host_path(name), "immutable=1") as image:
                schema = _schema(image)
            with self._scratch.open(name) as stream:
                for chunk in blocks(stream):
                    view = memoryview(chunk)
                    for at in range(0, len(chunk), DATABASE_BLOCK):
                        digests.append(digest := trees.digest_only(block := view[at : at + DATABASE_BLOCK]))
                        if len(digests) > len(known) or known[len(digests) - 1] != digest:
                            self._objects.put(bytes(block))
                size = stream.tell()
        return Item("database", mode, size, self._objects.put(b"".join(digests)).hex()), schema

    @contextlib.contextmanager
    def _scratch_file(self, data: Iterator[bytes]) -> Iterator[str]:
        self._scratch.put(name := os.urandom(8).hex(), data)
        try:
            yield name
        finally:
            with contextlib.suppress(OSError):  # The next operation clears the folder anyway.
                self._scratch.delete(name)


def _connect(path: Path, options: str, *, timeout: float | None = None) -> contextlib.closing[sqlite3.Connection]:
    wait = WAIT_SECONDS if timeout is None else timeout
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, timeout=wait, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="surrogateescape")
    return contextlib.closing(connection)


def _schema(image: sqlite3.Connection) -> str:
    return "".join(f"{sql};\n" for (sql,) in image.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL"))


def _exclude_others(live: sqlite3.Connection) -> None:
    """In this locking mode the lock outlasts the transaction, so backups can run under it."""
    # Set first, the mode would hold a read lock while it waits, and deadlock with a writer.
    live.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode=EXCLUSIVE; COMMIT; BEGIN EXCLUSIVE; COMMIT")


def _backup(
    source: sqlite3.Connection, target: sqlite3.Connection, pages: int = -1, locked: Callable[[], object] | None = None
) -> None:
    """In one step by default: between steps, any write would start it again."""
    deadline = time.monotonic() + WAIT_SECONDS

    def progress(status: int, remaining: int, total: int) -> None:
        nonlocal locked
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) and time.monotonic() > deadline:
            raise _timed_out()  # Python would retry for ever.
        if status == sqlite3.SQLITE_OK and locked:
            locked()
            locked = None

    source.backup(target, pages=pages, progress=progress, sleep=0.002)


def _timed_out() -> sqlite3.Error:
    error = sqlite3.OperationalError("database is locked")
    error.sqlite_errorcode = sqlite3.SQLITE_BUSY
    return error
