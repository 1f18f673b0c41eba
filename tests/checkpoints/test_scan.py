import errno
import os
import random
import sqlite3
import time
import zlib
from contextlib import closing

import pytest

from echo_storage import BackendError, CheckpointStore, Layout, StorageError
from echo_storage.checkpoints import statcache
from echo_storage.checkpoints.scan import Scanner
from echo_storage.walking import changes
from tests.support import NativeFolder, in_processes, needs_resource_limits, plant, snapshot


@pytest.fixture
def layout(on_disk):
    return on_disk(storage={"fsync": False})


def make_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x)")


@pytest.mark.parametrize("owner", ["work/scratch", "work"])
@pytest.mark.parametrize("name", ["work-journal/monday.md", "work-wal", "work-shm"])
def test_a_name_like_a_side_file_is_ordinary_beside_what_is_no_database(store, project, owner, name):
    before = snapshot(plant(project, {".gitignore": "/work", owner: "ignored", name: "Dear diary"}))
    made = store.create()
    plant(project, {name: "ruined"})
    store.restore(made)
    assert snapshot(project) == before


def test_a_folder_is_never_a_side_file(store, project):
    with closing(sqlite3.connect(project / "notes")) as database:
        database.execute("CREATE TABLE t(x)")
    plant(project, {"notes-shm/monday.md": "Dear diary"})
    made = store.create()
    plant(project, {"notes-shm/monday.md": "ruined"})
    assert store.restore(made).written == ["notes-shm/monday.md"]


def test_the_log_of_an_ignored_encrypted_database_is_left_out(store, project):
    plant(project, {".gitignore": "*.db", "a.db": bytes(range(64)), "a.db-wal": bytes.fromhex("377f0682") + bytes(28)})
    assert store.create().skipped["a.db-wal"] == "belongs to a database that is left out"


@pytest.mark.parametrize("code", [errno.EMFILE, errno.ENFILE, errno.ENOMEM])
@pytest.mark.parametrize(("call", "name"), [("enter", "sub"), ("open_file", "a"), ("open_file", "index")])
def test_a_shortage_fails_the_checkpoint(store, project, monkeypatch, code, call, name):
    plant(project, {"sub/a": "1", ".gitignore": "b", "b": "2", ".git/HEAD": "", ".git/index": ""})
    real = getattr(NativeFolder, call)

    def short(folder, asked):
        if asked == name:
            raise OSError(code, os.strerror(code))
        return real(folder, asked)

    monkeypatch.setattr(NativeFolder, call, short)
    with pytest.raises(BackendError, match=os.strerror(code)):
        store.create()
    assert store.list() == []


def _create_with_few_descriptors(index, layout):
    """What each checkpoint left out, or None where it failed, as the descriptors to spare grow."""
    import resource

    store = CheckpointStore(layout)
    store.create()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    outcomes = []
    for spare in range(24):
        for path in layout.workspace.rglob("*"):
            path.touch()
        resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + spare, most))
        try:
            outcomes.append(dict(store.create().skipped))
        except StorageError:
            outcomes.append(None)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return outcomes


@needs_resource_limits
@pytest.mark.parametrize("with_database", [False, True])
def test_with_few_descriptors_a_checkpoint_is_whole_or_fails(layout, project, with_database):
    plant(project, {"a/b/c/d/e/f/file": "1"})
    if with_database:
        make_database(project / "a/b/c/d/e/f/app.db")
    (outcomes,) = in_processes(_create_with_few_descriptors, 1, layout)
    assert outcomes[0] is None and outcomes[-1] == {}
    assert not any(outcomes)


def test_a_stat_cache_of_another_version_is_passed_over(store, layout, project):
    plant(project, {"a": "1"})
    time.sleep(0.03)
    made = store.create()
    (cache,) = (path for path in layout.home.rglob("*") if path.is_file() and path.read_bytes()[:8] == b"ECHOSTAT")
    assert cache.read_bytes()[:9] != b"ECHOSTAT1"  # 0.1 would take that for its own.
    other = b"ECHOSTAT1" + cache.read_bytes()[9:11] + b"laid out in another way"
    cache.write_bytes(other + zlib.crc32(other).to_bytes(4))
    assert store.diff(made, store.create()) == []


def test_the_stat_cache_never_changes_a_result(tmp_path, project, monkeypatch):
    monkeypatch.setattr(changes, "is_settled", lambda row, now: True)
    chance = random.Random(1)
    layouts = [Layout(tmp_path / name, project, overrides={"storage": {"fsync": False}}) for name in ("warm", "cold")]
    warm, cold = map(CheckpointStore, layouts)
    for step in range(30):
        folder = chance.choice(["", "a/", "a/b/", "c/"])
        rules = "\n".join(chance.sample(["x", "!x", "b/", "/y", "c"], 2))
        # Each write has a new size, so that no clock is needed to tell it from the last.
        name, content = chance.choice([("x", ""), ("y", ""), ("x-wal", ""), (".gitignore", rules)])
        plant(project, {folder + name: content + "\n" * step})
        if step % 4 == 3:
            chance.choice(sorted(path for path in project.rglob("*") if path.is_file())).unlink()
        with monkeypatch.context() as patch:
            patch.setattr(statcache, "load", lambda repository, key: statcache.StatCache.empty())
            expected = _scanned(cold, patch)
        assert _scanned(warm, monkeypatch) == expected


def _scanned(store, monkeypatch):
    """The tree of a new checkpoint, and what it left out."""
    scans = []
    real = Scanner.run
    with monkeypatch.context() as patch:
        patch.setattr(Scanner, "run", lambda scanner, **options: scans.append(real(scanner, **options)) or scans[-1])
        store.create()
    return scans[-1].files, scans[-1].skipped
