"""Converting a document in a process of its own.

There its memory and time can be capped, a crash in a native parser costs one answer and not the host, and it
does not matter that PDFium is not thread-safe.
"""

import contextlib
import importlib.machinery
import importlib.util
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import IO

from echo_storage import import_path
from echo_storage.errors import BackendError, BusyError, LimitError, MissingExtraError, import_extra
from echo_storage.text.documents.formats import Format, Refusal
from echo_storage.text.documents.receipts import Receipt, find_receipt
from echo_storage.volume import blocks

MAX_SECONDS = 120.0
MAX_WAIT_SECONDS = 2 * MAX_SECONDS  # For other conversions to finish.
MAX_CONVERTERS = 4  # At a time, for each host process.

_OUT_OF_MEMORY = (
    "needs more memory to read than a document of its size may use; a stray cell far from the rest can cause this. "
    "Ask for a smaller copy, or for CSV."
)
# The folder around this package may be a project, so the package is loaded from it without putting it on the path.
_START_WORKER = """
import sys
reader, around_package, *libraries = sys.argv[1:]
sys.path += libraries
import importlib.machinery, importlib.util
spec = importlib.machinery.PathFinder.find_spec("echo_storage", [around_package])
sys.modules["echo_storage"] = package = importlib.util.module_from_spec(spec)
spec.loader.exec_module(package)
from echo_storage.text.documents.worker import main
main(reader)
"""
_PYTHON_VARIABLES_KEPT = ("PYTHONHOME", "PYTHONDONTWRITEBYTECODE")

_free_converters = threading.BoundedSemaphore(MAX_CONVERTERS)


def convert(stream: IO[bytes], kind: Format, name: str) -> IO[bytes]:
    """The document's text as UTF-8, in a temporary file.

    Raises `Refusal` only for what is certain to fail again, so that it can be remembered. All else that goes wrong
    is a `StorageError`.
    """
    command = _command(kind, name)
    with _turn(name), contextlib.ExitStack() as on_failure:
        try:
            text = on_failure.enter_context(tempfile.TemporaryFile())
            receipt = _run(command, stream, text, name)
            _check(receipt, name)
            text.truncate(receipt.text_bytes)
        except BackendError:
            raise
        except OSError as error:
            raise _failed(name, str(error.strerror)) from None
        on_failure.pop_all()
    return text


def too_busy(name: str) -> BusyError:
    return BusyError(f"{name} is still waiting to be converted to text. Try again.")


@contextlib.contextmanager
def _turn(name: str) -> Iterator[None]:
    free_converters = _free_converters  # A fork replaces the global.
    if not free_converters.acquire(timeout=MAX_WAIT_SECONDS):
        raise too_busy(name)
    try:
        yield
    finally:
        free_converters.release()


def _command(kind: Format, name: str) -> list[str]:
    # Starting a frozen application's executable would start the application again.
    if getattr(sys, "frozen", False) or not sys.executable:
        raise BackendError(f"{name} cannot be read: this application has no Python interpreter to convert it with.")
    if importlib.util.find_spec(kind.library) is None:
        import_extra(kind.library, "documents")
    libraries = import_path.trusted_path()
    if importlib.machinery.PathFinder.find_spec(kind.library, libraries) is None:
        raise MissingExtraError(
            f"This needs {kind.library}, which is never loaded from a project's folder: "
            "install echo-storage with its [documents] extra."
        )
    # -P leaves the current folder off the path. -S skips .pth files and sitecustomize, which can lead into a project.
    around_package = os.path.dirname(import_path.PACKAGE)
    return [sys.executable, "-P", "-S", "-c", _START_WORKER, kind.reader, around_package, *libraries]


def _environment() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PYTHON") or name in _PYTHON_VARIABLES_KEPT
    }
    return {**kept, "OPENBLAS_NUM_THREADS": "1"}


def _run(command: list[str], document: IO[bytes], text: IO[bytes], name: str) -> Receipt:
    import subprocess

    with tempfile.TemporaryFile() as copy:
        document.seek(0)
        copy.writelines(blocks(document))
        copy.seek(0)
        try:
            process = subprocess.run(
                command,
                stdin=copy,
                stdout=text,
                stderr=subprocess.PIPE,
                env=_environment(),
                cwd=os.sep,  # Some systems look for native libraries in the current folder.
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise LimitError(f"{name} takes over {MAX_SECONDS:g} s to read. Ask for a part of it.") from None
    if receipt := find_receipt(process.stderr):
        return receipt
    if b"memory allocation" in process.stderr or b"bad_alloc" in process.stderr:  # Rust and C++ abort.
        return Receipt("out_of_memory")
    if process.returncode < 0:
        return Receipt("failed", f"the converter was ended by signal {-process.returncode}; the file may be damaged")
    return Receipt("failed", f"the converter gave no answer, and ended with code {process.returncode}")


def _check(receipt: Receipt, name: str) -> None:
    if receipt.outcome in ("refused", "too_large"):
        raise Refusal(receipt.reason, limit=receipt.outcome == "too_large")
    if receipt.outcome == "out_of_memory":
        raise LimitError(f"{name} {_OUT_OF_MEMORY}")
    if receipt.outcome != "converted":
        raise _failed(name, receipt.reason)


def _failed(name: str, reason: str) -> BackendError:
    return BackendError(f"{name} could not be converted to text: {reason}. Try again.")


def _forget_the_parents_converters() -> None:
    global _free_converters
    _free_converters = threading.BoundedSemaphore(MAX_CONVERTERS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_converters)
