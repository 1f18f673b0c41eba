"""What must change for one tree to become another. Nothing here touches a workspace."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from echo_storage.checkpoints.scan import BESIDE_SKIPPED, PROTECTED
from echo_storage.checkpoints.trees import MAX_DEPTH, Item, Tree, database_of
from echo_storage.errors import CorruptError
from echo_storage.volume import join

HOLDS_KEPT = "holds something that is kept"

Load = Callable[[str | None, str | None], list[Tree]]  # Two trees by their refs, less what they hold alike.


class Step(NamedTuple):
    """Turn `old` into `new`; None is absence. With `kept`, leave the path alone for that reason."""

    key: str
    old: Item | None
    new: Item | None
    kept: str = ""

    @property
    def rewinds_database(self) -> bool:
        return bool(self.old and self.new and self.old.kind == self.new.kind == "database")


def plan(load: Load, current: str, target: str, only: Collection[str] | None = None) -> list[Step]:
    """The steps in the order to take them. Equal subtrees are not entered."""
    return list(_folder(load, "", current, target, only))


def _folder(load: Load, key: str, old: str | None, new: str | None, only: Collection[str] | None) -> Iterator[Step]:
    if key.count("/") > MAX_DEPTH:
        raise CorruptError("A stored folder is nested deeper than any checkpoint's. Run verify().")
    current, target = load(old, new)
    # What goes comes first: a database's old side files, or a name that a case-blind disk takes for a new one.
    for name in sorted(current.keys() | target.keys(), key=lambda name: (name in target, name)):
        path = join(key, name)
        owners = (tree.get(database_of(name)) for tree in (current, target))
        if any(owner and owner.kind == "skipped" for owner in owners):
            # A log of another age would damage the database beside it.
            if only is None or path in only:
                yield Step(path, current.get(name), target.get(name), BESIDE_SKIPPED)
        elif only is None or path in only:
            yield from entry(load, path, current.get(name), target.get(name))
        elif any(each.startswith(path + "/") for each in only):
            yield from _on_the_way(load, path, current.get(name), target.get(name), only)


def entry(load: Load, key: str, old: Item | None, new: Item | None) -> Iterator[Step]:
    if old and old.kind == "skipped":
        if old.ref != PROTECTED or not (new and new.kind == "skipped"):
            yield Step(key, old, new, f"{old.ref}, so the undo checkpoint does not hold it")
    elif new and new.kind == "skipped":
        if old:
            yield Step(key, old, new, f"was left out of that checkpoint, as it {new.ref}")
    elif old and not new:
        inside = list(_folder(load, key, _inside(old), None, None))
        yield from inside
        yield Step(key, old, None, HOLDS_KEPT if any(step.kept for step in inside) else "")
    elif old and new and old != new and not _changes_in_place(old, new):
        yield from (going := list(entry(load, key, old, None)))
        if not going[-1].kept:
            yield from entry(load, key, None, new)
    elif new and old != new:
        if not (old and new.kind == "folder" and old.mode == new.mode):
            yield Step(key, old, new)
        yield from _folder(load, key, _inside(old), _inside(new), None)


def _on_the_way(load: Load, key: str, old: Item | None, new: Item | None, only: Collection[str]) -> Iterator[Step]:
    """A folder above a chosen path. It is made if it is needed, and otherwise left as it is."""
    inside = list(_folder(load, key, _inside(old), _inside(new), only))
    if any(item and item.kind == "skipped" for item in (old, new)):
        yield from entry(load, key, old, new)
        return
    if inside and new and new.kind == "folder" and not (old and old.kind == "folder"):
        yield from entry(load, key, old, None)
        yield Step(key, None, new)
    yield from inside


def _changes_in_place(old: Item, new: Item) -> bool:
    return old.kind == new.kind != "link" or {old.kind, new.kind} == {"file", "large"}


def _inside(item: Item | None) -> str | None:
    return item.ref if item and item.kind == "folder" else None
