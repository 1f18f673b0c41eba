"""Each stated limit, just under and far over, and each store at ten times its usual size.

    python -m benchmarks.limits [WORD...]

Every case runs in its own process, under a cap on memory and time. With words, only the cases whose names hold one run.
"""

import io
import itertools
import json
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import echo_storage as es
from benchmarks import work_limits
from benchmarks.harness import MB
from tests.support import days_on, plant, router

MAX_BYTES, MAX_SECONDS, REFUSAL_SECONDS = 1024 * MB, 300, 10


def megabytes(count):
    return itertools.repeat((b"x" * 63 + b"\n") * 16384, count)


def config(layout, text):
    return es.Layout(plant(layout.home, {"config.yaml": text}), None)


def append(layout, text, times=1):
    artifacts = es.ArtifactStore(layout)
    draft = artifacts.create("chat", "a.md").id
    for _ in range(times):
        artifacts.append("chat", draft, text)
    return artifacts.finalize("chat", draft)


def spill(layout, count):
    if es.SpillStore(layout).save("chat", "exec", megabytes(count)).truncated:
        raise es.LimitError("It is cut, and marked so.")


def checkpoint(layout, count):
    with (layout.ensure().workspace / "large").open("wb") as file:
        file.truncate(count * MB)
    if "large" in es.CheckpointStore(layout).create().skipped:
        raise es.LimitError("It is left out, and listed.")


def skill(layout, count):
    plant(layout.evolved_skills_dir / "a", {"manifest.yaml": "name: a", "handler.py": ""})
    with (layout.evolved_skills_dir / "a/data").open("wb") as file:
        file.truncate(count * MB)
    es.SkillStore(layout).stage("a")


def workbook(layout, rows):
    """Random numbers, which compress badly: 50 MB at 750,000 rows. Without `rows`, 2 GB of spaces."""
    from tests import documents  # Slow to import, and each case is a new process.

    sheet, chance, empty = (
        "xl/worksheets/sheet1.xml",
        random.Random(0),
        zipfile.ZipFile(io.BytesIO(documents.xlsx([[1]]))),
    )
    start, _, rest = empty.read(sheet).partition(b"<sheetData>")
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in set(empty.namelist()) - {sheet}:
            book.writestr(name, empty.read(name))
        with book.open(sheet, "w", force_zip64=True) as part:
            part.write(start + b"<sheetData>")
            for n in range(1, rows + 1):
                cells = "".join(f'<c r="{column}{n}"><v>{chance.random() * 1e4:.2f}</v></c>' for column in "ABCDEFGHIJ")
                part.write(f'<row r="{n}">{cells}</row>'.encode())
            part.writelines(itertools.repeat(b" " * MB, 0 if rows else 2048))
            part.write(rest[rest.index(b"</sheetData>") :])
    assert not rows or stream.tell() > 50 * MB
    router(layout).write("a.xlsx", stream.getvalue())
    return lambda: router(layout).read_page("a.xlsx", offset=max(rows - 1, 0))


