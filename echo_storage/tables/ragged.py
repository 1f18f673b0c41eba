"""Lines of a CSV file whose cells have slipped out of their columns."""

import re
from collections.abc import Sequence

from echo_storage.tables.notes import quote
from echo_storage.tables.sheet import Sheet, text_of
from echo_storage.text.documents.formats import Refusal

_SPLIT_NUMBER = re.compile(r"(?:^|,)[^\w,]{0,2}\d{1,3},\d{3}(?:\.\d+)?(?:,|$)")


def check_fields(sheet: Sheet, header: range, body: Sequence[int]) -> None:
    """Refuse a line with more cells than the header. `East,1,200` would otherwise count as 1."""
    if not sheet.field_counts or not header:
        return
    counts = [sheet.field_counts.get(sheet.row_numbers[row]) for row in header]
    if None in counts:
        return  # The header is as long as any line.
    width = max(filter(None, counts))
    beyond = [column for column, number in enumerate(sheet.column_numbers) if number >= width]
    longer = [row for row in body if sheet.field_counts.get(sheet.row_numbers[row], width + 1) > width]
    for row in longer:
        is_overfull = any(sheet.columns[column][row] != "" for column in beyond)
        if not is_overfull and len(longer) == len(body):
            continue  # Each line ends in a separator.
        line = sheet.delimiter.join(map(text_of, sheet.row(row)))
        if is_overfull or _SPLIT_NUMBER.search(line):
            raise Refusal(
                f"has more cells in row {sheet.row_numbers[row]} than the {width} of its header: {quote(line)}. "
                f"A cell with {sheet.delimiter!r} in it must be in double quotes. Correct that row."
            )
