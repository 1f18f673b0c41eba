"""A set that is open over some spaces: which call fits which state, and what each call wants changed."""

import contextlib
import logging
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from echo_storage.errors import AccessDeniedError, BusyError, ConflictError, CorruptError, NotFoundError, StorageError
from echo_storage.names import digest
from echo_storage.spaces.applied import Applied
from echo_storage.spaces.keys import folders_above, is_within_in_any_form
from echo_storage.spaces.locating import Opener
from echo_storage.spaces.sets import layers
from echo_storage.spaces.sets.contents import Contents
from echo_storage.spaces.sets.journal import Event
from echo_storage.spaces.sets.landing import Job, Overtaken
from echo_storage.spaces.sets.model import Model
from echo_storage.spaces.sets.spans import Slot, backwards, net
from echo_storage.spaces.sets.spellings import Wanted
from echo_storage.spaces.sets.stored import StoredSet, nested_sets
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import is_folder

log = logging.getLogger("echo_storage")

_TRIES = 20
_LONGEST_PAUSE_SECONDS = 0.05

# Given the model, what a call wants changed. None if it has been done already.
_Wish = Callable[[Model], Wanted | None]


class OpenSet:
    """`below` are the spaces that it lies on: the live ones, or those of its `parent`."""

    def __init__(self, stored: StoredSet, below: Sequence[Space], parent: "OpenSet | None") -> None:
        self.stored = stored
        self.parent = parent
        # Of two names for one space, one that may write is used.
        self.below = {space.address: space for space in sorted(below, key=lambda space: space.writable)}
        layer = layers.drafted if stored.current().kind == "draft" else layers.recorded
        self.spaces = [layer(space, stored, self._check_open) for space in below]

    def settled(self) -> Model:
        """The set as it is, once a job that is under way has ended, or one that was killed is rolled back."""
        model = self.stored.current()
        if model.pending is not None:
            self._warn(self.recover())
        if self.parent and self.stored.current().takes_writes and not self.parent.settled().takes_writes:
            self._discard()  # The parent was killed as it closed.
        model = self.stored.current()
        self._check_spaces(model)
        return model

    @property
    def title(self) -> str:
        return self.stored.title

    def prepare_to_nest(self) -> None:
        """Noted in the log, so that a set without nested ones need not look through all the others as it closes."""
        self.stored.check_takes_writes(self.settled())
        self.stored.log(lambda model: None if model.has_nested else {"happened": "nested"})

    def recover(self) -> list[str]:
        """Roll back a job that was killed. Returns a sentence for each path that had to be left."""
        with self.stored.lease() as check_lease:
            return self._recover(check_lease)

    def commit(
        self,
        chosen: Sequence[Slot] | None,
        *,
        force: bool,
        if_revision: str | None = None,
        given: Mapping[str, Opener] | None = None,
        offered: Wanted | None = None,
    ) -> Applied:
        """With `offered`, commit that in place of what is drafted. `given` opens its contents."""

        def wish(model: Model) -> Wanted | None:
            if model.state == "committed":
                return None
            self._require(model, "committed", model.state == "draft")
            drafted = model.drafted()
            if if_revision is not None and if_revision != revision_of(drafted):
                raise ConflictError(f"{self.title} has changed since that revision. Look at its changes again.")
            return _among(offered or drafted, chosen)

        return self._land("committed", wish, force=force, given=given)

    def undo(self, chosen: Sequence[Slot] | None, *, force: bool) -> Applied:
        def wish(model: Model) -> Wanted | None:
            if model.state == "undone":
                return None
            # A draft that was partly committed and then discarded has something to take back too.
            has_landed = model.state in ("recording", "committed") or bool(model.landed or model.undone)
            self._require(model, "undone", has_landed and model.state != "draft")
            return _among({slot: backwards(spans) for slot, spans in model.net_landed().items()}, chosen)

        return self._land("undone", wish, force=force)

    def redo(self, *, force: bool) -> Applied:
        def wish(model: Model) -> Wanted | None:
            if model.state == "undone" or model.undone:
                return {slot: backwards(net(undone.by)) for slot, undone in model.undone.items()}
            self._require(
                model, "redone", model.state != "draft" and (model.state != "discarded" or bool(model.landed))
            )
            return None

        return self._land("redone", wish, force=force)

    def discard(self) -> None:
        model = self.settled()
        if model.state != "discarded":
            self._require(model, "discarded", model.state == "draft")
        self._discard()

    def _land(self, happened: str, wish: _Wish, *, force: bool, given: Mapping[str, Opener] | None = None) -> Applied:
        self._require_existing(self.settled(), happened)
        with self.stored.lease() as check_lease:
            self._warn(self._recover(check_lease))
            for nested in self._nested():
                if nested.stored.current().pending is not None:
                    nested.settled()  # Half of a nested set's commit must not be taken for this set's own.
            job = Job(self.stored, self.below, Contents(self.stored, given), check_lease)
            applied = self._run(job, happened, wish, force)
        if not self.stored.current().takes_writes:
            with contextlib.suppress(StorageError):  # The job stands. A nested set's next use sees that it has ended.
                self._discard_nested()
        job.announce()
        return applied

    def _run(self, job: Job, happened: str, wish: _Wish, force: bool) -> Applied:
        tries_left = _TRIES
        while True:
            with self.stored.lock:
                model = self.stored.current()
                self._check_spaces(model)
                wanted = wish(model)
                edits = model.edits
            if wanted is None:
                return Applied([], [], [])
            try:
                return job.run(happened, wanted, force=force, edits=edits)
            except Overtaken as error:
                tries_left -= 1
                if not tries_left:
                    raise BusyError(f"{error} Nothing was changed. Try again.") from None
                time.sleep(random.uniform(0, _LONGEST_PAUSE_SECONDS))

    def _recover(self, check_lease: Callable[[], None]) -> list[str]:
        model = self.stored.current()
        if model.pending is None:
            return []
        self._check_spaces(model)
        if not all(map(self.stored.has_trace, {slot.address for slot in model.pending})):
            raise BusyError(f"{self.title} was interrupted in a folder of another host, which must roll it back.")
        left = Job(self.stored, self.below, Contents(self.stored), check_lease).recover(model.pending)
        return [f"{self.title} was interrupted. It is rolled back, but for {path}, which has changed." for path in left]

    def _warn(self, problems: Sequence[str]) -> None:
        for problem in problems:
            log.warning("%s", problem)

    def _discard(self) -> None:
        def decide(model: Model) -> Event | None:
            if model.state == "discarded":
                return None
            self._require(model, "discarded", model.takes_writes and model.pending is None)
            return {"happened": "discarded"}

        self.stored.log(decide)
        self._discard_nested()
        model = self.stored.current()
        if not model.landed:  # Otherwise an undo may need them.
            for address in list(model.spaces):
                self.stored.drop_contents(address)

    def _discard_nested(self) -> None:
        for nested in self._nested():
            if nested.stored.current().takes_writes:
                with contextlib.suppress(ConflictError):  # It is committing, which its closed parent will refuse.
                    nested._discard()

    def _nested(self) -> Iterator["OpenSet"]:
        if not self.stored.current().has_nested:
            return
        for stored in nested_sets(self.stored.layout, self.stored.key):
            with contextlib.suppress(CorruptError):
                model = stored.current()
                if model.exists and model.spaces.keys() <= self.below.keys():
                    yield OpenSet(stored, self.spaces, self)

    def _check_open(self) -> None:
        model = self.stored.current()
        self.stored.check_takes_writes(model if model.pending is None else self.settled())

    def _check_spaces(self, model: Model) -> None:
        with self.stored.lock:
            lacking = [f"/{space.name}" for address, space in model.spaces.items() if address not in self.below]
        if lacking:
            raise AccessDeniedError(
                f"{self.title} has changes in {', '.join(lacking)}, and this router does not have that same space."
            )

    def _require_existing(self, model: Model, participle: str) -> None:
        if not model.exists:
            raise NotFoundError(f"{self.title} has expired, so it cannot be {participle}.")

    def _require(self, model: Model, participle: str, fits: bool) -> None:
        self._require_existing(model, participle)
        if not fits:
            what = {"recording": "a recording", "draft": "an open draft"}.get(model.state, model.state)
            raise ConflictError(f"{self.title} is {what}, so it cannot be {participle}.")


def revision_of(changes: Wanted) -> str:
    """The same for the same changes, however they came about."""
    return digest(*(repr((slot, spans)) for slot, spans in sorted(changes.items())))


def _among(wanted: Wanted, chosen: Sequence[Slot] | None) -> Wanted | None:
    """What is at or below the chosen keys, and the folders that come or go with it. None if that is nothing."""
    if chosen is None:
        return wanted
    taken = {slot for slot in wanted if any(_lies_in(slot, each) for each in chosen)}
    if not taken:
        return None
    left = wanted.keys() - taken
    files_left = {slot for slot in left if any(span.changes_a_file for span in wanted[slot])}
    if not files_left:
        return wanted
    above_taken = {Slot(slot.address, folder) for slot in taken for folder in folders_above(slot.key)}
    above_left = {Slot(slot.address, folder) for slot in left - above_taken for folder in folders_above(slot.key)}
    for slot in above_taken & left:
        is_needed = is_folder(wanted[slot][-1].after)
        if is_needed or (slot not in above_left and slot not in files_left):
            taken.add(slot)
    return {slot: wanted[slot] for slot in taken}


def _lies_in(slot: Slot, folder: Slot) -> bool:
    return slot.address == folder.address and is_within_in_any_form(slot.key, folder.key)
