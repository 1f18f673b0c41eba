"""The tools that look at files."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from echo_storage.errors import InvalidArgumentError, NotTextError
from echo_storage.spaces import FileInfo, TextPage
from echo_storage.text.clipping import one_line, shorten, size_of
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.encodings import UTF8
from echo_storage.text.media import extension
from echo_storage.text.search import Match
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.results import ToolResult, more, page_of_rows, search_notes
from echo_storage.units import human_size

FilePath = Annotated[str, "The file's full path."]
Encoding = Annotated[str | None, "Only if the text came out garbled: its encoding, such as gb18030."]
_Where = Annotated[str, "The folder or file to search. Default: every space."]
_Offset = Annotated[int, "How many results to skip, for the next page."]

_MATCHES_A_PAGE = 200
_FRAME_BYTES = 160  # A page's header and footer, without the path.


@tool("List a folder. '/' lists the spaces.", read_only=True)
def ls(box: Context, path: Annotated[str, "The folder. Default: '/'."] = "/", offset: _Offset = 0) -> ToolResult:
    entries = box.files.ls(path)
    empty = f"There are only {len(entries)} entries." if entries else f"{box.files.resolve(path)} is empty."
    return page_of_rows("ls", map(_entry, entries[offset:]), box.budget, offset.__add__, empty=empty)


@tool("Find files by name. '*' stays in one folder, '**' crosses folders, '{a,b}' is either.", read_only=True)
def glob(
    box: Context,
    pattern: Annotated[str, "Such as 'reports/**/*.md'. Without a '/', it matches names at any depth."],
    path: _Where = "/",
    offset: _Offset = 0,
) -> ToolResult:
    found = box.files.glob(pattern, path)
    empty = f"Only {len(found)} files match." if found else "No files match." + _unsearched(box)
    notes = search_notes(found.skipped, found.truncated, box.budget)
    return page_of_rows("glob", map(one_line, found[offset:]), box.budget, offset.__add__, empty=empty, notes=notes)


@tool("Search inside files, documents too. Gives path:line:text for each matching line.", read_only=True)
def grep(
    box: Context,
    pattern: Annotated[str, "A regular expression (RE2), or with literal the exact text."],
    path: _Where = "/",
    glob: Annotated[str | None, "Search only the files that match this, such as '*.py'."] = None,
    literal: Annotated[bool, "Take the pattern as plain text."] = False,
    ignore_case: Annotated[bool, "Match upper and lower case alike."] = False,
    context: Annotated[int, "Lines to show before and after each match."] = 0,
    offset: _Offset = 0,
    encoding: Encoding = None,
) -> ToolResult:
    found = box.files.grep(
        pattern,
        path,
        glob=glob,
        literal=literal,
        ignore_case=ignore_case,
        context=context,
        offset=offset,
        limit=_MATCHES_A_PAGE,
        encoding=encoding,
    )
    return page_of_rows(
        "grep",
        _match_rows(found.matches, box.budget // 2),
        box.budget,
        offset.__add__,
        empty="No more matches." if offset else "No matches." + _unsearched(box),
        beyond=found.truncated and not found.timed_out,
        notes=search_notes(found.skipped, found.timed_out, box.budget),
    )


@tool(
    "Read a text, Excel, Word, PowerPoint or PDF file as numbered lines, a page at a time. "
    "The numbers are not part of the file.",
    read_only=True,
)
def read_file(
    box: Context,
    path: FilePath,
    offset: Annotated[int, "How many lines to skip."] = 0,
    limit: Annotated[int | None, "At most this many lines."] = None,
    column: Annotated[int, "Where to go on inside a very long line, as the last page said."] = 0,
    encoding: Encoding = None,
) -> ToolResult:
    name_bytes = min(size_of(box.files.resolve(path)) + 16, box.budget // 5)
    room = box.budget - _FRAME_BYTES - name_bytes
    try:
        page = box.files.read_page(
            path, offset=offset, limit=limit or None, column=column, max_bytes=room, encoding=encoding
        )
    except NotTextError as error:
        card = box.files.download(path)
        failed = is_document_name(extension(card.name))  # Of any other file, a description is all there is to give.
        return ToolResult(str(error), is_error=failed, code=error.code if failed else None, media=card)
    if offset and offset >= page.total_lines:
        raise InvalidArgumentError(f"{page.path} has only {page.total_lines} lines. Use a smaller offset.")
    # Having seen only a later part of a changed file, the model may not yet overwrite it.
    stale = bool(offset or column) and box.memory.seen(page.path) not in (None, page.sha256)
    if not stale:
        box.memory.saw(page.path, page.sha256)
    return _numbered(page, shorten(one_line(page.path), name_bytes) + " (changed since read)" * stale, offset, column)


def _numbered(page: TextPage, name: str, offset: int, column: int) -> ToolResult:
    if not page.total_lines:
        return ToolResult(f"{name} is empty.")
    lines = page.text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    header = f"{name}, lines {offset + 1}-{offset + len(lines)} of {page.total_lines}"
    header += ", continued" * bool(column) + f" ({page.encoding})" * (page.encoding != UTF8)
    rows = [header, *(f"{number}\t{line}" for number, line in enumerate(lines, offset + 1))]
    if page.next_offset is None:
        return ToolResult("\n".join(rows))
    following = {"offset": page.next_offset} | ({"column": page.next_column} if column or page.next_column else {})
    return ToolResult("\n".join([*rows, more("read_file", **following)]), next=following)


def _entry(info: FileInfo) -> str:
    if info.is_dir:
        return one_line(info.path) + "/"
    what = {"link": "link", "other": "special file"}.get(info.kind) or human_size(info.size)
    return f"{one_line(info.path)} ({what})"


def _match_rows(matches: Sequence[Match], room: int) -> Iterator[str]:
    """One row for each match, with the context that the rows beside it do not show, as far as it fits."""
    shown = ("", 0)
    for match, following in zip(matches, [*matches[1:], None], strict=False):
        path, line = one_line(match.path), match.line
        floor = shown[1] if shown[0] == match.path else 0
        ceiling = following.line if following and following.path == match.path else line + len(match.after) + 1
        before = [
            f"{path}-{number}-{text}"
            for number, text in enumerate(match.before, line - len(match.before))
            if number > floor
        ]
        after = [f"{path}-{number}-{text}" for number, text in enumerate(match.after, line + 1) if number < ceiling]
        own = f"{path}:{line}:{match.text}"
        row = "\n".join([*before, own, *after])
        fits = size_of(row) <= room or row == own
        shown = match.path, line + len(after) * fits
        yield row if fits else f"{own}\n[Its context is too long: use read_file.]"


def _unsearched(box: Context) -> str:
    mounted = any(getattr(space, "directory", None) is not None for space in box.files.spaces)
    return " .git is not searched; nor is an ignored file or folder, unless it is the path." * mounted
