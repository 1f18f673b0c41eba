"""The public face of a change set."""

import logging
import os
from collections.abc import Iterable, Sequence

from echo_storage.display import Shown, Table
from echo_storage.errors import AccessDeniedError, ConflictError, CorruptError, NotFoundError, require_text
from echo_storage.layout import shared_volume
from echo_storage.spaces.applied import Applied
from echo_storage.spaces.folders import sets_folder
from echo_storage.spaces.keys import is_within_in_any_form
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.router import SpaceRouter
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.routing import Routes
from echo_storage.spaces.sets.contents import Contents
from echo_storage.spaces.sets.model import SetKind, SetState
from echo_storage.spaces.sets.open_set import OpenSet, revision_of
from echo_storage.spaces.sets.patches import describe
from echo_storage.spaces.sets.spans import Slot
from echo_storage.spaces.sets.spellings import spellings_of
from echo_storage.spaces.sets.stored import SetKey, StoredSet, nested_sets
from echo_storage.spaces.space import FormatCheck
from echo_storage.text.diffing import Changes
from echo_storage.units import utc

log = logging.getLogger("echo_storage")

Chosen = VirtualPath | Iterable[VirtualPath] | None


class SetChanges(Changes):
    """What `ChangeSet.changes` returns: a list of `Change`, sorted by path. A notebook shows it as a coloured diff.

    Attributes:
        revision: Stands for exactly these changes. Give it to `commit` as `if_revision`.
    """

    revision: str


class ChangeSet(SpaceRouter):
    """A recording or a draft, as `SpaceRouter.record` and `SpaceRouter.draft` return it.

    It is a router over the same spaces, so every tool and adapter takes one. Only a set that is still a recording or
    a draft takes writes: any other raises `AccessDeniedError`. Any call raises `CorruptError` if the set's record is
    damaged, and first rolls back a commit or an undo whose process was killed.
    """

    def __init__(self, parent: RouterBase, stored: StoredSet) -> None:
        self._layout = parent.layout
        self._agent = parent.agent
        self._user = parent.user
        self._embed = parent._embed
        outer = parent._set if isinstance(parent, ChangeSet) else None
        self._set: OpenSet = OpenSet(stored, parent._routes.spaces, outer)
        self._routes = Routes(self._set.spaces)
        self._name = self._set.settled().name

    def __repr__(self) -> str:
        return f"ChangeSet({self.name!r}, agent={self.agent!r}, user={self.user!r})"

    @property
    def name(self) -> str:
        """The name by which the same agent and user open this set again."""
        return self._name

    @property
    def state(self) -> SetState:
        """`"recording"`, `"draft"`, `"committed"`, `"discarded"` or `"undone"`, whichever process changed it last."""
        return self._set.settled().state

    def changes(self) -> SetChanges:
        """Show the set's net effect on files: what a draft would commit, or what an undo would take back.

        Returns:
            A `Change` for each file, sorted by path. A document's patch compares its text.

        Raises:
            AccessDeniedError: The set has since changed a space that this router does not have.
        """
        model = self._set.settled()
        with self._set.stored.lock:
            changed = model.drafted() if model.state == "draft" else model.net_landed()
        described = describe(changed, self._set.below, Contents(self._set.stored))
        changes = SetChanges(sorted(described, key=lambda change: change.path))
        changes.revision = revision_of(changed)
        return changes

    def commit(self, paths: Chosen = None, *, force: bool = False, if_revision: str | None = None) -> Applied:
        """Make a draft's changes live or, for a nested draft, make them its parent's. All land, or none.

        Where someone else has changed a text file too, the two changes are merged by lines.

        Args:
            paths: Commit only these files and folders. The set stays a draft until no change is left.
            force: Let the draft win where changes cannot be merged. What it replaces goes to history.
            if_revision: Commit only if the draft is still as it was in the `changes()` that had this `revision`.

        Returns:
            The files that were written, removed and merged. A repeated commit has none.

        Raises:
            ConflictError: Changes overlap or are to a document or a binary file, and its `paths` names each such
                file. Or the draft has changed since `if_revision`, or the set is not a draft.
            AccessDeniedError: A space is read-only for this router.
            LimitError: A space would pass its quota.
            NotFoundError: One of `paths` names nothing, or the draft has expired.
        """
        return self._set.commit(self._slots(paths), force=force, if_revision=if_revision)

    def discard(self) -> None:
        """Drop all that a draft has not committed, with the sets that are nested in it. A repeat does nothing.

        Raises:
            ConflictError: The set is not a draft.
        """
        self._set.discard()

    def undo(self, paths: Chosen = None, *, force: bool = False) -> Applied:
        """Take back the changes of a recording or a committed draft, and no one else's. All go, or none.

        Where someone else has changed a text file since, their lines stay.

        Args:
            paths: Take back only these files and folders. The state stays until no change is left.
            force: Let the undo win where changes cannot be merged. What it replaces goes to history.

        Returns:
            The files that were written, removed and merged. A repeated undo has none.

        Raises:
            ConflictError: Changes overlap or are to a document or a binary file, and its `paths` names each such
                file. Or the set is a draft that has not been committed.
            NotFoundError: An earlier version has expired or was purged, or one of `paths` names nothing.
            AccessDeniedError: A space is read-only for this router.
            LimitError: A space would pass its quota.
        """
        return self._set.undo(self._slots(paths), force=force)

    def redo(self, *, force: bool = False) -> Applied:
        """Take back every undo of this set, and return it to the state that it had before.

        Args:
            force: Let the redo win where changes cannot be merged. What it replaces goes to history.

        Returns:
            The files that were written, removed and merged. If nothing is undone, there are none.

        Raises:
            ConflictError: Changes cannot be merged, and its `paths` names each such file. Or the set is a draft
                that has not been committed.
            NotFoundError: What the undo replaced has expired or was purged.
            AccessDeniedError: A space is read-only for this router.
            LimitError: A space would pass its quota.
        """
        return self._set.redo(force=force)

    def _slots(self, paths: Chosen) -> list[Slot] | None:
        if paths is None:
            return None
        is_one = isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable)
        given: list[VirtualPath] = [paths] if is_one else list(paths)  # type: ignore[list-item, arg-type]
        slots = []
        for path in given:
            place = self._routes.find(path)
            if place is None:
                return None
            space, key = place
            with self._set.stored.lock:
                touched = self._set.stored.current().keys(space.address)
            spellings = spellings_of(space.files, key, touched)
            is_touched = any(is_within_in_any_form(each, folder) for each in touched for folder in spellings)
            if not is_touched and not self.exists(place.path):
                raise NotFoundError(f"{place.path} does not exist, and is not among this set's changes.")
            slots += [Slot(space.address, each) for each in spellings]
        return slots


