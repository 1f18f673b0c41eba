"""What each row of a sheet looks like."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from echo_storage.tables import vocabulary
from echo_storage.tables.dates import is_clock, read_date
from echo_storage.tables.numbers import read_number
from echo_storage.tables.sheet import Cell, Sheet, text_of

_LOOK_AHEAD = 8
_LONG_RUN = 200
_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_DIGIT = re.compile(r"\d")
_YEAR = re.compile(r"(?:19|20)\d\d")
_YEAR_AND_MONTH = re.compile(r"(?:19|20)\d\d(?:\.?(?:0[1-9]|1[0-2])|\.1)")  # A workbook has 2024.10 as 2024.1.
_WHOLE = re.compile(r"[0-9]{1,8}")


def is_value(cell: Cell) -> bool:
    """Whether a cell has a number, a date or a formula, as opposed to words or nothing."""
    if isinstance(cell, float) or _PLAIN_NUMBER.fullmatch(cell):
        return True
    if cell.startswith(("=", "#")):
        return vocabulary.is_failed(cell)
    return _DIGIT.search(cell) is not None and _is_written_value(cell)


@functools.lru_cache(maxsize=4096)
def _is_written_value(text: str) -> bool:
    return bool(read_number(text) or read_date(text) or is_clock(text))


class Rows:
    """A row is `wordy` if it has no value. Titles, headers and notes are, and few rows of data."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.count = len(sheet.row_numbers)
        self.wordy = _wordy_rows(sheet)
        self.after_blank = _rows_after_blanks(sheet.row_numbers)
        self.unusual = self._unusual()
        self.merged_down: set[int] = set()  # Rows that a cell of a higher row reaches into.
        self.merged_across: set[int] = set()
        for merge in sheet.merges:
            rows = sheet.rows_of(merge)
            self.merged_down.update(rows[1:])
            if len(sheet.columns_of(merge)) > 1:
                self.merged_across.update(rows[:1])

    def _unusual(self) -> set[int]:
        """The rows that may be other than data. Deep in a run of full, wordy rows, only a repeat of its start may."""
        if len(self.wordy) <= _LONG_RUN:
            return self.wordy | self.after_blank
        columns = self.sheet.columns
        usual = {row for row in self.wordy if row > _LONG_RUN and row - 1 in self.wordy and row + 1 in self.wordy}
        for cells in columns[:2]:
            usual = {row for row in usual if cells[row] != ""}
        first_rows = {tuple(self.sheet.row(row)) for row in range(_LOOK_AHEAD)}
        first_cells = set(columns[0][:_LOOK_AHEAD])
        usual -= {row for row in usual if columns[0][row] in first_cells and tuple(self.sheet.row(row)) in first_rows}
        return (self.wordy - usual) | self.after_blank

    def filled(self, row: int) -> list[int]:
        return [column for column, cells in enumerate(self.sheet.columns) if cells[row] != ""]

    def texts(self, row: int) -> list[str]:
        return [text_of(cell) for cell in self.sheet.row(row) if cell != ""]

    def first_text(self, row: int) -> str:
        return next(text_of(cells[row]) for cells in self.sheet.columns if cells[row] != "")

    def spelling(self, row: int) -> tuple[str, ...]:
        """What two rows share if one repeats the other."""
        return tuple(vocabulary.plain(text_of(cell)) for cell in self.sheet.row(row))

    def has_values(self, row: int) -> bool:
        return row < self.count and row not in self.wordy

    def is_lone(self, row: int) -> bool:
        return len(self.filled(row)) == 1

    def is_note(self, row: int) -> bool:
        return vocabulary.is_note(self.first_text(row))

    def is_total(self, row: int) -> bool:
        return any(map(vocabulary.is_only_total, self.texts(row)))

    def is_grand_total(self, row: int) -> bool:
        return vocabulary.is_grand_total(self.first_text(row))

    def block(self, start: int) -> range:
        """The first few rows from `start` on, up to an empty one."""
        stop = min(start + _LOOK_AHEAD, self.count)
        return range(start, next((row for row in range(start + 1, stop) if row in self.after_blank), stop))

    def used_from(self, start: int) -> set[int]:
        """The columns that the next few rows fill."""
        return {column for row in self.block(start) for column in self.filled(row)}

    def value_columns(self, start: int) -> set[int]:
        """The columns in which the next few rows of data have mostly values."""
        balance: Counter[int] = Counter()
        for row in range(start, min(start + _LOOK_AHEAD, self.count)):
            if self.has_values(row):
                for column, cell in enumerate(self.sheet.row(row)):
                    if is_value(cell):
                        balance[column] += 1
                    elif vocabulary.is_word(cell):
                        balance[column] -= 1
            elif balance and not self.is_lone(row):
                break  # It may be the header of another table.
        return {column for column, surplus in balance.items() if surplus > 0}

    def words_in(self, row: int, columns: set[int]) -> list[str]:
        cells = [self.sheet.columns[column][row] for column in sorted(columns)]
        return [text_of(cell) for cell in cells if vocabulary.is_word(cell) and not is_value(cell)]

    def periods(self, row: int) -> int:
        """How many values a row has, if they could head columns: years, dates or 1, 2, 3. Otherwise 0."""
        if not self.has_values(row):
            return 0
        values = [text for text in self.texts(row) if is_value(text)]
        if all(map(_YEAR.fullmatch, values)):
            fits = all(abs(int(left) - int(right)) <= 10 for left, right in pairwise(values))
        elif len(values) > 1 and all(map(_YEAR_AND_MONTH.fullmatch, values)):
            fits = all(left != right and abs(int(left[:4]) - int(right[:4])) <= 1 for left, right in pairwise(values))
        elif len(values) > 2 and all(map(_WHOLE.fullmatch, values)):
            fits = all(int(right) - int(left) == 1 for left, right in pairwise(values))
        else:
            fits = len(values) > 1 and all(map(read_date, values))
        return len(values) if fits else 0


def _wordy_rows(sheet: Sheet) -> set[int]:
    rows: Sequence[int] = range(len(sheet.row_numbers))
    step = len(rows) // 20 + 1
    # With the column of most values first, few rows are left to look at in the others.
    for cells in sorted(sheet.columns, key=lambda cells: -sum(map(_speed_as_value, cells[::step]))):
        rows = [row for row in rows if type(cells[row]) is not float and not is_value(cells[row])]
    return set(rows)


def _speed_as_value(cell: Cell) -> float:
    """Plain numbers count for a little more, since they are the quickest to tell."""
    if isinstance(cell, float) or _PLAIN_NUMBER.fullmatch(cell):
        return 1.1
    return is_value(cell)


def _rows_after_blanks(numbers: Sequence[int]) -> set[int]:
    if not numbers or numbers[-1] - numbers[0] == len(numbers) - 1:
        return set()
    rows = {row for row, (above, number) in enumerate(pairwise(numbers), 1) if number - above > 1}
    is_double_spaced = len(rows) == len(numbers) - 1 > 2
    return set() if is_double_spaced else rows
