"""What a sheet says besides its values. Rows are counted from 1 and columns from 0."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import attrs

from echo_storage.text.documents.model import Block

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
_RANGE = re.compile(r"\$?([A-Z]{1,3})\$?(\d{1,7})(?::\$?([A-Z]{1,3})\$?(\d{1,7}))?")

Formulas = Mapping[int, Mapping[int, str]]


class Range(NamedTuple):
    first_row: int
    first_column: int
    last_row: int
    last_column: int


class CellStyle(NamedTuple):
    struck: bool = False
    number_format: str = ""  # As `number_formats.telling` gives it.


PLAIN = CellStyle()


@attrs.define
class SheetFacts:
    merged: list[Range] = attrs.Factory(list)
    hidden_rows: set[int] = attrs.Factory(set)
    hidden_columns: set[int] = attrs.Factory(set)
    # These go by row and then by column.
    styles: dict[int, dict[int, CellStyle]] = attrs.Factory(dict)  # Of the cells that are not `PLAIN`.
    texts: dict[int, dict[int, str]] = attrs.Factory(dict)  # Values that calamine gets wrong.
    links: dict[int, dict[int, str]] = attrs.Factory(dict)
    comments: dict[int, dict[int, str]] = attrs.Factory(dict)  # As marks.
    # What floats over the cells. Text boxes go before the rows, since they often say how to read them.
    before: list[Block] = attrs.Factory(list)
    after: list[Block] = attrs.Factory(list)
    read_formulas: Callable[[], Formulas] = dict
    _formulas: Formulas | None = None

    def formulas_in(self, row: int) -> Mapping[int, str]:
        """A row's formulas by column. One that is filled in from another cell is empty text."""
        if self._formulas is None:
            self._formulas = self.read_formulas()
        return self._formulas.get(row, {})

    def add_comment(self, row: int, column: int, mark: str) -> None:
        in_row = self.comments.setdefault(row, {})
        in_row[column] = f"{in_row.get(column, '')} {mark}".lstrip()


@functools.cache
def column_of(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1


@functools.cache
def letters_of(column: int) -> bytes:
    before, last = divmod(column, 26)
    return (letters_of(before - 1) if before else b"") + bytes([ord("A") + last])


def range_of(reference: str) -> Range | None:
    """The cells that `B2` or `B2:C9` stands for."""
    found = _RANGE.fullmatch(reference)
    if found is None:
        return None
    left, top, right, bottom = found.groups()
    return Range(int(top), column_of(left.encode()), int(bottom or top), column_of((right or left).encode()))
