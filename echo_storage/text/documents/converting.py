"""Converting a document in a process of its own.

There its memory and time can be capped, a crash in a native parser costs one answer and not the host, and it
does not matter that PDFium is not thread-safe.
"""

import contextlib
import importlib.util
import os
import sys
import tempfile
from pathlib import Path
from typing import IO

from echo_storage.errors import BackendError, LimitError, import_extra
from echo_storage.text.documents.formats import DAMAGED, Format, Refusal
from echo_storage.volume import blocks

MAX_SECONDS = 120.0
REFUSED, TOO_LARGE = 64, 65  # The worker's exit codes. With these, the last line of its errors is the reason.
OUT_OF_MEMORY = (
    "needs more memory to read than a document of its size may use; a stray cell far from the rest can cause this. "
    "Ask for a smaller copy, or for CSV."
)


def convert(stream: IO[bytes], kind: Format, name: str) -> IO[bytes]:
    """The document's text as UTF-8, in a temporary file. Raises `Refusal` for what would fail again."""
    import subprocess

    if importlib.util.find_spec(kind.library) is None:
        import_extra(kind.library, "documents")
    with contextlib.ExitStack() as on_failure:
        try:
            text = on_failure.enter_context(tempfile.TemporaryFile())
            with tempfile.TemporaryFile() as copy:
                stream.seek(0)
                copy.writelines(blocks(stream))
                copy.seek(0)
                command = [sys.executable, "-P", "-m", f"{__package__}.worker", kind.reader]
                done = subprocess.run(
                    command, stdin=copy, stdout=text, stderr=subprocess.PIPE, env=_environment(), timeout=MAX_SECONDS
                )
        except subprocess.TimeoutExpired:
            raise LimitError(f"{name} takes over {MAX_SECONDS:g} s to read. Ask for a part of it.") from None
        except OSError as error:
            raise BackendError(f"{name} could not be converted to text: {error.strerror}. Try again.") from None
        _check(done.returncode, done.stderr.decode(errors="replace"), name)
        on_failure.pop_all()
    return text


def _check(code: int, errors: str, name: str) -> None:
    import signal

    if code in (REFUSED, TOO_LARGE):
        raise Refusal(errors.splitlines()[-1], limit=code == TOO_LARGE)
    if code and ("memory allocation" in errors or "bad_alloc" in errors):  # Rust and C++ abort.
        raise Refusal(OUT_OF_MEMORY, limit=True)
    if -code in (signal.SIGSEGV, signal.SIGABRT):
        raise Refusal(DAMAGED)
    if code:
        raise BackendError(f"{name} could not be converted to text: the converter ended with code {code}. Try again.")


def _environment() -> dict[str, str]:
    """The host's import path without the current folder, where an agent may have written a `docx.py`."""
    path = [*filter(os.path.isabs, map(str, sys.path)), str(Path(__file__).parents[3])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(path), "OPENBLAS_NUM_THREADS": "1"}
