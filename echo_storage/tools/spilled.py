"""The tool that reads a long output back."""

from typing import Annotated

from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.paging import MATCHES_A_PAGE, page_of_rows, search_notes, with_next_page
from echo_storage.tools.results import ToolResult

_FOOTER_BYTES = 70
_PROMPT = {
    "en": "A long output is cut, with a notice that gives a ref. Use read_spill to page or search it.",
    "zh": "过长的输出会被截断，并在提示中给出 ref。可用 read_spill 翻页或搜索完整内容。",
}


@tool("Read or search an output that was too long to show.", needs="spill", read_only=True, prompt=_PROMPT)
def read_spill(
    context: Context,
    ref: Annotated[str, "The ref from the notice in the output."],
    offset: Annotated[int, "The byte at which to start."] = 0,
    pattern: Annotated[str | None, "A regular expression: show only the lines that match, with their offsets."] = None,
) -> ToolResult:
    if pattern is not None:
        return _search(context, ref, offset, pattern)
    page = context.spill.read(context.session, ref, offset, max_bytes=context.budget - _FOOTER_BYTES)
    if page.next_offset is None:
        return ToolResult(page.text or "[The output ends before this offset.]")
    return with_next_page("read_spill", page.text, {"offset": page.next_offset})


def _search(context: Context, ref: str, offset: int, pattern: str) -> ToolResult:
    # One more than a page, because the next page starts where that one does.
    found = context.spill.search(context.session, ref, pattern, offset=offset, limit=MATCHES_A_PAGE + 1)
    return page_of_rows(
        "read_spill",
        (f"line {match.line}, offset {match.offset}: {match.text}" for match in found.matches[:MATCHES_A_PAGE]),
        context.budget,
        offsets=[match.offset for match in found.matches],
        empty="No matches.",
        notes=search_notes({}, context.budget, timed_out=found.timed_out),
    )
