"""The converting process: a document on standard input, its text on standard output, and then a receipt."""

import contextlib
import errno
import importlib
import io
import os
import sys
import zipfile
from collections.abc import Callable, Iterable
from typing import IO, NoReturn

from echo_storage.text.documents.formats import COMPOUND, DAMAGED, ENCRYPTED, WORKBOOK, ZIP, Refusal
from echo_storage.text.documents.receipts import Receipt
from echo_storage.units import MB, human_size

MAX_EXPANDED = 1024 * MB  # A 50 MB workbook expands to about half of this.
MAX_TEXT = 512 * MB
_ALWAYS_ALLOWED = 64 * MB
_MAX_RATIO = 200  # Offices compress by 5 to 50 times.

Reader = Callable[[IO[bytes]], Iterable[str]]


def main(reader: str) -> NoReturn:
    """Convert with the module of this name, and end the process."""
    try:
        text = _take_standard_output()
        read: Reader = importlib.import_module(f"{__package__}.{reader}").read
    except Exception as error:  # noqa: BLE001 - the document has not been looked at, so it is not to blame.
        _finish(Receipt("failed", f"the converter could not start ({type(error).__name__})"))
    try:
        _cap_memory(_expanded_size(sys.stdin.buffer, reader))
        _finish(Receipt("converted", text_bytes=_write(read(sys.stdin.buffer), text)))
    except BaseException as error:  # noqa: BLE001 - parsers raise anything, and a Rust panic is no `Exception`.
        _finish(receipt_for(error))


def receipt_for(error: BaseException) -> Receipt:
    """Whether the document or the machine is to blame. A parser may have wrapped the machine's error in its own."""
    if isinstance(error, Refusal):
        return Receipt("too_large" if error.limit else "refused", error.reason)
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, MemoryError):
            return Receipt("out_of_memory")
        # A damaged zip file makes its reader seek to before the start, which is EINVAL.
        if isinstance(cause, OSError) and cause.errno and cause.errno != errno.EINVAL:
            return Receipt("failed", os.strerror(cause.errno))
        if isinstance(cause, ImportError | KeyboardInterrupt | SystemExit | SystemError):
            return Receipt("failed", f"the converter was stopped by {type(cause).__name__}")
        cause = cause.__context__
    return Receipt("refused", DAMAGED)


def _finish(receipt: Receipt) -> NoReturn:
    sys.stderr.buffer.write(receipt.line())
    sys.stderr.flush()
    os._exit(0)  # Freeing a large workbook cell by cell would only keep the caller waiting.


def _take_standard_output() -> IO[bytes]:
    """The file for the text, from its start. What a wrapper script or a library prints stays out of it."""
    text = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    text.seek(0)
    return text


def _expanded_size(source: IO[bytes], reader: str) -> int:
    """The document's size when unzipped. Refuses what no reader should be given."""
    head = source.read(len(COMPOUND))
    size = source.seek(0, io.SEEK_END)
    source.seek(0)
    if head == COMPOUND:
        _check_compound_file(source, reader)
    elif head.startswith(ZIP):
        size = _check_zip_file(zipfile.ZipFile(source), size, reader)
    source.seek(0)
    return size


def _check_compound_file(source: IO[bytes], reader: str) -> None:
    if "EncryptedPackage".encode("utf-16-le") in source.read():
        raise Refusal(ENCRYPTED)
    if reader != WORKBOOK.reader:
        raise Refusal("is in Office's old format, whatever its name says. Ask for it saved anew, or as PDF.")


def _check_zip_file(archive: zipfile.ZipFile, zipped_size: int, reader: str) -> int:
    allowed = min(max(_ALWAYS_ALLOWED, _MAX_RATIO * zipped_size), MAX_EXPANDED)
    size = sum(part.file_size for part in archive.infolist())
    if size > allowed:
        raise Refusal(
            f"expands to {human_size(size)}, past the limit of {human_size(allowed)} for a document of its size. "
            "Ask for a part of it.",
            limit=True,
        )
    if reader != WORKBOOK.reader and b"purl.oclc.org/ooxml" in archive.open("_rels/.rels").read(MB):
        raise Refusal("is saved as Strict Open XML, which cannot be read here. Ask for it in the usual format.")
    return size


def _cap_memory(expanded_size: int) -> None:
    cap = min(384 * MB + 24 * expanded_size, 4096 * MB)
    with contextlib.suppress(ImportError, ValueError, OSError):  # Not every system can.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))


def _write(lines: Iterable[str], text: IO[bytes]) -> int:
    """Returns how many bytes were written."""
    size = 0
    for line in lines:
        size += text.write(f"{line}\n".encode(errors="replace"))
        if size > MAX_TEXT:
            raise Refusal(f"has over {human_size(MAX_TEXT)} of text, the limit. Ask for a part of it.", limit=True)
    text.flush()
    return size
