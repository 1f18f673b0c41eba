"""xlsx, xlsb, xls and ods, through calamine."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from typing import IO, Any

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from echo_storage.text.documents import tables
from echo_storage.text.documents.formats import ENCRYPTED, Refusal
from echo_storage.text.documents.sheet_xml import GAP, prepared


def read(source: IO[bytes]) -> Iterator[str]:
    try:
        book = CalamineWorkbook.from_filelike(prepared(source))
    except PasswordError:
        raise Refusal(ENCRYPTED) from None
    for each in book.sheets_metadata:
        yield f"## Sheet: {tables.inline(each.name)}" + " (hidden)" * (each.visible != SheetVisibleEnum.Visible)
        if each.typ == SheetTypeEnum.WorkSheet:
            yield from _rows(book.get_sheet_by_name(each.name))


def _rows(sheet: CalamineSheet) -> Iterator[str]:
    """Runs of empty rows are named and not shown, so that every row's number can still be told."""
    if sheet.start is None:
        return
    margin, number, last = "\t" * sheet.start[1], 0, 0
    for cells in sheet.iter_rows():
        number += 1
        # Written out for the two commonest kinds, since this is where the time goes.
        line = tables.row(
            [
                cell
                if type(cell) is str
                else repr(cell).removesuffix(".0")
                if type(cell) is float
                else _SHOWN[type(cell)](cell)
                for cell in cells
            ]
        )
        if line.startswith(GAP):
            number += int(line.removeprefix(GAP)) - 1
        elif line:
            if number - last > 2:
                yield f"[Rows {last + 1}-{number - 1} are empty]"
            elif number - last == 2:
                yield ""
            yield margin + line
            last = number


def _duration(value: timedelta) -> str:
    minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
    return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


_SHOWN: dict[type, Callable[[Any], str]] = {
    int: str,
    bool: lambda value: str(value).upper(),
    date: date.isoformat,
    time: time.isoformat,
    datetime: datetime.isoformat,
    timedelta: _duration,
}
