"""Cutting a bounded page out of a text, by lines and, inside a long line, by bytes."""

from collections.abc import Iterable
from typing import NamedTuple

from echo_storage.text.clipping import boundary, continues_character, end_of_line

LINE_COST = 10  # Each line is charged this many bytes more, so that a caller can put its number in front.
_CHARACTER_BYTES = 4  # The most that UTF-8 takes. A page holds at least one character, so that paging always ends.


class Position(NamedTuple):
    offset: int  # How many lines lie before it.
    column: int  # How many bytes of its own line lie before it.


class Cut(NamedTuple):
    text: str
    total_lines: int
    next: Position | None  # Where the next page starts, if there is one.


class _Window(NamedTuple):
    """The stretch of a text that a page is cut from."""

    data: bytes
    column: int  # Where it really starts: never inside a character, nor past the end of the line.
    total_lines: int  # Of the whole text.


def cut_page(blocks: Iterable[bytes], *, offset: int, column: int, limit: int | None, max_bytes: int) -> Cut:
    """The page that skips `offset` lines and `column` bytes. Consecutive pages join to the whole text."""
    # A little more than a page, to see what follows the cut.
    window = _window(blocks, Position(offset, column), max_bytes + 2 * _CHARACTER_BYTES)
    data = window.data
    if not data:
        return Cut("", window.total_lines, None)
    line_count, end = _whole_lines(data, limit, max_bytes)
    if line_count == 0:
        end = _part_of_line(data, max_bytes)
        ends_inside_line = end < len(data) and not data.endswith(b"\n", 0, end)
        if ends_inside_line:
            return Cut(data[:end].decode(), window.total_lines, Position(offset, window.column + end))
        line_count = 1
    next_offset = offset + line_count
    next_page = Position(next_offset, 0) if next_offset < window.total_lines else None
    return Cut(data[:end].decode(), window.total_lines, next_page)


def _whole_lines(data: bytes, limit: int | None, max_bytes: int) -> tuple[int, int]:
    """How many whole lines fit on a page, and where they end."""
    count = 0
    end = 0
    while end < len(data) and count != limit:
        line_end = end_of_line(data, end)
        if line_end + (count + 1) * LINE_COST > max_bytes:
            break
        count += 1
        end = line_end
    return count, end


def _part_of_line(data: bytes, max_bytes: int) -> int:
    """Where to cut a first line that is too long for a page. Neither a character nor a CRLF is split."""
    room = max(max_bytes - LINE_COST, _CHARACTER_BYTES)
    end = boundary(data, min(room, end_of_line(data, 0)))
    if end > 1 and data[end - 1 : end + 1] == b"\r\n":
        return end - 1
    return end


def _window(blocks: Iterable[bytes], start: Position, size: int) -> _Window:
    """Up to `size` bytes from `start` on. All blocks are gone through, to count the lines."""
    data = bytearray()
    newlines = 0
    column = 0
    last_line_is_open = False
    for block in blocks:
        if not block:
            continue
        lines_to_skip = start.offset - newlines
        newlines += block.count(b"\n")
        last_line_is_open = not block.endswith(b"\n")
        if newlines < start.offset or len(data) >= size:
            continue
        if lines_to_skip > 0:
            block = block.split(b"\n", lines_to_skip)[-1]
        if not data:
            skipped = _skip_in_line(block, start.column - column)
            column += skipped
            block = block[skipped:]
        data += block[: size - len(data)]
    total_lines = newlines + 1 if last_line_is_open else newlines
    return _Window(bytes(data), column, total_lines)


def _skip_in_line(block: bytes, wanted: int) -> int:
    """How many bytes to skip: as many as are wanted, but no newline, and on to the start of a character."""
    newline = block.find(b"\n")
    line_length = len(block) if newline < 0 else newline
    skipped = min(max(wanted, 0), line_length)
    while skipped < len(block) and continues_character(block[skipped]):
        skipped += 1
    return skipped
