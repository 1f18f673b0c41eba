"""What differs between a checkpoint and another, or the workspace as it is now."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.plan import Planner
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.scan import PROTECTED
from echo_storage.checkpoints.trees import Item, kind_of
from echo_storage.errors import AccessDeniedError, CorruptError, NotFoundError
from echo_storage.text.diffing import MAX_PATCH_BYTES, Change, Content, compare, describe_file, status_of, summary_note
from echo_storage.volume import LocalVolume, join

_UNREAD = ""  # The ref of something in the workspace whose content was not needed. It equals no stored ref.


class _Difference(NamedTuple):
    key: str
    old: Item | None
    new: Item | None


class Differ:
    """Compares two trees. If the newer is a dry scan, its content is not stored, and is read from the `workspace`."""

    def __init__(self, repository: Repository, encodings: Sequence[str], workspace: LocalVolume | None = None) -> None:
        self._repository = repository
        self._objects = repository.objects
        self._encodings = encodings
        self._workspace = workspace

    def changes(self, old_ref: str, new_ref: str) -> list[Change]:
        """Sorted by path."""
        by_key: dict[str, _Difference] = {}
        for difference in self._differences(old_ref, new_ref):
            if removal := by_key.get(difference.key):  # A plan replaces one kind by another in two steps.
                difference = difference._replace(old=removal.old)
            by_key[difference.key] = difference
        return [self._change(by_key[key]) for key in sorted(by_key)]

    def _differences(self, old_ref: str, new_ref: str) -> Iterator[_Difference]:
        """What a checkpoint left out cannot be compared. What the scan left out can, since it is on disk."""
        for step in Planner(self._objects).for_trees(old_ref, new_ref):
            if kind_of(step.old) == "skipped":
                continue
            if step.new is None or step.new.kind != "skipped":
                yield _Difference(step.key, step.old, step.new)
            elif self._workspace and step.old and step.new.ref != PROTECTED:
                yield from self._left_out_now(self._workspace, step.key, step.old)

    def _left_out_now(self, workspace: LocalVolume, key: str, old: Item) -> Iterator[_Difference]:
        """Look at a path that the checkpoint holds and the scan left out. In a folder, only at what is held."""
        try:
            new = self._look_at(workspace, key, old)
        except AccessDeniedError:
            return
        except NotFoundError:
            new = None
        if old.kind != "folder":
            if new != old:
                yield _Difference(key, old, new)
        elif new is None or new.kind != "folder":
            for step in Planner(self._objects).for_item(key, old, None):
                if kind_of(step.old) != "skipped":
                    yield _Difference(step.key, step.old, new if step.key == key else None)
        else:
            if new.mode != old.mode:
                yield _Difference(key, old, new)
            for name, inner in trees.load_tree(self._objects, old.ref).items():
                if inner.kind != "skipped":
                    yield from self._left_out_now(workspace, join(key, name), inner)

    def _look_at(self, workspace: LocalVolume, key: str, old: Item) -> Item | None:
        """What is at `key`, read only as far as it takes to tell it from `old`: it may have grown to any size."""
        entry = workspace.stat(key)
        if entry is None:
            return None
        if entry.kind == "link":
            return Item("link", 0, 0, workspace.read_link(key))
        mode = workspace.mode(key)
        if entry.kind != "file":
            return Item(entry.kind, mode, 0, _UNREAD)
        if old.kind == "database" and entry.size <= old.size:
            with contextlib.suppress(CorruptError):  # Then it is a plain file now.
                return self._repository.databases.take(workspace, key, old).item
        with workspace.open(key) as stream:
            item = trees.store_file(trees.digest_only, stream, mode, max_bytes=old.size)
        return item or Item("file", mode, entry.size, _UNREAD)

    def _change(self, difference: _Difference) -> Change:
        key, old, new = difference
        if note := _note(old, new):
            return Change(key, status_of(existed=old is not None, exists=new is not None), note)
        return compare(key, self._content(key, old, None), self._content(key, new, self._workspace), self._encodings)

    def _content(self, key: str, item: Item | None, workspace: LocalVolume | None) -> Content | None:
        if item is None:
            return None
        if workspace:
            return Content(item.size, lambda: workspace.read(key, size=MAX_PATCH_BYTES))
        return Content(item.size, lambda: b"".join(trees.content(self._objects, item)))


def _note(old: Item | None, new: Item | None) -> str | None:
    """What to say in place of a patch, unless the bytes of ordinary files are what differs."""
    if old and new and (old.same_content(new) or old.kind == new.kind == "folder"):
        return f"Mode {old.mode:o} became {new.mode:o}.\n"
    if {kind_of(old), kind_of(new)} <= {"file", "large", None}:
        return None
    return summary_note(_describe(old), _describe(new))


def _describe(item: Item | None) -> str:
    if item is None:
        return describe_file(None)
    match item.kind:
        case "folder":
            return "a folder"
        case "link":
            return f"a link to {item.ref}"
        case "database":
            return f"a database of {item.size:,} bytes"
        case "other":
            return "a special file"
    return describe_file(item.size)
