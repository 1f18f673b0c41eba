"""The facts of an xls workbook's sheets, through xlrd."""

import io
import itertools
import struct
from collections.abc import Iterator
from typing import IO, Any

import olefile
import xlrd

from echo_storage.text.documents import marks, number_formats
from echo_storage.text.documents.model import Mark, Paragraph
from echo_storage.text.documents.sheet_extras import page_margins
from echo_storage.text.documents.sheet_facts import PLAIN, CellStyle, Range, SheetFacts

# The kinds of record for what xlrd passes over.
_BOF = 0x0809
_SHEET = 0x0085
_OBJECT = 0x005D
_TEXT_OBJECT = 0x01B6
_CONTINUE = 0x003C
_CHART_TEXT = 0x100D
_MARGINS = {0x0014: "Header", 0x0015: "Footer"}
_FORMULA = 0x0006
# And the kinds of object.
_CHART = 5
_PICTURE = 8
_COMMENT = 25

_SUPERSCRIPT = 1


def read_facts(source: IO[bytes]) -> dict[str, SheetFacts]:
    data = source.read()
    book = xlrd.open_workbook(
        file_contents=data,
        formatting_info=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    styles = [_style(book, each) for each in book.xf_list]
    facts = {sheet.name: _sheet_facts(book, sheet, styles) for sheet in book.sheets()}
    container = olefile.OleFileIO(io.BytesIO(data))
    if container.exists("Workbook"):  # Excel 95 calls it "Book", and lays its records out otherwise.
        _add_from_records(facts, container.openstream("Workbook").read())
    return facts


def _style(book: Any, style: Any) -> CellStyle:
    defined = book.format_map.get(style.format_key)
    number_format = (defined.format_str if defined else None) or ""
    return CellStyle(_is_struck(book, style.font_index), number_formats.telling(number_format))


def _is_struck(book: Any, font: int) -> bool:
    return font < len(book.font_list) and bool(book.font_list[font].struck_out)


def _sheet_facts(book: Any, sheet: Any, styles: list[CellStyle]) -> SheetFacts:
    facts = SheetFacts()
    facts.merged = [Range(top + 1, left, bottom, right - 1) for top, bottom, left, right in sheet.merged_cells]
    facts.hidden_rows = {row + 1 for row, info in sheet.rowinfo_map.items() if info.hidden}
    facts.hidden_columns = {column for column, info in sheet.colinfo_map.items() if info.hidden}
    for row in range(sheet.nrows):
        for column, kind in enumerate(sheet.row_types(row)):
            if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                continue
            if (style := styles[sheet.cell_xf_index(row, column)]) != PLAIN:
                facts.styles.setdefault(row + 1, {})[column] = style
            if kind == xlrd.XL_CELL_ERROR:
                error = xlrd.error_text_from_code.get(sheet.cell_value(row, column), "#N/A")
                facts.texts.setdefault(row + 1, {})[column] = error
    for (row, column), runs in sheet.rich_text_runlist_map.items():
        _add_runs(facts, book, sheet, row, column, runs)
    for (row, column), note in sheet.cell_note_map.items():
        facts.add_comment(row + 1, column, marks.comment(note.text.removeprefix(f"{note.author}:"), author=note.author))
    for link in sheet.hyperlink_list:
        if link.url_or_path:
            address = link.url_or_path if isinstance(link.url_or_path, str) else link.url_or_path.decode("latin-1")
            facts.links.setdefault(link.frowx + 1, {})[link.fcolx] = address
    return facts


def _add_runs(facts: SheetFacts, book: Any, sheet: Any, row: int, column: int, runs: list[tuple[int, int]]) -> None:
    """Each run is where a font starts in the cell's text. Before the first, the cell's own font holds."""
    text = sheet.cell_value(row, column)
    own_font = book.xf_list[sheet.cell_xf_index(row, column)].font_index
    pieces = []
    for (start, font), (end, _) in itertools.pairwise([(0, own_font), *runs, (len(text), 0)]):
        is_raised = font < len(book.font_list) and book.font_list[font].escapement == _SUPERSCRIPT
        piece = marks.raised(text[start:end]) if is_raised else text[start:end]
        pieces.append(marks.struck(piece) if _is_struck(book, font) else piece)
    if (marked := "".join(pieces)) != text:
        facts.texts.setdefault(row + 1, {})[column] = marked
        facts.styles.get(row + 1, {}).pop(column, None)


def _add_from_records(facts: dict[str, SheetFacts], stream: bytes) -> None:
    starts = {}
    for kind, data in _records(stream, 0):
        if kind == _SHEET:
            starts[_string(data[7:], data[6])] = int.from_bytes(data[:4], "little")
    for name, start in starts.items():
        _add_sheets_records(facts.setdefault(name, SheetFacts()), _records(stream, start))


def _add_sheets_records(facts: SheetFacts, records: Iterator[tuple[int, bytes]]) -> None:
    formulas: dict[int, dict[int, str]] = {}
    object_kind = 0
    text = ""
    unread = 0  # Of a text box's characters, which follow it in records of their own.
    for kind, data in records:
        if kind == _FORMULA:
            row, column = struct.unpack_from("<2H", data)
            formulas.setdefault(row + 1, {})[column] = ""
        elif kind == _OBJECT:
            object_kind = int.from_bytes(data[4:6], "little")
            if object_kind in (_CHART, _PICTURE):
                facts.after.append(Paragraph("Chart:") if object_kind == _CHART else Mark(marks.PICTURE))
        elif kind == _TEXT_OBJECT and object_kind != _COMMENT:
            text = ""
            unread = int.from_bytes(data[10:12], "little")
        elif kind == _CONTINUE and unread > 0:
            piece = _string(data, unread)
            text += piece
            unread -= len(piece.encode("utf-16-le")) // 2
            if unread <= 0:
                facts.before.append(Mark(marks.labelled("Text box", text)))
        elif kind == _CHART_TEXT:
            facts.after.append(Paragraph(_string(data[3:], data[2])))
        elif kind in _MARGINS and len(data) > 3:
            facts.after += page_margins([(_MARGINS[kind], _string(data[2:], int.from_bytes(data[:2], "little")))])
    facts.read_formulas = formulas.copy


def _records(stream: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """Those of the workbook or sheet that starts there, with the charts inside it."""
    depth = 0
    while start + 4 <= len(stream):
        kind, size = struct.unpack_from("<2H", stream, start)
        yield kind, stream[start + 4 : start + 4 + size]
        start += 4 + size
        if kind == _BOF:
            depth += 1
        elif kind == xlrd.biffh.XL_EOF:
            depth -= 1
        if depth <= 0:
            return


def _string(data: bytes, length: int) -> str:
    """The first byte says whether each character takes one byte or two."""
    if data[0] & 1:
        return data[1 : 1 + 2 * length].decode("utf-16-le", errors="replace")
    return data[1 : 1 + length].decode("latin-1")
