"""Finding the lines that match, in whole buffers: lines are counted only on the way to a hit."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from echo_storage.display import Shown, Table
from echo_storage.text.clipping import ELLIPSIS, boundary, end_of_line
from echo_storage.text.patterns import Search
from echo_storage.text.sections import Section, section_at
from echo_storage.volume import BLOCK

SEARCH_SECONDS = 10.0
MAX_CONTEXT = 50
LINE_BYTES = 500  # Of a longer line, only this much around the hit is kept.
_BYTES_BEFORE_HIT = LINE_BYTES // 5
_OVERLAP = BLOCK // 4  # A line longer than a block is searched in pieces that share this much.


@attrs.frozen
class Match:
    """A line that a search found.

    Attributes:
        path: The file, such as `/Workspace/notes.md`. In a search of spilled output, the output's ref.
        line: The line's number, counted from 1. In a document it is a line of the converted text.
        text: The line without its line end. Of a line over 500 bytes, only that much around the hit, with `…`
            where it was cut.
        offset: Where `text` starts, in bytes of the whole text as UTF-8. For spilled output it can be given to
            `SpillStore.read`.
        before: The lines just before it, in order: as many as `context` asked for, where the file has them.
            Long ones are cut at 500 bytes.
        after: The lines just after it, in the same way.
        section: The title of the sheet, page, slide or nearest heading that the line is under, or None.
    """

    path: str
    line: int
    text: str
    offset: int = 0
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    section: str | None = attrs.field(default=None, eq=False)


@attrs.frozen
class GrepResult(Shown):
    """What a search found, and what it left out.

    Attributes:
        matches: The matching lines, file by file and in the order of their lines.
        truncated: Whether there may be more matches, because the search reached its `limit` or ran out of time.
        skipped: The reason for each path that could not be searched, such as an image or an encrypted document.
        timed_out: Whether the search stopped because its 10 seconds were over. `truncated` is then true as well.
    """

    matches: list[Match]
    truncated: bool = False
    skipped: dict[str, str] = attrs.Factory(dict)
    timed_out: bool = False

    def _table(self) -> Table:
        rows = ((each.path, each.line, each.text) for each in self.matches)
        return Table(("Path", "Line", "Text"), rows, left_out(self.truncated, self.skipped))


def left_out(truncated: bool, skipped: Mapping[str, str]) -> list[str]:
    """The notes below a table of results."""
    notes = ["There may be more."] if truncated else []
    notes.extend(f"Skipped: {path} {why}" for path, why in skipped.items())
    return notes


class OutOfTime(Exception):
    """The search's deadline passed."""


class _Piece(NamedTuple):
    """A stretch of a text that is searched at once."""

    data: bytes
    offset: int  # Of its first byte in the text.
    line: int  # The number of its first line.
    starts_inside_line: bool
    ends_inside_line: bool


class _Excerpt(NamedTuple):
    """What is shown of a line, and where in the line that starts and ends."""

    text: str
    start: int
    end: int
    is_cut_short: bool


def deadline() -> float:
    """When a search that starts now must stop, by `time.monotonic`."""
    return time.monotonic() + SEARCH_SECONDS


def find_lines(
    search: Search, blocks: Iterable[bytes], path: str, until: float, *, start: int = 0, again: bool = False
) -> Iterator[Match]:
    """Each matching line once, from byte `start` on. Raises `OutOfTime` at the deadline `until`.

    With `again`, a long line is reported again for each hit that lies past what was shown of it.
    """
    last_reported_line = 0
    for piece in _pieces(blocks):
        data = piece.data
        # Of the same length, so that indexes agree; and `$` then works alike for both kinds of line end.
        searched = data.replace(b"\r\n", b"\n\n") if b"\r" in data else data
        position, end = _range_to_search(piece, start)
        line = piece.line
        counted_to = 0
        while position < end:
            if time.monotonic() > until:
                raise OutOfTime
            found = search(searched, position, end)
            if found is None:
                break
            hit = found.start()
            if hit == len(data) and data.endswith(b"\n"):  # No line follows the last newline.
                break
            line_end = end_of_line(data, hit)
            position = line_end
            if data[hit - 1 : hit + 1] == b"\r\n":  # Only `searched` has an empty line here.
                continue
            line += data.count(b"\n", counted_to, hit)
            counted_to = hit
            if line == last_reported_line and not again:
                continue
            last_reported_line = line
            line_start = data.rfind(b"\n", 0, hit) + 1
            start_is_missing = piece.starts_inside_line and line_start == 0
            excerpt = _excerpt(data[line_start:line_end], hit - line_start, start_is_missing)
            yield Match(path, line, excerpt.text, piece.offset + line_start + excerpt.start)
            if again:
                shown_to = line_start + excerpt.end
                if excerpt.is_cut_short and shown_to > hit:
                    position = shown_to
                start = piece.offset + position  # The next piece may overlap this one.


