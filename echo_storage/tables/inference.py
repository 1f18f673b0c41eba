"""Whether a column holds numbers, dates or text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import cast

from echo_storage.tables import vocabulary
from echo_storage.tables.column import TEXT, Column, Habits, RawColumn, Unsettled
from echo_storage.tables.date_columns import dates_column
from echo_storage.tables.dates import Date, is_clock, read_date, read_number_as_date
from echo_storage.tables.notes import warning
from echo_storage.tables.number_columns import plain_numbers, written_numbers
from echo_storage.tables.numbers import Number, digits_of, is_code, read_number, scale_named
from echo_storage.tables.rows import is_value
from echo_storage.tables.sheet import Cell, text_of

_SAMPLE = 200
_ROUNDED_BY_SPREADSHEETS = 1e15
_LETTERED_CODE = re.compile(r"[A-Za-z]+[-_]?\d[\w-]*|\d+[-_][\w-]+", re.ASCII)
_EASTERN = re.compile(f"[{vocabulary.CHINESE_OR_JAPANESE}]")
_WITH_CENTS = re.compile(r",\d\d(?!\d)|\.\d{3},")


def habits_of(columns: Sequence[RawColumn], delimiter: str, titles: str) -> Habits:
    texts = {cell for raw in columns for cell in _sample(raw.cells) if isinstance(cell, str)}
    marks = set()
    for text in filter(is_value, texts):
        number = read_number(text)
        mark = number.mark if number else ""
        # Where semicolons do not hint at decimal commas, 1,2 is as likely a list.
        if mark == "." or (mark == "," and (delimiter == ";" or _WITH_CENTS.search(text))):
            marks.add(mark)
    is_eastern = any(_EASTERN.search(raw.name) for raw in columns)
    return Habits(delimiter, marks, is_eastern, scale_named(titles))


def read_column(raw: RawColumn, habits: Habits) -> Column:
    if all(cell == "" for cell in raw.cells):
        return raw.typed(_type_when_empty(raw), {})
    try:
        return _typed(raw, habits) or _text(raw)
    except Unsettled as cause:
        why = f"{raw.title} was left as text, because {cause}."
        return _text(raw)._replace(notes=[warning(why)], why_text=why)


def _type_when_empty(raw: RawColumn) -> str:
    """The type of an empty column, so that the sum of an empty 金额 is null and not an error."""
    return "BIGINT" if vocabulary.names_measure(raw.name) else TEXT


def _typed(raw: RawColumn, habits: Habits) -> Column | None:
    sample = [cell for cell in _sample(raw.cells) if not _says_nothing(cell)]
    if sample and all(text_of(cell).lower() in ("true", "false") for cell in sample):
        return _booleans(raw)
    if len(sample) > 5 * sum(map(is_value, sample)) and not vocabulary.names_measure(raw.name):
        return None
    may_be_dates = vocabulary.names_date(raw.name) and all(map(_as_date, filter(is_value, sample)))
    if not may_be_dates and (column := plain_numbers(raw)):
        return column
    if column := _codes(raw, sample):
        return column

    counts = Counter(raw.cells)
    del counts[""]
    dates = _read_dates(counts, with_numbers=may_be_dates)
    if _outnumber(dates, counts):
        return _with_strays(raw, dates_column(raw, dates, habits), dates, counts, "dates")
    clocks: dict[Cell, str] = {cell: cell for cell in counts if isinstance(cell, str) and is_clock(cell)}
    if _outnumber(clocks, counts):
        return _with_strays(raw, _clocks(raw, clocks), clocks, counts, "times")
    return _numbers(raw, counts, habits)


def _numbers(raw: RawColumn, counts: Mapping[Cell, int], habits: Habits) -> Column | None:
    if column := _codes(raw, counts):
        return column
    if _has_rounded_ids(raw, counts):
        raise Unsettled("it has ids that were saved as numbers, of which a spreadsheet keeps only 15 digits")
    numbers = {cell: number for cell in counts if (number := _as_number(cell))}
    words = {cell for cell in counts if cell not in numbers and not _says_nothing(cell)}
    is_measure = vocabulary.names_measure(raw.name)
    if not numbers:
        return None if words else _without_values(raw, counts)
    are_codes = vocabulary.names_key(raw.name) or all(_is_lettered_code(text_of(cell)) for cell in words)
    has_few_words = _outnumber(numbers, counts) or (is_measure and not any(map(vocabulary.is_word, words)))
    if not has_few_words or (words and are_codes and not is_measure):
        why = f"{raw.title} is text, since these cells are not numbers: {raw.cells_named(words)}."
        return _text(raw)._replace(why_text=why)
    return _with_strays(raw, written_numbers(raw, numbers, habits), numbers, counts, "numbers")


def _codes(raw: RawColumn, cells: Iterable[Cell]) -> Column | None:
    """The column as text, if any of these cells is an id or a code."""
    code = next((cell for cell in cells if isinstance(cell, str) and is_code(cell)), None)
    if code is None:
        return None
    return _text(raw)._replace(why_text=f"{raw.title} is text, since {raw.cell_named(code)} is an id or a code.")


def _is_lettered_code(text: str) -> bool:
    return _LETTERED_CODE.fullmatch(text) is not None and read_date(text) is None


def _without_values(raw: RawColumn, distinct: Collection[Cell]) -> Column | None:
    failed = {cell for cell in distinct if vocabulary.is_failed(text_of(cell))}
    if failed:
        raise Unsettled(
            f"it has only errors, or formulas that were never calculated: {raw.cells_named(failed)}. "
            "Calculate it in the query, or ask for the file saved by a spreadsheet"
        )
    return None


def _with_strays(raw: RawColumn, column: Column, read: Collection[Cell], distinct: Iterable[Cell], kind: str) -> Column:
    """The column with notes on the cells that it could not read."""
    unread = {cell for cell in distinct if cell not in read}
    missing = {cell for cell in unread if vocabulary.is_missing(text_of(cell))}
    notes = list(column.notes)
    if strays := unread - missing:
        note = f"These cells of {raw.title} are not {kind}, so they are null: {raw.cells_named(strays)}."
        if any(text_of(cell).startswith("=") for cell in strays):
            note += " The file has no result for a formula that was never calculated."
        notes.append(warning(note))
    if missing:
        notes.append(f"These cells of {raw.title} were read as null: {raw.cells_named(missing)}.")
    return column._replace(notes=notes)


def _text(raw: RawColumn) -> Column:
    if float not in set(map(type, raw.cells)):
        return Column(raw.name, TEXT, cast(Sequence[str], raw.cells))
    return Column(raw.name, TEXT, [cell if isinstance(cell, str) else digits_of(cell) for cell in raw.cells])


def _booleans(raw: RawColumn) -> Column | None:
    values = {cell: text_of(cell).lower() for cell in set(raw.cells) if not vocabulary.is_missing(text_of(cell))}
    return raw.typed("BOOLEAN", values) if set(values.values()) <= {"true", "false"} else None


def _clocks(raw: RawColumn, clocks: Mapping[Cell, str]) -> Column:
    are_times_of_day = all(not text.startswith("-") and int(text.partition(":")[0]) < 24 for text in clocks.values())
    type_ = "TIME" if are_times_of_day and not vocabulary.names_duration(raw.name) else "INTERVAL"
    short = next((text for text in clocks.values() if text.count(":") == 1), None)
    notes = []
    if short and type_ == "INTERVAL":
        notes.append(f"In {raw.title}, {raw.cell_named(short)} was read as hours and minutes.")
    values = {cell: text + ":00" if text.count(":") == 1 else text for cell, text in clocks.items()}
    return raw.typed(type_, values, notes)


def _read_dates(counts: Mapping[Cell, int], *, with_numbers: bool) -> dict[Cell, Date]:
    sample = _sample(list(counts))
    if not with_numbers and not any(isinstance(cell, str) and read_date(cell) for cell in sample):
        return {}
    spelled: dict[Cell, Date] = {cell: date for cell in counts if isinstance(cell, str) and (date := read_date(cell))}
    if not with_numbers and 2 * sum(counts[cell] for cell in spelled) <= sum(counts.values()):
        return spelled
    # Among dates, a number such as 45322 is one that has lost its format.
    return {cell: date for cell in counts if (date := spelled.get(cell) or _as_date(cell))}


def _as_date(cell: Cell) -> Date | None:
    return read_date(text_of(cell)) or read_number_as_date(text_of(cell))


def _as_number(cell: Cell) -> Number | None:
    if isinstance(cell, str):
        return read_number(cell)
    digits = digits_of(cell)
    return Number(digits, digits)


def _has_rounded_ids(raw: RawColumn, distinct: Collection[Cell]) -> bool:
    first = next(cell for cell in raw.cells if cell != "")
    if not isinstance(first, float) or first < _ROUNDED_BY_SPREADSHEETS or vocabulary.names_measure(raw.name):
        return False
    return all(cell < 1e20 for cell in distinct if isinstance(cell, float))


def _outnumber(read: Collection[Cell], counts: Mapping[Cell, int]) -> bool:
    """Whether at least half of the cells that say anything were read."""
    if not read:
        return False
    others = sum(count for cell, count in counts.items() if cell not in read and not _says_nothing(cell))
    return sum(counts[cell] for cell in read) >= others


def _says_nothing(cell: Cell) -> bool:
    return isinstance(cell, str) and (vocabulary.is_missing(cell) or vocabulary.is_failed(cell))


def _sample(cells: Sequence[Cell]) -> list[Cell]:
    """Some of the cells that are filled, from all over the column."""
    spread = [cell for cell in cells[:: len(cells) // _SAMPLE + 1] if cell != ""]
    if len(spread) >= _SAMPLE // 4 or len(cells) < _SAMPLE:
        return spread
    filled = [cell for cell in cells if cell != ""]
    return filled[:: len(filled) // _SAMPLE + 1]
