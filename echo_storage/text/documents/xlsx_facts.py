"""The facts of an xlsx workbook's sheets.

A sheet's XML may take hundreds of megabytes, so it is not parsed but searched, and only for what it may hold.
"""

import html
import re
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO

from echo_storage.text.documents import number_formats, sheet_xml
from echo_storage.text.documents.markup import Element, integer
from echo_storage.text.documents.opc import Package, Part, R
from echo_storage.text.documents.sheet_extras import add_extras, page_margins
from echo_storage.text.documents.sheet_facts import (
    MAX_COLUMNS,
    PLAIN,
    CellStyle,
    Formulas,
    SheetFacts,
    column_of,
    range_of,
)

_ON = ("1", "true")
_ATTRIBUTE = re.compile(r"""(?<![\w:])([\w:]++)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_UNSEEN = re.compile(rb'h(?:idden="(?:1|true)"|t="0(?:\.0*)?")')
_STYLED_CELL = rb'c r="([A-Z]{1,3}+)([0-9]++)"[^s>]*+(?:s(?!=)[^s>]*+)*+s="(%b)"(?!/)'
_FORMULA = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^<>]*>\s*<(?:\w+:)?f\b[^<>]*>([^<]*)')
_LINK_FORMULA = re.compile(rb'HYPERLINK\(\s*(?:"|&quot;)([^"#][^"]*?)(?:"|&quot;)\s*[,)]')
_MARGIN = re.compile(rb"<(?:\w+:)?(?:odd|even|first)(Header|Footer)\b[^<>]*>([^<]+)")


def read_facts(source: IO[bytes]) -> tuple[IO[bytes], dict[str, SheetFacts]]:
    """The workbook as calamine should be given it, and each sheet's facts by its name."""
    book = Package(source).main
    archive = zipfile.ZipFile(source)
    styles = _telling_styles(book)
    scanners = {}
    facts = {}
    for sheet in book.root.iterfind("{*}sheets/{*}sheet"):
        if part := book.part(sheet.get(R + "id")):
            scanner = _Scanner(archive, part, styles)
            scanners[part.name.lower()] = scanner.scan
            facts[sheet.get("name")] = scanner.facts
            add_extras(scanner.facts, part, book)
    return sheet_xml.prepared(source, scanners), facts


def _telling_styles(book: Part) -> dict[bytes, CellStyle]:
    """The styles that are not plain, by the number that cells give."""
    telling = {}
    for part in book.related("styles"):
        defined = {
            integer(each.get("numFmtId")): each.get("formatCode", "")
            for each in part.root.iterfind("{*}numFmts/{*}numFmt")
        }
        formats = number_formats.BUILT_IN | defined
        fonts = part.root.iterfind("{*}fonts//{*}font")
        struck_fonts = {index for index, font in enumerate(fonts) if _is_struck(font)}
        for index, each in enumerate(part.root.iterfind("{*}cellXfs//{*}xf")):
            number_format = formats.get(integer(each.get("numFmtId")), "")
            style = CellStyle(
                struck=integer(each.get("fontId")) in struck_fonts,
                number_format=number_formats.telling(number_format),
            )
            if style != PLAIN:
                telling[b"%d" % index] = style
    return telling


def _is_struck(font: Element) -> bool:
    strike = font.find("{*}strike")
    return strike is not None and strike.get("val", "1") in _ON


class _Scanner:
    """Gathers one sheet's facts from its XML, which it is given some whole rows at a time."""

    def __init__(self, archive: zipfile.ZipFile, part: Part, styles: Mapping[bytes, CellStyle]) -> None:
        self._archive = archive
        self._part = part
        self._styles = styles
        self._styled_cell = re.compile(_STYLED_CELL % b"|".join(styles))
        self._columns_are_read = False
        self.facts = SheetFacts(read_formulas=self._formulas)

    def scan(self, xml: bytes) -> None:
        self._scan_unseen(xml)
        if self._styles:
            self._scan_styles(xml)
        if b"HYPERLINK(" in xml:
            self._scan_link_formulas(xml)
        if not xml.endswith(b"row>"):
            self._scan_end(xml[max(xml.rfind(b"sheetData"), 0) :])

    def _scan_unseen(self, xml: bytes) -> None:
        """Rows and columns that are hidden, filtered out, folded away or dragged to nothing."""
        for found in _UNSEEN.finditer(xml):
            tag = xml[xml.rfind(b"<", 0, found.start()) : xml.find(b">", found.end())]
            for row in _tags(b"row", tag + b">"):
                self.facts.hidden_rows.add(integer(row.get("r")))
        if self._columns_are_read:
            return
        self._columns_are_read = True
        for column in _tags(b"col", xml.partition(b"sheetData")[0]):
            if column.get("hidden") in _ON or column.get("width") in ("0", "0.0"):
                first = max(integer(column.get("min")), 1)
                self.facts.hidden_columns.update(range(first - 1, min(integer(column.get("max")), MAX_COLUMNS)))

    def _scan_styles(self, xml: bytes) -> None:
        styles = self.facts.styles
        last_row = b""
        in_row: dict[int, CellStyle] = {}
        for letters, row, style in self._styled_cell.findall(xml):
            if row != last_row:
                last_row = row
                in_row = styles.setdefault(int(row), {})
            in_row[column_of(letters)] = self._styles[style]

    def _scan_link_formulas(self, xml: bytes) -> None:
        for letters, row, formula in _FORMULA.findall(xml):
            if found := _LINK_FORMULA.match(formula):
                self.facts.links.setdefault(int(row), {})[column_of(letters)] = _text(found[1])

    def _scan_end(self, xml: bytes) -> None:
        for merge in _tags(b"mergeCell", xml):
            if cells := range_of(merge.get("ref", "")):
                self.facts.merged.append(cells)
        for link in _tags(b"hyperlink", xml):
            cells = range_of(link.get("ref", ""))
            address = self._part.address(link.get("id"))
            if cells and address:
                place = f"#{link['location']}" if link.get("location") else ""
                self.facts.links.setdefault(cells.first_row, {})[cells.first_column] = address + place
        self.facts.after += page_margins((kind.decode(), _text(text)) for kind, text in _MARGIN.findall(xml))

    def _formulas(self) -> Formulas:
        formulas: dict[int, dict[int, str]] = {}
        name = next(name for name in self._archive.namelist() if name.lower() == self._part.name.lower())
        for xml in sheet_xml.whole_rows(self._archive, name):
            for letters, row, formula in _FORMULA.findall(xml):
                formulas.setdefault(int(row), {})[column_of(letters)] = _text(formula).strip()
        return formulas


def _tags(name: bytes, xml: bytes) -> Iterator[dict[str, str]]:
    """The attributes of each element of this name, without their prefixes."""
    for attributes in re.findall(rb"<(?:\w+:)?%b\s([^<>]*)>" % name, xml):
        found = _ATTRIBUTE.findall(attributes.decode(errors="replace"))
        yield {key.rpartition(":")[2]: html.unescape(double or single) for key, double, single in found}


def _text(xml: bytes) -> str:
    return html.unescape(xml.decode(errors="replace"))
