"""Whole or absent: at every point of every operation, in every state that a disk may be left in."""

import os
import re
import sys
from pathlib import Path

import pytest

import echo_storage
from echo_storage import StorageError
from tests.promises.disk import Recording, Sync
from tests.promises.operations import OPERATIONS, is_between, layout_at, prepared
from tests.support import mounted, plant

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The model of the disk needs O_PATH.")


class Trial:
    def __init__(self, name, root, monkeypatch):
        monkeypatch.setattr(os, "fsync", lambda fd: None)
        self._operation, self._root = prepared(name, root), root
        self._before = self._operation.see(layout_at(root))
        self.disk = Recording(root)
        self.disk.record(monkeypatch, lambda: self._operation.run(layout_at(root)))
        self._after, self.seen = self._operation.see(layout_at(root)), {}
        assert name == "rotation" or self._after != self._before

    def fault(self, without=()):
        """What is wrong with the first bad state, if there is one."""
        for tree, returned in self.disk.states(without):
            if tree not in self.seen:
                self.seen[tree] = self._open(tree)
            if not isinstance(seen := self.seen[tree], dict) or not is_between(seen, self._before, self._after):
                return seen, tree
            if returned and seen != self._after and not self._operation.may_be_undone:
                return "What was acknowledged is lost", seen
        return None

    def _open(self, tree):
        self.disk.build(tree)
        try:
            seen = self._operation.see(layout_at(self._root))
            if seen != self._after:  # Then doing it again must finish it, unaided.
                self._operation.again(layout_at(self._root))
                assert self._operation.see(layout_at(self._root)) == self._after
        except (AssertionError, StorageError) as error:
            return error
        return seen


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_power_cut_at_any_point(name, tmp_path, monkeypatch, record_property):
    trial = Trial(name, tmp_path / "disk", monkeypatch)
    assert trial.fault() is None
    record_property("crash states", len(trial.seen))


def test_whatever_is_left_of_an_index_changes_no_result(on_disk, project, monkeypatch):
    """Only the indexes are rebuilt for each state. The files stay, so that an index still counts as theirs."""
    plant(project, {f"{number}.txt": f"word{number} is kept here\n" for number in range(3)})
    indexes = on_disk().data_dir / "indexes"
    indexes.mkdir(parents=True)
    disk = Recording(indexes)
    disk.record(monkeypatch, mounted(on_disk(), project).index)
    assert list(indexes.rglob("grep-*")) and list(indexes.rglob("passages-*"))
    for tree in dict.fromkeys(tree for tree, _ in disk.states()):
        disk.build(tree)
        files = mounted(on_disk(), project)
        assert len(files.grep("kept here").matches) == 3
        assert [hit.path for hit in files.search("word1")] == ["/Project/1.txt"]


def test_every_sync_in_the_source_is_needed(tmp_path, monkeypatch):
    left = {
        f"{path.name}:{number}"
        for path in Path(echo_storage.__file__).parent.rglob("*.py")
        # The model does not see a backup's swap of two folders. tests/backups interrupts it at every rename instead.
        if path.parent.name != "backups"
        for number, line in enumerate(path.read_text().split("\n"), 1)
        if re.fullmatch(r"\s+(flush\(fd\)|\w+\.sync\(\))", line)
        and path.name != "portable.py"  # It only passes the call on.
    }
    assert len(left) > 8
    for name in ("first write", "edit", "move", "delete", "delete a folder", "audit", "recorded write", "restore"):
        trial = Trial(name, tmp_path / name, monkeypatch)
        syncs = {index: event.site for index, event in enumerate(trial.disk.events) if isinstance(event, Sync)}
        left -= {
            site
            for site in left.intersection(syncs.values())
            if trial.fault(without={index for index in syncs if syncs[index] == site})
        }
    assert left == set()
