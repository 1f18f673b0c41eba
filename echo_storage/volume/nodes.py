"""Reading the entries of an open local folder."""

import io
import os
from typing import IO, TYPE_CHECKING

from echo_storage.volume import descriptors
from echo_storage.volume.base import RESERVED, Entry, Kind, Node, OpenFile, Volume, blocks
from echo_storage.volume.failures import Translated, typed
from echo_storage.volume.folder import Folder, kind_of
from echo_storage.volume.system import unobtrusive

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from echo_storage.volume.local import LocalVolume

# A read allocates all that it asks for. From 128 KB on, malloc may go to the kernel each time, which doubles a grep.
_FIRST_READ = 1 << 16


def entry_of(key: str, status: os.stat_result) -> Entry:
    kind = kind_of(status)
    return Entry(key, kind, status.st_size if kind == "file" else 0, status.st_mtime)


class _Stream(descriptors.ReadOnlyFile):
    """A raw stream whose errors come out typed."""

    errors: Translated

    def readinto(self, buffer: "WriteableBuffer") -> int:
        with self.errors:
            return super().readinto(buffer)

    def readall(self) -> bytes:
        with self.errors:
            return super().readall()


class LocalNode(OpenFile):
    """A name in an open folder. The file itself is opened anew for each read."""

    __slots__ = ("folder", "key", "kind", "name", "volume")

    def __init__(self, volume: "LocalVolume", folder: Folder, key: str, name: str, kind: Kind) -> None:
        self.volume = volume
        self.folder = folder
        self.key = key
        self.name = name
        self.kind = kind

    def stat(self) -> Entry:
        with Translated(self.volume, self.key):
            status = self.folder.status(self.name)
        if status is None:
            raise self.volume.missing(self.key)
        return entry_of(self.key, status)

    def open(self) -> IO[bytes]:
        with Translated(self.volume, self.key) as errors:
            fd, _size = self._descriptor()
            raw = _Stream(fd, self.name)
            raw.errors = errors
            return unobtrusive(io.BufferedReader(raw))

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        with Translated(self.volume, self.key):
            fd, end = self._descriptor()
            try:
                left = max(end - start, 0)
                if size is not None:
                    left = min(left, size)
                if start and left:
                    os.lseek(fd, start, os.SEEK_SET)
                parts = []
                while left and (part := os.read(fd, left)):
                    parts.append(part)
                    left -= len(part)
                return b"".join(parts)
            finally:
                descriptors.release(fd, self.name)

    def head(self, size: int) -> bytes:
        if self.kind != "file":
            raise self.volume.wrong_kind(self.key, self.kind)
        data = None
        try:  # Not `Translated`: a search comes here once for every file.
            fd = self.folder.open_file(self.name)
            try:
                data = os.read(fd, min(size, _FIRST_READ))
                if len(data) == _FIRST_READ < size:
                    data += os.read(fd, size - _FIRST_READ)
            finally:
                shows_format = size >= len(descriptors.SQLITE_MAGIC)
                descriptors.release(fd, self.name, data if shows_format else None)
        except OSError as error:
            raise typed(error, self.volume, self.key) from None
        return data

    def preserve(self, volume: Volume, key: str) -> None:
        volume = volume.shown_as(f"the history of {self.volume.show(self.key)}")  # Its keys are our own.
        # Only a private file may share its inode: other programs write to a host folder's files in place.
        if self.volume.private and isinstance(volume, type(self.volume)) and volume.adopt(self, key):
            return
        with self.open() as stream:
            volume.put(key, blocks(stream), if_absent=True)

    def own_mode(self) -> int | None:
        return None if self.volume.private else self.volume.mode(self.key) & 0o777

    def _descriptor(self) -> tuple[int, int]:
        """A descriptor for reading, and the file's size."""
        if self.kind != "file":
            raise self.volume.wrong_kind(self.key, self.kind)
        fd = self.folder.open_file(self.name)
        try:
            status = os.fstat(fd)
            if kind_of(status) != "file":  # It was swapped after it was looked at.
                raise self.volume.wrong_kind(self.key, kind_of(status))
        except BaseException:
            descriptors.release(fd, self.name)
            raise
        return fd, status.st_size


def nodes_in(volume: "LocalVolume", folder: Folder, key: str, *, temporary: bool = False) -> list[Node]:
    """A folder's entries. Their kinds come with the listing, so this makes no call per entry."""
    prefix = key + "/" if key else ""
    return [
        LocalNode(
            volume,
            folder,
            prefix + each.name,
            each.name,
            "file" if each.is_file(follow_symlinks=False) else _kind(each),
        )
        for each in folder.scan()
        if temporary or not each.name.startswith(RESERVED)
    ]


def _kind(entry: os.DirEntry[str]) -> Kind:
    if entry.is_dir(follow_symlinks=False):
        return "folder"
    return "link" if entry.is_symlink() else "other"
