"""The rows among a table's data that are not data: notes, and the headings of sections."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from echo_storage.tables import vocabulary
from echo_storage.tables.dates import read_date
from echo_storage.tables.numbers import read_number
from echo_storage.tables.regions import Region
from echo_storage.tables.rows import Rows, is_value
from echo_storage.tables.sheet import text_of

_LONGEST_LABEL = 24  # In bytes.
_FOOTER_ROWS = 5
_COLUMN_NUMBER = re.compile(r"\((\d{1,2})\)")
_COLUMN_NUMBER_LABELS = ("栏次", "栏号", "列次", "欄次")


class Asides(NamedTuple):
    notes: set[int]
    sections: Mapping[int, str]


def find_asides(rows: Rows, region: Region) -> Asides:
    body = region.body
    used = rows.used_from(region.header.rows.start) | rows.used_from(body.start)
    numeric = rows.value_columns(body.start)
    repeats = set(region.repeats)
    suspects = {*(row for row in body if row in rows.unusual), *body[-_FOOTER_ROWS:]}
    suspects -= repeats | rows.merged_down
    notes = {row for row in suspects if _is_note(rows, row, body, len(used))}
    if body and _numbers_the_columns(rows, body.start):
        notes.add(body.start)
    if len(used) < 2:
        return Asides(notes, {})

    lone = sorted(row for row in suspects - notes if rows.is_lone(row) and _is_label(rows, row, numeric))
    not_data = {*lone, *notes, *repeats}
    last_data = next((row for row in reversed(body) if row not in not_data), body.start - 1)
    has_sections = len(lone) > 1 and lone[0] == body.start and lone[1] > body.start + 1 and lone[1] < last_data
    sections = {}
    for row in lone:
        is_set_apart = row in rows.after_blank or row - 1 in notes or (row > body.start and rows.is_total(row - 1))
        is_no_label = row in rows.merged_across or rows.filled(row)[0] in numeric
        if row > last_data:
            if is_set_apart or is_no_label or _is_long(rows, row):
                notes.add(row)
        elif has_sections or is_no_label or row + 1 in repeats or (is_set_apart and len(used) > 2):
            sections[row] = rows.first_text(row)
        elif _is_long(rows, row):
            notes.add(row)
    return Asides(notes, sections)


def _numbers_the_columns(rows: Rows, row: int) -> bool:
    """Official forms have a row such as `栏次, 1, 2` or `(1), (2), (3)` below the header."""
    texts = [vocabulary.plain(text) for text in rows.texts(row)]
    if texts[0] in _COLUMN_NUMBER_LABELS:
        return True
    numbers = [int(found[1]) for found in map(_COLUMN_NUMBER.fullmatch, texts) if found]
    return len(numbers) >= max(len(texts) - 1, 3) and numbers == list(range(1, len(numbers) + 1))


def _is_note(rows: Rows, row: int, body: range, width: int) -> bool:
    first = rows.first_text(row)
    if vocabulary.mentions_total(first) and not rows.is_note(row):
        return False
    if not rows.has_values(row):
        is_sparse = len(rows.filled(row)) < width or width == 1
        return rows.is_note(row) or (is_sparse and row in rows.after_blank and "：" in first)
    # A row with values is data, unless it is a footer such as `Printed on, 2024-01-31` or `Rows:, 25`.
    is_footer = row in body[-_FOOTER_ROWS:] and row != body.start
    if is_footer and first.endswith((":", "：")):
        return not rows.first_text(body.start).endswith((":", "："))
    if is_footer and rows.is_note(row) and ":" in vocabulary.plain(first):
        has_captions = any(text.endswith((":", "：")) for text in rows.texts(row))
        if has_captions or row in rows.after_blank or rows.is_total(row - 1):
            return True
    has_amount = any(read_number(text) for text in rows.texts(row)[1:])
    pairs = zip(rows.sheet.row(row), rows.sheet.row(body.start), strict=True)
    has_date_for_number = any(read_date(text_of(cell)) and read_number(text_of(top)) for cell, top in pairs)
    is_full = len(rows.filled(row)) == width > 2
    is_dated_footer = is_footer and has_date_for_number and not is_value(first) and not is_full
    return not has_amount and (rows.is_note(row) or is_dated_footer)


def _is_label(rows: Rows, row: int, numeric: set[int]) -> bool:
    """Whether a row's only cell is words, and not a value or a stand-in for one."""
    text = rows.first_text(row)
    return not rows.has_values(row) and (vocabulary.is_word(text) or rows.filled(row)[0] not in numeric)


def _is_long(rows: Rows, row: int) -> bool:
    """Whether a lone cell is far longer than the labels around it."""
    [column] = rows.filled(row)
    around = [*range(max(row - 10, 0), row), *range(row + 1, min(row + 10, rows.count))]
    labels = [text_of(rows.sheet.columns[column][near]) for near in around if rows.has_values(near)]
    longest = max((len(label.encode()) for label in labels), default=0)
    return len(rows.first_text(row).encode()) > max(_LONGEST_LABEL, 2 * longest)
