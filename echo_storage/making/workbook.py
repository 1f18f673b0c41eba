"""Sheets as an Excel file, with a header that stays in view, fitted columns, and pages that print."""

import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import xlsxwriter
from xlsxwriter.image import Image

from echo_storage.making import limits
from echo_storage.making.look import ACCENT, CHINESE_FONT, LATIN_FONT, MUTED, RULE, WHITE, is_wide, width_of
from echo_storage.making.pictures import Pictures, placeholder
from echo_storage.making.sheets import Sheet
from echo_storage.making.values import Cell

_NOT_IN_NAMES = re.compile(r"[\[\]:*?/\\\x00-\x1f\ufffe\uffff]")
_MAX_NAME_UNITS = 31  # Of UTF-16.
_RESERVED_NAME = "history"

# Widths are in Latin letters.
_MIN_WIDTH = 9
_MAX_WIDTH = 60
_PADDING = 4
_FILTER_BUTTON = 2
_UPRIGHT_PAGE_WIDTH = 90
_ROW_POINTS = 20
_LINE_POINTS = 16
_MAX_ROW_POINTS = 409
_HEADER_POINTS = 24
_A4 = 9
_PICTURE_INCHES = (6.0, 4.5)
_POINTS_PER_INCH = 72


def write(sheets: Sequence[Sheet], pictures: Pictures) -> bytes:
    is_chinese = any(is_wide(letter) for sheet in sheets for letter in "".join([sheet.name, *sheet.header]))
    font = {"font_name": CHINESE_FONT if is_chinese else LATIN_FONT, "font_size": 10}
    output = io.BytesIO()
    # In memory, since its other ways leave the user's data in named temporary files.
    book = xlsxwriter.Workbook(output, {"in_memory": True, "default_format_properties": {"font_name": LATIN_FONT}})
    formats = _Formats(book, font)
    for sheet, name in zip(sheets, _names(sheet.name for sheet in sheets), strict=True):
        _SheetWriter(book.add_worksheet(name), formats).write(sheet, pictures)
    book.close()
    return output.getvalue()


def _names(wanted: Iterable[str]) -> Iterator[str]:
    """Names that Excel accepts: short, without some signs, and each different whatever the case."""
    taken = {_RESERVED_NAME}
    for position, text in enumerate(wanted, start=1):
        base = _NOT_IN_NAMES.sub("-", text).strip("' ") or f"Sheet{position}"
        for number in itertools.count(1):
            ending = f" ({number})" if number > 1 else ""
            kept = base.encode("utf-16-le")[: 2 * (_MAX_NAME_UNITS - len(ending))]
            name = kept.decode("utf-16-le", errors="ignore").rstrip("' ") + ending
            if name.casefold() not in taken:
                break
        taken.add(name.casefold())
        yield name


class _Formats:
    def __init__(self, book: Any, font: dict[str, Any]) -> None:
        self._book = book
        self._font = font | {"valign": "vcenter"}
        self._of_cells: dict[tuple[object, ...], Any] = {}
        self.title = book.add_format(self._font | {"bold": True, "font_size": 14, "font_color": f"#{ACCENT}"})
        self.note = book.add_format(self._font | {"font_color": f"#{MUTED}", "num_format": "@"})
        header = {"bold": True, "font_color": f"#{WHITE}", "bg_color": f"#{ACCENT}", "align": "center"}
        self.header = self._bordered(header | {"text_wrap": True, "num_format": "@"})

    def of(self, cell: Cell, *, wraps: bool) -> Any:
        key = (cell.number_format, cell.bold, cell.struck, wraps)
        if key not in self._of_cells:
            is_text = cell.number_format == "@"
            place = {"align": "left" if is_text else "right", "indent": 1, "text_wrap": wraps}
            style = {"num_format": cell.number_format, "bold": cell.bold, "font_strikeout": cell.struck}
            self._of_cells[key] = self._bordered(place | style)
        return self._of_cells[key]

    def _bordered(self, properties: dict[str, Any]) -> Any:
        return self._book.add_format(self._font | {"border": 1, "border_color": f"#{RULE}"} | properties)


