"""The library on a disk that ignores case: the system's own on Windows and macOS, and an exFAT image on Linux."""

import contextlib
import ctypes
import errno
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import pytest

import echo_storage as es
from echo_storage.names import digest
from echo_storage.spaces.sets.landing import Job
from echo_storage.volume import LocalVolume, real_names
from echo_storage.volume.folder import Folder
from echo_storage.volume.system import PathFolder
from tests.support import (
    DEEP,
    IS_ROOT,
    WINDOWS,
    before_next,
    days_on,
    in_threads,
    mounted,
    needs,
    plant,
    require_bubblewrap,
    router,
)

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="This system has no disk that tells case apart.")
SECRET = b"salary 90210"


@contextlib.contextmanager
def exfat(folder):
    if not (IS_ROOT and all(map(shutil.which, ["mkfs.exfat", "mount.exfat-fuse", "losetup"]))):
        needs("root, exfatprogs and exfat-fuse")

    def run(*command):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            needs(f"a loop device and FUSE ({done.stderr.strip()})")
        return done.stdout.strip()

    image, top = folder / "image", folder / "disk"
    top.mkdir()
    with image.open("wb") as file:
        file.truncate(1 << 30 if DEEP else 1 << 27)
    run("mkfs.exfat", image)
    with contextlib.ExitStack() as stack:
        device = run("losetup", "--find", "--show", image)
        stack.callback(run, "losetup", "--detach", device)
        run("mount.exfat-fuse", device, top)
        stack.callback(run, "umount", "--lazy", top)
        yield top


@pytest.fixture(scope="module")
def whole_disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    if sys.platform == "linux":
        with exfat(folder) as top:
            yield top
    else:
        if not folder.with_name(folder.name.upper()).exists():
            needs("a temporary folder that ignores case")
        yield folder


@pytest.fixture
def disk(whole_disk):
    return Path(tempfile.mkdtemp(dir=whole_disk))


@pytest.fixture
def project(disk):
    (disk / "project").mkdir()
    return disk / "project"


def layout_at(home, workspace=None):
    return es.Layout(home, workspace, overrides={"storage": {"fsync": False}})


@pytest.fixture(params=["space", "mount", pytest.param("mount, with the home elsewhere", marks=linux_only)])
def files(request, disk, project, tmp_path):
    """A router whose default space ignores case."""
    if request.param == "space":
        return es.SpaceRouter(layout_at(disk / "home"), spaces=[es.AgentSpace("Project")])
    return mounted(layout_at(disk / "home" if request.param == "mount" else tmp_path / "home"), project)


def tree(files, folder="/Project"):
    """Each file's text and each folder, in the case that they are listed in."""
    found = {}
    for entry in files.ls(folder):
        key = entry.path.removeprefix("/Project/")
        found |= {key: None, **tree(files, entry.path)} if entry.is_dir else {key: files.read_text(entry.path)}
    return found


def holding(folder, content):
    return [path.name for path in folder.rglob("*") if path.is_file() and content in path.read_bytes()]


def short_name(path):
    buffer = ctypes.create_unicode_buffer(1024)
    assert ctypes.windll.kernel32.GetShortPathNameW(str(path), buffer, len(buffer))
    name = Path(buffer.value).name
    if name.lower() == path.name.lower():
        pytest.skip("This disk keeps no short names.")
    return name


@pytest.fixture(params=["case", "short"])
def alias(request):
    """Gives another name of an entry."""
    if request.param == "case":
        return lambda path: path.name.swapcase()
    if not WINDOWS:
        pytest.skip("This system has no short names.")
    return short_name


