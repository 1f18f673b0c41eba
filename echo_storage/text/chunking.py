"""Cutting a text into passages for searching."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from echo_storage.text.clipping import first_bytes, size_of

# In UTF-8, which tracks tokens: about 250 Chinese characters, or 130 English words. Small models read no more.
CHUNK_BYTES = 750
# Chinese puts no space after a sentence or between words. Each of these is tried only where the last was too coarse.
_BREAKS = (
    re.compile(r"[。！？；]+[”’」』）]*|(?<![.!?;])[.!?;]++[\"')]*+\s+"),  # Tried once for each run of dots.
    re.compile(r"[，、：]|\s+"),
)
_HEADING = re.compile(r"#{1,6} |第[一二三四五六七八九十百\d]+[章节]")


class Chunk(NamedTuple):
    text: str
    first_line: int
    last_line: int


class _Piece(NamedTuple):
    """A line, or a part of one that is too long for a passage."""

    text: str
    line: int


class _Passage:
    """The passage that is being filled."""

    def __init__(self) -> None:
        self.pieces: list[_Piece] = []
        self.size = 0
        self.has_body = False  # It holds more than headings.

    def ends_before(self, *, is_heading: bool, is_new_paragraph: bool) -> bool:
        if not self.has_body:
            return False
        return is_heading or (is_new_paragraph and self.size > CHUNK_BYTES // 3)

    def finish(self) -> Iterator[Chunk]:
        """Its chunk, unless it is blank."""
        text = "".join(piece.text for piece in self.pieces).strip()
        if text:
            lines = [piece.line for piece in self.pieces if not piece.text.isspace()]
            yield Chunk(text, lines[0], lines[-1])


def chunks(text: str, *, verbatim: bool = False) -> Iterator[Chunk]:
    """Whole sentences where they fit. A heading starts a passage, and so may a paragraph.

    Blank lines and the spaces at the ends of lines are dropped, unless the passages are to be `verbatim`.
    """
    passage = _Passage()
    after_blank_line = False
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            after_blank_line = True
            if verbatim:
                passage.pieces.append(_Piece(line + "\n", number))
                passage.size += size_of(line) + 1
            continue
        is_heading = bool(_HEADING.match(line))
        if passage.ends_before(is_heading=is_heading, is_new_paragraph=after_blank_line):
            yield from passage.finish()
            passage = _Passage()
        kept = line if verbatim else line.rstrip()
        for piece in _split(kept + "\n", _BREAKS):
            size = size_of(piece)
            if passage.size + size > CHUNK_BYTES:
                yield from passage.finish()
                passage = _Passage()
            passage.pieces.append(_Piece(piece, number))
            passage.size += size
            if not is_heading:
                passage.has_body = True
        after_blank_line = False
    yield from passage.finish()


def _split(text: str, breaks: Sequence[re.Pattern[str]]) -> Iterator[str]:
    """Pieces that each fit a passage, cut at the first kind of break that is fine enough."""
    if size_of(text) <= CHUNK_BYTES:
        yield text
        return
    if not breaks:
        yield from _split_anywhere(text)
        return
    coarsest, *finer = breaks
    ends = [found.end() for found in coarsest.finditer(text)]
    for start, end in itertools.pairwise([0, *ends, len(text)]):
        if end > start:
            yield from _split(text[start:end], finer)


def _split_anywhere(text: str) -> Iterator[str]:
    start = 0
    while piece := first_bytes(text[start : start + CHUNK_BYTES], CHUNK_BYTES):
        yield piece
        start += len(piece)