class _SheetWriter:
    def __init__(self, worksheet: Any, formats: _Formats) -> None:
        self._sheet = worksheet
        self._formats = formats
        self._row = 0
        self._lines: dict[int, int] = {}  # Of each row whose text wraps.

    def write(self, sheet: Sheet, pictures: Pictures) -> None:
        self._sheet.set_paper(_A4)
        self._sheet.fit_to_pages(1, 0)
        self._sheet.set_header("&C&A")  # The sheet's name.
        self._sheet.set_footer("&C&P / &N")
        self._sheet.hide_gridlines(2)
        self._sheet.set_default_row(_ROW_POINTS)
        for title in sheet.titles:
            self._sheet.set_row(self._row, _HEADER_POINTS)
            self._add_line(title, self._formats.title)
        if sheet.header:
            self._add_table(sheet.header, sheet.columns)
            self._row += 1
        for note in sheet.notes:
            self._add_line(note, self._formats.note)
        for span in sheet.pictures:
            self._add_picture(pictures, span.picture or "", span.text)

    def _add_table(self, header: Sequence[str], columns: Sequence[Sequence[Cell]]) -> None:
        top = self._row
        bottom = top + len(columns[0])
        page_width = 0
        for index, (heading, cells) in enumerate(zip(header, columns, strict=True)):
            widest = max(map(_width, set(cells)), default=0)
            width = min(max(widest + _PADDING, width_of(heading) + _PADDING + _FILTER_BUTTON, _MIN_WIDTH), _MAX_WIDTH)
            page_width += width
            self._sheet.set_column(index, index, width)
            self._put_text(top, index, heading, self._formats.header)
            for row, cell in enumerate(cells, start=top + 1):
                self._put(row, index, cell)
        self._lines[top] = max(map(_count_lines, header))
        for row, lines in self._lines.items():  # Not every viewer fits a row to its text by itself.
            self._sheet.set_row(row, min(_HEADER_POINTS + _LINE_POINTS * (lines - 1), _MAX_ROW_POINTS))
        self._sheet.freeze_panes(top + 1, 0)
        self._sheet.repeat_rows(top)
        self._sheet.autofilter(top, 0, bottom, len(header) - 1)
        self._sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        if page_width > _UPRIGHT_PAGE_WIDTH:
            self._sheet.set_landscape()
        self._row = bottom + 1

    def _add_line(self, text: str, cell_format: Any) -> None:
        self._put_text(self._row, 0, text, cell_format)
        self._row += 1

    def _add_picture(self, pictures: Pictures, address: str, description: str) -> None:
        picture = pictures.get(address)
        if picture is None:
            self._add_line(placeholder(description), self._formats.note)
            return
        self._row += 1
        image = Image(io.BytesIO(picture.data))
        width, height = picture.inches(*_PICTURE_INCHES)
        scale = {"x_scale": width * image.x_dpi / picture.width, "y_scale": height * image.y_dpi / picture.height}
        self._sheet.insert_image(self._row, 0, image, scale | {"description": _NOT_IN_NAMES.sub(" ", description)})
        self._row += math.ceil(height * _POINTS_PER_INCH / _ROW_POINTS)

    def _put(self, row: int, column: int, cell: Cell) -> None:
        value = cell.value
        if isinstance(value, str):
            lines = _count_lines(value)
            if lines > self._lines.get(row, 1):
                self._lines[row] = lines
            self._put_text(row, column, value, self._formats.of(cell, wraps=lines > 1))
        else:
            self._sheet.write(row, column, value, self._formats.of(cell, wraps=False))

    def _put_text(self, row: int, column: int, text: str, cell_format: Any) -> None:
        """Never by `write`, which makes a formula of `=1+1` and a link of an address."""
        limits.CELL_CHARS.check(len(text))
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup.
            self._sheet.write_rich_string(row, column, "<", "r", text.removeprefix("<r"), cell_format)
        elif text:
            self._sheet.write_string(row, column, text, cell_format)
        else:
            self._sheet.write_blank(row, column, None, cell_format)


def _count_lines(text: str) -> int:
    """How many it takes in the widest of columns."""
    room = _MAX_WIDTH - _PADDING
    if 2 * len(text) <= room:  # Most cells, which need no measuring.
        return text.count("\n") + 1
    return sum(max(math.ceil(width_of(line) / room), 1) for line in text.split("\n"))


def _width(cell: Cell) -> int:
    """At least the room that it takes as shown. In less, Excel shows a number as ####."""
    if isinstance(cell.value, str):
        return width_of(cell.value[: 20 * _MAX_WIDTH])
    shown = width_of(cell.number_format.rpartition(";")[2].replace('"', "").replace("#,##", ""))
    if isinstance(cell.value, float):
        whole = cell.value * 100 if "%" in cell.number_format else cell.value
        shown += len(f"{whole:,.0f}")
    return shown