def archive(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return data.getvalue()


# What a mount protects


def test_a_mount_in_another_case_hides_the_home(disk, project):
    plant(project, {"home/note.txt": SECRET, "open.txt": "salary unknown"})
    files = mounted(layout_at(project / "home"), disk / "PROJECT")
    assert tree(files) == {"open.txt": "salary unknown"}
    assert not files.exists("home/note.txt")
    assert [match.path for match in files.grep("salary").matches] == ["/Project/open.txt"]
    with pytest.raises(es.AccessDeniedError):
        files.write("home/config.yaml", "changed")


def test_a_home_that_is_made_later_is_hidden_too(disk, project):
    files = mounted(layout_at(disk / "PROJECT/Home"), project)
    files.write("a.txt", "one")
    files.write("a.txt", "two")
    assert (project / "Home").is_dir()
    assert tree(files) == {"a.txt": "two"}


@pytest.mark.parametrize("hidden", [".echo-agent", "agent-home-folder"])
def test_what_is_hidden_stays_hidden_under_another_name(project, alias, hidden):
    plant(project, {f"{hidden}/note.txt": SECRET})
    files = mounted(layout_at(project / "agent-home-folder"), project)
    name = alias(project / hidden)
    for router_or_set in (files, files.draft("draft")):
        for call in (router_or_set.ls, router_or_set.history, router_or_set.stat):
            with pytest.raises(es.NotFoundError):
                call(name)
    for call in (
        lambda: files.read_bytes(f"{name}/note.txt"),
        lambda: files.glob("*", name),
        lambda: files.grep("salary", name),
        lambda: files.search("salary", name),
        lambda: files.copy(name, "copy"),
        lambda: files.checkout(name).__enter__(),
    ):
        with pytest.raises(es.NotFoundError):
            call()
    assert list(files.glob(f"{name}/*")) == []


def test_a_nearly_right_path_leads_to_the_listed_name_and_to_nothing_hidden(disk, project, alias):
    plant(project, {"my docs/.echo-agent/note.txt": SECRET, "my docs/open notes.txt": "open"})
    files = mounted(layout_at(disk / "home"), project)
    page = files.read_page(f"my  docs/{alias(project / 'my docs/open notes.txt')}")
    assert page.path == "/Project/my docs/open notes.txt"
    with pytest.raises(es.NotFoundError):
        files.read_bytes(f"my  docs/{alias(project / 'my docs/.echo-agent')}/note.txt")


@pytest.mark.parametrize("protected", [".git", ".echo-agent", "agent-home-folder", "installed-python"])
def test_what_is_protected_is_not_changed_under_another_name(project, alias, protected, monkeypatch):
    plant(project, {"git~1/taken": "", f"{protected}/config": "as it was", "a.txt": "a"})
    monkeypatch.setattr(
        sys, "prefix", str(project.parent / alias(project) if not WINDOWS else project) + "/installed-python"
    )
    files = mounted(layout_at(project / "agent-home-folder"), project)
    name = alias(project / protected)
    files.write("in.zip", archive({f"{name}/hook": "planted"}))
    for call in (
        lambda: files.write(f"{name}/config", "changed"),
        lambda: files.draft("draft").write(f"{name}/hook", "planted"),
        lambda: files.move("a.txt", f"{name}/hook"),
        lambda: files.delete(name, recursive=True),
        lambda: files.purge(f"{name}/config"),
        lambda: files.extract("in.zip", "/Project"),
    ):
        with pytest.raises(es.AccessDeniedError):
            call()
    with files.checkout("a.txt") as box:
        plant(box.root / "Project", {f"{name}/hook": "planted"})
    assert list(box.skipped) == [f"/Project/{name}"]
    assert (project / protected / "config").read_text() == "as it was"
    assert not (project / protected / "hook").exists()


@pytest.mark.parametrize("inside", [".echo-agent", "agent-home-folder"])
def test_a_mount_inside_the_agents_data_is_refused(project, alias, inside):
    plant(project, {f"{inside.title()}/inner/note.txt": SECRET})
    layout = layout_at(project / "agent-home-folder")
    for name in (inside, alias(project / inside.title())):
        with pytest.raises(es.ConfigError):
            mounted(layout, project / name / "inner")


def test_a_host_path_is_recognised_in_any_case(disk, project):
    with pytest.raises(es.InvalidPathError, match="path on the host"):
        mounted(layout_at(disk / "home"), project).write(str(disk / "PROJECT/a.txt"), "a")


def test_a_library_in_a_writable_mount_is_not_trusted_in_another_case(disk, project, monkeypatch):
    plant(project, {"libs/a-1.dist-info/METADATA": ""})
    monkeypatch.setattr(sys, "path", [*sys.path, str(disk / "PROJECT/libs")])
    assert sys.path[-1] in es.import_path.trusted_path()
    mounted(layout_at(disk / "home"), project)
    assert sys.path[-1] not in es.import_path.trusted_path()


@linux_only
def test_a_command_cannot_see_the_home_in_another_case(project, tmp_path):
    require_bubblewrap()
    from tests.running.support import execute, output

    plant(project, {".echo-agent/note.txt": SECRET, "home/note.txt": SECRET, "A.txt": "a"})
    for home in (project / "home", tmp_path / "home"):
        files = mounted(layout_at(home), project)
        assert "salary" not in output(files, "cat .ECHO-AGENT/note.txt; echo more >> A.txt")
    assert files.read_text("a.txt") == "amore\nmore\n"
    shown = execute(
        router(layout_at(project / "home")), f"cat {project}/HOME/note.txt", es.Sandbox(read_only=[project])
    )
    assert "cannot be hidden" in shown.text


# Moves and copies


def test_nothing_is_moved_or_copied_onto_itself_through_overlapping_mounts(disk, project, alias):
    plant(project, {"documents/the plan.md": "the only copy"})
    folder, file = alias(project / "documents"), alias(project / "documents/the plan.md")
    spaces = [
        es.AgentSpace("Project", directory=project),
        es.OrgSpace("Docs", directory=disk / "PROJECT" / folder, writable=True),
    ]
    files = es.SpaceRouter(layout_at(disk / "home"), spaces=spaces)
    for source, target in [
        (f"/Project/{folder}/the plan.md", f"/Docs/{file}"),
        ("/Docs/the plan.md", f"/Project/documents/{file}"),
        (f"/Project/{folder}", "/Docs/inner"),
        ("/Project/documents", f"/Project/{folder}/inner"),
    ]:
        for call in (files.move, files.copy):
            with pytest.raises(es.InvalidPathError, match="itself"):
                call(source, target, overwrite=True)
    with pytest.raises(es.InvalidPathError, match="itself"):
        files.copy("documents/the plan.md", f"documents/{file}", overwrite=True)
    assert tree(files) == {"documents": None, "documents/the plan.md": "the only copy"}


def test_a_write_keeps_the_case_and_a_move_changes_it(files):
    files.write("Docs/Über.txt", "one")
    assert files.write("DOCS/üBER.TXT", "two").path == "/Project/Docs/Über.txt"
    assert files.move("docs/über.txt", "docs/über.txt").path == "/Project/Docs/über.txt"
    assert files.move("Docs", "docs").path == "/Project/docs"
    assert tree(files) == {"docs": None, "docs/über.txt": "two"}
    assert [version.size for version in files.history("docs/über.txt")] == [3]


def test_the_tools_and_fsspec_change_the_case_of_a_name(disk):
    pytest.importorskip("fsspec")
    from echo_storage.integrations.fsspec import SpaceFileSystem

    files = router(layout_at(disk / "home"))
    tools = es.Toolbox("chat", files=files)
    files.write("readme.md", "one")
    assert not tools.call("read_file", {"path": "README.md"}).is_error
    assert not tools.call("move_file", {"source": "readme.md", "destination": "Readme.md"}).is_error
    assert not tools.call("write_file", {"path": "README.MD", "content": "two"}).is_error
    assert tree(files, "/Workspace") == {"/Workspace/Readme.md": "two"}
    SpaceFileSystem(files).mv("/Workspace/Readme.md", "/Workspace/README.md")
    assert tree(files, "/Workspace") == {"/Workspace/README.md": "two"}


# History


def test_a_file_has_one_history_in_every_case(files):
    files.write("Docs/A.txt", "1")
    files.write("docs/a.txt", "22")
    files.delete("DOCS", recursive=True)
    files.write("docs/a.TXT", "333")
    files.delete("docs", recursive=True)
    for path in ("Docs/A.txt", "DOCS/A.TXT", "dOCS"):
        assert [version.size for version in files.history(path)] == [3, 2, 1]
    files.revert("DOCS/a.txt", files.history("docs")[-1])
    assert tree(files) == {"DOCS": None, "DOCS/a.txt": "1"}


@pytest.mark.parametrize("path", ["DOCS/pay.TXT", "dOcs"])
@pytest.mark.parametrize("deleted", [False, True])
def test_purge_erases_every_case(files, path, deleted):
    files.record("turn").write("Docs/Pay.txt", SECRET)
    files.draft("draft").write("docs/pay.txt", SECRET + b" or more")
    files.delete("Docs", recursive=True)
    files.write("docs/PAY.txt", SECRET)
    files.write("docs/PAY.txt", "redacted")
    if deleted:
        files.delete("docs", recursive=True)
    files.purge(path)
    assert list(files.history("/Project")) == []
    assert list(files.draft("draft").changes()) == []
    assert holding(files.layout.home, SECRET) == []


def test_names_that_the_disk_keeps_apart_have_a_history_each(files):
    files.write("straße.txt", "1")
    if files.exists("STRASSE.txt"):
        pytest.skip("This disk takes ß for ss.")
    files.write("strasse.txt", "22")
    files.delete("STRAßE.txt")
    files.delete("STRASSE.txt")
    files.purge("strasse.txt")
    assert [version.size for version in files.history("Straße.txt")] == [1]


def test_what_release_0_1_kept_under_other_names_is_found_and_purged(disk, project, alias):
    """It named a version as the caller had named the file, and a mount as `os.path.realpath` spells it."""
    plant(project, {"pay slips/pay slip.txt": "redacted"})
    folder, file = alias(project / "pay slips"), alias(project / "pay slips/pay slip.txt")
    layout = layout_at(disk / "home")
    own = layout.spaces_dir / f"mount-{digest(Path(os.path.realpath(disk / 'PROJECT')).as_posix())}/shared"
    kept = [f"{folder}/pay slip.txt.{1:019}-00abcdef", f"pay slips/{file}.{2:019}-00abcdef"]
    plant(own, {"text/converted": SECRET, **{f"history/{key}": SECRET for key in kept}})
    versions = mounted(layout, disk / "PROJECT").history("pay slips/pay slip.txt")
    files = mounted(layout, project)
    assert len(versions) == 2
    for version in versions:
        with files.open("pay slips/pay slip.txt", version=version) as stream:
            assert stream.read() == SECRET
    files.purge("pay slips/pay slip.txt")
    assert holding(layout.home, SECRET) == []


def test_a_quota_counts_a_file_once(disk):
    files = es.SpaceRouter(layout_at(disk / "home"), spaces=[es.AgentSpace(quota_mb=0.1)])
    for each in (files, files.draft("draft")):
        for name in ("a.bin", "A.bin", "A.BIN"):
            each.write(name, name.encode() * 14_000)
        with pytest.raises(es.LimitError):
            each.write("b.bin", bytes(70_000))


# Change sets


def test_a_draft_has_one_file_for_every_case(files):
    files.write("Docs/A.txt", "live")
    draft = files.draft("draft")
    draft.write("docs/a.txt", "drafted")
    draft.write("docs/New.txt", "one")
    draft.write("DOCS/new.txt", "two")
    drafted = {"Docs": None, "Docs/A.txt": "drafted", "Docs/New.txt": "two"}
    assert tree(draft) == drafted
    assert [version.size for version in draft.history("docs/NEW.TXT")] == [3]
    draft.delete("docs/a.txt")
    assert not draft.exists("DOCS/A.TXT")
    assert draft.commit("docs/a.TXT").removed == ["/Project/Docs/A.txt"]
    assert draft.commit().written == ["/Project/Docs/New.txt"]
    assert draft.undo("DOCS/a.txt").written == ["/Project/Docs/A.txt"]


def test_a_draft_meets_what_others_wrote_in_another_case(files):
    files.write("A.txt", "1\n2\n3\n4\n")
    draft = files.draft("draft")
    draft.write("new.txt", "ours")
    draft.edit("A.txt", "1", "one")
    draft.move("A.txt", "a.txt")
    files.write("NEW.txt", "theirs")
    files.edit("A.txt", "4", "four")
    with pytest.raises(es.ConflictError) as caught:
        draft.commit()
    assert list(caught.value.paths) == ["/Project/NEW.txt"]
    assert draft.commit("a.txt").merged == ["/Project/a.txt"]
    assert tree(files) == {"NEW.txt": "theirs", "a.txt": "one\n2\n3\nfour\n"}


def test_a_change_of_case_that_failed_is_not_undone(files, monkeypatch):
    files.write("A.txt", "a")
    turn = files.record("turn")

    def refuse(*arguments):
        raise PermissionError(13, "Refused")

    with monkeypatch.context() as patch, pytest.raises(es.AccessDeniedError):
        patch.setattr("echo_storage.volume.commit.rename", lambda *arguments, **options: refuse())
        turn.move("A.txt", "a.txt")
    assert list(turn.changes()) == []
    turn.undo()
    assert tree(files) == {"A.txt": "a"}


@pytest.mark.parametrize("interruption", [es.BackendError, KeyboardInterrupt])
def test_a_commit_that_changes_case_is_rolled_back_at_any_step(disk, project, monkeypatch, interruption):
    plant(project, {"Docs/A.txt": "a", "B.txt": "b"})
    files = mounted(layout_at(disk / "home"), project)
    before = tree(files)
    draft = files.draft("draft")
    draft.move("Docs", "docs")
    draft.move("docs/A.txt", "docs/a.txt")
    draft.move("B.txt", "b.txt")
    draft.write("b.txt", "changed")
    after = tree(draft)
    real = Job._before_step
    for taken in range(4):  # One write and three renames.

        def interrupted(job, step, taken=taken):
            if len(job._begun) == taken:
                raise interruption("Interrupted")
            real(job, step)

        with monkeypatch.context() as patch, pytest.raises(interruption):
            patch.setattr(Job, "_before_step", interrupted)
            draft.commit()
        assert draft.state == "draft"
        assert tree(files) == before
    draft.commit()
    assert tree(files) == after


def random_calls(seed):
    chance = random.Random(seed)

    def path():
        return chance.choice(["", "", "dir/", "Dir/", "DIR/", "dir/Sub/", "Dir/sub/"]) + chance.choice(
            ["a", "A", "a", "A", "b", "dir", "Dir", "sub"]
        )

    for number in range(12):
        one = path()
        other_case = one.rpartition("/")[0] + "/" + one.rpartition("/")[2].swapcase()
        yield chance.choice(
            [
                ("write", (one, f"text {number}"), {}),
                ("write", (one, f"text {number}"), {}),
                ("delete", (one,), {"recursive": True}),
                ("move", (one, path()), {"overwrite": True}),
                ("move", (one, other_case), {}),
                ("move", (one, other_case), {}),
                ("copy", (one, path()), {"overwrite": True}),
            ]
        )


def works(files, name, arguments, options):
    try:
        getattr(files, name)(*arguments, **options)
    except es.StorageError:
        return False
    return True


@pytest.mark.parametrize("seed", range(150 if DEEP else 1 if WINDOWS else 4))
def test_sets_do_just_what_the_disk_does(disk, seed):
    layout = layout_at(disk / "home")
    start = {"A": "a", "Dir/a": "inner", "Dir/Sub/A": "innermost"}
    recorded, drafted = (mounted(layout, plant(disk / name, start)) for name in ("recorded", "drafted"))
    before = tree(recorded)
    turn, draft = recorded.record("turn"), drafted.draft("draft")
    nested = draft.draft("nested") if seed % 2 == 0 else draft
    for call in random_calls(seed):
        assert works(nested, *call) == works(turn, *call), call
    after = tree(recorded)
    assert tree(nested) == after
    assert list(nested.glob("**")) == list(recorded.glob("**"))
    drafted.index()
    for folder in filter(recorded.exists, ["/", "dir", "dir/sub"]):
        assert nested.grep("text|inner", folder).matches == recorded.grep("text|inner", folder).matches
    nested.commit()
    draft.commit()
    for files, changes in ((recorded, turn), (drafted, draft)):
        assert tree(files) == after
        changes.undo()
        assert tree(files) == before
        changes.redo()
        assert tree(files) == after


# Searches, archives and checkouts


def test_searches_name_a_file_once_and_as_it_is_listed(files):
    files.write("Docs/A.txt", "the first apple")
    files.index()
    files.write("docs/a.txt", "the second apple")
    files.move("docs/a.txt", "docs/a.txt")
    for folder in ("/", "DOCS", "docs/A.TXT"):
        assert [match.path for match in files.grep("apple", folder).matches] == ["/Project/Docs/a.txt"]
        assert [hit.path for hit in files.search("apple", folder)] == ["/Project/Docs/a.txt"]
    assert not files.grep("first").matches
    assert not files.search("first")
    assert list(files.glob("/Project/DOCS/*.txt", "DOCS")) == ["/Project/Docs/a.txt"]


def test_an_archive_with_one_name_in_two_cases_loses_nothing(files):
    files.write("twice.zip", archive({"A.txt": "one", "a.txt": "two"}))
    with pytest.raises(es.StorageError):
        files.extract("twice.zip")
    assert not files.exists("twice")
    files.write("folders.zip", archive({"Docs/a.txt": "one", "docs/b.txt": "two"}))
    files.extract("folders.zip")
    assert list(tree(files, "folders").values()) == [None, "one", "two"]


def test_a_checkout_brings_back_changes_of_case(files, monkeypatch):
    for key in ("A.txt", "B.txt", "Docs/C.txt"):
        files.write(key, key)
    monkeypatch.setattr("echo_storage.spaces.checkout.past.is_settled", lambda row, now: True)  # As if they were old.
    with files.checkout() as box:
        for old in ("A.txt", "B.txt", "Docs"):
            between = (box.root / "Project" / old).rename(box.root / "between")  # Wine passes over a direct rename.
            between.rename(box.root / "Project" / old.lower())
        (box.root / "Project/b.txt").write_text("changed")
    assert tree(files) == {"a.txt": "A.txt", "b.txt": "changed", "docs": None, "docs/C.txt": "Docs/C.txt"}


# Checkpoints, and the rest of a home


def test_a_workspace_has_its_checkpoints_in_any_case(disk, project):
    plant(project, {"Docs/A.txt": "first", "home/note.txt": SECRET})
    one, other = (es.CheckpointStore(layout_at(project / "HOME", disk / name)) for name in ("PROJECT", "project"))
    checkpoint = one.create()
    assert set(checkpoint.skipped) >= {"home"}
    manifest = project / "home/data/checkpoints" / checkpoint.id / "manifest.json"
    as_in_0_1 = json.loads(manifest.read_text()) | {"workspace": os.path.realpath(disk / "PROJECT")}
    manifest.write_text(json.dumps(as_in_0_1))
    assert [each.id for each in other.list()] == [checkpoint.id]
    files = mounted(layout_at(project / "home"), project)
    files.move("Docs/A.txt", "Docs/a.txt")
    files.move("Docs", "docs")
    for path in ("DOCS/A.TXT", disk / "Project/docs/a.txt"):
        files.write("docs/a.txt", "second")
        other.restore(checkpoint, paths=path)
        assert tree(files) == {"docs": None, "docs/A.txt": "first"}
    other.restore(checkpoint)
    assert tree(files) == {"Docs": None, "Docs/A.txt": "first"}
    with pytest.raises(es.ConfigError):
        es.CheckpointStore(layout_at(project / "home", project / "Home")).create()


def test_a_restore_does_not_write_in_the_home_under_another_name(disk, project, alias):
    home = project / "agent-home-folder"
    home.mkdir()
    name = alias(home)
    home.rmdir()
    plant(project, {f"{name}/planted.txt": "planted"})
    checkpoint = es.CheckpointStore(layout_at(disk / "home", project)).create()
    shutil.rmtree(project / name)
    shutil.copytree(disk / "home", home)
    restored = es.CheckpointStore(layout_at(home, project)).restore(checkpoint)
    assert name in restored.kept
    assert not (home / "planted.txt").exists()


def test_a_restore_that_release_0_1_began_in_another_case_is_finished(disk, project, monkeypatch):
    plant(project, {"a.txt": "first"})
    layout = layout_at(disk / "home", disk / "PROJECT")
    store = es.CheckpointStore(layout)
    checkpoint = store.create()
    plant(project, {"a.txt": "second"})
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr("echo_storage.checkpoints.applying.Applier.run", None)
        store.restore(checkpoint)
    [record] = (layout.checkpoints_dir / "store/restores").iterdir()
    record.rename(record.with_name(digest(os.path.realpath(disk / "PROJECT"))))
    assert store.restore(checkpoint).written == ["a.txt"]
    assert len(store.list()) == 2
    assert os.listdir(record.parent) == []


def test_no_edit_is_lost_between_cases(disk, project):
    plant(project, {"Docs/List.txt": "".join(f"todo {number:02}\n" for number in range(12))})
    layout = layout_at(disk / "home")

    def edit(number):
        root, path = [("project", "docs/list.txt"), ("PROJECT", "DOCS/LIST.TXT")][number % 2]
        mounted(layout, disk / root).edit(path, f"todo {number:02}", "done")

    in_threads(edit, 12)
    assert (project / "Docs/List.txt").read_text() == "done\n" * 12


def test_users_and_agents_that_differ_in_case_stay_apart(disk):
    layout = layout_at(disk / "home")
    for name in ("Ann", "ann"):
        files = router(layout, user=name, agent=name)
        files.write("/User/note.txt", name)
        files.write("/Workspace/note.txt", name)
        files.draft("Draft").write("/User/note.txt", "drafted")
        es.MemoryStore(layout, user=name).set("name", name)
    assert es.Users(layout).list() == ["Ann", "ann"]
    es.Users(layout).erase("Ann")
    assert not router(layout, user="Ann", agent="Ann").exists("/User/note.txt")
    files = router(layout, user="ann", agent="ann")
    assert files.read_text("/User/note.txt") == files.read_text("/Workspace/note.txt") == "ann"
    assert list(files.draft("draft").changes()) == []
    assert es.MemoryStore(layout, user="ann").get("name") == "ann"


def test_a_whole_home_works(disk, project):
    layout = es.Layout(disk / "Home", project)
    layout.ensure()
    router(layout).write("/User/a.txt", "a")
    es.CredentialStore(layout).set("token", "secret")
    es.MemoryStore(layout, "workspace").set("goal", "ship")
    es.KnowledgeBase(layout).add("note.md", "The launch is in March.")
    with es.Database(layout) as database, database.transaction() as connection:
        connection.execute("create table notes (text)")
    spill = es.SpillStore(layout).save("chat", "tool", "long output")
    artifacts = es.ArtifactStore(layout)
    report = artifacts.create("chat", "report.md")
    artifacts.append("chat", report.id, "# Report\n")
    artifacts.finalize("chat", report.id)
    checkpoints = es.CheckpointStore(layout)
    checkpoints.restore(checkpoints.create(), memory=True, database=True)
    assert checkpoints.verify() == []
    with pytest.raises(es.ConfigError):
        es.backup(layout, disk / "HOME/backup")
    es.backup(layout, disk / "backup")
    es.backup(es.Layout(disk / "HOME"), disk / "backup", include_key=True)
    for each in (es.Layout(disk / "home", disk / "PROJECT"), es.Layout(disk / "backup", project)):
        assert router(each).read_text("/User/A.txt") == "a"
        assert es.CredentialStore(each).get("token") == "secret"
        assert es.MemoryStore(each, "workspace").get("goal") == "ship"
        assert es.KnowledgeBase(each).search("launch")
        assert "long output" in es.SpillStore(each).read("chat", spill.ref).text
        assert len(es.ArtifactStore(each).list("chat")) == 1
    reports = es.Sweeper(layout).run_once(days_on(400))
    assert not reports.problems
    assert es.ArtifactStore(layout).list("chat") == []


def test_a_backup_that_was_cut_short_follows_a_change_of_case(disk, monkeypatch):
    files = es.SpaceRouter(layout_at(disk / "home"), spaces=[es.AgentSpace("Project")])
    files.write("Docs/A.txt", "a")
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr("echo_storage.backups.mirror.Mirror.finish", None)
        es.backup(files.layout, disk / "backup")
    files.move("Docs/A.txt", "Docs/a.txt")
    files.move("Docs", "docs")
    assert not es.backup(files.layout, disk / "backup").kept
    assert tree(es.SpaceRouter(layout_at(disk / "backup"), spaces=files.spaces)) == tree(files)


def test_a_workspace_keeps_the_index_that_release_0_1_named(disk, project):
    layout = layout_at(disk / "home", disk / "PROJECT")
    name = digest(os.path.realpath(disk / "PROJECT"))
    (layout.chunks_dir / name).mkdir(parents=True)
    plant(layout.local_docs_dir, {"note.md": "The launch is in March."})
    assert es.KnowledgeBase(layout).search("launch")
    assert set(os.listdir(layout.chunks_dir)) - {"global"} == {name}


# Disks that tell case apart, and both kinds together


@linux_only
def test_two_cases_stay_two_files_where_the_disk_says_so(tmp_path):
    plant(tmp_path, {"project/.Echo-Agent/a.txt": "a"})
    layout = layout_at(tmp_path / "home")
    mounted(layout, tmp_path / "project/.Echo-Agent")
    for files in (router(layout), mounted(layout, tmp_path / "project")):
        for name in ("Docs/A.txt", "Docs/a.txt", "docs/a.txt"):
            files.write(name, name)
            files.write(name, "replaced")
        draft = files.draft(files.spaces[0].name)
        draft.delete("Docs/A.txt")
        assert draft.exists("Docs/a.txt")
        files.purge("Docs/a.txt")
        assert [len(files.history(name)) for name in ("Docs/A.txt", "Docs/a.txt", "docs/a.txt")] == [1, 0, 1]


@linux_only
def test_a_checkout_on_a_disk_that_ignores_case_leaves_out_what_would_collide(disk, tmp_path):
    start = {"A.txt": "1", "a.txt": "2", "Docs/x.txt": "3", "docs/x.txt": "4", "docs/y.txt": "5"}
    files = mounted(layout_at(disk / "home"), plant(tmp_path / "mounted", start))
    before = tree(files)
    with files.checkout() as box:
        assert box.path("A.txt").read_text() == "1"
    assert sorted(box.skipped) == ["/Project/a.txt", "/Project/docs"]
    assert tree(files) == before


@linux_only
def test_a_backup_on_a_disk_that_ignores_case_says_what_would_collide(disk, tmp_path):
    files = es.SpaceRouter(layout_at(tmp_path / "home"), spaces=[es.AgentSpace("Project")])
    for key in ("A.txt", "a.txt", "Docs/x.txt", "docs/x.txt"):
        files.write(key, key)
    report = es.backup(files.layout, disk / "backup")
    copy = es.SpaceRouter(layout_at(disk / "backup"), spaces=[es.AgentSpace("Project")])
    assert tree(copy) == {"A.txt": "A.txt", "Docs": None, "Docs/x.txt": "Docs/x.txt"}
    assert sorted(path.partition("/files/")[2] for path in report.kept) == ["a.txt", "docs", "docs/x.txt"]


@linux_only
def test_an_empty_disk_inside_a_mount_is_asked_for_itself(tmp_path):
    (tmp_path / "project").mkdir()
    with exfat(tmp_path / "project") as top:
        draft = mounted(layout_at(tmp_path / "home"), top.parent).draft("draft")
        for name in ("disk/A.txt", "disk/a.txt", "DISK/a.txt"):
            draft.write(name, name)
        assert [change.path for change in draft.changes()] == ["/Project/DISK/a.txt", "/Project/disk/A.txt"]
        assert os.listdir(top) == []


@linux_only
def test_a_folder_that_is_mounted_twice_is_one_folder(tmp_path):
    project = plant(tmp_path / "project", {"plan.md": "the only copy", "home/note.txt": SECRET})
    again = tmp_path / "again"
    again.mkdir()
    if subprocess.run(["mount", "--bind", project, again], capture_output=True).returncode:
        needs("the right to mount")
    try:
        spaces = [es.AgentSpace("Project", directory=project), es.OrgSpace("Again", directory=again, writable=True)]
        files = es.SpaceRouter(layout_at(project / "home"), spaces=spaces)
        assert not files.exists("/Again/home/note.txt")
        with pytest.raises(es.InvalidPathError):
            files.move("/Project/plan.md", "/Again/plan.md", overwrite=True)
    finally:
        subprocess.run(["umount", again], check=True)


@linux_only
def test_a_kept_listing_ends_with_a_change_to_its_folder(tmp_path):
    """It serves disks with fine times, such as APFS. Here it is given one that tells case apart."""
    plant(tmp_path, {"A.txt": ""})
    time.sleep(0.03)
    folder = PathFolder.top(str(tmp_path), "")
    assert real_names._listing(folder) is real_names._listing(folder)
    (tmp_path / "A.txt").rename(tmp_path / "a.txt")
    assert real_names._listing(folder) == {"a.txt": ["a.txt"]}


@linux_only
def test_a_disk_that_tells_case_apart_is_asked_only_once(tmp_path, monkeypatch):
    volume = LocalVolume(plant(tmp_path, {"Docs/A.txt": ""}), locks=tmp_path / "locks", private=False)
    assert volume.real_key("Docs/A.txt") == "Docs/A.txt"
    with monkeypatch.context() as patch:
        for call in ("open", "stat", "lstat", "scandir"):
            patch.setattr(os, call, None)
        found = volume.real_key("Docs/b.txt")
    assert found == "Docs/b.txt"


@linux_only
def test_a_name_without_case_costs_no_listing(tmp_path, monkeypatch):
    folder = plant(tmp_path, {"10086/报告/a.txt": ""}) / "10086/报告"
    monkeypatch.setattr(os, "scandir", None)
    assert real_names.real_path(folder) == folder.resolve()
    assert real_names.listed_name(PathFolder.top(str(tmp_path), ""), "10086") == "10086"


@linux_only
def test_a_file_that_is_moved_aside_is_not_taken_for_a_long_name(tmp_path, monkeypatch):
    plant(tmp_path, {"a.txt": ""})
    before_next(monkeypatch, real_names, "_listing", lambda: (tmp_path / "a.txt").rename(tmp_path / "a.txt.bak"))
    assert real_names.listed_name(PathFolder.top(str(tmp_path), ""), "a.txt") is None


@linux_only
def test_a_disk_that_takes_no_temporary_file_can_still_be_read(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    project = plant(tmp_path / "project", {"报告": "只读"})
    files = mounted(layout_at(tmp_path / "home"), project)
    monkeypatch.setattr(os.path, "ismount", lambda path: True)
    monkeypatch.setattr(Folder, "create_file", refuse)
    assert files.read_bytes("报告").decode() == "只读"


@linux_only
def test_a_draft_outlasts_a_change_to_the_case_of_its_mount(project, tmp_path):
    def rename(old, new):
        project.with_name(old).rename(project.with_name("between")).rename(project.with_name(new))

    layout = layout_at(tmp_path / "home")
    mounted(layout, project).draft("draft").write("a.txt", "hours of work")
    rename("project", "Project")
    mounted(layout, project)
    rename("Project", "project")
    assert mounted(layout, project).draft("draft").read_text("a.txt") == "hours of work"
