"""Rectangles on a PDF's page, and what their places say about the words in them."""

from collections.abc import Collection
from typing import NamedTuple, Self


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, xs: Collection[float], ys: Collection[float]) -> Self:
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.bottom + self.top) / 2

    def holds(self, other: "Box") -> bool:
        """Whether the other's middle is inside."""
        return self.left <= other.x <= self.right and self.bottom <= other.y <= self.top

    def overlaps(self, other: "Box") -> bool:
        return (
            self.left < other.right and other.left < self.right and self.bottom < other.top and other.bottom < self.top
        )

    def transposed(self) -> "Box":
        return Box(self.bottom, self.left, self.top, self.right)

    def upright(self, turn: int) -> "Box":
        """As it lies once the page is turned clockwise by so many degrees."""
        box = self
        for _ in range(turn // 90):
            box = Box(box.bottom, -box.right, box.top, -box.left)
        return box


def is_struck_at(character: Box, height: float) -> bool:
    """Whether a line at this height strikes it out. An underline lies lower, and a table's border outside."""
    return 0.28 * character.height <= height - character.bottom <= 0.68 * character.height


def may_be_raised(base: Box, run: Box) -> bool:
    """A quick test, on the ink of two runs, that clears nearly all which simply follow one another."""
    is_next = -run.height < run.left - base.right < base.height / 2
    return is_next and base.bottom + base.height / 4 < run.bottom < base.top + run.height


def separator(first: Box, second: Box, given: str, *, are_ascii: bool) -> str:
    """What belongs between two upright characters that follow one another. `given` is what PDFium put there.

    It takes a sparse table for vertical writing. A cell of one character is then joined to the cell before it, so that
    41 and 6 read as 416, or is put on a line of its own.
    """
    height = min(first.height, second.height)
    shared_height = min(first.top, second.top) - max(first.bottom, second.bottom)
    if shared_height > height / 2 and second.left >= first.right:
        widest_spacing = height / 2 if are_ascii else 1.5 * height
        is_apart = second.left - first.right > widest_spacing
        return " " if is_apart and (not given or "\n" in given) else given
    is_on_another_line = shared_height < height / 5 if are_ascii else shared_height < -height / 2
    return "\n" if is_on_another_line and not given else given
