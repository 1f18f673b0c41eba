import json
import os
import re
import shutil
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from echo_storage import CheckpointStore, ConfigError, InvalidArgumentError, InvalidPathError, Layout, NotFoundError
from echo_storage.checkpoints.catalog import next_id
from tests.support import (
    HAS_FIFOS,
    HAS_MODES,
    MB,
    NativeFolder,
    link_if_possible,
    needs_git,
    needs_links,
    not_root,
    plant,
    possible,
    snapshot,
)


def test_a_checkpoint_s_folder(store, layout):
    plant(layout.memory_dir, {"long_term.json": '{"名": "张三"}'})
    made = store.create({"step": 3}, label="第一")
    folder = layout.checkpoints_dir / made.id
    assert re.fullmatch(r"chk_\d{8}_\d{6}", made.id) and made.created.tzinfo == UTC
    assert sorted(os.listdir(folder)) == ["db_snapshot.sql", "manifest.json", "memory_snapshot.json", "state.json"]
    assert json.loads((folder / "memory_snapshot.json").read_bytes())["long_term"] == {"名": "张三"}
    assert (store.list(), store.state(made.id), made.label, made.kind) == ([made], {"step": 3}, "第一", "host")
    if HAS_MODES:
        assert {mode & 0o777 for mode, _ in snapshot(layout.checkpoints_dir).values()} == {0o600, 0o700}


def test_reading_an_empty_store_creates_nothing(store, layout):
    assert (store.list(), store.verify(), store.prune().deleted) == ([], [], ())
    for wrong in ("chk_20240101_000000", "../x", None):
        with pytest.raises(NotFoundError):
            store.state(wrong)
    assert not layout.home.exists()


@pytest.mark.parametrize("state", [{"a": {1, 2}}, float("nan"), [{1: "key"}], b"bytes"])
def test_state_that_is_not_json_is_refused_before_anything_is_written(store, layout, state):
    with pytest.raises(InvalidArgumentError, match="plain JSON"):
        store.create(state)
    assert not layout.home.exists()


def test_ids_are_never_reused_even_if_the_clock_goes_back(store):
    ids = []
    for _ in range(12):
        ids.append(store.create().id)
        store.delete(ids[-1])
    assert len(set(ids)) == 12
    assert next_id(["chk_20300101_000000_9", "chk_20300101_000000_10"], datetime.now(UTC)) == "chk_20300101_000000_11"


def test_create_if_due(on_disk, store):
    first = store.create_if_due({"n": 1})
    assert store.create_if_due({"n": 2}) is None
    hasty = CheckpointStore(on_disk(checkpoint={"interval_hours": 1e-9}))
    assert [hasty.create_if_due(), first] == store.list()


def test_workspaces_see_only_their_own(store, layout, tmp_path):
    other = CheckpointStore(Layout(layout.home, plant(tmp_path / "other", {"a": ""})))
    mine, theirs = store.create(), other.create()
    assert (store.list(), store.list(all_workspaces=True)) == ([mine], [theirs, mine])
    for call in (store.restore, store.state, store.diff, store.delete):
        with pytest.raises(NotFoundError):
            call(theirs.id)
    store.delete(theirs, all_workspaces=True)
    assert other.list() == []


def test_the_root_and_home_folders_are_refused(layout):
    for workspace in ("/", Path.home(), layout.home):
        with pytest.raises(ConfigError):
            CheckpointStore(Layout(layout.home, workspace)).create()


def test_what_is_left_out_is_recorded(project):
    plant(
        project,
        {
            "sub/.gitignore": "*.log",
            "sub/a.log": "",
            "a.log": "",
            "node_modules/x": "",
            ".git/x": "",
            "big": b"x" * 2000,
        },
    )
    if HAS_FIFOS:
        os.mkfifo(project / "fifo")
    store = CheckpointStore(
        Layout(project / "home", project, overrides={"checkpoint": {"max_file_size_mb": 0.001}}).ensure()
    )
    made = store.create()
    assert set(made.skipped) == {"sub/a.log", "node_modules", ".git", ".echo-agent", "home", "big", *possible("fifo")}
    assert "max_file_size_mb" in made.skipped["big"] and store.create().skipped == made.skipped


