"""A table in a Word document, with fitted columns and a header that repeats on each page."""

import copy
from collections.abc import Sequence

from docx.document import Document
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import qn
from docx.oxml.table import CT_Tbl
from docx.shared import Inches
from docx.table import Table as WordTable
from docx.table import _Row
from docx.text.paragraph import Paragraph

from echo_storage.making import limits
from echo_storage.making.look import ACCENT, is_wide
from echo_storage.making.markdown import Span, Table, plain
from echo_storage.making.values import is_numeric
from echo_storage.making.word_styles import element
from echo_storage.making.word_text import TextWriter

_ALIGNMENTS = {"center": WD_ALIGN_PARAGRAPH.CENTER, "right": WD_ALIGN_PARAGRAPH.RIGHT}
# In inches. A letter has room for a bold digit of whatever font a viewer puts in place of ours.
_LETTER = 0.1
_WIDE_LETTER = 0.15
_PADDING = 0.18
_PICTURE_WIDTH = 2.0
_MAX_WANTED = 5.0


def word_table(document: Document, writer: TextWriter, table: Table, width: float) -> CT_Tbl:
    """The table's element, `width` inches wide, for the caller to place."""
    limits.WORD_COLUMNS.check(len(table.alignments))
    columns = list(zip(*table.rows, strict=True))
    widths = _fitted([max(map(_wanted_width, column)) for column in columns], width)
    alignments = [_alignment(given, column) for given, column in zip(table.alignments, columns, strict=True)]

    made = WordTable(CT_Tbl.new_tbl(2, len(columns), Inches(width)), document)
    made._tbl.tblStyle_val = "ReportTable"
    made.autofit = False
    for column, column_width in zip(made.columns, widths, strict=True):
        column.width = Inches(column_width)
    header, pattern = made.rows
    _format_row(header, widths, alignments, is_header=True)
    _format_row(pattern, widths, alignments, is_header=False)
    made._tbl.remove(pattern._tr)
    # Copying an empty row is several times faster than formatting each.
    made._tbl.extend(copy.deepcopy(pattern._tr) for _ in table.rows[1:])
    for row, cells in zip(made._tbl.tr_lst, table.rows, strict=True):
        for paragraph, spans, cell_width in zip(list(row.iter(qn("w:p"))), cells, widths, strict=True):
            writer.write(Paragraph(paragraph, document), spans, max(cell_width - _PADDING, cell_width / 2))
    return made._tbl


def _format_row(
    row: _Row, widths: Sequence[float], alignments: Sequence[WD_ALIGN_PARAGRAPH | None], *, is_header: bool
) -> None:
    row._tr.get_or_add_trPr().append(element("<w:tblHeader/>" if is_header else "<w:cantSplit/>"))
    for cell, width, alignment in zip(row.cells, widths, alignments, strict=True):
        cell.width = Inches(width)
        if is_header:  # Not left to the table's style: a viewer that ignores it would show white on white.
            cell._tc.get_or_add_tcPr().append(element(f'<w:shd w:val="clear" w:color="auto" w:fill="{ACCENT}"/>'))
        cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.CENTER
        [paragraph] = cell.paragraphs
        paragraph._p.style = "TableHeading" if is_header else "TableText"
        paragraph.alignment = alignment


def _wanted_width(cell: Sequence[Span]) -> float:
    if any(span.picture for span in cell):
        return _PICTURE_WIDTH
    lines = plain(cell).split("\n")
    widest = max(sum(_WIDE_LETTER if is_wide(letter) else _LETTER for letter in line) for line in lines)
    return min(widest, _MAX_WANTED) + _PADDING


def _fitted(wanted: Sequence[float], total: float) -> list[float]:
    """Widths that fill `total`. Where room is short, the widest columns give way, so that numbers do not wrap."""
    if sum(wanted) <= total:
        return [width * total / sum(wanted) for width in wanted]
    room = total
    widest = total
    for fitted, width in enumerate(sorted(wanted)):
        widest = room / (len(wanted) - fitted)
        if width > widest:
            break
        room -= width
    return [min(width, widest) for width in wanted]


def _alignment(given: str, column: Sequence[Sequence[Span]]) -> WD_ALIGN_PARAGRAPH | None:
    _header, *body = column
    if not given and is_numeric([plain(cell) for cell in body]):
        return WD_ALIGN_PARAGRAPH.RIGHT
    return _ALIGNMENTS.get(given)
