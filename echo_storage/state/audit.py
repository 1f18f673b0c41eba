"""Append-only logs of what tools and memories were used for."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import IO, Any, Literal

import attrs

from echo_storage.errors import (
    ConfigError,
    CorruptError,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    quoted,
)
from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import audit_file
from echo_storage.records import Record, check_version, from_json, to_json
from echo_storage.state.audit_files import NAMES, rotate_if_full, rotated_files
from echo_storage.units import MB, timestamp
from echo_storage.volume import LocalVolume

log = logging.getLogger("echo_storage")

_VERSION = 1
_MAX_LINE_BYTES = MB
_RESERVED_FIELDS = ("version", "time")
# JSON allows these as they are, but other programs end a line at them.
_ESCAPED_LINE_ENDS = {ord(char): json.dumps(char).strip('"') for char in "\x85\u2028\u2029"}


class AuditLog:
    """A log with one JSON record a line. Each append opens the file anew, and so follows logrotate.

    It is rotated at `observability.audit_max_mb`, and the sweeper applies `observability.audit_retention_days`.
    Both are off by default.

    Args:
        layout: The home that the log is in.
        name: `"tool"` for `tool_audit.jsonl`, or `"memory"` for `memory_audit.jsonl`.

    Raises:
        ConfigError: The name is neither of the two.
    """

    def __init__(self, layout: Layout, name: Literal["tool", "memory"] = "tool") -> None:
        if name not in NAMES:
            raise ConfigError(f"An audit log is 'tool' or 'memory', not {quoted(name)}.")
        self._volume = home_volume(layout, layout.logs_dir)
        self._key = audit_file(name)
        self._layout = layout

    def append(self, record: Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """Add a record. The log gives it a `time` and a `version`.

        Args:
            record: The record's fields, as plain JSON.
            **fields: More fields. They win over those of the same name in `record`.

        Raises:
            InvalidArgumentError: The record is not a mapping of plain JSON, or has a `time` or `version` of its own.
            LimitError: The record takes 1 MB or more.
            BusyError: Another writer held the logs for 30 seconds.
        """
        if record is None:
            record = {}
        if not isinstance(record, Mapping) or any(name in record or name in fields for name in _RESERVED_FIELDS):
            raise InvalidArgumentError("A record must be a mapping, without a 'time' or 'version' of its own.")
        whole = {"version": _VERSION, "time": datetime.now(UTC).isoformat(), **record, **fields}
        line = to_line(whole)
        if len(line) >= _MAX_LINE_BYTES:
            raise LimitError("A record may be at most 1 MB. Cut its long values.")
        rotate_if_full(self._layout, self._key)
        self._volume.append_line(self._key, line)

    def read(self, *, since: datetime | None = None, until: datetime | None = None, **equal: Any) -> "AuditRecords":
        """Stream the records that match, the oldest first, also from the files that the log was rotated into.

        Args:
            since: Leave out the records from before this moment.
            until: Leave out the records from this moment on.
            **equal: The values that a record's fields must have, such as `session="chat-1"`.

        Returns:
            An iterator of records, each a dict with its `time` as ISO 8601 text. It passes over damaged lines.

        Raises:
            InvalidArgumentError: `since` or `until` is not an aware datetime.
            NewerFormatError: While iterating, at a record that a later release wrote.
        """
        wanted = _Filter(
            since=None if since is None else timestamp(since),
            until=None if until is None else timestamp(until),
            fields=equal,
        )
        return AuditRecords(self._volume, self._key, wanted)


@attrs.frozen
class _Filter:
    """Which records a reader wants. The times are seconds since the epoch."""

    since: float | None
    until: float | None
    fields: Record

    def matches(self, record: Record) -> bool:
        return self._is_in_period(record) and all(record.get(name) == value for name, value in self.fields.items())

    def _is_in_period(self, record: Record) -> bool:
        if self.since is None and self.until is None:
            return True
        try:
            moment = datetime.fromisoformat(record["time"]).timestamp()
        except (KeyError, TypeError, ValueError):
            return False
        if self.since is not None and moment < self.since:
            return False
        return self.until is None or moment < self.until


class AuditRecords(Iterator[Record]):
    """The records that `AuditLog.read` streams: those that were in the log when the first was asked for.

    Attributes:
        damaged: The number, from 1, of each line so far that holds no record, counted through all of the log's
            files. Each is also logged as a warning.
    """

    damaged: list[int]

    def __init__(self, volume: LocalVolume, key: str, wanted: _Filter) -> None:
        self.damaged = []
        self._records = filter(wanted.matches, self._read_all(volume, key))

    def __next__(self) -> Record:
        return next(self._records)

    def _read_all(self, volume: LocalVolume, key: str) -> Iterator[Record]:
        for number, line in enumerate(_lines_of_log(volume, key), 1):
            if not line.strip():
                continue
            record = parse_line(line, key)
            if record is None:
                self.damaged.append(number)
                log.warning("Line %d of %s is damaged, and was passed over.", number, key)
            else:
                yield record


def to_line(record: Record) -> bytes:
    return to_json(record, "The record").decode().translate(_ESCAPED_LINE_ENDS).encode()


def _lines_of_log(volume: LocalVolume, key: str) -> Iterator[bytes]:
    if not volume.list():  # Locking would make the folder.
        return
    with contextlib.ExitStack() as stack:
        live_lines: Iterator[bytes] = iter(())
        # So that a line that is being written is not taken for damage, and no rotation comes between.
        with volume.lock(shared=True), contextlib.suppress(NotFoundError):
            earlier = rotated_files(volume, key)
            live = stack.enter_context(volume.open(key))
            live_lines = _lines(live, live.seek(0, os.SEEK_END))
        for file in earlier:
            with contextlib.suppress(NotFoundError), volume.open(file.key) as stream:  # It may have expired since.
                yield from _lines(stream, stream.seek(0, os.SEEK_END))
        yield from live_lines


def _lines(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """The lines that start before `size`. Of one that is too long, only its start."""
    position = stream.seek(0)
    while position < size:
        line = stream.readline(_MAX_LINE_BYTES)
        if not line:  # The log was truncated.
            return
        position += len(line)
        piece = line
        while len(piece) == _MAX_LINE_BYTES and not piece.endswith(b"\n"):
            piece = stream.readline(_MAX_LINE_BYTES)
            position += len(piece)
        yield line


def parse_line(line: bytes, name: str) -> Record | None:
    """A line's record without its version, or None if the line is damaged."""
    try:
        record = from_json(line, name)
    except CorruptError:
        return None
    if not isinstance(record, dict):
        return None
    version = record.pop("version", None)
    if isinstance(version, int):
        check_version(version, _VERSION, name)
    return record
