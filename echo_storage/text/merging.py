"""Joining two sets of changes to one text, line by line.

Two changes join only if a line that neither touched lies between them. Where repeated lines let a change be read in
more than one way, it counts as covering every reading. So this refuses a little more than git, and what it does
merge comes out as git's would.
"""

import io
from collections.abc import Sequence
from typing import NamedTuple

from echo_storage.errors import NotTextError
from echo_storage.text import encodings
from echo_storage.text.source import plain_text
from echo_storage.units import MB

MAX_MERGE_BYTES = 8 * MB
_MAX_STEPS = 3_000_000  # Of one comparison: a few seconds. Only thousands of moved lines need more.
_WIDE = ("utf-16", "utf-32")  # Their line feed is not one byte.

_Lines = Sequence[bytes]


class _Pair(NamedTuple):
    """A line of the old text, and the same line in the new one."""

    old: int
    new: int


def merge(base: bytes, ours: bytes, theirs: bytes, candidates: Sequence[str]) -> bytes | None:
    """Both sides' changes to `base`, in the file's own bytes. None if they overlap, or a side is not the same text.

    `candidates` are the encodings that the file may be in.
    """
    sides = (base, ours, theirs)
    try:
        codecs = {_codec(side, candidates) for side in sides} - {"ascii"}
        if not any(codec.startswith(_WIDE) for codec in codecs):
            return _merge_bytes(*sides) if len(codecs) <= 1 or _share_an_encoding(sides, codecs) else None
        if len(codecs) > 1 or any(side.isascii() and b"\0" not in side for side in sides):
            return None
        [codec] = codecs
        merged = _merge_bytes(*(side.decode(codec).encode() for side in sides))
        return None if merged is None else merged.decode().encode(codec)
    except (NotTextError, UnicodeError):
        return None


def _codec(data: bytes, candidates: Sequence[str]) -> str:
    encoding = plain_text(io.BytesIO(data), "", candidates).encoding
    if encoding == encodings.UTF8 and data.isascii():
        return "ascii"
    return encodings.exact_codec(encoding, data)


def _share_an_encoding(sides: Sequence[bytes], detected: set[str]) -> bool:
    """Short texts in one encoding can be detected as several. A line that they have in common settles it."""
    lines = [set(io.BytesIO(side)) for side in sides]
    return encodings.UTF8 not in detected and any(not line.isascii() for line in set.intersection(*lines))


def _merge_bytes(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    merged = merge_lines(list(io.BytesIO(base)), list(io.BytesIO(ours)), list(io.BytesIO(theirs)))
    return None if merged is None else b"".join(merged)


def merge_lines(base: _Lines, ours: _Lines, theirs: _Lines) -> list[bytes] | None:
    in_ours = _untouched(base, ours)
    in_theirs = _untouched(base, theirs)
    # The ends count as a line that neither side touched.
    in_ours[len(base)] = len(ours)
    in_theirs[len(base)] = len(theirs)
    merged: list[bytes] = []
    base_at = ours_at = theirs_at = 0
    for line in sorted(in_ours.keys() & in_theirs.keys()):
        was = base[base_at:line]
        our_part = ours[ours_at : in_ours[line]]
        their_part = theirs[theirs_at : in_theirs[line]]
        if our_part == was:
            merged += their_part
        elif their_part in (was, our_part):
            merged += our_part
        else:
            return None
        merged += base[line : line + 1]
        base_at = line + 1
        ours_at = in_ours[line] + 1
        theirs_at = in_theirs[line] + 1
    return merged


def _untouched(old: _Lines, new: _Lines) -> dict[int, int]:
    """Where in `new` those lines of `old` are that every shortest diff keeps."""
    # A line that only one side has cannot be kept. Without those, most diffs have next to nothing to search.
    shared = set(old) & set(new)
    old_numbers = [number for number, line in enumerate(old) if line in shared]
    new_numbers = [number for number, line in enumerate(new) if line in shared]
    old = [old[number] for number in old_numbers]
    new = [new[number] for number in new_numbers]
    reach = _reach(old, new)
    if reach is None:
        return {}
    # All shortest diffs lie between these two.
    certain = _kept(old, new, reach, insert_late=True) & _kept(old, new, reach, insert_late=False)
    return {old_numbers[pair.old]: new_numbers[pair.new] for pair in certain}


def _reach(old: _Lines, new: _Lines) -> list[dict[int, int]] | None:
    """Myers' search. For each count of edits, how far into `old` it gets on each diagonal (old less new line)."""
    reach: list[dict[int, int]] = []
    previous = {1: 0}
    steps = 0
    while steps < _MAX_STEPS:
        edits = len(reach)
        furthest = {}
        for diagonal in range(-edits, edits + 1, 2):
            start = at = max(previous.get(diagonal + 1, -1), previous.get(diagonal - 1, -2) + 1)
            while at < len(old) and at - diagonal < len(new) and old[at] == new[at - diagonal]:
                at += 1
            furthest[diagonal] = at
            steps += 1 + at - start
        reach.append(furthest)
        if furthest.get(len(old) - len(new), -1) >= len(old):
            return reach
        previous = furthest
    return None


def _kept(old: _Lines, new: _Lines, reach: list[dict[int, int]], *, insert_late: bool) -> set[_Pair]:
    """The lines that one extreme of the shortest diffs keeps: it inserts as late as it can, or deletes so."""
    kept = set()
    old_at = len(old)
    new_at = len(new)
    edits = len(reach) - 1
    while old_at and new_at:
        earlier = reach[edits - 1] if edits else {}
        diagonal = old_at - new_at
        may_insert = earlier.get(diagonal + 1, -1) >= old_at
        may_delete = earlier.get(diagonal - 1, -1) >= old_at - 1
        may_edit = may_insert if insert_late else may_delete
        if not may_edit and old[old_at - 1] == new[new_at - 1]:
            old_at -= 1
            new_at -= 1
            kept.add(_Pair(old_at, new_at))
            continue
        edits -= 1
        if may_insert and (insert_late or not may_delete):
            new_at -= 1
        else:
            old_at -= 1
    return kept
