"""`\\b` for all scripts. RE2's own knows only ASCII, and without lookaround no pattern can stand in for it.

So a line is first searched without the boundaries. If that matches, a mark is put at each boundary in the line, and it
is searched again by a pattern that asks for a mark at each `\\b`, and passes over the others.
"""

import functools
import re
import sys
from collections.abc import Callable
from typing import NamedTuple, Protocol

_MARK = "\x01"
_PART = re.compile(
    r"""
    (?P<syntax> \(\?[a-zA-Z-]*[:)] | \(\?P?<\w+> | [()|*+?^] | \\A | \{\d+(?:,\d*)?\} )
    | \[\^?\]? (?: \[:\^?[a-z]+:\] | \\. | [^]] )* \]
    | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\. | .
    """,
    re.VERBOSE | re.DOTALL,
)
# Chinese and Japanese put no space beside a Latin word, so a change of script is a boundary too.
_UNSPACED = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = f"[{_UNSPACED}]+|(?:[^\\W{_UNSPACED}]|[\u0300-\u036f])+"


class Found(Protocol):
    """What is used of RE2's match object."""

    def start(self) -> int: ...


class Search(Protocol):
    """The first match between two indexes, or else in all of the data."""

    def __call__(self, data: bytes, position: int = ..., end: int = ..., /) -> Found | None: ...


class _Hit(NamedTuple):
    position: int

    def start(self) -> int:
        return self.position


def needs_marks(expression: str) -> bool:
    """Whether a valid expression has a `\\b` that may stand beside a letter that is not ASCII."""
    if r"\b" not in expression:
        return False
    parts = [found[0] for found in _PART.finditer(expression)]
    if r"\b" not in parts or r"\B" in parts or r"\Q" in parts:
        return False
    return not expression.isascii() or "." in parts or re.search(r"\\[pPx]|\[\^", expression) is not None


def search_with_marks(expression: str, in_ascii: Search, compiled: Callable[[str], Search]) -> Search:
    """`in_ascii` is the expression as RE2 reads it, which is right for a line of ASCII."""
    parts = list(_PART.finditer(expression))
    without_boundaries = compiled("".join("(?:)" if part[0] == r"\b" else part[0] for part in parts))
    with_marks = compiled("".join(map(_over_marks, parts)))

    def search(data: bytes, position: int = 0, end: int = sys.maxsize) -> Found | None:
        end = min(end, len(data))
        while position <= end and (candidate := without_boundaries(data, position, end)):
            line_start = data.rfind(b"\n", 0, candidate.start()) + 1
            line_end = data.find(b"\n", candidate.start(), end)
            if line_end < 0:
                line_end = end
            position = max(position, line_start)
            line = data[line_start:line_end]
            if line.isascii():
                if found := in_ascii(data, position, line_end):
                    return found
            else:
                marked = _marked(line)
                passed = len(_marked(data[line_start:position]).removesuffix(_MARK.encode()))
                if found := with_marks(marked, passed, len(marked)):
                    marks_before = marked.count(_MARK.encode(), 0, found.start())
                    return _Hit(line_start + found.start() - marks_before)
            position = line_end + 1
        return None

    return search


def _over_marks(part: re.Match[str]) -> str:
    if part["syntax"]:
        return part[0]
    return _MARK if part[0] == r"\b" else f"(?:{_MARK}?{part[0]})"


@functools.cache
def _words() -> re.Pattern[str]:
    return re.compile(_WORD)


def _marked(line: bytes) -> bytes:
    text = line.decode(errors="surrogateescape").replace(_MARK, "\x02")
    marked = _words().sub(_MARK + r"\g<0>" + _MARK, text).replace(_MARK * 2, _MARK)
    return marked.encode(errors="surrogateescape")
