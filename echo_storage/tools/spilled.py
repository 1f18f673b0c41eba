"""The tool that reads a long output back."""

from typing import Annotated

from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.results import ToolResult, more, page_of_rows, search_notes

_MATCHES_A_PAGE = 200
_FOOTER_BYTES = 70


@tool("Read or search an output that was too long to show.", read_only=True)
def read_spill(
    box: Context,
    ref: Annotated[str, "The ref from the notice in the output."],
    offset: Annotated[int, "The byte at which to start."] = 0,
    pattern: Annotated[str | None, "A regular expression: show only the lines that match, with their offsets."] = None,
) -> ToolResult:
    if pattern is not None:
        return _search(box, ref, offset, pattern)
    page = box.spill.read(box.session, ref, offset, max_bytes=box.budget - _FOOTER_BYTES)
    if page.next_offset is None:
        return ToolResult(page.text or "[The output ends before this offset.]")
    return ToolResult(f"{page.text}\n{more('read_spill', offset=page.next_offset)}", next={"offset": page.next_offset})


def _search(box: Context, ref: str, offset: int, pattern: str) -> ToolResult:
    # One more than a page, because the next page starts where that one does.
    found = box.spill.search(box.session, ref, pattern, offset=offset, limit=_MATCHES_A_PAGE + 1)
    return page_of_rows(
        "read_spill",
        (f"line {each.line}, offset {each.offset}: {each.text}" for each in found.matches[:_MATCHES_A_PAGE]),
        box.budget,
        lambda shown: found.matches[shown].offset,
        empty="No matches.",
        beyond=len(found.matches) > _MATCHES_A_PAGE,
        notes=search_notes({}, found.timed_out, box.budget),
    )
