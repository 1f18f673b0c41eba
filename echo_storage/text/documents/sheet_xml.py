"""Rewriting what calamine would get wrong in a zipped workbook, before it sees it.

It reads an error value, and a formula that was never calculated, as an empty cell. And it holds a sheet as one
dense rectangle, so a single cell a million rows down would cost gigabytes.
"""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO

from echo_storage.text.documents.formats import ZIP
from echo_storage.units import MB

GAP = "\ue000empty rows: "  # With their count, what a long run of them is replaced by.
_MAX_GAP = 200

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml|content\.xml")
_ROW_END = re.compile(rb"</(?:\w+:)?(?:table-)?row>")
_ROW = re.compile(rb'<((?:\w+:)?)row\b[^>]*?\br="(\d+)"')
_PLACE = re.compile(rb'(<(?:\w+:)?(?:row|c)\b[^>]*?\br="[A-Z]*)\d+')
_BARE_FORMULA = re.compile(rb"f>(?!\s*<(?:\w+:)?v>[^<])(?:(?<=</f>)|(?<=:f>))")
_BARE_SHARED = re.compile(rb't="shared"[^>]*/>(?!\s*<(?:\w+:)?v>[^<])')
_UNCALCULATED = re.compile(
    rb"<((?:\w+:)?)c\b([^>]*)>\s*<\1f\b[^>]*?(?:/>|>([^<]*)</\1f>)\s*(?:<\1v\s*/>|<\1v>\s*</\1v>)?\s*</\1c>"
)
_ERROR = re.compile(rb'(<(?:\w+:)?c\b[^>]*?\bt=")e"')
_ODS_FORMULA = re.compile(rb'<table:table-cell\b[^>]*?\btable:formula="(?:\w+:)?([^"]*)"[^>]*?(?=/?>(<text:p)?)')
_ODS_GAP = re.compile(
    rb'<table:table-row\b[^>]*?rows-repeated="(\d{4,9})"[^>]*>(?:<table:table-cell\b(?![^>]*value)[^>]*/>)*</table:table-row>'
)
_ODS_NOTE = (
    f'<table:table-row><table:table-cell office:value-type="string" office:string-value="{GAP}\\1"/></table:table-row>'
).encode()


def prepared(source: IO[bytes]) -> IO[bytes]:
    """The workbook itself or, if it needs changes, a copy."""
    if source.read(4) == ZIP:
        book = zipfile.ZipFile(source)
        sheets = set(filter(_SHEET.fullmatch, book.namelist()))
        # An encrypted ods has parts of these names too. They hold no XML, and so come through unchanged.
        if any(new != old for name in sheets for old, new in _changes(book, name)):
            source = _copy(book, sheets)
    source.seek(0)
    return source


def _copy(book: zipfile.ZipFile, sheets: set[str]) -> IO[bytes]:
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the process.
    with zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
        for name in book.namelist():
            with out.open(name, "w") as part:
                if name in sheets:
                    part.writelines(new for _, new in _changes(book, name))
                else:
                    part.write(book.read(name))
    return copy


def _changes(book: zipfile.ZipFile, name: str) -> Iterator[tuple[bytes, bytes]]:
    """A sheet's XML, some whole rows at a time, as it is and as it should be."""
    squeeze = _Squeezer()
    # XlsxWriter calculates nothing: it saves 0, and asks whoever opens the file to calculate.
    uncalculated = "xl/workbook.xml" in book.namelist() and b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
    for rows in _whole_rows(book, name):
        if name == "content.xml":
            new = _ODS_FORMULA.sub(_ods_formula, rows) if b"table:formula" in rows else rows
            yield rows, _ODS_GAP.sub(_ODS_NOTE, new) if b"rows-repeated" in new else new
            continue
        new = _ERROR.sub(rb'\1str"', rows) if b't="e"' in rows else rows
        if uncalculated:
            new = new.replace(b"</f><v>0</v>", b"</f>")
        if _BARE_FORMULA.search(new) or (b't="shared"' in new and _BARE_SHARED.search(new)):
            new = _UNCALCULATED.sub(_formula, new)
        yield rows, squeeze(new)


def _whole_rows(book: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with book.open(name) as part:
        pending: list[bytes] = []
        while block := part.read(MB):
            if row_end := _ROW_END.search(block):
                yield b"".join([*pending, block[: row_end.end()]])
                pending = []
                block = block[row_end.end() :]
            pending.append(block)
        yield b"".join(pending)


def _formula(cell: re.Match[bytes]) -> bytes:
    prefix, attributes, formula = cell.groups()
    if b't="str"' in attributes and b"<%bv" % prefix in cell[0]:  # It was calculated, and gave empty text.
        return cell[0]
    formula = formula or b"(the formula before it, filled in)"
    attributes = re.sub(rb'\st="\w*"', b"", attributes)
    return b'<%bc%b t="str"><%bv>=%b</%bv></%bc>' % (prefix, attributes, prefix, formula, prefix, prefix)


def _ods_formula(cell: re.Match[bytes]) -> bytes:
    tag = cell[0]
    formula, shown_text = cell.groups()
    if b'calcext:value-type="error"' in tag:  # Without these, the cell's shown text is read.
        return re.sub(rb'office:string-value=""|calcext:value-type="error"', b"", tag)
    if b"office:value-type" in tag or shown_text:
        return tag
    return b'%b office:value-type="string" office:string-value="%b"' % (tag, formula)


class _Squeezer:
    """Moves rows up over each long run of empty ones, and leaves one row that says how long it was."""

    def __init__(self) -> None:
        self._last = 0  # The number of the last row seen.
        self._shift = 0  # How far rows are moved up.

    def __call__(self, xml: bytes) -> bytes:
        final = _ROW.match(xml, max(xml.rfind(b"<", 0, xml.rfind(b"row ")), 0))
        if not self._shift and final and int(final[2]) - self._last <= xml.count(b"row ") + _MAX_GAP:
            self._last = int(final[2])
            return xml
        rows = list(_ROW.finditer(xml))
        ends = [*(row.start() for row in rows), len(xml)]
        return b"".join([xml[: ends[0]], *(self._row(row, end) for row, end in zip(rows, ends[1:], strict=True))])

    def _row(self, row: re.Match[bytes], end: int) -> bytes:
        xml = row.string[row.start() : end]
        prefix, digits = row.groups()
        number = int(digits)
        note = b""
        if number - self._last > _MAX_GAP:
            at = self._last - self._shift + 1
            note = f'<@row r="{at}"><@c r="A{at}" t="str"><@v>{GAP}{number - self._last - 1}</@v></@c></@row>'.encode()
            self._shift = number - at - 1
        self._last = number
        moved = _PLACE.sub(rb"\g<1>%d" % (number - self._shift), xml) if self._shift else xml
        return note.replace(b"@", prefix) + moved