# What to try, with a size just under the limit and one far over it. A case may return the part that is to be timed.
QUICK = {
    "a name, 255 bytes": (lambda at, n: router(at).write("x" * n, ""), 255, 10**8),
    "a path, 1,024 bytes": (lambda at, n: router(at).write("/User/" + ("x" * 99 + "/") * n + "y" * 18, ""), 10, 10**6),
    "depth, 64": (lambda at, n: router(at).write("d/" * (n - 1) + "a", ""), 64, 400),
    "a pattern, 4,096 characters": (lambda at, n: router(at).grep("x" * n), 4096, 10**8),
    "a glob, 1,024 characters": (lambda at, n: router(at).glob("*x" * n), 512, 10**7),
    "a glob, 256 alternatives": (lambda at, n: router(at).glob("{a,b}" * n), 8, 200),
    "context, 50 lines": (lambda at, n: router(at).grep("x", context=n), 50, 10**12),
    "a chunk, 3,000 characters": (lambda at, n: append(at, "字" * n), 3000, 10**8),
    "a title, 500 characters": (lambda at, n: es.ArtifactStore(at).create("chat", "a", title="x" * n), 500, 10**8),
    "YAML, 1 MB": (lambda at, n: config(at, "#" * n), MB, 200 * MB),
    "YAML, 64 levels": (lambda at, n: config(at, "a: " + "[" * n + "]" * n), 63, 400_000),
    "JSON, 200 levels": (lambda at, n: es.MemoryStore(at).set("k", json.loads("[" * n + "]" * n)), 195, 900),
    "an audit record, 1 MB": (lambda at, n: es.AuditLog(at).append(text="x" * n), MB - 100, 100 * MB),
    "credentials, 1 MB": (lambda at, n: es.CredentialStore(at).set("k", "x" * n), 780_000, 100 * MB),
    "a file in a checkpoint, 10 MB": (checkpoint, 10, 10**5),
    "a skill, 100 MB": (skill, 99, 10**5),
}
SLOW = {
    "a file, 256 MB": (lambda at, n: router(at).upload("a", megabytes(n)), 256, 10**6),
    "a spill, 128 MB": (spill, 128, 10**6),
    "an artifact, 50 MB": (lambda at, n: append(at, "😀" * 3000, n), 50 * MB // 12_000, 10**6),
    "a cached value, 200 MB": (lambda at, n: es.Cache(at).set("k", bytes(n * MB)), 199, 800),
    "a workbook, 50 MB; one that unzips to 2 GB": (workbook, 750_000, 0),
} | work_limits.CASES


def many(make, use, count):
    def case(layout):
        for index in range(count):
            make(layout, index)
        return lambda: use(layout)

    return case


def large_memory(layout):
    plant(
        layout.memory_dir,
        {"long_term.json": json.dumps({"version": 1, "items": dict.fromkeys(map(str, range(10**5)), "x" * 100)})},
    )
    return lambda: (es.MemoryStore(layout).set("k", 1), es.MemoryStore(layout).get("7"))


def long_audit(layout):
    plant(layout.logs_dir, {"tool_audit.jsonl": '{"version": 1, "tool": "ls", "outcome": "ok"}\n' * 10**6})
    return lambda: (es.AuditLog(layout).append(tool="grep"), next(es.AuditLog(layout).read(tool="grep")))


def long_chats(layout):
    for index in range(1000):
        es.Database(layout).add_messages(str(index), [("user", "你好")] * 1000)
    return lambda: es.Database(layout).messages("500", last=50)


def sweep(layout):
    assert es.Sweeper(layout).run_once(days_on(40)).deleted


def look_around(layout):
    tools = es.Toolbox("chat", files=router(layout))
    assert tools.call("ls", {"path": "/Workspace"}).next and tools.call("grep", {"pattern": "99999"}).text
    assert "Did you mean" in tools.call("read_file", {"path": "10.tx"}).text


TENFOLD = {
    "100,000 files in a folder: ls, grep, a miss": many(
        lambda at, n: router(at).write(f"{n}.txt", str(n)), look_around, 10**5
    ),
    "10,000 versions of a file: revert": many(
        lambda at, n: router(at).write("a", str(n)), lambda at: router(at).revert("a"), 10**4
    ),
    "10,000 users: sweep": many(lambda at, n: router(at, str(n // 2)).write("/User/a", ""), sweep, 2 * 10**4),
    "200,000 spill files: sweep": many(
        lambda at, n: es.SpillStore(at).save(str(n % 2000), "exec", ""), sweep, 2 * 10**5
    ),
    "10,000 artifacts: sweep": many(lambda at, n: append(at, "x"), sweep, 10**4),
    "100,000 cache entries: sweep": many(lambda at, n: es.Cache(at).set(str(n), n), sweep, 10**5),
    "10,000 sessions: list": many(
        lambda at, n: es.SessionStore(at).set(f"会话{n}", n), lambda at: es.SessionStore(at).ids(), 10**4
    ),
    "2,000 tasks: add": many(lambda at, n: es.TaskList(at).add("x"), lambda at: es.TaskList(at).add("x"), 2000),
    "300 credentials: rotate": many(
        lambda at, n: es.CredentialStore(at).set(str(n), "x"), lambda at: es.CredentialStore(at).rotate(), 300
    ),
    "100,000 memories: set, get": large_memory,
    "1,000,000 audit records: append, find": long_audit,
    "1,000,000 messages: a chat's latest": long_chats,
}


class Outcome(NamedTuple):
    seconds: float
    cpu_seconds: float  # With that of its converters and commands. A busy machine does not stretch it.
    peak_mb: float  # Of the calling process, with the case's input.
    refusal: str | None

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU, {self.peak_mb:.0f} MB)"


def _clocks():
    return time.perf_counter(), sum(os.times()[:4])


def _attempt(name, size):
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, resource.RLIM_INFINITY))
    with tempfile.TemporaryDirectory() as root:
        layout = es.Layout(Path(root, "home"), Path(root, "project"), overrides={"storage": {"fsync": False}})
        started, refusal = _clocks(), None
        try:
            if callable(timed := TENFOLD[name](layout) if size is None else (QUICK | SLOW)[name][0](layout, size)):
                started = _clocks()
                timed()
        except es.StorageError as error:
            refusal = str(error)
        seconds, cpu_seconds = (end - start for start, end in zip(started, _clocks(), strict=True))
        return Outcome(seconds, cpu_seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, refusal)


def attempt(name, size=None):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_attempt, name, size).result()


def fault_of(name, under, over):
    if under.refusal:
        return f"what is under the limit was refused. {under.refusal}"
    if not over.refusal:
        return "what is over the limit was not refused."
    return "the refusal came late." if over.cpu_seconds > REFUSAL_SECONDS and name not in work_limits.TIMED else None


def main(*words):
    def is_chosen(name):
        return not words or any(word in name for word in words)

    failed = False
    for name in filter(is_chosen, limits := QUICK | SLOW):
        try:
            under, over = (attempt(name, size) for size in limits[name][1:])
            print(f"{name}: under in {under}, over in {over}\n    {over.refusal}", flush=True)
            fault = fault_of(name, under, over)
        except Exception as error:  # noqa: BLE001 - such as running out of memory. The other cases still run.
            fault = f"{error!r:.300}"
        if fault:
            print(f"WRONG: {name}: {fault}", flush=True)
            failed = True
    for name in filter(is_chosen, TENFOLD):
        outcome = attempt(name)
        failed |= bool(outcome.refusal)
        print(f"{name}: {outcome.refusal or outcome}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
