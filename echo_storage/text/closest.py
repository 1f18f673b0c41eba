"""The lines of a file that are most like a text that it does not hold."""

import itertools
import re

from echo_storage.text.clipping import shorten

_MAX_CHARS = 2_000_000  # Searched; the rest of a larger file is not.
_COMPARED_CHARS = 3000  # Of each line.
_SHOWN_BYTES = 300  # Of each line.
_LINES_SHOWN = 6
_CLOSE_SHARE = 0.4  # A line is close if it has more than this share of the wanted line's pairs of characters.


def closest_lines(text: str, wanted: str) -> str:
    """Numbered lines around the one that is most like the longest line of `wanted`, or nothing if none is close."""
    lines = text[:_MAX_CHARS].split("\n")
    wanted_lines = wanted.split("\n")
    longest = max(wanted_lines, key=lambda line: len(line.strip()))
    wanted_pairs = _pairs(longest)

    def shared_pairs(line: str) -> int:
        return len(wanted_pairs & _pairs(line))

    # Of lines that share as much, the shortest has the least that differs.
    best = max(lines, key=lambda line: (shared_pairs(line), -len(line)))
    if shared_pairs(best) <= len(wanted_pairs) * _CLOSE_SHARE:
        return ""
    lines_before = min(wanted_lines.index(longest), _LINES_SHOWN // 2)
    first = max(lines.index(best) - lines_before, 0)
    shown = lines[first : first + min(len(wanted_lines), _LINES_SHOWN)]
    return "\n".join(f"{number}\t{shorten(line, _SHOWN_BYTES)}" for number, line in enumerate(shown, first + 1))


def _pairs(line: str) -> set[tuple[str, str]]:
    """Pairs of characters, which work for Chinese as words would not."""
    without_spaces = re.sub(r"\s+", "", line[:_COMPARED_CHARS])
    return set(itertools.pairwise(without_spaces.casefold()))
