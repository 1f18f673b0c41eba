"""Closing files without dropping this process's SQLite locks.

POSIX releases every lock that a process holds on a file when it closes *any* descriptor of that file. So a
descriptor of a database that is also open elsewhere in the process is parked instead of closed, as SQLite
does with its own. Later reads reuse it, and it is closed once it is the last.
"""

import contextlib
import io
import os
import threading
import time

SQLITE_MAGIC = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-shm", "-journal")
_RECHECK_SECONDS = 1.0

_Inode = tuple[int, int]
_parked: dict[_Inode, list[int]] = {}
_guard = threading.RLock()  # Re-entrant, because the garbage collector may close a stream at any point.
_checked = 0.0


def _after_fork() -> None:
    global _guard
    _guard = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def reuse(path: str, dir_fd: int | None) -> int | None:
    """A parked descriptor of this file, rewound, if there is one."""
    if not _parked:
        return None
    status = os.lstat(path, dir_fd=dir_fd)
    with _guard:
        if time.monotonic() - _checked > _RECHECK_SECONDS:
            _close_unshared()
        idle = _parked.get((status.st_dev, status.st_ino))
        if not idle:
            return None
        fd = idle.pop()
    os.lseek(fd, 0, os.SEEK_SET)
    return fd


def release(fd: int, name: str, head: bytes | None = None) -> None:
    """Close a descriptor that was opened for reading. `head` is how the file starts, if that is known."""
    if os.name != "posix":
        return os.close(fd)
    try:
        if head is None:
            head = os.pread(fd, len(SQLITE_MAGIC), 0)
        # A new database stays empty until its first commit.
        status = os.fstat(fd) if not head or head.startswith(SQLITE_MAGIC) or name.endswith(SIDE_FILES) else None
    except OSError:
        status = None
    if status is None:
        return os.close(fd)
    with _guard:
        _parked.setdefault((status.st_dev, status.st_ino), []).append(fd)
        _close_unshared()
    return None


def _close_unshared() -> None:
    global _checked
    _checked = time.monotonic()
    ours = {fd for idle in list(_parked.values()) for fd in idle}
    shared = set()
    try:
        numbers = os.listdir("/dev/fd")
    except OSError:
        numbers = []
    for fd in set(map(int, numbers)) - ours:
        with contextlib.suppress(OSError):
            status = os.fstat(fd)
            shared.add((status.st_dev, status.st_ino))
    for inode in _parked.keys() - shared:
        for fd in _parked.pop(inode, ()):
            os.close(fd)


class ReadOnlyFile(io.FileIO):
    """A raw stream that gives its descriptor back through `release`."""

    def __init__(self, fd: int, name: str) -> None:
        super().__init__(fd, "rb", closefd=False)
        self.name = name

    def close(self) -> None:
        if not self.closed:
            fd = self.fileno()
            super().close()
            release(fd, self.name)
