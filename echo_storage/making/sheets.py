"""The sheets that a text stands for: CSV, TSV or Markdown tables, with a sheet for each heading."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import attrs

from echo_storage.errors import InvalidArgumentError
from echo_storage.making import limits, markdown
from echo_storage.making.markdown import Node, Span, plain, spans_of
from echo_storage.making.values import Cell, cells_of_texts, cells_of_values, decimal_mark

_RULE_BELOW_HEADER = re.compile(r"^(?=[^\n|]*\|)(?=[^\n-]*-)[-|: \t>]+$", re.MULTILINE)
_HEADING = re.compile(r"^#{1,6} +([^,;\t\n]+)$", re.MULTILINE)
_SEPARATOR_LINE = re.compile(r"\Asep=[,;\t](?=\n)")  # A hint for Excel, and no part of the table.
_QUOTED = re.compile(r'"[^"]*"')
_DELIMITER_SAMPLE_CHARS = 20_000
_WHAT_WORKS = "A workbook is made from CSV, TSV or Markdown tables, and each table needs a header."


@attrs.define
class Sheet:
    """One table with what stands around it. Any part may be empty."""

    name: str = ""
    titles: list[str] = attrs.Factory(list)  # Lines above the header.
    header: Sequence[str] = ()
    columns: Sequence[Sequence[Cell]] = ()
    notes: list[str] = attrs.Factory(list)  # Lines below the table.
    pictures: list[Span] = attrs.Factory(list)

    @property
    def is_empty(self) -> bool:
        return not (self.header or self.notes or self.pictures)


def from_rows(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Sheet:
    kept = list(_within_limits(rows, len(header)))
    columns = [cells_of_values([row[index] for row in kept]) for index in range(len(header))]
    return Sheet(header=header, columns=columns)


def from_text(text: str) -> list[Sheet]:
    limits.CSV_CHARS.check(len(text))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if _RULE_BELOW_HEADER.search(text):
        blocks = markdown.parse(text)
        if any(node.type == "table" for block in blocks for node in block.walk()):
            return _from_markdown(blocks)
    return _from_delimited(_SEPARATOR_LINE.sub("", text))


def _within_limits(rows: Iterable[Sequence[object]], columns: int) -> Iterator[Sequence[object]]:
    limits.SHEET_COLUMNS.check(columns)
    for count, row in enumerate(rows, start=2):  # With the header.
        limits.SHEET_ROWS.check(count)
        limits.WORKBOOK_CELLS.check(count * columns)
        yield row


def _from_markdown(blocks: Sequence[Node]) -> list[Sheet]:
    """Text beside a table goes below it, so that the header stays in the first row."""
    sheets = [Sheet()]
    for node in (node for block in blocks for node in block.walk()):
        sheet = sheets[-1]
        if node.type == "heading":
            name = plain(spans_of(node))
            if len(sheets) == 1 and not sheet.name and not sheet.header:
                sheet.name = name  # What stands before the first heading is no sheet of its own.
            else:
                sheets.append(Sheet(name))
        elif node.type == "table":
            if sheet.header:
                sheets.append(Sheet(sheet.name))
            _fill(sheets[-1], markdown.table_of(node))
        elif node.type == "paragraph":
            spans = spans_of(node)
            sheet.pictures += [span for span in spans if span.picture is not None]
            sheet.notes += plain([span for span in spans if span.picture is None]).strip().splitlines()
        elif node.type in ("fence", "code_block"):
            sheet.notes += node.content.splitlines()
    filled = [sheet for sheet in sheets if not sheet.is_empty]
    limits.SHEETS.check(len(filled))
    return filled


def _fill(sheet: Sheet, table: markdown.Table) -> None:
    header, *rows = table.rows
    sheet.header = [plain(cell) for cell in header]
    sheet.pictures += [span for row in table.rows for cell in row for span in cell if span.picture is not None]
    columns = _typed_columns([[_with_addresses(cell) for cell in row] for row in rows], len(header), delimiter="|")
    for row_index, row in enumerate(rows):
        for column, spans in zip(columns, row, strict=True):
            is_bold = bool(spans) and all(span.bold for span in spans)
            is_struck = bool(spans) and all(span.struck for span in spans)
            column[row_index] = column[row_index]._replace(bold=is_bold, struck=is_struck)
    sheet.columns = columns


def _with_addresses(spans: Sequence[Span]) -> str:
    """A cell's text, with what a plain cell cannot show spelled out: where a link leads, and what is partly struck."""
    is_partly_struck = not all(span.struck for span in spans)
    parts = []
    for span in spans:
        text = f"~~{span.text}~~" if span.struck and is_partly_struck else span.text
        parts.append(f"{text} ({span.link})" if span.link not in ("", span.text) else text)
    return "".join(parts)


