"""The tools that find files, by name or by what is in them."""

import contextlib
import itertools
from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple

from echo_storage.errors import InvalidArgumentError, LimitError, NotFoundError
from echo_storage.spaces.finding import Finder
from echo_storage.text.clipping import inert_json, one_line, shorten
from echo_storage.text.encodings import canonical
from echo_storage.text.needs import Needs, needs_of
from echo_storage.text.patterns import Search, compile_pattern
from echo_storage.text.search import MAX_CONTEXT, Match, OutOfTime
from echo_storage.tools import insides, near_misses
from echo_storage.tools.context import Context, Pause
from echo_storage.tools.declaration import tool
from echo_storage.tools.match_rows import match_rows
from echo_storage.tools.paging import MATCHES_A_PAGE, page_of_rows, search_notes
from echo_storage.tools.parameters import Encoding, ResultOffset, SearchPath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.spilled import ref_in
from echo_storage.tools.wording import Mention, worded

_SECTION_BYTES = 60
_MAX_PAUSES = 100
_CONTEXT_TOO_LONG = Mention(
    "[Its context is too long: use read_file.]", ("read_file",), otherwise="[Its context is too long to show.]"
)
_OutputMode = Literal["content", "files", "count"]


@tool(
    "Find files by name. '*' stays in one folder, '**' crosses folders, '{a,b}' is either.",
    needs="files",
    read_only=True,
)
def glob(
    context: Context,
    pattern: Annotated[str, "Such as 'a/**/*.md'. Without a '/', it matches at any depth."],
    path: SearchPath = "/",
    offset: ResultOffset = 0,
) -> ToolResult:
    found = context.files.glob(pattern, path)
    if found:
        empty = f"Only {len(found)} files match."
    elif found.truncated:
        empty = "Nothing was found in time."
    else:
        empty = "No files match." + (near_misses.of_glob(context.files, pattern, path) or _not_searched(context))
    return page_of_rows(
        "glob",
        map(one_line, found[offset:]),
        context.budget,
        offsets=range(offset, len(found)),
        empty=empty,
        notes=search_notes(found.skipped, context.budget, timed_out=found.truncated),
    )


@tool("Search inside files, documents too. Gives path:line:text.", needs="files", read_only=True)
def grep(
    tool_context: Context,  # The model has an argument that is called `context`.
    pattern: Annotated[str, "A regular expression (RE2)."],
    path: SearchPath = "/",
    glob: Annotated[str | None, "Only these files, such as '*.py'."] = None,
    literal: Annotated[bool, "The pattern is plain text."] = False,
    ignore_case: Annotated[bool, "Match either case."] = False,
    context: Annotated[int, "Lines around each match."] = 0,
    offset: ResultOffset = 0,
    encoding: Encoding = None,
    output_mode: Annotated[_OutputMode, "Default: content."] = "content",
    limit: Annotated[int | None, "At most this many results."] = None,
) -> ToolResult:
    if context > MAX_CONTEXT:
        raise LimitError(f"context may be at most {MAX_CONTEXT} lines. Read the file for more.")
    query = _Query(pattern, path, glob, literal, ignore_case, encoding and canonical(encoding), output_mode)
    try:
        notes = []
        if _is_plain_text(tool_context, query):
            query = query._replace(literal=True)
            notes.append("[The pattern is no regular expression, so it was taken as plain text.]")
        return _grep(tool_context, query, context, offset, min(limit or MATCHES_A_PAGE, MATCHES_A_PAGE), notes)
    except NotFoundError:
        if ref := ref_in(tool_context, path):
            raise NotFoundError(f'That is a saved output. Call read_spill with ref="{ref}" and the pattern.') from None
        raise


class _Query(NamedTuple):
    pattern: str
    path: str
    glob: str | None
    literal: bool
    ignore_case: bool
    encoding: str | None
    output_mode: _OutputMode


class _Rows(NamedTuple):
    rows: Iterable[str]
    length: int
    has_more: bool
    timed_out: bool


def _is_plain_text(context: Context, query: _Query) -> bool:
    """Whether a pattern such as `def total(` is no regular expression, and is in a file just as it is."""
    try:
        compile_pattern(query.pattern, literal=query.literal)
    except InvalidArgumentError:
        found = context.files.grep(
            query.pattern,
            query.path,
            glob=query.glob,
            literal=True,
            ignore_case=query.ignore_case,
            encoding=query.encoding,
            limit=1,
            rendered=True,
        )
        return bool(found.matches)
    return False


