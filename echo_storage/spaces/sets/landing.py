"""Carrying out a commit, an undo or a redo: all of it or none, also if the process is killed.

The plan is logged before the first step, and its end after the last. The steps in between keep what they replace, so
whoever finds a plan without an end can take it back. All of this runs under the set's lease.
"""

import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping

from echo_storage.errors import ConflictError, LimitError, NotFoundError, StorageError, conflict, listed
from echo_storage.spaces.applied import Applied
from echo_storage.spaces.applying import Supervision, announce, apply, check_quotas
from echo_storage.spaces.sets.contents import Contents
from echo_storage.spaces.sets.journal import Event
from echo_storage.spaces.sets.model import Model
from echo_storage.spaces.sets.ordering import Plan, find_moves, to_steps
from echo_storage.spaces.sets.reconciling import Reconciliation
from echo_storage.spaces.sets.spans import Slot, Span, backwards, to_rows
from echo_storage.spaces.sets.spellings import Wanted, under_both_keys
from echo_storage.spaces.sets.stored import StoredSet
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import is_file, is_folder, same, state_at
from echo_storage.spaces.steps import Effect, Move, Put, Step

log = logging.getLogger("echo_storage")


class Overtaken(ConflictError):
    """The set or a file was written to after the plan was made. Nothing has changed, so it can be planned again."""


