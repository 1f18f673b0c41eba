"""A tool's result, and fitting rows into its budget."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs

from echo_storage.spaces import FileCard
from echo_storage.text.clipping import one_line, shorten, size_of
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.media import extension
from echo_storage.text.search import SEARCH_SECONDS

_SKIPPED_NAMED = 10
_FOOTER_BYTES = 90
TIMED_OUT = f"[Partial: the search stopped after {SEARCH_SECONDS:.0f} s. Narrow it.]"


@attrs.frozen
class ToolResult:
    """`text` is for the model and `cards` for the user. `next` is the full arguments for the next page."""

    text: str
    is_error: bool = False
    cards: tuple[FileCard, ...] = ()
    next: dict[str, Any] | None = None
    code: str | None = None  # The error's code.
    media: FileCard | None = None  # A file that was read and is not text, for a model that can see or hear.


def more(tool: str, **changed: int) -> str:
    return f"[More: call {tool} again with {', '.join(f'{name}={value}' for name, value in changed.items())}]"


def page_of_rows(
    tool: str,
    rows: Iterable[str],
    budget: int,
    resume: Callable[[int], int],
    *,
    empty: str,
    beyond: bool = False,
    notes: Sequence[str] = (),
) -> ToolResult:
    """As many rows as fit, and at least one. `resume` gives the offset that follows so many rows.

    `beyond` says that there are rows after those given.
    """
    room = budget - _FOOTER_BYTES - sum(size_of(note) + 1 for note in notes)
    shown: list[str] = []
    for row in rows:
        if shown and size_of(row) >= room:
            beyond = True
            break
        shown.append(shorten(row, max(room - 1, 16)))
        room -= size_of(shown[-1]) + 1
    if not beyond:
        return ToolResult("\n".join([*(shown or [empty]), *notes]))
    offset = resume(len(shown))
    return ToolResult("\n".join([*shown, *notes, more(tool, offset=offset)]), next={"offset": offset})


def search_notes(skipped: Mapping[str, str], timed_out: bool, budget: int) -> list[str]:
    """What a search left out, in about a quarter of the budget."""
    notes = [TIMED_OUT] * timed_out
    if skipped:
        named, room = [], budget // 4
        # A document that could not be read matters more than an image or a program.
        for path, reason in sorted(skipped.items(), key=lambda each: not is_document_name(extension(each[0])))[
            :_SKIPPED_NAMED
        ]:
            if (room := room - size_of(line := one_line(f"{path} {reason}")) - 1) >= 0:
                named.append(line)
        which = "." if not named else ":" if len(named) == len(skipped) else ", among them:"
        notes += [f"[Skipped {len(skipped)} that could not be searched{which}]", *named]
    return notes
