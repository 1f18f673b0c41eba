"""CSV and TSV files, as a sheet."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import IO, Any

from echo_storage.tables.numbers import read_number
from echo_storage.tables.sheet import Cell, Sheet, compacted
from echo_storage.text.documents.formats import Refusal

MAX_COLUMNS = 2000
MAX_CELL_CHARACTERS = 131_072  # That of the csv module.

_DELIMITERS = "\t;|,，"  # Of two that fit equally well, the earlier is the less likely to be in a cell by chance.
_NO_DELIMITER = "\x1f"
_SAMPLE_LINES = 200
_CHUNK_ROWS = 20_000
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_MARKUP = re.compile(r'\s*(?:<[?!]|<(?:html|table|meta|head|body)|\{\s*(?:"|$)|\[\s*(?:[{\[]|$))', re.IGNORECASE)
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # How exports keep Excel from dropping a leading zero.


def read_delimited(text: IO[str]) -> Sheet:
    """`text` is seekable, and has its line ends as they were saved."""
    try:
        return _read(text, strict=True)
    except csv.Error:  # A quote is in the middle of a cell, as in `"Big" TV`.
        text.seek(0)
        return _read(text, strict=False)


def _read(text: IO[str], *, strict: bool) -> Sheet:
    head = list(islice(text, _SAMPLE_LINES)) or [""]
    head[0] = head[0].removeprefix("\ufeff")
    if _MARKUP.match(head[0]):
        raise Refusal("is HTML, XML or JSON, whatever its name says. Ask for it saved as xlsx or CSV.")
    if hint := _HINT.fullmatch(head[0]):
        delimiter = hint[1]
        head[0] = "\n"
    else:
        delimiter = _delimiter(head)
    reader = csv.reader(chain(head, text), delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)
    records = reader if strict else _one_a_line(reader)

    columns: list[list[Cell]] = []
    lengths: list[int] = []
    while chunk := list(islice(records, _CHUNK_ROWS)):
        if max(map(len, chunk)) > MAX_COLUMNS:
            raise Refusal(f"has over {MAX_COLUMNS:,} columns, the limit. Ask for a part of it.", limit=True)
        for index, cells in enumerate(zip_longest(*chunk, fillvalue="")):
            if index == len(columns):
                columns.append([""] * len(lengths))
            columns[index] += _tidied(cells)
        lengths += map(len, chunk)
        for column in columns:
            column += [""] * (len(lengths) - len(column))
    shorter = {number: length for number, length in enumerate(lengths, 1) if length < len(columns)}
    return compacted(Sheet("", columns, range(1, len(lengths) + 1), range(len(columns)), delimiter, shorter))


def _tidied(cells: tuple[str, ...]) -> Iterator[str]:
    """The cells without spaces around them. Equal cells become one object, which saves a large file's memory."""
    distinct = set(cells)
    tidied = dict(zip(distinct, map(str.strip, distinct), strict=True))
    if '="' in "".join(distinct):
        for cell, stripped in tidied.items():
            if found := _TEXT_FORMULA.fullmatch(stripped):
                tidied[cell] = found[1]
    return map(tidied.__getitem__, cells)


def _one_a_line(reader: Any) -> Iterator[list[str]]:
    """The records of a file with stray quotes. One that is never closed would swallow the rows below it."""
    number = 0
    try:
        for number, record in enumerate(reader, 1):
            if reader.line_num != number:
                raise Refusal(
                    f"has a double quote in row {number} or below that is not closed where its cell ends, "
                    "so its rows cannot be told apart. Correct that quote."
                )
            yield record
    except csv.Error:
        raise Refusal(
            f"has a cell of over {MAX_CELL_CHARACTERS:,} characters in row {number + 1}, or a double quote there "
            "that is never closed. Correct that row."
        ) from None


def _delimiter(lines: list[str]) -> str:
    """The one that gives the most lines the same number of cells."""
    filled = [line.strip() for line in lines if line.strip()]
    # A single column of 1,200 or 1,5 has commas only in its numbers.
    if len(filled) > 1 and "," not in filled[0] and all(read_number(line) for line in filled[1:] if "," in line):
        candidates = _DELIMITERS.replace(",", "")
    else:
        candidates = _DELIMITERS
    best = max(candidates, key=lambda delimiter: _even_lines(lines, delimiter))
    if best in "|，" and 2 * _even_lines(lines, best) <= len(filled):
        return _NO_DELIMITER
    return best if _even_lines(lines, best) else _NO_DELIMITER


def _even_lines(lines: list[str], delimiter: str) -> int:
    counts: Counter[int] = Counter()
    with contextlib.suppress(csv.Error):
        for record in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if len(record) > 1:
                counts[len(record)] += 1
    return max(counts.values(), default=0)
