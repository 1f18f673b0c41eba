"""Finding, reading and writing files, beside deepagents and bare system calls."""

import itertools
import os
import subprocess
import sys

from deepagents.backends import FilesystemBackend

from benchmarks.harness import MB, Row, durable_writer, memory_of, race
from echo_storage import AgentSpace, Layout, OrgSpace, SpaceRouter


def run(scratch, tree):
    files = SpaceRouter(Layout(scratch / "home", None), spaces=[AgentSpace(), OrgSpace("Code", directory=tree)])
    peer = FilesystemBackend(root_dir=tree, virtual_mode=True)
    assert sorted("/Code" + each["path"] for each in peer.glob("**/*.py").matches) == files.glob("**/*.py", "/Code")
    yield Row(
        "glob `**/*.py`",
        "deepagents",
        *race(lambda: files.glob("**/*.py", "/Code"), lambda: peer.glob("**/*.py")),
        0.06,
    )

    text = ("x" * 63 + "\n") * 64
    files.write("small.txt", text)
    (scratch / "small.txt").write_text(text)
    peer = FilesystemBackend(root_dir=scratch, virtual_mode=True)
    assert files.read_text("small.txt") == peer.read("/small.txt").file_data["content"]
    yield Row(
        "read 4 KB",
        "deepagents",
        *race(lambda: files.read_text("small.txt"), lambda: peer.read("/small.txt"), 3001),
        0.8,
    )

    bare, data, names = durable_writer(scratch / "bare"), text.encode(), map(str, itertools.count())
    times = race(lambda: files.write(next(names), text), lambda: bare(next(names), data), 1001)
    yield Row("durable write of a new 4 KB file", "bare system calls", *times, 1.3)

    ours, theirs = iter(each.path for each in files.ls("/Workspace")), iter(os.listdir(scratch / "bare"))
    times = race(lambda: files.write(next(ours), text), lambda: bare(next(theirs), data), 1001)
    yield Row("overwrite, keeping the old version", "bare durable write", *times, 2)

    yield import_time("`import echo_storage`", "import echo_storage")
    yield import_time("importing `Layout` and `SpaceRouter`", "from echo_storage import Layout, SpaceRouter")

    setup = f"files = SpaceRouter(Layout({str(scratch / 'home')!r}, None), user='u', spaces=[PersonalSpace()])"
    for work, code in {
        "uploading": "files.upload('big', ((b'x' * 63 + b'\\n') * 16384 for _ in range(100)))",
        "paging": "assert files.read_page('/User/uploads/big', offset=1_600_000).text",
        "searching": "assert not files.grep('needle').truncated",
    }.items():
        yield Row(f"memory added by {work} 100 MB", "", memory_of(setup, code)[0], None, 64 * MB, "B")


def import_time(work, statement):
    def seconds(statement):
        code = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
        # -E, so that the environment cannot turn the bytecode cache off.
        return sorted(float(subprocess.check_output([sys.executable, "-E", "-c", code])) for _ in range(9))[4]

    return Row(work, "`import attrs`", seconds(statement), seconds("import attrs"), 3)