@needs_git
def test_nested_repositories_are_taken_and_every_git_folder_stays(store, project, monkeypatch):
    plant(project, {"a": "1", "lib/b": "2"})
    for folder in (project, project / "lib"):
        subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    monkeypatch.setenv("GIT_DIR", str(project / ".git"))
    monkeypatch.setenv("PATH", "")
    before, made = snapshot(project), store.create()
    (project / "lib/b").unlink()
    plant(project, {"new/.git/HEAD": "ref", "new/c": "3"})
    result = store.restore(made)
    assert (result.written, result.removed, list(result.kept)) == (["lib/b"], ["new/c"], ["new", "new/.git"])
    assert snapshot(project, skip=["new"]) == before and (project / "new/.git/HEAD").exists()


def test_what_became_ignored_survives_a_restore_and_its_undo(store, project):
    made = store.create()
    before = snapshot(plant(project, {".gitignore": "data/", "data/x": "precious"}))
    result = store.restore(made)
    assert (result.removed, list(result.kept), result.undo.kind) == ([".gitignore"], ["data"], "undo")
    store.restore(result.undo)
    assert snapshot(project) == before


@pytest.mark.parametrize(("then", "now"), [(2000, 2001), (10, 2000), (2000, 10), (None, 2000)])
def test_a_file_on_either_side_of_the_size_cap_is_never_lost(on_disk, project, then, now):
    store = CheckpointStore(on_disk(checkpoint={"max_file_size_mb": 0.001}))
    plant(project, {"f": b"a" * then} if then else {})
    made = store.create()
    plant(project, {"f": b"b" * now})
    assert list(store.restore(made).kept) == ["f"]
    assert (project / "f").read_bytes() == b"b" * now


