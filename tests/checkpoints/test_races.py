"""What another program does between a restore's plan and its steps."""

import shutil
from contextlib import closing

import pytest

from echo_storage.checkpoints import databases
from echo_storage.checkpoints.applying import Applier
from tests.checkpoints.test_databases import connect, values
from tests.support import before_next, needs_links, plant, snapshot


@pytest.fixture
def meanwhile(monkeypatch):
    return lambda action: before_next(monkeypatch, Applier, "run", action)


MAKE = {
    "file": lambda path, text: path.write_text(text),
    "link": lambda path, text: path.symlink_to(text),
    "folder": lambda path, text: plant(path, {"inner": text}),
}
KINDS = ["file", pytest.param("link", marks=needs_links), "folder"]


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("target", [None, *KINDS])
@pytest.mark.parametrize("planned", [None, *KINDS])
@pytest.mark.parametrize("late", KINDS)
def test_what_appears_after_the_undo_checkpoint_is_kept(store, project, meanwhile, target, planned, late):
    path, seen = project / "x", {}
    (project / "other").write_text("1")
    if target:
        MAKE[target](path, "target")
    made = store.create()
    (project / "other").write_text("2")
    if target:
        remove(path)
    if planned:
        MAKE[planned](path, "planned")

    def swap():
        if planned:
            remove(path)
        MAKE[late](path, "late")
        seen.update(snapshot(project))

    meanwhile(swap)
    result = store.restore(made)
    assert snapshot(project) == {**seen, "other": (seen["other"][0], b"1")}
    assert bool(result.kept) == bool(target or planned)


def test_what_is_already_gone_is_no_obstacle(store, project, meanwhile):
    made = store.create()
    plant(project, {"a": "1", "b": "2"})
    meanwhile((project / "a").unlink)
    assert (store.restore(made).kept, snapshot(project)) == ({}, {})


def test_a_database_is_not_brought_back_beside_a_stranger_s_log(store, project, meanwhile):
    connect(project / "a.db", "CREATE TABLE t(x)").close()
    made = store.create()
    (project / "a.db").unlink()
    meanwhile(lambda: plant(project, {"a.db-wal": "of another database"}))
    assert "-wal" in store.restore(made).kept["a.db"] and list(snapshot(project)) == ["a.db-wal"]


def test_a_database_that_is_locked_halfway_is_kept_and_the_rest_restored(store, project, meanwhile, monkeypatch):
    monkeypatch.setattr(databases, "WAIT_SECONDS", 0.1)
    for name in ("a.db", "b.db"):
        connect(project / name, "CREATE TABLE t(x)").close()
    made = store.create()
    connect(project / "a.db", "INSERT INTO t VALUES (1)").close()
    with closing(connect(project / "b.db", "INSERT INTO t VALUES (1)")) as live:
        meanwhile(lambda: live.execute("BEGIN EXCLUSIVE"))
        result = store.restore(made)
        assert (result.written, list(result.kept), values(live)) == (["a.db"], ["b.db"], [1])
