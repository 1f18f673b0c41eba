"""xlsx, xlsb, xls and ods: each sheet's rows, with what its values alone would not tell."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from typing import IO, Any

from echo_storage.text.documents import marks, number_formats
from echo_storage.text.documents.model import Block, Heading, Mark, Row
from echo_storage.text.documents.sheet_facts import CellStyle, Range, SheetFacts
from echo_storage.text.documents.sheets import Sheet, sheets_of

_HIDDEN_ROW = "[hidden row] "
_MERGED_LABEL = 60  # No more characters than this are repeated in each row.


def read(source: IO[bytes]) -> Iterator[Block]:
    for sheet in sheets_of(source):
        yield Heading(sheet.name, kind="sheet", hidden=sheet.hidden)
        yield from sheet.facts.before
        yield from _rows(sheet)
        yield from sheet.facts.after


def _rows(sheet: Sheet) -> Iterator[Block]:
    """Runs of empty rows are named and not shown, so that every row's number can still be told."""
    facts = sheet.facts
    merges = _Merges(facts.merged)
    annotated = facts.comments.keys() | facts.links.keys()
    last_shown = 0
    for number, values in _with_rows(sheet.rows(), annotated | facts.texts.keys(), facts):
        cells = _texts(values)
        if not any(cells) and number not in annotated:
            continue
        if number in facts.styles:
            _mark_styles(cells, values, facts.styles[number])
        if number in annotated:
            _annotate(cells, number, facts)
        if facts.merged:
            merges.mark(cells, values, number)
        if facts.hidden_columns:
            _mark_hidden_columns(cells, facts.hidden_columns)
        if number in facts.hidden_rows:
            cells[0] = _HIDDEN_ROW + cells[0]
        empty_rows = number - last_shown - 1
        if empty_rows > 1:
            yield Mark(f"[Rows {last_shown + 1}-{number - 1} are empty]")
        elif empty_rows == 1:
            yield Row([""])
        yield Row(cells)
        last_shown = number


def _with_rows(
    rows: Iterator[tuple[int, list[Any]]], wanted: set[int], facts: SheetFacts
) -> Iterator[tuple[int, list[Any]]]:
    """The rows, and in their places those of the wanted ones in which calamine sees no cell."""

    def made_up(number: int) -> tuple[int, list[Any]]:
        texts = facts.texts.get(number, {})
        return number, [texts.get(column, "") for column in range(max(texts, default=0) + 1)]

    waiting = sorted(wanted, reverse=True)
    for number, values in rows:
        while waiting and waiting[-1] <= number:
            if (earlier := waiting.pop()) < number:
                yield made_up(earlier)
        yield number, values
    yield from map(made_up, reversed(waiting))


def _mark_styles(cells: list[str], values: list[Any], styles: dict[int, CellStyle]) -> None:
    for column, (struck, number_format) in styles.items():
        if column >= len(cells):
            continue
        value = values[column]
        if number_format:
            if type(value) is float or type(value) is int:
                cells[column] = number_formats.shown(value, number_format, cells[column])
            if number_format == number_formats.BLANK:
                cells[column] = marks.hidden(cells[column])
        if struck:
            cells[column] = marks.struck(cells[column])


def _annotate(cells: list[str], number: int, facts: SheetFacts) -> None:
    links = facts.links.get(number, {})
    comments = facts.comments.get(number, {})
    cells += [""] * (max([*links, *comments]) + 1 - len(cells))
    for column, address in links.items():
        if not (cells[column].startswith("=") and address in cells[column]):
            cells[column] = marks.link(cells[column], address).lstrip()
    for column, comment in comments.items():
        cells[column] = f"{cells[column]} {comment}".lstrip()


def _mark_hidden_columns(cells: list[str], hidden: set[int]) -> None:
    for column, text in enumerate(cells):
        if text and column in hidden:
            cells[column] = marks.hidden(text)


class _Merges:
    """Follows the merged ranges down a sheet."""

    def __init__(self, ranges: Iterable[Range]) -> None:
        self._waiting = sorted(ranges, reverse=True)
        self._open: dict[int, tuple[Range, str]] = {}  # By first column, each with the mark for its lower rows.

    def mark(self, cells: list[str], values: list[Any], number: int) -> None:
        while self._waiting and self._waiting[-1].first_row <= number:
            merged = self._waiting.pop()
            column = merged.first_column
            if merged.first_row == number and column < len(values) and values[column] != "":
                self._open[column] = merged, _merged_mark(values[column], cells[column])
        if not self._open:
            return
        for column, (merged, mark) in list(self._open.items()):
            if number > merged.last_row:
                del self._open[column]
                continue
            # Some programs keep the values of the cells that a merged one covers.
            for covered in range(column, min(merged.last_column + 1, len(cells))):
                if cells[covered] and (number, covered) != (merged.first_row, column):
                    cells[covered] = marks.hidden(cells[covered])
            if number > merged.first_row and column < len(cells):
                cells[column] = f"{mark} {cells[column]}".rstrip()


def _merged_mark(value: object, text: str) -> str:
    if type(value) in (float, int):
        return marks.merged()
    return marks.merged(text[:_MERGED_LABEL] + "…" if len(text) > _MERGED_LABEL else text)


def _texts(cells: Iterable[Any]) -> list[str]:
    texts = []
    for cell in cells:
        # Written out for the two commonest kinds, since this is where the time goes.
        if type(cell) is str:
            texts.append(cell)
        elif type(cell) is float:
            text = repr(cell).removesuffix(".0")
            texts.append(text if len(text) <= 16 else number_formats.plain(cell))
        else:
            texts.append(_SHOWN[type(cell)](cell))
    return texts


def _duration(value: timedelta) -> str:
    minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
    sign = "-" if value.days < 0 else ""
    return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


_SHOWN: dict[type, Callable[[Any], str]] = {
    int: str,
    bool: lambda value: str(value).upper(),
    date: date.isoformat,
    time: time.isoformat,
    datetime: datetime.isoformat,
    timedelta: _duration,
}
