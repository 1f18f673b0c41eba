"""The tool that shows a file to the model."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, NamedTuple

import attrs

from echo_storage.artifacts import Artifact
from echo_storage.errors import InvalidArgumentError, NotFoundError, NotTextError
from echo_storage.spaces import TextPage
from echo_storage.text.clipping import inert_json, shorten, size_of
from echo_storage.text.documents.formats import is_document_name
from echo_storage.text.encodings import UTF8
from echo_storage.text.media import extension
from echo_storage.text.paging import Position
from echo_storage.tools import line_pages, near_misses
from echo_storage.tools.binaries import describe_binary, media_at
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.line_pages import LinePage
from echo_storage.tools.parameters import Encoding, FilePath
from echo_storage.tools.paths import REPORT_PREFIX
from echo_storage.tools.results import ToolResult
from echo_storage.tools.revising_reports import report_at
from echo_storage.tools.spilled import ref_in, spilled_blocks
from echo_storage.volume import blocks

_TITLE_BYTES = 80
_SECTIONS_BYTES = 1500
_MARKDOWN = (".md", ".markdown")


class _Wanted(NamedTuple):
    start: Position
    limit: int | None
    tail: int | None

    def from_the_end(self, last_line: int) -> "_Wanted":
        """An offset inside the tail asks for a later page of it."""
        tail_start = Position(max(last_line - (self.tail or 0), 0), 0)
        return _Wanted(max(self.start, tail_start), self.limit, None)


@tool(
    "Read a text file or a document (Office, PDF and others) as numbered lines, a page at a time. "
    "The numbers are not in the file.",
    needs="files",
    read_only=True,
)
def read_file(
    context: Context,
    path: FilePath,
    offset: Annotated[int, "How many lines to skip."] = 0,
    limit: Annotated[int | None, "At most this many lines."] = None,
    column: Annotated[int, "Where to go on in a long line, as the last page said."] = 0,
    encoding: Encoding = None,
    section: Annotated[str | None, "A sheet or heading, or pages such as '7-9'."] = None,
    raw: Annotated[bool, "A notebook's, e-mail's or RTF's source."] = False,
    tail: Annotated[int | None, "Only the last so many lines."] = None,
) -> ToolResult:
    wanted = _Wanted(Position(offset, column), limit or None, tail or None)
    if not path.startswith(REPORT_PREFIX):
        try:
            return _read_stored(context, path, wanted, encoding, section, raw=raw)
        except NotTextError as error:
            return describe_binary(context, path, error)
        except NotFoundError:
            if ref := ref_in(context, path):
                return _read_other(context, ref, lambda: spilled_blocks(context, ref), wanted, section)
            if not report_at(context, path):
                raise
    report = report_at(context, path)
    if report is None:
        raise NotFoundError(f"This chat has no report {shorten(path, _TITLE_BYTES)}.")
    return _read_other(context, REPORT_PREFIX + report.id, lambda: _report_blocks(context, report), wanted, section)


def _read_stored(
    context: Context, path: str, wanted: _Wanted, encoding: str | None, section: str | None, *, raw: bool
) -> ToolResult:
    if raw and section and extension(path) not in _MARKDOWN:
        raise InvalidArgumentError("Only a rendering has sections. Give either section or raw.")
    room = line_pages.room_for_lines(context.files.resolve(path), context.budget)

    def read(start: Position, limit: int | None, max_bytes: int) -> TextPage:
        return context.files.read_page(
            path,
            offset=start.offset,
            column=start.column,
            limit=limit,
            max_bytes=max_bytes,
            encoding=encoding,
            section=section,
            rendered=not raw,
        )

    if wanted.tail:
        if section:
            raise InvalidArgumentError("tail counts from the end of the file. Give either section or tail.")
        wanted = wanted.from_the_end(read(Position(0, 0), 1, room).total_lines)
    notes = []
    try:
        stored = read(wanted.start, wanted.limit, room)
    except NotFoundError:
        if not section or not (title := near_misses.of_section(context.files, path, section)):
            raise
        section = title
        notes.append(shorten(f"[The section was taken as {inert_json(section)}.]", room // 4))
        stored = read(wanted.start, wanted.limit, room)
    if section and not stored.text:
        raise InvalidArgumentError("The section ends before this offset, which counts from the start of the file.")
    if stored.encoding_guessed:
        notes.append(shorten("[The encoding is a guess. If the text is garbled, give encoding.]", room // 2))
    if wanted.start == (0, 0) and not section and stored.next_offset is not None:
        notes += _sections_note(context, stored, min(room // 4, _SECTIONS_BYTES))
    if notes:
        stored = read(wanted.start, wanted.limit, room - sum(size_of(note) + 1 for note in notes))

    page = _as_line_page(stored, wanted.start)
    line_pages.check_start(page)
    remark = "" if stored.encoding == UTF8 else f" ({stored.encoding})"
    has_changed = context.state.last_seen_hash(stored.path) not in (None, stored.sha256)
    if has_changed and page.start != (0, 0):
        # Having seen only a later part of a changed file, the model may not yet overwrite it.
        remark += " (changed since read)"
    else:
        part = None if stored.converted else (page.start, page.end)
        context.state.note_read(stored.path, stored.sha256, part, stored.total_lines)
    text = line_pages.numbered(page, context.budget, remark=remark, notes=notes)
    result = line_pages.as_read_file_result(page, text)
    if stored.converted and not is_document_name(extension(stored.path)):  # It may be the words in a picture.
        return attrs.evolve(result, media=media_at(context, stored.path))
    return result


def _as_line_page(stored: TextPage, asked: Position) -> LinePage:
    offset = stored.first_line - 1
    start = asked if offset == asked.offset else Position(offset, 0)
    following = None if stored.next_offset is None else Position(stored.next_offset, stored.next_column)
    return LinePage(stored.path, stored.text, start, following, stored.total_lines)


def _sections_note(context: Context, page: TextPage, room: int) -> list[str]:
    """What else is in a long document: as many of its outermost sections as fit."""
    if not page.converted and extension(page.path) not in _MARKDOWN:
        return []
    sections = context.files.outline(page.path)
    if len(sections) < 2:
        return []
    if all(each.kind == "page" for each in sections):
        note = f'[It has {len(sections):,} pages. Ask for some as section="7-9".]'
        return [note] if size_of(note) <= room else []
    # One title above all the rest says nothing of what is in it.
    inner = sections[1:] if sections[0].last_line >= sections[-1].last_line else sections
    outermost = [inner[0]]
    for each in inner[1:]:
        if each.first_line > outermost[-1].last_line:
            outermost.append(each)
    opening = "[Its sections, which you can ask for as section: "
    room -= size_of(opening) + len(", and 1,000,000 more]")
    named = []
    for each in outermost:
        hidden = "hidden, " if each.hidden else ""
        entry = f"{inert_json(shorten(each.title, _TITLE_BYTES))} ({hidden}line {each.first_line})"
        room -= size_of(entry) + 2
        if room < 0:
            break
        named.append(entry)
    if not named:
        return []
    if len(named) < len(outermost):
        named.append(f"and {len(outermost) - len(named):,} more")
    return [f"{opening}{', '.join(named)}]"]


def _read_other(
    context: Context, name: str, read: Callable[[], Iterable[bytes]], wanted: _Wanted, section: str | None
) -> ToolResult:
    """A report or a saved output, which is in no space."""
    room = line_pages.room_for_lines(name, context.budget)
    if wanted.tail:
        wanted = wanted.from_the_end(line_pages.cut(name, read(), Position(0, 0), 1, room).total_lines)
    page = line_pages.cut(name, read(), wanted.start, wanted.limit, room)
    remark = " (it has no sections)" if section else ""
    return line_pages.as_read_file_result(page, line_pages.numbered(page, context.budget, remark=remark))


def _report_blocks(context: Context, report: Artifact) -> Iterator[bytes]:
    with context.artifacts.open(context.session, report.id) as stream:
        yield from blocks(stream)
