"""Fitting rows into a result's budget, and telling the model what is left out."""

from collections.abc import Iterable, Mapping, Sequence

from echo_storage.text.clipping import one_line, shorten, size_of
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.media import extension
from echo_storage.text.search import SEARCH_SECONDS
from echo_storage.tools.results import ToolResult

MATCHES_A_PAGE = 200
_SKIPPED_NAMED = 10
_FOOTER_BYTES = 90
_MIN_ROW_BYTES = 16


def with_next_page(tool: str, text: str, arguments: Mapping[str, object]) -> ToolResult:
    """A page that is not the last. `arguments` are those that change for the next one."""
    changes = ", ".join(f"{name}={value}" for name, value in arguments.items())
    return ToolResult(f"{text}\n[More: call {tool} again with {changes}]", next=dict(arguments))


def page_of_rows(
    tool: str, rows: Iterable[str], budget: int, *, offsets: Sequence[int], empty: str, notes: Sequence[str] = ()
) -> ToolResult:
    """As many rows as fit, and at least one.

    Args:
        tool: The tool to call for the next page.
        rows: The rows from this page's start on.
        budget: The most bytes for the whole text.
        offsets: For each row, the `offset` of a page that starts with it. If more rows follow than are given,
            it ends with that of the first of those.
        empty: What to say if there are no rows.
        notes: Lines to put below the rows.
    """
    room = budget - _FOOTER_BYTES - sum(size_of(note) + 1 for note in notes)
    shown: list[str] = []
    for row in rows:
        if shown and size_of(row) >= room:
            break
        fitted = shorten(row, max(room - 1, _MIN_ROW_BYTES))
        shown.append(fitted)
        room -= size_of(fitted) + 1
    text = "\n".join([*(shown or [empty]), *notes])
    if len(shown) < len(offsets):
        return with_next_page(tool, text, {"offset": offsets[len(shown)]})
    return ToolResult(text)


def search_notes(skipped: Mapping[str, str], budget: int, *, timed_out: bool) -> list[str]:
    """What a search left out, in about a quarter of the budget."""
    notes = []
    if timed_out:
        notes.append(f"[Partial: the search stopped after {SEARCH_SECONDS:.0f} s. Narrow it.]")
    if skipped:
        named = _skipped_lines(skipped, budget // 4)
        if not named:
            ending = "."
        elif len(named) == len(skipped):
            ending = ":"
        else:
            ending = ", among them:"
        notes += [f"[Skipped {len(skipped)} that could not be searched{ending}]", *named]
    return notes


def _skipped_lines(skipped: Mapping[str, str], room: int) -> list[str]:
    # A document that could not be read matters more than an image or a program.
    documents_first = sorted(skipped, key=lambda path: not is_document_name(extension(path)))
    lines = []
    for path in documents_first[:_SKIPPED_NAMED]:
        line = one_line(f"{path} {skipped[path]}")
        room -= size_of(line) + 1
        if room < 0:
            break
        lines.append(line)
    return lines
