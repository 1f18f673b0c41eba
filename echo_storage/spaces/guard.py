"""What happens just before a change takes effect, with no other write to that file in between."""

import contextlib
from collections.abc import Iterator, Sequence

from echo_storage import volume
from echo_storage.errors import ConflictError, conflict
from echo_storage.spaces.content import Meter
from echo_storage.spaces.history import HASHED_BYTES
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State, state_of
from echo_storage.spaces.steps import Effect, Expect, Expected
from echo_storage.volume import OpenFile


class Guard:
    """Guards one step: it checks what is there, charges the quota, keeps the old version and tells the recordings.

    A volume enters it again if another writer came first. Afterwards, `effects` are those of the last try.
    """

    def __init__(self, space: Space, *, for_a_set: bool, within_quota: bool) -> None:
        self._space = space
        self._for_a_set = for_a_set or bool(space.recorders)
        self._within_quota = within_quota
        self.effects: list[Effect] = []

    def at(
        self,
        key: str,
        expected: Expected,
        *,
        written: Meter | None = None,
        mode: int | None = None,
        besides: Sequence[Effect] = (),
        for_good: bool = False,
    ) -> volume.Guard:
        """`written` has seen the new content. `besides` is what else the step does, such as the rest of a move."""
        space = self._space
        others = [effect for effect in besides if effect.key != key]
        moved_here = next((effect.after for effect in besides if effect.key == key), None)

        @contextlib.contextmanager
        def guarded(old: OpenFile | None, size: int) -> Iterator[None]:
            before = self._checked(key, old, expected, is_kept=not for_good)
            after = State("file", size, written.sha256) if written else moved_here
            if old and before and after and mode is not None:  # An undo must set the mode back too.
                before = before._replace(mode=old.own_mode())
                after = after._replace(mode=mode)
            growth = size - (before.size if before else 0)
            with contextlib.ExitStack() as stack:
                stack.enter_context(space.quota.charged(growth, enforced=self._within_quota))
                if old and before and not for_good:
                    version = stack.enter_context(space.history.keeping(old, before.sha256, for_a_set=self._for_a_set))
                    before = before._replace(version=version)
                self.effects = [*others, Effect(space, key, before, after)]
                if space.recorders and not for_good:
                    stack.enter_context(noting(space, self.effects))
                yield

        return guarded

    def _checked(self, key: str, old: OpenFile | None, expected: Expected, *, is_kept: bool) -> State | None:
        expects_a_hash = isinstance(expected, str)
        if old is None:
            if expects_a_hash:
                raise changed_since_read(self._space, key)
            return None
        if expected is Expect.NO_FILE:
            raise changed_since_read(self._space, key)
        size = old.stat().size
        needs_hash = expects_a_hash or (is_kept and (self._for_a_set or size <= HASHED_BYTES))
        state = state_of(old) if needs_hash else State("file", size)
        if expects_a_hash and state.sha256 != expected:
            raise changed_since_read(self._space, key)
        return state


@contextlib.contextmanager
def noting(space: Space, effects: Sequence[Effect]) -> Iterator[None]:
    """Tell each recording of the space what the block is about to do."""
    changes = [(effect.key, effect.before, effect.after) for effect in effects if effect.before or effect.after]
    with contextlib.ExitStack() as stack:
        if changes:
            for recorder in space.recorders:
                stack.enter_context(recorder.noting(changes))
        yield


def changed_since_read(space: Space, key: str) -> ConflictError:
    return conflict([space.files.show(key)], "has changed since it was read. Read it again from the start.")
