"""Checkpoints and restores, beside git with a separate git folder. Our fsync is on."""

import itertools
import os
import shutil
import sqlite3
import statistics
import subprocess
import time
from contextlib import closing

from benchmarks.harness import MB, Row, memory_of, race, timed
from echo_storage import CheckpointStore, Layout

NO_CAP = {"checkpoint": {"max_total_size_mb": None}}


def run(scratch, tree):
    yield from beside_git(scratch, shutil.copytree(tree, scratch / "work"))
    yield from database(scratch)
    yield from ten_times(scratch, tree)


def disk_used(folder):
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*"))


def editor(work):
    files, turns = sorted(work.rglob("*.py")), itertools.count()

    def edit():
        turn = next(turns)
        for path in files[turn :: len(files) // 10][:10]:
            path.write_bytes(path.read_bytes() + b"# edit %d\n" % turn)

    return edit


class Git:
    """A repository of a work tree, whose own folder lies elsewhere."""

    def __init__(self, folder, work):
        self.work = work
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder.parent),
            "GIT_DIR": str(folder),
            "GIT_WORK_TREE": str(work),
        }

    def __call__(self, *arguments):
        options = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
        command = ["git", *options, *arguments]
        subprocess.run(command, cwd=self.work, env=self.environment, check=True, capture_output=True)

    def commit(self):
        self("add", "-A")
        self("commit", "-q", "--allow-empty", "-m", "checkpoint")


def watched_race(layout, git, edit, rounds):
    store = CheckpointStore(layout)
    with layout.watching():
        store.create()  # The first walks, and sets the watches.
        times = race(store.create, git.commit, rounds, edit)
        assert store.diff(store.list()[0]) == []  # A diff walks.
    return times


def beside_git(scratch, work):
    layout, edit = Layout(scratch / "home", work), editor(work)
    store = CheckpointStore(layout)
    git = Git(scratch / "git", work)
    commit = git.commit

    def start_again():
        for name in ("git", "home"):
            shutil.rmtree(scratch / name, ignore_errors=True)
        git("init", "-q")
        os.sync()
        time.sleep(1.1)  # git rereads whatever is as new as its index, to the second.

    yield Row("first checkpoint", "git", *race(store.create, commit, 3, start_again), 0.45)
    yield Row("disk used after it", "git", disk_used(layout.checkpoints_dir), disk_used(scratch / "git"), 0.5, "B")
    os.sync()
    yield Row("checkpoint after 10 edits", "git", *race(store.create, commit, 9, edit), 1)
    anew = race(lambda: CheckpointStore(Layout(layout.home, work)).create(), commit, 11, edit)
    yield Row("the same, from a new store object", "git", *anew, 1.5)
    yield Row("the same, with the cap of 20 reached", "git", *race(store.create, commit, 21, edit), 1)
    yield Row("the same, watched", "git", *watched_race(layout, git, edit, 21), 0.25)

    target, ours, theirs = store.create(), [], []
    for _ in range(9):
        edit()
        ours.append(timed(lambda: store.restore(target)))
        assert store.diff(target) == []
        git("status")
        edit()
        theirs.append(timed(lambda: (commit(), git("reset", "-q", "--hard", "HEAD~"))))
    yield Row(
        "restore of 10 edits, undo included",
        "git add, commit, reset",
        statistics.median(ours),
        statistics.median(theirs),
        1.5,
    )


def fill(path, megabytes):
    """Rows with an index on a random key, so that inserts land on scattered pages."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript(
        "PRAGMA journal_mode=WAL; CREATE TABLE t(id INTEGER PRIMARY KEY, key TEXT UNIQUE, body TEXT)"
    )
    insert(connection, megabytes * 950)
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return connection


def insert(connection, count):
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    connection.execute(f"{numbers} INSERT INTO t(key, body) SELECT hex(randomblob(16)), hex(randomblob(480)) FROM n")


def database(scratch):
    layout = Layout(scratch / "database", None)
    store = CheckpointStore(layout)
    with closing(fill(layout.database_file, 100)) as connection:

        def backup():
            with closing(sqlite3.connect(scratch / "copy.db")) as copy:
                connection.backup(copy)

        def change():
            insert(connection, 100)
            (scratch / "copy.db").unlink(missing_ok=True)

        store.create()
        before = disk_used(layout.checkpoints_dir)
        yield Row("100 MB database after 100 inserts", "`Connection.backup`", *race(store.create, backup, 7, change), 2)
        added = (disk_used(layout.checkpoints_dir) - before) / 7
        yield Row("disk added by it", "the database", added, layout.database_file.stat().st_size, 0.02, "B")


def ten_times(scratch, tree):
    """Ten copies, each made to differ so that none is stored for free."""
    for copy in range(10):
        for path in tree.rglob("*.py"):
            target = scratch / "large" / str(copy) / path.relative_to(tree)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(path.read_bytes() + b"# %d\n" % copy)
    os.sync()
    works = scratch / "large", scratch / "large/0"
    creates = [CheckpointStore(Layout(scratch / "homes" / work.name, work, overrides=NO_CAP)).create for work in works]

    def start_again():
        shutil.rmtree(scratch / "homes", ignore_errors=True)
        os.sync()

    yield Row("first checkpoint of 100,000 files", "10,000 files", *race(*creates, 3, start_again), 12)
    later = [
        statistics.median(edit() or timed(create) for _ in range(7))
        for create, edit in zip(creates, map(editor, works), strict=True)
    ]
    yield Row("checkpoint of 100,000 files after 10 edits", "10,000 files", *later, 12)
    git = Git(scratch / "large-git", scratch / "large")
    git("init", "-q")
    git.commit()
    layout = Layout(scratch / "homes/large", scratch / "large", overrides=NO_CAP)
    times = watched_race(layout, git, editor(scratch / "large"), 9)
    yield Row("checkpoint of 100,000 files after 10 edits, watched", "git", *times, 0.05)
    fill(scratch / "huge/data/echo_agent.db", 1024).close()
    setup = (
        f"store = CheckpointStore(Layout({str(scratch / 'huge')!r}, {str(scratch / 'large')!r}, overrides={NO_CAP}))"
    )
    work = (
        "import sqlite3; first = store.create()\n"
        f"live = sqlite3.connect({str(scratch / 'huge/data/echo_agent.db')!r}, isolation_level=None)\n"
        "live.execute('DELETE FROM t WHERE id < 9')\n"
        "assert store.restore(first, database=True).written; store.prune()"
    )
    yield Row(
        "peak memory: create, restore and prune 100,000 files and a 1 GB database",
        "",
        memory_of(setup, work)[1],
        None,
        300 * MB,
        "B",
    )
