"""Counting the items of automatic lists. A file stores how to number them, but not the numbers."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from echo_storage.text.documents.flow.numerals import numeral
from echo_storage.text.documents.flow.runs import BULLET

_PLACEHOLDER = re.compile(r"%(10|[1-9])")


class Level(NamedTuple):
    style: str = "decimal"  # As `numeral` names them, or "bullet".
    pattern: str = ""  # Such as "第%1条" or "%1.%2", where %1 stands for the number of the outermost level.
    start: int = 1
    all_digits: bool = False  # Outer levels are written in digits too, so "Article II" has a "2.1".
    restarted_by: int | None = None  # How many of the outermost levels restart this one. By default, all above it.


@dataclass
class Numbering:
    """One use of a list. Uses with the same `sequence` go on from each other, except where one has `restarts`."""

    sequence: Hashable
    levels: Mapping[int, Level]
    restarts: dict[int, int] = field(default_factory=dict)


class Counter:
    def __init__(self) -> None:
        self._sequences: dict[Hashable, dict[int, int]] = {}

    def next_label(self, numbering: Numbering, depth: int) -> str:
        """Count one more item, at a depth from 0, and return its bullet or number."""
        levels = numbering.levels
        if depth not in levels:
            return BULLET
        counts = self._sequences.setdefault(numbering.sequence, {})
        for other, level in levels.items():
            if other < depth:
                counts.setdefault(other, level.start)
            elif other > depth and (level.restarted_by is None or depth < level.restarted_by):
                counts.pop(other, None)
        following = counts[depth] + 1 if depth in counts else levels[depth].start
        counts[depth] = numbering.restarts.pop(depth, following)
        return _label(levels, counts, depth)


def _label(levels: Mapping[int, Level], counts: Mapping[int, int], depth: int) -> str:
    own = levels[depth]
    if own.style == "bullet":
        return BULLET

    def number(placeholder: re.Match[str]) -> str:
        shown = int(placeholder[1]) - 1
        if shown not in counts or shown not in levels:
            return ""
        style = levels[shown].style
        return numeral(counts[shown], "decimal" if own.all_digits and style != "decimalZero" else style)

    return _PLACEHOLDER.sub(number, own.pattern).strip()


# PowerPoint names a scheme by its numerals and then its punctuation, as in "alphaLcParenBoth".
_SLIDE_STYLES = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
    "circleNum": "decimalEnclosedCircle",
    "arabicDb": "decimalFullWidth",
    "ea1": "chineseCounting",
}
_SLIDE_PATTERNS = {"ParenBoth": "({})", "ParenR": "{})", "DbPeriod": "{}．", "Period": "{}.", "Minus": "{}-"}


class _SlideList(NamedTuple):
    scheme: str
    start: int
    number: int


class SlideCounter:
    """The numbers in one box of a slide. Any other paragraph at the same depth or above starts a list anew."""

    def __init__(self) -> None:
        self._lists: dict[int, _SlideList] = {}

    def label(self, depth: int, scheme: str, start: int) -> str:
        """What goes before the next paragraph, with its space. Nothing, if it has no scheme."""
        before = self._lists.get(depth)
        self._lists = {outer: each for outer, each in self._lists.items() if outer < depth}
        if not scheme:
            return ""
        number = before.number + 1 if before and (before.scheme, before.start) == (scheme, start) else start
        self._lists[depth] = _SlideList(scheme, start, number)
        style = next((style for prefix, style in _SLIDE_STYLES.items() if scheme.startswith(prefix)), "decimal")
        pattern = next((pattern for suffix, pattern in _SLIDE_PATTERNS.items() if scheme.endswith(suffix)), "{}")
        return pattern.format(numeral(number, style)) + " "
