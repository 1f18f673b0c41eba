"""From what a set wants to what must really be done, given what other writers have done meanwhile."""

import contextlib
import hashlib
import io
from collections.abc import Mapping, Sequence

from echo_storage.errors import AccessDeniedError, InvalidPathError, NotFoundError
from echo_storage.spaces.keys import folders_above, parent_of
from echo_storage.spaces.sets.contents import Contents
from echo_storage.spaces.sets.spans import Slot, Span
from echo_storage.spaces.sets.spellings import Wanted, by_file
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import FOLDER, State, changes_mode, is_file, is_folder, same, state_at
from echo_storage.text.documents import format_of
from echo_storage.text.media import extension
from echo_storage.text.merging import MAX_MERGE_BYTES, merge


class Reconciliation:
    """`plan` goes from what is at each key now to what will be. A key in `conflicts` is left out of it.

    `new_keys` says which of its entries are then to get another case. For those, the plan may change nothing else.
    """

    def __init__(
        self, spaces: Mapping[str, Space], contents: Contents, wanted: Wanted, *, force: bool, merging: bool = True
    ) -> None:
        self._spaces = spaces
        self._contents = contents
        self._force = force
        self._merging = merging
        self._found: dict[Slot, State | None] = {}
        self.plan: dict[Slot, Span] = {}
        self.merged: set[Slot] = set()
        self.conflicts: set[Slot] = set()
        self.new_keys: dict[Slot, str] = {}
        files = list(by_file(spaces, wanted))
        for file in files:
            self._follow(file.slot, file.spans)
        self._keep_filled_folders()
        self._make_missing_folders()
        for file in files:
            if file.new_key and file.slot not in self.conflicts:
                self._change_case(file.slot, file.new_key)

    def _change_case(self, slot: Slot, new_key: str) -> None:
        found = self._look(slot)
        span = self.plan.get(slot, Span(found, found))
        if span.before and span.after:
            self.plan[slot] = span
            self.new_keys[slot] = new_key

    def _follow(self, slot: Slot, spans: Sequence[Span]) -> None:
        if spans and not same(self._look(slot), spans[0].before):
            self._await_writer(slot)
        found = state = self._look(slot)
        for span in spans:
            if same(state, span.before):
                if state is found:
                    found = _as_known(found, span)
                state = span.after
            elif same(state, span.after):
                continue
            elif not span.changes_a_file:
                continue  # Someone has put a file where a folder came or went. It matters only if the folder is needed.
            elif merged := self._merge(slot, span, state):
                self.merged.add(slot)
                state = merged
            elif self._force:
                state = span.after
            else:
                self.conflicts.add(slot)
                return
        if not same(found, state):
            self.plan[slot] = Span(found, state)

    def _await_writer(self, slot: Slot) -> None:
        """A recording notes a change just before it makes it, so what is not there yet may be a moment away."""
        files = self._spaces[slot.address].files
        with contextlib.suppress(InvalidPathError, AccessDeniedError):
            if files.stat(parent_of(slot.key)):
                files.update(slot.key, lambda old: None)  # It writes nothing, and waits for whoever is writing.
        del self._found[slot]

    def _merge(self, slot: Slot, span: Span, found: State | None) -> State | None:
        states = [state for state in (span.before, found, span.after) if state and is_file(state)]
        if not self._merging or len(states) < 3 or any(state.size > MAX_MERGE_BYTES for state in states):
            return None
        space = self._spaces[slot.address]
        try:
            base, theirs, ours = sides = [self._contents.read(space, slot.key, state) for state in states]
        except NotFoundError:
            return None
        if any(format_of(io.BytesIO(side), extension(slot.key)) for side in sides):
            return None
        data = merge(base, ours, theirs, space.config.text.encodings)
        if data is None:
            return None
        sha256 = hashlib.sha256(data).hexdigest()
        self._contents.keep(space, sha256, data)
        return State("file", len(data), sha256)

    def _keep_filled_folders(self) -> None:
        """A folder goes only if all that is in it does. Inner ones are decided first."""
        going = [slot for slot, span in self.plan.items() if is_folder(span.before)]
        for slot in sorted(going, reverse=True):
            try:
                entries = self._spaces[slot.address].files.list(slot.key)
            except NotFoundError:
                continue
            staying = (self.plan.get(Slot(slot.address, entry.key), Span(None, FOLDER)).after for entry in entries)
            if any(staying) and self.plan.pop(slot).after:
                self.conflicts.add(slot)  # A file was to take its place.

    def _make_missing_folders(self) -> None:
        for slot, span in sorted(self.plan.items()):
            if span.after is None:
                continue
            above = [Slot(slot.address, folder) for folder in folders_above(slot.key)]
            coming = [self.plan[each].after if each in self.plan else self._look(each) for each in above]
            if all(state is None or is_folder(state) for state in coming):
                for folder, state in zip(above, coming, strict=True):
                    if state is None:
                        self._require_folder(folder)
            else:
                del self.plan[slot]
                if span.changes_a_file:
                    self.conflicts.add(slot)

    def _require_folder(self, slot: Slot) -> None:
        if is_folder(self._look(slot)):
            del self.plan[slot]  # It was to go.
        else:
            self.plan[slot] = Span(self._look(slot), FOLDER)

    def _look(self, slot: Slot) -> State | None:
        if slot not in self._found:
            files = self._spaces[slot.address].files
            try:
                self._found[slot] = state_at(files, slot.key)
            except InvalidPathError:  # Nothing has a name that the disk refuses. A rollback must get past it.
                self._found[slot] = None
            except AccessDeniedError:
                # A link in the place of one of its folders hides nothing: it is judged at its own key.
                above = (self._look(Slot(slot.address, folder)) for folder in folders_above(slot.key))
                if not any(state and state.kind == "link" for state in above):
                    raise
                self._found[slot] = None
        return self._found[slot]


def _as_known(found: State | None, span: Span) -> State | None:
    """What is there, with the mode that the set knows, if that is to change."""
    if found and span.before and changes_mode(*span):
        return found._replace(mode=span.before.mode)
    return found
