"""Handing a large body to obstore, whose conditional puts take one buffer and cannot be multipart."""

import contextlib
import io
import mmap
import threading
from collections.abc import Iterator
from typing import IO

from echo_storage.units import MB

IN_MEMORY = 8 * MB


@contextlib.contextmanager
def payload(body: IO[bytes]) -> Iterator[bytes | memoryview]:
    """A large body is in a file. It is mapped, and its pages are given back as they are sent."""
    if body.seek(0, io.SEEK_END) <= IN_MEMORY:
        body.seek(0)
        yield body.read()
        return
    # Never closed by hand: obstore may let go of the buffer a moment after the request ends.
    mapped = mmap.mmap(body.fileno(), 0, access=mmap.ACCESS_READ)
    done = threading.Event()

    def give_back() -> None:
        if not hasattr(mmap, "MADV_DONTNEED"):
            return
        while not done.wait(0.005):
            mapped.madvise(mmap.MADV_DONTNEED)

    thread = threading.Thread(target=give_back, name="echo_storage upload", daemon=True)
    thread.start()
    try:
        yield memoryview(mapped)
    finally:
        done.set()
        thread.join()
