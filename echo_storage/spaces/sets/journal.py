"""A set's log: one JSON event a line, each with a checksum that covers every line before it.

The first line is written whole or not at all. A later one is added only if the log is as its writer last saw it, so
writers need no lock. What a power cut has left of a last line does not count.
"""

import io
import json
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from echo_storage.errors import ConflictError, CorruptError, NotFoundError
from echo_storage.records import check_version
from echo_storage.volume import Volume
from echo_storage.volume.base import is_cut_short

VERSION = 1
Event = dict[str, Any]

_CHECKSUM_CHARS = 8


class DamagedLog(CorruptError):
    """`readable` has the events that could still be parsed, which tell what the damage concerns."""

    readable: Sequence[Event] = ()


class News(NamedTuple):
    events: list[Event]
    from_the_start: bool  # The log is not the one that was read before, so all that was known of it is void.


class Journal:
    def __init__(self, volume: Volume, key: str) -> None:
        self._volume = volume
        self._key = key
        self.size = 0
        self._last_line = b""
        self._stamp: object = None

    def is_unchanged(self) -> bool:
        """A cheap look. False only means that it may have changed."""
        return self._stamp is not None and self._stamp == self._volume.log_stamp(self._key)

    def create(self, header: Event) -> None:
        """Raises `ConflictError` if there is one."""
        self._volume.put(self._key, _line({"version": VERSION, **header}, b""), if_absent=True)

    def read(self) -> News:
        """The events since the last read. A log that is gone has none, from the start."""
        stamp = self._volume.log_stamp(self._key)
        try:
            # The last line is read again, to see that the log is still the same one.
            data = self._volume.read(self._key, self.size - len(self._last_line))
            from_the_start = not self._last_line or not data.startswith(self._last_line)
            if from_the_start and self._last_line:
                data = self._volume.read(self._key)
        except NotFoundError:
            self.forget()
            return News([], from_the_start=True)
        if from_the_start:
            self.forget()
        lines = list(io.BytesIO(data[len(self._last_line) :]))
        if lines and is_cut_short(lines[-1]):
            lines.pop()
        events = self._parse(lines, from_the_start)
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
            self._stamp = self._volume.extend_log(self._key, line, after=self._last_line, size=self.size)
        except ConflictError:
            return False
        self._advance([line])
        return True

    def forget(self) -> None:
        self.size = 0
        self._last_line = b""
        self._stamp = None

    def _advance(self, lines: Sequence[bytes]) -> None:
        if lines:
            self.size += sum(map(len, lines))
            self._last_line = lines[-1]

    def _parse(self, lines: Sequence[bytes], from_the_start: bool) -> list[Event]:
        events = []
        is_sound = bool(lines) or not from_the_start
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
            check_version(events[0]["version"], VERSION, self._volume.show(self._key))
        if not is_sound:
            damaged = DamagedLog()
            damaged.readable = events
            raise damaged
        return events


def _line(event: Event, previous: bytes) -> bytes:
    body = json.dumps(event, separators=(",", ":")).encode() + b"\n"
    return _checksum(body, previous) + b" " + body


def _checksum(body: bytes, previous: bytes) -> bytes:
    return b"%08x" % zlib.crc32(previous[:_CHECKSUM_CHARS] + body)
