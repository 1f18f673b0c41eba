"""The characters of a PDF's page: where they lie, and the marks that go around and between them."""

import bisect
import collections
import ctypes
import functools
import itertools
import math
import operator
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from pypdfium2 import raw

from echo_storage.text.documents.pdf_geometry import Box, is_struck_at, may_be_raised, separator

Marker = Callable[[str], str]

_LARGEST_TYPE = 100  # In points.
_ANGLES_SAMPLED = 40
_LINE_END_HYPHENS = "\x02\ufffe"
_EXPONENT = re.compile(r"[-+−]?\d")


class Characters:
    """A call into PDFium for each character is slow, so a page that needs no mark is spared most of them."""

    def __init__(self, page: Any) -> None:
        self._text_page = page.get_textpage()
        self._handle = self._text_page.raw
        turns = collections.Counter(map(self._turn_of, self._sample()))
        self._turned = any(turns)
        self._turn = max(turns, key=turns.__getitem__, default=page.get_rotation())
        # PDFium orders a line's words as the page is turned, so the page is turned until most of them are upright.
        if self._turn != page.get_rotation():
            self._text_page.close()
            page.set_rotation(self._turn)
            self._text_page = page.get_textpage()
            self._handle = self._text_page.raw
        self._visible = Box(*page.get_bbox())
        self._count: int = self._text_page.count_chars()
        self._markers: dict[int, tuple[Marker, ...]] = {}
        self._before: dict[int, str] = {}

    def __len__(self) -> int:
        return self._count

    def mark(self, indexes: Iterable[int], marker: Marker) -> None:
        for index in indexes:
            if marker not in self._markers.get(index, ()):
                self._markers[index] = (*self._markers.get(index, ()), marker)

    def insert(self, index: int, text: str) -> None:
        """Put text before the character of this index, or at the end."""
        self._before[index] = self._before.get(index, "") + text

    def text(self) -> str:
        repairs = self._repairs(self._boxes if self._turned else self._after_lone_gaps())
        if not self._turned:
            repairs |= self._exponents()
        if not (self._turned or repairs or self._markers or self._before):
            return str(self._text_page.get_text_bounded())  # It would run turned lines together.
        pieces = []
        for markers, run in itertools.groupby(self._marked_pieces(repairs), key=operator.itemgetter(0)):
            text = _joined(piece for _, piece in run)
            for marker in markers:
                text = marker(text)
            pieces.append(text)
        return "".join(pieces)

    def words(self, indexes: Iterable[int]) -> str:
        return _joined(map(self._character, indexes))

    def unmapped(self) -> list[int]:
        """Those for which the font gives only the number of a glyph."""
        errors = map(raw.FPDFText_HasUnicodeMapError, itertools.repeat(self._handle), range(self._count))
        found = itertools.compress(range(self._count), errors)
        return [index for index in found if not self._character(index).isspace()]

    def drawn_by(self, objects: Collection[int]) -> list[int]:
        """Those of the text objects at these addresses."""
        if not objects:
            return []
        indexes = range(self._count)
        return [index for index in indexes if address_of(raw.FPDFText_GetTextObject(self._handle, index)) in objects]

    def inside(self, area: Box) -> list[int]:
        return sorted(index for index in self._between(area.bottom, area.top) if area.holds(self._boxes[index]))

    def place_of(self, area: Box) -> int | None:
        """The index at which something that lies there is read, if it is level with any text."""
        level = self._between(area.bottom, area.top)
        if left := [index for index in level if self._boxes[index].x <= area.x]:
            return max(left, key=lambda index: self._boxes[index].x) + 1
        return min(level, key=lambda index: self._boxes[index].x, default=None)

    def crossed_by(self, rules: Iterable[Box]) -> list[int]:
        """Those that one of these thin lines strikes out."""
        struck = []
        for rule in rules:
            is_upright = rule.height > rule.width
            if (self._turned or not is_upright) and self._starts_at_text(rule, is_upright):
                struck += self._struck_by(rule, is_upright)
        return struck

    def _starts_at_text(self, rule: Box, is_upright: bool) -> bool:
        """A quick test that clears nearly all borders and underlines."""
        if is_upright:
            index = raw.FPDFText_GetCharIndexAtPos(self._handle, rule.x, rule.bottom + 4, 8, 16)
            return bool(index >= 0) and is_struck_at(self._box(index).transposed(), rule.x)
        index = raw.FPDFText_GetCharIndexAtPos(self._handle, rule.left + 4, rule.y, 16, 8)
        return bool(index >= 0) and is_struck_at(self._box(index), rule.y)

    def _struck_by(self, rule: Box, is_upright: bool) -> list[int]:
        reach = 0 if is_upright else _LARGEST_TYPE / 4
        boxes = {index: self._boxes[index] for index in self._between(rule.bottom - reach, rule.top + reach)}
        if is_upright:
            rule = rule.transposed()
            boxes = {index: box.transposed() for index, box in boxes.items()}
        crossed = [
            index for index, box in boxes.items() if rule.left <= box.x <= rule.right and is_struck_at(box, rule.y)
        ]
        # A line of a chart's grid also runs through labels, but mostly through nothing.
        covered = sum(boxes[index].width for index in crossed)
        return crossed if covered >= 0.55 * rule.width else []

    def _sample(self) -> list[int]:
        count = self._text_page.count_chars()
        indexes = range(0, count, count // _ANGLES_SAMPLED + 1)
        return [index for index in indexes if not raw.FPDFText_IsGenerated(self._handle, index)]

    def _turn_of(self, index: int) -> int:
        """By how many degrees the page must be turned clockwise for this character to stand upright."""
        return round(-math.degrees(raw.FPDFText_GetCharAngle(self._handle, index)) / 90) % 4 * 90

    def _after_lone_gaps(self) -> Iterator[int]:
        """The first character of each run that is far from the run before, if either is one character wide."""
        for first, second in itertools.pairwise(self._runs):
            size = max(first.height, second.height)
            is_near = abs(second.left - first.right) < size and abs(second.y - first.y) < size
            if not is_near and min(first.width, second.width) < 1.5 * size:
                yield raw.FPDFText_GetCharIndexAtPos(self._handle, second.left, second.y, 1, second.height)

    def _exponents(self) -> dict[int, str]:
        """Repairs that keep raised digits apart from what they follow, so that 10^6 does not read as 106."""
        repairs = {}
        for base, run in itertools.pairwise(self._runs):
            if not may_be_raised(base, run):
                continue
            start = raw.FPDFText_GetCharIndexAtPos(self._handle, run.left + 0.1, run.y, 1, run.height)
            before = self._skip_generated(start - 1, step=-1)
            if before < 0 or not self._is_raised(start, over=before):
                continue
            end = start + 1
            while end < self._count and self._is_raised(end, over=before):
                end += 1
            if not _EXPONENT.match(self.words(range(start, end))):
                continue
            repairs.update(dict.fromkeys(range(before + 1, start), ""))
            repairs[start] = "^" + self._character(start)
            # PDFium may take the step back down for the start of a line.
            after = self._skip_generated(end, step=1)
            if end < after < self._count and self._is_level(after, before):
                is_apart = self._box(after).left - self._box(end - 1).right > self._box(after).height / 8
                repairs.update(dict.fromkeys(range(end, after), ""))
                repairs[end] = " " if is_apart else ""
        return repairs

    def _skip_generated(self, index: int, *, step: int) -> int:
        """Go past the spaces and line ends that PDFium has added."""
        while 0 <= index < self._count and raw.FPDFText_IsGenerated(self._handle, index):
            index += step
        return index

    def _is_raised(self, index: int, *, over: int) -> bool:
        if raw.FPDFText_IsGenerated(self._handle, index) or self._character(over).isspace():
            return False
        height = self._box(over).height
        rise = self._baseline(index) - self._baseline(over)
        return self._box(index).height < 0.9 * height and 0.15 * height < rise < 0.7 * height

    def _is_level(self, index: int, other: int) -> bool:
        return abs(self._baseline(index) - self._baseline(other)) < self._box(other).height / 10

    def _baseline(self, index: int) -> float:
        height = ctypes.c_double()
        raw.FPDFText_GetCharOrigin(self._handle, index, ctypes.c_double(), height)
        return height.value

    def _repairs(self, suspects: Iterable[int]) -> dict[int, str]:
        """By index, what should stand in place of a character, where one of these is set apart wrongly."""
        repairs = {}
        for second in suspects:
            first = second - 1
            while first >= 0 and self._character(first).isspace():
                first -= 1
            if first < 0 or self._character(first) in _LINE_END_HYPHENS:
                continue
            given = self.words(range(first + 1, second))
            before = self._box(first).upright(self._turn)
            after = self._box(second).upright(self._turn)
            wanted = separator(before, after, given, are_ascii=self.words([first, second]).isascii())
            if wanted != given and self._turn_of(first) == self._turn_of(second) == self._turn:
                repairs.update(dict.fromkeys(range(first + 1, second), ""))
                repairs[first] = self._character(first) + wanted
        return repairs

    def _marked_pieces(self, repairs: dict[int, str]) -> Iterable[tuple[tuple[Marker, ...], str]]:
        """Each visible character and insertion with its markers. Space between two that are marked alike is too."""
        markers: tuple[Marker, ...] = ()
        for index, character in enumerate([*self._characters, ""]):
            if index in self._before:
                yield (), self._before[index]
            if not character.isspace() or index in self._markers:
                markers = self._markers.get(index, ())
            if index not in self._boxes or self._visible.overlaps(self._boxes[index]):
                yield markers, repairs.get(index, character)

    def _between(self, bottom: float, top: float) -> list[int]:
        heights, indexes = self._by_height
        return indexes[bisect.bisect_left(heights, bottom) : bisect.bisect_right(heights, top)]

    def _character(self, index: int) -> str:
        code = raw.FPDFText_GetUnicode(self._handle, index)
        return chr(code) if code <= sys.maxunicode else "\ufffd"

    def _box(self, index: int) -> Box:
        """As high as its line, whatever its shape."""
        sides = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(self._handle, index, sides)
        return Box(sides.left, sides.bottom, sides.right, sides.top)

    @functools.cached_property
    def _runs(self) -> list[Box]:
        """Around the ink of each stretch of text that was drawn at once."""
        return [Box(*self._text_page.get_rect(index)) for index in range(self._text_page.count_rects())]

    @functools.cached_property
    def _characters(self) -> list[str]:
        return [self._character(index) for index in range(self._count)]

    @functools.cached_property
    def _boxes(self) -> dict[int, Box]:
        """Of all but white space."""
        return {index: self._box(index) for index, character in enumerate(self._characters) if not character.isspace()}

    @functools.cached_property
    def _by_height(self) -> tuple[list[float], list[int]]:
        heights = {index: box.y for index, box in self._boxes.items()}
        indexes = sorted(heights, key=heights.__getitem__)
        return [heights[index] for index in indexes], indexes


def address_of(pointer: Any) -> int:
    return ctypes.addressof(pointer.contents) if pointer else 0


def _joined(pieces: Iterable[str]) -> str:
    """PDFium may give a rare character as the two halves that UTF-16 has for it."""
    return "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