def _grep(context: Context, query: _Query, around: int, offset: int, limit: int, assumed: list[str]) -> ToolResult:
    search = compile_pattern(query.pattern, literal=query.literal, ignore_case=query.ignore_case)
    resumed = context.paused_searches.pop(query, None)
    if resumed and resumed.offset != offset:
        resumed = None
    start = resumed or Pause()
    finder = insides.finder(context.files, query.path, query.glob, start.files)
    if query.output_mode == "content":
        found = _lines(context, finder, search, query, around, offset - start.rows, limit)
    else:
        found = _files(finder, search, query, offset - start.rows, limit)

    has_advanced = resumed is None or finder.searched > start.files or found.length > 0
    goes_on = found.has_more or (found.timed_out and has_advanced)
    notes = [*assumed, *search_notes(finder.skipped, context.budget, timed_out=False)]
    if found.timed_out:
        advice = "The next call goes on from there." if goes_on else "Narrow it."
        notes.append(f"[Partial: time ran out after {finder.searched:,} files were searched. {advice}]")
    elif start.files:
        notes.append(f"[It went on after the first {start.files:,} files.]")
    known_rows = found.length + 1 if goes_on else found.length
    result = page_of_rows(
        "grep",
        found.rows,
        context.budget,
        offsets=range(offset, offset + known_rows),
        empty="" if found.length else _why_nothing(context, query, finder, offset, timed_out=found.timed_out),
        notes=notes,
    )
    if result.next and (found.timed_out or resumed):
        next_offset = result.next["offset"]
        reached = Pause(finder.searched, start.rows + finder.matched)
        # Rows that did not fit this page must be found again.
        _keep(context, query, (reached if reached.rows <= next_offset else start)._replace(offset=next_offset))
    return result


def _lines(
    context: Context, finder: Finder, search: Search, query: _Query, around: int, offset: int, limit: int
) -> _Rows:
    found = finder.grep(
        search, encoding=query.encoding, rendered=True, context=around, offset=offset, limit=limit, needs=_needs(query)
    )
    matches = found.matches[:limit]
    too_long = worded(_CONTEXT_TOO_LONG, context.offered)
    rows = match_rows(matches, _matching_line, _line_beside, context.budget, too_long)
    return _Rows(rows, len(matches), found.truncated and not found.timed_out, found.timed_out)


def _files(finder: Finder, search: Search, query: _Query, offset: int, limit: int) -> _Rows:
    is_counting = query.output_mode == "count"
    counts = finder.counts(
        search, encoding=query.encoding, rendered=True, most=None if is_counting else 1, needs=_needs(query)
    )
    rows = []
    with contextlib.closing(counts):
        try:
            for path, count in itertools.islice(counts, offset, offset + limit + 1):
                rows.append(f"{one_line(path)}:{count}" if is_counting else one_line(path))
        except OutOfTime:
            return _Rows(rows, len(rows), has_more=False, timed_out=True)
    return _Rows(rows[:limit], min(len(rows), limit), has_more=len(rows) > limit, timed_out=False)


def _needs(query: _Query) -> Needs:
    return needs_of(query.pattern, literal=query.literal, ignore_case=query.ignore_case)


def _matching_line(match: Match) -> str:
    row = f"{one_line(match.path)}:{match.line}:{match.text}"
    if match.section is None:
        return row
    return f"{row}  [in {inert_json(shorten(match.section, _SECTION_BYTES))}]"


def _line_beside(match: Match, number: int, text: str) -> str:
    return f"{one_line(match.path)}-{number}-{text}"


def _keep(context: Context, query: _Query, pause: Pause) -> None:
    if len(context.paused_searches) >= _MAX_PAUSES:
        context.paused_searches.clear()
    context.paused_searches[query] = pause


def _why_nothing(context: Context, query: _Query, finder: Finder, offset: int, *, timed_out: bool) -> str:
    if timed_out:
        return "Nothing was found so far."
    if offset:
        return "No more matches."
    if query.glob and not finder.searched:
        hint = near_misses.of_glob(context.files, query.glob, query.path, argument="glob")
        return "No file matches the glob, so nothing was searched." + (hint or _not_searched(context))
    hint = near_misses.of_pattern(
        context.files,
        query.pattern,
        query.path,
        glob=query.glob,
        literal=query.literal,
        ignore_case=query.ignore_case,
        encoding=query.encoding,
    )
    return "No matches." + (hint or _not_searched(context))


def _not_searched(context: Context) -> str:
    has_mount = any(getattr(space, "directory", None) is not None for space in context.files.spaces)
    return " .git is not searched; nor is an ignored file or folder, unless it is the path." if has_mount else ""
