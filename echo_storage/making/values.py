"""What a cell holds and how it is shown: numbers as numbers, dates as dates, and all that is in doubt as text."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from echo_storage.tables.dates import ORDERS, Date, Order, read_date
from echo_storage.tables.numbers import Number, is_code, read_number

_EXCEL_DIGITS = 15
_CENTS = 2
_MAX_PLACES = 6  # More come from a division. They are kept, but not shown.
_FIRST_SAFE_DAY = date(1900, 3, 1)  # Excel has no earlier years, and takes 1900 for a leap year.
_AROUND_DIGITS = re.compile(r"(\D*)(\d(?:.*\d)?)(\D*)")
_SIGNS = str.maketrans("", "", "+-−–‐－＋()（）%％'.,")
_GROUPED = re.compile(r"\d[,.'’\s]\d{3}(?!\d)")
_DIGIT = re.compile(r"\d")

Value = str | bool | float | datetime | time | timedelta | None


class Cell(NamedTuple):
    value: Value
    number_format: str = "General"
    bold: bool = False
    struck: bool = False


def as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value)


def is_numeric(texts: Sequence[str]) -> bool:
    """Whether a column is mostly amounts, and so is set flush right."""
    filled = [text for text in texts if any(map(str.isalnum, text))]
    amounts = sum(1 for text in filled if read_number(text) and not is_code(text))
    return amounts > len(filled) / 2


def decimal_mark(texts: Iterable[str], *, expects_comma: bool) -> str:
    """A table's decimal mark. Where none is expected, `1,2` may be a list, so a comma needs better proof."""
    for text in texts:
        number = read_number(text) if "," in text else None
        if number and number.mark == "," and (expects_comma or "." in text or number.unit):
            return ","
    return "."


def cells_of_texts(column: Sequence[str], mark: str) -> list[Cell]:
    """A column as a person typed it. Each number is shown as it was written."""
    distinct = dict.fromkeys(column)
    has_codes = any(is_code(text.strip()) for text in distinct)
    cells = {}
    dates: dict[str, Date] = {}
    for text in distinct:
        bare = text.strip()
        is_one_of_the_codes = has_codes and bare.isdigit()
        cells[text] = Cell(bare, "@") if is_one_of_the_codes else _read(text, mark)
        may_be_date = isinstance(cells[text].value, str) and _DIGIT.search(bare)
        if may_be_date and (day := read_date(bare)) and not day.has_offset:
            dates[text] = day
    orders = _possible_orders(dates.values())
    for text, day in dates.items():
        moments = {day.readings[order] for order in (ORDERS if day.is_certain else orders)}
        if len(moments) == 1:
            [moment] = moments
            cells[text] = _moment(moment, has_time=":" in text or moment.time() != time.min)
    return [cells[text] for text in column]


def _possible_orders(dates: Collection[Date]) -> list[Order]:
    """15/01/2024 settles what 01/02/2024 means in the same column."""
    return [order for order in ORDERS if all(order in day.readings for day in dates)]


def cells_of_values(column: Sequence[object]) -> list[Cell]:
    """A column of typed values. Its numbers are shown with the same places, and its text stays text."""
    fractions = (Decimal(str(value)) for value in column if isinstance(value, float | Decimal))
    places = max((_places_to_show(fraction) for fraction in fractions if fraction.is_finite()), default=None)
    # Whole numbers may be years or ids, so they get no separators.
    number_format = "0" if places is None else _digits_format(places, is_grouped=True)
    return [_typed(value, number_format) for value in column]


def _typed(value: object, number_format: str) -> Cell:
    match value:
        case None | bool():
            return Cell(value)
        case float() if math.isfinite(value):
            return Cell(value, number_format)
        case int() | Decimal() if _fits_excel(Decimal(value)):
            return Cell(float(value), number_format)
        case datetime():
            return _moment(value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value, has_time=True)
        case date():
            return _moment(datetime.combine(value, time.min), has_time=False)
        case time() if value.tzinfo is None:
            return Cell(value, "hh:mm:ss")
        case timedelta() if value >= timedelta(0):
            return Cell(value, "[h]:mm:ss")
    return Cell(as_text(value), "@")


def _read(text: str, mark: str) -> Cell:
    bare = text.strip()
    if not bare:
        return Cell(None)
    if not _DIGIT.search(bare):
        return Cell(text, "@")
    if bare.startswith("'") and bare[1:].isdigit():  # As one types a code into Excel.
        return Cell(bare[1:], "@")
    number = None if is_code(bare) else read_number(bare)
    if number and _is_plain_amount(number, mark):
        amount = Decimal(number.value(mark))
        if _fits_excel(amount):
            return Cell(float(amount), _format_as_written(bare, amount, number))
    return Cell(text, "@")


def _is_plain_amount(number: Number, mark: str) -> bool:
    """`12万` may or may not repeat its heading's unit, and `4G` or `$5m` is not what it seems."""
    has_doubtful_comma = number.mark == "," and mark != ","
    return number.scale in ("", "%") and not number.unit.islower() and not has_doubtful_comma


def _fits_excel(amount: Decimal) -> bool:
    """Whether Excel's 15 digits hold it to the cent."""
    return amount.is_finite() and amount.adjusted() + 1 + min(_places(amount), _CENTS) <= _EXCEL_DIGITS


def _moment(moment: datetime, *, has_time: bool) -> Cell:
    if moment.date() < _FIRST_SAFE_DAY:
        return Cell(str(moment if has_time else moment.date()), "@")
    return Cell(moment, "yyyy-mm-dd hh:mm:ss" if has_time else "yyyy-mm-dd")


def _format_as_written(text: str, amount: Decimal, number: Number) -> str:
    parts = _AROUND_DIGITS.fullmatch(text)
    assert parts
    before, digits, after = parts.groups()
    is_percent = number.scale == "%"
    places = _places(amount)
    if is_percent:
        places -= 2
    whole = digits[:-places] if places > 0 else digits
    shown = _digits_format(places, is_grouped=_GROUPED.search(whole) is not None)
    if is_percent:
        shown += "%"
    shown = _literal(before) + shown + _literal(after)
    if "+" in before:
        return f"+{shown};-{shown}"
    if "(" in before:
        return f"{shown};({shown})"
    return shown


def _literal(affix: str) -> str:
    """A currency or a unit, as a part of a format. The reader of numbers lets through none with a quotation mark."""
    words = affix.translate(_SIGNS)
    return f'"{words}"' if words.strip() else ""


def _digits_format(places: int, *, is_grouped: bool) -> str:
    whole = "#,##0" if is_grouped else "0"
    return f"{whole}.{'0' * min(places, _EXCEL_DIGITS)}" if places > 0 else whole


def _places(amount: Decimal) -> int:
    return max(-int(amount.as_tuple().exponent), 0)


def _places_to_show(amount: Decimal) -> int:
    places = _places(amount)
    if places <= _MAX_PLACES or not amount:
        return min(places, _MAX_PLACES)
    return max(_CENTS, _CENTS - amount.adjusted())  # Three digits of a small number.
