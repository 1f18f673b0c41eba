"""What a set's events add up to. Nothing here touches storage. `docs/formats.md` lists the events."""

from collections import defaultdict
from typing import Literal, NamedTuple

from echo_storage.spaces.keys import is_within_in_any_form
from echo_storage.spaces.sets.journal import Event
from echo_storage.spaces.sets.overlay import Overlay
from echo_storage.spaces.sets.spans import Slot, Span, from_rows, net
from echo_storage.spaces.states import is_file

SetKind = Literal["recording", "draft"]
SetState = Literal["recording", "draft", "committed", "discarded", "undone"]


class KnownSpace(NamedTuple):
    """Enough to name a space in a message, and for the sweeper to reach it."""

    name: str
    directory: str | None


class Undone(NamedTuple):
    """What an undo did to one key."""

    taken_back: list[Span]
    by: list[Span]


class Model:
    def __init__(self) -> None:
        self.exists = False
        self.name = ""
        self.kind: SetKind = "draft"
        self.state: SetState = "discarded"
        self.created_ns = 0
        self.touched_ns = 0
        self.events = 0
        self.edits = 0  # How many events have changed what a commit or an undo would do.
        self.has_nested = False
        self.spaces: dict[str, KnownSpace] = {}
        self.overlays: defaultdict[str, Overlay] = defaultdict(Overlay)  # By address.
        self.stored_hashes: set[str] = set()  # Of all that was ever written into the draft.
        self.total_stored_bytes = 0
        self.landed: dict[Slot, list[Span]] = {}
        self.undone: dict[Slot, Undone] = {}
        self.pending: dict[Slot, Span] | None = None  # The plan of a job that has begun and not ended.
        self._state_before_undo: SetState = "recording"

    @property
    def takes_writes(self) -> bool:
        return self.state in ("recording", "draft")

    def drafted(self) -> dict[Slot, list[Span]]:
        return {
            Slot(address, key): [span]
            for address, overlay in self.overlays.items()
            for key, span in overlay.spans.items()
        }

    def net_landed(self) -> dict[Slot, list[Span]]:
        joined = {slot: net(spans) for slot, spans in self.landed.items()}
        return {slot: spans for slot, spans in joined.items() if spans}

    def keys(self, address: str) -> set[str]:
        """Each key of a space that the set has touched."""
        overlay = self.overlays[address]
        slots = [*self.landed, *self.undone, *(self.pending or ())]
        return {*overlay.spans, *overlay.superseded, *(slot.key for slot in slots if slot.address == address)}

    def hashes(self, address: str) -> dict[str, set[str]]:
        """Each content that the set knows of in a space, with the keys that have had it."""
        spans = [*self.drafted().items(), *self.landed.items()]
        spans += [(slot, [*undone.taken_back, *undone.by]) for slot, undone in self.undone.items()]
        spans += [(slot, [span]) for slot, span in (self.pending or {}).items()]
        states = [
            (slot.key, state) for slot, each in spans if slot.address == address for span in each for state in span
        ]
        states += [(key, old.state) for key, each in self.overlays[address].superseded.items() for old in each]
        keys: dict[str, set[str]] = {}
        for key, state in states:
            if state and is_file(state):
                keys.setdefault(state.sha256, set()).add(key)
        return keys

    def apply(self, event: Event) -> None:
        self.events += 1
        happened = event.get("happened", "created")
        if happened != "purged":  # Someone else's purge does not keep a set alive.
            self.touched_ns = event["time_ns"]
        if happened not in ("nested", "begun", "rolled back"):
            self.edits += 1
        self.spaces.update((address, KnownSpace(*known)) for address, known in dict(event.get("spaces", {})).items())
        spans = from_rows(event.get("spans", ()))
        if unknown := {slot.address for slot, _ in spans} - self.spaces.keys():
            raise ValueError(f"No event has said what these spaces are: {unknown}")
        slots = [Slot(*each) for each in event.get("slots", ())]
        match happened:
            case "created":
                self.exists = True
                self.name = event["name"]
                self.kind = self.state = event["kind"]
                self.created_ns = event["time_ns"]
            case "nested":
                self.has_nested = True
            case "drafted":
                self._draft(spans)
            case "noted":
                self._add_landed(spans)
            case "failed":
                self._strike(spans)
            case "begun":
                self.pending = dict(spans)
            case "rolled back":
                self.pending = None
            case "committed":
                self._commit(slots, spans)
            case "undone":
                self._undo(set(slots), dict(spans))
            case "redone":
                self._redo()
            case "discarded":
                self._discard()
            case "purged":
                self._purge(event["address"], event["key"])
            case "expired":
                self._discard()
                self.exists = False
            case _:
                raise ValueError(happened)

    def _draft(self, spans: list[tuple[Slot, Span]]) -> None:
        for slot, span in spans:
            self.overlays[slot.address].change(slot.key, span, time_ns=self.touched_ns, event=self.events)
            if span.after and is_file(span.after) and span.after.sha256 not in self.stored_hashes:
                self.stored_hashes.add(span.after.sha256)
                self.total_stored_bytes += span.after.size

    def _add_landed(self, spans: list[tuple[Slot, Span]]) -> None:
        for slot, span in spans:
            self.undone.pop(slot, None)  # The set has gone on from what the undo left, so that is not to be redone.
            self.landed.setdefault(slot, []).append(span)

    def _strike(self, spans: list[tuple[Slot, Span]]) -> None:
        """A change is noted before it is made, so one that then fails is struck out."""
        for slot, span in spans:
            noted = self.landed.get(slot, [])
            if span in noted:
                del noted[len(noted) - 1 - noted[::-1].index(span)]

    def _commit(self, slots: list[Slot], spans: list[tuple[Slot, Span]]) -> None:
        self.pending = None
        for slot in slots:
            self.overlays[slot.address].drop(slot.key, event=self.events)
        self._add_landed(spans)
        if not self.drafted():
            self.state = "committed"

    def _undo(self, slots: set[Slot], spans: dict[Slot, Span]) -> None:
        self.pending = None
        for slot in {*slots, *spans}:
            undone = self.undone.setdefault(slot, Undone([], []))
            if slot in slots:
                undone.taken_back.extend(self.landed.pop(slot, ()))
            if slot in spans:
                undone.by.append(spans[slot])
        self._state_before_undo = self.state
        if not self.net_landed():
            self.state = "undone"

    def _redo(self) -> None:
        self.pending = None
        for slot, undone in self.undone.items():
            self.landed[slot] = undone.taken_back + self.landed.get(slot, [])
        self.undone = {}
        if self.state == "undone":
            self.state = self._state_before_undo

    def _discard(self) -> None:
        self.state = "discarded"
        self.overlays.clear()
        if self.kind == "recording":  # It was nested, and what it did is now its parent's alone.
            self.landed.clear()
            self.undone.clear()

    def _purge(self, address: str, folder: str) -> None:
        overlay = self.overlays[address]
        for key in {*overlay.spans, *overlay.superseded}:
            if is_within_in_any_form(key, folder):
                overlay.drop(key, event=self.events)
                overlay.superseded.pop(key, None)
