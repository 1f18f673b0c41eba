"""A lock on a file that ends with its process, even if a forked child lives on."""

import os
import sys
from pathlib import Path
from typing import Protocol


class ProcessLock(Protocol):
    def release(self) -> None: ...


if sys.platform == "win32":
    from echo_storage.volume import windows

    def try_lock(path: Path) -> ProcessLock | None:
        """Take the lock, unless it is held."""
        return windows.try_lock(path)

else:
    import fcntl

    _open_locks: set["_Flock"] = set()

    class _Flock:
        def __init__(self, path: Path) -> None:
            self.fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            _open_locks.add(self)

        def release(self) -> None:
            # Only closed: unlocking in a child would unlock its parent too.
            if self in _open_locks:
                _open_locks.remove(self)
                os.close(self.fd)

    def try_lock(path: Path) -> ProcessLock | None:
        """Take the lock, unless it is held."""
        lock = _Flock(path)
        try:
            fcntl.flock(lock.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.release()
            return None
        except BaseException:
            lock.release()
            raise
        return lock

    def _close_in_child() -> None:
        for lock in list(_open_locks):
            lock.release()

    os.register_at_fork(after_in_child=_close_in_child)
