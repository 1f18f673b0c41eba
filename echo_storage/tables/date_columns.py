"""A column of dates: whether the day, the month or the year comes first."""

from collections.abc import Mapping
from datetime import time

from echo_storage.tables.column import Column, Habits, RawColumn, Unsettled
from echo_storage.tables.dates import ORDERS, Date, Order
from echo_storage.tables.sheet import Cell, text_of


def dates_column(raw: RawColumn, dates: Mapping[Cell, Date], habits: Habits) -> Column:
    """The column, given the cells that are dates, in the order of the rows. Raises `Unsettled`."""
    order = _order(raw, {cell: date for cell, date in dates.items() if not date.is_certain}, habits)
    moments = {cell: date.readings[order] for cell, date in dates.items()}
    if any(moment.time() != time.min for moment in moments.values()):
        type_ = "TIMESTAMP"
        values = {cell: moment.isoformat(" ") for cell, moment in moments.items()}
    else:
        type_ = "DATE"
        values = {cell: moment.date().isoformat() for cell, moment in moments.items()}
    notes = []
    respelled = next((cell for cell in values if not values[cell].startswith(text_of(cell)[:10])), None)
    if respelled is not None:
        notes.append(f"{raw.title} was read as dates: {raw.cell_named(respelled)} is {values[respelled]}.")
    if any(date.has_offset for date in dates.values()):
        notes.append(f"The times in {raw.title} that name a zone were moved to UTC.")
    return raw.typed(type_, values, notes)


def _order(raw: RawColumn, doubtful: Mapping[Cell, Date], habits: Habits) -> Order:
    possible = list(ORDERS)
    decisive: Cell = ""
    for cell, date in doubtful.items():
        left = [order for order in possible if order in date.readings]
        if not left:
            raise Unsettled(
                f"{raw.cell_named(decisive)} and {raw.cell_named(cell)} have day and month in different orders"
            )
        if left != possible:
            decisive = cell
        possible = left
    if len(possible) > 1 and "year" in possible and not habits.is_eastern:
        possible.remove("year")
    if "day" in possible and "year" not in possible and all(date.is_dotted for date in doubtful.values()):
        return "day"  # No country writes the month first with dots.
    for cell, date in doubtful.items():
        days = dict.fromkeys(date.readings[order].date().isoformat() for order in possible)
        if len(days) > 1:
            raise Unsettled(
                f"{raw.cell_named(cell)} is ambiguous: it could be {' or '.join(days)}, and no other cell settles "
                f"which is the day and which the month. If you know, use strptime({raw.title}, '%d/%m/%Y') or the like"
            )
    return possible[0]
