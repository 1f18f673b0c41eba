"""Change sets, beside the same work without one."""

import itertools
import statistics

from benchmarks.harness import Row, race, timed
from echo_storage import AgentSpace, Layout, OrgSpace, SpaceRouter
from echo_storage.progress import unseen
from echo_storage.spaces.indexing.ahead import index_for_grep

TEXT = ("x" * 63 + "\n") * 64


def run(scratch, tree):
    layout = Layout(scratch / "home", None)
    files = SpaceRouter(layout, spaces=[AgentSpace(), OrgSpace("Code", directory=tree, writable=True)])
    yield opening(layout, scratch)

    turn, names = files.record("turn"), map(str, itertools.count())
    times = race(lambda: turn.write(next(names), TEXT), lambda: files.write(next(names), TEXT), 501)
    yield Row("recorded write of a new 4 KB file", "a plain one", *times, 1.5)
    names = map(str, itertools.count())
    times = race(lambda: turn.write(next(names), "y" + TEXT), lambda: files.write(next(names), "y" + TEXT), 501)
    yield Row("recorded overwrite", "a plain one", *times, 1.5)

    draft = files.draft("draft")
    for path in files.glob("*.py", "/Code")[::100]:
        draft.write(path, files.read_bytes(path) + b"\n")
    for number in range(100):
        draft.write(str(number), TEXT)
    times = race(lambda: draft.read_text("500"), lambda: files.read_text("500"), 3001)
    yield Row("read 4 KB through a draft of 200 changes", "a plain one", *times, 1.2)
    index_for_grep(files._routes.spaces[1], "", unseen)  # Or the two sides would take turns at building the index.
    assert draft.grep("deadlock", "/Code") == files.grep("deadlock", "/Code")
    times = race(lambda: draft.grep("deadlock", "/Code"), lambda: files.grep("deadlock", "/Code"))
    yield Row("grep through that draft", "a plain one", *times, 1.2)

    commits, undos, writes = zip(*(landing(files, turn) for turn in range(7)), strict=True)
    yield Row("commit of 100 files", "writing them", statistics.median(commits), statistics.median(writes), 2)
    yield Row("undo of 100 files", "writing them", statistics.median(undos), statistics.median(writes), 2)


def opening(layout, scratch):
    def over(count):
        for number in range(count):
            folder = scratch / f"tree{count}/{number // 1000}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / str(number)).touch()
        files = SpaceRouter(layout, f"agent{count}", spaces=[AgentSpace(directory=scratch / f"tree{count}")])
        names = map(str, itertools.count())
        return lambda: files.draft(next(names))

    return Row("opening a draft over 100,000 files", "over 10", *race(over(100_000), over(10), 201), 1.1)


def landing(files, turn):
    paths = [str(number) for number in range(200, 300)]
    draft = files.draft(f"landing {turn}")
    for path in paths:
        draft.write(path, f"{turn} drafted {path}" + TEXT)
    commit, undo = timed(draft.commit), timed(draft.undo)
    return commit, undo, timed(lambda: [files.write(path, f"{turn} {path}" + TEXT) for path in paths])
