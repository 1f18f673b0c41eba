"""The text of a doc file. Its body, notes, headers, comments and boxes follow each other in one row of characters."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from echo_storage.text.documents import marks
from echo_storage.text.documents.compound import number
from echo_storage.text.documents.flow.fields import FieldLine, form_state
from echo_storage.text.documents.flow.grids import NestedTables
from echo_storage.text.documents.flow.lists import Counter
from echo_storage.text.documents.flow.notes import Appendix
from echo_storage.text.documents.flow.runs import EMBEDDED_OBJECT, flattened
from echo_storage.text.documents.flow.symbols import in_font, symbol
from echo_storage.text.documents.model import Block, Mark
from echo_storage.text.documents.old_word.file import Table, WordFile, counted_text, entries
from echo_storage.text.documents.old_word.formatting import Code, Formatting, Properties, Stretch
from echo_storage.text.documents.old_word.lists import numberings

_PARAGRAPH = re.compile(r"[^\r\x07]*[\r\x07]|[^\r\x07]+")
_CONTROL_OR_TEXT = re.compile(r"[\0-\x08\x0a-\x1f]|[^\0-\x08\x0a-\x1f]+")
_SPELLED = {"\x0b": "\n", "\x0c": "\n", "\x0e": "\n", "\x1e": "-"}
_CELL_END = "\x07"
_SEPARATOR_STORIES = 6  # The lines above footnotes come before the first header.
_PLACES_IN_SECTION = ("Header", "Header", "Footer", "Footer", "Header", "Footer")
_FORM_DATA = 68  # Its offset in the record that a form's field points to.


class _Range(NamedTuple):
    start: int
    end: int


class _Note(NamedTuple):
    text: _Range
    kind: str  # The story that holds it.
    author: str = ""


class Document:
    def __init__(self, file: WordFile) -> None:
        self.file = file
        self.formatting = Formatting(file)
        self.fonts = dict(enumerate(_font_names(file.table(Table.FONTS))))
        self.appendix = Appendix()
        self._numberings = numberings(file)
        self._counter = Counter()
        self.notes = dict(self._notes())  # By the position of the reference.
        self.shapes = dict(self._shapes())  # The id of the shape that is anchored at a position.
        self.boxes = dict(self._boxes())  # The text of each shape that is yet to be shown.
        self.has_text_boxes = bool(self.boxes)

    def body(self) -> list[Block]:
        return self.story(_Range(0, self.file.body_length))

    def after_body(self) -> Iterator[Block]:
        for index, header in enumerate(self._ranges("headers", Table.HEADERS)[_SEPARATOR_STORIES:-1]):
            is_header = _PLACES_IN_SECTION[index % len(_PLACES_IN_SECTION)] == "Header"
            self.appendix.add("Header" if is_header else "Footer", self.story(header))
        while self.boxes:  # Those in a group of shapes have no anchor of their own.
            yield from self.box(next(iter(self.boxes)))
        yield from self.appendix.blocks()

    def story(self, text: _Range) -> list[Block]:
        return _Story(self).read(text)

    def box(self, shape: int) -> list[Block]:
        text = flattened(self.story(self.boxes.pop(shape)))
        return [Mark(marks.labelled("Text box", text))] if text.strip() else []

    def next_label(self, paragraph: Properties) -> str:
        numbering = self._numberings.get(paragraph.integer(Code.LIST))
        return self._counter.next_label(numbering, paragraph.integer(Code.LIST_DEPTH)) if numbering else ""

    def _ranges(self, story: str, table: Table) -> list[_Range]:
        base = self.file.starts[story]
        return [_Range(base + each.start, base + each.end) for each in entries(self.file.table(table), 0)]

    def _notes(self) -> Iterator[tuple[int, _Note]]:
        authors = dict(enumerate(_texts(self.file.table(Table.AUTHORS), 0)))
        for story, references, size, texts in (
            ("footnotes", Table.FOOTNOTE_REFERENCES, 2, Table.FOOTNOTES),
            ("endnotes", Table.ENDNOTE_REFERENCES, 2, Table.ENDNOTES),
            ("comments", Table.COMMENT_REFERENCES, 30, Table.COMMENTS),
        ):
            places = entries(self.file.table(references), size)
            for place, text in zip(places, self._ranges(story, texts), strict=False):
                yield place.start, _Note(text, story, authors.get(number(place.data, 20, 2), ""))

    def _shapes(self) -> Iterator[tuple[int, int]]:
        for story, table in (("body", Table.SHAPES), ("headers", Table.HEADER_SHAPES)):
            for anchor in entries(self.file.table(table), 26):
                yield self.file.starts[story] + anchor.start, number(anchor.data, 0)

    def _boxes(self) -> Iterator[tuple[int, _Range]]:
        for story, table in (("boxes", Table.BOXES), ("header boxes", Table.HEADER_BOXES)):
            base = self.file.starts[story]
            for box in entries(self.file.table(table), 22)[:-1]:
                is_spare = number(box.data, 8, 2)
                if not is_spare:
                    yield number(box.data, 14) or -base - box.start, _Range(base + box.start, base + box.end)


class _Story:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._text = document.file.text
        self._line = FieldLine()
        self._tables = NestedTables()

    def read(self, text: _Range) -> list[Block]:
        for paragraph in _PARAGRAPH.finditer(self._text, text.start, text.end):
            self._paragraph(paragraph.start(), paragraph.end())
        self._tables.add(self._line.finish(), 0)
        return self._tables.finish()

    def _paragraph(self, start: int, end: int) -> None:
        formatting = self._document.formatting
        style, properties = formatting.paragraph(end - 1)
        depth = properties.integer(Code.TABLE_DEPTH, properties.integer(Code.IN_TABLE))
        if properties.integer(Code.ENDS_ROW) or properties.integer(Code.ENDS_INNER_ROW):
            self._tables.end_row(depth, properties.cell_shapes)
            return
        stretches = list(formatting.stretches(start, end, style))
        for stretch in stretches:
            if not stretch.properties.integer(Code.DELETED):
                self._stretch(stretch)
        last = stretches[-1].properties
        label = "" if last.integer(Code.DELETED) or last.look.hidden else self._document.next_label(properties)
        self._tables.add(self._line.finish(label, properties.heading_level), depth)
        if self._text[end - 1] == _CELL_END or properties.integer(Code.ENDS_INNER_CELL):
            self._tables.end_cell(depth)

    def _stretch(self, stretch: Stretch) -> None:
        properties = stretch.properties
        fonts = self._document.fonts
        for found in _CONTROL_OR_TEXT.finditer(self._text, stretch.start, stretch.end):
            text = found[0]
            if note := self._document.notes.pop(found.start(), None):
                self._note(note, properties)
                text = text[1:]
            if text < " " and not text.startswith("\t"):
                self._control(text, found.start(), properties)
            elif chosen := properties.get(Code.SYMBOL):
                character = symbol(fonts.get(number(chosen, 0, 2), ""), number(chosen, 2, 2))
                self._line.add(text.replace("(", character), properties.look)
            else:
                whole = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
                self._line.add(in_font(whole, fonts.get(properties.integer(Code.FONT, -1), "")), properties.look)

    def _control(self, character: str, position: int, properties: Properties) -> None:
        line = self._line
        match character:
            case "\x13":
                line.begin_field()
            case "\x14":
                line.begin_result()
            case "\x15":
                line.end_field()
            case "\x01" if properties.integer(Code.HAS_FORM_DATA):
                line.set_state(_form_state(self._document.file.data, properties.integer(Code.DATA_OFFSET)))
            case "\x01" if self._text[position - 1 : position] != "\x08":  # After an anchor, it only holds the place.
                line.add(EMBEDDED_OBJECT if properties.integer(Code.IS_OBJECT) else marks.PICTURE, properties.look)
            case "\x08":
                shape = self._document.shapes.get(position, 0)
                if shape in self._document.boxes:
                    line.asides += self._document.box(shape)
                else:
                    line.asides.append(Mark(marks.left_out("A picture or drawing")))
            case _:
                line.add(_SPELLED.get(character, ""), properties.look)

    def _note(self, note: _Note, properties: Properties) -> None:
        blocks = self._document.story(note.text)
        if note.kind == "comments":
            self._line.add_comment(flattened(blocks), note.author)
        else:
            reference = self._document.appendix.add_note(blocks, endnote=note.kind == "endnotes")
            self._line.add(reference, properties.look._replace(raised=False))


def _form_state(data: bytes, offset: int) -> str:
    """From an FFDATA. A link keeps other data in the same place."""
    form = data[offset + _FORM_DATA : offset + number(data, offset)]
    if number(form, 0) != 0xFFFF_FFFF:
        return ""
    flags = number(form, 4, 2)
    _, at = counted_text(form, 10)  # Its name, which ends in a null like the texts below.
    default = number(form, at + 2, 2)
    at += 4
    for _ in range(5):  # Its format, two kinds of help, and two macros.
        _, at = counted_text(form, at)
        at += 2
    return form_state(flags & 3, flags >> 2 & 0x1F, default, list(_texts(form, at + 6)))


def _texts(data: bytes, offset: int) -> Iterator[str]:
    while offset < len(data):
        text, offset = counted_text(data, offset)
        yield text


def _font_names(table: bytes) -> Iterator[str]:
    offset = 4
    while offset < len(table):
        end = offset + 1 + table[offset]
        yield table[offset + 40 : end].decode("utf-16-le", "replace").partition("\0")[0]
        offset = end
