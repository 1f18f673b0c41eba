"""Glob patterns, matched part by part, so that a walk skips the folders that cannot match.

One regular expression for a whole glob backtracks without bound on patterns like `*a*a*a*a*b`. `fnmatch`
does not, and between parts a set of positions stands in for backtracking. A position is the parts that are
still to match: for `src/**/*.py`, the positions inside `src` are `**/*.py` and `*.py`.
"""

import fnmatch
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

from echo_storage.errors import InvalidPathError, LimitError, quoted, require_text
from echo_storage.text.clipping import UNPRINTABLE

MAX_GLOB_CHARS = 1024
MAX_BRACES = 16
MAX_ALTERNATIVES = 256

NameTest = Callable[[str], object]
Position = tuple[str, ...]
Positions = frozenset[Position]


class _Moves(NamedTuple):
    """Where the entries of a folder can lead from its positions."""

    in_every_folder: Positions  # Those that start with `**`.
    in_named_folders: list[tuple[NameTest, Position]]
    matches_file: NameTest


def parse_glob(pattern: str) -> Positions:
    """The positions at which a pattern starts."""
    if len(require_text("The pattern", pattern)) > MAX_GLOB_CHARS:
        raise LimitError(f"The pattern is longer than {MAX_GLOB_CHARS} characters. Use a shorter one.")
    pattern = unicodedata.normalize("NFC", pattern).replace("\\", "/")
    positions = set()
    for alternative in {pattern, *_expand_braces(pattern)}:  # Braces may also be a part of a name.
        parts = [part for part in alternative.split("/") if part not in ("", ".")]
        if ".." in parts or UNPRINTABLE.search(alternative):
            raise InvalidPathError(f"{quoted(pattern)} holds '..' or a control character. Give the folder as `path`.")
        if "/" not in alternative:
            parts.insert(0, "**")
        if alternative.endswith("/") or parts[-1:] == ["**"]:
            parts.append("*")
        positions.add(tuple(parts))
    return _with_stars_skipped(positions)


def enter(positions: Positions, folder: str) -> Positions:
    """The positions inside a folder. If there are none, nothing in it can match."""
    moves = _moves(positions)
    advanced = [rest for matches, rest in moves.in_named_folders if matches(folder)]
    if not advanced:
        return moves.in_every_folder
    return moves.in_every_folder | _with_stars_skipped(advanced)


def file_test(positions: Positions) -> NameTest:
    """Whether a file's name completes the pattern."""
    return _moves(positions).matches_file


@functools.lru_cache(maxsize=256)
def _moves(positions: Positions) -> _Moves:
    starred = []
    folders = []
    file_patterns = []
    for position in positions:
        first, *rest = position
        if first == "**":
            starred.append(position)
        elif rest:
            folders.append((_name_test([first]), tuple(rest)))
        else:
            file_patterns.append(first)
    return _Moves(_with_stars_skipped(starred), folders, _name_test(file_patterns))


def _with_stars_skipped(positions: Iterable[Position]) -> Positions:
    """Add the position after each leading `**`, which may also stand for no folder at all."""
    found = set()
    for position in positions:
        found.add(position)
        while position[:1] == ("**",):
            position = position[1:]
            found.add(position)
    return frozenset(found - {()})


def _name_test(patterns: list[str]) -> NameTest:
    """Whether a name matches any of some patterns."""
    if not patterns:
        return lambda name: False
    # Brackets are common in Chinese file names, so they match both as a class and as themselves.
    as_classes = {pattern.replace("[^", "[!") for pattern in patterns}
    as_themselves = {pattern.replace("[", "[[]") for pattern in patterns}
    match = re.compile("|".join(map(fnmatch.translate, sorted(as_classes | as_themselves)))).match
    return lambda name: match(name if name.isascii() else unicodedata.normalize("NFC", name))


def _expand_braces(pattern: str) -> list[str]:
    if "{" not in pattern:
        return []
    import bracex

    try:
        if pattern.count("{") <= MAX_BRACES:
            return bracex.expand(pattern, limit=MAX_ALTERNATIVES)
    except (bracex.ExpansionLimitException, ValueError, OverflowError):
        pass
    raise LimitError(f"The pattern has over {MAX_BRACES} braces or {MAX_ALTERNATIVES} alternatives. Use a simpler one.")
