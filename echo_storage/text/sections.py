"""The parts of a document, and which of them a caller means."""

import bisect
import re
from collections.abc import Sequence
from typing import Literal

import attrs

from echo_storage.display import Shown, Table
from echo_storage.errors import NotFoundError, quoted

SectionKind = Literal["sheet", "page", "slide", "heading", "cell"]

MAX_TITLE = 200  # In characters.

_NUMBERED = ("page", "slide", "cell")
_NUMBERS = re.compile(r"(?:(?:page|slide|cell)s? ?)?(\d{1,9})(?: ?[-–~] ?(\d{1,9}))?")
_TITLES_NAMED = 20


@attrs.frozen
class Section:
    """A part of a document.

    Attributes:
        title: A sheet's name or a heading's words. A page, slide or cell is called `Page 7`, or `Slide 3: Prices`
            if it has a title of its own.
        kind: `"sheet"`, `"page"`, `"slide"`, `"heading"` or, in a notebook, `"cell"`.
        first_line: The number of the line that opens it, counted from 1 in the file's text.
        last_line: The number of its last line. A heading's section includes those of the lower headings under it.
        hidden: Whether it is a sheet or slide that its program does not show.
    """

    title: str
    kind: SectionKind
    first_line: int
    last_line: int
    hidden: bool = False


class Outline(list[Section], Shown):
    def _table(self) -> Table:
        rows = ((each.title, each.kind, each.first_line, each.last_line) for each in self)
        return Table(("Title", "Kind", "First line", "Last line"), rows)


class OutlineBuilder:
    """Makes sections of headings: each runs on to the next heading that is not below it."""

    def __init__(self) -> None:
        self._sections = Outline()
        self._open: list[tuple[int, int]] = []  # The level and the index of each section that has not ended.

    def open(self, title: str, kind: SectionKind, level: int, line: int, *, hidden: bool = False) -> None:
        self._close(level, line - 1)
        self._open.append((level, len(self._sections)))
        self._sections.append(Section(title[:MAX_TITLE], kind, line, line, hidden))

    def finish(self, total_lines: int) -> Outline:
        self._close(0, total_lines)
        return self._sections

    def _close(self, level: int, last_line: int) -> None:
        while self._open:
            open_level, index = self._open[-1]
            if open_level < level:
                return
            self._open.pop()
            self._sections[index] = attrs.evolve(self._sections[index], last_line=last_line)


def section_at(sections: Sequence[Section], line: int) -> Section | None:
    """The innermost section that holds a line. Sections leave no gaps, so it is the last that starts by then."""
    count = bisect.bisect_right(sections, line, key=lambda each: each.first_line)
    return sections[count - 1] if count else None


def lines_of(sections: Sequence[Section], wanted: str, name: str) -> tuple[int, int]:
    """The first and last line of the first section with this title, else of the pages or slides of these numbers."""
    for each in sections:
        if each.title == wanted:
            return each.first_line, each.last_line
    folded = _folded(wanted)
    for each in sections:
        if folded in map(_folded, _names(each)):
            return each.first_line, each.last_line
    numbered = [each for each in sections if each.kind in _NUMBERED]
    if numbered and (numbers := _NUMBERS.fullmatch(folded)):
        first = int(numbers[1])
        last = min(int(numbers[2] or first), len(numbered))
        if 1 <= first <= last:
            return numbered[first - 1].first_line, numbered[last - 1].last_line
    raise NotFoundError(f"{name} has no section {quoted(wanted)}. {_choices(sections, numbered)}")


def _names(section: Section) -> list[str]:
    """What else a section answers to: a slide to its own title, and a sheet to its line in the text."""
    if section.kind in _NUMBERED:
        return [section.title, *section.title.split(": ", 1)[1:]]
    if section.kind == "sheet":
        return [section.title, f"Sheet: {section.title}"]
    return [section.title]


def _folded(title: str) -> str:
    import unicodedata

    words = unicodedata.normalize("NFKC", title).casefold().split()
    return re.sub(r"^#+ ", "", " ".join(words))


def _choices(sections: Sequence[Section], numbered: Sequence[Section]) -> str:
    if not sections:
        return "It has no sections: read it by `offset`."
    if numbered:
        return f"Its {numbered[0].kind}s are numbered from 1 to {len(numbered)}."
    titles = ", ".join(quoted(each.title, 40) for each in sections[:_TITLES_NAMED])
    more = len(sections) - _TITLES_NAMED
    return f"It has {titles} and {more} more." if more > 0 else f"It has {titles}."
