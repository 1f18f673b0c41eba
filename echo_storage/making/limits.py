"""How much one made file may hold. It is made in the host's own process, so these bound time and memory."""

from typing import NamedTuple

from echo_storage.errors import LimitError


class Limit(NamedTuple):
    most: int
    of: str  # What is counted, and in what.
    advice: str = "Split it into several files."

    def check(self, count: int) -> None:
        if count > self.most:
            raise LimitError(f"The limit is {self.most:,} {self.of}, and this has more. {self.advice}")


_USE_CSV = "Save it as .csv, or split it."

MARKDOWN_CHARS = Limit(1_000_000, "characters in Markdown or Word")
MARKDOWN_LINES = Limit(50_000, "lines of Markdown")
MARKDOWN_CELLS = Limit(50_000, "table cells in Markdown or Word", "Put large tables in an .xlsx, given as CSV.")
NESTING = Limit(20, "lists or quotations inside each other", "Indent less.")
WORD_COLUMNS = Limit(63, "columns in a Word table", "Put the table in an .xlsx.")
PICTURES = Limit(200, "pictures in a file")
PICTURE_BYTES = Limit(64 << 20, "bytes of pictures in a file", "Use smaller pictures, or fewer.")
CSV_CHARS = Limit(20_000_000, "characters of text for a file", _USE_CSV)
SHEETS = Limit(200, "sheets in a workbook")
WORKBOOK_CELLS = Limit(2_000_000, "cells in a workbook", _USE_CSV)
SHEET_ROWS = Limit(1_048_576, "rows in a sheet", _USE_CSV)
SHEET_COLUMNS = Limit(16_384, "columns in a sheet", _USE_CSV)
CELL_CHARS = Limit(32_767, "characters in a sheet's cell", _USE_CSV)
