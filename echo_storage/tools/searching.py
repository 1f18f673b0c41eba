"""The tools that find files, by name or by what is in them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated

from echo_storage.text.clipping import one_line, size_of
from echo_storage.text.search import Match
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.paging import MATCHES_A_PAGE, page_of_rows, search_notes
from echo_storage.tools.parameters import Encoding, ResultOffset, SearchPath
from echo_storage.tools.results import ToolResult
from echo_storage.tools.wording import Mention, worded

_CONTEXT_TOO_LONG = Mention(
    "[Its context is too long: use read_file.]", ("read_file",), otherwise="[Its context is too long to show.]"
)


@tool(
    "Find files by name. '*' stays in one folder, '**' crosses folders, '{a,b}' is either.",
    needs="files",
    read_only=True,
)
def glob(
    context: Context,
    pattern: Annotated[str, "Such as 'reports/**/*.md'. Without a '/', it matches names at any depth."],
    path: SearchPath = "/",
    offset: ResultOffset = 0,
) -> ToolResult:
    found = context.files.glob(pattern, path)
    return page_of_rows(
        "glob",
        map(one_line, found[offset:]),
        context.budget,
        offsets=range(offset, len(found)),
        empty=f"Only {len(found)} files match." if found else "No files match." + _what_is_not_searched(context),
        notes=search_notes(found.skipped, context.budget, timed_out=found.truncated),
    )


@tool("Search inside files, documents too. Gives path:line:text for each matching line.", needs="files", read_only=True)
def grep(
    tool_context: Context,  # The model has an argument that is called `context`.
    pattern: Annotated[str, "A regular expression (RE2), or with literal the exact text."],
    path: SearchPath = "/",
    glob: Annotated[str | None, "Search only the files that match this, such as '*.py'."] = None,
    literal: Annotated[bool, "Take the pattern as plain text."] = False,
    ignore_case: Annotated[bool, "Match upper and lower case alike."] = False,
    context: Annotated[int, "Lines to show before and after each match."] = 0,
    offset: ResultOffset = 0,
    encoding: Encoding = None,
) -> ToolResult:
    found = tool_context.files.grep(
        pattern,
        path,
        glob=glob,
        literal=literal,
        ignore_case=ignore_case,
        context=context,
        offset=offset,
        limit=MATCHES_A_PAGE,
        encoding=encoding,
    )
    known_matches = len(found.matches)
    if found.truncated and not found.timed_out:
        known_matches += 1
    return page_of_rows(
        "grep",
        _match_rows(tool_context, found.matches),
        tool_context.budget,
        offsets=range(offset, offset + known_matches),
        empty="No more matches." if offset else "No matches." + _what_is_not_searched(tool_context),
        notes=search_notes(found.skipped, tool_context.budget, timed_out=found.timed_out),
    )


def _match_rows(context: Context, matches: Sequence[Match]) -> Iterator[str]:
    """One row for each match, with the lines around it that the rows beside it do not show, as far as they fit."""
    last_shown = 0  # The last line of this file that an earlier row shows.
    for match, following in itertools.zip_longest(matches, matches[1:]):
        same_file_follows = following is not None and following.path == match.path
        path = one_line(match.path)
        before = [
            f"{path}-{number}-{text}"
            for number, text in enumerate(match.before, match.line - len(match.before))
            if number > last_shown
        ]
        after = [
            f"{path}-{number}-{text}"
            for number, text in enumerate(match.after, match.line + 1)
            if not same_file_follows or number < following.line
        ]
        matching = f"{path}:{match.line}:{match.text}"
        row = "\n".join([*before, matching, *after])
        if row == matching or size_of(row) <= context.budget // 2:
            yield row
            last_shown = match.line + len(after)
        else:
            yield f"{matching}\n{worded(_CONTEXT_TOO_LONG, context.offered)}"
            last_shown = match.line
        if not same_file_follows:
            last_shown = 0


def _what_is_not_searched(context: Context) -> str:
    has_mount = any(getattr(space, "directory", None) is not None for space in context.files.spaces)
    return " .git is not searched; nor is an ignored file or folder, unless it is the path." if has_mount else ""
