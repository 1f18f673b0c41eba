import itertools
import os
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from echo_storage import BusyError, CheckpointStore
from echo_storage.checkpoints import databases
from echo_storage.checkpoints.applying import Applier
from tests.support import WINDOWS, mounted, plant
from tests.volume.test_local import can_write

SCHEMA = """
CREATE TABLE notes(id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT, size AS (length(body)));
CREATE TABLE tally(name TEXT PRIMARY KEY, n) WITHOUT ROWID;
CREATE VIRTUAL TABLE words USING fts5(body, content=notes, content_rowid=id);
CREATE TRIGGER noted AFTER INSERT ON notes BEGIN
    INSERT INTO words(rowid, body) VALUES (new.id, new.body); UPDATE tally SET n = n + 1;
END;
CREATE VIEW latest AS SELECT max(id) FROM notes;
INSERT INTO tally VALUES ('notes', 0);
"""


def connect(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, isolation_level=None, timeout=30, check_same_thread=False)
    connection.executescript("PRAGMA synchronous=OFF;" + script)
    return connection


def values(connection, query="SELECT x FROM t"):
    return [row[0] for row in connection.execute(query)]


@pytest.fixture(params=["wal", "delete"])
def journal(request):
    return f"PRAGMA journal_mode={request.param};"


@pytest.fixture(params=["main", "workspace"])
def path(request, layout, project):
    name = "数据 #1%20" if WINDOWS else "数据 #1?"  # Each has a meaning in a URI.
    return layout.database_file if request.param == "main" else project / "sub" / name


@pytest.fixture
def live(path, journal):
    with closing(connect(path, journal + "CREATE TABLE t(x); INSERT INTO t VALUES (1)")) as connection:
        yield connection


def test_an_open_connection_sees_the_restored_rows_and_can_write(store, live):
    made = store.create()
    live.executescript("INSERT INTO t VALUES (2); CREATE TABLE later(y)")
    undo = store.restore(made, database=True).undo
    assert store.restore(made, database=True, dry_run=True).written == []
    live.execute("INSERT INTO t VALUES (3)")
    assert (values(live), values(live, "SELECT name FROM sqlite_master")) == ([1, 3], ["t"])
    store.restore(undo, database=True)
    assert values(live) == [1, 2]


def test_the_main_database_rewinds_only_on_request(store, layout):
    with closing(connect(layout.database_file, "CREATE TABLE t(x)")) as main:
        made, without = store.create(), store.create(database=False)
        main.execute("INSERT INTO t VALUES (1)")
        assert store.restore(made).written == [] and store.restore(without, database=True).kept
        assert values(main) == [1]
    snapshot = (layout.checkpoints_dir / made.id / "db_snapshot.sql").read_text("utf-8")
    assert snapshot.startswith("-- The schema only.") and snapshot.endswith("CREATE TABLE t(x);\n")


def test_a_row_committed_during_a_restore_ends_up_in_the_undo(store, live, monkeypatch):
    made = store.create()
    live.execute("INSERT INTO t VALUES (2)")
    real = Applier.run

    def late(applier, steps, *rest):
        if steps:
            live.execute("INSERT INTO t VALUES (3)")
        real(applier, steps, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Applier, "run", late)
        undo = store.restore(made, database=True).undo
    assert values(live) == [1]
    assert store.prune().problems == ()
    store.restore(undo, database=True)
    assert values(live)[:3] == [1, 2, 3] and store.verify() == []


def test_no_acknowledged_row_is_lost_under_a_steady_writer(store, live, path):
    made, written, stop = store.create(), [], threading.Event()

    def write():
        while not stop.wait(0.001):
            live.execute("INSERT INTO t VALUES (?)", (len(written) + 2,))
            written.append(len(written) + 2)

    (writer := threading.Thread(target=write)).start()
    try:
        undos = [time.sleep(0.02) or store.restore(made, database=True).undo for _ in range(3)]
    finally:
        stop.set()
        writer.join()
    seen = set(values(live))
    for undo in undos:
        store.restore(undo, database=True)
        seen.update(values(live))
    assert written and seen == {1, *written}


def test_rewinding_to_a_database_of_one_page_keeps_the_undo(store, path):
    with closing(connect(path, "PRAGMA journal_mode=WAL")) as live:
        made = store.create()
        live.executescript("CREATE TABLE t(x); INSERT INTO t VALUES (1)")
        undo = store.restore(made, database=True).undo
        assert values(live, "SELECT name FROM sqlite_master") == []
        store.restore(undo, database=True)
        assert values(live) == [1]