def _from_delimited(text: str) -> list[Sheet]:
    headings = list(itertools.islice(_HEADING.finditer(text), limits.SHEETS.most + 1))
    if not headings or text[: headings[0].start()].strip():
        return [_delimited_sheet("", text, first_line=1, earlier_cells=0)]
    limits.SHEETS.check(len(headings))
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    sheets = []
    cells = 0
    for heading, end in zip(headings, ends, strict=True):
        line = text.count("\n", 0, heading.end()) + 1
        sheet = _delimited_sheet(heading[1], text[heading.end() : end], line, cells)
        cells += sum(map(len, sheet.columns))
        sheets.append(sheet)
    return [sheet for sheet in sheets if not sheet.is_empty] or sheets[:1]


def _delimited_sheet(name: str, text: str, first_line: int, earlier_cells: int) -> Sheet:
    _check_is_delimited(text.strip())
    delimiter = _delimiter(text)
    sheet = Sheet(name)
    rows: list[list[str]] = []
    has_data = False
    for line, row in _records(text, delimiter, first_line):
        if not sheet.header:
            sheet.header = row if any(row) else ()
            limits.SHEET_COLUMNS.check(len(row))
        elif not has_data and not any(sheet.header[1:]) and _could_be_header(row):
            sheet.titles.append(sheet.header[0])
            sheet.header = row
            rows.clear()
            limits.SHEET_COLUMNS.check(len(row))
        elif any(row[len(sheet.header) :]):
            raise InvalidArgumentError(
                f"Line {line} has {len(row)} cells, and the header has {len(sheet.header)}. "
                f'Put double quotes around a value with {delimiter!r} in it, as in "1,200".'
            )
        else:
            rows.append(row)
            has_data = has_data or any(row)
            limits.SHEET_ROWS.check(len(sheet.titles) + 1 + len(rows))
            limits.WORKBOOK_CELLS.check(earlier_cells + (1 + len(rows)) * len(sheet.header))
    while rows and not any(rows[-1]):
        rows.pop()
    width = max(map(_filled_width, [sheet.header, *rows]))
    sheet.header = sheet.header[:width]
    sheet.columns = _typed_columns(rows, width, delimiter)
    return sheet


def _filled_width(row: Sequence[str]) -> int:
    """The number of cells without the empty ones at the end, which a spreadsheet adds when it saves CSV."""
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width


def _check_is_delimited(text: str) -> None:
    first_line = text.partition("\n")[0].strip()
    if first_line.startswith("|") and first_line.endswith("|"):
        raise InvalidArgumentError("A Markdown table needs a line such as |---|---| below its header, a cell for each.")
    if text.startswith(("[", "{", "<")) and text.endswith(("]", "}", ">")):
        raise InvalidArgumentError(f"This looks like JSON or markup. {_WHAT_WORKS}")


def _delimiter(text: str) -> str:
    """The one that most of the first lines have, outside quotation marks. A tab wins a tie, and a comma loses it."""
    lines = _QUOTED.sub("", text[:_DELIMITER_SAMPLE_CHARS]).split("\n")
    counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in "\t;,"}
    likeliest = max(counts, key=counts.__getitem__)
    return likeliest if counts[likeliest] else ","


def _records(text: str, delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    lines = io.StringIO(text.rstrip("\n") + "\n")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield first_line + reader.line_num - 1, [cell.strip() for cell in row]
    except csv.Error as error:
        if "field limit" in str(error) and '"' not in text:  # With quotes, one may just not be closed.
            limits.CELL_CHARS.check(csv.field_size_limit() + 1)
        raise InvalidArgumentError(
            f"Line {first_line + reader.line_num - 1} is not valid CSV ({error}). "
            'Close each quoted value, and write a quotation mark inside one as "".'
        ) from None


def _could_be_header(row: Sequence[str]) -> bool:
    """`1,200` below a single heading is a number that lacks its quotes."""
    return any(row[1:]) and any(map(str.isalpha, "".join(row)))


def _typed_columns(rows: Sequence[Sequence[str]], count: int, delimiter: str) -> list[list[Cell]]:
    mark = decimal_mark(itertools.chain.from_iterable(rows), expects_comma=delimiter == ";")
    columns = ([row[index] if index < len(row) else "" for row in rows] for index in range(count))
    return [cells_of_texts(column, mark) for column in columns]
