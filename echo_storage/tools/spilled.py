"""The tool that reads a long output back."""

import posixpath
from collections.abc import Iterator
from typing import Annotated

from echo_storage.errors import LimitError
from echo_storage.spill.store import REF, Page
from echo_storage.text.search import MAX_CONTEXT, Match, with_context
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.match_rows import match_rows
from echo_storage.tools.paging import MATCHES_A_PAGE, page_of_rows, search_notes, with_next_page
from echo_storage.tools.results import ToolResult
from echo_storage.units import MB

_FOOTER_BYTES = 70
_PROMPT = {
    "en": "A long output is cut, with a notice that gives a ref. Use read_spill to page or search it.",
    "zh": "过长的输出会被截断，并在提示中给出 ref。可用 read_spill 翻页或搜索完整内容。",
}


@tool("Read or search an output that was too long to show.", needs="spill", read_only=True, prompt=_PROMPT)
def read_spill(
    tool_context: Context,  # The model has an argument that is called `context`.
    ref: Annotated[str, "From the notice in the output."],
    offset: Annotated[int, "The byte at which to start."] = 0,
    pattern: Annotated[str | None, "Show only lines that match this regular expression."] = None,
    context: Annotated[int, "Lines around each match."] = 0,
    limit: Annotated[int | None, "At most this many lines or matches."] = None,
) -> ToolResult:
    ref = ref_in(tool_context, ref) or ref
    if pattern is not None:
        return _search(tool_context, ref, offset, pattern, context, min(limit or MATCHES_A_PAGE, MATCHES_A_PAGE))
    max_bytes = tool_context.budget - _FOOTER_BYTES
    page = tool_context.spill.read(tool_context.session, ref, offset, max_bytes=max_bytes)
    if limit and page.text.count("\n", 0, -1) >= limit:
        wanted = "\n".join(page.text.split("\n", limit)[:limit]) + "\n"
        page = Page(wanted, next_offset=offset + len(wanted.encode()))
    if page.next_offset is None:
        return ToolResult(page.text or "[The output ends before this offset.]")
    return with_next_page("read_spill", page.text, {"offset": page.next_offset})


def ref_in(context: Context, path: str) -> str | None:
    """The ref that a model has given as a path, if it may read saved outputs."""
    name = posixpath.basename(path.strip(" \"'`").removeprefix("spill:"))
    return name if "read_spill" in context.offered and REF.fullmatch(name) else None


def spilled_blocks(context: Context, ref: str) -> Iterator[bytes]:
    offset: int | None = 0
    while offset is not None:
        page = context.spill.read(context.session, ref, offset, max_bytes=MB)
        yield page.text.encode()
        offset = page.next_offset


def _search(context: Context, ref: str, offset: int, pattern: str, around: int, limit: int) -> ToolResult:
    if around > MAX_CONTEXT:
        raise LimitError(f"context may be at most {MAX_CONTEXT} lines. Read from the match's offset for more.")
    # One more than a page, because the next page starts where that one does.
    found = context.spill.search(context.session, ref, pattern, offset=offset, limit=limit + 1)
    matches = found.matches[:limit]
    if around and matches:
        matches = with_context(matches, spilled_blocks(context, ref), around)
    return page_of_rows(
        "read_spill",
        match_rows(matches, _matching_line, _line_beside, context.budget, "[Its context is too long to show.]"),
        context.budget,
        offsets=[match.offset for match in found.matches],
        empty="Nothing was found in time." if found.timed_out else "No matches.",
        notes=search_notes({}, context.budget, timed_out=found.timed_out),
    )


def _matching_line(match: Match) -> str:
    return f"line {match.line}, offset {match.offset}: {match.text}"


def _line_beside(match: Match, number: int, text: str) -> str:
    return f"line {number}- {text}"
