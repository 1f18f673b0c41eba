"""Cutting a bounded page out of a text, by lines and, inside a long line, by bytes."""

import array
import bisect
import struct
import sys
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple, Self

from echo_storage.text.clipping import boundary, continues_character, end_of_line

LINE_COST = 10  # Each line is charged this many bytes more, so that a caller can put its number in front.
_CHARACTER_BYTES = 4  # The most that UTF-8 takes. A page holds at least one character, so that paging always ends.
_LOOK_AHEAD = 2 * _CHARACTER_BYTES  # A little more than a page is read, to see what follows the cut.
INDEX_STEP = 64 * 1024


class Position(NamedTuple):
    offset: int  # How many lines lie before it.
    column: int  # How many bytes of its own line lie before it.


class Cut(NamedTuple):
    text: str
    total_lines: int
    next: Position | None  # Where the next page starts, if there is one.


class LineIndex:
    """Where some of a text's lines start, so that a page can be read from the nearest one on."""

    def __init__(self, start: int = 0) -> None:
        """`start` is where in its stream the text starts."""
        self._lines = array.array("Q", [0])  # How many lines lie before each of those.
        self._offsets = array.array("Q", [start])  # And how many bytes.
        self.size = start

    @property
    def total_lines(self) -> int:
        last_line_is_open = self.size > self._offsets[-1]
        return self._lines[-1] + 1 if last_line_is_open else self._lines[-1]

    def add(self, block: bytes) -> None:
        """Take note of the text's next bytes."""
        if newlines := block.count(b"\n"):
            self._lines.append(self._lines[-1] + newlines)
            self._offsets.append(self.size + block.rfind(b"\n") + 1)
        self.size += len(block)

    def start_near(self, offset: int) -> tuple[int, int]:
        """How many lines and how many bytes can be passed over by one who wants to skip `offset` lines."""
        index = bisect.bisect_right(self._lines, offset) - 1
        return self._lines[index], self._offsets[index]

    def to_bytes(self) -> bytes:
        numbers = [self.size, *self._lines, *self._offsets]
        return struct.pack(f"<{len(numbers)}Q", *numbers)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        numbers = array.array("Q", data)
        if sys.byteorder == "big":
            numbers.byteswap()
        middle = len(numbers) // 2 + 1
        index = cls()
        index.size = numbers[0]
        index._lines = numbers[1:middle]
        index._offsets = numbers[middle:]
        return index


class _Window(NamedTuple):
    """The stretch of a text that a page is cut from."""

    data: bytes
    column: int  # Where it really starts: never inside a character, nor past the end of the line.
    total_lines: int  # Of the whole text.


def cut_page(blocks: Iterable[bytes], *, offset: int, column: int, limit: int | None, max_bytes: int) -> Cut:
    """The page that skips `offset` lines and `column` bytes. Consecutive pages join to the whole text."""
    window = _window(blocks, Position(offset, column), max_bytes + _LOOK_AHEAD)
    return _cut(window, offset, limit, max_bytes)


def cut_indexed_page(
    stream: IO[bytes], index: LineIndex, *, offset: int, column: int, limit: int | None, max_bytes: int
) -> Cut:
    """As `cut_page`, of a stream that is UTF-8, of which little more than the page is read."""
    lines_passed, start = index.start_near(offset)
    blocks = stretch(stream, start, index.size, INDEX_STEP)
    window = _window(blocks, Position(offset - lines_passed, column), max_bytes + _LOOK_AHEAD, count_all=False)
    return _cut(window._replace(total_lines=index.total_lines), offset, limit, max_bytes)


def stretch(stream: IO[bytes], start: int, end: int, block_size: int) -> Iterator[bytes]:
    for offset in range(start, end, block_size):
        stream.seek(offset)  # Each time, since another part of the stream may have been read meanwhile.
        yield stream.read(min(block_size, end - offset))


def _cut(window: _Window, offset: int, limit: int | None, max_bytes: int) -> Cut:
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
    size = len(data)
    room = max_bytes - LINE_COST
    while end < size and count != limit:
        line_end = data.find(b"\n", end) + 1 or size  # `end_of_line`, written out: a call for each line slows a page.
        if line_end > room:
            break
        room -= LINE_COST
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


def _window(blocks: Iterable[bytes], start: Position, size: int, *, count_all: bool = True) -> _Window:
    """Up to `size` bytes from `start` on. With `count_all`, all blocks are gone through, to count the lines."""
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
        if len(data) >= size and not count_all:
            break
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
