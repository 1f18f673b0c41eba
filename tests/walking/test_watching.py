import mmap
import os
import shutil
import time

import pytest

from echo_storage import CheckpointStore
from echo_storage.volume.folder import Folder
from echo_storage.volume.nodes import LocalNode
from echo_storage.walking import watcher_of, watching
from tests.support import mounted, plant

pytest.importorskip("inotify_simple")


@pytest.fixture
def listed(project, monkeypatch):
    """The project's folders that are listed. They hold files that have settled."""
    plant(project, {"a/b/x.txt": "one\n", "a/y.txt": "two\n", "c/z.txt": "three\n"})
    time.sleep(0.03)
    keys = []
    scan = Folder.scan

    def noting(folder):
        path = os.readlink(f"/proc/self/fd/{folder.fd}")
        if path.startswith(str(project)):
            keys.append(os.path.relpath(path, project))
        return scan(folder)

    monkeypatch.setattr(Folder, "scan", noting)
    return keys


def changed(store, older, newer):
    return [change.path for change in store.diff(older, newer)]


def write_through_mmap(path):
    with path.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as memory:
        memory[:3] = b"new"


def test_a_checkpoint_lists_only_the_folders_whose_names_have_changed(on_disk, project, listed):
    store = CheckpointStore(on_disk())
    with on_disk().watching():
        first = store.create()
        plant(project, {"a/b/x.txt": "edited\n", "c/new.txt": "added\n"})
        listed.clear()
        second = store.create()
        assert listed == ["c"]
    assert changed(store, first, second) == ["a/b/x.txt", "c/new.txt"]


def test_a_grep_lists_no_folder_that_is_quiet(on_disk, project, listed):
    pytest.importorskip("numpy")
    files = mounted(on_disk(), project)
    files.index()
    with files.layout.watching():
        files.grep("three")
        listed.clear()
        assert len(files.grep("three").matches) == 1
        assert listed == []
    files.grep("three")
    assert sorted(listed) == [".", "a", "a/b", "c"]


def test_a_restore_sees_what_a_watcher_cannot(on_disk, project, listed):
    store = CheckpointStore(on_disk())
    with on_disk().watching():
        first = store.create()
        write_through_mmap(project / "a/b/x.txt")
        assert changed(store, first, store.create()) == []
        store.restore(first)
    assert (project / "a/b/x.txt").read_text() == "one\n"


def test_so_does_one_checkpoint_in_each_interval(on_disk, project, listed, monkeypatch):
    store = CheckpointStore(on_disk())
    with on_disk().watching():
        first = store.create()
        write_through_mmap(project / "a/b/x.txt")
        start = time.monotonic()
        monkeypatch.setattr(time, "monotonic", lambda: start + 3000)
        assert changed(store, first, store.create()) == []
        monkeypatch.setattr(time, "monotonic", lambda: start + 3601)
        assert changed(store, first, store.create()) == ["a/b/x.txt"]


def test_what_was_learned_while_watching_serves_afterwards(on_disk, project, listed, monkeypatch):
    store = CheckpointStore(on_disk(checkpoint={"max_snapshots_per_workspace": 1}))
    with on_disk().watching():
        store.create()
        store.create()
    monkeypatch.setattr(LocalNode, "head", lambda node, size: pytest.fail(f"{node.key} was read again."))
    store.create()


def test_a_network_disk_is_walked(on_disk, project, listed, monkeypatch):
    device = project.stat().st_dev
    line = f"36 35 {os.major(device)}:{os.minor(device)} / /mnt rw master:1 - nfs4 server:/export rw\n"
    monkeypatch.setattr(watching, "_mount_table", lambda: line)
    store = CheckpointStore(on_disk())
    with on_disk().watching():
        first = store.create()
        write_through_mmap(project / "a/b/x.txt")
        assert changed(store, first, store.create()) == ["a/b/x.txt"]


def test_blocks_nest_and_the_last_frees_the_descriptor(on_disk):
    layout = on_disk()
    descriptors = len(os.listdir("/proc/self/fd"))
    with layout.watching():
        with on_disk().watching():
            watcher = watcher_of(layout.home)
        assert watcher is not None
        assert watcher_of(layout.home) is watcher
    assert watcher_of(layout.home) is None
    assert len(os.listdir("/proc/self/fd")) <= descriptors
    assert not layout.home.exists()


def test_a_new_rule_reaches_the_quiet_folders_below_it(on_disk, project, listed):
    store = CheckpointStore(on_disk())
    with on_disk().watching():
        assert not store.create().skipped
        plant(project, {".gitignore": "x.txt\n"})
        assert list(store.create().skipped) == ["a/b/x.txt"]
        plant(project, {".gitignore": "\n"})
        assert not store.create().skipped


@pytest.mark.parametrize("link", ["c/link", "new/deep/link"])
@pytest.mark.parametrize("then", ["keep", "rename", "delete"])
def test_a_write_through_a_new_hard_link_reaches_the_older_name(on_disk, project, listed, link, then):
    store = CheckpointStore(on_disk())
    path = project / link
    with on_disk().watching():
        first = store.create()
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(project / "a/b/x.txt", path)
        path.write_text("edited\n")
        if then == "rename":
            path.rename(project / "c/renamed")
        if then == "delete":
            shutil.rmtree(project / link.partition("/")[0])
        assert "a/b/x.txt" in changed(store, first, store.create())


def test_our_own_writes_and_a_new_folder_cause_no_walk(on_disk, project, listed):
    store = CheckpointStore(on_disk())
    files = mounted(on_disk(), project)
    with on_disk().watching():
        store.create()
        files.write("c/z.txt", "once\n")
        files.write("c/z.txt", "twice\n")
        files.write("c/new/n.txt", "new\n")
        listed.clear()
        store.create()
        assert "a/b" not in listed
