"""Tables whose cells may be merged, as rows in which every cell keeps its column."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from echo_storage.text.documents import marks
from echo_storage.text.documents.flow.runs import flattened
from echo_storage.text.documents.model import Block, Row

MOST_COLUMNS = 64  # That one cell may span. Word's tables have at most 63.
_DEEPEST_TABLE = 32
_MOST_REPEATED = 200  # Characters of a merged cell that the rows below it repeat.
_EDGE_SLACK = 30  # In twentieths of a point. Edges as close as this are one.
_NUMBER = re.compile(r"\W*\d[\d\W]*[万亿千百]*元?\W*")


class Cell(NamedTuple):
    """A merge downwards is told either by the first cell's `height`, or by a cell below that `joins_above`."""

    text: str
    width: int = 1
    height: int = 1
    joins_above: bool = False


class CellShape(NamedTuple):
    """Tables in doc and RTF have no columns: each row says where its cells end."""

    right_edge: int = 0
    joins_above: bool = False


class _EdgedCell(NamedTuple):
    cell: Cell
    right_edge: int


class _Above(NamedTuple):
    cell: Cell
    last_row: int


def rows(table: Iterable[Iterable[Cell]]) -> Iterator[Row]:
    above: dict[int, _Above] = {}
    for number, cells in enumerate(table):
        texts: list[str] = []
        for cell in cells:
            _add_covered(texts, above, number)
            column = len(texts)
            if cell.joins_above and column in above and not cell.text.strip():
                texts += _spread(_continued(above[column].cell.text), cell.width)
            else:
                above[column] = _Above(cell, number + cell.height - 1)
                texts += _spread(cell.text, cell.width)
        _add_covered(texts, above, number)
        yield Row(tuple(texts))


def _add_covered(texts: list[str], above: dict[int, _Above], row: int) -> None:
    while (covering := above.get(len(texts))) and covering.last_row >= row:
        texts += _spread(_continued(covering.cell.text), covering.cell.width)


def _spread(text: str, width: int) -> list[str]:
    return [text] + [""] * (min(width, MOST_COLUMNS) - 1)


def _continued(text: str) -> str:
    if not text.strip():
        return ""
    return marks.merged() if len(text) > _MOST_REPEATED or _NUMBER.fullmatch(text) else marks.merged(text)


def _rows_by_edges(table: Sequence[Sequence[_EdgedCell]]) -> Iterator[Row]:
    edges: list[int] = []
    for edge in sorted({each.right_edge for row in table for each in row}):
        if not edges or edge - edges[-1] > _EDGE_SLACK:
            edges.append(edge)
    return rows(_with_widths(row, edges) for row in table)


def _with_widths(row: Sequence[_EdgedCell], edges: list[int]) -> Iterator[Cell]:
    column = 0
    for cell, right_edge in row:
        width = max(bisect.bisect_right(edges, right_edge) - column, 1)
        column += width
        yield cell._replace(width=width)


@dataclass
class _OpenTable:
    rows: list[list[_EdgedCell]] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)  # Of the cell that is being read.


class NestedTables:
    """Gathers the blocks of doc and RTF, where a paragraph only says how many tables are around it."""

    def __init__(self) -> None:
        self._open = [_OpenTable()]  # The first stands for the text around all tables.

    def add(self, blocks: Iterable[Block], depth: int) -> None:
        self._at(depth).blocks += blocks

    def end_cell(self, depth: int) -> None:
        table = self._at(max(depth, 1))
        table.cells.append(flattened(table.blocks))
        table.blocks = []

    def end_row(self, depth: int, shapes: Sequence[CellShape]) -> None:
        table = self._at(max(depth, 1))
        padded = itertools.chain(shapes, itertools.repeat(CellShape(max(shapes, default=CellShape()).right_edge)))
        cells = zip(table.cells, padded, strict=False)
        table.rows.append([_EdgedCell(Cell(text, joins_above=at.joins_above), at.right_edge) for text, at in cells])
        table.cells = []

    def finish(self) -> list[Block]:
        return self._at(0).blocks

    def _at(self, depth: int) -> _OpenTable:
        depth = min(max(depth, 0), _DEEPEST_TABLE)
        while len(self._open) > depth + 1:
            if self._open[-1].cells:
                self.end_row(len(self._open) - 1, ())
            closed = self._open.pop()
            self._open[-1].blocks += (*_rows_by_edges(closed.rows), *closed.blocks)
        while len(self._open) <= depth:
            self._open.append(_OpenTable())
        return self._open[depth]
