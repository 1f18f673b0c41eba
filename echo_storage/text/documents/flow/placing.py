"""The order in which a person reads the boxes of a slide, which is not the order in which they were added."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from echo_storage.text.documents.flow.runs import flattened
from echo_storage.text.documents.model import Block, Heading


class Frame(NamedTuple):
    left: float = 0
    top: float = 0
    right: float = 0
    bottom: float = 0


class Box(NamedTuple):
    blocks: Sequence[Block]
    frame: Frame
    is_title: bool = False


class _Placed(NamedTuple):
    box: Box
    added: int


def slide(boxes: Sequence[Box], *, hidden: bool) -> Iterator[Block]:
    title = next((flattened(box.blocks) for box in boxes if box.is_title and box.blocks), "")
    yield Heading(title, kind="slide", hidden=hidden)
    yield from in_reading_order(boxes)


def in_reading_order(boxes: Sequence[Box]) -> list[Block]:
    """The title, and then from the top down. Boxes side by side are read from the left, each column to its end."""
    titles = [box for box in boxes if box.is_title]
    others = [_Placed(box, added) for added, box in enumerate(boxes) if box.blocks and not box.is_title]
    ordered = [*titles, *(each.box for each in _ordered(others))]
    return [block for box in ordered for block in box.blocks]


def _ordered(boxes: list[_Placed]) -> Iterator[_Placed]:
    bands: list[list[_Placed]] = []
    previous: list[_Placed] = []
    for band in _split(boxes, lambda frame: (frame.top, frame.bottom)):
        if previous and _continues(previous, band):
            bands[-1] = bands[-1] + band
        else:
            bands.append(band)
        previous = band
    for band in bands:
        columns = _columns(band)
        if len(columns) == 1:
            yield from sorted(band, key=lambda each: (each.box.frame.top, each.box.frame.left))
        else:
            for column in columns:
                yield from _ordered(column)


def _continues(upper: list[_Placed], lower: list[_Placed]) -> bool:
    """Whether two bands are the same columns, such as headings and their text, and not two rows of a grid."""
    upper_columns = _columns(upper)
    lower_columns = _columns(lower)
    if not 1 < len(upper_columns) == len(lower_columns) == len(_columns(upper + lower)):
        return False
    lower_left, *_ = lower_columns
    _, upper_right, *_ = upper_columns
    added_by_column = lower_left[0].added < upper_right[0].added
    return added_by_column or _height(lower) >= 2 * _height(upper)


def _height(band: list[_Placed]) -> float:
    return max(each.box.frame.bottom for each in band) - min(each.box.frame.top for each in band)


def _columns(boxes: list[_Placed]) -> list[list[_Placed]]:
    return _split(boxes, lambda frame: (frame.left, frame.right))


def _split(boxes: list[_Placed], extent: Callable[[Frame], tuple[float, float]]) -> list[list[_Placed]]:
    """Groups with a clear gap between them along one axis."""
    groups: list[list[_Placed]] = []
    reach = float("-inf")
    for each in sorted(boxes, key=lambda each: min(extent(each.box.frame))):
        start, end = sorted(extent(each.box.frame))
        if start >= reach:
            groups.append([])
        groups[-1].append(each)
        reach = max(reach, end)
    return groups
