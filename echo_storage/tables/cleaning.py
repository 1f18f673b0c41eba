"""From a sheet as people keep it to clean tables, with notes on all that was left out or reinterpreted."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

from echo_storage.tables import doubts, vocabulary
from echo_storage.tables.asides import Asides, find_asides
from echo_storage.tables.beside import side_by_side
from echo_storage.tables.column import TEXT, Column, RawColumn
from echo_storage.tables.headers import name_columns
from echo_storage.tables.inference import habits_of, read_column
from echo_storage.tables.merges import unmerged
from echo_storage.tables.notes import identifier, quote, rows_named, some, warning
from echo_storage.tables.numbers import read_number
from echo_storage.tables.ragged import check_fields
from echo_storage.tables.regions import Region, find_regions
from echo_storage.tables.rows import Rows
from echo_storage.tables.sheet import Sheet, letter_of
from echo_storage.tables.totals import find_totals


class Table(NamedTuple):
    place: str  # Such as A3:D20.
    title: str
    columns: Sequence[Column]
    notes: Sequence[str]


def tables_of(sheet: Sheet) -> Iterator[Table]:
    for part in side_by_side(sheet):
        rows = Rows(part)
        for region in find_regions(rows):
            if table := _clean(rows, region):
                yield table
            else:
                yield from filter(None, (_clean(rows, each) for each in region.parts()))


def _clean(rows: Rows, region: Region) -> Table | None:
    """The table, or None if the region turns out to be several."""
    sheet = rows.sheet
    names, units, header_notes = name_columns(rows, region.header)
    asides = find_asides(rows, region)
    cells, merge_notes = unmerged(sheet, region.body, names)
    unique = _unique([name or f"column_{sheet.letter(column)}" for column, name in enumerate(names)])
    numbers = sheet.row_numbers[region.body.start : region.body.stop]
    columns = [RawColumn(unique[at], sheet.letter(at), cells[at], numbers, units[at]) for at in range(len(names))]

    left_out = {*region.repeats, *asides.notes, *asides.sections}
    body = [row for row in region.body if row not in left_out] if left_out else region.body
    columns = _without(columns, {row - region.body.start for row in left_out})
    used = [at for at, raw in enumerate(columns) if names[at] or raw.cells.count("") < len(raw.cells)] or [0]
    check_fields(sheet, region.header.rows, body)
    columns = [columns[at] for at in used]

    titles = " ".join(text for row in region.titles for text in rows.texts(row))
    habits = habits_of(columns, sheet.delimiter, titles)
    totals = find_totals(columns, _boundaries(rows, body), lambda number: _formulas(sheet, number), habits)
    if region.breaks and not any(
        summed and body[summed.start] < region.breaks[0].title_row and body[summed[-1]] >= region.breaks[-1].title_row
        for summed in totals.rows.values()
    ):
        return None
    if totals.rows:
        columns = _without(columns, totals.rows)
        body = [row for at, row in enumerate(body) if at not in totals.rows]

    typed = [read_column(raw, habits) for raw in columns]
    column_numbers = [sheet.column_numbers[at] for at in used]
    notes = [
        *doubts.on_outline(typed, columns[0].row_numbers),
        *doubts.on_mixed_currencies(sheet, typed, column_numbers, columns[0].row_numbers),
        *totals.notes,
        *_on_header(rows, region),
        *header_notes,
        *_on_left_out(rows, region, asides),
        *merge_notes,
        *_on_marked(sheet, columns, column_numbers),
        *_on_empty_labels(typed),
    ]
    if len(asides.sections) > 1:
        typed.append(_section_column(asides.sections, body, [column.name for column in typed]))
        notes.append(f"The added column {identifier(typed[-1].name)} has the heading that each row is under.")
    place = f"{sheet.address(region.header.rows.start, used[0])}:{sheet.address(region.stop - 1, used[-1])}"
    title = rows.first_text(region.titles[-1]) if region.titles else ""
    return Table(place, title, typed, notes)


def _without(columns: list[RawColumn], rows: Collection[int]) -> list[RawColumn]:
    if not rows:
        return columns
    kept = [row not in rows for row in range(len(columns[0].cells))]
    numbers = list(compress(columns[0].row_numbers, kept))
    return [raw._replace(cells=list(compress(raw.cells, kept)), row_numbers=numbers) for raw in columns]


def _unique(names: Sequence[str]) -> list[str]:
    """SQL does not tell `Amount` from `amount`."""
    taken: set[str] = set()
    unique = []
    for name in names:
        candidate = name
        copy = 1
        while candidate.lower() in taken:
            copy += 1
            candidate = f"{name}_{copy}"
        taken.add(candidate.lower())
        unique.append(candidate)
    return unique


def _boundaries(rows: Rows, body: Sequence[int]) -> set[int]:
    if isinstance(body, range):
        return {row - body.start for row in rows.after_blank if row in body[1:]}
    return {at for at, (above, row) in enumerate(pairwise(body), 1) if row - above > 1 or row in rows.after_blank}


def _formulas(sheet: Sheet, row_number: int) -> dict[str, str]:
    formulas = sheet.formulas_in(row_number)
    return {letter_of(number): formula for number, formula in formulas.items() if number in sheet.column_numbers}


def _section_column(sections: Mapping[int, str], body: Sequence[int], names: Sequence[str]) -> Column:
    starts = sorted(sections)
    headings = ["", *(sections[row] for row in starts)]
    values = [headings[bisect_left(starts, row)] for row in body]
    return Column(_unique([*names, "section"])[-1], TEXT, values)


def _on_header(rows: Rows, region: Region) -> Iterator[str]:
    header = region.header.rows
    numbers = rows.sheet.row_numbers
    if not header:
        note = "No header was found, so every row is data, and the columns go by their letters."
        if region.body and rows.has_values(region.body.start):
            note = warning(f"{note} If row {numbers[region.body.start]} is a header, leave it out of sums.")
        yield note
    elif len(header) == 1 and rows.has_values(header.start) and rows.periods(header.start) < 2:
        yield warning(f"Row {numbers[header.start]} was taken as the header, though it has a number or a date.")
    elif len(header) > 1 or numbers[header.start] > 1:
        yield f"The header is in {rows_named(numbers[row] for row in header)}."


def _on_left_out(rows: Rows, region: Region, asides: Asides) -> Iterator[str]:
    numbers = rows.sheet.row_numbers

    def quoted(chosen: Collection[int]) -> str:
        first = sorted(chosen)[:20]
        return some([f"row {numbers[row]} ({quote(' '.join(rows.texts(row)))})" for row in first], len(chosen))

    if region.titles:
        yield f"Left out as titles: {quoted(region.titles)}."
    if asides.notes or asides.sections:
        yield f"Left out as notes or headings: {quoted({*asides.notes, *asides.sections})}."
    signed = [row for row in asides.notes if rows.is_note(row) and any(map(read_number, rows.texts(row)))]
    if signed:
        yield warning(f"These notes have numbers, which are not counted: {quoted(signed)}.")
    if region.repeats:
        note = f"Left out as repeats of the header or a title: {rows_named(numbers[row] for row in region.repeats)}."
        if region.breaks or any(row in rows.after_blank for row in region.repeats):
            note = warning(f"{note} The rows above and below are counted as one table, though they may be two tables.")
        yield note
    if gaps := [row for row in region.body[1:] if row in rows.after_blank]:
        yield f"Empty rows were skipped, the first of them row {numbers[gaps[0] - 1] + 1}."


def _on_marked(sheet: Sheet, columns: Sequence[RawColumn], column_numbers: Sequence[int]) -> Iterator[str]:
    numbers = columns[0].row_numbers
    if sheet.text_boxes:
        yield f"Besides its cells, the sheet says: {some([quote(text) for text in sheet.text_boxes])}."
    if sheet.hidden_rows and (hidden := [number for number in numbers if number in sheet.hidden_rows]):
        yield f"Rows that are hidden or filtered out in the sheet are counted: {rows_named(hidden)}."
    if sheet.struck_rows and (struck := [number for number in numbers if number in sheet.struck_rows]):
        yield warning(f"Rows with cells that are struck out are counted: {rows_named(struck)}.")
    pairs = zip(columns, column_numbers, strict=True)
    if hidden_columns := [raw.title for raw, number in pairs if number in sheet.hidden_columns]:
        yield f"Columns that are hidden in the sheet are included: {some(hidden_columns)}."


def _on_empty_labels(columns: Sequence[Column]) -> Iterator[str]:
    """Merged labels come out of a CSV file as empty cells, which cannot be told from missing ones."""
    first = columns[0]
    empty = first.values.count("")
    if empty and first.type == TEXT and first.values[0] and not vocabulary.names_key(first.name):
        name = identifier(first.name)
        yield warning(
            f"{name} is empty, and so null, in {empty:,} of the rows. If that means the same as above, fill it in with "
            f"last_value({name} IGNORE NULLS) OVER (ROWS UNBOUNDED PRECEDING)."
        )
