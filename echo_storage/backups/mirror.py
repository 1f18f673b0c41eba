"""The new home while it is built. Asking for a file again brings it up to date, and costs little if it is."""

import contextlib
import hashlib
import io
import itertools
import posixpath
import stat
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, Self

from echo_storage.backups.ledger import Copied, Ledger
from echo_storage.checkpoints.databases import copy_live
from echo_storage.errors import InvalidPathError, IsAFolderError, NotAFolderError, NotFoundError
from echo_storage.layout import Layout, home_volume, shared_volume
from echo_storage.migration import CopyReport
from echo_storage.progress import Advance
from echo_storage.volume import LocalVolume, Node, Volume, blocks, join
from echo_storage.volume.failures import Translated
from echo_storage.volume.nodes import LocalNode
from echo_storage.volume.streams import sha256_of
from echo_storage.volume.system import native

GONE = (NotFoundError, NotAFolderError, IsAFolderError)  # What a reader meets where a file was a moment ago.
_PLAIN_MODE = 0o600
_EXECUTABLE_MODE = 0o700
_IMAGE = "database"
_NAME_COLLIDES = "The backup's disk does not tell its name from another's."


class Source(NamedTuple):
    """A folder to copy from, and its place in the backup."""

    volume: Volume
    place: str

    @classmethod
    def shared(cls, layout: Layout, folder: Path) -> Self:
        return cls(shared_volume(layout, folder), folder.relative_to(layout.home).as_posix())

    @classmethod
    def local(cls, layout: Layout, folder: Path) -> Self:
        place = "/".join(folder.relative_to(layout.home).parts)
        return cls(home_volume(layout, folder, place), place)

    def path(self, key: str) -> str:
        """Where one of its keys is in the backup."""
        return join(self.place, key)


