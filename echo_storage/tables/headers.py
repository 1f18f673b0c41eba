"""Where a table's header is, and what it calls the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from echo_storage.tables import vocabulary
from echo_storage.tables.notes import quote, some
from echo_storage.tables.numbers import is_unit
from echo_storage.tables.rows import Rows, is_value
from echo_storage.tables.sheet import text_of

_MAX_ROWS = 4
_LONGEST_NAME = 200
_LABEL_AND_COLON = re.compile(r"[^:：]{1,24}[:：].*", re.DOTALL)
_BRACKETED = re.compile(r"[(\[].*[)\]]|[-=:]+")


class Header(NamedTuple):
    rows: range  # Empty if the table has no header. Its end is the first row of the body.
    has_units: bool = False  # In its last row.


class Names(NamedTuple):
    names: Sequence[str]  # For every column of the sheet. Empty where the header has none.
    units: Sequence[str]
    notes: Sequence[str]


def find_header(rows: Rows, start: int) -> Header | None:
    """The header of the first table from `start` on, below any titles."""
    for row in range(start, rows.count):
        if _is_title(rows, row):
            continue
        if rows.has_values(row) and not _heads_columns(rows, row):
            return Header(range(row, row))
        first = row
        while first > start and row - first < _MAX_ROWS - 1 and _names_groups(rows, first - 1):
            first -= 1
        last = row
        while last - first < _MAX_ROWS - 1 and _continues(rows, last + 1):
            last += 1
        if _gives_units(rows, last + 1):
            return Header(range(first, last + 2), has_units=True)
        return Header(range(first, last + 1))
    return None


def name_columns(rows: Rows, header: Header) -> Names:
    """Each column goes by its lowest heading. If that names two of them, the headings above are put before it."""
    sheet = rows.sheet
    nothing = [""] * len(sheet.columns)
    levels = list(header.rows)
    units = _headings(rows, levels.pop()) if header.has_units else nothing
    if not levels:
        return Names(nothing, units, [])
    spread = [_spread(rows, upper, lower) for upper, lower in pairwise(levels)]
    paths = [list(dict.fromkeys(filter(None, path))) for path in zip(*spread, _headings(rows, levels[-1]), strict=True)]
    names = [path[-1] if path else "" for path in paths]
    notes = []
    if any(count > 1 for name, count in Counter(names).items() if name):
        names = ["_".join(path) for path in paths]
    elif grouped := [quote(" > ".join(path)) for path in paths if len(path) > 1]:
        notes.append(f"Columns go by their lowest heading: {some(grouped)}.")
    pairs = zip(names, units, strict=True)
    if given := [f"{quote(unit)} for {quote(name)}" for name, unit in pairs if not vocabulary.is_missing(unit)]:
        notes.append(f"The header gives units: {some(given)}.")
    return Names(names, units, notes)


def _is_title(rows: Rows, row: int) -> bool:
    filled = rows.filled(row)
    below = rows.used_from(row + 1)
    if len(filled) == 1:
        return not _starts_narrow_table(rows, row, below)
    texts = rows.texts(row)
    if rows.has_values(row):
        return rows.is_note(row) or any(text.endswith((":", "：")) for text in texts)
    covers_half = 2 * len(filled) > len(below)
    if rows.is_note(row) or any(map(_LABEL_AND_COLON.fullmatch, texts)):
        if rows.has_values(row + 1):
            return not covers_half
        return rows.is_note(row) or row + 1 in rows.after_blank or not below <= set(filled)
    return not covers_half and not rows.has_values(row + 1)


def _starts_narrow_table(rows: Rows, row: int, below: set[int]) -> bool:
    """Whether a row with one cell is more than a title."""
    [column] = rows.filled(row)
    values_follow = rows.has_values(row + 1) and row + 1 not in rows.after_blank
    if len(below) > 1:
        # A table of two columns whose first has no name, as pandas writes an index.
        return values_follow and len(below) == 2 and column == max(below) and not rows.has_values(row)
    if rows.is_note(row):
        return False
    if len(rows.sheet.columns) > 1:
        return values_follow and rows.has_values(row + 2) and not rows.has_values(row)
    if row + 1 == rows.count or rows.has_values(row + 1) or not vocabulary.is_word(rows.first_text(row + 1)):
        return True
    values_follow_later = any(
        rows.has_values(later) and rows.has_values(later + 1) for later in rows.block(row + 1)[:4]
    )
    return row + 1 not in rows.after_blank and not values_follow_later


def _heads_columns(rows: Rows, row: int) -> bool:
    """Whether a first row that has values is a header all the same, as `Region, 2023, 2024` is."""
    if row + 1 == rows.count:
        return False
    if rows.periods(row) and not rows.periods(row + 1):
        return True
    return rows.has_values(row + 1) and bool(rows.words_in(row, rows.value_columns(row + 1)))


def _names_groups(rows: Rows, row: int) -> bool:
    """Whether a sparse row above a header belongs to it."""
    if row + 1 in rows.after_blank or any(map(_LABEL_AND_COLON.fullmatch, rows.texts(row))) or rows.is_note(row):
        return False
    if not rows.is_lone(row):
        return True
    below = rows.texts(row + 1)
    return rows.filled(row)[0] > min(rows.used_from(row + 1)) and len(set(below)) < len(below)


def _continues(rows: Rows, row: int) -> bool:
    """Whether a row is a lower level of the header that ends above it."""
    if row == rows.count or row in rows.after_blank or _gives_units(rows, row):
        return False
    if row in rows.merged_down:
        return True
    if rows.is_lone(row):
        return False
    above = rows.texts(row - 1)
    repeats_groups = any(left == right for left, right in pairwise(above))
    has_groups = repeats_groups or bool(set(rows.filled(row)) - set(rows.filled(row - 1)))
    if rows.has_values(row):
        is_spanned = repeats_groups or any(
            is_value(cells[row]) and cells[row - 1] == "" and column > rows.filled(row - 1)[0]
            for column, cells in enumerate(rows.sheet.columns)
        )
        return is_spanned and rows.periods(row) > 1 and not rows.periods(row + 1)
    numeric = rows.value_columns(row + 1)
    words = rows.words_in(row, numeric)
    if has_groups:
        return bool(words) or row - 1 in rows.merged_across
    return len(set(words)) > 1 and len(words) == len(numeric)


def _gives_units(rows: Rows, row: int) -> bool:
    if row == rows.count or rows.has_values(row) or not rows.has_values(row + 1):
        return False
    texts = [vocabulary.plain(text) for text in rows.texts(row)]
    if all(_BRACKETED.fullmatch(text) or is_unit(text) for text in texts):
        return not rows.is_lone(row) or set(rows.filled(row)) <= rows.value_columns(row + 1)
    return texts[0] in ("unit", "units", "单位") and len(texts) > 1 and all(map(is_unit, texts[1:]))


def _headings(rows: Rows, row: int) -> list[str]:
    texts = [vocabulary.tidy(text_of(cell)).replace("\0", "")[:_LONGEST_NAME] for cell in rows.sheet.row(row)]
    return [text.removesuffix(" 00:00:00") for text in texts]


def _spread(rows: Rows, row: int, lower_row: int) -> list[str]:
    """An upper row's headings, each over all the columns that it spans."""
    sheet = rows.sheet
    headings = _headings(rows, row)
    if row in rows.merged_across:
        for merge in sheet.merges:
            if merge.first_row == sheet.row_numbers[row] and (columns := sheet.columns_of(merge)):
                headings[columns.start : columns.stop] = [headings[columns.start]] * len(columns)
        return headings
    lower = _headings(rows, lower_row)
    for column in range(1, len(headings)):
        if not headings[column] and lower[column] and lower[column - 1]:
            headings[column] = headings[column - 1]
    return headings
