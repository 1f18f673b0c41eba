"""Rewriting what calamine would get wrong in a zipped workbook, before it sees it.

It reads an error value, and a formula that was never calculated, as an empty cell, and words that are struck
out as any others. And it holds a sheet as one dense rectangle, so a single cell a million rows down would cost
gigabytes.
"""

import functools
import itertools
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO

from echo_storage.text.documents import marks
from echo_storage.text.documents.formats import ZIP
from echo_storage.text.documents.sheet_facts import column_of, letters_of

GAP = "\ue000empty rows: "  # With their count, what a long run of them is replaced by.
_MAX_GAP = 200

_PIECE_BYTES = 256 * 1024
_SAMPLE_BYTES = 32 * 1024  # A writer that leaves places out does so from the start.

_SHARED_STRINGS = "xl/sharedStrings.xml"
_REWRITTEN = re.compile(r"xl/worksheets/[^/]+\.xml|xl/sharedStrings\.xml|content\.xml")
_UNPLACED = re.compile(rb'<(?:\w+:)?(?:row|c)(?! r="|\s*$)[\s>]')
_ROW_OR_CELL = re.compile(rb"<((?:\w+:)?(?:row|c))(?=[\s/>])([^<>]*)")
_GIVEN_PLACE = re.compile(rb"""\sr=["']([A-Z]{0,3})(\d+)["']""")
_RUN = re.compile(rb"(<(?:\w+:)?rPr>(?:\s*<[^<>]*/>)*+\s*</(?:\w+:)?rPr>\s*<(?:\w+:)?t\b[^<>]*>)([^<]*)")
_STRIKE = re.compile(rb'strike(?:\s+val="(?:1|true)")?\s*/>')
_ROW_END = re.compile(rb"</(?:\w+:)?(?:table-row|row|si)>")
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


def prepared(source: IO[bytes], scanners: Mapping[str, Callable[[bytes], None]] | None = None) -> IO[bytes]:
    """The workbook itself or, if it needs changes, a copy.

    Each scanner is shown the sheet of that name, in lower case, on the way: unzipping it once more would take long.
    """
    scanners = scanners or {}
    source.seek(0)
    if source.read(4) == ZIP:
        book = zipfile.ZipFile(source)
        parts = [name for name in book.namelist() if _REWRITTEN.fullmatch(name) or name.lower() in scanners]
        changed = {name for name in parts if _needs_changes(book, name, scanners.get(name.lower()))}
        if changed:
            source = _copy(book, changed)
    source.seek(0)
    return source


def _needs_changes(book: zipfile.ZipFile, name: str, scan: Callable[[bytes], None] | None) -> bool:
    rewrite = _rewriter(book, name)
    needed = False
    for rows in whole_rows(book, name):
        if scan:
            scan(rows)
        needed = needed or rewrite(rows) != rows
    return needed


def _copy(book: zipfile.ZipFile, changed: set[str]) -> IO[bytes]:
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the process.
    with zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
        for name in book.namelist():
            with out.open(name, "w") as part:
                if name in changed:
                    part.writelines(map(_rewriter(book, name), whole_rows(book, name)))
                else:
                    part.write(book.read(name))
    return copy


def _rewriter(book: zipfile.ZipFile, name: str) -> Callable[[bytes], bytes]:
    """What makes a part's XML as it should be, some whole rows at a time."""
    if name == "content.xml":
        return _rewrite_ods
    if name == _SHARED_STRINGS:
        return _rewrite_runs
    squeeze = _Squeezer()
    # XlsxWriter calculates nothing: it saves 0, and asks whoever opens the file to calculate.
    uncalculated = "xl/workbook.xml" in book.namelist() and b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")

    def rewrite(rows: bytes) -> bytes:
        if b't="e"' in rows:
            rows = _ERROR.sub(rb'\1str"', rows)
        if b"f" in rows:  # Most large sheets have not even the letter, and one byte is found far faster than two.
            if uncalculated:
                rows = rows.replace(b"</f><v>0</v>", b"</f>")
            if _BARE_FORMULA.search(rows) or (b't="shared"' in rows and _BARE_SHARED.search(rows)):
                rows = _UNCALCULATED.sub(_formula, rows)
        return squeeze(_rewrite_runs(rows))

    return rewrite


def _rewrite_ods(rows: bytes) -> bytes:
    if b"table:formula" in rows:
        rows = _ODS_FORMULA.sub(_ods_formula, rows)
    return _ODS_GAP.sub(_ODS_NOTE, rows) if b"rows-repeated" in rows else rows


def _rewrite_runs(xml: bytes) -> bytes:
    """Mark the words that are struck out or raised inside a cell."""
    may_have_runs = b"P" in xml and (b"strike" in xml or b"superscript" in xml)
    return _RUN.sub(_run, xml) if may_have_runs else xml


def _run(run: re.Match[bytes]) -> bytes:
    opening = run[1]
    text = run[2].decode(errors="replace")
    if b'"superscript"' in opening:
        text = marks.raised(text)
    if _STRIKE.search(opening):
        text = marks.struck(text)
    return opening + text.encode()


def whole_rows(book: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """A part's XML in pieces that end with a row, but for the last. Each row and cell has its place first."""
    pieces = _pieces(book, name)
    first = next(pieces)
    pieces = itertools.chain([first], pieces)
    if name != "content.xml" and _UNPLACED.search(first, 0, _SAMPLE_BYTES):
        return map(_Placer(), pieces)
    return pieces


def _pieces(book: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with book.open(name) as part:
        pending: list[bytes] = []
        for index, block in enumerate(iter(functools.partial(part.read, _PIECE_BYTES), b"")):
            if index and (row_end := _ROW_END.search(block)):
                yield b"".join([*pending, block[: row_end.end()]])
                pending = []
                block = block[row_end.end() :]
            pending.append(block)
        yield b"".join(pending)


class _Placer:
    """Spells out the places of rows and cells, which a writer may leave out where they follow one another."""

    def __init__(self) -> None:
        self._row = 0
        self._column = -1

    def __call__(self, xml: bytes) -> bytes:
        return _ROW_OR_CELL.sub(self._placed, xml)

    def _placed(self, tag: re.Match[bytes]) -> bytes:
        name, attributes = tag.groups()
        given = _GIVEN_PLACE.search(attributes)
        if name.endswith(b"row"):
            self._row = int(given[2]) if given else self._row + 1
            self._column = -1
            place = b"%d" % self._row
        else:
            self._column = column_of(given[1]) if given else self._column + 1
            place = b"%b%d" % (letters_of(self._column), self._row)
        return b'<%b r="%b"%b' % (name, place, _GIVEN_PLACE.sub(b"", attributes))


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
