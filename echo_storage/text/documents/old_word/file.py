"""Where things lie in a doc file: its characters, and the tables that say something about ranges of them."""

import itertools
import re
import struct
from enum import IntEnum
from typing import NamedTuple

from echo_storage.text.documents.compound import Compound, number
from echo_storage.text.documents.formats import DAMAGED, ENCRYPTED, Refusal

_FIRST_VERSION = 0x00C0  # Word 97.
_OLDER_SIGNATURES = (0xA5DC, 0xA5DB, 0xA699, 0xA697, 0xA698)  # Word 6 and 95, and their East Asian editions.
_IS_ENCRYPTED = 0x0100
_USES_SECOND_TABLE = 0x0200
_LENGTHS = 76
_TABLE_PLACES = 154
_IS_NARROW = 0x4000_0000
STORIES = ("body", "footnotes", "headers", "macros", "comments", "endnotes", "boxes", "header boxes")


class Table(IntEnum):
    """Places in the FIB's list of tables."""

    STYLES = 1
    FOOTNOTE_REFERENCES = 2
    FOOTNOTES = 3
    COMMENT_REFERENCES = 4
    COMMENTS = 5
    SECTIONS = 6
    HEADERS = 11
    CHARACTER_PAGES = 12
    PARAGRAPH_PAGES = 13
    FONTS = 15
    PIECES = 33
    AUTHORS = 36
    SHAPES = 40
    HEADER_SHAPES = 41
    ENDNOTE_REFERENCES = 46
    ENDNOTES = 47
    BOXES = 56
    HEADER_BOXES = 58
    LISTS = 73
    LIST_USES = 74


class Entry(NamedTuple):
    """What a table says about the characters from `start` up to `end`."""

    start: int
    end: int
    data: bytes


class Piece(NamedTuple):
    """Characters that are stored together. A quick save appends pieces, and leaves deleted text where it was."""

    start: int
    end: int
    offset: int
    width: int
    changes: bytes


def entries(table: bytes, data_size: int) -> list[Entry]:
    """A PLC: a row of positions, and then one record for each gap between them."""
    count = (len(table) - 4) // (4 + data_size)
    if count <= 0:
        return []
    positions = struct.unpack_from(f"<{count + 1}I", table)
    records = table[4 * (count + 1) :]
    return [
        Entry(start, end, records[index * data_size : (index + 1) * data_size])
        for index, (start, end) in enumerate(itertools.pairwise(positions))
    ]


def counted_text(data: bytes, offset: int) -> tuple[str, int]:
    """An XST, and the offset after it."""
    end = offset + 2 + 2 * number(data, offset, 2)
    return data[offset + 2 : end].decode("utf-16-le", "replace"), end


class WordFile:
    def __init__(self, compound: Compound) -> None:
        self.main = compound.read("WordDocument")
        flags = number(self.main, 10, 2)
        if flags & _IS_ENCRYPTED:
            raise Refusal(ENCRYPTED)
        if number(self.main, 0, 2) in _OLDER_SIGNATURES or 0 < number(self.main, 2, 2) < _FIRST_VERSION:
            raise Refusal("is from Word 95 or before, which cannot be read here. Ask for it as docx or PDF.")
        self._tables = compound.read("1Table" if flags & _USES_SECOND_TABLE else "0Table")
        self.data = compound.read("Data")
        lengths = struct.unpack_from(f"<{len(STORIES)}I", self.main, _LENGTHS)
        self.body_length = lengths[0]
        self.starts = dict(zip(STORIES, itertools.accumulate(lengths, initial=0), strict=False))
        self.pieces = self._pieces()
        # One item for each position, so a character beyond the first 65,536 is two.
        self.text = self._with_section_ends("".join(map(self._characters, self.pieces)))
        if len(self.text) < self.body_length:
            raise Refusal(DAMAGED)

    def table(self, which: Table, *, and_beyond: bool = False) -> bytes:
        offset, size = struct.unpack_from("<II", self.main, _TABLE_PLACES + 8 * which)
        return self._tables[offset:] if and_beyond and size else self._tables[offset : offset + size]

    def _with_section_ends(self, text: str) -> str:
        """One character stands for a page break and for a section's end. Only the latter ends a paragraph."""
        ends = {section.end for section in entries(self.table(Table.SECTIONS), 12)}
        return re.sub("\f", lambda found: "\r" if found.end() in ends else "\f", text)

    def _pieces(self) -> list[Piece]:
        table = self.table(Table.PIECES)
        shared_changes = []
        offset = 0
        while number(table, offset, 1) == 1:
            size = number(table, offset + 1, 2)
            shared_changes.append(table[offset + 3 : offset + 3 + size])
            offset += 3 + size
        pieces = []
        for start, end, data in entries(table[offset + 5 : offset + 5 + number(table, offset + 1)], 8):
            place = number(data, 2)
            changes = _piece_changes(number(data, 6, 2), shared_changes)
            if place & _IS_NARROW:
                pieces.append(Piece(start, end, (place - _IS_NARROW) // 2, 1, changes))
            else:
                pieces.append(Piece(start, end, place, 2, changes))
        return pieces

    def _characters(self, piece: Piece) -> str:
        count = piece.end - piece.start
        data = self.main[piece.offset : piece.offset + count * piece.width]
        if len(data) != count * piece.width:
            raise Refusal(DAMAGED)
        if piece.width == 1:
            return data.decode("cp1252", "replace")
        return "".join(map(chr, struct.unpack(f"<{count}H", data)))


# A piece can hold one small change itself, under a shorter code: deleted, struck out or hidden, among others.
_SHORT_CODES = {0x41: 0x0800, 0x57: 0x0837, 0x5C: 0x083C, 0x68: 0x2A48, 0x18: 0x2416, 0x19: 0x2417}


def _piece_changes(prm: int, shared: list[bytes]) -> bytes:
    if prm & 1:
        return shared[prm >> 1]
    code = _SHORT_CODES.get(prm >> 1 & 0x7F)
    return struct.pack("<HB", code, prm >> 8) if code else b""