class Job:
    """`spaces` are those that the set lies on, by address. `check_lease` raises if another has taken the job over."""

    def __init__(
        self, stored: StoredSet, spaces: Mapping[str, Space], contents: Contents, check_lease: Callable[[], None]
    ) -> None:
        self._stored = stored
        self._spaces = spaces
        self._contents = contents
        self._check_lease = check_lease
        self._begun: list[Step] = []
        self._effects: list[Effect] = []

    def run(self, happened: str, wanted: Wanted, *, force: bool, edits: int) -> Applied:
        """Make the wanted changes, and log that as `happened`, provided that the set is still at `edits`."""
        for slot in wanted:
            self._spaces[slot.address].check_writable(slot.key)
        outcome = Reconciliation(self._spaces, self._contents, wanted, force=force)
        if outcome.conflicts:
            raise self._conflict(outcome.conflicts)
        plan = self._with_modes(outcome.plan)
        moves = find_moves(plan)
        if gone := self._unavailable(plan, moves):
            raise NotFoundError(
                f"The content that is needed for {listed(self._paths(gone))} is no longer kept: it has expired, or "
                "was purged or damaged. Nothing was changed. To take the rest, name the other paths."
            )
        steps = to_steps(plan, moves, outcome.new_keys, self._spaces, self._contents)
        try:
            check_quotas(steps)
        except LimitError as error:
            growing = [step.space.files.show(step.key) for step in steps if isinstance(step, Put) and step.growth > 0]
            raise LimitError(
                f"{error} Nothing was changed. The room is needed for {listed(sorted(growing))}."
            ) from None

        def unchanged(model: Model) -> None:
            if model.edits != edits or not model.exists:
                raise Overtaken(f"{self._stored.title} kept changing.")

        involved = {self._spaces[slot.address] for slot in plan}
        for space in involved:
            self._stored.leave_trace(space.address)
        in_order = _part_for(steps, plan, outcome.new_keys)
        self._stored.log_changes("begun", involved, in_order.items(), unchanged)
        self._begun = []
        try:
            self._effects = apply(steps, supervision=Supervision(self._before_step))
            landed = under_both_keys(self._as_landed(plan), outcome.new_keys)
            self._end({"happened": happened, "slots": list(wanted), "spans": to_rows(landed.items())})
        except Exception as error:
            if not self._has_ended():
                self._fail(plan, outcome.new_keys, error)
                raise
        done = under_both_keys(plan, outcome.new_keys)
        written = [slot for slot, span in done.items() if is_file(span.after)]
        removed = [slot for slot, span in done.items() if _removes_a_file(span)]
        merged = {slot._replace(key=outcome.new_keys.get(slot, slot.key)) for slot in outcome.merged}
        return Applied(self._paths(written), self._paths(removed), self._paths(merged.intersection(written)))

    def announce(self) -> None:
        """Called once the lease is given up, so that `on_change` may use the set."""
        announce(self._effects)

    def recover(self, plan: Plan) -> list[str]:
        """Take back the plan of a job that was killed, in the order of its steps. Returns the paths that stay.

        Someone may since have written just what the plan wanted. That is theirs if the job cannot have got so far.
        """
        moved = set(find_moves(plan).values())
        reached = {}
        for slot, span in plan.items():
            space = self._spaces[slot.address]
            keeps_a_version = span.before is not None and is_file(span.before) and slot not in moved
            if (
                span.before
                and keeps_a_version
                and not self._contents.was_replaced_by_a_set(space, slot.key, span.before)
            ):
                if same(state_at(space.files, slot.key), span.before):
                    break  # This step was not taken, and so no later one was.
                continue
            reached[slot] = span
        return self._roll_back(reached, merging=False)

    def _roll_back(self, plan: Plan, *, merging: bool) -> list[str]:
        """Returns the paths that stay, since others have written them since."""
        wanted = {slot: backwards([span]) for slot, span in plan.items()}
        outcome = Reconciliation(self._spaces, self._contents, wanted, force=False, merging=merging)
        moves = find_moves(outcome.plan)
        gone = self._unavailable(outcome.plan, moves)
        possible = {slot: span for slot, span in outcome.plan.items() if slot not in gone}
        steps = to_steps(possible, moves, outcome.new_keys, self._spaces, self._contents)
        apply(steps, supervision=Supervision(lambda step: self._check_lease(), within_quota=False))
        self._end({"happened": "rolled back"})
        return self._paths([*outcome.conflicts, *gone])

    def _before_step(self, step: Step) -> None:
        self._check_lease()
        self._begun.append(step)

    def _end(self, event: Event) -> None:
        self._check_lease()
        self._stored.log(lambda model: None if model.pending is None else event)

    def _has_ended(self) -> bool:
        """After an error. It has, if only the answer to the last append was lost."""
        with contextlib.suppress(StorageError):
            self._check_lease()
            return self._stored.current().pending is None
        return False

    def _fail(self, plan: Plan, new_keys: Mapping[Slot, str], error: Exception) -> None:
        """Roll back, and raise if there is more to say than `error`. What fails here, the set's next use mends."""
        self._effects = []
        met_a_rival = isinstance(error, ConflictError) and bool(self._begun)
        # What another writer did to a key that was not reached is theirs, even if the plan wanted the same.
        reached = self._begun[:-1] if met_a_rival else self._begun
        try:
            left = self._roll_back(_part_for(reached, plan, new_keys), merging=True)
        except StorageError:
            return
        for path in left:
            log.warning("%s is rolled back, but for %s, which has changed.", self._stored.title, path)
        if met_a_rival and left:
            paths = sorted({*left, *self._paths(_slots_of(self._begun[-1]))})
            raise conflict(paths, f"changed midway. All is rolled back but {listed(left)}, to keep that change.")
        if met_a_rival:
            raise Overtaken(f"Others kept changing {listed(self._paths(_slots_of(self._begun[-1])))}.")

    def _with_modes(self, plan: Plan) -> dict[Slot, Span]:
        """What is removed from a mount must be able to come back as private, or as executable, as it was."""
        completed = dict(plan)
        for slot, (before, after) in plan.items():
            space = self._spaces[slot.address]
            if space.mount and before and before.kind in ("file", "folder") and not (after and is_file(before)):
                completed[slot] = Span(before._replace(mode=space.files.copy_mode(slot.key)), after)
        return completed

    def _unavailable(self, plan: Plan, moves: Mapping[Slot, Slot]) -> set[Slot]:
        return {
            slot
            for slot, (_, after) in plan.items()
            if after and is_file(after) and slot not in moves
            if not self._contents.has(self._spaces[slot.address], slot.key, after)
        }

    def _as_landed(self, plan: Plan) -> Plan:
        """The plan, with the id of each version that it has made."""
        versions = {
            Slot(effect.space.address, effect.key): effect.before.version
            for effect in self._effects
            if effect.before and effect.before.version
        }
        landed = {}
        for slot, (before, after) in plan.items():
            if before and slot in versions:
                before = before._replace(version=versions[slot])
            landed[slot] = Span(before, after)
        return landed

    def _conflict(self, slots: Iterable[Slot]) -> ConflictError:
        return conflict(
            self._paths(slots),
            "changed outside this change set too, and the changes cannot be merged. Nothing was changed. "
            "Take only the other paths, or use force to let the set win: what it replaces goes to history.",
        )

    def _paths(self, slots: Iterable[Slot]) -> list[str]:
        return sorted(self._spaces[slot.address].files.show(slot.key) for slot in slots)


def _removes_a_file(span: Span) -> bool:
    return span.before is not None and not is_folder(span.before) and not is_file(span.after)


def _part_for(steps: Iterable[Step], plan: Plan, new_keys: Mapping[Slot, str]) -> Plan:
    """What these steps carry out of a plan, in their order."""
    part = {slot: plan[slot] for step in steps for slot in _slots_of(step) if slot in plan}
    return under_both_keys(part, new_keys)


def _slots_of(step: Step) -> list[Slot]:
    keys = [step.key, step.target] if isinstance(step, Move) else [step.key]
    return [Slot(step.space.address, key) for key in keys]
