"""Merged cells among the data. A merged label counts for each of its rows, and a merged number once."""

from collections.abc import Sequence

from echo_storage.tables import vocabulary
from echo_storage.tables.numbers import is_code, read_number
from echo_storage.tables.sheet import Cell, Sheet, text_of


def unmerged(sheet: Sheet, body: range, names: Sequence[str]) -> tuple[list[list[Cell]], list[str]]:
    """Every column's cells in the rows of `body`, and notes on what was done with merged ones."""
    columns = [list(cells[body.start : body.stop]) for cells in sheet.columns]
    notes: dict[bool, str] = {}
    for merge in sheet.merges:
        rows = sheet.rows_of(merge)
        spanned = sheet.columns_of(merge)
        if not rows or not spanned or rows.start not in body or len(rows) * len(spanned) == 1:
            continue
        cell = sheet.columns[spanned.start][rows.start]
        if cell == "":
            continue
        inside = range(rows.start - body.start, min(rows.stop, body.stop) - body.start)
        for column in spanned:  # Some programs keep what was in the covered cells.
            columns[column][inside.start : inside.stop] = [""] * len(inside)
        is_label = _is_label(cell, names, spanned.start)
        for row in inside if is_label else inside[:1]:
            columns[spanned.start][row] = cell
        address = sheet.address(rows.start, spanned.start)
        if not is_label:
            notes.setdefault(is_label, f"A merged number, such as {address}, counts once, in its first row.")
        elif len(inside) > 1:
            notes.setdefault(is_label, f"A merged label, such as {address}, counts for each of its rows.")
    return columns, list(notes.values())


def _is_label(cell: Cell, names: Sequence[str], column: int) -> bool:
    text = text_of(cell)
    if isinstance(cell, str) and (is_code(text) or not read_number(text)):
        return True
    return vocabulary.names_key(names[column]) or vocabulary.names_date(names[column])