def with_context(matches: list[Match], blocks: Iterable[bytes], context: int) -> list[Match]:
    """The matches of one text, each with the lines around it."""
    wanted = {number for match in matches for number in range(match.line - context, match.line + context + 1)}
    last_wanted = matches[-1].line + context
    lines: dict[int, str] = {}
    for piece in _pieces(blocks):
        if piece.line > last_wanted:
            break
        for number, line in enumerate(piece.data.removesuffix(b"\n").split(b"\n"), piece.line):
            if number in wanted and number not in lines:
                lines[number] = _excerpt(line, hit=0, start_is_missing=False).text

    def between(first: int, last: int) -> tuple[str, ...]:
        return tuple(lines[number] for number in range(first, last + 1) if number in lines)

    def surrounded(match: Match) -> Match:
        before = between(match.line - context, match.line - 1)
        after = between(match.line + 1, match.line + context)
        return attrs.evolve(match, before=before, after=after)

    return [surrounded(match) for match in matches]


def with_sections(matches: list[Match], sections: Sequence[Section]) -> list[Match]:
    """The matches of one text, each with the title of its section."""
    if not sections:
        return matches
    placed = []
    for match in matches:
        section = section_at(sections, match.line)
        placed.append(attrs.evolve(match, section=section.title) if section else match)
    return placed


def _pieces(blocks: Iterable[bytes]) -> Iterator[_Piece]:
    """Whole lines where they fit, in bounded memory where they do not."""
    data = b""
    offset = 0
    line = 1
    starts_inside_line = False
    for block in blocks:
        if len(data) >= BLOCK // 2:
            if b"\n" in data:
                used = data.rfind(b"\n") + 1
                yield _Piece(data[:used], offset, line, starts_inside_line, ends_inside_line=False)
                line += data.count(b"\n")
                starts_inside_line = False
            else:
                used = len(data) - _OVERLAP
                yield _Piece(data, offset, line, starts_inside_line, ends_inside_line=True)
                starts_inside_line = True
            data = data[used:]
            offset += used
        data += block
    if data:
        yield _Piece(data, offset, line, starts_inside_line, ends_inside_line=False)


def _range_to_search(piece: _Piece, start: int) -> tuple[int, int]:
    """Indexes into the piece. A byte is held back where a line was cut, so that `^` and `$` do not match there."""
    first = 1 if piece.starts_inside_line else 0
    end = len(piece.data) - 1 if piece.ends_inside_line else len(piece.data)
    return max(start - piece.offset, first), end


def _excerpt(line: bytes, hit: int, start_is_missing: bool) -> _Excerpt:
    """A short line whole, and of a long one the part around the index `hit`."""
    line = line.removesuffix(b"\n").removesuffix(b"\r")
    start = 0
    end = len(line)
    if len(line) > LINE_BYTES:
        start = boundary(line, max(hit - _BYTES_BEFORE_HIT, 0))
        end = boundary(line, start + LINE_BYTES)
    text = line[start:end].decode(errors="replace")
    if start > 0 or start_is_missing:
        text = ELLIPSIS + text
    is_cut_short = end < len(line)
    if is_cut_short:
        text += ELLIPSIS
    return _Excerpt(text, start, end, is_cut_short)
