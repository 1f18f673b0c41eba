"""xlsx, xlsb, xls and ods, through calamine."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from typing import IO, Any

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from echo_storage.text.documents import tables
from echo_storage.text.documents.formats import ENCRYPTED, Refusal
from echo_storage.text.documents.model import Block, Heading, Paragraph
from echo_storage.text.documents.sheet_xml import GAP, prepared


def read(source: IO[bytes]) -> Iterator[Block]:
    try:
        book = CalamineWorkbook.from_filelike(prepared(source))
    except PasswordError:
        raise Refusal(ENCRYPTED) from None
    for each in book.sheets_metadata:
        yield Heading(each.name, kind="sheet", hidden=each.visible != SheetVisibleEnum.Visible)
        if each.typ == SheetTypeEnum.WorkSheet:
            yield from map(Paragraph, _rows(book.get_sheet_by_name(each.name)))


def _rows(sheet: CalamineSheet) -> Iterator[str]:
    """Runs of empty rows are named and not shown, so that every row's number can still be told."""
    if sheet.start is None:
        return
    _, first_column = sheet.start
    margin = "\t" * first_column
    number = 0
    last_shown = 0
    for cells in sheet.iter_rows():
        number += 1
        line = tables.row(_texts(cells))
        if line.startswith(GAP):
            number += int(line.removeprefix(GAP)) - 1
        elif line:
            empty_rows = number - last_shown - 1
            if empty_rows > 1:
                yield f"[Rows {last_shown + 1}-{number - 1} are empty]"
            elif empty_rows == 1:
                yield ""
            yield margin + line
            last_shown = number


def _texts(cells: Iterable[Any]) -> list[str]:
    texts = []
    for cell in cells:
        # Written out for the two commonest kinds, since this is where the time goes.
        if type(cell) is str:
            texts.append(cell)
        elif type(cell) is float:
            texts.append(repr(cell).removesuffix(".0"))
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
