"""A set's log: one JSON event a line, each with a checksum that covers every line before it.

The first line is written whole or not at all. A later one is added only if the log is as its writer last saw it, so
writers need no lock. What a power cut has left of a last line does not count.
So that a log which has lost more than that is not believed, its length is noted beside it whenever it has grown by a
quarter.
"""

import contextlib
import io
import json
import math
import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from echo_storage.errors import ConflictError, CorruptError, NotFoundError, StorageError
from echo_storage.records import check_version
from echo_storage.volume import Volume
from echo_storage.volume.base import is_cut_short

VERSION = 1
Event = dict[str, Any]

_LOG = "log"
_LENGTH = "length"
_LENGTH_STEP = 1.25
_CHECKSUM_CHARS = 8
_LINE_START = re.compile(rb"[0-9a-f]{1,8}\Z|[0-9a-f]{8} (\{|\Z)")
_WHOLE_EVENT_AND_MORE = re.compile(rb'"time_ns":[0-9]+\}.', re.DOTALL)


class DamagedLog(CorruptError):
    """`readable` has the events that could still be parsed, which tell what the damage concerns."""

    readable: Sequence[Event] = ()


class News(NamedTuple):
    events: list[Event]
    from_the_start: bool  # The log is not the one that was read before, so all that was known of it is void.


class Journal:
    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        self._hasty = volume.child("", durable=False)
        self.size = 0
        self._last_line = b""
        self._stamp: object = None

    def is_unchanged(self) -> bool:
        """A cheap look. False only means that it may have changed."""
        return self._stamp is not None and self._stamp == self._volume.log_stamp(_LOG)

    def create(self, header: Event) -> None:
        """Raises `ConflictError` if there is one."""
        self._volume.put(_LOG, _line({"version": VERSION, **header}, b""), if_absent=True)

    def read(self) -> News:
        """The events since the last read. A log that is gone has none, from the start."""
        stamp = self._volume.log_stamp(_LOG)
        least_size = 0 if self._last_line else self._noted_length()
        try:
            # The last line is read again, to see that the log is still the same one.
            data = self._volume.read(_LOG, self.size - len(self._last_line))
            from_the_start = not self._last_line or not data.startswith(self._last_line)
            if from_the_start and self._last_line:
                least_size = self._noted_length()
                data = self._volume.read(_LOG)
        except NotFoundError:
            self.forget()
            return News([], from_the_start=True)
        if from_the_start:
            self.forget()
        lines = list(io.BytesIO(data[len(self._last_line) :]))
        if lines and _was_being_written(lines[-1]):
            lines.pop()
        is_whole = not from_the_start or (bool(lines) and sum(map(len, lines)) >= least_size)
        events = self._parse(lines, from_the_start=from_the_start, is_sound=is_whole)
        self._advance(lines)
        self._stamp = stamp
        return News(events, from_the_start)

    def append(self, event: Event) -> bool:
        """Add an event, unless another has been added since the last read."""
        line = _line(event, self._last_line)
        self._stamp = None
        if not self._last_line:  # It has not been read, or it is gone.
            return False
        try:
            self._stamp = self._volume.extend_log(_LOG, line, after=self._last_line, size=self.size)
        except ConflictError:
            return False
        steps_before = int(math.log(self.size, _LENGTH_STEP))
        self._advance([line])
        if int(math.log(self.size, _LENGTH_STEP)) > steps_before:
            with contextlib.suppress(StorageError):
                self._hasty.put(_LENGTH, b"%d\n" % self.size)
        return True

    def erase(self) -> None:
        self._volume.erase(_LENGTH)  # Durably and first, or it could outlast the log and condemn the next.
        self._hasty.erase(_LOG)

    def forget(self) -> None:
        self.size = 0
        self._last_line = b""
        self._stamp = None

    def _noted_length(self) -> int:
        with contextlib.suppress(NotFoundError, ValueError):
            return int(self._volume.read(_LENGTH, size=32))
        return 0

    def _advance(self, lines: Sequence[bytes]) -> None:
        if lines:
            self.size += sum(map(len, lines))
            self._last_line = lines[-1]

    def _parse(self, lines: Sequence[bytes], *, from_the_start: bool, is_sound: bool) -> list[Event]:
        events = []
        previous = self._last_line
        for line in lines:
            body = line[_CHECKSUM_CHARS + 1 :]
            is_sound = is_sound and line.startswith(_checksum(body, previous))
            previous = line
            try:
                event = json.loads(body)
            except (ValueError, RecursionError):
                event = None
            if isinstance(event, dict):
                events.append(event)
            else:
                is_sound = False
        if from_the_start and events and isinstance(events[0].get("version"), int):
            check_version(events[0]["version"], VERSION, self._volume.show(_LOG))
        if not is_sound:
            damaged = DamagedLog()
            damaged.readable = events
            raise damaged
        return events


def _was_being_written(last_line: bytes) -> bool:
    """A power cut leaves the start of a line, or zeros in it. Anything else there is damage."""
    if not is_cut_short(last_line):
        return False
    return b"\0" in last_line or bool(_LINE_START.match(last_line) and not _WHOLE_EVENT_AND_MORE.search(last_line))


def _line(event: Event, previous: bytes) -> bytes:
    body = json.dumps(event, separators=(",", ":")).encode() + b"\n"
    return _checksum(body, previous) + b" " + body


def _checksum(body: bytes, previous: bytes) -> bytes:
    return b"%08x" % zlib.crc32(previous[:_CHECKSUM_CHARS] + body)
