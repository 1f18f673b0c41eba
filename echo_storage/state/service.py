"""The gateway's process id and socket.

There are two locks. The gateway holds its lock file for as long as it runs. The gate is held for a moment, to start,
to stop and to look: looking means trying the lock file, and that must never make a start fail.
"""

import contextlib
import os
import socket
import stat
import sys
from pathlib import Path
from typing import Self

from echo_storage.errors import ConflictError, LimitError, NotFoundError
from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import GATEWAY_GATE, GATEWAY_LOCK_FILE, GATEWAY_PID_FILE
from echo_storage.state.process_lock import ProcessLock, try_lock
from echo_storage.volume.failures import Translated

_MAX_SOCKET_BYTES = 107 if sys.platform == "linux" else 103


class Service:
    """The one gateway process of a home. As a context manager, it makes this process the gateway.

    The gateway is whoever holds a lock that dies with its process, whatever `gateway.pid` says.

    Args:
        layout: The home that the gateway serves.

    Raises:
        ConflictError: On entering, if a gateway is already running.
    """

    def __init__(self, layout: Layout) -> None:
        self._volume = home_volume(layout, layout.services_dir)
        self._socket = layout.gateway_socket
        self._lock: ProcessLock | None = None

    def __enter__(self) -> Self:
        with self._volume.lock(GATEWAY_GATE), contextlib.ExitStack() as on_failure:
            lock = self._try_lock()
            if lock is None:
                raise ConflictError(f"The gateway is already running, as process {self._read_pid()}. Stop it first.")
            on_failure.callback(lock.release)
            self._volume.put(GATEWAY_PID_FILE, b"%d\n" % os.getpid())
            self._clear_stale_socket()
            on_failure.pop_all()
        self._lock = lock
        return self

    def __exit__(self, *exc: object) -> None:
        with self._volume.lock(GATEWAY_GATE):
            try:
                if self._read_pid() == os.getpid():  # Not so in a forked child.
                    self._volume.erase(GATEWAY_PID_FILE)
                    self._clear_stale_socket()
            finally:
                if self._lock:
                    self._lock.release()
                self._lock = None

    def pid(self) -> int | None:
        """Find the running gateway.

        Returns:
            Its process id, or None if none is running.

        Raises:
            BusyError: Another process took over 30 seconds to start or stop.
        """
        if self._volume.stat(GATEWAY_PID_FILE) is None:
            return None
        with self._volume.lock(GATEWAY_GATE):
            lock = self._try_lock()
            if lock is None:
                return self._read_pid()
            lock.release()
        return None

    def socket_path(self) -> Path:
        """Say where to bind or connect. Unless another process is the gateway, a dead socket is removed first.

        Returns:
            The path of `gateway.sock`. Its folder exists.

        Raises:
            LimitError: The path is too long for a Unix socket.
        """
        size = len(os.fsencode(self._socket))
        if size > _MAX_SOCKET_BYTES:
            raise LimitError(
                f"{self._socket} is {size} bytes long, and a Unix socket's path may have {_MAX_SOCKET_BYTES}. "
                "Use a home with a shorter path."
            )
        self._volume.mkdir("")
        if self.pid() in (None, os.getpid()):  # Another gateway may have bound it and not be listening yet.
            self._clear_stale_socket()
        return self._socket

    def _try_lock(self) -> ProcessLock | None:
        """Take the gateway's lock, unless it is held."""
        path = self._volume.host_path(GATEWAY_LOCK_FILE)
        with Translated(self._volume, GATEWAY_LOCK_FILE):
            return try_lock(path)

    def _read_pid(self) -> int | None:
        try:
            return int(self._volume.read(GATEWAY_PID_FILE, size=32))
        except (NotFoundError, ValueError):
            return None

    def _clear_stale_socket(self) -> None:
        """Remove the socket if nothing listens on it. In any doubt, it stays."""
        with contextlib.suppress(OSError):
            if not stat.S_ISSOCK(self._socket.lstat().st_mode):
                return
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(1)
                try:
                    probe.connect(str(self._socket))
                except ConnectionRefusedError:
                    self._volume.erase(self._socket.name)
