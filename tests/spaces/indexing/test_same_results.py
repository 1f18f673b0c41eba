"""Random changes, from inside the library and outside: an index and a watcher never change a result."""

import contextlib
import errno
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from echo_storage import AgentSpace, CheckpointStore, Layout, SpaceRouter, StorageError
from echo_storage.checkpoints.catalog import Catalog
from echo_storage.spaces.indexing.inventory import inventory_of, searched_files
from echo_storage.spaces.sets.draft_view import DraftWalk
from echo_storage.volume import join
from tests.support import HAS_GIT, WINDOWS, needs_inotify

pytest.importorskip("numpy")

# Of one length in bytes, so that one can take another's place without a change of size.
WORDS = ["kestrels", "\N{KELVIN SIGN}estre", "keſtrel", "KESTRELS", "straße.", "STRASSE.", "年假 .", "ΣΟΦΟ", "σοφο"]
SEARCHES = [
    ("kestre", {}),
    ("kestre", {"ignore_case": True}),
    ("(?i)σοφο|straße", {}),
    ("年假", {"literal": True}),
    ("KESTRELS|STRASSE", {"glob": "*.txt"}),
    ("kestre|年假", {"limit": 2}),
]
FOLDERS = ["", "a", "a/b", "a/b/c", "d", "d/b", "e"]
NAMES = ["x.txt", "y.log", "z.md"]
RULES = ["", "*.log\n", "b/\n", "*.txt\n!x.txt\n", "*\n", "/z.md\nc\n"]
STEPS = 150 if os.environ.get("HYPOTHESIS_PROFILE") == "deep" else 20


class World:
    """One folder, seen from a home that indexes and watches, and from one that does neither."""

    def __init__(self, tmp_path, seed):
        self.random = random.Random(seed)
        self.root = tmp_path / "project"
        self.outside = tmp_path / "outside"
        self.root.mkdir()
        self.layout = Layout(tmp_path / "fast", self.root, overrides={"storage": {"fsync": False}})
        plain = Layout(tmp_path / "plain", self.root, overrides={"storage": {"fsync": False}})
        self.files = SpaceRouter(self.layout, spaces=[AgentSpace(directory=self.root)])
        self.plain_files = SpaceRouter(plain, spaces=[AgentSpace(directory=self.root)])
        self.store = CheckpointStore(self.layout)
        self.plain_store = CheckpointStore(plain)
        self.git("init", "-q")
        for folder in FOLDERS:
            for name in NAMES:
                (self.root / folder).mkdir(exist_ok=True)
                (self.root / folder / name).write_bytes(self.text().encode())

    def git(self, *arguments):
        if HAS_GIT:
            subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, check=False)

    def text(self):
        return self.random.choice(WORDS) + "\n"

    def folder(self):
        return self.root / self.random.choice(FOLDERS)

    def file(self):
        return self.folder() / self.random.choice(NAMES)

    def virtual(self, path):
        return f"/Workspace/{path.relative_to(self.root).as_posix()}"

    def change_write(self):
        path = self.file()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.text().encode(self.random.choice(["utf-8", "utf-8", "utf-16", "gb18030"])))

    def change_keeping_size_and_time(self):
        path = self.file()
        before = path.stat()
        with path.open("r+b") as stream:
            stream.write(self.text().encode()[: before.st_size])
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def change_to_binary(self):
        self.file().write_bytes(bytes(range(256)))

    def change_to_link(self):
        path = self.file()
        path.unlink()
        path.symlink_to("nowhere")

    def change_hard_link(self):
        source = self.file()
        target = self.file()
        target.unlink(missing_ok=True)
        os.link(source, target)
        self.check()
        target.write_bytes(self.text().encode())

    def change_delete(self):
        self.file().unlink()

    def change_mode(self):
        self.file().chmod(self.random.choice([0o600, 0o755]))

    def change_rename_folder(self):
        source = self.folder()
        if source != self.root:
            source.rename(self.folder())

    def change_swap_folders(self):
        (self.root / "a").rename(self.outside)
        with contextlib.suppress(OSError):
            (self.root / "d").rename(self.root / "a")
        self.outside.rename(self.root / "d")

    def change_remove_folder(self):
        if (folder := self.folder()) != self.root:
            shutil.rmtree(folder)

    def change_replace_root(self):
        self.root.rename(self.outside)
        shutil.copytree(self.outside, self.root, symlinks=True)
        shutil.rmtree(self.outside)
        self.change_write()

    def change_ignore_file(self):
        (self.folder() / ".gitignore").write_text(self.random.choice(RULES))

    def change_git_excludes(self):
        (self.root / ".git/info").mkdir(exist_ok=True)
        (self.root / ".git/info/exclude").write_text(self.random.choice(RULES))

    def change_what_git_tracks(self):
        self.git(*self.random.choice([["add", "-f"], ["rm", "-rf", "--cached"]]), str(self.folder()))

    def change_through_library(self):
        self.files.write(self.virtual(self.file()), self.text())

    def change_move_through_library(self):
        self.files.move(self.virtual(self.folder()), self.virtual(self.folder()))

    def change_in_forked_child(self):
        """The child searches too, which must not use up the events that its parent has yet to read."""
        self.change_write()
        if (child := os.fork()) == 0:
            status = 1
            try:
                self.check_grep()
                status = 0
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0

    def change_after_overflow(self):
        """The queue is filled from one folder, so that the events of the change itself are dropped."""
        room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
        paths = [self.root / "noise1", self.root / "noise2"]
        for path in paths:
            path.touch()
        for turn in range(min(room, 100_000) + 1):
            os.utime(paths[turn % 2])
        self.change_write()

    def check_grep(self):
        start = self.random.choice([self.root, self.root, self.folder()])
        path = self.virtual(start) if start != self.root and start.is_dir() else "/"
        for pattern, options in SEARCHES:
            assert self.files.grep(pattern, path, **options) == self.plain_files.grep(pattern, path, **options)

    def check(self):
        self.check_grep()
        checkpoint = self.store.create()
        shutil.rmtree(self.plain_store._layout.home, ignore_errors=True)
        fresh = self.plain_store.create()
        assert checkpoint.skipped == fresh.skipped
        assert tree_of(self.store, checkpoint) == tree_of(self.plain_store, fresh)


