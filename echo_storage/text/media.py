"""Media types, by file name."""

import functools
import posixpath

_OFFICE = "application/vnd.openxmlformats-officedocument."
_MISSING_FROM_PYTHON = {
    ".docx": _OFFICE + "wordprocessingml.document",
    ".pptx": _OFFICE + "presentationml.presentation",
    ".xlsx": _OFFICE + "spreadsheetml.sheet",
    ".xlsm": "application/vnd.ms-excel.sheet.macroEnabled.12",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".gz": "application/gzip",
    ".jsonl": "application/jsonl",
    ".log": "text/plain",
    ".md": "text/markdown",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


@functools.cache
def _types() -> dict[str, str]:
    import mimetypes

    # Python's own table, not the machine's, so that every host gives the same answer.
    _, standard_types = mimetypes.MimeTypes().types_map
    return standard_types | _MISSING_FROM_PYTHON


def extension(name: str) -> str:
    """In lower case and with its dot, or empty."""
    return posixpath.splitext(name)[1].lower()


def media_type(name: str) -> str:
    return _types().get(extension(name), "application/octet-stream")
