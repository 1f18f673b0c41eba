import contextlib
import errno
import itertools
import json
import os
import shutil
import sqlite3

import pytest

import echo_storage as es
from echo_storage.backups import backup, destination
from echo_storage.backups.mirror import Mirror
from echo_storage.commands import main
from echo_storage.layout import shared_volume
from echo_storage.layout.owners import users_volume
from echo_storage.spaces.sets.landing import Job
from echo_storage.volume import LocalVolume
from tests.support import (
    HAS_LINKS,
    HAS_MODES,
    WINDOWS,
    days_on,
    disk_only,
    link_if_possible,
    mounted,
    plant,
    possible,
    router,
    snapshot,
)


class Killed(BaseException):
    """Like a kill, it passes every `except Exception`."""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "备份"


def opened(folder):
    return es.Layout(folder, None)


def when_copying(monkeypatch, ending, action):
    """Run `action` once, just after the backup has read a file whose path ends so."""
    add = Mirror._add

    def adding(mirror, path, copied):
        add(mirror, path, copied)
        if path.endswith(ending):
            monkeypatch.setattr(Mirror, "_add", add)
            action()

    monkeypatch.setattr(Mirror, "_add", adding)


def test_the_folder_opens_as_a_home_with_everything(layout, files, project, folder):
    files.write("/User/报告.md", "old")
    files.write("/User/报告.md", "new")
    files.mkdir("/User/empty")
    files.draft("idea").write("/User/idea.md", "drafted")
    files.record("turn").write("/User/turn.md", "recorded")
    plant(project, {"a.py": "one"})
    mounted(layout, project).write("a.py", "two")
    taken = es.CheckpointStore(layout).create("state", pin=True)
    artifacts = es.ArtifactStore(layout)
    report_id = artifacts.create("chat", "a.md").id
    artifacts.append("chat", report_id, "第一章")
    shared_volume(layout, layout.spill_dir).put("session-0123456789ab/01234567-a.txt", b"long")
    users_volume(layout).put("someone/memory.json", b"{}")
    es.MemoryStore(layout).set("name", "小王")
    plant(layout.home, {"skills/installed/s/run.sh": "#!", "data/staging/x": "", "data/indexes/x": "", "cache/x": ""})
    (layout.home / "skills/installed/s/run.sh").chmod(0o755)
    link_if_possible(layout.home / "skills/link", project)

    report = backup(layout, folder)

    assert (report.unchanged, list(report.kept)) == (0, possible("skills/link"))
    assert not {"staging", "indexes", "cache", "length", "landing"} & {path.name for path in folder.rglob("*")}
    if HAS_MODES:
        assert all(not path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")])
        assert os.access(folder / "skills/installed/s/run.sh", os.X_OK)
    copy = es.Layout(folder, project)
    assert copy.config.storage.url is None
    copied = router(copy)
    assert abs(copied.stat("/User/报告.md").modified - files.stat("/User/报告.md").modified).total_seconds() < 1
    copied.revert("/User/报告.md")
    assert copied.read_text("/User/报告.md") == "old"
    assert copied.exists("/User/empty")
    assert copied.draft("idea").commit().written == ["/User/idea.md"]
    assert copied.record("turn").undo().removed == ["/User/turn.md"]
    assert len(mounted(copy, project).history("a.py")) == 1
    assert es.CheckpointStore(copy).list() == [taken]
    assert es.CheckpointStore(copy).verify() == []
    assert es.ArtifactStore(copy).open("chat", report_id).read().decode() == "第一章"
    assert (copy.spill_dir / "session-0123456789ab/01234567-a.txt").read_text() == "long"
    assert users_volume(copy).read("someone/memory.json") == b"{}"
    assert es.MemoryStore(copy).get("name") == "小王"

    es.Sweeper(copy).run_once(days_on(400))
    assert (files.read_text("/User/报告.md"), len(files.history("/User/报告.md"))) == ("new", 1)
    backup(layout, folder)  # This mends what was done to the backup.
    assert router(copy).draft("idea").state == "draft"
    assert router(copy).read_text("/User/报告.md") == "new"


def test_a_second_run_copies_what_changed_and_removes_what_is_gone(layout, files, folder):
    for name in ("same", "changed", "secret", "kind"):
        files.write(f"/User/{name}", name)
    first = backup(layout, folder)
    [same] = folder.rglob("same")
    inode = same.stat().st_ino
    assert backup(layout, folder) == es.CopyReport(0, first.copied, {})

    files.write("/User/changed", "CHANGED")
    files.purge("/User/secret")
    files.purge("/User/kind")
    files.write("/User/kind/inner", "now a folder")
    plant(folder, {"notes.txt": "someone's own"})
    assert backup(layout, folder).copied == 3  # With the old version.
    assert same.stat().st_ino == inode
    assert router(opened(folder)).read_text("/User/changed") == "CHANGED"
    assert not any(b"secret" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert (folder / "notes.txt").exists()


def test_databases_are_whole_and_settings_point_only_at_the_backup(tmp_path, folder):
    outside = tmp_path / "outside.db"
    home = plant(tmp_path / "home", {"config.yaml": f"storage: {{databasePath: {outside}}}\nmodel: 通义\n"})
    plant(home, {"plugins/p/fake.db": b"SQLite format 3\0 only looks so" * 99})
    if HAS_LINKS:
        (tmp_path / "other disk").mkdir()
        (home / "data").symlink_to(tmp_path / "other disk")
    plant(home, {"data/logs/a.log": "x"})
    layout = es.Layout(home, None, overrides={"spaces": {"history_days": None}, "checkpoint": {"exclude": ["a"]}})
    with contextlib.ExitStack() as stack:
        for file in (outside, home / "plugins/p/own.db"):
            live = stack.enter_context(contextlib.closing(sqlite3.connect(file, isolation_level=None)))
            live.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES (1)")
            live.executescript("BEGIN; INSERT INTO t VALUES (2)")
        assert backup(layout, folder).copied == 5
        assert backup(layout, folder).copied == 0
    copy = opened(folder)
    assert copy.database_file == folder / "data/echo_agent.db"
    assert (copy.config.get("model"), copy.config.spaces.history_days) == ("通义", None)
    assert copy.config.checkpoint == layout.config.checkpoint
    for file in (copy.database_file, folder / "plugins/p/own.db"):
        with contextlib.closing(sqlite3.connect(file)) as database:
            assert database.execute("SELECT x FROM t").fetchall() == [(1,)]


@disk_only
def test_the_key_is_there_only_on_request(layout, folder, capsys):
    es.CredentialStore(layout).set("token", "秘密")
    assert main(["--home", str(layout.home), "backup", str(folder), "--include-key", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"copied": 3, "unchanged": 0, "kept": {}}
    assert es.CredentialStore(opened(folder)).get("token") == "秘密"
    backup(layout, folder)
    assert not list(folder.rglob("credentials.key"))
    assert es.CredentialStore(opened(folder)).names() == ["token"]


@disk_only
def test_what_is_refused_is_left_untouched(layout, files, folder, tmp_path):
    files.write("/User/a", "a")
    backup(layout, folder)
    foreign = plant(tmp_path / "foreign", {"config.yaml": "a: 1"})
    other = es.Layout(plant(tmp_path / "other", {"a": ""}), None)
    before = snapshot(tmp_path)
    for home, target, error in [
        (layout, foreign, es.ConflictError),
        (other, folder, es.ConflictError),
        (layout, layout.home / "inside", es.ConfigError),
        (layout, tmp_path, es.ConfigError),
        (layout, "", es.ConfigError),
        (layout, foreign / "config.yaml", es.NotAFolderError),
    ]:
        with pytest.raises(error):
            backup(home, target)
    with destination.open_destination(layout, folder), pytest.raises(es.BusyError, match="Another backup"):
        backup(layout, folder)
    assert snapshot(tmp_path) == before
    shutil.rmtree(layout.home)
    with pytest.raises(es.NotFoundError):
        backup(layout, folder)
    assert router(opened(folder)).read_text("/User/a") == "a"


@pytest.mark.parametrize("run", ["first", "second", "second, on a plain disk"])
def test_cut_short_at_any_rename_it_is_the_old_one_the_new_one_or_refused(run, on_disk, folder, tmp_path, monkeypatch):
    layout = on_disk(storage={"fsync": False})
    files = router(layout)
    if run.endswith("plain disk"):
        monkeypatch.setattr(destination, "exchange", lambda first, second: False)
        monkeypatch.setattr(LocalVolume, "adopt", lambda *arguments: False)

    def state():
        try:
            copied = router(opened(folder))
        except es.ConfigError as error:
            assert "cut short" in str(error)
            return "refused"
        return "".join(copied.read_text(path) for path in ("/User/a", "/User/b") if copied.exists(path))

    def write(text):
        for path in ("/User/a", "/User/b"):
            files.write(path, text)

    write("1")
    backup(layout, tmp_path / "before")
    write("2")
    seen = set()
    replace = os.replace
    for count in itertools.count(1):
        shutil.rmtree(folder, ignore_errors=True)
        if run != "first":
            shutil.copytree(tmp_path / "before", folder)
        left = iter(range(count))

        def dying(*arguments, left=left, **options):
            if next(left, None) is None:
                raise Killed
            replace(*arguments, **options)

        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(os, "replace", dying)
            backup(layout, folder)
            break
        seen.add(state())
        backup(layout, folder)
        assert state() == "22"
    expected = {"first": {"refused", "22"}, "second": {"11", "22"}}
    if WINDOWS:  # It cannot swap two folders in one step.
        del expected["second"]
    assert seen == expected.get(run, {"11", "refused", "22"})


@disk_only
def test_a_full_disk_is_a_clear_error_and_the_next_run_goes_on(layout, files, folder, monkeypatch):
    def full():
        raise es.BackendError(os.strerror(errno.ENOSPC) + ".")

    for name in "abc":
        files.write(f"/User/{name}", name)
    when_copying(monkeypatch, "/c", full)
    with pytest.raises(es.BackendError, match=r"No space left.*Run it again"):
        backup(layout, folder)
    files.purge("/User/a")
    assert backup(layout, folder).unchanged == 2  # The settings, and b.
    assert [router(opened(folder)).exists(f"/User/{name}") for name in "abc"] == [False, True, True]


def test_a_commit_during_the_copy_is_in_it_whole(layout, files, folder, monkeypatch):
    draft = files.draft("both")
    for path in ("/User/first", "/User/second"):
        files.write(path, "old")
        draft.write(path, "new")
    when_copying(monkeypatch, "/first", draft.commit)
    assert backup(layout, folder).kept == {}
    copied = router(opened(folder))
    assert copied.read_text("/User/first") == copied.read_text("/User/second") == "new"
    copied.draft("both").undo()
    assert copied.read_text("/User/first") == copied.read_text("/User/second") == "old"


def test_an_artifact_that_is_finalized_during_the_copy_opens(layout, folder, monkeypatch):
    artifacts = es.ArtifactStore(layout)
    report_id = artifacts.create("chat", "a.md").id
    for text in "一二":
        artifacts.append("chat", report_id, text)
    when_copying(monkeypatch, "manifest.json", lambda: artifacts.finalize("chat", report_id))
    backup(layout, folder)
    assert es.ArtifactStore(opened(folder)).open("chat", report_id).read().decode() == "一二"


@disk_only
def test_checkpoints_that_are_repacked_during_the_copy_are_sound(layout, project, folder, monkeypatch):
    store = es.CheckpointStore(layout)
    plant(project, {"a": "1", "b": "stays"})
    first = store.create()
    plant(project, {"a": "2"})
    second = store.create()
    when_copying(monkeypatch, f"{first.id}/manifest.json", lambda: store.delete(first))
    backup(layout, folder)
    copied = es.CheckpointStore(es.Layout(folder, project))
    assert (copied.list(), copied.verify()) == ([second], [])


@disk_only
@pytest.mark.parametrize("paths", [["/Code/a"], ["/Code/a", "/User/b"]])
def test_sweeping_the_backup_rolls_nothing_back_in_a_mount(paths, layout, project, folder, monkeypatch):
    def killed(job, event):
        raise Killed

    files = router(layout, extra=[es.OrgSpace("Code", writable=True, directory=project)])
    files.write("/User/b", "old")
    files.write("/Code/a", "old")
    draft = files.draft("cut short")
    for path in paths:
        draft.write(path, "new")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Job, "_end", killed)
        draft.commit()

    [reason] = backup(layout, folder).kept.values()
    assert "mounted folder" in reason
    before = snapshot(project), snapshot(layout.home)
    assert es.Sweeper(opened(folder)).run_once().problems == ()
    assert (snapshot(project), snapshot(layout.home)) == before
    assert router(opened(folder)).read_text("/User/b") == "old"
    es.Sweeper(layout).run_once()
    assert (project / "a").read_text() == "old"


@pytest.mark.parametrize("new_storage", ["bucket"], indirect=True)
def test_the_move_to_a_bucket_carries_the_users(layout, on_disk):
    users_volume(on_disk()).put("someone/sessions/a.v1", b"")
    assert es.copy_to_bucket(layout).copied == 1
    assert users_volume(layout).has_file("someone/sessions/a.v1")
