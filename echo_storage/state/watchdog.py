"""Finding out what an event loop was doing when it stalled."""

import logging
import sys
import threading
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

from echo_storage.errors import ConfigError, StorageError

if TYPE_CHECKING:
    import asyncio

log = logging.getLogger("echo_storage")


class Watchdog:
    """A context manager that watches an event loop from a thread, and dumps all stacks once for each stall.

    `Logs.watchdog` makes one. It can be entered once.
    """

    def __init__(
        self, write: Callable[[bytes], object], loop: "asyncio.AbstractEventLoop | None", seconds: float
    ) -> None:
        import asyncio

        if not isinstance(seconds, int | float) or not seconds > 0:
            raise ConfigError("seconds must be a number above zero.")
        try:
            self._loop = loop or asyncio.get_running_loop()
        except RuntimeError:
            raise ConfigError("No event loop is running here. Give the watchdog the one to watch.") from None
        self._write = write
        self._seconds = seconds
        self._stop = threading.Event()
        self._answered = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="echo_storage watchdog", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exc: object) -> None:
        self._stop.set()
        self._answered.set()  # The thread may be waiting for the loop.
        self._thread.join()

    def _watch(self) -> None:
        while True:
            self._answered.clear()
            if self._stop.wait(self._seconds / 4):
                return
            try:
                self._loop.call_soon_threadsafe(self._answered.set)
            except RuntimeError:  # The loop is closed.
                return
            if not self._answered.wait(self._seconds) and self._loop.is_running():
                self._dump()
            self._answered.wait()  # However long a stall lasts, it gets one dump.

    def _dump(self) -> None:
        names = {thread.ident: thread.name for thread in threading.enumerate()}
        parts = [f"=== {datetime.now(UTC).isoformat()}: the event loop has not answered for {self._seconds:g} s\n"]
        for ident, frame in sys._current_frames().items():
            if ident != threading.get_ident():
                parts.append(f"Thread {names.get(ident, ident)}:\n")
                parts.extend(traceback.format_stack(frame))
        try:
            self._write("".join(parts).encode(errors="backslashreplace"))
        except StorageError as error:
            log.warning("The event loop stalled, and its stacks could not be kept: %s", error)
