"""ppt, the format of PowerPoint 97 to 2003 and of WPS Presentation. Record types are those of [MS-PPT]."""

import struct
from collections.abc import Iterator
from typing import IO

from echo_storage.text.documents import marks
from echo_storage.text.documents.compound import Compound, number
from echo_storage.text.documents.flow import grids, placing
from echo_storage.text.documents.flow.placing import Box, Frame
from echo_storage.text.documents.flow.runs import EMBEDDED_OBJECT, all_hidden, flattened
from echo_storage.text.documents.model import Block, Mark, Paragraph
from echo_storage.text.documents.old_slides.records import Kind, Record, Show
from echo_storage.text.documents.old_slides.texts import Text, texts_in

_SLIDES = 0
_NOTES = 2
_IS_HIDDEN = 0x4
_TITLES = (0, 6)
# Properties of a shape.
_WORD_ART = 0x00C0
_PICTURE = 0x0104
_TABLE = 0x039F
_FLAGS = 0x03BF
_HIDDEN_SHAPE = 0x0002_0002
_HAS_DATA = 0x8000
_ROUNDING = 2  # By this much, a cell may reach into the next.


def read(source: IO[bytes]) -> Iterator[Block]:
    show = Show(Compound(source))
    notes = {page.id: page for page in show.pages(_NOTES)}
    for page in show.pages(_SLIDES):
        boxes = _Shapes(texts_in(page.outline), show.links).on(page.record)
        settings = page.record.data_of(Kind.SHOW_SETTINGS)
        yield from placing.slide(boxes, hidden=bool(number(settings, 10, 2) & _IS_HIDDEN))
        if note := notes.get(number(page.record.data_of(Kind.SLIDE_ATOM), 16)):
            blocks = placing.in_reading_order(_Shapes(texts_in(note.outline), show.links).on(note.record))
            if text := flattened(block for block in blocks if isinstance(block, Paragraph)):
                yield Paragraph(f"Notes: {text}")
        for comment in page.record.find(Kind.COMMENT):
            strings = comment.strings()
            yield Mark(marks.comment(strings.get(1, "").replace("\r", "\n"), author=strings.get(0, "")))


class _Shapes:
    def __init__(self, outline: list[Text], links: dict[int, str]) -> None:
        self._outline = dict(enumerate(outline))  # The text of placeholders, which is kept apart from the slide.
        self._links = links

    def on(self, page: Record) -> list[Box]:
        boxes = [box for group in page.find(Kind.GROUP) for box in self._boxes(group)]
        unplaced = (text.shown(self._links) for text in self._outline.values())
        return boxes + [Box([Paragraph(text)], Frame()) for text in unplaced if text]

    def _boxes(self, group: Record) -> Iterator[Box]:
        for member in group.children()[1:]:  # The first describes the group itself.
            if member.kind == Kind.SHAPE:
                yield self._box(member)
            elif member.kind == Kind.GROUP and member.children():
                own = member.children()[0]
                boxes = list(self._boxes(member))
                is_table = number(_properties(own).get(_TABLE, b""), 0) & 1
                yield Box(list(_rows(boxes)) if is_table else placing.in_reading_order(boxes), _frame(own))

    def _box(self, shape: Record) -> Box:
        properties = _properties(shape)
        texts = []
        for holder in shape.find(Kind.TEXT_BOX):
            texts += texts_in(holder.children())
            for reference in holder.find(Kind.OUTLINE_REFERENCE):
                if placed := self._outline.pop(number(reference.data, 0), None):
                    texts.append(placed)
        shown = (text.shown(self._links, shape.data_of(Kind.NUMBERING)) for text in texts)
        blocks: list[Block] = [Paragraph(text) for text in shown if text]
        if word_art := properties.get(_WORD_ART, b"").decode("utf-16-le", "replace").rstrip("\0"):
            blocks.append(Paragraph(word_art))
        if shape.data_of(Kind.OBJECT_REFERENCE):
            blocks.append(Mark(EMBEDDED_OBJECT))
        elif _PICTURE in properties:
            blocks.append(Mark(marks.PICTURE))
        if number(properties.get(_FLAGS, b""), 0) & _HIDDEN_SHAPE == _HIDDEN_SHAPE:
            blocks = list(all_hidden(blocks))
        return Box(blocks, _frame(shape), is_title=any(text.kind in _TITLES for text in texts))


def _properties(shape: Record) -> dict[int, bytes]:
    properties = {}
    for table in shape.find(Kind.PROPERTIES, Kind.MORE_PROPERTIES):
        data = table.data
        offset = 6 * table.instance  # Long values follow the table.
        for at in range(0, offset, 6):
            key = number(data, at, 2)
            value = data[at + 2 : at + 6]
            if key & _HAS_DATA:
                value = data[offset : offset + number(value, 0)]
                offset += len(value)
            properties[key & 0x3FFF] = value
    return properties


def _frame(shape: Record) -> Frame:
    anchor = shape.data_of(Kind.ANCHOR_IN_GROUP) or shape.data_of(Kind.ANCHOR)
    if len(anchor) == 16:
        return Frame(*struct.unpack("<4i", anchor))
    if len(anchor) == 8:
        top, left, right, bottom = struct.unpack("<4h", anchor)
        return Frame(left, top, right, bottom)
    return Frame()


def _rows(boxes: list[Box]) -> Iterator[Block]:
    """A table is a group of rectangles, with lines for its borders."""
    cells = [box for box in boxes if box.frame.left < box.frame.right and box.frame.top < box.frame.bottom]
    lefts = sorted({box.frame.left for box in cells})
    tops = sorted({box.frame.top for box in cells})
    rows: dict[float, list[grids.Cell]] = {top: [] for top in tops}
    for box in sorted(cells, key=lambda box: box.frame.left):
        width = _spanned(lefts, box.frame.left, box.frame.right)
        height = _spanned(tops, box.frame.top, box.frame.bottom)
        rows[box.frame.top].append(grids.Cell(flattened(box.blocks), width, height))
    return grids.rows(rows.values())


def _spanned(starts: list[float], start: float, end: float) -> int:
    return max(sum(start <= each < end - _ROUNDING for each in starts), 1)
