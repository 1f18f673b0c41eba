"""Traces, and the form of log lines."""

import logging
import math
import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

from echo_storage.errors import ConfigError, NotFoundError, quoted
from echo_storage.layout import Layout, echo_agent_limits, home_volume
from echo_storage.names import ID_NAME, id_name
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.state.jsonfile import JsonFile
from echo_storage.state.watchdog import Watchdog
from echo_storage.text.clipping import one_line

if TYPE_CHECKING:
    import asyncio

_TRACE_NAME = re.compile(rf"trace_(?:{ID_NAME.pattern})\.json")


class _Formatter(logging.Formatter):
    default_msec_format = "%s.%03d"

    def formatMessage(self, record: logging.LogRecord) -> str:
        # On one line, so that a user's text cannot pass for another record.
        where = f"{record.module}:{record.funcName}:{record.lineno}"
        return f"{self.formatTime(record)} | {record.levelname:<8} | {where} - {one_line(record.message)}"


class Logs:
    """What is in `data/logs` beside the audit logs: traces, and the stacks of an event loop that stalled.

    Args:
        layout: The home that the logs are in.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._volume = home_volume(layout, layout.logs_dir)
        setting = layout.config.observability.max_trace_files
        self._max_traces = math.inf if setting is None or setting <= 0 else setting

    def write_trace(self, trace_id: str, trace: Any) -> None:
        """Keep a trace as `trace_<id>.json`, then drop the oldest others as `sweep` does.

        Args:
            trace_id: Any text that is not empty. A trace that has this id is replaced.
            trace: Any plain JSON.

        Raises:
            InvalidArgumentError: The id is empty or not text, or `trace` is not plain JSON.
            CorruptError: The file of this id is damaged, or is not of this release. It is left as it is.
        """
        self._file(trace_id).update(lambda old: {"id": trace_id, "trace": trace})
        self._trim(dry_run=False, spared_name=_file_name(trace_id))

    def read_trace(self, trace_id: str) -> Any:
        """Read a trace back.

        Args:
            trace_id: The id that it was written under.

        Returns:
            The JSON that was given to `write_trace`.

        Raises:
            NotFoundError: There is no such trace, or it has been dropped.
            InvalidArgumentError: The id is empty or not text.
            CorruptError: Its file is damaged, or is not of this release.
        """
        record = self._file(trace_id).load()
        if record is None:
            raise NotFoundError(f"There is no trace {quoted(trace_id)}. It may have been trimmed.")
        return record["trace"]

    def sweep(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReport:
        """Drop the oldest traces beyond `observability.max_trace_files`.

        In a home that is shared with Echo Agent, the larger of its limit and ours holds.

        Args:
            now: Not used, since a trace's age does not matter. Every store's `sweep` takes it.
            dry_run: Whether only to report what would be deleted.

        Returns:
            What was deleted and kept. What could not be deleted is in its `problems`.

        Raises:
            AccessDeniedError: The folder of the logs cannot be listed.
        """
        return self._trim(dry_run=dry_run)

    def watchdog(self, loop: "asyncio.AbstractEventLoop | None" = None, *, seconds: float = 5) -> Watchdog:
        """Watch an event loop, and add every thread's stack to `loop_freeze.log` each time that it stalls.

        Args:
            loop: The loop to watch. By default, the one that is running.
            seconds: How long the loop may go without answering.

        Returns:
            A context manager, which watches from entering to leaving.

        Raises:
            ConfigError: `seconds` is not above zero, or no loop is given and none is running.
        """

        def write(dump: bytes) -> None:
            self._volume.append_line(self._layout.loop_freeze_file.name, dump)

        return Watchdog(write, loop, seconds)

    @staticmethod
    def formatter() -> logging.Formatter:
        """Make a formatter for your own log handlers. It spells out the line breaks of a message.

        Returns:
            A formatter of lines such as `2024-01-15 12:00:00.123 | INFO     | module:function:42 - text`.
        """
        return _Formatter()

    def _file(self, trace_id: str) -> JsonFile:
        return JsonFile(self._volume, _file_name(trace_id), {"trace": object})

    def _trim(self, *, dry_run: bool, spared_name: str | None = None) -> SweepReport:
        traces = [
            Candidate(entry.key, entry.size, entry.modified, spared=entry.key == spared_name)
            for entry in self._volume.list()
            if entry.kind == "file" and _TRACE_NAME.fullmatch(entry.key)
        ]
        max_count = self._max_traces
        if len(traces) > max_count:
            try:
                # Echo Agent's traces have the same names as ours.
                max_count = max(max_count, echo_agent_limits(self._layout).traces)
            except ConfigError as error:
                return SweepReport(kept_bytes=sum(trace.size for trace in traces), problems=(str(error),))
        unsynced = self._volume.child("", durable=False)  # A trace that comes back is only dropped again.
        return evict(traces, lambda trace: unsynced.delete(trace.key), dry_run=dry_run, max_count=max_count)


def _file_name(trace_id: str) -> str:
    return f"trace_{id_name(trace_id)}.json"