class Mirror:
    """A file in it is never written in place, since it may be a hard link into the backup before.

    Attributes:
        volume: The new home.
        kept: What the report will say was left out.
    """

    def __init__(self, *, new: Ledger, previous: Ledger, scratch: LocalVolume, advance: Advance) -> None:
        self.volume = new.home
        self.kept: dict[str, str] = {}
        self.scratch = scratch
        self._new = new
        self._previous = previous
        self._advance = advance
        self._shown = 0  # By the progress bar, on which a file that is asked for again must not count twice.
        self._files: dict[str, Copied] = {}  # All that belongs in the backup, as do `_folders`.
        self._folders = {""}
        self._written: set[str] = set()
        self._spellings: dict[str, str] = {}  # The first path to come, of those that the backup's disk takes for one.

    def has(self, path: str) -> bool:
        return path in self._files

    def sha256(self, path: str) -> str | None:
        return self._files[path].sha256 if path in self._files else None

    def is_current(self, source: Source, node: Node) -> bool:
        """Whether a file is surely still as it was copied."""
        copied = self._files.get(source.path(node.key))
        return bool(copied and copied.signature and copied.signature == _signature(source, node.key, node))

    def copy_all(self, source: Source, nodes: Iterable[Node]) -> None:
        for node in source.volume.prefetch(self._needing_a_read(source, nodes)):
            self._read(source, node.key, node)

    def refresh(self, source: Source, key: str) -> bool:
        """Make one path as it is now, which may be gone. Returns whether its content has changed."""
        key = source.volume.real_key(key)  # A set's log may have it in an earlier case.
        path = source.path(key)
        if self._collides(source, key):
            return False
        before = self.sha256(path)
        entry = source.volume.stat(key)
        if entry is None:
            self.forget(path)
        elif entry.kind == "folder":
            self._make_folder(path)
        elif not self._reuse(path, _signature(source, key, None)):
            self._read(source, key, None)
        return self.sha256(path) != before

    def copy_database(self, volume: LocalVolume, key: str, path: str) -> None:
        """Copy an SQLite database that may be in use."""
        self.scratch.put(_IMAGE, b"")
        copy_live(volume, key, self.scratch.host_path(_IMAGE))
        with self.scratch.open(_IMAGE) as stream:
            self._store(path, stream)

    def write(self, path: str, data: bytes) -> None:
        self._store(path, io.BytesIO(data))

    def forget(self, path: str) -> None:
        """Leave a file or a folder out, unless it is asked for again. Until `finish`, its bytes can be reused."""
        self._files.pop(path, None)
        if path in self._folders:
            below = path + "/"
            self._files = {each: copied for each, copied in self._files.items() if not each.startswith(below)}
            self._folders = {each for each in self._folders if each != path and not each.startswith(below)}

    def finish(self) -> CopyReport:
        """Remove what does not belong, and make the rest durable."""
        hasty = self.volume.child("", durable=False)
        for leftover in hasty.leftovers():
            hasty.delete(leftover.key)
        present = {node.key for node in self.volume.walk()}
        for path in present - self._files.keys() - self._folders:
            hasty.erase(path)
        for path in self._files.keys() - present:
            self.kept[path] = _NAME_COLLIDES
            del self._files[path]
        for folder in {"", *(self._folders & present)}:
            sync_folder(self.volume, folder)
        self._new.rewrite(self._files)
        copied = len(self._written & self._files.keys())
        return CopyReport(copied=copied, unchanged=len(self._files) - copied, kept=self.kept)

    def _needing_a_read(self, source: Source, nodes: Iterable[Node]) -> Iterator[Node]:
        for node in nodes:
            path = source.path(node.key)
            if self._collides(source, node.key):
                self.kept[path] = _NAME_COLLIDES
            elif node.kind == "folder":
                with self._unless_misnamed(path):
                    self._make_folder(path)
            elif node.kind != "file":
                self.kept[path] = str(source.volume.wrong_kind(node.key, node.kind))
            elif not self._reuse(path, _signature(source, node.key, node)):
                yield node

    def _collides(self, source: Source, key: str) -> bool:
        """Whether the source has two names here for one of the backup's. The second would overwrite the first."""
        if not self.volume.ignores_case() or source.volume.ignores_case():
            return False
        paths = itertools.accumulate(source.path(key).split("/"), join)
        return any(self._spellings.setdefault(self.volume.folded(path), path) != path for path in paths)

    def _read(self, source: Source, key: str, node: Node | None) -> None:
        path = source.path(key)
        volume = source.volume
        try:
            signature = _signature(source, key, node)  # Before the content, so that it is never the newer.
            entry = node.stat() if node else volume.stat(key)
            is_executable = isinstance(volume, LocalVolume) and volume.mode(key) & stat.S_IXUSR
            stream = node.open() if node else volume.open(key)
        except GONE:
            self.forget(path)
            return
        mode = _EXECUTABLE_MODE if is_executable else _PLAIN_MODE
        with stream, self._unless_misnamed(path):
            self._store(path, stream, signature=signature, mode=mode, modified=entry.modified if entry else None)

    def _store(
        self,
        path: str,
        stream: IO[bytes],
        *,
        signature: str | None = None,
        mode: int = _PLAIN_MODE,
        modified: float | None = None,
    ) -> None:
        for ledger, copied in self._earlier_copies(path):
            is_as_old = modified is None or int(modified) == int(copied.modified)
            if is_as_old and copied.mode == mode:
                is_same = sha256_of(stream) == copied.sha256
                stream.seek(0)
                if is_same and self._take_over(ledger, path, copied._replace(signature=signature)):
                    return
        digest = hashlib.sha256()

        def hashed() -> Iterator[bytes]:
            for block in blocks(stream):
                digest.update(block)
                yield block

        self._make_room(path)
        entry = self.volume.put(path, hashed(), mode=mode)
        if modified is not None:  # Sweeps go by it, and so do people.
            with Translated(self.volume, path):
                native.utime(self.volume.address(path), (time.time(), modified))
            entry = self.volume.stat(path) or entry
        self._written.add(path)
        self._add(path, Copied(signature, digest.hexdigest(), mode, entry.size, entry.modified))
        self._new.note(path, self._files[path])

    def _earlier_copies(self, path: str) -> Iterator[tuple[Ledger, Copied]]:
        for ledger in (self._new, self._previous):
            if copied := ledger.intact(path):
                yield ledger, copied

    def _reuse(self, path: str, signature: str | None) -> bool:
        """Take an earlier copy without reading the original, if that is known to be unchanged."""
        return signature is not None and any(
            copied.signature == signature and self._take_over(ledger, path, copied)
            for ledger, copied in self._earlier_copies(path)
        )

    def _take_over(self, ledger: Ledger, path: str, copied: Copied) -> bool:
        """False if that takes a hard link, and the disk has none."""
        if ledger is self._new:
            self._make_folder(posixpath.dirname(path))
            self._respell(path)
        else:
            self._make_room(path)
            parent, name = posixpath.split(path)
            with Translated(ledger.home, path), ledger.home.folder(parent) as folder:
                old = LocalNode(ledger.home, folder, path, name, "file")
                if not self.volume.child("", durable=False).adopt(old, path):
                    return False
        self._add(path, copied)
        return True

    def _add(self, path: str, copied: Copied) -> None:
        self._files[path] = copied
        if len(self._files) > self._shown:
            self._shown += 1
            self._advance(1)

    def _make_room(self, path: str) -> None:
        self._make_folder(posixpath.dirname(path))
        if path in self._folders:
            self.forget(path)
        if self.volume.stat(path):
            self.volume.child("", durable=False).erase(path)

    def _make_folder(self, path: str) -> None:
        if path in self._folders:
            return
        self._make_folder(posixpath.dirname(path))
        entry = self.volume.stat(path)
        if entry and entry.kind != "folder":
            self.forget(path)
            self.volume.delete(path)
        self._respell(path)
        self.volume.mkdir(path)
        self._folders.add(path)

    def _respell(self, path: str) -> None:
        """A run that was cut short may have left an entry in another case, which `finish` would take for a stray."""
        listed = self.volume.real_key(path)
        is_asked_for = listed in self._files or listed in self._folders
        if listed != path and not is_asked_for and posixpath.dirname(listed) == posixpath.dirname(path):
            self.volume.move(listed, path)

    @contextlib.contextmanager
    def _unless_misnamed(self, path: str) -> Iterator[None]:
        """A bucket, or another kind of disk, may hold a name that the backup's disk refuses."""
        try:
            yield
        except InvalidPathError as error:
            self.kept[path] = str(error)


def sync_folder(volume: LocalVolume, key: str) -> None:
    """For entries that were made without a sync of their own."""
    if volume.durable:
        with Translated(volume, key), volume.folder(key) as folder:
            folder.sync()


def _signature(source: Source, key: str, node: Node | None) -> str | None:
    if isinstance(source.volume, LocalVolume):
        stamp = source.volume.stamp(key)
        return None if stamp is None else " ".join(map(str, stamp))
    return f"{node.etag} {node.stat().modified}" if node and node.etag else None
