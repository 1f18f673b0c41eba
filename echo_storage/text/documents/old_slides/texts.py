"""The text of one box of a ppt file, with the records that say how ranges of it look."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from echo_storage.text.documents.compound import number
from echo_storage.text.documents.flow.lists import SlideCounter
from echo_storage.text.documents.flow.runs import Look, Run, joined
from echo_storage.text.documents.old_slides.records import Kind, Record

_FIELDS = (Kind.SLIDE_NUMBER_FIELD, Kind.DATE_TIME_FIELD, Kind.DATE_FIELD, Kind.HEADER_FIELD, Kind.FOOTER_FIELD)
_SCHEMES = (
    *("alphaLcPeriod", "alphaUcPeriod", "arabicParenR", "arabicPeriod", "romanLcParenBoth", "romanLcParenR"),
    *("romanLcPeriod", "romanUcPeriod", "alphaLcParenBoth", "alphaLcParenR", "alphaUcParenBoth", "alphaUcParenR"),
    *("arabicParenBoth", "arabicPlain", "romanUcParenBoth", "romanUcParenR", "ea1ChsPlain", "ea1ChsPeriod"),
    *("circleNumDbPlain", "circleNumWdWhitePlain", "circleNumWdBlackPlain", "ea1ChtPlain", "ea1ChtPeriod"),
)

# A set of properties starts with a mask. These are the sizes of the values that follow, by their bits and in order.
_TABS = 1 << 20
_BULLET_FLAGS = 0xF
_PARAGRAPH = {_BULLET_FLAGS: 2, 0x80: 2, 0x10: 2, 0x40: 2, 0x20: 4, 0x800: 2, 0x1000: 2, 0x2000: 2, 0x4000: 2}
_PARAGRAPH |= {0x100: 2, 0x400: 2, 0x8000: 2, _TABS: 2, 0x1_0000: 2, 0xE_0000: 2, 0x20_0000: 2}
_FONT_STYLE = 0xFFFF
_BASELINE = 1 << 19
_CHARACTER = {_FONT_STYLE: 2, 1 << 16: 2, 1 << 21: 2, 1 << 22: 2, 1 << 23: 2, 1 << 17: 2, 1 << 18: 4, _BASELINE: 2}
_IS_NUMBERED = 1 << 25
_SCHEME = 1 << 24
_LATER_PARAGRAPH = {1 << 23: 2, _IS_NUMBERED: 2, _SCHEME: 4}
_LATER_CHARACTER = {1 << 20: 4}
_LANGUAGE = {0x1: 2, 0x2: 2, 0x4: 2, 0x40: 2, 0x20: 4}


class _Paragraph(NamedTuple):
    depth: int = 0
    may_have_bullet: bool = True


class _Character(NamedTuple):
    raised: bool = False
    numbering: int = 0  # Which of its shape's numberings a paragraph that starts here has.


class _Numbering(NamedTuple):
    scheme: str = ""
    start: int = 1


@dataclass
class Text:
    kind: int
    units: str = ""  # One for each position, so a character beyond the first 65,536 is two.
    styles: bytes = b""
    links: dict[range, int] = field(default_factory=dict)
    fields: set[int] = field(default_factory=set)  # Where an asterisk stands for a date or the slide's number.

    def shown(self, addresses: Mapping[int, str], numbering: bytes = b"") -> str:
        paragraphs, characters = _styles(self.styles, len(self.units) + 1)
        numberings = dict(enumerate(_numberings(numbering)))
        linked = {at: addresses.get(link, "") for span, link in self.links.items() for at in span}
        counter = SlideCounter()
        lines = []
        start = 0
        for units in self.units.split("\r"):
            runs = (
                Run(unit, Look(raised=characters[at].raised, address=linked.get(at, "")))
                for at, unit in enumerate(units, start)
                if at not in self.fields
            )
            text = joined(runs).replace("\v", "\n")
            if text.strip():
                paragraph = paragraphs[start]
                scheme, first = numberings.get(characters[start].numbering, _Numbering())
                text = counter.label(paragraph.depth, scheme if paragraph.may_have_bullet else "", first) + text
            lines.append(text)
            start += len(units) + 1
        return "\n".join(lines).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").rstrip("\n")


def texts_in(records: Iterable[Record]) -> list[Text]:
    texts: list[Text] = []
    link = 0
    for record in records:
        data = record.data
        if record.kind == Kind.TEXT_HEADER:
            texts.append(Text(number(data, 0)))
        elif not texts:
            continue
        elif record.kind == Kind.NARROW_TEXT:
            texts[-1].units = data.decode("latin-1")
        elif record.kind == Kind.WIDE_TEXT:
            texts[-1].units = "".join(chr(number(data, at, 2)) for at in range(0, len(data), 2))
        elif record.kind == Kind.TEXT_STYLES:
            texts[-1].styles = data
        elif record.kind == Kind.ACTION:
            link = number(record.data_of(Kind.ACTION_ATOM), 4)
        elif record.kind == Kind.ACTION_RANGE:
            texts[-1].links[range(number(data, 0), min(number(data, 4), len(texts[-1].units)))] = link
        elif record.kind in _FIELDS:
            texts[-1].fields.add(number(data, 0))
    return texts


def _next(stream: io.BytesIO, size: int) -> int:
    return int.from_bytes(stream.read(size), "little")


def _values(stream: io.BytesIO, sizes: Mapping[int, int]) -> tuple[int, dict[int, int]]:
    """The mask of the next set of properties, and the values that it has."""
    mask = _next(stream, 4)
    values = {}
    for bits, size in sizes.items():
        if mask & bits:
            values[bits] = _next(stream, size)
            if sizes is _PARAGRAPH and bits == _TABS:
                stream.read(4 * values[bits])
    return mask, values


def _styles(data: bytes, length: int) -> tuple[list[_Paragraph], list[_Character]]:
    """The properties at each position."""
    stream = io.BytesIO(data)
    paragraphs: list[_Paragraph] = []
    while len(paragraphs) < length:
        count = _next(stream, 4) or length
        depth = _next(stream, 2)
        mask, values = _values(stream, _PARAGRAPH)
        has_no_bullet = mask & 1 and not values[_BULLET_FLAGS] & 1
        paragraphs += [_Paragraph(depth, not has_no_bullet)] * min(count, length)
    characters: list[_Character] = []
    while len(characters) < length:
        count = _next(stream, 4) or length
        _, values = _values(stream, _CHARACTER)
        character = _Character(0 < values.get(_BASELINE, 0) <= 100, values.get(_FONT_STYLE, 0) >> 10 & 0xF)
        characters += [character] * min(count, length)
    return paragraphs, characters


def _numberings(data: bytes) -> Iterable[_Numbering]:
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        _, values = _values(stream, _LATER_PARAGRAPH)
        _values(stream, _LATER_CHARACTER)
        _values(stream, _LANGUAGE)
        start, scheme = divmod(values.get(_SCHEME, 0x1_0003), 0x1_0000)
        name = _SCHEMES[scheme] if scheme < len(_SCHEMES) else "arabicPeriod"
        yield _Numbering(name, start) if values.get(_IS_NUMBERED) else _Numbering()
