"""Which items two sequences share. difflib takes minutes over a few thousand items that repeat; this does not."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple


class Block(NamedTuple):
    """A stretch of the old sequence, and the stretch of the new one that equals or replaces it."""

    is_equal: bool
    old: slice
    new: slice


def aligned(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Block]:
    """Blocks that cover both sequences in order. It takes a bit of memory for each pair of an old and a new item."""
    old_index = 0
    new_index = 0
    for is_equal, group in itertools.groupby(_steps(old, new), lambda step: step == "="):
        steps = list(group)
        old_end = old_index + len(steps) - steps.count("+")
        new_end = new_index + len(steps) - steps.count("-")
        yield Block(is_equal, slice(old_index, old_end), slice(new_index, new_end))
        old_index = old_end
        new_index = new_end


def _steps(old: Sequence[Hashable], new: Sequence[Hashable]) -> str:
    """`=`, `-` or `+` for each item, along a longest common subsequence, which is found a whole row at a time."""
    places: dict[Hashable, int] = {}
    for index, item in enumerate(old):
        places[item] = places.get(item, 0) | 1 << index
    all_bits = (1 << len(old)) - 1
    # In row j, bit i is set if old[i] adds nothing to what old[:i] has in common with new[:j].
    rows = [all_bits]
    for item in new:
        row = rows[-1]
        matching = row & places.get(item, 0)
        rows.append(((row + matching) | (row - matching)) & all_bits)

    steps = []
    old_left = len(old)
    new_left = len(new)
    while old_left and new_left:
        if old[old_left - 1] == new[new_left - 1]:
            steps.append("=")
            old_left -= 1
            new_left -= 1
        elif rows[new_left] >> (old_left - 1) & 1:
            steps.append("-")
            old_left -= 1
        else:
            steps.append("+")
            new_left -= 1
    return "-" * old_left + "+" * new_left + "".join(reversed(steps))
