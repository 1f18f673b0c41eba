"""A column of numbers: its decimal mark, its unit and its exact type."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import cast

from echo_storage.tables.column import Column, Habits, RawColumn, Unsettled
from echo_storage.tables.notes import warning
from echo_storage.tables.numbers import Number, digits_of, is_fraction, scale_named
from echo_storage.tables.sheet import Cell, text_of

_MAX_DIGITS = 38  # Of a DECIMAL.
_MAX_SUMMED_DIGITS = 30  # Leaves room for the sum.
_MAX_PLACES = 10  # More come from a division or a measurement, and not from money.
_FLOAT_DIGITS = 17
_NOISE_PLACES = 4
_PLAIN_LINES = re.compile(r"(?:-?(?:0|[1-9]\d{0,14})(?:\.\d++)?\n)*+", re.ASCII)
_PROVES_POINT = re.compile(r"\.(?:\d\d?\n|\d{4})|\d{4}\.|^-?0\.", re.MULTILINE)


def plain_numbers(raw: RawColumn) -> Column | None:
    """The column, if each cell is a workbook's number or each is plain digits.

    Most columns are such. Each step here takes all cells at once, which is several times faster than a loop.
    """
    filled = tuple(cell for cell in raw.cells if cell != "") if "" in raw.cells else tuple(raw.cells)
    kinds = set(map(type, filled))
    if kinds == {float}:
        lines = "%.15g\n" * len(filled) % filled
    elif kinds == {str}:
        lines = "\n".join(cast(tuple[str], filled)) + "\n"
        if lines.count("\n") != len(filled) or ("." in lines and not _PROVES_POINT.search(lines)):
            return None
    else:
        return None
    if not _PLAIN_LINES.fullmatch(lines) or (places := _places(lines)) > _MAX_PLACES:
        return None
    if kinds == {str}:
        return Column(raw.name, _exact_type(places), cast(list[str], raw.cells))
    values = lines.split()
    if len(values) < len(raw.cells):
        remaining = iter(values)
        values = ["" if cell == "" else next(remaining) for cell in raw.cells]
    return Column(raw.name, _exact_type(places), values)


def written_numbers(raw: RawColumn, numbers: Mapping[Cell, Number], habits: Habits) -> Column:
    """The column, given the cells that are numbers, in the order of the rows. Raises `Unsettled`."""
    notes: list[str] = []
    _check_one_unit(raw, numbers)
    mark = _decimal_mark(raw, numbers, habits, notes)
    scale = _scale(raw, numbers, habits, notes)
    values = {cell: number.value(mark, counted_in=scale) for cell, number in numbers.items()}
    notes += _mixed_scales(raw, numbers, values)
    rewritten = next((cell for cell in values if isinstance(cell, str) and cell != values[cell]), None)
    if rewritten is not None:
        notes.append(f"{raw.title} was read as numbers: {raw.cell_named(rewritten)} is {values[rewritten]}.")
    return _exact(raw, values, notes)


def _check_one_unit(raw: RawColumn, numbers: Mapping[Cell, Number]) -> None:
    by_unit: dict[str, Cell] = {}
    for cell, number in numbers.items():
        if number.unit:
            by_unit.setdefault(number.unit, cell)
    if len(by_unit) > 1:
        first, second, *_ = map(raw.cell_named, by_unit.values())
        raise Unsettled(f"it mixes currencies or units, which cannot be added together: {first} and {second}")
    if "m" in by_unit and (bare := [cell for cell, number in numbers.items() if not number.unit]):
        raise Unsettled(
            f"{raw.cell_named(by_unit['m'])} may be metres or millions, and {raw.cell_named(bare[0])} has no unit"
        )


def _scale(raw: RawColumn, numbers: Mapping[Cell, Number], habits: Habits, notes: list[str]) -> str:
    """What the column counts in, such as 万, by its heading or else by the table's title."""
    scale = scale_named(f"{raw.name} {raw.unit}")
    if not scale and not habits.scale:
        return ""
    in_yuan = [cell for cell, number in numbers.items() if not number.scale and text_of(cell).endswith("元")]
    if scale and in_yuan:
        raise Unsettled(f"its heading counts in {scale}, but {raw.cell_named(in_yuan[0])} does not")
    if scale:
        return scale
    # A title speaks for only some of the columns, so it matters only where cells could be at odds.
    scaled = [cell for cell, number in numbers.items() if number.scale and not is_fraction(number.scale)]
    bare = [cell for cell, number in numbers.items() if not number.scale]
    if not scaled or not bare or in_yuan:
        return ""
    both = f"{raw.cell_named(scaled[0])} and {raw.cell_named(bare[0])}"
    notes.append(warning(f"{raw.title} has both {both}. All of it is counted in {habits.scale}, as the title says."))
    return habits.scale


