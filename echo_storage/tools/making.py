"""Real Word and Excel files for the tools: when one is made, what it may replace, and where its pictures come from."""

import functools
import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import IO
from urllib.parse import unquote

from echo_storage import making
from echo_storage.artifacts import Artifact, documents
from echo_storage.errors import (
    InvalidArgumentError,
    InvalidPathError,
    LimitError,
    MissingExtraError,
    NotTextError,
    quoted,
)
from echo_storage.making import WORD, WORKBOOK, Made
from echo_storage.spaces import SpaceRouter
from echo_storage.spaces.paths import check_names_a_file
from echo_storage.text.documents.formats import format_of, is_document_name
from echo_storage.text.encodings import UTF16_BOMS
from echo_storage.text.media import extension
from echo_storage.tools.context import Context
from echo_storage.tools.results import ToolResult
from echo_storage.tools.saving import save, writable_path
from echo_storage.volume.streams import sha256_of

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TABLE_EXTENSIONS = (WORKBOOK, ".csv", ".tsv", WORD, ".md")
_HEAD_BYTES = 8192
_MAX_WARNINGS = 5
_NO_PATH = re.compile(r"(?![A-Za-z]:)[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_WILL_NOT_OPEN = "It is plain text, which will not open as that kind of document."


def write_document(context: Context, path: str, text: str, *, append: bool) -> ToolResult | None:
    """Make the document that `path` names. None if the text is to be stored as it is."""
    full_path = context.files.resolve(path)
    kind = extension(full_path)
    if not making.can_make(kind) or _holds_text(context.files, full_path):
        return None
    check_names_a_file(path)
    writable_path(context, path)
    _check_replaceable(context, full_path)
    if append and context.files.exists(full_path):
        raise NotTextError(
            f"{full_path} is a document, which cannot be added to. Write it again, with all of its text."
        )
    open_picture = functools.partial(_open_picture, context.files, posixpath.dirname(full_path))
    return _save_made(context, path, making.from_text(kind, text, open_picture))


def plain_text_warnings(name: str) -> list[str]:
    """The warning for text that is stored under a document's name."""
    kind = extension(name)
    if not is_document_name(kind):
        return []
    if not making.can_make(WORD) or not making.can_make(WORKBOOK):
        return [f"{_WILL_NOT_OPEN} Prefer .csv or .md."]
    return [f"{_WILL_NOT_OPEN} For a real one, write Markdown to a new .docx, or CSV to a new .xlsx."]


def check_table_name(path: str) -> None:
    """Refuse a path that `save_table` could not write."""
    check_names_a_file(path)
    kind = extension(path)
    if kind not in _TABLE_EXTENSIONS:
        raise InvalidArgumentError(f"A table cannot be saved as {quoted(path)}. Use {', '.join(_TABLE_EXTENSIONS)}.")
    if kind in (WORD, WORKBOOK) and not making.can_make(kind):
        raise MissingExtraError(f"A {kind} needs echo-storage's [documents] extra. Save it as .csv.")


def save_table(
    context: Context, path: str, columns: Sequence[str], rows: Iterable[Sequence[object]], *, notes: Sequence[str] = ()
) -> ToolResult:
    """Save every row, in the format that the path's extension names."""
    from echo_storage.making import delimited

    check_table_name(path)
    full_path = writable_path(context, path)
    kind = extension(path)
    holds_text = _holds_text(context.files, full_path)
    if not holds_text:
        _check_replaceable(context, full_path)
    if kind in _DELIMITERS:
        return save(context, path, delimited.to_csv(columns, rows, _DELIMITERS[kind]), notes=notes)
    if kind == ".md":
        return save(context, path, delimited.to_markdown(columns, rows), notes=notes)
    if holds_text:
        raise NotTextError(f"{full_path} is a text file despite its name, and stays one. Choose another name.")
    return _save_made(context, path, making.from_rows(kind, columns, rows), notes)


def report_document(context: Context, report: Artifact) -> tuple[Artifact | None, list[str]]:
    """The document of a finished report, if its name asks for one, and the warnings. It is made only once."""
    kind = extension(report.filename)
    if not making.can_make(kind):
        return None, plain_text_warnings(report.filename) if making.can_make(WORD) else []
    if document := documents.find(context.artifacts, context.session, report):
        return document, []
    files = context.stores.files
    open_picture = functools.partial(_open_picture, files, "") if files else None
    try:
        making.check_source_size(report.size)
        with context.artifacts.open(context.session, report.id) as stream:
            made = making.from_text(kind, stream.read().decode(), open_picture)
        return documents.keep(context.artifacts, context.session, report, made.data), _warnings(made)
    except (InvalidArgumentError, LimitError) as error:  # The report is final, so the user still gets its text.
        return None, [f"Warning: that is only its text, since {report.filename} could not be made. {error}"]


def _save_made(context: Context, path: str, made: Made, notes: Sequence[str] = ()) -> ToolResult:
    result = save(context, path, made.data, notes=[*_warnings(made), *notes])
    [card] = result.cards
    context.state.note_made(card.path, card.sha256)
    return result


def _warnings(made: Made) -> list[str]:
    shown = list(made.warnings[:_MAX_WARNINGS])
    if more := len(made.warnings) - len(shown):
        shown.append(f"So are {more} more.")
    return shown


def _holds_text(files: SpaceRouter, path: str) -> bool:
    """An empty file is no text: it is what a file manager leaves for "New document"."""
    if not files.exists(path):
        return False
    with files.open(path) as stream:
        head = stream.read(_HEAD_BYTES)
        is_binary = b"\0" in head and not head.startswith(UTF16_BOMS)
        return bool(head) and not is_binary and format_of(stream, extension(path)) is None


def _check_replaceable(context: Context, path: str) -> None:
    """A person's document holds more than its text, so only one that is just as this toolbox made it may go."""
    if not context.files.exists(path):
        return
    with context.files.open(path) as stream:
        sha256 = sha256_of(stream)
        is_empty = stream.tell() == 0
    made_hash = context.state.made_hash(path)
    if not is_empty and sha256 != made_hash:
        reason = "has been changed since you made it" if made_hash else "is not a text file"
        raise NotTextError(f"{path} {reason}, so it would be destroyed. Write a new file beside it.")
    context.state.note_seen(path, sha256)  # So the write fails if anyone changes it from here on.


def _open_picture(files: SpaceRouter, folder: str, address: str) -> IO[bytes]:
    """A file of the spaces. A relative path counts from the document's folder first, and then as in any tool."""
    path = address.removeprefix("sandbox:").replace("\\", "/")
    if _NO_PATH.match(path):
        raise InvalidPathError("Pictures come only from this chat's files. Give the path of one.")
    spellings = list(dict.fromkeys([path, unquote(path)]))
    beside = [posixpath.normpath(posixpath.join(folder, spelling)) for spelling in spellings]
    for candidate in [*beside, *spellings]:
        if files.exists(candidate):
            return files.open(candidate)
    return files.open(beside[0])
