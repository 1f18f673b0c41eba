"""The facts of an OpenDocument workbook's sheets."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import IO

from lxml import etree

from echo_storage.text.documents import marks, number_formats
from echo_storage.text.documents.markup import Element, integer, name_of, parse
from echo_storage.text.documents.model import Mark, Paragraph
from echo_storage.text.documents.sheet_facts import MAX_COLUMNS, MAX_ROWS, PLAIN, CellStyle, Range, SheetFacts

_URN = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"
_OFFICE = _URN % "office"
_TABLE = _URN % "table"
_TEXT = _URN % "text"
_STYLE = _URN % "style"
_NUMBER = _URN % "datastyle"
_LINK = "{http://www.w3.org/1999/xlink}href"
_SPELLED = {"tab": "\t", "line-break": "\n"}
_RAISED = re.compile(r"super|[1-9]")
_LINK_FORMULA = re.compile(r'=HYPERLINK\("([^"#][^"]*)"[;)]')
_BY_SIGN = re.compile(r"value\(\) ?[<>=]+ ?0")
_ON_A_CONDITION = "[=]"
_MOST_DIGITS = 30


def read_facts(source: IO[bytes]) -> dict[str, SheetFacts]:
    archive = zipfile.ZipFile(source)
    styles = _Styles()
    if "styles.xml" in archive.namelist():
        styles.add(parse(archive.read("styles.xml")))
    facts = {}
    sheet = _Sheet(archive, styles)
    wanted = [
        _OFFICE + "automatic-styles",
        *(_TABLE + name for name in ("table", "table-column", "table-row", "shapes")),
    ]
    for _, element in etree.iterparse(archive.open("content.xml"), tag=wanted, resolve_entities=False, huge_tree=True):
        name = name_of(element)
        if name == "automatic-styles":
            styles.add(element)
        elif name == "table-column":
            sheet.add_columns(element)
        elif name == "table-row":
            sheet.add_rows(element)
        elif name == "shapes":
            sheet.add_shapes(element)
        else:
            facts[element.get(_TABLE + "name")] = sheet.facts
            sheet = _Sheet(archive, styles)
        element.clear()
    return facts


class _Styles:
    def __init__(self) -> None:
        self._formats: dict[str, str] = {}
        self._styles: dict[str, CellStyle] = {}
        self.raised: set[str] = set()

    def __getitem__(self, name: str) -> CellStyle:
        return self._styles.get(name, PLAIN)

    def add(self, root: Element) -> None:
        for each in root.iter(*(f"{_NUMBER}{kind}-style" for kind in ("number", "percentage", "currency", "text"))):
            # A format's last section is the style itself, which names a style for each of the earlier ones.
            earlier = map(self._section, each.iterfind(_STYLE + "map"))
            self._formats[each.get(_STYLE + "name")] = ";".join([*earlier, "".join(_format_codes(each))])
        for each in root.iter(_STYLE + "style"):
            style = self[each.get(_STYLE + "parent-style-name")]
            for font in each.iterfind(_STYLE + "text-properties"):
                if line := font.get(_STYLE + "text-line-through-style") or font.get(_STYLE + "text-line-through-type"):
                    style = style._replace(struck=line != "none")
                if _RAISED.match(font.get(_STYLE + "text-position", "")):
                    self.raised.add(each.get(_STYLE + "name"))
            if (code := self._formats.get(each.get(_STYLE + "data-style-name"))) is not None:
                style = style._replace(number_format=number_formats.telling(code))
            self._styles[each.get(_STYLE + "name")] = style

    def _section(self, mapping: Element) -> str:
        code, _, _ = self._formats.get(mapping.get(_STYLE + "apply-style-name"), "").partition(";")
        return code if _BY_SIGN.fullmatch(mapping.get(_STYLE + "condition", "")) else _ON_A_CONDITION + code


def _format_codes(style: Element) -> Iterator[str]:
    """A number's style as Excel would write it, as far as `number_formats` reads that."""
    for each in style:
        text = (each.text or "").replace('"', "")
        if name_of(each) == "number":
            digits = min(max(integer(each.get(_NUMBER + "min-integer-digits")), 1), _MOST_DIGITS)
            is_scaled = each.get(_NUMBER + "display-factor") or any("." in (inner.text or "") for inner in each)
            yield "0," if is_scaled else "0" * digits
        elif "%" in text and name_of(style) == "percentage-style":
            yield "%"
        elif text and name_of(each) in ("text", "currency-symbol"):
            yield f'"{text}"'


