"""Rows as plain text: CSV that a spreadsheet opens rightly and runs nothing of, or a Markdown table."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from echo_storage.making.values import as_text
from echo_storage.text.encodings import UTF8, encode

_ROWS_AT_A_TIME = 1000
_FORMULA_START = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_HARMLESS = re.compile(r"-|[-+]\d+(?:\.\d+)?%?")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&]")


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # Without it, Excel reads the system's code page.
    remaining = itertools.chain([header], rows)
    while batch := list(itertools.islice(remaining, _ROWS_AT_A_TIME)):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows(map(_disarmed, row) for row in batch)
        yield encode(text.getvalue(), UTF8, "")


def to_markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    rule = ["---" for _ in header]
    for row in itertools.chain([header, rule], rows):
        cells = ("<br>".join(_MARKUP.sub(r"\\\g<0>", as_text(value)).splitlines()) for value in row)
        yield encode(f"| {' | '.join(cells)} |\n", UTF8, "")


def _disarmed(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and _FORMULA_START.match(value) and not _HARMLESS.fullmatch(value):
        return f"'{value}"
    return as_text(value)
