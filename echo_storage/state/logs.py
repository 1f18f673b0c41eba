"""Traces, and the form of log lines."""

import logging
import math
import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

from echo_storage.errors import NotFoundError, quoted
from echo_storage.layout import Layout, home_volume
from echo_storage.names import ID_NAME, id_name
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.state.jsonfile import JsonFile
from echo_storage.state.watchdog import Watchdog
from echo_storage.text.clipping import one_line

if TYPE_CHECKING:
    import asyncio

_TRACE = re.compile(rf"trace_(?:{ID_NAME.pattern})\.json")


class _Formatter(logging.Formatter):
    default_msec_format = "%s.%03d"

    def formatMessage(self, record: logging.LogRecord) -> str:
        # On one line, so that a user's text cannot pass for another record.
        where = f"{record.module}:{record.funcName}:{record.lineno}"
        return f"{self.formatTime(record)} | {record.levelname:<8} | {where} - {one_line(record.message)}"


class Logs:
    """What is in data/logs beside the audit logs."""

    def __init__(self, layout: Layout) -> None:
        self._volume, self._freeze_file = home_volume(layout, layout.logs_dir), layout.loop_freeze_file.name
        most = layout.config.observability.max_trace_files
        self._max_traces = most if most and most > 0 else math.inf

    def write_trace(self, trace_id: str, trace: Any) -> None:
        """Keep any JSON as trace_<id>.json, then drop the oldest beyond `observability.max_trace_files`."""
        self._file(trace_id).update(lambda old: {"id": trace_id, "trace": trace})
        self._trim(dry_run=False, spared=_name(trace_id))

    def read_trace(self, trace_id: str) -> Any:
        if (record := self._file(trace_id).load()) is None:
            raise NotFoundError(f"There is no trace {quoted(trace_id)}. It may have been trimmed.")
        return record["trace"]

    def sweep(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReport:
        """Drop the oldest traces beyond the count. Their age does not matter."""
        return self._trim(dry_run=dry_run, spared="")

    def watchdog(self, loop: "asyncio.AbstractEventLoop | None" = None, *, seconds: float = 5) -> Watchdog:
        """A context manager that dumps all stacks to loop_freeze.log when a loop, by default this one, stalls."""
        return Watchdog(lambda text: self._volume.append_line(self._freeze_file, text), loop, seconds)

    @staticmethod
    def formatter() -> logging.Formatter:
        """For `2024-01-15 12:00:00.123 | INFO     | module:function:42 - text`."""
        return _Formatter()

    def _file(self, trace_id: str) -> JsonFile:
        return JsonFile(self._volume, _name(trace_id), {"trace": object})

    def _trim(self, *, dry_run: bool, spared: str) -> SweepReport:
        found = [
            Candidate(each.key, each.size, each.modified, each.key == spared)
            for each in self._volume.list()
            if each.kind == "file" and _TRACE.fullmatch(each.key)
        ]
        hasty = self._volume.child("", durable=False)
        return evict(found, lambda each: hasty.delete(each.key), dry_run=dry_run, max_count=self._max_traces)


def _name(trace_id: str) -> str:
    return f"trace_{id_name(trace_id)}.json"
