"""Which kind of document a file is. Its content decides: people rename files, and programs export CSV as .xls."""

import codecs
import io
import re
from typing import IO, NamedTuple

from echo_storage.errors import LimitError, NotTextError, StorageError

# How files of each kind start.
PDF = b"%PDF-"
ZIP = b"PK\3\4"
COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"  # Office's old formats, and its encrypted new ones.

HEAD_BYTES = 1024  # A PDF's signature may lie anywhere in this much.
_PICTURE_START = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|II\*\0|MM\0\*|GIF8[79]a|RIFF....WEBP|BM....\0{4}", re.DOTALL)
_PDF_START = re.compile(rb"%PDF-\d\.\d[^\r\n]*(?:\s|%[^\r\n]*[\r\n])++\d+\s+\d+\s+obj")
_PDF_END = re.compile(rb"startxref\s+\d+\s+%%EOF[\s\0]*\Z")


class Format(NamedTuple):
    reader: str  # The module beside this one whose `read(stream)` yields the document's blocks.
    library: str = ""  # What the reader cannot do without, so that its absence is told before a process is started.
    has_headings: bool = False  # Its sections are headings, so no other line may look like one.


WORKBOOK = Format("workbooks", "python_calamine")
PAGES = Format("pdf", "pypdfium2")
WORD = Format("word", "lxml", has_headings=True)
SLIDES = Format("slides", "lxml")
OLD_WORD = Format("old_word", "olefile", has_headings=True)
OLD_SLIDES = Format("old_slides", "olefile")
OPEN_TEXT = Format("opendocument", "lxml", has_headings=True)
OPEN_SLIDES = Format("opendocument", "lxml")
EPUB = Format("epub", "lxml", has_headings=True)
OUTLOOK = Format("outlook", "olefile", has_headings=True)
# These are text on disk, and are converted only on request.
RTF = Format("rtf", has_headings=True)
MAIL = Format("mail", has_headings=True)
NOTEBOOK = Format("notebooks")
SOURCES = (RTF, MAIL, NOTEBOOK)
# It has text only for OCR.
PICTURE = Format("pictures")
SCANNABLE = (PAGES, WORD, PICTURE)

# Goes up whenever a reader's text changes, so that what was made of the older text is made again.
READER_VERSION = 3

_BY_FOLDER = {"xl": WORKBOOK, "word": WORD, "ppt": SLIDES}
_BY_MEDIA_TYPE = {
    b"application/vnd.oasis.opendocument.spreadsheet": WORKBOOK,
    b"application/vnd.oasis.opendocument.text": OPEN_TEXT,
    b"application/vnd.oasis.opendocument.presentation": OPEN_SLIDES,
    b"application/epub+zip": EPUB,
}
_BY_EXTENSION = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xltx", ".xltm", ".xls", ".ods", ".ots", ".et"), WORKBOOK),
    **dict.fromkeys((".docx", ".docm", ".dotx", ".dotm", ".doc", ".wps"), WORD),
    **dict.fromkeys((".pptx", ".pptm", ".ppsx", ".ppsm", ".potx", ".potm", ".ppt", ".pps", ".dps"), SLIDES),
    **dict.fromkeys((".odt", ".ott"), OPEN_TEXT),
    **dict.fromkeys((".odp", ".otp"), OPEN_SLIDES),
    ".epub": EPUB,
    ".pdf": PAGES,
}
# Names that text files have too, so that they mean a document only on a compound file.
_COMPOUND_BY_EXTENSION = {".msg": OUTLOOK, ".dot": OLD_WORD, ".pot": OLD_SLIDES, ".xlt": WORKBOOK, "": OLD_WORD}
_OLD_FORMS = {WORD: OLD_WORD, SLIDES: OLD_SLIDES}
_SOURCE_BY_EXTENSION = {".eml": MAIL, ".ipynb": NOTEBOOK}
RTF_START = b"{\\rtf"


class Refusal(Exception):
    """Why a document has no text, as the rest of a sentence that starts with its name."""

    def __init__(self, reason: str, *, limit: bool = False, ocr_helps: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.limit = limit
        self.ocr_helps = ocr_helps  # It holds nothing but pictures.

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
        for media_type, declared in _BY_MEDIA_TYPE.items():
            if b"mimetype" + media_type in head[:128]:
                return declared
        return _zipped_format(stream) or _BY_EXTENSION.get(extension)
    if head.startswith(COMPOUND):  # The converter looks inside, and may choose another reader.
        named = _BY_EXTENSION.get(extension) or _COMPOUND_BY_EXTENSION.get(extension)
        return _OLD_FORMS.get(named, named) if named else None
    return None


def source_format_of(head: bytes, extension: str) -> Format | None:
    """The format of a text file that can also be rendered: RTF under any name, an e-mail or a notebook."""
    if head[:HEAD_BYTES].removeprefix(codecs.BOM_UTF8).lstrip().startswith(RTF_START):
        return RTF
    return _SOURCE_BY_EXTENSION.get(extension)


def is_picture(head: bytes) -> bool:
    return _PICTURE_START.match(head) is not None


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


def _zipped_format(stream: IO[bytes]) -> Format | None:
    """The format of a zipped document, which its `mimetype` part or the name of its main folder tells."""
    import zipfile
    import zlib

    try:
        archive = zipfile.ZipFile(stream)
        names = archive.namelist()
        if "mimetype" in names and archive.getinfo("mimetype").compress_type <= zipfile.ZIP_DEFLATED:
            media_type = archive.open("mimetype").read(128)
            return _BY_MEDIA_TYPE.get(media_type.strip().removesuffix(b"-template"))
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, OSError):
        return None
    if "[Content_Types].xml" not in names:
        return None
    for name in names:
        folder = name.replace("\\", "/").partition("/")[0]
        if folder in _BY_FOLDER:
            return _BY_FOLDER[folder]
    return None
