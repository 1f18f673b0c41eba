"""Finding the lines that match, in whole buffers: lines are counted only on the way to a hit."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import attrs

from echo_storage.display import Shown, Table
from echo_storage.text.clipping import boundary
from echo_storage.text.patterns import Search
from echo_storage.volume import BLOCK

SEARCH_SECONDS = 10.0
MAX_CONTEXT = 50
LINE_BYTES = 500  # Of a longer line, only this much around the hit is kept.
_OVERLAP = BLOCK // 4  # A line longer than a block is searched in pieces that share this much.


@attrs.frozen
class Match:
    """A matching line. `line` counts from 1. `offset` is where `text` starts, in bytes of the file's UTF-8."""

    path: str
    line: int
    text: str
    offset: int = 0
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


@attrs.frozen
class GrepResult(Shown):
    """`truncated` says that there may be more: the limit was reached or, with `timed_out`, the time."""

    matches: list[Match]
    truncated: bool = False
    skipped: dict[str, str] = attrs.Factory(dict)  # Why, by path.
    timed_out: bool = False

    def _table(self) -> Table:
        rows = ((each.path, each.line, each.text) for each in self.matches)
        return Table(("Path", "Line", "Text"), rows, left_out(self.truncated, self.skipped))


def left_out(truncated: bool, skipped: Mapping[str, str]) -> list[str]:
    return [*["There may be more."] * truncated, *(f"Skipped: {path} {why}" for path, why in skipped.items())]


class OutOfTime(Exception):
    """The search's deadline passed."""


class _Piece(NamedTuple):
    data: bytes
    offset: int
    line: int
    mid_line: bool  # It starts inside a line.
    more: bool  # It ends inside a line.


def deadline() -> float:
    return time.monotonic() + SEARCH_SECONDS


def find_lines(
    search: Search, blocks: Iterable[bytes], path: str, until: float, *, start: int = 0, again: bool = False
) -> Iterator[Match]:
    """Each matching line once, from byte `start` on. With `again`, a long line also for hits that were not shown."""
    reported = 0
    for piece in _pieces(blocks):
        data, line, counted = piece.data, piece.line, 0
        # Of the same length, so that indexes agree; and `$` then works alike for both kinds of line end.
        view = data.replace(b"\r\n", b"\n\n") if b"\r" in data else data
        # A byte is held back at each cut, so that `^` and `$` do not match there.
        at, end = max(start - piece.offset, piece.mid_line), len(data) - piece.more
        while at < end:
            if time.monotonic() > until:
                raise OutOfTime
            if (found := search(view, at, end)) is None:
                break
            hit = found.start()
            if hit == len(data) and data.endswith(b"\n"):
                break
            at = data.find(b"\n", hit) + 1 or len(data)
            if data[hit - 1 : hit + 1] == b"\r\n":
                continue
            line, counted = line + data.count(b"\n", counted, hit), hit
            if line != reported or again:
                reported, begin = line, data.rfind(b"\n", 0, hit) + 1
                text, first, last = _around(data[begin:at], hit - begin, cut=piece.mid_line and not begin)
                yield Match(path, line, text, piece.offset + begin + first)
                if again:
                    at = begin + last if text.endswith("…") and begin + last > hit else at
                    start = piece.offset + at


def with_context(matches: list[Match], blocks: Iterable[bytes], context: int) -> list[Match]:
    """The matches of one text, each with the lines around it."""
    wanted = {number for match in matches for number in range(match.line - context, match.line + context + 1)}
    lines: dict[int, str] = {}
    for piece in _pieces(blocks):
        if piece.line > matches[-1].line + context:
            break
        for number, line in enumerate(piece.data.removesuffix(b"\n").split(b"\n"), piece.line):
            if number in wanted and number not in lines:
                lines[number] = _around(line, 0, cut=False)[0]

    def between(first: int, last: int) -> tuple[str, ...]:
        return tuple(lines[number] for number in range(first, last + 1) if number in lines)

    return [
        attrs.evolve(
            each, before=between(each.line - context, each.line - 1), after=between(each.line + 1, each.line + context)
        )
        for each in matches
    ]


def _pieces(blocks: Iterable[bytes]) -> Iterator[_Piece]:
    """Whole lines where they fit, in bounded memory where they do not."""
    data, offset, line, mid_line = b"", 0, 1, False
    for block in blocks:
        if len(data) >= BLOCK // 2:
            if whole := data.rfind(b"\n") + 1:
                yield _Piece(data[:whole], offset, line, mid_line, False)
                line += data.count(b"\n")
            else:
                yield _Piece(data, offset, line, mid_line, True)
            used = whole or len(data) - _OVERLAP
            data, offset, mid_line = data[used:], offset + used, not whole
        data += block
    if data:
        yield _Piece(data, offset, line, mid_line, False)


def _around(line: bytes, hit: int, *, cut: bool) -> tuple[str, int, int]:
    """What to show of a line, and where in it that starts and ends."""
    line = line.removesuffix(b"\n").removesuffix(b"\r")
    start = 0 if len(line) <= LINE_BYTES else boundary(line, max(hit - LINE_BYTES // 5, 0))
    end = boundary(line, start + LINE_BYTES)
    return "…" * bool(start or cut) + line[start:end].decode(errors="replace") + "…" * (end < len(line)), start, end
