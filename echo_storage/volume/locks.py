"""Locks on folders. They end with the process that took them, and a wait for one ends in `TimeoutError`."""

import contextlib
import os
import random
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from typing import Self

from echo_storage.volume import claims

if sys.platform != "win32":
    import fcntl

_FIRST_PAUSE_SECONDS = 0.0002
_LONGEST_PAUSE_SECONDS = 0.005
_PATIENCE_SECONDS = 0.05  # Whoever has waited longer goes before those who have not.
_WAITER_CLAIM_MILLISECONDS = 100  # Renewed at each try, so a waiter that is stopped soon holds no one up.

_open: set["_UnsharedDescriptor"] = set()
_not_forking = threading.RLock()  # Re-entrant, because a signal handler may take a lock or fork.


class _UnsharedDescriptor:
    """A folder's descriptor that is closed in a forked child, which would otherwise keep its locks alive."""

    __slots__ = ("fd",)

    def __init__(self, path: str, dir_fd: int | None = None) -> None:
        with _not_forking:
            self.fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY, dir_fd=dir_fd)
            _open.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()

    def is_open(self) -> bool:
        return self in _open

    def close(self) -> None:
        with _not_forking:
            if self in _open:
                _open.remove(self)
                os.close(self.fd)


def _close_in_child() -> None:
    for descriptor in list(_open):
        with contextlib.suppress(OSError):
            descriptor.close()
    _not_forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_not_forking.acquire, after_in_parent=_not_forking.release, after_in_child=_close_in_child
    )


class Wait:
    """The pauses between tries, which grow until the time is up."""

    __slots__ = ("_pause", "_started", "_timeout")

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._started = time.monotonic()
        self._pause = _FIRST_PAUSE_SECONDS

    def has_been_long(self) -> bool:
        return time.monotonic() - self._started >= min(_PATIENCE_SECONDS, self._timeout)

    def is_over(self) -> bool:
        return time.monotonic() - self._started >= self._timeout

    def pause(self) -> None:
        if self.is_over():
            raise TimeoutError from None
        time.sleep(self._pause * (0.5 + random.random()))
        self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)


class FolderLock:
    """`flock` on the folder itself, which leaves no file.

    A busy writer would take the lock again before any waiter wakes. So whoever has waited long claims the next
    moments of the clock, and the others stand back while the present moment is claimed.
    """

    __slots__ = ("_dir_fd", "_folder", "_operation", "_path", "_timeout")

    def __init__(self, path: str, dir_fd: int | None, timeout: float, *, shared: bool) -> None:
        self._path = path
        self._dir_fd = dir_fd
        self._timeout = timeout
        self._operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX

    def __enter__(self) -> None:
        self._folder = _UnsharedDescriptor(self._path, self._dir_fd)
        try:
            if not self._try_unless_claimed():
                self._wait()
        except BaseException:
            self._folder.close()
            raise

    def __exit__(self, *exc: object) -> None:
        try:
            # Closing is not enough: a child that is about to run another program shares the descriptor.
            if self._folder.is_open():
                fcntl.flock(self._folder.fd, fcntl.LOCK_UN)
        finally:
            self._folder.close()

    def _try_unless_claimed(self) -> bool:
        fd = self._folder.fd
        return not claims.is_claimed(fd, _this_moment(), 1) and _try_flock(fd, self._operation)

    def _wait(self) -> None:
        wait = Wait(self._timeout)
        while not wait.has_been_long():
            wait.pause()
            if self._try_unless_claimed():
                return
        fd = self._folder.fd
        has_claim = False
        while not _try_flock(fd, self._operation):
            has_claim |= claims.claim(fd, _this_moment(), _WAITER_CLAIM_MILLISECONDS)
            wait.pause()
        if has_claim:
            claims.withdraw(fd)


def _this_moment() -> int:
    return claims.WAITERS + time.time_ns() // 1_000_000


def _try_flock(fd: int, operation: int) -> bool:
    try:
        fcntl.flock(fd, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class StandIn:
    """The lock of a folder that a full disk has no room for: a claim on the home, which exists.

    Its holder claims, and then sees that the folder is still missing. Whoever locks the folder itself has made it,
    and then waits until there is no claim. So at least one of the two sees the other.
    """

    def __init__(self, home: str, folder: str) -> None:
        self._home = home
        # From the home on, since processes may reach that by different paths.
        self._offset = claims.STAND_INS + zlib.crc32(os.fsencode(folder.removeprefix(home).strip("/")))

    def is_possible(self) -> bool:
        if sys.platform != "linux" or not os.path.isdir(self._home):
            return False
        with _UnsharedDescriptor(self._home) as home:
            return claims.is_claimed(home.fd) is not None

    @contextlib.contextmanager
    def held(self, timeout: float) -> Iterator[None]:
        wait = Wait(timeout)
        with _UnsharedDescriptor(self._home) as home:
            while not claims.claim(home.fd, self._offset) or claims.is_claimed(home.fd, self._offset, 1):
                claims.withdraw(home.fd)
                wait.pause()
            try:
                yield
            finally:
                if home.is_open():
                    claims.withdraw(home.fd)

    def wait_until_free(self, timeout: float) -> None:
        if sys.platform != "linux":
            return
        try:
            home = os.open(self._home, os.O_RDONLY | os.O_DIRECTORY)  # It holds nothing, so a child may share it.
        except (FileNotFoundError, PermissionError):
            return
        try:
            wait = Wait(timeout)
            while claims.is_claimed(home, self._offset, 1):
                wait.pause()
        finally:
            os.close(home)
