"""A workbook's sheets, with what their formatting says about their cells."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import zip_longest
from typing import IO, Any

from echo_storage.tables.numbers import read_number
from echo_storage.tables.sheet import Cell, Sheet, compacted
from echo_storage.text.documents import number_formats
from echo_storage.text.documents.model import Mark
from echo_storage.text.documents.sheets import sheets_of

_PADDED_WITH_ZEROS = re.compile(r"0{2,}")


def read_workbook(source: IO[bytes]) -> Iterator[Sheet]:
    for sheet in sheets_of(source):
        row_numbers = []
        rows = []
        for number, row in sheet.rows():
            row_numbers.append(number)
            rows.append(row)
        facts = sheet.facts
        struck_rows = set()
        currencies: defaultdict[int, dict[int, str]] = defaultdict(dict)
        for number, row in zip(row_numbers, rows, strict=True) if facts.styles else ():
            for column, style in facts.styles.get(number, {}).items():
                if column >= len(row) or row[column] == "":
                    continue
                if style.struck:
                    struck_rows.add(number)
                if currency := _currency_shown(style.number_format):
                    currencies[column][number] = currency
                if _PADDED_WITH_ZEROS.fullmatch(style.number_format) and _is_whole(row[column]):
                    row[column] = number_formats.shown(row[column], style.number_format)
        columns = [_cells(values) for values in zip_longest(*rows, fillvalue="")]
        del rows
        yield compacted(
            Sheet(
                name=sheet.name,
                columns=columns,
                row_numbers=row_numbers,
                column_numbers=range(len(columns)),
                merges=facts.merged,
                hidden=sheet.hidden,
                hidden_rows=facts.hidden_rows,
                hidden_columns=facts.hidden_columns,
                struck_rows=struck_rows,
                currencies=currencies,
                text_boxes=[block.text for block in facts.before if isinstance(block, Mark)],
                formulas_in=facts.formulas_in,
            )
        )


@functools.lru_cache(maxsize=256)
def _currency_shown(number_format: str) -> str:
    number = read_number(number_formats.shown(1.0, number_format))
    return number.unit if number else ""


def _is_whole(value: object) -> bool:
    return isinstance(value, int | float) and float(value).is_integer()


def _cells(values: Sequence[Any]) -> Sequence[Cell]:
    """The common kinds of column are spared a loop in Python."""
    kinds = set(map(type, values))
    if kinds == {float}:
        return values
    if kinds == {str}:
        return list(map(str.strip, values))
    if bool in kinds:  # As a key, True is the same as 1.
        return [_cell(value) for value in values]
    changed = {value: cell for value in set(values) if type(value) is not float and (cell := _cell(value)) is not value}
    return list(map(changed.get, values, values)) if changed else values


def _cell(value: Any) -> Cell:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return float(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        sign = "-" if value.days < 0 else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
