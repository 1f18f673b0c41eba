"""Where an edit belongs, when its text is only nearly that of the file.

An exact match always wins. Failing that, the text may differ in line numbers, in the white space around its lines and
in look-alike characters, and must then fit exactly one place.
"""

import itertools
import operator
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from echo_storage.errors import InvalidArgumentError
from echo_storage.text import line_numbers
from echo_storage.text.editing import EditedText, Replacement, exact_replacements, overlapping_starts
from echo_storage.text.restyling import BLANKS, Line, plain, restyled

# Beyond these, only exact text matches: the comparisons would take too long.
_MAX_TEXT_CHARS = 16_000_000
_MAX_EDIT_CHARS = 20_000
_MAX_TRIED = 20_000  # Places where the bare text occurs, but does not fit for what is beside it.
_MAX_CANDIDATES = 11
_INSIDE_A_WORD = re.compile(r"\w\w", re.ASCII)


class Found(NamedTuple):
    replacements: Iterable[Replacement]
    assumed: str = ""  # What was forgiven, as a sentence.
    matches: int | None = None  # How many matches there were, if not one for each replacement.


def find_edit(target: EditedText, old: str, new: str, *, replace_all: bool) -> Found:
    """What to replace in `target`, or an error that says why there is no one such place."""
    old, new = target.normalized(old, new)
    if old not in target.text:
        if found := find_nearly(target, old, new):
            return found
        if numbered := line_numbers.strip_from_edit(old, new):
            raise target.not_found(numbered.old)
    return Found(exact_replacements(target, old, new, replace_all=replace_all))


def find_nearly(target: EditedText, old: str, new: str) -> Found | None:
    """The one place that `old` fits, though it is not in the text as it is. Two places are an error."""
    if len(target.text) > _MAX_TEXT_CHARS or max(len(old), len(new)) > _MAX_EDIT_CHARS:
        return None
    outline = _Outline(target.text)
    try:
        candidates = [(span, old, new) for span in outline.places(old)]
        if numbered := line_numbers.strip_from_edit(old, new):
            places = _numbered_places(outline, numbered)
            candidates += [(span, numbered.old, numbered.new) for span in places]
    except _TooCommon:
        return None
    if not candidates:
        return None
    if len(candidates) > 1:
        places_named = target.places(sorted(span.start for span, _, _ in candidates))
        raise InvalidArgumentError(
            f"The text to replace is not exactly in {target.name}, and nearly fits {places_named}. "
            "Copy it exactly, with more of the text around it."
        )
    [(span, bare_old, bare_new)] = candidates
    if _cuts_a_word(outline.plain, span.start) or _cuts_a_word(outline.plain, span.end):
        return None  # `x = 1` is not nearly `max = 10`.
    replacement = _fitted(target.text, span, bare_old, bare_new)
    if replacement is None:
        return None
    if bare_old != old:
        return Found([replacement], "The line numbers were left out.")
    return Found([replacement], "It differed in spaces or look-alike characters, so the file's own were kept.")


class _TooCommon(Exception):
    """The text occurs too often to try every place, so none can be called the only one."""


class _Span(NamedTuple):
    start: int
    end: int


class _Outline:
    """A text without the blanks around its lines, and with plain characters for their look-alikes."""

    def __init__(self, text: str) -> None:
        self.plain = plain(text)
        self._lines = self.plain.split("\n")
        self._bare = "\n".join(line.strip(BLANKS) for line in self._lines)

    def places(self, old: str) -> list[_Span]:
        return list(itertools.islice(self.all_places(old), _MAX_CANDIDATES))

    def all_places(self, old: str) -> Iterator[_Span]:
        """Where the text has `old`, from its first character that is no blank to its last."""
        old = plain(old)
        lines = old.split("\n")
        wanted = "\n".join(line.strip(BLANKS) for line in lines)
        if not wanted.strip():
            return
        first = Line.of(lines[0])
        last = Line.of(lines[-1])
        starts = _IndexMap(self._lines)
        ends = _IndexMap(self._lines)
        for tried, start in enumerate(overlapping_starts(self._bare, wanted)):
            if tried == _MAX_TRIED:
                raise _TooCommon
            end = start + len(wanted)
            # A blank at either end of `old` may be another blank, but may not fall inside a word.
            if first.indent and self._bare[max(start - 1, 0) : start].strip():
                continue
            if last.content and last.trailing and self._bare[end : end + 1].strip():
                continue
            yield _Span(starts.in_text(start, is_end=False), ends.in_text(end, is_end=True))


