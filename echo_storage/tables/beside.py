"""Tables that stand side by side."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from echo_storage.tables.regions import find_regions
from echo_storage.tables.rows import Rows
from echo_storage.tables.sheet import Sheet


def side_by_side(sheet: Sheet) -> Iterator[Sheet]:
    """The sheet, cut at each empty column that has another table to its right. A mere spacer cuts nothing."""
    gaps = [column for column, (left, right) in enumerate(pairwise(sheet.column_numbers), 1) if right - left > 1]
    start = 0
    for gap, stop in pairwise([*gaps, len(sheet.columns)]):
        if gap - start > 1 and stop - gap > 1 and _differ(sheet.part(range(start, gap)), sheet.part(range(gap, stop))):
            yield sheet.part(range(start, gap))
            start = gap
    yield sheet.part(range(start, len(sheet.columns))) if start else sheet


class _Outline(NamedTuple):
    names: Sequence[str]  # In the lowest row of the header.
    header_number: int | None
    last_number: int
    starts_with_labels: bool


def _differ(left_sheet: Sheet, right_sheet: Sheet) -> bool:
    left = _outline(left_sheet)
    right = _outline(right_sheet)
    if left is None or right is None:
        return right is None
    if left.header_number != right.header_number:
        return left.header_number is not None
    if left.names and left.names[0] and left.names[0] == right.names[0]:
        return True
    return right.starts_with_labels and left.last_number != right.last_number


def _outline(sheet: Sheet) -> _Outline | None:
    rows = Rows(sheet)
    region = next(find_regions(rows), None)
    if region is None:
        return None
    header = region.header.rows
    last_row = next((row for row in reversed(region.body) if rows.has_values(row)), region.stop - 1)
    return _Outline(
        names=rows.spelling(header[-1]) if header else (),
        header_number=sheet.row_numbers[header[-1]] if header else None,
        last_number=sheet.row_numbers[last_row],
        starts_with_labels=bool(region.body) and 0 not in rows.value_columns(region.body.start),
    )