def _decimal_mark(raw: RawColumn, numbers: Mapping[Cell, Number], habits: Habits, notes: list[str]) -> str:
    proofs: dict[str, Cell] = {}
    for cell, number in numbers.items():
        if number.mark:
            proofs.setdefault(number.mark, cell)
    doubtful = next((cell for cell, number in numbers.items() if number.is_ambiguous), None)
    if len(proofs) > 1:
        both = f"{raw.cell_named(proofs['.'])} has a decimal point and {raw.cell_named(proofs[','])} a decimal comma"
        if doubtful is not None:
            raise Unsettled(f"{both}, so {raw.cell_named(doubtful)} is ambiguous")
        notes.append(warning(f"In {raw.title}, {both}. Each was read its own way."))
    if proofs or doubtful is None:
        return next(iter(proofs), ".")

    number = numbers[doubtful]
    point, comma = (f"{Decimal(number.value(mark)).normalize():f}" for mark in ".,")
    doubt = f"{raw.cell_named(doubtful)} is ambiguous: it is {point} with a decimal point, {comma} with a decimal comma"
    if len(habits.marks) == 1:
        [mark] = habits.marks
        is_likely = mark == "." or habits.delimiter == ";"
    elif habits.is_eastern or number.unit in ("¥", "$", "£"):
        mark = "."
        is_likely = True
    elif habits.marks or habits.delimiter == ";" or number.unit == "€":
        raise Unsettled(f"{doubt}, and no other cell settles it")
    else:
        mark = "."
        is_likely = habits.delimiter == ","
    note = f"In {raw.title}, {doubt}. It was read as {point if mark == '.' else comma}, and the column likewise."
    notes.append(note if is_likely else warning(note))
    return mark


def _mixed_scales(raw: RawColumn, numbers: Mapping[Cell, Number], values: Mapping[Cell, str]) -> list[str]:
    """12% beside 15 may well mean 15%."""
    percent = next((cell for cell, number in numbers.items() if is_fraction(number.scale)), None)
    if percent is None:
        return []
    bare = {cell for cell, number in numbers.items() if not number.scale and abs(float(values[cell])) > 1}
    if not bare:
        return []
    return [
        warning(
            f"{raw.title} has percentages, such as {raw.cell_named(percent)}, and also plain numbers, "
            f"which were not divided by 100: {raw.cells_named(bare)}."
        )
    ]


def _exact(raw: RawColumn, values: Mapping[Cell, str], notes: list[str]) -> Column:
    """The column in a type that adds up exactly, if there is one."""
    places = _places("\n".join(values.values()))
    if places > _MAX_PLACES and (rounded := _without_noise(values)):
        values = rounded
        places = _places("\n".join(values.values()))
    longest = max(map(len, values.values()))
    if longest <= _FLOAT_DIGITS and places <= _MAX_PLACES:
        return raw.typed(_exact_type(places), values, notes)
    whole_digits = max(len(value.partition(".")[0]) for value in values.values())
    fits = whole_digits + places <= _MAX_SUMMED_DIGITS
    if fits and (places <= _MAX_PLACES or max(map(_significant_digits, values.values())) > _FLOAT_DIGITS):
        return raw.typed(f"DECIMAL({_MAX_DIGITS},{places})", values, notes)
    note = f"{raw.title} has too many digits for exact sums, so it is floating point."
    return raw.typed("DOUBLE", values, [*notes, note])


def _without_noise(values: Mapping[Cell, str]) -> dict[Cell, str] | None:
    """1234.56 - 1234.5 is saved as 0.0599999999999454. None if some long fraction is more than such noise."""
    noise = min(max(abs(float(value)) for value in values.values()) * 1e-9, 1e-7)
    rounded = dict(values)
    for cell, value in values.items():
        if len(value.partition(".")[2]) > _NOISE_PLACES:
            near = round(float(value), _NOISE_PLACES)
            if abs(near - float(value)) > noise or _significant_digits(value) > _FLOAT_DIGITS:
                return None
            rounded[cell] = digits_of(near)
    return rounded


def _exact_type(places: int) -> str:
    return f"DECIMAL({_MAX_DIGITS},{places})" if places else "BIGINT"


def _places(lines: str) -> int:
    """The most digits that follow a point."""
    places = 0
    while longer := re.search(rf"\.(\d{{{places + 1},}})", lines):
        places = len(longer[1])
    return places


def _significant_digits(value: str) -> int:
    return len(value.replace(".", "").strip("-0"))
