"""Warnings about clean tables whose plain sums may still mean nothing."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from echo_storage.tables import vocabulary
from echo_storage.tables.column import TEXT, Column
from echo_storage.tables.notes import identifier, quote, rows_named, some, warning
from echo_storage.tables.sheet import Sheet

_FEWEST_PARTS = 3  # Two numbers often add up to a third by chance.


def on_mixed_currencies(
    sheet: Sheet, columns: Sequence[Column], column_numbers: Sequence[int], row_numbers: Sequence[int]
) -> Iterator[str]:
    for column, number in zip(columns, column_numbers, strict=True):
        name = identifier(column.name)
        by_row = sheet.currencies.get(number, {})
        if by_row and len(shown := {by_row[row] for row in row_numbers if row in by_row}) > 1:
            units = some([quote(unit) for unit in sorted(shown)])
            yield warning(f"The cells of {name} are formatted in several currencies or units, which sums mix: {units}.")
        if vocabulary.names_currency(column.name) and len(set(column.values) - {""}) > 1:
            yield warning(f"The rows differ in {name}, so add up amounts only for each of its values.")


def on_outline(columns: Sequence[Column], row_numbers: Sequence[int]) -> Iterator[str]:
    """A pivot table has each group's sum above its rows, and only indents those. Such a row is all that names them."""
    if not any(column.type == TEXT for column in columns):
        return
    for column in columns:
        if column.is_numeric and not vocabulary.names_key(column.name) and (heads := _group_heads(column.values)):
            yield warning(
                f"In {identifier(column.name)}, each of these is the sum of the rows below it, up to the next: "
                f"{rows_named(row_numbers[row] for row in heads)}. If they are subtotals, a sum of all rows counts "
                "everything twice. Add up only them, or only the others."
            )
            return


def _group_heads(values: Sequence[str]) -> list[int]:
    """The rows that sum up those that follow, if all rows but a last total are in such groups."""
    heads: list[int] = []
    remaining = Decimal()
    for row, value in enumerate(values):
        amount = Decimal(value or 0)
        if remaining:
            remaining -= amount
        elif amount:
            heads.append(row)
            remaining = amount
        if remaining < 0:
            return []
    if remaining and heads[-1] == len(values) - 1 and remaining == sum(Decimal(values[row]) for row in heads[:-1]):
        heads.pop()
    elif remaining:
        return []
    parts = sum(map(bool, values)) - len(heads)
    return heads if parts >= _FEWEST_PARTS and parts > len(heads) else []