class _IndexMap:
    """From an index in the stripped lines to one in the text. It must be asked in rising order."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = iter(lines)
        self._text_start = 0
        self._bare_start = 0
        self._line = Line.of(next(self._lines))

    def in_text(self, index: int, *, is_end: bool) -> int:
        while index > self._bare_start + len(self._line.content):
            self._text_start += len(str(self._line)) + 1
            self._bare_start += len(self._line.content) + 1
            self._line = Line.of(next(self._lines))
        column = index - self._bare_start
        if is_end and column == 0:  # It ends with a line break, so the next line's indentation is not its own.
            return self._text_start
        return self._text_start + len(self._line.indent) + column


def _numbered_places(outline: _Outline, edit: line_numbers.Unnumbered) -> list[_Span]:
    """A number says that a line starts here. Its text may stop short only on the line of that very number."""
    text = outline.plain
    rest_of_line = re.compile(f"[{BLANKS}]*(?:\n|\\Z)")
    lines_before = itertools.islice(re.finditer("\n", text), edit.first_number - 1)
    named_line_start = max((found.end() for found in lines_before), default=0)
    places = []
    for span in outline.all_places(edit.old):
        line_start = _start_of_blanks(text, span.start)
        if not _starts_a_line(text, line_start):
            continue
        if line_start == named_line_start or edit.old.endswith("\n") or rest_of_line.match(text, span.end):
            places.append(span)
        if len(places) == _MAX_CANDIDATES:
            break
    return places


def _fitted(text: str, span: _Span, old: str, new: str) -> Replacement | None:
    """The least that must be replaced to make the edit at `span`, in the file's own style."""
    head, newline, last_line = old.rpartition("\n")
    if newline and last_line and not plain(last_line).strip(BLANKS):
        # It ends with the indentation of the next line, which can only stay as it is.
        if not new.endswith(newline + last_line):
            return None
        old = head + newline
        new = new.removesuffix(last_line)
    old_lines = [Line.of(line) for line in old.split("\n")]
    start, end = span

    blanks_start = _start_of_blanks(text, start)
    if not _starts_a_line(text, blanks_start):
        start = max(blanks_start, start - len(old_lines[0].indent))
    elif old_lines[0].indent or _is_dedented(old_lines, text[start:end]) or (old.endswith("\n") and not new):
        start = blanks_start
    if old_lines[-1].trailing:
        blanks_end = _end_of_blanks(text, end)
        ends_a_line = text[blanks_end : blanks_end + 1] in ("", "\n")
        end = blanks_end if ends_a_line else min(blanks_end, end + len(old_lines[-1].trailing))

    actual = text[start:end]
    fitted = restyled(old, new, actual, text)
    return None if fitted is None else least_replacement(start, actual, fitted)


def least_replacement(start: int, before: str, after: str) -> Replacement:
    """What turns `before`, which lies at `start`, into `after`, and leaves their common ends alone."""
    head = _common_length(before, after)
    tail = _common_length(reversed(before[head:]), reversed(after[head:]))
    return Replacement(start + head, start + len(before) - tail, after[head : len(after) - tail])


def _common_length(one: Iterable[str], other: Iterable[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, one, other)))


def _is_dedented(old_lines: list[Line], actual: str) -> bool:
    """Whether a first line without indentation lost it with the rest, rather than being quoted from its first word."""
    pairs = zip(old_lines[1:], map(Line.of, actual.split("\n")[1:]), strict=True)
    return any(theirs.content and theirs.width < ours.width for theirs, ours in pairs)


def _cuts_a_word(text: str, index: int) -> bool:
    return index > 0 and _INSIDE_A_WORD.match(text, index - 1) is not None


def _starts_a_line(text: str, index: int) -> bool:
    return text[max(index - 1, 0) : index] in ("", "\n")


def _start_of_blanks(text: str, index: int) -> int:
    while index > 0 and plain(text[index - 1]) in BLANKS:
        index -= 1
    return index


def _end_of_blanks(text: str, index: int) -> int:
    while index < len(text) and plain(text[index]) in BLANKS:
        index += 1
    return index
