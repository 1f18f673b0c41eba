"""Which kind of document a file is. Its content decides: people rename files, and programs export CSV as .xls."""

import io
import re
from typing import IO, NamedTuple

from echo_storage.errors import LimitError, NotTextError, StorageError

# How files of each kind start.
PDF = b"%PDF-"
ZIP = b"PK\3\4"
COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # Office's old formats, and its encrypted new ones.

HEAD_BYTES = 1024  # A PDF's signature may lie anywhere in this much.
_PDF_START = re.compile(rb"%PDF-\d\.\d[^\r\n]*(?:\s|%[^\r\n]*[\r\n])++\d+\s+\d+\s+obj")
_PDF_END = re.compile(rb"startxref\s+\d+\s+%%EOF[\s\0]*\Z")


class Format(NamedTuple):
    reader: str  # The name of the module beside this one that reads it.
    library: str  # The name of the library that the reader imports.


WORKBOOK = Format("workbooks", "python_calamine")
WORD = Format("word", "docx")
SLIDES = Format("slides", "pptx")
PAGES = Format("pdf", "pypdfium2")

_BY_FOLDER = {"xl": WORKBOOK, "word": WORD, "ppt": SLIDES}
_BY_EXTENSION = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".et"), WORKBOOK),
    **dict.fromkeys((".docx", ".docm"), WORD),
    **dict.fromkeys((".pptx", ".pptm", ".ppsx"), SLIDES),
    ".pdf": PAGES,
}
_ODS = b"application/vnd.oasis.opendocument.spreadsheet"


class Refusal(Exception):
    """Why a document has no text, as the rest of a sentence that starts with its name."""

    def __init__(self, reason: str, *, limit: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.limit = limit

    def error(self, name: str) -> StorageError:
        message = f"{name} {self.reason}"
        return LimitError(message) if self.limit else NotTextError(message)


DAMAGED = "is damaged, so it cannot be read. Ask for another copy."
ENCRYPTED = "is encrypted with a password. Ask for a copy without one."


def format_of(stream: IO[bytes], extension: str) -> Format | None:
    """The format of a document, or None for any other file. The extension counts only where the content is unclear."""
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    if _is_pdf(stream, head, extension):
        return PAGES
    if head.startswith(ZIP):
        if _ODS in head[:128]:
            return WORKBOOK
        return _office_format(stream) or _BY_EXTENSION.get(extension)
    if head.startswith(COMPOUND):
        return _BY_EXTENSION.get(extension)
    return None


def is_document_name(extension: str) -> bool:
    return extension in _BY_EXTENSION


def _is_pdf(stream: IO[bytes], head: bytes, extension: str) -> bool:
    """The signature alone is not enough, since a text may mention it. Nor must a PDF be binary, or whole."""
    starts_with_signature = head.startswith(PDF)
    named_pdf = extension == ".pdf"
    if not starts_with_signature and not (named_pdf and PDF in head):
        return False
    size = stream.seek(0, io.SEEK_END)
    stream.seek(max(size - HEAD_BYTES, 0))
    if _PDF_END.search(stream.read(HEAD_BYTES)) or b"\0" in head:
        return True
    # What remains is a PDF that was cut short or added to, or a text that quotes the start of one.
    start = _PDF_START.search(head)
    if start is None:
        return False
    has_binary_mark = not start[0].isascii()  # Most writers put one in a comment below the signature.
    return has_binary_mark or (starts_with_signature and named_pdf)


def _office_format(stream: IO[bytes]) -> Format | None:
    """The format of a zipped Office file, which the name of its main folder tells."""
    import zipfile

    try:
        names = zipfile.ZipFile(stream).namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return None
    if "[Content_Types].xml" not in names:
        return None
    for name in names:
        folder = name.partition("/")[0]
        if folder in _BY_FOLDER:
            return _BY_FOLDER[folder]
    return None
