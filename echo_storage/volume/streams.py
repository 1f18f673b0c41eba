"""Reading, hashing and holding streams in bounded memory."""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterable
from typing import IO

from echo_storage.errors import BackendError
from echo_storage.units import MB
from echo_storage.volume.base import blocks


def sha256_of(stream: IO[bytes]) -> str:
    stream.seek(0)
    digest = hashlib.sha256()
    for block in blocks(stream):
        digest.update(block)
    return digest.hexdigest()


def spooled(chunks: Iterable[bytes]) -> IO[bytes]:
    """A private, rewound copy: in memory if it is small, else in a nameless temporary file."""
    with contextlib.ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.SpooledTemporaryFile(8 * MB))
        for chunk in chunks:
            try:
                copy.write(chunk)
                copy.flush()
            except OSError as error:
                raise BackendError(f"The temporary folder failed: {error.strerror}.") from None
        copy.seek(0)
        on_failure.pop_all()
    return copy
