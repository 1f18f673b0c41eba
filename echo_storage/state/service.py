"""The gateway's process id and socket."""

import contextlib
import os
import socket
import stat
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Self

from echo_storage.errors import ConflictError, LimitError, NotFoundError
from echo_storage.layout import Layout, home_volume
from echo_storage.volume.failures import Translated

if TYPE_CHECKING:
    from filelock import FileLock

_PID, _LOCK = "gateway.pid", "gateway.lock"
_GATE = "gate"  # Held to start, to stop and to look, so that looking never makes a start fail.
_MAX_SOCKET_BYTES = 107 if sys.platform == "linux" else 103


class Service:
    """As a context manager, makes this process the gateway. The lock dies with it, whatever the pid file says."""

    def __init__(self, layout: Layout) -> None:
        self._volume, self._socket = home_volume(layout, layout.services_dir), layout.gateway_socket
        self._held: FileLock | None = None

    def __enter__(self) -> Self:
        with self._volume.lock(_GATE), contextlib.ExitStack() as on_failure:
            if (lock := self._take()) is None:
                raise ConflictError(f"The gateway is already running, as process {self._recorded()}. Stop it first.")
            on_failure.callback(lock.release)
            self._volume.put(_PID, b"%d\n" % os.getpid())
            self._clear_stale_socket()
            on_failure.pop_all()
        self._held = lock
        return self

    def __exit__(self, *exc: object) -> None:
        with self._volume.lock(_GATE):
            try:
                if self._recorded() == os.getpid():  # Not so in a forked child.
                    self._volume.erase(_PID)
                    self._clear_stale_socket()
            finally:
                if self._held:
                    self._held.release()
                self._held = None

    def pid(self) -> int | None:
        """The running gateway's process id, or None if there is none."""
        if self._volume.stat(_PID) is None:
            return None
        with self._volume.lock(_GATE):
            if (lock := self._take()) is None:
                return self._recorded()
            lock.release()
        return None

    def socket_path(self) -> Path:
        """Where to bind or connect. A socket that nothing listens on is removed first."""
        if (size := len(os.fsencode(self._socket))) > _MAX_SOCKET_BYTES:
            raise LimitError(
                f"{self._socket} is {size} bytes long, and a Unix socket's path may have {_MAX_SOCKET_BYTES}. "
                "Use a home with a shorter path."
            )
        self._volume.mkdir("")
        if self.pid() in (None, os.getpid()):  # Another gateway may have bound it and not be listening yet.
            self._clear_stale_socket()
        return self._socket

    def _take(self) -> "FileLock | None":
        from filelock import FileLock, Timeout

        lock = FileLock(self._volume.host_path(_LOCK), mode=0o600, thread_local=False)
        with Translated(self._volume, _LOCK), contextlib.suppress(Timeout):
            lock.acquire(blocking=False)
            return lock
        return None

    def _recorded(self) -> int | None:
        with contextlib.suppress(NotFoundError, ValueError):
            return int(self._volume.read(_PID, size=32))
        return None

    def _clear_stale_socket(self) -> None:
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(self._socket.lstat().st_mode):
                with socket.socket(socket.AF_UNIX) as probe:
                    probe.settimeout(1)
                    try:
                        probe.connect(str(self._socket))
                    except ConnectionRefusedError:
                        self._volume.erase(self._socket.name)