class ChangeSets(list[ChangeSet], Shown):
    def _table(self) -> Table:
        rows = [(each.name, each.state, utc(each._set.stored.current().created_ns / 1e9)) for each in self]
        return Table(("Name", "State", "Created"), rows)


def open_change_set(parent: RouterBase, name: str, kind: SetKind) -> ChangeSet:
    stored = StoredSet(parent.layout, _key_of(parent).nested(require_text("The name", name)), name)
    format_check = FormatCheck(shared_volume(parent.layout, parent.layout.spaces_dir))
    format_check.before_reading()
    if not stored.current().exists:
        if isinstance(parent, ChangeSet):
            parent._set.prepare_to_nest()
        format_check.before_writing()
        stored.create(name, kind)
    found = stored.current().kind
    if found != kind:
        raise ConflictError(f"{stored.title} is a {found}. Open it as one, or choose another name.")
    return ChangeSet(parent, stored)


def list_change_sets(parent: RouterBase) -> Sequence[ChangeSet]:
    created = {}
    for stored in nested_sets(parent.layout, _key_of(parent)):
        try:
            if stored.current().exists:
                created[ChangeSet(parent, stored)] = stored.current().created_ns
        except AccessDeniedError:
            continue  # It belongs to a router with other spaces.
        except CorruptError as error:
            log.warning("%s", error)
    return ChangeSets(sorted(created, key=created.__getitem__, reverse=True))


def _key_of(router: RouterBase) -> SetKey:
    if isinstance(router, ChangeSet):
        return router._set.stored.key
    return SetKey(sets_folder(router.agent, router.user))
