"""A table's column, before and after it is given a type."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice, repeat
from typing import NamedTuple

from echo_storage.tables.notes import identifier, quote, some
from echo_storage.tables.sheet import Cell, text_of

TEXT = "VARCHAR"


class Column(NamedTuple):
    name: str
    type: str  # As DuckDB names it.
    values: Sequence[str]  # As DuckDB reads them. An empty one is null.
    notes: Sequence[str] = ()
    why_text: str = ""  # If it looks like numbers or dates, and still is text.

    @property
    def is_numeric(self) -> bool:
        return self.type.startswith(("BIGINT", "DECIMAL", "DOUBLE"))


class RawColumn(NamedTuple):
    name: str
    letter: str
    cells: Sequence[Cell]
    row_numbers: Sequence[int]
    unit: str = ""  # From a row of units below the header.

    @property
    def title(self) -> str:
        """Its name, as notes show it."""
        return identifier(self.name)

    def cell_named(self, cell: Cell) -> str:
        """Where this first occurs, such as `B7 '1,200'`."""
        return self._named(self.cells.index(cell))

    def cells_named(self, wanted: Collection[Cell]) -> str:
        rows = [row for row, cell in enumerate(self.cells) if cell in wanted]
        return some([self._named(row) for row in islice(rows, 20)], len(rows))

    def typed(self, type_: str, values: Mapping[Cell, str], notes: Sequence[str] = ()) -> Column:
        """The column with each cell replaced by its value. A cell without one is null."""
        return Column(self.name, type_, list(map(values.get, self.cells, repeat(""))), notes)

    def _named(self, row: int) -> str:
        return f"{self.letter}{self.row_numbers[row]} {quote(text_of(self.cells[row]))}"


class Unsettled(Exception):
    """Why a column cannot be read as numbers or dates without a guess."""


class Habits(NamedTuple):
    """What the rest of a table tells of how its author writes."""

    delimiter: str = ""
    marks: Collection[str] = ()  # The decimal marks that other cells prove.
    is_eastern: bool = False  # Chinese or Japanese, where the mark is a point and the year comes first.
    scale: str = ""  # Such as the 万 of a title that says 单位：万元.