def test_an_edit_that_keeps_size_and_mtime_is_caught(store, project):
    plant(project, {"a": "one"})
    time.sleep(0.05)
    made, times = store.create(), (project / "a").stat()
    (project / "a").write_text("two")
    os.utime(project / "a", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert [each.path for each in store.diff(made, store.create())] == ["a"]


def test_an_edit_within_one_tick_of_a_coarse_clock_is_caught(store, project, monkeypatch):
    real, second = NativeFolder.rows, time.time_ns() // 10**9 * 10**9
    monkeypatch.setattr(
        NativeFolder, "rows", lambda folder: [(*row[:3], second, second, row[5]) for row in real(folder)]
    )
    monkeypatch.setattr(time, "time_ns", lambda: second + 10**9 // 2)
    plant(project, {"a": "one"})
    made = store.create()
    (project / "a").write_text("two")
    assert [each.path for each in store.diff(made)] == ["a"]


def test_only_what_changed_is_read_again(store, project, monkeypatch):
    plant(project, {"a": "1", "d/b": "2", "d/c": "3", "e/.gitignore": "x"})
    time.sleep(0.05)
    store.create()
    plant(project, {"d/b": "changed"})
    opened, real = [], NativeFolder.open_file
    monkeypatch.setattr(NativeFolder, "open_file", lambda folder, name: opened.append(name) or real(folder, name))
    store.create()
    assert set(opened) & {"a", "b", "c", ".gitignore"} == {"b"}


@needs_links
def test_links_swapped_in_are_replaced_and_not_followed(store, project, tmp_path):
    outside = plant(tmp_path / "outside", {"x": "theirs"})
    plant(project, {"run.sh": "mine", "d/x": "mine", "large": os.urandom(2 * MB + 1)})
    (project / "run.sh").chmod(0o751)
    (project / "empty").mkdir(0o711)
    before, theirs, made = snapshot(project), snapshot(outside), store.create()
    shutil.rmtree(project)
    project.mkdir()
    (project / "run.sh").symlink_to(outside / "x")
    (project / "d").symlink_to(outside)
    store.restore(made)
    assert (snapshot(project), snapshot(outside)) == (before, theirs)
    shutil.rmtree(project)
    store.restore(made)
    assert snapshot(project) == before


def test_a_file_that_cannot_be_read_is_skipped_and_not_stale(store, project, monkeypatch):
    plant(project, {"a": "old"})
    first = store.create()
    plant(project, {"a": "new"})
    real = NativeFolder.open_file

    def denied(folder, name):
        if name == "a":
            raise PermissionError(13, "Permission denied")
        return real(folder, name)

    with monkeypatch.context() as patch:
        patch.setattr(NativeFolder, "open_file", denied)
        second = store.create()
        assert (second.skipped, list(store.restore(first).kept)) == ({"a": "cannot be read"}, ["a"])
    assert store.create().skipped == {} and list(store.restore(second).kept) == ["a"]
    assert (project / "a").read_text() == "new"


@not_root
def test_unreadable_and_read_only_folders(store, project):
    plant(project, {"closed/a": "", "frozen/a": "old"})
    (project / "closed").chmod(0)
    (project / "frozen").chmod(0o555)
    made = store.create()
    (project / "frozen/a").write_text("new")
    assert (made.skipped, store.restore(made).written) == ({"closed": "cannot be read"}, ["frozen/a"])
    assert (project / "frozen").stat().st_mode & 0o777 == 0o555
    (project / "closed").chmod(0o700)


def test_restore_by_path_and_dry_run(store, project, layout):
    plant(project, {"a": "1", "d/e/b": "1", "d/c": "1"})
    made = store.create({"step": 1})
    shutil.rmtree(project / "d")
    plant(project, {"a": "2", "d": "now a file", "new": "2"})
    before = snapshot(project), snapshot(layout.home)
    dry = store.restore(made, ["d/e", project / "new"], dry_run=True)
    assert (snapshot(project), snapshot(layout.home), dry.undo, dry.state) == (*before, None, {"step": 1})
    real = store.restore(made, ["d/e", project / "new"])
    assert (real.written, real.removed) == (dry.written, dry.removed) == (["d", "d/e", "d/e/b"], ["new"])
    assert (project / "a").read_text() == "2" and not (project / "d/c").exists()
    for paths, error in (("typo", NotFoundError), ("../x", InvalidPathError), ("/etc/passwd", InvalidPathError)):
        with pytest.raises(error):
            store.restore(made, paths)


def test_memories_rewind_only_on_request(store, layout):
    plant(layout.memory_dir, {"long_term.json": b"\xef\xbb\xbf{broken"})
    made = store.create()
    for file in (layout.long_term_memory_file, layout.workspace_memory_file):
        plant(file.parent, {file.name: "{}"})
    assert store.restore(made).written == []
    result = store.restore(made, memory=True)
    assert (
        layout.long_term_memory_file.read_bytes() == b"\xef\xbb\xbf{broken"
        and not layout.workspace_memory_file.exists()
    )
    store.restore(result.undo, memory=True)
    assert layout.long_term_memory_file.read_text() == layout.workspace_memory_file.read_text() == "{}"


def test_diff(store, project):
    lines = "".join(f"{n}\n" for n in range(1, 30))
    plant(
        project,
        {"text": lines, "gone": "x", "mode": "", "image": b"\0\1", "gbk.csv": "张三,12\r\n李四,13\r\n".encode("gbk")},
    )
    made = store.create()
    plant(
        project,
        {"text": lines.replace("20", "twenty"), "image": b"\0\2", "gbk.csv": "张三,12\r\n李四,14\r\n".encode("gbk")},
    )
    (project / "gone").unlink()
    (project / "mode").chmod(0o700)
    link_if_possible(project / "link", "text")
    found = {each.path: each for each in store.diff(made)}
    assert list(found.values()) == store.diff(made, store.create())
    assert {path: each.status for path, each in found.items() if each.status != "modified"} == {
        "gone": "removed",
        **dict.fromkeys(possible("link"), "added"),
    }
    assert (
        found["text"].patch == "--- a/text\n+++ b/text\n@@ -17,7 +17,7 @@\n 17\n 18\n 19\n-20\n+twenty\n 21\n 22\n 23\n"
    )
    assert "+李四,14" in found["gbk.csv"].patch and "not text" in found["image"].patch
    assert "No newline" in found["gone"].patch
    if HAS_MODES:
        assert "became 700" in found["mode"].patch


def test_export(store, project, tmp_path):
    plant(project, {"d/a": "text"})
    link_if_possible(project / "link", "d/a")
    folder = store.export(made := store.create([1]), tmp_path / "out")
    assert snapshot(folder / "files") == snapshot(project) and (folder / "state.json").read_text() == "[1]"
    with pytest.raises(FileExistsError):
        store.export(made, folder)


def test_progress_is_shown_only_on_request(store, capsys):
    store.create()
    assert capsys.readouterr().err == ""
    store.create(progress=True)
    assert "Checkpoint" in capsys.readouterr().err


def test_restoring_one_path_makes_its_folders_and_spares_what_is_ignored(store, project):
    plant(project, {"a/b/c": "1", "a/b/d": "2", "data/x": "old"})
    made = store.create()
    shutil.rmtree(project / "a")
    plant(project, {".gitignore": "data/", "data/x": "precious"})
    result = store.restore(made, ["a/b/c", "data/x"])
    assert (os.listdir(project / "a/b"), list(result.kept)) == (["c"], ["data"])
    assert (project / "data/x").read_text() == "precious"


def test_a_home_without_a_workspace_checkpoints_its_memories(tmp_path):
    layout = Layout(tmp_path / "home", None)
    plant(layout.memory_dir, {"long_term.json": "{}"})
    store = CheckpointStore(layout)
    made = store.create()
    plant(layout.memory_dir, {"long_term.json": '{"a": 1}'})
    store.restore(made, memory=True)
    assert (made.workspace, (layout.memory_dir / "long_term.json").read_text()) == (None, "{}")


def test_a_diff_too_large_to_show_is_summed_up(store, project):
    plant(project, {"big": "x" * 2_000_000, "long": "a\n" * 6000})
    made = store.create()
    plant(project, {"big": "yy", "long": "b\n" * 6000})
    assert [each.patch for each in store.diff(made)] == [
        "Was a file of 2,000,000 bytes; is a file of 2 bytes.\n",
        "The changes spread over more than 5,000 lines.\n",
    ]


def test_a_diff_compares_what_the_checkpoint_holds_and_a_new_one_would_leave_out(on_disk, project):
    store = CheckpointStore(on_disk(checkpoint={"max_file_size_mb": 0.001}))
    names = ["a.ini", "same.ini", "grown", "out/deep/edited", "out/gone", "out/same", "was/inner"]
    plant(project, dict.fromkeys(names, "good\n"))
    made = store.create()
    (project / "out/gone").unlink()
    shutil.rmtree(project / "was")
    plant(project, {".gitignore": "*.ini\nout/\nwas\n", "grown": "x" * 2000, "out/new": "", "was": ""})
    plant(project, {"a.ini": "ruined\n", "out/deep/edited": "evil\n"})
    changes = {each.path: each for each in store.diff(made)}
    assert {path: each.status for path, each in changes.items()} == {
        ".gitignore": "added",
        "a.ini": "modified",
        "grown": "modified",
        "out/deep/edited": "modified",
        "out/gone": "removed",
        "was": "modified",
        "was/inner": "removed",
    }
    assert changes["a.ini"].patch.endswith("-good\n+ruined\n")
