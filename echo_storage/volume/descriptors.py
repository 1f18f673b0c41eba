"""Closing files without dropping this process's SQLite locks.

POSIX releases every lock that a process holds on a file when it closes *any* descriptor of that file. So a
descriptor of a database that is also open elsewhere in the process is parked instead of closed, as SQLite
does with its own. Later reads reuse it, and it is closed once it is the last.
"""

import io
import os
import threading
import time
from collections.abc import Iterable

from echo_storage.volume import claims
from echo_storage.volume.failures import is_shortage

SQLITE_MAGIC = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-shm", "-journal")
_RECHECK_SECONDS = 1.0

_Inode = tuple[int, int]
_parked: dict[_Inode, list[int]] = {}
_last_seen_at: dict[_Inode, int] = {}  # For a parked file, the other descriptor that it was last found open under.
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
        os.close(fd)
        return
    if head is None:
        head = _head(fd)
    if head and not head.startswith(SQLITE_MAGIC) and not name.endswith(SIDE_FILES):
        os.close(fd)
        return
    # A new database stays empty until its first commit. But empty files are too common to search all descriptors
    # for each, so one that bears no lock is closed.
    is_unlocked = not head and not name.endswith(SIDE_FILES) and claims.is_claimed(fd) is False
    inode = None if is_unlocked else _inode(fd)
    with _guard:
        if inode is None:
            os.close(fd)
        else:
            _parked.setdefault(inode, []).append(fd)
        if _parked:
            _close_unshared()


def _head(fd: int) -> bytes:
    try:
        return os.pread(fd, len(SQLITE_MAGIC), 0)
    except OSError:
        return b""


def _inode(fd: int) -> _Inode | None:
    try:
        status = os.fstat(fd)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _close_unshared() -> None:
    """Close the parked descriptors of the files that nothing else in this process has open."""
    global _checked
    _checked = time.monotonic()
    ours = {fd for idle in list(_parked.values()) for fd in idle}
    in_doubt = [inode for inode in list(_parked) if not _is_still_shared(inode, ours)]
    if not in_doubt:
        return
    try:
        others = {int(name) for name in os.listdir("/dev/fd")} - ours
    except OSError as error:
        # The listing needs a descriptor itself, and can wait for one. Where there is none to be had, ask for locks.
        if not is_shortage(error):
            _close(inode for inode in in_doubt if not any(map(claims.is_claimed, _parked.get(inode, ()))))
        return
    open_at = {_inode(fd): fd for fd in others}
    _last_seen_at.update({inode: open_at[inode] for inode in in_doubt if inode in open_at})
    _close(inode for inode in in_doubt if inode not in open_at)


def _is_still_shared(inode: _Inode, ours: set[int]) -> bool:
    fd = _last_seen_at.get(inode)
    return fd is not None and fd not in ours and _inode(fd) == inode


def _close(inodes: Iterable[_Inode]) -> None:
    for inode in inodes:
        _last_seen_at.pop(inode, None)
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