def tree_of(store, checkpoint):
    return Catalog(store._volume).read(checkpoint.id).files


def run_out_of_watches(monkeypatch, most):
    import inotify_simple

    add_watch = inotify_simple.INotify.add_watch

    def limited(self, path, mask):
        descriptor = add_watch(self, path, mask)
        if descriptor % most == 0:
            self.rm_watch(descriptor)
            raise OSError(errno.ENOSPC, "No space left on device")
        return descriptor

    monkeypatch.setattr(inotify_simple.INotify, "add_watch", limited)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    ("seed", "watches"),
    [(1, "none"), pytest.param(2, "enough", marks=needs_inotify), pytest.param(4, "too few", marks=needs_inotify)],
)
def test_grep_and_checkpoints_give_the_same_after_any_change(tmp_path, monkeypatch, seed, watches):
    world = World(tmp_path, seed)
    if watches == "too few":
        run_out_of_watches(monkeypatch, 3)
    changes = [getattr(world, name) for name in dir(world) if name.startswith("change_")]
    if WINDOWS:
        changes.remove(world.change_in_forked_child)
    # Each kind at least once.
    changes += world.random.choices(
        [each for each in changes if each != world.change_after_overflow], k=STEPS - len(changes)
    )
    world.random.shuffle(changes)
    world.files.index()
    with contextlib.nullcontext() if watches == "none" else world.layout.watching():
        world.check()
        for change in changes:
            with contextlib.suppress(OSError, StorageError):  # What it chose may not be there.
                change()
            world.check()
            # Once the files have settled they are indexed, and their folders passed over.
            time.sleep(0.025)
            world.check_grep()
    assert not (tmp_path / "plain/data/indexes").exists()
    assert list((tmp_path / "fast/data/indexes").rglob("grep-*"))


def random_draft_change(world):
    file = world.virtual(world.file())
    folder = world.virtual(world.root / world.random.choice(FOLDERS[1:]))
    other_folder = world.virtual(world.root / world.random.choice([*FOLDERS[1:], "new/deep"]))
    text = world.text()
    return world.random.choice(
        [
            *[lambda draft: draft.write(file, text)] * 4,
            lambda draft: draft.write(f"{other_folder}/new.log", text),
            lambda draft: draft.write(folder, text),
            lambda draft: draft.delete(file),
            lambda draft: draft.delete(folder, recursive=True),
            lambda draft: draft.move(folder, other_folder),
        ]
    )


@pytest.mark.parametrize("seed", range(STEPS // 10))
def test_grep_through_drafts_gives_the_same_with_an_index(tmp_path, seed):
    world = World(tmp_path, seed)
    (world.root / "d/.gitignore").write_text("*.log\n")
    world.files.index()
    live_changes = [
        world.change_write,
        world.change_to_link,
        world.change_ignore_file,
        world.change_remove_folder,
        world.change_swap_folders,
    ]
    with world.layout.watching():
        for depth in range(2):
            world.files = world.files.draft(f"depth {depth}")
            world.plain_files = world.plain_files.draft(f"depth {depth}")
            for _ in range(8):
                change = random_draft_change(world)
                for draft in (world.files, world.plain_files):
                    with contextlib.suppress(StorageError):
                        change(draft)
                with contextlib.suppress(OSError):
                    world.random.choice(live_changes)()
                time.sleep(0.025)
                assert world.files.grep("kestre|年假|σοφο") == world.plain_files.grep("kestre|年假|σοφο")
                assert searched_keys(world.files, "") == walked_keys(world.files, "")
                assert searched_keys(world.files, "a/b") == walked_keys(world.files, "a/b")


def searched_keys(files, top):
    [space] = files._routes.spaces
    with contextlib.suppress(StorageError):
        return {join(folder, name) for folder, names in inventory_of(space, top).folders.items() for name in names}


def walked_keys(files, top):
    [space] = files._routes.spaces
    with contextlib.suppress(StorageError):
        return {node.key for node in searched_files(space, top)}


def test_a_draft_has_its_own_ignore_rules_and_does_not_walk_for_an_edit(tmp_path, monkeypatch):
    world = World(tmp_path, 0)
    world.files.index()
    draft = world.files.draft("edits")
    draft.write("a/b/y.log", "albatross")
    draft.write("d/y.log", "albatross")
    with monkeypatch.context() as patch:
        patch.delattr(DraftWalk, "nodes")
        assert len(draft.grep("albatross").matches) == 2
    draft.write("a/.gitignore", "*.log\n")
    assert [match.path for match in draft.grep("albatross").matches] == ["/Workspace/d/y.log"]
