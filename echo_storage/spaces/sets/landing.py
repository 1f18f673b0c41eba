"""Carrying out a commit, an undo or a redo: all of it or none, also if the process is killed.

The plan is logged before the first step, and its end after the last. The steps in between keep what they replace, so
whoever finds a plan without an end can take it back. All of this runs under the set's lease.
"""

import contextlib
from collections.abc import Callable, Iterable, Mapping

from echo_storage.errors import ConflictError, LimitError, NotFoundError, StorageError, conflict, listed
from echo_storage.spaces.applied import Applied
from echo_storage.spaces.applying import Supervision, announce, apply, check_quotas
from echo_storage.spaces.sets.contents import Contents
from echo_storage.spaces.sets.journal import Event
from echo_storage.spaces.sets.model import Model
from echo_storage.spaces.sets.ordering import Plan, find_moves, to_steps
from echo_storage.spaces.sets.reconciling import Reconciliation, Wanted
from echo_storage.spaces.sets.spans import Slot, Span, backwards, to_rows
from echo_storage.spaces.sets.stored import StoredSet
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import is_file, is_folder
from echo_storage.spaces.steps import Effect, Move, Put, Step


class SetChanged(ConflictError):
    """The set was written to while the job was being planned."""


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
        steps = to_steps(plan, moves, self._spaces, self._contents)
        try:
            check_quotas(steps)
        except LimitError as error:
            growing = [step.space.files.show(step.key) for step in steps if isinstance(step, Put) and step.growth > 0]
            raise LimitError(
                f"{error} Nothing was changed. The room is needed for {listed(sorted(growing))}."
            ) from None

        def unchanged(model: Model) -> None:
            if model.edits != edits or not model.exists:
                raise SetChanged(f"{self._stored.title} kept changing. Try again.")

        involved = {self._spaces[slot.address] for slot in plan}
        for space in involved:
            self._stored.leave_trace(space.address)
        self._stored.log_changes("begun", involved, plan.items(), unchanged)
        try:
            self._effects = apply(steps, job=Supervision(self._before_step))
            self._end({"happened": happened, "slots": list(wanted), "spans": to_rows(self._as_landed(plan))})
        except Exception as error:
            if not self._after_failure(plan, error):
                if isinstance(error, ConflictError) and self._begun:  # Another writer has come in midway.
                    step = self._begun[-1]
                    raise self._conflict([Slot(step.space.address, step.key)]) from error
                raise
        written = [slot for slot, span in plan.items() if is_file(span.after)]
        removed = [slot for slot, span in plan.items() if _removes_a_file(span)]
        return Applied(self._paths(written), self._paths(removed), self._paths(outcome.merged.intersection(written)))

    def announce(self) -> None:
        """Called once the lease is given up, so that `on_change` may use the set."""
        announce(self._effects)

    def roll_back(self, plan: Plan) -> list[str]:
        """Take back what has landed of a plan. Returns the paths that stay, since others have written them since."""
        wanted = {slot: backwards([span]) for slot, span in plan.items()}
        outcome = Reconciliation(self._spaces, self._contents, wanted, force=False, merging=False)
        moves = find_moves(outcome.plan)
        gone = self._unavailable(outcome.plan, moves)
        possible = {slot: span for slot, span in outcome.plan.items() if slot not in gone}
        steps = to_steps(possible, moves, self._spaces, self._contents)
        apply(steps, job=Supervision(lambda step: self._check_lease(), within_quota=False))
        self._end({"happened": "rolled back"})
        return self._paths([*outcome.conflicts, *gone])

    def _before_step(self, step: Step) -> None:
        self._check_lease()
        self._begun.append(step)

    def _end(self, event: Event) -> None:
        self._check_lease()
        self._stored.log(lambda model: None if model.pending is None else event)

    def _after_failure(self, plan: Plan, error: Exception) -> bool:
        """Roll back, and say whether the job turns out to have ended after all. What fails here, the next use mends."""
        with contextlib.suppress(StorageError):
            self._check_lease()
            if self._stored.current().pending is None:  # Only the answer to the last append was lost.
                return True
            self._effects = []
            # What another writer did to a key that was not reached is theirs, even if the plan wanted the same.
            reached = self._begun[:-1] if isinstance(error, ConflictError) else self._begun
            slots = {Slot(step.space.address, step.key) for step in reached}
            slots |= {Slot(step.space.address, step.target) for step in reached if isinstance(step, Move)}
            self.roll_back({slot: span for slot, span in plan.items() if slot in slots})
        return False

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

    def _as_landed(self, plan: Plan) -> list[tuple[Slot, Span]]:
        """The plan, with the id of each version that it has made."""
        versions = {
            Slot(effect.space.address, effect.key): effect.before.version
            for effect in self._effects
            if effect.before and effect.before.version
        }
        landed = []
        for slot, (before, after) in plan.items():
            if before and slot in versions:
                before = before._replace(version=versions[slot])
            landed.append((slot, Span(before, after)))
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