def test_a_database_is_removed_and_brought_back(store, project, journal):
    empty = store.create()
    connect(project / "app.db", journal + "CREATE TABLE t(x); INSERT INTO t VALUES (1)").close()
    undo = store.restore(empty).undo
    assert os.listdir(project) == []
    plant(project, {"app.db-wal": "another database's"})
    store.restore(undo)
    with closing(connect(project / "app.db")) as again:
        assert values(again) == [1]


def test_a_database_in_use_is_not_removed(store, project):
    empty = store.create()
    with closing(connect(project / "app.db", "PRAGMA journal_mode=WAL; CREATE TABLE t(x)")):
        assert store.restore(empty).kept == {"app.db": "is a database that is in use"}


def test_a_wrecked_database_is_taken_as_bytes_and_can_be_replaced(store, path):
    connect(path, "CREATE TABLE t(x); INSERT INTO t VALUES (1)").close()
    made = store.create()
    path.write_bytes(b"SQLite format 3\0" + b"wreck" * 999)
    store.restore(made, database=True)
    with closing(connect(path)) as again:
        assert values(again) == [1]


def test_scans_keep_this_process_s_locks(store, layout, project, journal):
    with closing(connect(project / "noextension", journal + "CREATE TABLE t(x); BEGIN IMMEDIATE")):
        store.create()
        mounted(layout, project).grep("x")
        assert not can_write(project / "noextension")


def test_a_locked_database_is_a_timeout_and_no_checkpoint(store, layout, path, monkeypatch):
    monkeypatch.setattr(databases, "WAIT_SECONDS", 0.1)
    with closing(connect(path, "CREATE TABLE t(x); BEGIN EXCLUSIVE")), pytest.raises(BusyError, match="locked"):
        store.create()
    assert not list(layout.checkpoints_dir.glob("chk_*")) and store.create()


def test_an_unchanged_database_is_not_read_again(store, live, monkeypatch):
    time.sleep(0.05)
    first, calls, real = store.create(), [], databases._backup
    monkeypatch.setattr(databases, "_backup", lambda *arguments: calls.append(1) or real(*arguments))
    store.create()
    assert calls == []
    live.execute("UPDATE t SET x = 2")
    assert store.restore(first, database=True, dry_run=True).written and calls


def test_checkpoints_under_a_steady_writer_are_sound_and_their_dumps_load(on_disk, tmp_path, journal):
    layout, stop = on_disk(storage={"fsync": False}), threading.Event()
    store, live = CheckpointStore(layout), connect(layout.database_file, journal + SCHEMA)

    def write():
        for n in itertools.takewhile(lambda n: not stop.wait(0.001), itertools.count()):
            live.execute("INSERT INTO notes(body) VALUES (?)", (f"it's note {n}",))

    (writer := threading.Thread(target=write)).start()
    try:
        made = [time.sleep(0.02) or store.create() for _ in range(6)]
    finally:
        stop.set()
        writer.join()
    for each in made:
        folder = store.export(each, tmp_path / each.id)
        for copy in (
            connect(folder / "database.db"),
            connect(folder / "loaded.db", (folder / "db_snapshot.sql").read_text("utf-8")),
        ):
            copy.execute("INSERT INTO notes(body) VALUES ('a last note')")
            copy.execute("INSERT INTO words(words) VALUES ('integrity-check')")
            assert values(copy, "PRAGMA integrity_check") == ["ok"]
            counts = ["SELECT count(*) FROM words('note')", "SELECT n FROM tally", "SELECT * FROM latest"]
            assert len({values(copy, query)[0] for query in counts}) == 1
            copy.close()
    live.close()


def test_a_dump_keeps_odd_values_and_row_ids(store, layout, tmp_path):
    rows = list(enumerate([None, 0.1, float("-inf"), -(2**63), "a\0b\r\n'", b"\0\xff", "中文"], 10))
    with closing(connect(layout.database_file, 'CREATE TABLE "a""b"("x y"); PRAGMA user_version=7')) as main:
        main.executemany('INSERT INTO "a""b"(rowid, "x y") VALUES (?, ?)', rows)
    with closing(
        connect(
            tmp_path / "copy", (store.export(store.create(), tmp_path / "out") / "db_snapshot.sql").read_text("utf-8")
        )
    ) as copy:
        assert (copy.execute('SELECT rowid, * FROM "a""b"').fetchall(), values(copy, "PRAGMA user_version")) == (
            rows,
            [7],
        )


