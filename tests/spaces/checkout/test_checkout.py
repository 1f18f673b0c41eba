"""A checkout is a copy, and its changes come back as one commit."""

import os
import shutil
import stat
import time
from pathlib import Path

import pytest

import echo_storage as es
from echo_storage.volume import windows
from echo_storage.volume.system import long_path
from tests.support import (
    HAS_LINKS,
    HAS_MODES,
    MB,
    WINDOWS,
    disk_only,
    link_if_possible,
    mounted,
    plant,
    possible,
    router,
    snapshot,
)


def test_changes_come_back_with_history(files):
    for name in ("same.txt", "旧.txt", "gone/a.txt", "to_folder", "to_file/a.txt"):
        files.write(f"/User/{name}", name)
    with files.checkout("/User") as box:
        assert box.path("/User/旧.txt") == box.root / "User" / "旧.txt"
        assert os.listdir(box.root) == ["User"]
        with box.path("/User/旧.txt").open("r+", encoding="utf-8") as in_place:
            in_place.write("新")
        shutil.rmtree(box.path("/User/gone"))
        shutil.rmtree(box.path("/User/to_file"))
        box.path("/User/to_folder").unlink()
        plant(box.root, {"User/to_file": "file", "User/to_folder/b.txt": "b"})
        box.path("/User/empty").mkdir()
        assert files.read_text("/User/旧.txt") == "旧.txt"

    assert box.applied.written == ["/User/to_file", "/User/to_folder/b.txt", "/User/旧.txt"]
    assert box.applied.removed == ["/User/gone/a.txt", "/User/to_file/a.txt", "/User/to_folder"]
    assert box.skipped == {}
    assert not box.root.exists()
    assert files.read_text("/User/旧.txt") == "新.txt"
    assert files.stat("/User/empty").is_dir
    assert not files.exists("/User/gone")
    files.revert("/User/旧.txt")
    assert files.read_text("/User/旧.txt") == "旧.txt"


@disk_only
def test_an_exception_brings_nothing_back(files):
    with pytest.raises(KeyError), files.checkout() as box:
        box.path("a.txt").write_text("a")
        raise KeyError
    assert not files.exists("a.txt")
    assert not box.root.exists()