class _Sheet:
    def __init__(self, archive: zipfile.ZipFile, styles: _Styles) -> None:
        self._archive = archive
        self._styles = styles
        self._column_styles: list[str] = []
        self._rows = 0
        self._formulas: dict[int, dict[int, str]] = {}
        self.facts = SheetFacts(read_formulas=self._formulas.copy)

    def add_columns(self, element: Element) -> None:
        first = len(self._column_styles)
        for column in range(first, min(first + _repeats(element, "columns"), MAX_COLUMNS)):
            self._column_styles.append(element.get(_TABLE + "default-cell-style-name", ""))
            if _is_hidden(element):
                self.facts.hidden_columns.add(column)

    def add_rows(self, element: Element) -> None:
        rows = range(self._rows + 1, min(self._rows + _repeats(element, "rows"), MAX_ROWS) + 1)
        self._rows += len(rows)
        first = 0
        for cell in element:
            columns = range(first, min(first + _repeats(cell, "columns"), MAX_COLUMNS))
            first = columns.stop
            if len(cell) or cell.get(_OFFICE + "value-type"):
                if len(rows) * len(columns) > MAX_ROWS:
                    raise ValueError("One cell is repeated too often to note each place.")
                for row in rows:
                    for column in columns:
                        self._add_cell(cell, row, column)
        if _is_hidden(element):
            self.facts.hidden_rows.update(rows)

    def add_shapes(self, parent: Element) -> None:
        for shape in parent:
            if shape.tag.startswith(_TEXT) or name_of(shape) == "annotation":
                continue
            if (chart := shape.find("{*}object")) is not None:
                self._add_chart(posixpath.normpath(chart.get(_LINK, "")) + "/content.xml")
            elif text := "\n".join(map(self._words, shape.iter(_TEXT + "p"))).strip():
                self.facts.before.append(Mark(marks.labelled("Text box", text)))
            elif shape.find("{*}image") is not None:
                self.facts.after.append(Mark(marks.PICTURE))

    def _add_chart(self, name: str) -> None:
        chart = (
            parse(self._archive.read(name)).find(".//{*}chart/{*}chart") if name in self._archive.NameToInfo else None
        )
        if chart is None:
            self.facts.after.append(Mark(marks.left_out("An embedded document")))
        else:
            self.facts.after.append(Paragraph("Chart: " + " ".join(map(self._words, chart.iterfind("{*}title/{*}p")))))

    def _add_cell(self, cell: Element, row: int, column: int) -> None:
        facts = self.facts
        inherited = self._column_styles[column] if column < len(self._column_styles) else ""
        style = self._styles[cell.get(_TABLE + "style-name") or inherited]
        if cell.get(_OFFICE + "value-type") == "percentage" and not style.number_format:
            style = style._replace(number_format="0%")
        if style != PLAIN:
            facts.styles.setdefault(row, {})[column] = style
        if formula := cell.get(_TABLE + "formula"):
            self._formulas.setdefault(row, {})[column] = formula.partition("=")[2]
            if link := _LINK_FORMULA.search(formula):
                facts.links.setdefault(row, {})[column] = link[1]
        height = integer(cell.get(_TABLE + "number-rows-spanned"), 1)
        width = integer(cell.get(_TABLE + "number-columns-spanned"), 1)
        if height > 1 or width > 1:
            facts.merged.append(Range(row, column, row + height - 1, column + width - 1))
        if len(cell) > 1 or any(len(child) for child in cell):
            self._add_content(cell, row, column)

    def _add_content(self, cell: Element, row: int, column: int) -> None:
        facts = self.facts
        for note in cell.iterfind(_OFFICE + "annotation"):
            text = "\n".join(map(self._words, note.iter(_TEXT + "p")))
            facts.add_comment(row, column, marks.comment(text, author=note.findtext("{*}creator", "")))
        for link in cell.iterfind(f"{_TEXT}p//{_TEXT}a"):
            if not link.get(_LINK, "#").startswith("#"):
                facts.links.setdefault(row, {})[column] = link.get(_LINK)
        shapes_before = len(facts.before)
        self.add_shapes(cell)
        has_marked_words = any(
            self._is_struck(span) or self._is_raised(span) for span in cell.iterfind(f"{_TEXT}p//{_TEXT}span")
        )
        # calamine takes the words of a shape that is anchored to a cell for the cell's own.
        if (has_marked_words or len(facts.before) > shapes_before) and cell.get(_OFFICE + "value-type") == "string":
            facts.texts.setdefault(row, {})[column] = "\n".join(map(self._words, cell.iterfind(_TEXT + "p")))

    def _is_struck(self, element: Element) -> bool:
        return self._styles[element.get(_TEXT + "style-name")].struck

    def _is_raised(self, element: Element) -> bool:
        return element.get(_TEXT + "style-name") in self._styles.raised

    def _words(self, element: Element) -> str:
        name = name_of(element)
        if name == "s":
            return " " * min(integer(element.get(_TEXT + "c"), 1), MAX_COLUMNS)
        inside = (self._words(child) + (child.tail or "") for child in element)
        text = _SPELLED.get(name) or (element.text or "") + "".join(inside)
        if self._is_raised(element):
            text = marks.raised(text)
        return marks.struck(text) if self._is_struck(element) else text


def _repeats(element: Element, what: str) -> int:
    return max(integer(element.get(f"{_TABLE}number-{what}-repeated"), 1), 1)


def _is_hidden(element: Element) -> bool:
    return element.get(_TABLE + "visibility") in ("collapse", "filter")
