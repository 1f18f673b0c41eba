"""What must change for one tree to become another. Nothing here touches a workspace."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.databases import ECHO_AGENTS
from echo_storage.checkpoints.objects import Objects
from echo_storage.checkpoints.scan import BESIDE_SKIPPED, PROTECTED
from echo_storage.checkpoints.trees import MAX_DEPTH, Item, Tree, database_of, kind_of
from echo_storage.errors import CorruptError
from echo_storage.volume import join

HOLDS_KEPT = "holds something that is kept"


class Step(NamedTuple):
    """Turn `old` into `new`; None is absence. With `kept`, leave the path alone for that reason."""

    key: str
    old: Item | None
    new: Item | None
    kept: str = ""

    @property
    def rewinds_database(self) -> bool:
        return kind_of(self.old) == kind_of(self.new) == "database"

    @property
    def stays_a_folder(self) -> bool:
        return kind_of(self.old) == kind_of(self.new) == "folder"


class Planner:
    """Gives steps in the order to take them. Equal subtrees are not entered.

    `is_echo_agents` is asked about the key of each database that would be changed.
    """

    def __init__(self, objects: Objects, is_echo_agents: Callable[[str], bool] = lambda key: False) -> None:
        self._objects = objects
        self._is_echo_agents = is_echo_agents

    def for_trees(self, old_ref: str, new_ref: str, only: Collection[str] | None = None) -> list[Step]:
        """The steps from one tree to another, or for `only` some paths and all that is below them."""
        return list(self._inside("", old_ref, new_ref, only))

    def for_item(self, key: str, old: Item | None, new: Item | None) -> Iterator[Step]:
        """The steps for one path and all that is below it."""
        if old and old.kind == "skipped":
            if not (old.ref == PROTECTED and kind_of(new) == "skipped"):  # Every restore would list `.git`.
                yield Step(key, old, new, f"{old.ref}, so the undo checkpoint does not hold it")
        elif new and new.kind == "skipped":
            if old:
                yield Step(key, old, new, f"was left out of that checkpoint, as it {new.ref}")
        elif old == new:
            return
        elif kind_of(old) == "database" and self._is_echo_agents(key):
            yield Step(key, old, new, ECHO_AGENTS)
        elif new is None:
            yield from self._removal(key, old)
        elif old is None or _changes_in_place(old, new):
            yield from self._writing(key, old, new)
        else:
            removal = self._removal(key, old)
            yield from removal
            if not any(step.kept for step in removal):
                yield from self._writing(key, None, new)

    def _removal(self, key: str, old: Item | None) -> list[Step]:
        """A folder is emptied first, and stays if anything in it does."""
        inside = list(self._inside(key, _tree_ref(old), None))
        kept = HOLDS_KEPT if any(step.kept for step in inside) else ""
        return [*inside, Step(key, old, None, kept)]

    def _writing(self, key: str, old: Item | None, new: Item) -> Iterator[Step]:
        """A folder is made before it is filled. One that is there needs a step only for its mode."""
        if new.kind != "folder" or old is None or old.mode != new.mode:
            yield Step(key, old, new)
        yield from self._inside(key, _tree_ref(old), _tree_ref(new))

    def _inside(
        self, folder: str, old_ref: str | None, new_ref: str | None, only: Collection[str] | None = None
    ) -> Iterator[Step]:
        if folder.count("/") > MAX_DEPTH:
            raise CorruptError("A stored folder is nested deeper than any checkpoint's. Run verify().")
        old_tree, new_tree = trees.load_differences(self._objects, old_ref, new_ref)
        # What goes comes first: a database's old side files, or a name that a case-blind disk takes for a new one.
        for name in [*sorted(old_tree.keys() - new_tree.keys()), *sorted(new_tree)]:
            key = join(folder, name)
            old = old_tree.get(name)
            new = new_tree.get(name)
            is_chosen = only is None or key in only
            if reason := self._why_side_file_stays(folder, name, old_tree, new_tree):
                if is_chosen:
                    yield Step(key, old, new, reason)
            elif is_chosen:
                yield from self.for_item(key, old, new)
            elif only and any(path.startswith(key + "/") for path in only):
                yield from self._above_chosen(key, old, new, only)

    def _why_side_file_stays(self, folder: str, name: str, old_tree: Tree, new_tree: Tree) -> str | None:
        """A database that stays as it is would be damaged by a log or a journal of another age."""
        database = database_of(name)
        if not database:
            return None
        if _was_never_judged(name, old_tree, new_tree) or _was_never_judged(name, new_tree, old_tree):
            return BESIDE_SKIPPED
        if kind_of(old_tree.get(database)) == "database" and self._is_echo_agents(join(folder, database)):
            return "belongs to Echo Agent's database"
        return None

    def _above_chosen(self, key: str, old: Item | None, new: Item | None, only: Collection[str]) -> Iterator[Step]:
        """A folder above a chosen path. It is made if it is needed, and otherwise left as it is."""
        if "skipped" in (kind_of(old), kind_of(new)):
            yield from self.for_item(key, old, new)
            return
        inside = list(self._inside(key, _tree_ref(old), _tree_ref(new), only))
        if inside and kind_of(new) == "folder" and kind_of(old) != "folder":
            removal = list(self.for_item(key, old, None))
            yield from removal
            if any(step.kept for step in removal):
                return
            yield Step(key, None, new)
        yield from inside


def _was_never_judged(name: str, tree: Tree, other: Tree) -> bool:
    """Whether `name`, which only the `other` tree has, may be a side file of something that only `tree` leaves out.

    A scan that meets such a name beside something that it leaves out judges for itself whether it is a side file.
    """
    database = database_of(name)
    if name in tree or kind_of(tree.get(database)) != "skipped":
        return False
    return other[name].kind != "folder" and kind_of(other.get(database)) not in ("skipped", "folder")


def _changes_in_place(old: Item, new: Item) -> bool:
    """Whether `new` can take the place of `old` without that being removed first."""
    if old.kind == new.kind:
        return old.kind != "link"
    return {old.kind, new.kind} == {"file", "large"}


def _tree_ref(item: Item | None) -> str | None:
    return item.ref if item and item.kind == "folder" else None
