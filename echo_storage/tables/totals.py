"""Rows that sum up other rows, and so must not be added to them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice, pairwise
from typing import NamedTuple

from echo_storage.tables import suspects, vocabulary
from echo_storage.tables.column import Habits, RawColumn
from echo_storage.tables.formulas import Formulas, first_row_summed, is_calculated_from_others
from echo_storage.tables.inference import read_column
from echo_storage.tables.measures import Measure
from echo_storage.tables.notes import quote, some, warning
from echo_storage.tables.rows import is_value
from echo_storage.tables.sheet import text_of
from echo_storage.tables.suspects import Label

_MAX_STARTS = 100  # How many earlier boundaries a total may reach back to, besides the table's start.
_MAX_WARNINGS = 5


class Totals(NamedTuple):
    rows: Mapping[int, range]  # Each row that is not data, and the rows that it sums up, where that is known.
    notes: Sequence[str]


def find_totals(
    columns: Sequence[RawColumn],
    boundaries: Collection[int],
    formulas_in: Callable[[int], Formulas],
    habits: Habits,
) -> Totals:
    """The total rows of a table.

    Args:
        columns: The table, without its notes.
        boundaries: The rows that come after an empty row or a heading.
        formulas_in: Gives the formulas in the row of this number.
        habits: For reading the numbers.
    """
    if not columns[0].cells:
        return Totals({}, [])

    def formulas_at(row: int) -> Formulas:
        written = {raw.letter: raw.cells[row] for raw in columns}
        uncalculated = {letter: cell for letter, cell in written.items() if isinstance(cell, str) and cell[:1] == "="}
        return {**formulas_in(columns[0].row_numbers[row]), **uncalculated}

    labels = suspects.labelled(columns)
    unlabelled = suspects.unlabelled(columns, labels, boundaries, formulas_at, habits)
    if not labels and not unlabelled:
        return Totals({}, [])
    totals = _Judge(columns, labels, unlabelled, boundaries, formulas_at, habits).totals()
    if names := _mere_names(labels, totals):
        labels = {row: label for row, label in labels.items() if label.text not in names}
        totals = _Judge(columns, labels, unlabelled, boundaries, formulas_at, habits).totals()
    return totals


def _mere_names(labels: Mapping[int, Label], totals: Totals) -> set[str]:
    """Labels such as `Total Care` that are data in most of their rows. In the others, a sum agrees only by chance."""
    kept = Counter(label.text for row, label in labels.items() if row not in totals.rows)
    found = Counter(label.text for row, label in labels.items() if row in totals.rows)
    names = {text for text, count in kept.items() if count > max(found[text], 1)}
    return {text for text in names if not (vocabulary.is_only_total(text) or vocabulary.is_part_of_another(text))}


class _Judge:
    def __init__(
        self,
        columns: Sequence[RawColumn],
        labels: Mapping[int, Label],
        unlabelled: Collection[int],
        boundaries: Collection[int],
        formulas_in: Callable[[int], Formulas],
        habits: Habits,
    ) -> None:
        self._columns = columns
        self._numbers = columns[0].row_numbers
        self._labels = labels
        self._unlabelled = unlabelled
        self._boundaries = boundaries
        self._formulas_in = formulas_in
        self._is_data = [row not in labels and row not in unlabelled for row in range(len(self._numbers))]
        self._measures = [measure for raw in columns if (measure := self._measure(raw, habits))]
        self._texts = [raw for raw in columns if all(raw is not measure.raw for measure in self._measures)]
        self._starts = [0]  # Where the rows of a later total may start.
        self._below_last_total = 0
        self._kept: list[int] = []  # Rows that looked like totals, and are data.
        self._found: dict[int, range] = {}
        self._warnings: list[str] = []

    def totals(self) -> Totals:
        doubtful = sorted({*self._labels, *self._unlabelled})
        following = dict(pairwise([*doubtful, len(self._numbers)]))
        for row in sorted({*doubtful, *self._boundaries}):
            if row in self._boundaries and row != self._starts[-1]:
                self._starts.append(row)
            if row in following:
                self._judge(row, following[row])
        self._warn_of_rows_below()
        notes = self._warnings[:_MAX_WARNINGS]
        if len(self._warnings) > len(notes):
            notes.append(warning(f"{len(self._warnings) - len(notes):,} more rows raise such doubts."))
        if self._found:
            notes.append(f"Left out as totals: {some([self._named(row) for row in self._found])}.")
        return Totals(self._found, notes)

    def _measure(self, raw: RawColumn, habits: Habits) -> Measure | None:
        if vocabulary.names_key(raw.name):
            return None
        cells = list(raw.cells)
        for row in self._labels:
            if not is_value(cells[row]):
                cells[row] = ""
        column = read_column(raw._replace(cells=cells), habits)
        if not column.is_numeric:
            return None
        return Measure(raw, [Decimal(value) if value else None for value in column.values], self._is_data)

    def _judge(self, row: int, next_suspect: int) -> None:
        label = self._labels.get(row)
        if label is None:
            summed = self._judge_unlabelled(row)
        elif vocabulary.is_part_of_another(label.text):
            self._warn(row, "is counted as data, but says that it is part of another row. Leave it out of sums")
            summed = None
        elif statistic := vocabulary.statistic_named(label.text):
            summed = self._judge_statistic(row, statistic)
        else:
            summed = self._judge_total(row, label, next_suspect)
        if summed is None:
            self._kept.append(row)
        else:
            self._found[row] = summed
            while summed and self._starts[-1] > summed.start and summed.stop <= row:
                self._starts.pop()
        if label or summed is not None:
            self._starts.append(row + 1)
            self._below_last_total = row + 1

    def _judge_total(self, row: int, label: Label, next_suspect: int) -> range | None:
        is_certain = vocabulary.is_only_total(label.text)
        if not is_certain and self._is_remark(row, label) and not self._has_formula(row, is_surely_total=False):
            return None
        for rows in self._spans(row, next_suspect):
            # A company named `Total Energies` may by chance have the amount of the row above it.
            if (is_certain or len(rows) > 1 or self._names_group(label, rows)) and self._agrees(row, rows):
                return rows
        if self._has_formula(row, is_surely_total=is_certain):
            return self._range_of_formula(row) or range(row, row)
        stated = self._stated(row)
        if not stated:
            has_values = any(is_value(raw.cells[row]) for raw in self._columns)
            if has_values and is_certain:
                return self._judge_unchecked(row)
            is_whole_row = sum(raw.cells[row] != "" for raw in self._columns) == 1  # As in 合计：390元.
            return range(row, row) if self._measures and (is_certain or is_whole_row) else None
        if is_certain or not self._is_full(row, label):
            above = range(self._starts[-1] if self._starts[-1] < row else 0, row)
            measure = next((each for each in stated if each.compare(row, above, ()) == "disagrees"), None)
            if measure is None:
                self._warn(row, "may be a total or a name. It was kept as data, and sums include it")
                return None
            self._warn(
                row,
                f"has a total's label, but {measure.raw.letter}{self._numbers[row]} is {measure.amounts[row]} and the "
                f"rows above add up to {measure.sum(above)}. It disagrees, so it was kept as data, and sums "
                "include it. If it is a total, leave it out with WHERE",
            )
        return None

    def _judge_unchecked(self, row: int) -> range | None:
        """A total whose columns are not numbers, so that no sum can be compared."""
        self._warn(row, "has a total's label, but its sums could not be checked. It was left out")
        return range(row, row)

    def _judge_statistic(self, row: int, statistic: vocabulary.Statistic) -> range | None:
        if self._has_formula(row, is_surely_total=True):
            return range(row, row)
        for start in {0, *self._starts[-3:]}:
            if any(each.is_statistic(row, range(start, row), statistic) for each in self._stated(row)):
                return range(row, row)
        if self._stated(row) and not self._is_full(row, self._labels[row]) and row >= len(self._numbers) - 5:
            self._warn(row, "may sum up the other rows, but its numbers do not agree. It was kept as data")
        return None

    def _judge_unlabelled(self, row: int) -> range | None:
        if summed := self._range_of_formula(row):
            return summed
        # Once a group has had such a total, a group of one row may have one too.
        fewest = 1 if any(found not in self._labels for found in self._found) else 2
        spans = (rows for rows in self._spans(row, row + 1) if len(rows) >= fewest and row not in rows)
        summed = next((rows for rows in spans if self._agrees(row, rows, exactly=True)), None)
        if summed is None:
            return None
        if self._lacks_label(row, summed):
            self._warn(row, "has no label, and is the sum of the rows above it. It was left out as a total")
            return summed
        words = [text_of(raw.cells[row]) for raw in self._texts if raw.cells[row] != ""]
        if summed.start == 0 and len(summed) > 1 and len(words) == 1 and vocabulary.means_whole(words[0]):
            self._warn(row, f"({quote(words[0])}) is the sum of the rows above it. It was left out as a total")
            return summed
        if len(summed) > 2 and summed.start == 0:
            self._warn(row, "is the sum of the rows above it, but has no total's label. It was kept as data")
        return None

    def _lacks_label(self, row: int, summed: range) -> bool:
        """Whether a row lacks a label that each of the summed rows has, and at most repeats the name of their group."""
        data = [above for above in summed if above not in self._found]
        empty = [raw for raw in self._texts if raw.cells[row] == "" and not vocabulary.names_remark(raw.name)]
        filled = [raw for raw in self._texts if raw.cells[row] != ""]
        if not any(all(raw.cells[above] != "" for above in data) for raw in empty):
            return False
        is_last = row + 1 == len(self._numbers)
        if filled and not is_last and all(raw.cells[row + 1] == raw.cells[row] for raw in filled):
            return False  # Its group goes on.
        return all(raw.cells[above] == raw.cells[row] for raw in filled for above in data)

    def _spans(self, row: int, next_suspect: int) -> Iterator[range]:
        """The runs of rows that a total may sum up, the likeliest first."""
        label = self._labels.get(row)
        # Where total after total disagrees, a long search would be slow, and would find only coincidences.
        reach = _MAX_STARTS if len(self._kept) < _MAX_STARTS else 2
        starts = [*reversed(self._starts[-reach:]), 0]
        is_alone = sum(raw.cells[row] != "" for raw in self._texts) < 2
        is_grand = label is not None and is_alone and vocabulary.is_grand_total(label.text)
        starts += [start for start in self._group_starts(row) if not is_grand or start < row - 1]
        yield from (range(start, row) for start in dict.fromkeys(starts) if start < row)
        if label is None:
            return
        # Some reports put a total above its rows.
        count = len(self._numbers)
        later_labels = (later for later in range(next_suspect, count) if later in self._labels)
        same_level = (later for later in islice(later_labels, reach) if self._labels[later].column == label.column)
        stops = [next_suspect, count, next(same_level, count)]
        yield from (range(row + 1, stop) for stop in dict.fromkeys(stops) if stop > row + 1)

    def _group_starts(self, row: int) -> Iterator[int]:
        """In each text column, where the label of the rows just above begins."""
        earliest = self._below_last_total if row in self._labels else self._starts[-1]
        for raw in self._texts:
            start = row - 1
            while start > earliest and (raw.cells[start] == "" or raw.cells[start] == raw.cells[start - 1]):
                start -= 1
            yield max(start, 0)

    def _agrees(self, row: int, rows: range, *, exactly: bool = False) -> bool:
        stated = self._stated(row)
        first_kept = bisect_left(self._kept, rows.start)
        kept = [other for other in self._kept[first_kept : first_kept + _MAX_STARTS] if other in rows]
        # A row that was kept may be data, or a subtotal that is out of date.
        extras = [[], kept, [other for other in kept if other not in self._labels]] if kept else [[]]
        for extra in extras:
            verdicts = {measure: measure.compare(row, rows, extra) for measure in stated}
            matched = [each for each in stated if verdicts[each] != "disagrees"]
            if not matched or (not any(each.amounts[row] for each in matched) and (exactly or matched != stated)):
                continue
            inexact = [each for each in stated if verdicts[each] != "agrees"]
            if exactly and any(verdicts[each] == "roughly" for each in inexact):
                continue
            if all(verdicts[each] == "roughly" or each.is_no_sum(row, rows) for each in inexact):
                self._warn_of_inexact(row, rows, inexact)
                return True
        return False

    def _warn_of_inexact(self, row: int, rows: range, inexact: Sequence[Measure]) -> None:
        measure = next((each for each in inexact if not each.has_ratio(row)), None)
        if measure and row in self._labels:
            self._warn(
                row,
                f"was left out as a total, though {measure.raw.letter}{self._numbers[row]} is {measure.amounts[row]} "
                f"and its rows add up to {measure.sum(rows)}",
            )

    def _warn_of_rows_below(self) -> None:
        """Below a grand total, people put a tax rate or a target."""
        if not self._found:
            return
        last = max(self._found)
        label = self._labels.get(last)
        is_grand = label is not None and vocabulary.is_grand_total(label.text)
        if is_grand and self._found[last].start == 0 < last < len(self._numbers) - 1:
            self._warn(last, f"is the total, but the rows from {self._numbers[last + 1]} on are counted as data too")

    def _stated(self, row: int) -> list[Measure]:
        return [measure for measure in self._measures if measure.amounts[row] is not None]

    def _names_group(self, label: Label, rows: range) -> bool:
        """Whether a label such as `East Total` names its rows, or says that it is a subtotal."""
        words = [vocabulary.plain(text_of(raw.cells[rows.start])) for raw in self._texts]
        text = vocabulary.plain(label.text)
        if vocabulary.is_subtotal(text) or vocabulary.ends_in_eastern_total(text):
            return True
        return any(word and word in text for word in words)

    def _is_remark(self, row: int, label: Label) -> bool:
        """Such as `paid in total` under the heading Notes, in a row that has a name of its own."""
        if vocabulary.is_subtotal(label.text) or vocabulary.ends_in_eastern_total(label.text):
            return False
        return vocabulary.names_remark(self._columns[label.column].name) and self._is_full(row, label)

    def _is_full(self, row: int, label: Label) -> bool:
        """Whether the label is only a remark, in a row that is filled like any other."""
        return len(self._texts) > 1 and all(raw.cells[row] != "" for raw in self._texts) and label.column > 0

    def _has_formula(self, row: int, *, is_surely_total: bool) -> bool:
        return is_calculated_from_others(self._formulas_in(row), self._numbers[row], is_surely_total=is_surely_total)

    def _range_of_formula(self, row: int) -> range | None:
        first = first_row_summed(self._formulas_in(row), self._numbers[row])
        return None if first is None else range(bisect_left(self._numbers, first), row)

    def _named(self, row: int) -> str:
        label = f" ({quote(self._labels[row].text)})" if row in self._labels else ""
        return f"row {self._numbers[row]}{label}"

    def _warn(self, row: int, predicate: str) -> None:
        self._warnings.append(warning(f"R{self._named(row)[1:]} {predicate}."))
