"""Giving an edit's new text the indentation and the characters of the place that its old text nearly matched."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from echo_storage.text.alignment import aligned

BLANKS = " \t"
_TAB_WIDTH = 4
_STEPS = (2, 3, 4)  # The widths that one level of indentation may have.
_SAMPLE_CHARS = 100_000

FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}
LOOK_ALIKES = {
    "'": "‘’‚‛",
    '"': "“”„‟",
    " ": "\u00a0\u2002\u2003\u2007\u2009\u202f\u3000",
    "-": "\u2010\u2011\u2013\u2212",
    "¥": "￥",
    "£": "￡",
}
# One character for one, so that an index means the same before and after.
_PLAIN = {wide: narrow for narrow, wide in FULL_WIDTH.items()} | {
    ord(look_alike): ord(char) for char, look_alikes in LOOK_ALIKES.items() for look_alike in look_alikes
}
_ANY_BLANK = BLANKS + LOOK_ALIKES[" "]
_WORD_OR_CHARACTER = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)


def plain(text: str) -> str:
    """`text` with straight quotes, ordinary spaces and no full-width forms."""
    return text if text.isascii() else text.translate(_PLAIN)


class Line(NamedTuple):
    """A line in three parts. All of a blank line is `trailing`."""

    indent: str
    content: str
    trailing: str

    @classmethod
    def of(cls, line: str) -> "Line":
        body = line.rstrip(_ANY_BLANK)
        content = body.lstrip(_ANY_BLANK)
        return cls(body[: len(body) - len(content)], content, line[len(body) :])

    @property
    def width(self) -> int:
        return _width(self.indent)

    def __str__(self) -> str:
        return self.indent + self.content + self.trailing


def restyled(old: str, new: str, actual: str, whole_text: str) -> str | None:
    """What `actual` becomes when `old`, which it nearly is, becomes `new`. None if its indentation would be a guess."""
    old_lines = _lines(old)
    new_lines = _lines(new)
    actual_lines = _lines(actual)
    indentation = _Indentation(old_lines, actual_lines, new_lines, whole_text)
    result: list[Line] = []
    for block in aligned(old_lines, new_lines):
        theirs = old_lines[block.old]
        ours = actual_lines[block.old]
        wanted = new_lines[block.new]
        if block.is_equal:
            result += ours
        elif wanted:
            contents = _with_kept_characters(_contents(theirs), _contents(wanted), _contents(ours)).split("\n")
            for index, line in enumerate(wanted):
                indent = indentation.for_line(line)
                trailing = line.trailing
                if len(wanted) == len(theirs):  # Each line takes the place of one, and keeps what it does not change.
                    if line.content and theirs[index].content and line.indent == theirs[index].indent:
                        indent = ours[index].indent
                    if trailing == theirs[index].trailing:
                        trailing = ours[index].trailing
                if indent is None:
                    return None
                result.append(Line(indent, contents[index], trailing))
    return "\n".join(map(str, result))


class _Indentation:
    """How the model's indentation corresponds to the file's, as the matched lines show."""

    def __init__(self, old: list[Line], actual: list[Line], new: list[Line], whole_text: str) -> None:
        self._known: dict[int, set[str]] = {}  # By the width that the model gave, what the file has.
        for theirs, ours in zip(old, actual, strict=True):
            if theirs.content:
                self._known.setdefault(theirs.width, set()).add(ours.indent)
        self._is_same = all(theirs.indent == ours.indent for theirs, ours in zip(old, actual, strict=True))
        self._their_step = _usual_step([*old, *new]) or _TAB_WIDTH
        sample = _lines(whole_text[:_SAMPLE_CHARS])
        self._our_step = _usual_step(sample) or self._their_step
        indents = [line.indent for line in actual if line.indent] or [line.indent for line in sample if line.indent]
        self._uses_tabs = 2 * sum(indent.startswith("\t") for indent in indents) > len(indents)

    def for_line(self, line: Line) -> str | None:
        if self._is_same or not line.content:
            return line.indent
        if any(len({_width(indent) for indent in indents}) > 1 for indents in self._known.values()):
            return None  # The model has flattened the levels, so a line of its could mean any of them.
        base = max((width for width in self._known if width <= line.width), default=min(self._known))
        base_indent = min(self._known[base])
        if line.width == base:
            return base_indent
        width = _width(base_indent) + round((line.width - base) * self._scale())
        if width < 0:
            return None
        if self._uses_tabs:
            return "\t" * (width // _TAB_WIDTH) + " " * (width % _TAB_WIDTH)
        return " " * width

    def _scale(self) -> float:
        """How many of the file's columns one of the model's is."""
        if len(self._known) == 1:
            return self._our_step / self._their_step
        outer, inner, *_ = sorted(self._known)
        return (_width(min(self._known[inner])) - _width(min(self._known[outer]))) / (inner - outer)


def _usual_step(lines: Iterable[Line]) -> int | None:
    widths = [line.width for line in lines if line.content]
    steps = Counter(abs(after - before) for before, after in itertools.pairwise(widths))
    usual = max(_STEPS, key=lambda step: steps[step])
    return usual if steps[usual] else None


def _with_kept_characters(old: str, new: str, actual: str) -> str:
    """`new`, with the characters of `actual` wherever it leaves those of `old` alone. Those two are equally long."""
    if old == actual:
        return new
    old_words = _WORD_OR_CHARACTER.findall(old)
    new_words = _WORD_OR_CHARACTER.findall(new)
    starts = [0, *itertools.accumulate(map(len, old_words))]
    parts = []
    for block in aligned(old_words, new_words):
        characters = slice(starts[block.old.start], starts[block.old.stop])
        theirs = old[characters]
        ours = actual[characters]
        wanted = "".join(new_words[block.new])
        if block.is_equal:
            parts.append(ours)
        elif theirs.isascii() and theirs.isalnum() and wanted.isalnum() and ours == theirs.translate(FULL_WIDTH):
            parts.append(wanted.translate(FULL_WIDTH))  # A full-width number stays one.
        else:
            parts.append(wanted)
    return "".join(parts)


def _lines(text: str) -> list[Line]:
    return [Line.of(line) for line in text.split("\n")]


def _contents(lines: list[Line]) -> str:
    return "\n".join(line.content for line in lines)


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB_WIDTH))
