"""Cutting a text into passages for embedding."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from echo_storage.text.clipping import first_bytes, size_of

# In UTF-8, which tracks tokens: about 250 Chinese characters, or 130 English words. Small models read no more.
CHUNK_BYTES = 750
# Chinese puts no space after a sentence or between words. Each of these is tried only where the last was too coarse.
_BREAKS = (
    re.compile(r"[。！？；]+[”’」』）]*|[.!?;]+[\"')]*\s+"),
    re.compile(r"[，、：]|\s+"),
)
_HEADING = re.compile(r"#{1,6} |第[一二三四五六七八九十百\d]+[章节]")


class Chunk(NamedTuple):
    text: str
    first_line: int
    last_line: int


def chunks(text: str) -> Iterator[Chunk]:
    """Whole sentences where they fit. A heading starts a passage, and so may a paragraph."""
    held: list[tuple[int, str]] = []
    size, has_body, blank = 0, False, False
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            blank = True
            continue
        heading = bool(_HEADING.match(line))
        fresh = has_body and (heading or (blank and size > CHUNK_BYTES // 3))
        for piece in _pieces(line.rstrip() + "\n", 0):
            if held and (fresh or size + size_of(piece) > CHUNK_BYTES):
                yield from _joined(held)
                held, size, has_body = [], 0, False
            held.append((number, piece))
            size, has_body, fresh = size + size_of(piece), has_body or not heading, False
        blank = False
    yield from _joined(held)


def _joined(held: list[tuple[int, str]]) -> Iterator[Chunk]:
    if text := "".join(piece for _, piece in held).strip():
        yield Chunk(text, held[0][0], held[-1][0])


def _pieces(text: str, level: int) -> Iterator[str]:
    if size_of(text) <= CHUNK_BYTES:
        yield text
        return
    start = 0
    if level == len(_BREAKS):
        while piece := first_bytes(text[start : start + CHUNK_BYTES], CHUNK_BYTES):
            start += len(piece)
            yield piece
        return
    for end in (*(found.end() for found in _BREAKS[level].finditer(text)), len(text)):
        if end > start:
            yield from _pieces(text[start:end], level + 1)
        start = end
