"""The properties of a doc file's characters and paragraphs, from their styles and from the changes made to those."""

import bisect
import functools
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from echo_storage.text.documents.compound import number
from echo_storage.text.documents.flow.grids import CellShape
from echo_storage.text.documents.flow.runs import Look
from echo_storage.text.documents.old_word.file import Entry, Piece, Table, WordFile, entries

_PAGE = 512
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, None, 3)  # By the top three bits of a code. Otherwise the operand says.
_AS_IN_STYLE = 0x80
_UNLIKE_STYLE = 0x81
_PARAGRAPH_STYLE = 1
_CHARACTER_STYLE = 2
_BODY_TEXT = 9


class Code(IntEnum):
    """The SPRMs that bear on the text."""

    DELETED = 0x0800
    HAS_FORM_DATA = 0x0806
    IS_OBJECT = 0x080A
    STRUCK = 0x0837
    HIDDEN = 0x083C
    IN_TABLE = 0x2416
    ENDS_ROW = 0x2417
    ENDS_INNER_CELL = 0x244B
    ENDS_INNER_ROW = 0x244C
    LIST_DEPTH = 0x260A
    OUTLINE_LEVEL = 0x2640
    RAISED_OR_LOWERED = 0x2A48
    STRUCK_TWICE = 0x2A53
    LIST = 0x460B
    CHARACTER_STYLE = 0x4A30
    FONT = 0x4A4F
    MORE_FOR_TABLE = 0x646B
    MORE_FOR_PARAGRAPH = 0x6646
    TABLE_DEPTH = 0x6649
    DATA_OFFSET = 0x6A03
    SYMBOL = 0x6A09
    CELLS = 0xD608
    MERGED_DOWN = 0xD62B


class Properties(dict[int, bytes]):
    def integer(self, code: Code, default: int = 0) -> int:
        return int.from_bytes(self[code], "little") if code in self else default

    @property
    def look(self) -> Look:
        return Look(
            struck=bool(self.integer(Code.STRUCK) or self.integer(Code.STRUCK_TWICE)),
            hidden=bool(self.integer(Code.HIDDEN)),
            raised=self.integer(Code.RAISED_OR_LOWERED) == 1,
        )

    @property
    def heading_level(self) -> int:
        level = self.integer(Code.OUTLINE_LEVEL, _BODY_TEXT)
        return level + 1 if level < _BODY_TEXT else 0

    @property
    def cell_shapes(self) -> list[CellShape]:
        cells = self.get(Code.CELLS, b"")
        count = number(cells, 0, 1)
        merges = self.get(Code.MERGED_DOWN, b"")
        merged = dict(zip(merges[::2], merges[1::2], strict=False))
        return [
            CellShape(
                right_edge=number(cells, 3 + 2 * index, 2, signed=True),
                joins_above=merged.get(index, number(cells, 3 + 2 * count + 20 * index, 2) >> 5 & 3) == 1,
            )
            for index in range(count)
        ]


class Stretch(NamedTuple):
    start: int
    end: int
    properties: Properties


class _Style(NamedTuple):
    based_on: int
    changes: tuple[bytes, ...]


