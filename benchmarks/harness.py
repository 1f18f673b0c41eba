"""Timing two things fairly, and the files that they work on."""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from typing import NamedTuple

MB = 1 << 20


class Row(NamedTuple):
    """`ours / theirs` should be at most `target`. Without a peer, `ours` itself should."""

    work: str
    peer: str
    ours: float
    theirs: float | None
    target: float
    unit: str = "s"

    @property
    def figure(self):
        return self.ours if self.theirs is None else self.ours / self.theirs


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(ours, theirs, rounds=9, before=lambda: None):
    """Median seconds of each. They take turns going first, so that drift and warm caches favour neither."""
    times = ([], [])
    for turn in range(rounds):
        before()
        for side in (turn % 2, 1 - turn % 2):
            times[side].append(timed((ours, theirs)[side]))
    return statistics.median(times[0]), statistics.median(times[1])


def memory_of(setup, work):
    """Peak resident memory in a new process: what `work` adds to `setup`, and the total, in bytes."""
    peak = "int(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]) * 1024"
    code = f"from echo_storage import *\n{setup}\nbefore = {peak}\n{work}\nprint({peak} - before, {peak})"
    return tuple(map(int, subprocess.check_output([sys.executable, "-c", code]).split()))


def durable_writer(folder):
    """The least that a durable write can be: write, fsync, rename, fsync."""
    folder.mkdir(parents=True, exist_ok=True)
    folder = str(folder)

    def write(name, data):
        fd = os.open(f"{folder}/.tmp", os.O_WRONLY | os.O_CREAT, 0o600)
        os.write(fd, data)
        os.fsync(fd)
        os.close(fd)
        os.rename(f"{folder}/.tmp", f"{folder}/{name}")
        fd = os.open(folder, os.O_RDONLY)
        os.fsync(fd)
        os.close(fd)

    return write


def source_tree(root, count=10_000):
    """Copy real Python sources from this environment, going round again if there are too few."""
    folders = dict.fromkeys(Path(sysconfig.get_path(name)) for name in ("purelib", "stdlib"))
    sources = []
    for folder in folders:
        for path in sorted(folder.rglob("*.py")):
            relative = path.relative_to(folder)
            plain = not any(part.startswith(".") or part in ("site-packages", "venv") for part in relative.parts)
            if plain and path.stat().st_size < 160_000 and _is_utf8(path):
                sources.append((path, Path(folder.name, relative)))
        if len(sources) >= count:
            break
    for index, (path, relative) in enumerate(itertools.islice(itertools.cycle(sources), count)):
        target = root / f"part{index // len(sources)}" / relative
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    os.sync()
    return root


def _is_utf8(path):
    data = path.read_bytes()
    return data.decode(errors="ignore").encode() == data and b"\0" not in data
