"""The parts that a space is given in a draft or a recording, in place of its own."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import attrs

from echo_storage.errors import StorageError
from echo_storage.spaces.history import Listings, Version, Versions, new_version_id
from echo_storage.spaces.keys import is_within
from echo_storage.spaces.quota import Allowance
from echo_storage.spaces.sets.contents import Contents
from echo_storage.spaces.sets.draft_volume import DraftVolume
from echo_storage.spaces.sets.spans import Slot, Span, to_rows
from echo_storage.spaces.sets.spellings import spellings_of
from echo_storage.spaces.sets.stored import StoredSet
from echo_storage.spaces.space import Recorder, Space
from echo_storage.spaces.states import KeyChange, State, is_file, same, state_at
from echo_storage.units import utc
from echo_storage.volume import OpenFile


def drafted(space: Space, stored: StoredSet, check_open: Callable[[], None]) -> Space:
    return attrs.evolve(
        space,
        files=DraftVolume(stored, space),
        history=_DraftHistory(stored, space),
        quota=_DraftQuota(stored, space),
        on_change=None,
        recorders=(),
        gates=(*space.gates, check_open),
    )


def recorded(space: Space, stored: StoredSet, check_open: Callable[[], None]) -> Space:
    return attrs.evolve(space, recorders=(*space.recorders, _Recorder(stored, space)), gates=(*space.gates, check_open))


class _Recorder(Recorder):
    def __init__(self, stored: StoredSet, space: Space) -> None:
        self._stored = stored
        self._space = space
        self._contents = Contents(stored)

    @contextlib.contextmanager
    def noting(self, changes: Sequence[KeyChange]) -> Iterator[None]:
        space = self._space
        spans = [(Slot(space.address, key), Span(before, after)) for key, before, after in changes]
        self._stored.log_changes("noted", [space], spans, self._stored.check_takes_writes)
        try:
            yield
        except Exception:
            with contextlib.suppress(StorageError):  # An undo passes over a change that it does not find.
                self._strike_what_failed(spans)
            raise
        for slot, span in spans:
            if span.after and is_file(span.after):
                self._contents.keep_written(space, slot.key, span.after)

    def _strike_what_failed(self, spans: list[tuple[Slot, Span]]) -> None:
        """An error does not say how much took effect, so each key is looked at."""
        files = self._space.files

        def listed_at(key: str) -> State | None:  # After a change of case, or before it, both keys find the file.
            return state_at(files, key) if files.real_key(key) == key else None

        failed = [(slot, span) for slot, span in spans if not same(listed_at(slot.key), span.after)]
        if failed:
            self._stored.log(lambda model: {"happened": "failed", "spans": to_rows(failed)})


class _DraftQuota(Allowance):
    """What the space would hold if the draft were committed now."""

    def __init__(self, stored: StoredSet, below: Space) -> None:
        self._stored = stored
        self._below = below

    @contextlib.contextmanager
    def charged(self, growth: int, *, enforced: bool) -> Iterator[None]:
        if enforced:
            self.check(growth)
        yield

    def check(self, growth: int) -> None:
        if growth > 0:
            self._below.quota.check(growth + self._stored.current().overlays[self._below.address].growth)


class _DraftVersion(NamedTuple):
    version: Version
    key: str
    state: State


class _DraftHistory(Versions):
    """What the draft has replaced, on top of the versions below it. The draft's log says what that is."""

    def __init__(self, stored: StoredSet, below: Space) -> None:
        super().__init__(below.files.show)
        self._stored = stored
        self._below = below

    @contextlib.contextmanager
    def keeping(self, old: OpenFile, sha256: str, *, for_a_set: bool) -> Iterator[str]:
        yield ""

    def trim_now_and_then(self, just_kept: Mapping[str, int]) -> None:
        """A draft has a cap of its own."""

    def versions(self, key: str, *, below: bool = True) -> list[Version]:
        own = [each.version for each in self._own(key, below=below)]
        return own + self._below.history.versions(key, below=below)

    def open(self, key: str, version_id: str) -> IO[bytes]:
        for each in self._own(key, below=False):
            if each.version.id == version_id:
                return Contents(self._stored).open(self._below, key, each.state)
        return self._below.history.open(key, version_id)

    def alike(
        self, key: str, size: int, sha256: str, *, below: bool = False, listings: Listings | None = None
    ) -> list[tuple[str, str]]:
        own = [(each.key, each.version.id) for each in self._own(key, below=below) if each.state.sha256 == sha256]
        return own + self._below.history.alike(key, size, sha256, below=below, listings=listings)

    def _own(self, key: str, *, below: bool) -> list[_DraftVersion]:
        """The newest first."""
        found = []
        with self._stored.lock:
            superseded = self._stored.current().overlays[self._below.address].superseded
            keys = spellings_of(self._below.files, key, superseded)
            if below:
                keys = {each for each in superseded for folder in keys if is_within(each, folder)}
            for inner in keys:
                for state, time_ns in superseded.get(inner, ()):
                    own_id = new_version_id(time_ns, state.sha256, state.mode, for_a_set=True)
                    version = Version(own_id, self._show(inner), state.size, utc(time_ns / 1e9))
                    found.append(_DraftVersion(version, inner, state))
        return sorted(found, key=lambda each: each.version.id, reverse=True)
