"""The converting process: a document on standard input, its text on standard output."""

import contextlib
import errno
import importlib
import io
import os
import sys
import zipfile
from collections.abc import Callable, Iterable
from typing import IO

from echo_storage.text.documents.converting import OUT_OF_MEMORY, REFUSED, TOO_LARGE
from echo_storage.text.documents.formats import COMPOUND, DAMAGED, ENCRYPTED, WORKBOOK, ZIP, Refusal
from echo_storage.units import MB, human_size

MAX_EXPANDED = 1024 * MB  # A 50 MB workbook expands to about half of this.
MAX_TEXT = 512 * MB
_ALWAYS_ALLOWED, _MAX_RATIO = 64 * MB, 200  # Offices compress by 5 to 50 times.

_DISK_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EIO)

Reader = Callable[[IO[bytes]], Iterable[str]]


def main(name: str) -> int:
    read: Reader = importlib.import_module(f"{__package__}.{name}").read
    try:
        _cap_memory(_expanded_size(sys.stdin.buffer, name))
        _write(read(sys.stdin.buffer))
        return 0
    except Refusal as refusal:
        reason, code = refusal.reason, TOO_LARGE if refusal.limit else REFUSED
    except MemoryError:
        reason, code = OUT_OF_MEMORY, TOO_LARGE
    except BaseException as error:  # Parsers raise anything, and a Rust panic is not even an `Exception`.
        if isinstance(error, KeyboardInterrupt) or (isinstance(error, OSError) and error.errno in _DISK_FAILURES):
            raise
        reason, code = DAMAGED, REFUSED
    sys.stderr.buffer.write(f"\n{reason}\n".encode())
    return code


def _expanded_size(source: IO[bytes], reader: str) -> int:
    head, size = source.read(8), source.seek(0, io.SEEK_END)
    source.seek(0)
    if head == COMPOUND:
        if "EncryptedPackage".encode("utf-16-le") in source.read():
            raise Refusal(ENCRYPTED)
        if reader != WORKBOOK.reader:
            raise Refusal("is in Office's old format, whatever its name says. Ask for it saved anew, or as PDF.")
    elif head.startswith(ZIP):
        allowed = min(max(_ALWAYS_ALLOWED, _MAX_RATIO * size), MAX_EXPANDED)
        archive = zipfile.ZipFile(source)
        if (size := sum(part.file_size for part in archive.infolist())) > allowed:
            raise Refusal(
                f"expands to {human_size(size)}, past the limit of {human_size(allowed)} for a document of its size. "
                "Ask for a part of it.",
                limit=True,
            )
        if reader != WORKBOOK.reader and b"purl.oclc.org/ooxml" in archive.open("_rels/.rels").read(MB):
            raise Refusal("is saved as Strict Open XML, which cannot be read here. Ask for it in the usual format.")
    source.seek(0)
    return size


def _cap_memory(size: int) -> None:
    with contextlib.suppress(ImportError, ValueError, OSError):  # Not every system can.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (min(384 * MB + 24 * size, 4096 * MB),) * 2)


def _write(lines: Iterable[str]) -> None:
    size, write = 0, sys.stdout.buffer.write
    for line in lines:
        if (size := size + write(f"{line}\n".encode(errors="replace"))) > MAX_TEXT:
            raise Refusal(f"has over {human_size(MAX_TEXT)} of text, the limit. Ask for a part of it.", limit=True)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    code = main(sys.argv[1])
    sys.stderr.flush()
    os._exit(code)  # Freeing a large workbook cell by cell would only keep the caller waiting.
