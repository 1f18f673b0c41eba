"""Any run of edits, checkpoints, restores and prunes, against snapshots of the real tree."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from echo_storage import CheckpointStore, Layout
from tests.support import WINDOWS, possible, snapshot

ODD_NAMES = [" lead", "it's #1"] if WINDOWS else ["new\nline", "back\\slash", os.fsdecode(b"\xff\xfe")]
names = st.sampled_from(["a", "b", *ODD_NAMES, "中"])
keys = st.lists(names, min_size=1, max_size=3).map("/".join)


def outside_of(tree, paths):
    """A snapshot without some paths and what is below them."""
    return {key: value for key, value in tree.items() if not any(f"{key}/".startswith(path + "/") for path in paths)}


class Workspace(RuleBasedStateMachine):
    def __init__(self, root):
        super().__init__()
        self.root, self.taken = Path(tempfile.mkdtemp(dir=root)) / "work", {}
        self.root.mkdir()
        overrides = {"storage": {"fsync": False}, "checkpoint": {"max_snapshots_per_workspace": 4}}
        self.store = CheckpointStore(Layout(self.root.parent / "home", self.root, overrides=overrides))

    def vacate(self, key):
        """Make way for something new at `key`, whatever is there or above it."""
        path = self.root
        for name in key.split("/"):
            if path.is_symlink() or path.is_file():
                path.unlink()
            path.mkdir(exist_ok=True)
            path /= name
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        return path

    def pick(self, index):
        found = sorted(snapshot(self.root)) or [None]
        return found[index % len(found)]

    @initialize(files=st.lists(keys, max_size=6))
    def begin(self, files):
        for key in files:
            self.vacate(key).write_text(ascii(key))
        self.create()

    @rule(
        key=keys,
        what=st.sampled_from(possible("file", "file", "folder", "link", "nothing")),
        content=st.binary(max_size=3),
    )
    def replace(self, key, what, content):
        path = self.vacate(key)
        {
            "file": lambda: path.write_bytes(content),
            "folder": path.mkdir,
            "link": lambda: path.symlink_to(f"../{content.hex()}x"),
        }.get(what, int)()

    @rule(index=st.integers(0, 50), mode=st.sampled_from([None, 0o700, 0o755]))
    def edit_or_chmod(self, index, mode):
        if (key := self.pick(index)) and not (path := self.root / key).is_symlink():
            if mode:
                path.chmod(mode)
            elif path.is_file() and path.name != ".gitignore":
                path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))

    @rule(index=st.integers(0, 50), name=names)
    def rename(self, index, name):
        if key := self.pick(index):
            with contextlib.suppress(OSError):
                os.rename(self.root / key, self.root / name)

    @rule(
        folder=st.sampled_from(["", "a/"]), rules=st.lists(st.sampled_from(["a", "b/", "/b", "!a", "中"]), max_size=2)
    )
    def ignore(self, folder, rules):
        self.vacate(folder + ".gitignore").write_text("\n".join(rules), "utf-8")

    @rule()
    def create(self):
        self.taken[self.store.create().id] = snapshot(self.root)

    @rule(index=st.integers(0, 9), undo=st.booleans())
    def restore(self, index, undo):
        listed, before = self.store.list(), snapshot(self.root)
        target = listed[index % len(listed)]
        dry, result = self.store.restore(target, dry_run=True), self.store.restore(target)
        assert (dry.written, dry.removed, dry.kept) == (result.written, result.removed, result.kept)
        after, self.taken[result.undo.id] = snapshot(self.root), before
        exempt = [*target.skipped, *result.kept]
        assert outside_of(after, exempt) == outside_of(self.taken[target.id], exempt)
        left_out = [*target.skipped, *result.undo.skipped]
        assert before.items() - outside_of(before, left_out).items() <= after.items()
        assert all(any(f"{each}/".startswith(path + "/") for each in left_out) for path in result.kept)
        if undo:
            self.store.restore(result.undo)
            self.taken[self.store.list()[0].id] = after
            assert snapshot(self.root) == before

    @rule(index=st.integers(0, 9))
    def prune_or_delete(self, index):
        listed = self.store.list()
        if 0 < index < len(listed):
            self.store.delete(listed[index])
        assert self.store.prune().problems == () and len(self.store.list()) <= 4

    @invariant()
    def sound(self):
        assert self.store.verify() == []


def test_checkpoints_against_snapshots(tmp_path):
    run_state_machine_as_test(lambda: Workspace(tmp_path), settings=settings(stateful_step_count=20))
