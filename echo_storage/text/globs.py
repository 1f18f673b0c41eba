"""Glob patterns, matched part by part, so that a walk skips the folders that cannot match.

One regular expression for a whole glob backtracks without bound on patterns like `*a*a*a*a*b`. `fnmatch`
does not, and between parts a set of positions stands in for backtracking.
"""

import fnmatch
import functools
import re
import unicodedata
from collections.abc import Callable

from echo_storage.errors import InvalidPathError, LimitError, quoted, require_text
from echo_storage.text.clipping import UNPRINTABLE

MAX_GLOB_CHARS = 1024
MAX_ALTERNATIVES = 256

_Test = Callable[[str], object]
Positions = frozenset[tuple[str, ...]]  # What is left of each alternative.


def parse_glob(pattern: str) -> Positions:
    """The positions at which a pattern starts."""
    if len(require_text("The pattern", pattern)) > MAX_GLOB_CHARS:
        raise LimitError(f"The pattern is longer than {MAX_GLOB_CHARS} characters. Use a shorter one.")
    pattern = unicodedata.normalize("NFC", pattern).replace("\\", "/")
    found = set()
    for alternative in {pattern, *_expand(pattern)}:
        parts = [part for part in alternative.split("/") if part not in ("", ".")]
        if ".." in parts or UNPRINTABLE.search(alternative):
            raise InvalidPathError(f"{quoted(pattern)} holds '..' or a control character. Give the folder as `path`.")
        if "/" not in alternative:
            parts.insert(0, "**")
        if alternative.endswith("/") or parts[-1:] == ["**"]:
            parts.append("*")
        found.add(tuple(parts))
    return _closure(found)


@functools.lru_cache(maxsize=256)
def _rules(positions: Positions) -> tuple[Positions, list[tuple[_Test, tuple[str, ...]]], _Test]:
    staying = frozenset(parts for parts in positions if parts[0] == "**")
    onward = [(_test([parts[0]]), parts[1:]) for parts in positions - staying if len(parts) > 1]
    return _closure(set(staying)), onward, _test([parts[0] for parts in positions - staying if len(parts) == 1])


def enter(positions: Positions, folder: str) -> Positions:
    """The positions inside a folder. If there are none, nothing in it can match."""
    staying, onward, _ = _rules(positions)
    moved = {rest for test, rest in onward if test(folder)}
    return staying | _closure(moved) if moved else staying


def file_test(positions: Positions) -> _Test:
    """Whether a file's name completes the pattern."""
    return _rules(positions)[2]


def _closure(positions: set[tuple[str, ...]]) -> Positions:
    """`**` may also stand for no folder at all."""
    for parts in list(positions):
        while parts and parts[0] == "**":
            positions.add(parts := parts[1:])
    return frozenset(positions - {()})


def _test(parts: list[str]) -> _Test:
    # Brackets are common in Chinese file names, so they match both as a class and as themselves.
    readings = {reading for part in parts for reading in (part.replace("[^", "[!"), part.replace("[", "[[]"))}
    match = re.compile("|".join(map(fnmatch.translate, sorted(readings))) or "(?!)").match
    return lambda name: match(name if name.isascii() else unicodedata.normalize("NFC", name))


def _expand(pattern: str) -> list[str]:
    if "{" not in pattern:
        return []
    import bracex

    try:
        if pattern.count("{") <= 16:
            return bracex.expand(pattern, limit=MAX_ALTERNATIVES)
    except (bracex.ExpansionLimitException, ValueError, OverflowError):
        pass
    raise LimitError(f"The pattern has over 16 braces or {MAX_ALTERNATIVES} alternatives. Use a simpler one.")
