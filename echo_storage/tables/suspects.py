"""The rows that may be totals. These looks are quick, so that a table without totals costs little."""

import functools
import math
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate
from typing import NamedTuple, cast

from echo_storage.tables import vocabulary
from echo_storage.tables.column import Habits, RawColumn
from echo_storage.tables.formulas import Formulas, first_row_summed
from echo_storage.tables.numbers import read_number
from echo_storage.tables.rows import is_value
from echo_storage.tables.sheet import Cell, text_of

_LONGEST_LABEL = 60
_LAST_ROWS = 5
_LOOK_BACK = 20
_LABEL_COLUMNS = 3
_MAX_ROWS_LOOKED_AT_CLOSELY = 20_000  # Formulas take a second pass over the file, and gaps in labels many sums.
_LETTER = re.compile(r"[^\n -@]")
_STEMS = (*vocabulary.TOTAL_STEMS, *vocabulary.STATISTIC_STEMS, *vocabulary.PART_STEMS)


class Label(NamedTuple):
    column: int
    text: str


def labelled(columns: Sequence[RawColumn]) -> dict[int, Label]:
    labels: dict[int, Label] = {}
    for column, raw in enumerate(columns):
        kinds = set(map(type, raw.cells))
        if str not in kinds:
            continue
        texts = cast(set[str], set(raw.cells)) if kinds == {str} else {each for each in raw.cells if type(each) is str}
        # One search of the whole column spares most columns a look at each cell.
        searched = "\n".join(texts).lower()
        if not _LETTER.search(searched):
            continue
        if not searched.isascii():
            searched += searched.replace(" ", "").replace("\u3000", "").replace("\u00a0", "")
        stems = [stem for stem in _STEMS if stem in searched]
        if not stems:
            continue
        has_stem = re.compile("|".join(r"\s*".join(map(re.escape, stem)) for stem in stems), re.IGNORECASE)
        wanted: set[Cell] = {text for text in texts if has_stem.search(text) and _is_label(text)}
        for row, cell in enumerate(raw.cells if wanted else ()):
            if cell in wanted and (row not in labels or vocabulary.is_only_total(text_of(cell))):
                labels[row] = Label(column, text_of(cell))
    return labels


def _is_label(text: str) -> bool:
    return len(text) <= _LONGEST_LABEL and bool(
        vocabulary.mentions_total(text) or vocabulary.statistic_named(text) or vocabulary.is_part_of_another(text)
    )


def unlabelled(
    columns: Sequence[RawColumn],
    labels: Collection[int],
    boundaries: Collection[int],
    formulas_in: Callable[[int], Formulas],
    habits: Habits,
) -> set[int]:
    """The rows that add up those above them unannounced: by a formula, at the end of a block, or with no label."""
    numbers = columns[0].row_numbers
    count = len(numbers)
    last_rows = range(max(count - _LAST_ROWS, 0), count)
    with_formulas = range(count) if count <= _MAX_ROWS_LOOKED_AT_CLOSELY and not habits.delimiter else ()
    found = {row for row in with_formulas if first_row_summed(formulas_in(row), numbers[row])}

    ends = {count - 1, *(row - 1 for row in boundaries), *(row - 1 for row in labels if row in last_rows)}
    label_columns = [raw.cells for raw in columns if raw.cells[0] != "" and not is_value(raw.cells[0])]
    for cells in label_columns[: _LABEL_COLUMNS if count <= _MAX_ROWS_LOOKED_AT_CLOSELY else 1]:
        if "" in cells:
            ends.update(row for row in range(1, count) if cells[row] == "" and cells[row - 1] != "")
    mark = "," if set(habits.marks) == {","} else "."
    sizes = [_Sizes(raw.cells, mark) for raw in columns if not vocabulary.names_key(raw.name)]
    starts = sorted({0, *boundaries, *(row + 1 for row in labels)})
    after_found = 0
    for row in sorted(ends):
        if row < 2 or row in labels:
            continue
        group = range(max(starts[bisect_left(starts, row) - 1], after_found), row)
        spans = [(group, 1)] if len(group) > 1 or (group and after_found) else []
        if row in last_rows and group.start:
            spans += [(range(row), 1), (range(row), 2)]  # Subtotals make the rows above add up to twice their total.
        is_uncalculated = any(text_of(raw.cells[row]).upper().startswith("=SU") for raw in columns)
        if is_uncalculated or any(each.is_sum(row, span, times) for each in sizes for span, times in spans):
            found.add(row)
            after_found = row + 1
    return found - set(labels)


class _Sizes:
    """A column's numbers, roughly."""

    def __init__(self, cells: Sequence[Cell], mark: str) -> None:
        self._cells = cells
        self._mark = mark

    def is_sum(self, row: int, rows: range, times: int) -> bool:
        size = times * self._size(self._cells[row])
        if not size:
            return False
        nearest = [self._size(self._cells[above]) for above in rows[-_LOOK_BACK:]]
        if min(nearest) >= 0 and sum(nearest) > size * 1.001:
            return False
        above = self._running[rows.stop] - self._running[rows.start]
        return math.isclose(size, above, rel_tol=1e-6)

    @functools.cached_property
    def _running(self) -> list[float]:
        sizes = {cell: self._size(cell) for cell in set(self._cells)}
        return [0.0, *accumulate(map(sizes.__getitem__, self._cells))]

    def _size(self, cell: Cell) -> float:
        if isinstance(cell, float):
            return cell
        return _written_size(cell, self._mark)


@functools.lru_cache(maxsize=4096)
def _written_size(text: str, mark: str) -> float:
    number = read_number(text)
    return float(number.value(mark)) if number else 0.0
