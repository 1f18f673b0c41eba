"""What happens just before a change takes effect, with no other write to that file in between."""

import contextlib
import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import IO

from echo_storage.errors import ConflictError, conflict
from echo_storage.spaces.content import Meter
from echo_storage.spaces.history import HASHED_BYTES
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import KeyChange, State, state_of
from echo_storage.spaces.steps import Effect, Expect, Expected
from echo_storage.volume import Entry, OpenFile, Volume

_NOTHING_TO_DO = contextlib.nullcontext("")


class StepGuard:
    """A volume's guard for one step: it checks what is there, charges the quota, keeps the old version and tells the
    recordings.

    The volume enters it again if another writer came first. Afterwards, `effects` are those of the last try.
    """

    # Each kind of step sets what it needs of these.
    written: Meter | None = None  # It has seen the new content.
    mode: int | None = None
    moved_here: State | None = None
    besides: Sequence[Effect] = ()  # What else the step does, such as making folders.
    for_good = False

    def __init__(self, space: Space, key: str, expected: Expected, *, for_a_set: bool, within_quota: bool) -> None:
        self._space = space
        self._key = key
        self._expected = expected
        self._for_a_set = for_a_set or bool(space.recorders)
        self._within_quota = within_quota
        self._read: _ReadOnce | None = None
        self.effects: list[Effect] = []

    def read_once(self, old: OpenFile | None) -> OpenFile | None:
        """The same file. A small one is read into memory, where both a rewrite and this guard look at it."""
        if old is None or (entry := old.stat()).size > HASHED_BYTES:
            return old
        self._read = _ReadOnce(old, entry)
        return self._read

    @contextlib.contextmanager
    def __call__(self, old: OpenFile | None, size: int) -> Iterator[None]:
        space = self._space
        before = self._checked(old)
        after = State("file", size, self.written.sha256, mode=self.mode) if self.written else self.moved_here
        growth = size - before.size if before else size
        keeping: AbstractContextManager[str] = _NOTHING_TO_DO
        if old and before and not self.for_good:
            keeping = space.history.keeping(old, before.sha256, for_a_set=self._for_a_set)
        with space.quota.charged(growth, enforced=self._within_quota), keeping as version:
            if old and before:
                mode = None if self.mode is None else old.own_mode()  # An undo must set a changed mode back.
                before = State("file", before.size, before.sha256, version, mode)
            self.effects = [*self.besides, Effect(space, self._key, before, after)]
            with noting(space, () if self.for_good else self.effects):
                yield

    def _checked(self, old: OpenFile | None) -> State | None:
        expects_a_hash = isinstance(self._expected, str)
        if old is None:
            if expects_a_hash:
                raise changed_since_read(self._space, self._key)
            return None
        if self._expected is Expect.NO_FILE:
            raise changed_since_read(self._space, self._key)
        state = self._state_of(old, needs_hash=expects_a_hash or self._for_a_set)
        if expects_a_hash and state.sha256 != self._expected:
            raise changed_since_read(self._space, self._key)
        return state

    def _state_of(self, old: OpenFile, *, needs_hash: bool) -> State:
        if self._read and self._read.file is old:
            return _state_of_bytes(self._read.data)
        size = old.stat().size
        if size <= HASHED_BYTES and (needs_hash or not self.for_good):
            return _state_of_bytes(old.read())
        return state_of(old) if needs_hash else State("file", size)


class _ReadOnce(OpenFile):
    __slots__ = ("_entry", "data", "file", "key", "kind", "name")

    def __init__(self, file: OpenFile, entry: Entry) -> None:
        self.file = file
        self.data = file.read()
        self._entry = entry
        self.key = file.key
        self.kind = file.kind
        self.name = file.name

    def stat(self) -> Entry:
        return self._entry

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.data)

    def head(self, size: int) -> bytes:
        return self.data[:size]

    def preserve(self, volume: Volume, key: str) -> None:
        self.file.preserve(volume, key)


def noting(space: Space, effects: Sequence[Effect]) -> AbstractContextManager[object]:
    """Tell each recording of the space what the block is about to do."""
    if not space.recorders:
        return _NOTHING_TO_DO
    changes = [KeyChange(each.key, each.before, each.after) for each in effects if each.before or each.after]
    return _noted(space, changes) if changes else _NOTHING_TO_DO


@contextlib.contextmanager
def _noted(space: Space, changes: Sequence[KeyChange]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for recorder in space.recorders:
            stack.enter_context(recorder.noting(changes))
        yield


def changed_since_read(space: Space, key: str) -> ConflictError:
    return conflict([space.files.show(key)], "has changed since it was read. Read it again from the start.")


def _state_of_bytes(data: bytes) -> State:
    return State("file", len(data), hashlib.sha256(data).hexdigest())
