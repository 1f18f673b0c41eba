"""A sheet's cells as they were saved, whatever the format."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress, repeat
from operator import ne
from typing import NamedTuple

from echo_storage.text.documents.sheet_facts import Range, letters_of

# Only a workbook's own numbers are floats. Its dates are ISO text, and an empty cell is "".
Cell = str | float


class Sheet(NamedTuple):
    """Empty rows and columns are left out, so `row` and `column` are indexes, and the file's own are `numbers`."""

    name: str
    columns: Sequence[Sequence[Cell]]
    row_numbers: Sequence[int]
    column_numbers: Sequence[int]
    delimiter: str = ""  # Empty for a workbook.
    field_counts: Mapping[int, int] = {}  # By row number, for the lines of a CSV file that are not the longest.
    merges: Sequence[Range] = ()
    hidden: bool = False
    hidden_rows: Collection[int] = ()
    hidden_columns: Collection[int] = ()
    struck_rows: Collection[int] = ()
    currencies: Mapping[int, Mapping[int, str]] = {}  # That number formats show, by column number and row number.
    text_boxes: Sequence[str] = ()
    formulas_in: Callable[[int], Mapping[int, str]] = lambda row_number: {}  # By column number.

    def row(self, row: int) -> list[Cell]:
        return [cells[row] for cells in self.columns]

    def letter(self, column: int) -> str:
        return letter_of(self.column_numbers[column])

    def address(self, row: int, column: int) -> str:
        return f"{self.letter(column)}{self.row_numbers[row]}"

    def rows_of(self, merge: Range) -> range:
        return _indexes(self.row_numbers, merge.first_row, merge.last_row)

    def columns_of(self, merge: Range) -> range:
        return _indexes(self.column_numbers, merge.first_column, merge.last_column)

    def part(self, columns: range) -> "Sheet":
        """The sheet with only some of its columns."""
        chosen = slice(columns.start, columns.stop)
        return compacted(self._replace(columns=self.columns[chosen], column_numbers=self.column_numbers[chosen]))


def compacted(sheet: Sheet) -> Sheet:
    """The sheet without its empty rows and columns."""
    used = [any(map(ne, cells, repeat(""))) for cells in sheet.columns]
    columns = list(compress(sheet.columns, used))
    sheet = sheet._replace(columns=columns, column_numbers=list(compress(sheet.column_numbers, used)))
    empty_rows: Sequence[int] = range(len(sheet.row_numbers))
    for cells in columns:
        empty_rows = [row for row in empty_rows if cells[row] == ""]
    if not empty_rows:
        return sheet
    kept = bytearray([True]) * len(sheet.row_numbers)
    for row in empty_rows:
        kept[row] = False
    return sheet._replace(
        columns=[list(compress(cells, kept)) for cells in columns], row_numbers=list(compress(sheet.row_numbers, kept))
    )


def text_of(cell: Cell) -> str:
    """A number has the 15 digits that a spreadsheet shows."""
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def letter_of(column_number: int) -> str:
    return letters_of(column_number).decode()


def _indexes(numbers: Sequence[int], first: int, last: int) -> range:
    return range(bisect_left(numbers, first), bisect_left(numbers, last + 1))
