"""An open folder, and the system calls on the names directly in it.

A name is only ever one part, and links are never followed, so nothing here can leave the folder. Errors
are plain `OSError`s; `LocalVolume` turns them into typed ones.
"""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Self

from echo_storage.volume import claims, descriptors, locks
from echo_storage.volume.base import RESERVED, Kind

if sys.platform != "win32":
    import fcntl

HAS_DIR_FD = os.open in os.supports_dir_fd
_SAFE = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
_DIRECTORY = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0)
# Without O_NONBLOCK, a FIFO swapped in at the last moment would block the open for ever.
_READ = os.O_RDONLY | _SAFE | getattr(os, "O_NONBLOCK", 0)
_APPEND = os.O_RDWR | os.O_CREAT | os.O_APPEND | _SAFE
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _SAFE
_FILE_TYPE_BITS = 0o170000
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}

_MILLISECOND = 10**6
_FINE_TICK = 20 * _MILLISECOND  # The longest tick of the kernel's clock, twice over.
_COARSE_TICK = 2000 * _MILLISECOND  # That of FAT, the coarsest file system.


class NamedRow(NamedTuple):
    """An entry's name, and what tells whether it has changed."""

    name: str
    mode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int


# The same fields in a plain tuple, which a scan can make and `marshal` far faster. `NamedRow._make` names them.
Row = tuple[str, int, int, int, int, int]


def row_of(name: str, status: os.stat_result) -> Row:
    return name, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def kind_of(status: os.stat_result) -> Kind:
    return _KINDS.get(status.st_mode & _FILE_TYPE_BITS, "other")


def is_settled(row: Row, now_ns: int) -> bool:
    """Whether any later change will show in the row. Within a tick of the last one, times can repeat."""
    _name, _mode, _size, _mtime_ns, ctime_ns, _inode = row
    is_round = ctime_ns % (10 * _MILLISECOND) == 0
    tick = _COARSE_TICK if is_round else _FINE_TICK
    return ctime_ns < now_ns - tick


def temporary_name() -> str:
    return RESERVED + os.urandom(8).hex()


def flush(fd: int) -> None:
    if sys.platform == "darwin":
        # There, fsync stops at the drive's cache. Some file systems offer nothing stronger.
        with contextlib.suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]


class Folder:
    """A folder held by its descriptor, so that swapping a parent for a link cannot redirect it."""

    __slots__ = ("fd",)

    undoes_unsynced = True  # Whether a change keeps a spare name until the folder is synced, so that it can be undone.

    def __init__(self, fd: int | None) -> None:
        self.fd = fd

    @staticmethod
    def at(path: str) -> "Folder":
        """Open a path that the host chose, and that may therefore pass through links."""
        return Folder(os.open(path, _DIRECTORY))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()

    def close(self) -> None:
        if self.fd is not None:
            os.close(self.fd)

    def path(self, name: str) -> str:
        """What to give a system call for `name`, beside `dir_fd=self.fd`."""
        return name

    def enter(self, name: str) -> "Folder":
        return Folder(os.open(name, _DIRECTORY | _SAFE, dir_fd=self.fd))

    def scan(self) -> list[os.DirEntry[str]]:
        with os.scandir(self.path(".") if self.fd is None else self.fd) as entries:
            return list(entries)

    def rows(self) -> list[Row]:
        """Every entry's name and what tells whether it changed. A checkpoint spends most of its time here."""
        entries = self.scan()
        try:
            # `row_of` is written out, which saves a call for each file of a workspace.
            return [
                (
                    entry.name,
                    (status := entry.stat(follow_symlinks=False)).st_mode,
                    status.st_size,
                    status.st_mtime_ns,
                    status.st_ctime_ns,
                    status.st_ino,
                )
                for entry in entries
            ]
        except FileNotFoundError:
            rows = (self.row(entry.name) for entry in entries)
            return [row for row in rows if row is not None]

    def row(self, name: str) -> Row | None:
        status = self.status(name)
        return None if status is None else row_of(name, status)

    def is_removed(self) -> bool:
        status = self.status(".")
        return status is None or status.st_nlink == 0

    def identity(self) -> tuple[int, int]:
        status = os.stat(self.path("."), dir_fd=self.fd)
        return status.st_dev, status.st_ino

    def status(self, name: str) -> os.stat_result | None:
        try:
            return os.lstat(self.path(name), dir_fd=self.fd)
        except FileNotFoundError:
            return None

    def open_file(self, name: str) -> int:
        """A descriptor for reading. Give it back through `descriptors.release`."""
        path = self.path(name)
        fd = descriptors.reuse(path, self.fd)
        return os.open(path, _READ, dir_fd=self.fd) if fd is None else fd

    @contextlib.contextmanager
    def opened(self, name: str) -> Iterator[int]:
        """A descriptor of a file or folder, for the length of a block."""
        fd = self.open_file(name)
        try:
            yield fd
        finally:
            descriptors.release(fd, name)

    def create_file(self, name: str, mode: int) -> int:
        return os.open(self.path(name), _CREATE, mode, dir_fd=self.fd)

    def open_log(self, name: str) -> int:
        return os.open(self.path(name), _APPEND, 0o600, dir_fd=self.fd)

    def open_existing_log(self, name: str) -> int:
        return os.open(self.path(name), _APPEND & ~os.O_CREAT, dir_fd=self.fd)

    def mkdir(self, name: str, mode: int) -> None:
        os.mkdir(self.path(name), mode, dir_fd=self.fd)

    def chmod(self, name: str, mode: int, *, durable: bool = False) -> None:
        # Through a descriptor, because chmod by name follows links on Linux.
        with self.opened(name) as fd:
            os.fchmod(fd, mode)
            if durable:
                flush(fd)

    def rename(self, name: str, folder: "Folder", target: str) -> None:
        os.replace(self.path(name), folder.path(target), src_dir_fd=self.fd, dst_dir_fd=folder.fd)

    def link(self, name: str, folder: "Folder", target: str) -> None:
        os.link(self.path(name), folder.path(target), src_dir_fd=self.fd, dst_dir_fd=folder.fd, follow_symlinks=False)

    def read_link(self, name: str) -> str:
        return os.readlink(self.path(name), dir_fd=self.fd)

    def symlink(self, name: str, target: str) -> None:
        os.symlink(target, self.path(name), dir_fd=self.fd)

    def unlink(self, name: str) -> None:
        os.unlink(self.path(name), dir_fd=self.fd)

    def rmdir(self, name: str) -> None:
        os.rmdir(self.path(name), dir_fd=self.fd)

    def sync(self) -> None:
        assert self.fd is not None
        try:
            flush(self.fd)
        except OSError as error:
            # Some file systems, such as those shared with a virtual machine, cannot sync a folder at all.
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                raise

    def claim_for_writing(self) -> None:
        """Say that a file is being written here, until this folder is closed or its process ends."""
        if self.fd is not None:
            claims.claim(self.fd, claims.WRITER)

    def is_claimed_for_writing(self) -> bool | None:
        """None where that cannot be told."""
        return None if self.fd is None else claims.is_claimed(self.fd, claims.WRITER, 1)

    def locked(self, timeout: float, *, shared: bool = False) -> AbstractContextManager[None]:
        return locks.FolderLock(self.path("."), self.fd, timeout, shared=shared)
