"""Converting a document, or doing another job on documents, in a process of its own.

There its memory and time can be capped, a crash in a native parser costs one answer and not the host, and it
does not matter that PDFium is not thread-safe.
"""

import contextlib
import importlib.machinery
import importlib.util
import io
import json
import os
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from echo_storage import errors, import_path
from echo_storage.errors import BackendError, BusyError, LimitError, MissingExtraError, import_extra
from echo_storage.text.documents.formats import Format, Refusal
from echo_storage.text.documents.receipts import Receipt, find_receipt
from echo_storage.units import MB
from echo_storage.volume import blocks
from echo_storage.volume.system import pass_files

MAX_SECONDS = 120.0
MAX_WAIT_SECONDS = 2 * MAX_SECONDS  # For other conversions to finish.
MAX_CONVERTERS = 4  # At a time, for each host process.

_OCR_MEMORY = 3072 * MB
_OUT_OF_MEMORY = (
    "needs more memory to read than a document of its size may use; a stray cell far from the rest can cause this. "
    "Ask for a smaller copy, or for CSV."
)
# The folder around this package may be a project, so the package is loaded from it without putting it on the path.
_START_WORKER = """
import sys
around_package, *libraries = sys.argv[1:]
sys.path += libraries
import importlib.machinery, importlib.util
spec = importlib.machinery.PathFinder.find_spec("echo_storage", [around_package])
sys.modules["echo_storage"] = package = importlib.util.module_from_spec(spec)
spec.loader.exec_module(package)
from echo_storage.text.documents.worker import main
main()
"""
_PYTHON_VARIABLES_KEPT = ("PYTHONHOME", "PYTHONDONTWRITEBYTECODE")

_free_converters = threading.BoundedSemaphore(MAX_CONVERTERS)


class Job(NamedTuple):
    """Work for the converter's process.

    The module has a function `work(inputs, request, output)`. A `StorageError` that it raises reaches the caller as it
    is. Any other exception is taken to mean that an input is damaged, unless the machine caused it.
    """

    module: str
    libraries: Sequence[str] = ()  # Those that are looked for before a process is started.
    extra: str = "documents"  # What installs them.
    base_memory: int = 384 * MB  # What it may use besides the allowance for the size of its inputs.
    purpose: str = "converted to text"  # As in "a.pdf could not be converted to text".


def convert(stream: IO[bytes], kind: Format, name: str, *, ocr: bool = False) -> IO[bytes]:
    """The document's text and index, in a temporary file for `Converted` to read. Raises as `run_job` does."""
    job = Job(f"{__package__}.reading", [kind.library] if kind.library else [])
    if ocr:
        job = job._replace(extra="ocr", base_memory=_OCR_MEMORY)
    return run_job(job, [stream], {"format": kind, "ocr": ocr}, name)


def run_job(job: Job, inputs: Sequence[IO[bytes]], request: Mapping[str, Any], name: str) -> IO[bytes]:
    """What the job wrote, in a rewound temporary file. It is given copies of the inputs, and the request as JSON.

    Raises `Refusal` only for what is certain to fail again, so that it can be remembered. All else that goes wrong
    is a `StorageError`, which speaks of `name`.
    """
    command = _command(job, name)
    with _turn(name), contextlib.ExitStack() as on_failure:
        try:
            output = on_failure.enter_context(tempfile.TemporaryFile())
            receipt = _run(command, job, inputs, request, output, name)
            output.truncate(receipt.output_bytes)
            output.seek(0)
        except OSError as error:
            raise _failed(job, name, str(error.strerror)) from None
        _check(receipt, job, name)
        on_failure.pop_all()
    return output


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


def _command(job: Job, name: str) -> list[str]:
    # Starting a frozen application's executable would start the application again.
    if getattr(sys, "frozen", False) or not sys.executable:
        raise BackendError(f"{name} cannot be read: this application has no Python interpreter to convert it with.")
    libraries = import_path.trusted_path()
    for library in job.libraries:
        if importlib.util.find_spec(library) is None:
            import_extra(library, job.extra)
        if importlib.machinery.PathFinder.find_spec(library, libraries) is None:
            raise MissingExtraError(
                f"This needs {library}, which is never loaded from a project's folder: "
                f"install echo-storage with its [{job.extra}] extra."
            )
    # -P leaves the current folder off the path. -S skips .pth files and sitecustomize, which can lead into a project.
    around_package = os.path.dirname(import_path.PACKAGE)
    return [sys.executable, "-P", "-S", "-c", _START_WORKER, around_package, *libraries]


def _environment() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PYTHON") or name in _PYTHON_VARIABLES_KEPT
    }
    return {**kept, "OPENBLAS_NUM_THREADS": "1"}


def _run(
    command: list[str], job: Job, inputs: Sequence[IO[bytes]], request: Mapping[str, Any], output: IO[bytes], name: str
) -> Receipt:
    import subprocess

    with contextlib.ExitStack() as copies:
        passed, options = pass_files([copies.enter_context(_copy_of(each)) for each in inputs])
        order = {"module": job.module, "base_memory": job.base_memory, "inputs": passed, "request": request}
        try:
            process = subprocess.run(
                command,
                stdin=copies.enter_context(_copy_of(io.BytesIO(json.dumps(order).encode()))),
                stdout=output,
                stderr=subprocess.PIPE,
                env=_environment(),
                cwd=os.sep,  # Some systems look for native libraries in the current folder.
                timeout=MAX_SECONDS,
                **options,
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


@contextlib.contextmanager
def _copy_of(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        stream.seek(0)
        copy.writelines(blocks(stream))
        copy.seek(0)
        yield copy


def _check(receipt: Receipt, job: Job, name: str) -> None:
    if receipt.outcome in ("refused", "too_large"):
        raise Refusal(receipt.reason, limit=receipt.outcome == "too_large")
    if receipt.outcome == "out_of_memory":
        raise LimitError(f"{name} {_OUT_OF_MEMORY}")
    if receipt.outcome == "error":
        raise getattr(errors, receipt.error_class, BackendError)(receipt.reason)
    if receipt.outcome == "missing":
        raise MissingExtraError(f"This needs {receipt.reason}: install echo-storage with its [{job.extra}] extra.")
    if receipt.outcome != "converted":
        raise _failed(job, name, receipt.reason)


def _failed(job: Job, name: str, reason: str) -> BackendError:
    return BackendError(f"{name} could not be {job.purpose}: {reason}. Try again.")


def _forget_the_parents_converters() -> None:
    global _free_converters
    _free_converters = threading.BoundedSemaphore(MAX_CONVERTERS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_converters)
