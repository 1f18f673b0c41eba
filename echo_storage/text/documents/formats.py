"""Which kind of document a file is. Its content decides: people rename files, and programs export CSV as .xls."""

from typing import IO, NamedTuple

from echo_storage.errors import LimitError, NotTextError, StorageError

PDF, ZIP, COMPOUND = (b"%PDF-", b"PK\3\4", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")


class Format(NamedTuple):
    reader: str  # The module beside this one,
    library: str  # and what it needs.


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
        self.reason, self.limit = reason, limit

    def error(self, name: str) -> StorageError:
        return (LimitError if self.limit else NotTextError)(f"{name} {self.reason}")


DAMAGED = "is damaged, so it cannot be read. Ask for another copy."
ENCRYPTED = "is encrypted with a password. Ask for a copy without one."


def format_of(stream: IO[bytes], extension: str) -> Format | None:
    stream.seek(0)
    head = stream.read(1024)
    if head.startswith(PDF) or (extension == ".pdf" and PDF in head):
        return PAGES
    if head.startswith(ZIP):
        return WORKBOOK if _ODS in head[:128] else _zipped(stream) or _BY_EXTENSION.get(extension)
    return _BY_EXTENSION.get(extension) if head.startswith(COMPOUND) else None


def is_document_name(extension: str) -> bool:
    return extension in _BY_EXTENSION


def _zipped(stream: IO[bytes]) -> Format | None:
    import zipfile

    try:
        names = zipfile.ZipFile(stream).namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return None
    folders = (name.partition("/")[0] for name in names)
    return next(filter(None, map(_BY_FOLDER.get, folders)), None) if "[Content_Types].xml" in names else None
