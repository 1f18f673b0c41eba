"""A draft's files, as one more volume. Each change is one event in its log, so even a folder's move is atomic."""

import builtins
import contextlib
import io
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import IO, TypeVar

from echo_storage.errors import NotFoundError
from echo_storage.names import digest
from echo_storage.spaces.keys import name_of, parent_of
from echo_storage.spaces.sets.draft_change import DraftChange, Overtaken
from echo_storage.spaces.sets.draft_view import DraftView, DraftWalk, walk_by_listing
from echo_storage.spaces.sets.stored import StoredSet
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State
from echo_storage.volume import Data, Entry, Guard, Node, OpenFile, Select, Volume, join
from echo_storage.volume.base import LOCK_SECONDS, OnError, split, unguarded
from echo_storage.volume.streams import spooled

_Result = TypeVar("_Result")


class DraftVolume(Volume):
    tree = True

    def __init__(self, stored: StoredSet, space: Space) -> None:
        """`space` is the one that the draft lies on."""
        self._stored = stored
        self._space = space
        self._contents = stored.contents(space.address)
        self._turn = threading.RLock()  # It only saves this process's threads from starting again.
        self.lower = space.files
        self.label = space.files.label

    def changed(self) -> Mapping[str, State | None]:
        """What the draft itself has at each key that it has changed. None is a removal."""
        with self._stored.lock:
            return {key: span.after for key, span in self._view().overlay.spans.items()}

    # Names. A draft ignores case where the volume below it does, or it could not be committed.

    def ignores_case(self, key: str = "") -> bool:
        return self.lower.ignores_case(join(*self._prefix, key) if self._prefix else key)

    def real_key(self, key: str) -> str:
        if not self.ignores_case(key) and not self._prefix:
            return self.lower.real_key(key)
        return self._below_prefix(self._full(key))

    def folded(self, key: str) -> str:
        return self._below_prefix(self.lower.folded(join(*self._prefix, key)))

    def check_new_name(self, key: str) -> None:
        self.lower.check_new_name(join(*self._prefix, key))

    # Reading

    def stat(self, key: str) -> Entry | None:
        entry = self._view().stat(self._full(key))
        if entry is None:
            return None if key else Entry("", "folder", 0, 0.0)
        return self._relative(entry)

    def open(self, key: str) -> IO[bytes]:
        volume, inner = self._view().source(self._full(key))
        return volume.open(inner)

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        # Most reads are of a live file, and building a view would add a tenth to them.
        is_exact = not self._prefix and not self.lower.ignores_case(key)
        if is_exact and not self._stored.current().overlays[self._space.address].concerns(key):
            return self.lower.read(key, start, size)
        volume, inner = self._view().source(self._full(key))
        return volume.read(inner, start, size)

    def list(self, key: str = "") -> builtins.list[Entry]:
        try:
            return [self._relative(entry) for entry in self._view().entries(self._full(key))]
        except NotFoundError:
            if key:
                raise
            return []

    def walk(self, key: str = "", *, select: Select | None = None, on_error: OnError | None = None) -> Iterator[Node]:
        if self._prefix:
            return walk_by_listing(self, key, select)
        view = self._view()
        key = self._full(key)
        if not view.concerns(key):
            return self.lower.walk(key, select=select, on_error=on_error)
        return DraftWalk(self, view, select).nodes(key, on_error)

    def prefetch(self, nodes: Iterable[Node]) -> Iterator[Node]:
        return self.lower.prefetch(nodes)

    def copy_mode(self, key: str) -> int | None:
        return self._view().mode_of(self._full(key))

    def leftovers(self, key: str = "") -> builtins.list[Entry]:
        return []

    def lock(
        self, key: str = "", *, timeout: float = LOCK_SECONDS, shared: bool = False
    ) -> AbstractContextManager[object]:
        return self._contents.lock(f"lock-{digest(self._full(key))}", timeout=timeout, shared=shared)

    # Writing

    def put(
        self, key: str, data: Data, *, if_absent: bool = False, guard: Guard = unguarded, mode: int | None = None
    ) -> Entry:
        with _spooled(data) as body:

            def attempt(change: DraftChange) -> Entry:
                full = self._file_key(key)
                old = change.file_to_replace(full, key, if_absent=if_absent)
                return self._relative(change.put(full, body, old, guard, mode))

            return self._until_logged(attempt)

    def update(
        self, key: str, change: Callable[[OpenFile | None], Data | None], *, guard: Guard = unguarded
    ) -> Entry | None:
        def attempt(drafted: DraftChange) -> Entry | None:
            full = self._file_key(key)
            old = drafted.file_to_replace(full, key, if_absent=False)
            data = change(old)
            if data is None:
                return None
            with _spooled(data) as body:
                return self._relative(drafted.put(full, body, old, guard, None))

        return self._until_logged(attempt)

    def move(self, source: str, target: str, *, overwrite: bool = False, guard: Guard = unguarded) -> None:
        self.check_move(source, target)

        def attempt(change: DraftChange) -> None:
            entry = change.existing(self._full(source))
            may_replace = overwrite and entry.kind == "file"
            full = self._full(target)
            if full == entry.key:  # Only the case of its name changes.
                full = join(parent_of(full), name_of(target))
                self.check_move(entry.key, full)
                old = None
            else:
                old = change.file_to_replace(full, target, if_absent=not may_replace)
            change.move(entry, full, old)
            with guard(old, 0):
                change.log()

        self._until_logged(attempt)

    def delete(self, key: str, *, guard: Guard = unguarded) -> None:
        def attempt(change: DraftChange) -> None:
            full = self._file_key(key)
            entry = change.existing(full)
            if entry.kind == "folder" and change.view.entries(full):
                raise self.not_empty(key)
            old = change.snapshot(entry, key) if entry.kind == "file" else None
            change.set(full, old.state if old else change.state_of(entry), None)
            with contextlib.nullcontext() if entry.kind == "folder" else guard(old, 0):
                change.log()

        self._until_logged(attempt)

    def mkdir(self, key: str, *, mode: int | None = None) -> None:
        def attempt(change: DraftChange) -> None:
            change.make_folders(self._full(key), mode)
            change.log()

        self._until_logged(attempt)

    def _until_logged(self, attempt: Callable[[DraftChange], _Result]) -> _Result:
        with self._turn:
            while True:  # Each new start means that another writer has got through.
                with contextlib.ExitStack() as copies, contextlib.suppress(Overtaken):
                    return attempt(DraftChange(self._stored, self._space, self._contents, copies))

    def _view(self) -> DraftView:
        return DraftView(self.lower, self._stored.current().overlays[self._space.address], self._contents)

    def _full(self, key: str) -> str:
        parts = split(key)
        full = join(*self._prefix, *parts) if self._prefix else key
        return self._view().real_key(full) if self.lower.ignores_case(full) else full

    def _file_key(self, key: str) -> str:
        if not key:
            raise self.wrong_kind(key, "folder")
        return self._full(key)

    def _relative(self, entry: Entry) -> Entry:
        if not self._prefix:
            return entry
        return entry._replace(key=self._below_prefix(entry.key))

    def _below_prefix(self, full: str) -> str:
        return join(*split(full)[len(self._prefix) :]) if self._prefix else full


def _spooled(data: Data) -> IO[bytes]:
    return io.BytesIO(data) if isinstance(data, bytes) else spooled(data)
