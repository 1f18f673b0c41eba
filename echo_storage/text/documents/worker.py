"""The converter's process: an order on standard input, the job's output on standard output, and then a receipt."""

import contextlib
import errno
import gc
import importlib
import io
import json
import os
import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any, NoReturn

from echo_storage.errors import StorageError
from echo_storage.text.documents.formats import COMPOUND, DAMAGED, ENCRYPTED, ZIP, Refusal
from echo_storage.text.documents.receipts import Receipt
from echo_storage.units import MB, human_size
from echo_storage.volume.system import cap_memory, open_passed

MAX_EXPANDED = 1024 * MB  # A 50 MB workbook expands to about half of this.
_ALWAYS_ALLOWED = 64 * MB
_MAX_RATIO = 200  # Offices compress by 5 to 50 times.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # Readers make many that last, and Python would look them over again and again.
_MANIFEST = "META-INF/manifest.xml"

Work = Callable[[Sequence[IO[bytes]], Mapping[str, Any], IO[bytes]], None]


def main() -> NoReturn:
    """Do the job that standard input orders, and end the process."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        output = _take_standard_output()
        order = json.load(sys.stdin.buffer)
        inputs = [open_passed(file) for file in order["inputs"]]
        work: Work = importlib.import_module(order["module"]).work
    except ModuleNotFoundError as error:
        _finish(receipt_for(error))
    except Exception as error:  # noqa: BLE001 - no input has been looked at, so none is to blame.
        _finish(Receipt("failed", f"the converter could not start ({type(error).__name__})"))
    try:
        _cap_memory(order["base_memory"], sum(map(_expanded_size, inputs)))
        work(inputs, order["request"], output)
        output.flush()
        _finish(Receipt("converted", output_bytes=output.tell()))
    except BaseException as error:  # noqa: BLE001 - parsers raise anything, and a Rust panic is no `Exception`.
        _finish(receipt_for(error))


def receipt_for(error: BaseException) -> Receipt:
    """Whether the document or the machine is to blame. A parser may have wrapped the machine's error in its own."""
    if isinstance(error, Refusal):
        return Receipt("too_large" if error.limit else "refused", error.reason)
    if isinstance(error, StorageError):
        return Receipt("error", str(error), error_class=type(error).__name__)
    if isinstance(error, ModuleNotFoundError) and error.name and not error.name.startswith("echo_storage"):
        return Receipt("missing", error.name)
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
    """The file for the output, from its start. What a wrapper script or a library prints stays out of it."""
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    output.seek(0)
    return output


def _expanded_size(source: IO[bytes]) -> int:
    """The document's size when unzipped. Refuses what no reader should be given."""
    head = source.read(len(COMPOUND))
    size = source.seek(0, io.SEEK_END)
    source.seek(0)
    if head == COMPOUND and "EncryptedPackage".encode("utf-16-le") in source.read():
        raise Refusal(ENCRYPTED)
    if head.startswith(ZIP):
        size = _check_zip_file(zipfile.ZipFile(source), size)
    source.seek(0)
    return size


def _check_zip_file(archive: zipfile.ZipFile, zipped_size: int) -> int:
    allowed = min(max(_ALWAYS_ALLOWED, _MAX_RATIO * zipped_size), MAX_EXPANDED)
    size = sum(part.file_size for part in archive.infolist())
    if size > allowed:
        raise Refusal(
            f"expands to {human_size(size)}, past the limit of {human_size(allowed)} for a document of its size. "
            "Ask for a part of it.",
            limit=True,
        )
    # OpenDocument encrypts each part, and says so in its manifest.
    if _MANIFEST in archive.namelist() and b":encryption-data" in archive.open(_MANIFEST).read(MB):
        raise Refusal(ENCRYPTED)
    return size


def _cap_memory(base: int, expanded_size: int) -> None:
    cap = min(base + 24 * expanded_size, 4096 * MB)
    with contextlib.suppress(ImportError, ValueError, OSError):  # Not every system can.
        cap_memory(cap)
