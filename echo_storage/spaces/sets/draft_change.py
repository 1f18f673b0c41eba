"""One change to a draft: what it looks at, the contents that it stores, and the event that makes it count."""

import contextlib
import time
from collections.abc import Iterator
from typing import IO

from echo_storage.errors import ConflictError, LimitError
from echo_storage.spaces.keys import folders_above, name_of
from echo_storage.spaces.sets.draft_view import DraftView
from echo_storage.spaces.sets.model import Model
from echo_storage.spaces.sets.spans import Slot, Span
from echo_storage.spaces.sets.stored import StoredSet
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import FOLDER, State, is_file, same, state_without_content
from echo_storage.text.merging import MAX_MERGE_BYTES
from echo_storage.units import MB, human_size, limit
from echo_storage.volume import Entry, Guard, OpenFile, Volume, blocks
from echo_storage.volume.streams import sha256_of, spooled


class Overtaken(ConflictError):
    """Another writer has changed the same part of the draft, so the change starts again."""


class Snapshot(OpenFile):
    """A private copy of the file that a change replaces. The live one takes no lock, and may change meanwhile."""

    __slots__ = ("_copy", "_entry", "key", "kind", "name", "state")

    def __init__(self, entry: Entry, copy: IO[bytes], mode: int | None) -> None:
        sha256 = sha256_of(copy)
        self.state = State("file", copy.tell(), sha256, mode=mode)
        self._copy = copy
        self._entry = entry._replace(size=self.state.size)
        self.key = entry.key
        self.kind = "file"
        self.name = name_of(entry.key)

    def stat(self) -> Entry:
        return self._entry

    def own_mode(self) -> int | None:
        return self.state.mode

    def open(self) -> IO[bytes]:
        return spooled(self.chunks())

    def head(self, size: int) -> bytes:
        self._copy.seek(0)
        return self._copy.read(size)

    def preserve(self, volume: Volume, key: str) -> None:
        volume.put(key, self.chunks())

    def chunks(self) -> Iterator[bytes]:
        self._copy.seek(0)
        return blocks(self._copy)


class DraftChange:
    """One try at a change. It gathers spans, and logs them if nothing that it has looked at has changed since."""

    def __init__(self, stored: StoredSet, space: Space, contents: Volume, copies: contextlib.ExitStack) -> None:
        self._stored = stored
        self._space = space
        self._contents = contents
        self._copies = copies
        with stored.lock:
            self._model = stored.current()
            self._since = self._model.events
        self.view = DraftView(space.files, self._model.overlays[space.address], contents)
        self._spans: dict[str, Span] = {}
        self._added_bytes = 0

    def existing(self, key: str) -> Entry:
        entry = self.view.stat(key)
        if entry is None:
            raise self.view.absent(key)
        return entry

    def file_to_replace(self, key: str, known_as: str, *, if_absent: bool) -> Snapshot | None:
        """Also makes the folders above it. Anything but a file in its place is an error."""
        self.make_folders(next(folders_above(key), ""), None)
        entry = self.view.stat(key)
        if entry is None:
            return None
        if if_absent:
            raise self.view.lower.taken(key)
        if entry.kind != "file":
            raise self.view.lower.wrong_kind(key, entry.kind)
        return self.snapshot(entry, known_as)

    def snapshot(self, entry: Entry, known_as: str) -> Snapshot:
        copy = self._copies.enter_context(self._copy_of(entry.key))
        return Snapshot(entry._replace(key=known_as), copy, self.view.mode_of(entry.key))

    def state_of(self, entry: Entry) -> State:
        """Of anything but a file."""
        if entry.kind == "folder":
            return FOLDER._replace(mode=self.view.mode_of(entry.key))
        return state_without_content(entry)

    def make_folders(self, key: str, mode: int | None) -> None:
        for folder in (key, *folders_above(key)) if key else ():
            entry = self.view.stat(folder)
            if entry and entry.kind != "folder":
                raise self.view.lower.wrong_kind(folder, entry.kind)
            if entry:
                return
            self.set(folder, None, FOLDER._replace(mode=mode) if folder == key else FOLDER)

    def put(self, key: str, body: IO[bytes], old: Snapshot | None, guard: Guard, mode: int | None) -> Entry:
        sha256 = sha256_of(body)
        if mode is None and old:
            mode = old.state.mode
        new = State("file", body.tell(), sha256, mode=mode)
        with guard(old, new.size):
            self._replace(key, old, new)
            if not same(*self._spans[key]):  # Going back to the live content needs no room, so a rollback always can.
                self._store(new, body)
            self.log()
        return Entry(key, "file", new.size, time.time())

    def move(self, source: Entry, target: str, replaced: Snapshot | None) -> None:
        entries = [source]
        for entry in entries:  # The list grows as folders are opened.
            if entry.kind == "folder":
                entries += self.view.entries(entry.key)
            elif entry.kind != "file":
                raise self.view.lower.wrong_kind(entry.key, entry.kind)
        for entry in entries:
            state = self._stored_state(entry) if entry.kind == "file" else self.state_of(entry)
            self.set(entry.key, state, None)
            self._replace(target + entry.key.removeprefix(source.key), replaced, state)

    def set(self, key: str, shown: State | None, new: State | None) -> None:
        """Go from what is `shown` to `new`. A key that the draft has changed before keeps its base."""
        if new and not shown:
            self.view.lower.check_new_name(key)  # The disk has not seen it, if its folder is new too.
        earlier = self.view.overlay.spans.get(key)
        shows_the_live_entry = earlier is None or (earlier.after is None and shown is not None)
        self._spans[key] = Span(earlier.before if earlier and not shows_the_live_entry else shown, new)

    def log(self) -> None:
        address = self._space.address

        def check(model: Model) -> None:
            self._stored.check_takes_writes(model)
            overlay = model.overlays[address]
            if model is not self._model or any(overlay.has_changed(key, since=self._since) for key in self._spans):
                raise Overtaken

        if self._spans:
            spans = [(Slot(address, key), span) for key, span in self._spans.items()]
            self._stored.log_changes("drafted", [self._space], spans, check)

    def _replace(self, key: str, old: Snapshot | None, new: State) -> None:
        # A merge will need the live content that this replaces, and history may not have it by then.
        if old and key not in self.view.overlay.spans and old.state.size <= MAX_MERGE_BYTES:
            old.preserve(self._contents, old.state.sha256)
        self.set(key, old.state if old else None, new)

    def _stored_state(self, file: Entry) -> State:
        """A file's state, with its content in the draft's own keeping: the live file may change."""
        span = self.view.overlay.spans.get(file.key)
        if span and span.after and is_file(span.after):
            return span.after
        with self._copy_of(file.key) as copy:
            state = Snapshot(file, copy, self.view.mode_of(file.key)).state
            self._store(state, copy)
        return state

    def _store(self, state: State, body: IO[bytes]) -> None:
        if state.sha256 not in self._model.stored_hashes:
            self._added_bytes += state.size
        max_bytes = limit(self._space.config.spaces.draft_max_mb, MB)
        if self._added_bytes and self._model.total_stored_bytes + self._added_bytes > max_bytes:
            raise LimitError(
                f"{self._stored.title} would hold over {human_size(max_bytes)}, the limit for a draft, "
                "counting all that was ever written to it. It must be committed or discarded first."
            )
        body.seek(0)
        self._contents.put(state.sha256, blocks(body))

    def _copy_of(self, key: str) -> IO[bytes]:
        volume, inner = self.view.source(key)
        with volume.open(inner) as stream:
            return spooled(blocks(stream))
