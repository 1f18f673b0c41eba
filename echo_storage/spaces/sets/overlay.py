"""What a draft has changed in one space, arranged so that a read can tell at once whether it is concerned."""

from collections import Counter
from typing import NamedTuple

from echo_storage.spaces.keys import folders_above, parent_of
from echo_storage.spaces.sets.spans import Span
from echo_storage.spaces.states import State, is_file, same
from echo_storage.volume.real_names import fold_case


class Superseded(NamedTuple):
    """Content that was shown at a key until the draft replaced it."""

    state: State
    time_ns: int


class Overlay:
    def __init__(self) -> None:
        self.spans: dict[str, Span] = {}  # From what was below when the key was first changed, to what is shown.
        self.modified: dict[str, float] = {}
        self.superseded: dict[str, list[Superseded]] = {}
        self.growth = 0
        self.children: dict[str, set[str]] = {}  # By folder: the keys in it that are changed, or lead to a change.
        self.spellings: dict[str, set[str]] = {}  # The same keys, by `fold_case`.
        self._present_below: Counter[str] = Counter()
        self._changed_at: dict[str, int] = {}  # The number of the last event at a key,
        self._changed_below: dict[str, int] = {}  # and of the last one anywhere below it.

    def change(self, key: str, span: Span, *, time_ns: int, event: int) -> None:
        shown = self.spans[key].after if key in self.spans else span.before
        if shown and is_file(shown):
            self.superseded.setdefault(key, []).append(Superseded(shown, time_ns))
        self.drop(key, event=event)
        if same(span.before, span.after):
            return
        self.spans[key] = span
        self.modified[key] = time_ns / 1e9
        self.growth += _growth(span)
        for inner in (key, *folders_above(key)):
            siblings = self.children.setdefault(parent_of(inner), set())
            if inner not in siblings:
                siblings.add(inner)
                self.spellings.setdefault(fold_case(inner), set()).add(inner)
        if span.after:
            self._present_below.update(folders_above(key))

    def drop(self, key: str, *, event: int) -> None:
        """Show what is below again."""
        self._changed_at[key] = event
        self._changed_below.update(dict.fromkeys(folders_above(key), event))
        span = self.spans.pop(key, None)
        if span is None:
            return
        self.growth -= _growth(span)
        if span.after:
            self._present_below.subtract(folders_above(key))
        for inner in (key, *folders_above(key)):
            if inner in self.spans or inner in self.children:
                break
            siblings = self.children[parent_of(inner)]
            siblings.remove(inner)
            self.spellings[fold_case(inner)].remove(inner)
            if not siblings:
                del self.children[parent_of(inner)]

    def concerns(self, key: str) -> bool:
        """Whether anything at, above or below a key is changed."""
        if key in self.spans or key in self.children:
            return True
        return "/" in key and not self.spans.keys().isdisjoint(folders_above(key))

    def fills(self, key: str) -> bool:
        """Whether the draft has something below a key, which makes it a folder whatever has become of the live one."""
        return self._present_below[key] > 0

    def covers(self, key: str) -> bool:
        """Whether a change above a key hides what is live at it: a file of the draft's, or a removed link."""
        for folder in folders_above(key):
            span = self.spans.get(folder)
            if span and (is_file(span.after) or (span.before and span.before.kind in ("link", "other"))):
                return True
        return False

    def has_changed(self, key: str, *, since: int) -> bool:
        """Whether a decision about a key that was made at that event is out of date."""
        if self._changed_below.get(key, 0) > since:
            return True
        return any(self._changed_at.get(each, 0) > since for each in (key, *folders_above(key)))


def _growth(span: Span) -> int:
    before = span.before.size if span.before else 0
    after = span.after.size if span.after else 0
    return after - before
