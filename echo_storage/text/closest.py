"""The lines of a file that are most like a text that it does not hold."""

import itertools
import re

from echo_storage.text.clipping import shorten

_MAX_CHARS = 2_000_000  # Searched; the rest of a larger file is not.
_LINE_CHARS, _LINES_SHOWN = 300, 6


def closest_lines(text: str, wanted: str) -> str:
    """Numbered lines, or nothing if none is close."""
    wanted_lines, lines = wanted.split("\n"), text[:_MAX_CHARS].split("\n")
    anchor = max(range(len(wanted_lines)), key=lambda index: len(wanted_lines[index].strip()))
    pairs = _pairs(wanted_lines[anchor])

    def likeness(index: int) -> tuple[int, int]:
        return len(pairs & _pairs(lines[index])), -len(lines[index])

    best = max(range(len(lines)), key=likeness)
    if likeness(best)[0] <= len(pairs) * 0.4:
        return ""
    first = max(best - min(anchor, _LINES_SHOWN // 2), 0)
    shown = lines[first : first + min(len(wanted_lines), _LINES_SHOWN)]
    return "\n".join(f"{number}\t{shorten(line, _LINE_CHARS)}" for number, line in enumerate(shown, first + 1))


def _pairs(line: str) -> set[tuple[str, str]]:
    """Pairs of characters, which work for Chinese as words would not."""
    return set(itertools.pairwise(re.sub(r"\s+", "", line[: 10 * _LINE_CHARS]).casefold()))
