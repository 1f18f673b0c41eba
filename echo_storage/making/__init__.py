"""Word and Excel files, made from text or rows. Nothing here touches storage: pictures come through a callback.

The modules that need the `documents` extra are imported only when a file is made.
"""

import importlib.util
import re
from collections.abc import Callable, Iterable, Sequence
from typing import IO, NamedTuple

from echo_storage.errors import needing
from echo_storage.making import limits
from echo_storage.text.encodings import BOM, UTF8, encode

WORD = ".docx"
WORKBOOK = ".xlsx"

OpenPicture = Callable[[str], IO[bytes]]  # From an address in the text. It raises a StorageError if there is none.

_MAX_CHARACTER_BYTES = 4
_LIBRARIES = {WORD: ("docx", "markdown_it", "PIL"), WORKBOOK: ("xlsxwriter", "markdown_it", "PIL")}
_ALL_IN_A_FENCE = {
    WORD: re.compile(r"\s*```(?:markdown|md)\r?\n(.*)\n```\s*", re.DOTALL),
    WORKBOOK: re.compile(r"\s*```(?:markdown|md|csv|tsv)?\r?\n(.*)\n```\s*", re.DOTALL),
}


class Made(NamedTuple):
    data: bytes
    warnings: Sequence[str] = ()  # Whole sentences about what was left out.


def can_make(extension: str) -> bool:
    """Whether a file with this extension is one that is made, and what that takes is installed."""
    return extension in _LIBRARIES and all(map(importlib.util.find_spec, _LIBRARIES[extension]))


def check_source_size(size: int) -> None:
    """Refuse, before it is read, UTF-8 of so many bytes that nothing could be made of it."""
    limits.CSV_CHARS.check(size // _MAX_CHARACTER_BYTES)


def from_text(extension: str, text: str, open_picture: OpenPicture | None) -> Made:
    """A document from Markdown, or a workbook from CSV, TSV or Markdown tables."""
    encode(text, UTF8, "")  # For its error about half a character.
    text = text.removeprefix(BOM)
    if fenced := _ALL_IN_A_FENCE[extension].fullmatch(text):
        text = fenced[1]
    with needing("documents"):
        from echo_storage.making.pictures import Pictures

        pictures = Pictures(open_picture)
        if extension == WORD:
            from echo_storage.making import word

            data = word.from_markdown(text, pictures)
        else:
            from echo_storage.making import sheets, workbook

            data = workbook.write(sheets.from_text(text), pictures)
    return Made(data, pictures.warnings)


def from_rows(extension: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Made:
    """A document or a workbook of one table. Text in the rows stays text."""
    with needing("documents"):
        from echo_storage.making.pictures import Pictures

        if extension == WORD:
            from echo_storage.making import word

            return Made(word.from_rows(header, rows, Pictures()))
        from echo_storage.making import sheets, workbook

        return Made(workbook.write([sheets.from_rows(header, rows)], Pictures()))
