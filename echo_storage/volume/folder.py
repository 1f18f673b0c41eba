"""An open folder, and the system calls on the names directly in it.

A name is only ever one part, and links are never followed, so nothing here can leave the folder. Errors
are plain `OSError`s; `LocalVolume` turns them into typed ones.
"""

import contextlib
import errno
import hashlib
import os
import random
import stat
import sys
import time
from collections.abc import Iterator
from typing import Self

from echo_storage.volume import descriptors
from echo_storage.volume.base import Kind

if sys.platform != "win32":
    import fcntl

HAS_DIR_FD = os.open in os.supports_dir_fd
_SAFE = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
_DIRECTORY = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0)
# Without O_NONBLOCK, a FIFO swapped in at the last moment would block the open for ever.
_READ = os.O_RDONLY | _SAFE | getattr(os, "O_NONBLOCK", 0)
_APPEND = os.O_RDWR | os.O_CREAT | os.O_APPEND | _SAFE
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _SAFE
_SECOND = 10**9
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}

Row = tuple[str, int, int, int, int, int]  # Name, mode, size, mtime, ctime and inode.


def kind_of(status: os.stat_result) -> Kind:
    if sys.platform == "win32" and status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return "link"
    return _KINDS.get(status.st_mode & 0o170000, "other")


def is_settled(row: Row, now_ns: int) -> bool:
    """Whether any later change will show in the row. Within a tick of the last one, times can repeat."""
    changed = row[4] if os.name == "posix" else row[3]
    return changed < now_ns - (_SECOND // 50 if changed % (_SECOND // 100) else 2 * _SECOND)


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
            return [
                (
                    each.name,
                    (s := each.stat(follow_symlinks=False)).st_mode,
                    s.st_size,
                    s.st_mtime_ns,
                    s.st_ctime_ns,
                    s.st_ino,
                )
                for each in entries
            ]
        except FileNotFoundError:
            return list(filter(None, (self.row(each.name) for each in entries)))

    def row(self, name: str) -> Row | None:
        s = self.status(name)
        return s and (name, s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)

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

    def create_file(self, name: str, mode: int) -> int:
        return os.open(self.path(name), _CREATE, mode, dir_fd=self.fd)

    def open_log(self, name: str) -> int:
        return os.open(self.path(name), _APPEND, 0o600, dir_fd=self.fd)

    def mkdir(self, name: str, mode: int) -> None:
        os.mkdir(self.path(name), mode, dir_fd=self.fd)

    def chmod(self, name: str, mode: int, *, durable: bool = False) -> None:
        # Through a descriptor, because chmod by name follows links on Linux.
        fd = self.open_file(name)
        try:
            os.fchmod(fd, mode)
            if durable:
                flush(fd)
        finally:
            descriptors.release(fd, name)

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
        flush(self.fd)

    @contextlib.contextmanager
    def locked(self, timeout: float, *, shared: bool = False) -> Iterator[None]:
        """Hold `flock` on the folder itself: it leaves no file, and it dies with its process."""
        assert self.fd is not None
        deadline, pause = time.monotonic() + timeout, 0.0002
        while True:
            try:
                fcntl.flock(self.fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise TimeoutError from None
                time.sleep(pause * (0.5 + random.random()))
                pause = min(pause * 2, 0.005)
        try:
            yield
        finally:
            # Closing is not enough: a child forked meanwhile shares the lock.
            fcntl.flock(self.fd, fcntl.LOCK_UN)


class PortableFolder(Folder):
    """A folder held by its path, where `dir_fd` is missing. A link swapped in after the check is followed."""

    __slots__ = ("_locks", "_path")

    def __init__(self, path: str, locks: str) -> None:
        if not stat.S_ISDIR(os.stat(path).st_mode):
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory")
        super().__init__(None)
        self._path, self._locks = path, locks

    def path(self, name: str) -> str:
        if sys.platform == "win32" and name != "." and _is_special_on_windows(name):
            raise OSError(errno.EINVAL, "Windows does not allow this name")
        return os.path.join(self._path, name)

    def enter(self, name: str) -> Folder:
        if kind_of(os.lstat(self.path(name))) != "folder":
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory")
        return PortableFolder(self.path(name), self._locks)

    def open_file(self, name: str) -> int:
        if kind_of(os.lstat(self.path(name))) != "file":
            raise OSError(errno.ELOOP, "Not a regular file")
        return super().open_file(name)

    def chmod(self, name: str, mode: int, *, durable: bool = False) -> None:
        if kind_of(os.lstat(self.path(name))) != "link":
            os.chmod(self.path(name), mode)

    def link(self, name: str, folder: Folder, target: str) -> None:
        os.link(self.path(name), folder.path(target))

    def sync(self) -> None:
        if sys.platform != "win32":  # Windows cannot open a folder.
            with Folder.at(self._path) as folder:
                folder.sync()

    @contextlib.contextmanager
    def locked(self, timeout: float, *, shared: bool = False) -> Iterator[None]:
        from filelock import FileLock

        name = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(self._path)))).hexdigest()[:32]
        os.makedirs(self._locks, 0o700, exist_ok=True)
        with FileLock(os.path.join(self._locks, name), timeout=timeout, mode=0o600):
            yield


def _is_special_on_windows(name: str) -> bool:
    """Whether Windows would read `name` as a drive, a stream, a device or another name."""
    stem = name.partition(".")[0].rstrip().upper()
    device = stem in {"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"}
    port = len(stem) == 4 and stem[:3] in {"COM", "LPT"} and stem[3].isdigit()
    return device or port or name.endswith((".", " ")) or any(char in name for char in '<>:"\\|?*')