@pytest.mark.parametrize("ignored_at", ["both", "create", "restore"])
@pytest.mark.parametrize("closed", [True, False])
def test_the_log_of_a_database_that_is_left_out_is_left_alone(store, project, ignored_at, closed):
    plant(project, {".gitignore": "*.db" * (ignored_at != "restore")})
    with closing(connect(project / "app.db", "PRAGMA journal_mode=WAL; CREATE TABLE t(x)")) as live:
        taken = store.create()
        live.executemany("INSERT INTO t VALUES (randomblob(500))", [()] * 300)
        if closed:
            live.close()
        plant(project, {".gitignore": "*.db" * (ignored_at != "create")})
        result = store.restore(taken)
        assert {*result.written, *result.removed} <= {".gitignore"}
    with closing(connect(project / "app.db")) as again:
        assert again.execute("SELECT count(*) FROM t").fetchone() == (300,)


def test_a_locked_database_stops_a_restore_before_it_changes_anything(store, project, monkeypatch):
    monkeypatch.setattr(databases, "WAIT_SECONDS", 0.1)
    with closing(connect(project / "m.db", "PRAGMA journal_mode=WAL; CREATE TABLE t(x)")) as live:
        taken = plant(project, {"a": "old"}) and store.create()
        plant(project, {"a": "new"})
        live.executescript("INSERT INTO t VALUES (1); BEGIN IMMEDIATE")
        with pytest.raises(BusyError):
            store.restore(taken)
        assert (project / "a").read_text("utf-8") == "new"
        assert store.list() == [taken]
        live.execute("INSERT INTO t VALUES (2)").execute("COMMIT")
        assert store.restore(taken).written == ["a", "m.db"]


def test_an_undo_says_what_it_takes_back_only_on_request(layout, store):
    with closing(connect(layout.database_file, "CREATE TABLE t(x)")) as live:
        taken = store.create()
        live.execute("INSERT INTO t VALUES (1)")
        undo = store.restore(taken, database=True).undo
        assert "database=True" in store.restore(undo).kept["<home>/echo_agent.db"]
        store.restore(undo, database=True)
        assert live.execute("SELECT x FROM t").fetchall() == [(1,)]


@pytest.mark.parametrize("in_use", [True, False])
def test_a_wal_database_whose_page_size_has_changed_is_rewound(store, project, in_use):
    path = project / "app.db"
    connect(path, "PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t(rowid, x) VALUES (7, 1)").close()
    made = store.create()
    resize = "PRAGMA journal_mode=DELETE; PRAGMA page_size=16384; VACUUM; PRAGMA journal_mode=WAL;"
    with closing(connect(path, resize + "INSERT INTO t VALUES (2)")) as live:
        if not in_use:
            live.close()
        result = store.restore(made)
        assert (result.written, result.kept) == (["app.db"], {})
        assert values(live) == [1] if in_use else store.diff(made) == []
    with closing(connect(path)) as again:
        assert again.execute("SELECT rowid, x FROM t").fetchall() == [(7, 1)]
        assert values(again, "PRAGMA page_size") == [16384 if in_use else 4096]
        assert values(again, "PRAGMA journal_mode") == ["wal"]
        store.restore(result.undo)
        assert values(again) == [1, 2]


def test_a_folder_named_like_a_side_file_outlives_the_database(store, project):
    plant(project, {"notes-shm/a": "mine"})
    made = store.create()
    connect(project / "notes", "CREATE TABLE t(x)").close()
    assert store.restore(made).removed == ["notes"]
    assert (project / "notes-shm/a").read_text("utf-8") == "mine"


def test_a_diff_compares_a_database_that_is_ignored_now(store, project):
    with closing(connect(project / "app.db", "PRAGMA journal_mode=WAL; CREATE TABLE t(x)")) as live:
        made = store.create()
        plant(project, {".gitignore": "app.db*"})
        assert [each.path for each in store.diff(made)] == [".gitignore"]
        live.execute("INSERT INTO t VALUES (1)")
        assert [each.path for each in store.diff(made)] == [".gitignore", "app.db"]