@disk_only
def test_an_edit_that_keeps_size_and_time_is_seen(files):
    files.write("a.txt", "aaa")
    with files.checkout() as box:
        before = box.path("a.txt").stat()
        box.path("a.txt").write_text("bbb")
        os.utime(box.path("a.txt"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files.read_text("a.txt") == "bbb"


def test_another_writers_lines_are_merged_and_their_files_stay(files):
    files.write("d/a.txt", "1\n2\n3\n4\n5\n")
    files.write("e/old.txt", "old")
    with files.checkout() as box:
        box.path("d/a.txt").write_bytes(b"one\n2\n3\n4\n5\n")
        shutil.rmtree(box.path("e"))
        files.edit("d/a.txt", "5", "five")
        files.write("e/theirs.txt", "theirs")
    assert box.applied.merged == ["/Workspace/d/a.txt"]
    assert files.read_text("d/a.txt") == "one\n2\n3\n4\nfive\n"
    assert [info.path for info in files.ls("e")] == ["/Workspace/e/theirs.txt"]


@disk_only
def test_a_conflict_keeps_all_of_the_work_in_a_draft(files):
    files.write("in/a.txt", "a")
    files.write("unseen.txt", "precious")
    with pytest.raises(es.ConflictError) as caught, files.checkout("in") as box:
        plant(box.root / "Workspace", {"in/a.txt": "ours", "in/new.txt": "new", "unseen.txt": "ours"})
        files.write("in/a.txt", "theirs")
    assert caught.value.paths == ["/Workspace/in/a.txt", "/Workspace/unseen.txt"]
    assert not files.exists("in/new.txt")
    files.draft(caught.value.draft).commit(force=True)
    assert [files.read_text(path) for path in ("in/a.txt", "in/new.txt")] == ["ours", "new"]


@disk_only
def test_a_full_quota_keeps_the_work_in_a_draft(layout):
    files = es.SpaceRouter(layout, spaces=[es.AgentSpace(quota_mb=1)])
    with pytest.raises(es.LimitError) as caught, files.checkout() as box:
        box.path("big.bin").write_bytes(bytes(2 * MB))
    assert files.ls("/Workspace") == []
    assert files.draft(caught.value.draft).stat("big.bin").size == 2 * MB


def test_what_cannot_be_stored_is_skipped(on_disk, tmp_path):
    layout = on_disk(spaces={"max_file_mb": 1})
    es.SpaceRouter(layout, spaces=[es.OrgSpace("OrgDocs", writable=True)]).write("/OrgDocs/rule.txt", "rule")
    files = router(layout)
    files.write("was_a_file", "stays")
    outside = plant(tmp_path / "outside", {"secret": "secret"})
    with files.checkout() as box:
        top = box.path("/Workspace")
        plant(top, {"good.txt": "ok", ".echo-tmp-1": "", "big": bytes(MB + 1)})
        names = [".echo-tmp-1", "big"]
        if not WINDOWS:  # It has no such names, and no FIFOs.
            plant(top, {"a\\b": "", "new\nline/x": "", os.fsdecode(b"\xff"): ""})
            os.mkfifo(top / "pipe")
            names += ["a\\b", "new\\nline", "\\udcff", "pipe"]
        if HAS_LINKS:
            (top / "was_a_file").unlink()
            (top / "was_a_file").symlink_to(outside / "secret")
            (top / "out").symlink_to(outside)
            names += ["was_a_file", "out"]
        box.path("/OrgDocs/rule.txt").write_text("changed")
        (box.root / "stray").touch()
    assert set(box.skipped) == {"/OrgDocs/rule.txt", "/stray", *(f"/Workspace/{name}" for name in names)}
    assert "read-only" in box.skipped["/OrgDocs/rule.txt"]
    assert str(tmp_path) not in str(box.skipped)
    assert (box.applied.written, box.applied.removed) == (["/Workspace/good.txt"], [])
    assert (outside / "secret").exists()


def test_a_mount(on_disk, project):
    tree = {".gitignore": "build/\n*.log\n", "src/a.py": "a", "src/x.log": "log", "build/out": "old", "run.sh": "sh"}
    plant(project, {**tree, ".git/HEAD": "head", ".echo-agent/notes": "private"})
    (project / "run.sh").chmod(0o755)
    link_if_possible(project / "src/link", "/")
    time.sleep(0.03)  # A file that is newer than a tick of the clock may have changed since the start.
    with mounted(on_disk(), project).checkout() as box:
        top = box.path("/Project")
        assert sorted(snapshot(top)) == [".gitignore", "run.sh", "src", "src/a.py"]
        assert os.access(top / "run.sh", os.X_OK)
        shutil.rmtree(top / "src")
        plant(top, {"build/out": "new", "new.sh": "", "sub/.git/config": "", ".echo-agent/notes": "x"})
        (top / "new.sh").chmod(0o4750)
        (top / "run.sh").chmod(0o644)
    assert set(box.skipped) == {"/Project/sub/.git", "/Project/.echo-agent"}
    assert sorted(os.listdir(project / "src")) == possible("link", "x.log")
    assert (project / "build/out").read_text() == "new"
    if HAS_MODES:
        assert stat.S_IMODE((project / "new.sh").stat().st_mode) == 0o750
        assert stat.S_IMODE((project / "run.sh").stat().st_mode) == 0o644


def test_through_a_draft_and_a_recording(files):
    files.write("live.txt", "live")
    turn = files.record("turn")
    draft = turn.draft("draft")
    draft.write("drafted.txt", "drafted")
    with draft.checkout() as box:
        box.path("both.txt").write_text(box.path("live.txt").read_text() + box.path("drafted.txt").read_text())
    assert not files.exists("both.txt")
    draft.commit()
    assert files.read_text("both.txt") == "livedrafted"
    turn.undo()
    assert not files.exists("both.txt")


def test_limits_and_bad_paths(on_disk):
    files = router(on_disk(spaces={"checkout_max_mb": 1, "staging_max_mb": 1}))
    with pytest.raises(es.LimitError, match="checkout_max_mb"), files.checkout() as box:
        plant(box.path("/User"), {str(number): "" for number in range(300)})
    assert files.ls("/User") == []
    files.write("big", bytes(2 * MB))
    with pytest.raises(es.LimitError, match="staging_max_mb"), files.checkout():
        pass
    with pytest.raises(es.NotFoundError), files.checkout("/User/missing"):
        pass
    with files.checkout("/User") as box, pytest.raises(es.InvalidPathError):
        box.path("/User/../../x")


def test_a_space_whose_name_windows_forbids_is_not_checked_out(tmp_path, monkeypatch):
    monkeypatch.setattr("echo_storage.spaces.checkout.checkout.check_name", windows.check_name)
    files = es.SpaceRouter(es.Layout(tmp_path / "home", None), spaces=[es.AgentSpace("c:notes")])
    with pytest.raises(es.InvalidPathError, match="/c:notes"), files.checkout():
        pass


@disk_only
def test_a_name_that_windows_forbids_stays_behind_and_the_rest_comes_back(files, monkeypatch):
    monkeypatch.setattr("echo_storage.volume.local.check_name", windows.check_name)
    with files.checkout() as box:
        plant(Path(long_path(box.root)) / "User", {"nul": "", "new/notes.": "odd", "new/work.md": "done"})
    assert sorted(box.skipped) == ["/User/new/notes.", "/User/nul"]
    assert files.read_text("/User/new/work.md") == "done"