class Formatting:
    def __init__(self, file: WordFile) -> None:
        self._file = file
        self._styles = dict(_styles(file.table(Table.STYLES)))
        self._characters = sorted(self._from_pages(Table.CHARACTER_PAGES))
        self._paragraphs = sorted(self._from_pages(Table.PARAGRAPH_PAGES))
        self._resolved = functools.cache(self._resolve)

    def paragraph(self, last: int) -> tuple[int, Properties]:
        """The style and the properties of the paragraph whose last character is at this position."""
        piece = self._piece(last)
        stored = _covering(self._paragraphs, piece.offset + (last - piece.start) * piece.width).data
        style = number(stored, 0, 2)
        return style, self._resolved(style, stored[2:], piece.changes)

    def stretches(self, start: int, end: int, style: int) -> Iterator[Stretch]:
        """A paragraph's characters, cut wherever their properties change."""
        while start < end:
            piece = self._piece(start)
            offset = piece.offset + (start - piece.start) * piece.width
            run = _covering(self._characters, offset)
            stop = min(end, piece.end, start + max((run.end - offset) // piece.width, 1))
            yield Stretch(start, stop, self._resolved(style, run.data, piece.changes))
            start = stop

    def _piece(self, position: int) -> Piece:
        pieces = self._file.pieces
        return pieces[bisect.bisect_right(pieces, position, key=lambda piece: piece.end)]

    def _resolve(self, style: int, own: bytes, of_piece: bytes) -> Properties:
        direct = [*self._changes(own), *self._changes(of_piece)]
        properties = Properties()
        _apply(properties, self._of_style(style))
        if character_style := dict(direct).get(Code.CHARACTER_STYLE):
            _apply(properties, self._of_style(number(character_style, 0, 2)))
        _apply(properties, direct)
        return properties

    def _of_style(self, index: int) -> list[tuple[int, bytes]]:
        lineage: dict[int, _Style] = {}
        while index in self._styles and index not in lineage:
            lineage[index] = self._styles[index]
            index = lineage[index].based_on
        return [each for style in reversed(lineage.values()) for data in style.changes for each in self._changes(data)]

    def _changes(self, data: bytes, depth: int = 0) -> Iterator[tuple[int, bytes]]:
        """The codes and operands of a GRPPRL."""
        offset = 0
        while offset + 2 < len(data):
            code = number(data, offset, 2)
            offset += 2
            size = _OPERAND_SIZES[code >> 13]
            if code == Code.CELLS:
                size = max(number(data, offset, 2) - 1, 0)
                offset += 2
            elif size is None:
                size = data[offset]
                offset += 1
            operand = data[offset : offset + size]
            offset += size
            if code in (Code.MORE_FOR_PARAGRAPH, Code.MORE_FOR_TABLE) and depth < 2:
                at = number(operand, 0)
                yield from self._changes(self._file.data[at + 2 : at + 2 + number(self._file.data, at, 2)], depth + 1)
            else:
                yield code, operand

    def _from_pages(self, table: Table) -> Iterator[Entry]:
        """The changes for each range of the main stream's bytes, which are kept in pages called FKPs."""
        for listed in entries(self._file.table(table), 4):
            start = (number(listed.data, 0) & 0x3F_FFFF) * _PAGE
            page = self._file.main[start : start + _PAGE]
            pointer_size = 13 if table == Table.PARAGRAPH_PAGES else 1
            count = number(page, _PAGE - 1, 1)
            for entry in entries(page[: 4 + count * (4 + pointer_size)], pointer_size):
                at = 2 * entry.data[0]
                if at == 0:
                    changes = b""
                elif table == Table.CHARACTER_PAGES:
                    changes = page[at + 1 : at + 1 + page[at]]
                elif page[at]:
                    changes = page[at + 1 : at + 2 * page[at]]
                else:
                    changes = page[at + 2 : at + 2 + 2 * page[at + 1]]
                yield entry._replace(data=changes)


def _covering(ranges: list[Entry], offset: int) -> Entry:
    index = bisect.bisect_right(ranges, offset, key=lambda entry: entry.start)
    if index and offset < ranges[index - 1].end:
        return ranges[index - 1]
    return Entry(offset, ranges[index].start if index < len(ranges) else 2**32, b"")


def _apply(properties: Properties, changes: list[tuple[int, bytes]]) -> None:
    before = Properties(properties)
    for code, operand in changes:
        if code in (Code.STRUCK, Code.HIDDEN, Code.DELETED) and number(operand, 0) in (_AS_IN_STYLE, _UNLIKE_STYLE):
            is_on = bool(before.integer(Code(code))) != (number(operand, 0) == _UNLIKE_STYLE)
            properties[code] = bytes([is_on])
        elif code == Code.MERGED_DOWN:  # There is one for each cell.
            properties[code] = properties.get(code, b"") + operand
        else:
            properties[code] = operand


def _styles(sheet: bytes) -> Iterator[tuple[int, _Style]]:
    offset = 2 + number(sheet, 0, 2)
    name_offset = number(sheet, 4, 2)
    for index in range(number(sheet, 2, 2)):
        size = number(sheet, offset, 2)
        style = sheet[offset + 2 : offset + 2 + size]
        offset += 2 + size + size % 2
        kind = number(style, 2, 2) & 0xF
        at = name_offset + 4 + 2 * number(style, name_offset, 2)
        changes = []
        if kind == _PARAGRAPH_STYLE:
            size = number(style, at, 2)
            changes.append(style[at + 4 : at + 2 + size])
            at += 2 + size + size % 2
            if 1 <= (built_in := number(style, 0, 2) & 0xFFF) <= _BODY_TEXT:  # Heading 1 to Heading 9.
                changes.append(Code.OUTLINE_LEVEL.to_bytes(2, "little") + bytes([built_in - 1]))
        if kind in (_PARAGRAPH_STYLE, _CHARACTER_STYLE):
            changes.append(style[at + 2 : at + 2 + number(style, at, 2)])
            yield index, _Style(number(style, 2, 2) >> 4, tuple(changes))
