"""Cutting a bounded page out of a text, by lines and, inside a long line, by bytes."""

from collections.abc import Iterable
from typing import NamedTuple

from echo_storage.text.clipping import boundary

LINE_COST = 10  # Each line is charged this many bytes more, so that a caller can put its number in front.


class Cut(NamedTuple):
    text: str
    total_lines: int
    next: tuple[int, int] | None  # The offset and column at which the next page starts.


def cut_page(blocks: Iterable[bytes], *, offset: int, column: int, limit: int | None, max_bytes: int) -> Cut:
    """The page that skips `offset` lines and `column` bytes. Consecutive pages join to the whole text."""
    window, column, total = _window(blocks, offset, column, max_bytes + 8)
    if not window:
        return Cut("", total, None)
    end = lines = 0
    while end < len(window) and lines != limit:
        stop = window.find(b"\n", end) + 1 or len(window)
        if stop + (lines + 1) * LINE_COST > max_bytes:
            break
        end, lines = stop, lines + 1
    if not lines:
        end = boundary(window, min(max(max_bytes - LINE_COST, 4), window.find(b"\n") + 1 or len(window)))
        if end > 1 and window[end - 1 : end + 1] == b"\r\n":
            end -= 1
        if window[end - 1 : end] != b"\n" and end < len(window):
            return Cut(window[:end].decode(), total, (offset, column + end))
        lines = 1
    return Cut(window[:end].decode(), total, (offset + lines, 0) if offset + lines < total else None)


def _window(blocks: Iterable[bytes], offset: int, column: int, size: int) -> tuple[bytes, int, int]:
    """Up to `size` bytes from a place, the column at which they really start, and the text's line count."""
    window, ended, passed, last = bytearray(), 0, 0, b"\n"
    for block in filter(None, blocks):
        before, ended, last = ended, ended + block.count(b"\n"), block[-1:]
        if ended < offset or len(window) >= size:
            continue
        if before < offset:
            block = block.split(b"\n", offset - before)[-1]
        if not window:
            stop = block.find(b"\n")
            start = min(max(column - passed, 0), len(block) if stop < 0 else stop)
            while start < len(block) and block[start] & 0xC0 == 0x80:
                start += 1
            block, passed = block[start:], passed + start
        window += block[: size - len(window)]
    return bytes(window), passed, ended + (last != b"\n")
