"""A change to one key of one space, and how such changes are written in the log."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from echo_storage.spaces.states import State, same


class Slot(NamedTuple):
    """A key in a space. The space is known by its address, which stays the same whatever a router calls it."""

    address: str
    key: str


class Span(NamedTuple):
    before: State | None
    after: State | None

    @property
    def changes_a_file(self) -> bool:
        """Whether it is about more than a folder."""
        return any(state and state.kind != "folder" for state in self)


def net(spans: Iterable[Span]) -> list[Span]:
    """Spans that follow on from each other become one. Where another writer came between, they stay apart."""
    joined: list[Span] = []
    for span in spans:
        if joined and same(joined[-1].after, span.before):
            span = Span(joined.pop().before, span.after)
        if not same(span.before, span.after):
            joined.append(span)
    return joined


def backwards(spans: Sequence[Span]) -> list[Span]:
    """What takes these spans back."""
    return [Span(span.after, span.before) for span in reversed(spans)]


def to_rows(spans: Iterable[tuple[Slot, Span]]) -> list[list[Any]]:
    return [[slot.address, slot.key, span.before, span.after] for slot, span in spans]


def from_rows(rows: Iterable[Sequence[Any]]) -> list[tuple[Slot, Span]]:
    return [(Slot(address, key), Span(_state(before), _state(after))) for address, key, before, after in rows]


def _state(fields: Sequence[Any] | None) -> State | None:
    return None if fields is None else State(*fields)
