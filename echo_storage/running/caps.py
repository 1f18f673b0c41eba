"""Watching a command's use of time, processes, memory, output and disk.

The caps are held by looking, many times a second. The kernel's own limits would only make a call inside the command
fail, after which it would go on and its half-done work would be brought back. They stand behind ours, as a backstop.
"""

import contextlib
import enum
import math
import os
import re
import time
from collections.abc import Sequence
from typing import NamedTuple, Self

from echo_storage.running.system import SCRATCH_FOLDERS
from echo_storage.spaces.checkout.stage import Stage
from echo_storage.units import MB, human_size

MAX_PROCESSES = 256
MAX_THREADS = 2048
MAX_OUTPUT_BYTES = 16 * MB
LOOK_SECONDS = 0.02

_KB = 1024
_DISK_LOOK_SHARE = 0.2  # Measuring the disk costs a walk, which gets no more than this share of the time.
_FIELD = re.compile(rb"^(\w+):\s+(\d+)", re.MULTILINE)
_MEMORY_FIELDS = (b"RssAnon", b"RssShmem", b"VmSwap")
_SHARED_OUT_FIELDS = (b"Pss_Anon", b"Pss_Shmem", b"SwapPss")


class Cap(enum.Enum):
    TIME = enum.auto()
    PROCESSES = enum.auto()
    MEMORY = enum.auto()
    OUTPUT = enum.auto()
    WRITTEN = enum.auto()
    CANCELLED = enum.auto()


class Caps(NamedTuple):
    seconds: float
    memory_bytes: int
    written_bytes: float

    def explain(self, cap: Cap) -> str:
        causes = {
            Cap.TIME: f"timed out after {self.seconds:g} s",
            Cap.PROCESSES: f"passed the limit of {MAX_PROCESSES} processes or {MAX_THREADS:,} threads",
            Cap.MEMORY: f"passed the limit of {human_size(self.memory_bytes)} of memory, which includes /tmp",
            Cap.OUTPUT: f"passed the limit of {human_size(MAX_OUTPUT_BYTES)} of output",
            Cap.WRITTEN: f"passed the limit of {human_size(min(self.written_bytes, 2**63))} written to files",
            Cap.CANCELLED: "was cancelled",
        }
        return f"The command {causes[cap]}, so it was stopped and no file was changed. Do the work in smaller steps."


class Watch:
    """Looks into a sandbox through its first process, which must be waiting when this is made."""

    def __init__(self, pid: int, caps: Caps, stages: Sequence[Stage]) -> None:
        self._caps = caps
        self._stages = stages
        self._deadline = time.monotonic() + caps.seconds
        self._next_disk_look = 0.0
        _set_backstops(pid, caps)
        with contextlib.ExitStack() as stack:
            self._proc = _open_folder(stack, f"/proc/{pid}/root/proc")
            self._scratch = [_open_folder(stack, f"/proc/{pid}/root{folder}") for folder in SCRATCH_FOLDERS]
            self._descriptors = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        self._descriptors.close()

    def passed(self) -> Cap | None:
        """A cap that the running command has passed."""
        now = time.monotonic()
        if now > self._deadline:
            return Cap.TIME
        pids = [name for name in os.listdir(self._proc) if name.isdigit()]
        if len(pids) > MAX_PROCESSES:
            return Cap.PROCESSES
        statuses = {pid: self._fields(f"{pid}/status") for pid in pids}
        if sum(status.get(b"Threads", 0) for status in statuses.values()) > MAX_THREADS:
            return Cap.PROCESSES
        if self._has_too_much_memory(statuses):
            return Cap.MEMORY
        if now < self._next_disk_look:
            return None
        has_written_too_much = self._has_written_too_much()
        self._next_disk_look = now + (time.monotonic() - now) / _DISK_LOOK_SHARE
        return Cap.WRITTEN if has_written_too_much else None

    def passed_at_the_end(self) -> Cap | None:
        """A cap that the command passed after the last look."""
        if self._has_too_much_memory({}):
            return Cap.MEMORY
        return Cap.WRITTEN if self._has_written_too_much() else None

    def _has_written_too_much(self) -> bool:
        return sum(stage.written_bytes() for stage in self._stages) > self._caps.written_bytes

    def _has_too_much_memory(self, statuses: dict[str, dict[bytes, int]]) -> bool:
        room = self._caps.memory_bytes - sum(map(_used_bytes, self._scratch))
        at_most = {pid: _total(status, _MEMORY_FIELDS) for pid, status in statuses.items()}
        if sum(at_most.values()) <= room:
            return False
        # That counts a page once for each forked process that shares it. The exact figure costs far more.
        exact = [_total(self._fields(f"{pid}/smaps_rollup"), _SHARED_OUT_FIELDS) or at_most[pid] for pid in at_most]
        return sum(exact) > room

    def _fields(self, path: str) -> dict[bytes, int]:
        try:
            with open(os.open(path, os.O_RDONLY, dir_fd=self._proc), "rb", buffering=0) as file:
                return {name: int(value) for name, value in _FIELD.findall(file.read())}
        except (FileNotFoundError, ProcessLookupError, PermissionError):
            return {}


def _set_backstops(pid: int, caps: Caps) -> None:
    import resource

    backstops = {resource.RLIMIT_CORE: 0, resource.RLIMIT_NPROC: 2 * MAX_THREADS}
    if caps.written_bytes < math.inf:
        backstops[resource.RLIMIT_FSIZE] = int(max(caps.written_bytes, caps.memory_bytes)) + MB
    for kind, value in backstops.items():
        _soft, hard = resource.prlimit(pid, kind)
        lowest = value if hard == resource.RLIM_INFINITY else min(value, hard)
        resource.prlimit(pid, kind, (lowest, lowest))
    # If the machine runs out of memory, the command goes before the host does.
    with contextlib.suppress(OSError), open(f"/proc/{pid}/oom_score_adj", "w") as score:
        score.write("1000")


def _open_folder(stack: contextlib.ExitStack, path: str) -> int:
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    stack.callback(os.close, fd)
    return fd


def _used_bytes(folder: int) -> int:
    usage = os.statvfs(folder)
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize + (usage.f_files - usage.f_ffree) * _KB


def _total(fields: dict[bytes, int], names: Sequence[bytes]) -> int:
    return sum(fields.get(name, 0) for name in names) * _KB
