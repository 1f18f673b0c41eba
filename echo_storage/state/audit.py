"""Append-only logs of what tools and memories were used for."""

import json
import logging
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import IO, Any, Literal

from echo_storage.errors import (
    ConfigError,
    CorruptError,
    InvalidArgumentError,
    LimitError,
    NewerFormatError,
    NotFoundError,
    quoted,
)
from echo_storage.layout import Layout, home_volume
from echo_storage.records import Record, check_version, from_json, to_json
from echo_storage.units import MB, timestamp
from echo_storage.volume import LocalVolume

log = logging.getLogger("echo_storage")

_VERSION = 1
_MAX_LINE = MB
_OURS = ("version", "time")


class AuditLog:
    """tool_audit.jsonl or memory_audit.jsonl. Each append opens the file anew, and so follows logrotate."""

    def __init__(self, layout: Layout, name: Literal["tool", "memory"] = "tool") -> None:
        if name not in ("tool", "memory"):
            raise ConfigError(f"An audit log is 'tool' or 'memory', not {quoted(name)}.")
        self._volume, self._key = home_volume(layout, layout.logs_dir), f"{name}_audit.jsonl"

    def append(self, record: Mapping[str, Any] | None = None, /, **fields: Any) -> None:
        """Add a record of plain JSON. The log gives it a `time` and a `version`."""
        if not isinstance(record, Mapping | None) or any(key in _OURS for key in (*(record or ()), *fields)):
            raise InvalidArgumentError("A record must be a mapping, without a 'time' or 'version' of its own.")
        whole = {"version": _VERSION, "time": datetime.now(UTC).isoformat(), **(record or {}), **fields}
        # Escaped, because other programs end a line at these too.
        line = to_json(whole, "The record").decode().translate(_LINE_ENDS).encode()
        if len(line) >= _MAX_LINE:
            raise LimitError("A record may be at most 1 MB. Cut its long values.")
        self._volume.append_line(self._key, line)

    def read(self, *, since: datetime | None = None, until: datetime | None = None, **equal: Any) -> "AuditRecords":
        """Stream the records from `since` to before `until` whose fields have the given values, the oldest first."""
        start, end = (None if each is None else timestamp(each) for each in (since, until))
        return AuditRecords(self._volume, self._key, start, end, equal)


_LINE_ENDS = {ord(char): json.dumps(char)[1:-1] for char in "\x85\u2028\u2029"}


class AuditRecords(Iterator[Record]):
    """`damaged` has the number of each line so far that holds no record. Each is also logged as a warning."""

    def __init__(self, volume: LocalVolume, key: str, start: float | None, end: float | None, equal: Record) -> None:
        self.damaged: list[int] = []
        self._records = (
            record
            for record in self._all(volume, key)
            if _is_within(record, start, end) and all(record.get(name) == value for name, value in equal.items())
        )

    def __next__(self) -> Record:
        return next(self._records)

    def _all(self, volume: LocalVolume, key: str) -> Iterator[Record]:
        try:
            stream = volume.open(key)
        except NotFoundError:
            return
        with stream:
            with volume.lock(shared=True):  # So that a line that is being written is not taken for damage.
                size = stream.seek(0, 2)
            for number, line in enumerate(_lines(stream, size), 1):
                try:
                    if line.strip():
                        yield _parse(line, key)
                except NewerFormatError:
                    raise
                except CorruptError:
                    self.damaged.append(number)
                    log.warning("Line %d of %s is damaged, and was passed over.", number, key)


def _lines(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Those that start before `size`. Of one that is too long, only its start."""
    at = stream.seek(0)
    while at < size and (line := stream.readline(_MAX_LINE)):
        at, part = at + len(line), line
        while len(part) == _MAX_LINE and not part.endswith(b"\n"):
            at += len(part := stream.readline(_MAX_LINE))
        yield line


def _parse(line: bytes, name: str) -> Record:
    if not isinstance(record := from_json(line, name), dict):
        raise CorruptError
    if isinstance(version := record.pop("version", None), int):
        check_version(version, _VERSION, name)
    return record


def _is_within(record: Record, start: float | None, end: float | None) -> bool:
    if start is None and end is None:
        return True
    try:
        moment = datetime.fromisoformat(record["time"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return False
    return (start is None or start <= moment) and (end is None or moment < end)
