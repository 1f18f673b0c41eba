"""OpenDocument's styles, which alone say what is struck out or hidden, and how lists are numbered."""

import re
from collections.abc import Iterable

from echo_storage.text.documents.flow.lists import Level
from echo_storage.text.documents.flow.runs import Look
from echo_storage.text.documents.markup import Element, integer, name_of

_BASE = "urn:oasis:names:tc:opendocument:xmlns"
DRAW = f"{{{_BASE}:drawing:1.0}}"
PRESENTATION = f"{{{_BASE}:presentation:1.0}}"
STYLE = f"{{{_BASE}:style:1.0}}"
SVG = f"{{{_BASE}:svg-compatible:1.0}}"
TABLE = f"{{{_BASE}:table:1.0}}"
TEXT = f"{{{_BASE}:text:1.0}}"
_LIST_FORMAT = "{urn:org:documentfoundation:names:experimental:office:xmlns:loext:1.0}num-list-format"

# A format is named by its first numerals, as in "一, 二, 三, ...".
_NUMERALS = {
    "": "none",
    "a": "lowerLetter",
    "A": "upperLetter",
    "i": "lowerRoman",
    "I": "upperRoman",
    "01": "decimalZero",
    "一": "chineseCounting",
    "壹": "chineseLegalSimplified",
    "甲": "ideographTraditional",
    "子": "ideographZodiac",
    "①": "decimalEnclosedCircle",
    "１": "decimalFullWidth",
    "ア": "aiueoFullWidth",
    "イ": "irohaFullWidth",
    "가": "ganada",
    "а": "russianLower",
    "А": "russianUpper",
    "1st": "ordinal",
}


class Styles:
    def __init__(self, roots: Iterable[Element]) -> None:
        self._styles: dict[tuple[str, str], Element] = {}
        self._lists: dict[str, dict[int, Level]] = {}
        self.outline: dict[int, Level] = {}
        for root in roots:
            for style in root.iter(STYLE + "style"):
                self._styles[style.get(STYLE + "family"), style.get(STYLE + "name")] = style
            for style in root.iter(TEXT + "list-style"):
                self._lists[style.get(STYLE + "name")] = _levels(style)
            for style in root.iter(TEXT + "outline-style"):
                self.outline = self._lists[style.get(STYLE + "name")] = _levels(style)

    def look(self, family: str, name: str, look: Look) -> Look:
        for style in reversed(self._lineage(family, name)):
            for properties in style.iterfind(STYLE + "text-properties"):
                if line := properties.get(STYLE + "text-line-through-style"):
                    look = look._replace(struck=line != "none")
                if display := properties.get(TEXT + "display"):
                    look = look._replace(hidden=display == "none")
                if position := properties.get(STYLE + "text-position"):
                    look = look._replace(raised=not position.startswith(("sub", "-", "0")))
        return look

    def list_named(self, name: str) -> dict[int, Level]:
        return self._lists.get(name, {})

    def of_paragraph(self, paragraph: Element, attribute: str) -> str | None:
        """An attribute of its style, or of the nearest style above that has it."""
        lineage = self._lineage("paragraph", paragraph.get(TEXT + "style-name"))
        return next((each.get(STYLE + attribute) for each in lineage if STYLE + attribute in each.attrib), None)

    def is_hidden_page(self, page: Element) -> bool:
        lineage = self._lineage("drawing-page", page.get(DRAW + "style-name"))
        return any(each.get(PRESENTATION + "visibility") == "hidden" for style in lineage for each in style)

    def _lineage(self, family: str, name: str) -> list[Element]:
        styles: dict[str, Element] = {}
        while (family, name) in self._styles and name not in styles:
            styles[name] = self._styles[family, name]
            name = styles[name].get(STYLE + "parent-style-name")
        return list(styles.values())


def _levels(style: Element) -> dict[int, Level]:
    levels = {}
    for each in style:
        number = min(integer(each.get(TEXT + "level"), 1), 10)
        if name_of(each).endswith(("bullet", "image")):
            levels[number - 1] = Level("bullet")
            continue
        first_shown = max(number - integer(each.get(TEXT + "display-levels"), 1), 0) + 1
        numbers = ".".join(f"%{shown}" for shown in range(first_shown, number + 1))
        numerals = _NUMERALS.get(each.get(STYLE + "num-format", "").partition(",")[0], "decimal")
        pattern = each.get(STYLE + "num-prefix", "") + numbers + each.get(STYLE + "num-suffix", "")
        if exact := each.get(_LIST_FORMAT):
            pattern = re.sub(r"(%\d+)%", r"\1", exact)
        start = integer(each.get(TEXT + "start-value"), 1)
        levels[number - 1] = Level(numerals, "" if numerals == "none" else pattern, start)
    return levels
