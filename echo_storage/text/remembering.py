"""What a read has learned of a large file on disk, so that its next page need not go through all of it again."""

import functools
import io
import time
from typing import IO

import attrs

from echo_storage.text.paging import LineIndex
from echo_storage.volume.folder import Row, is_settled, row_of
from echo_storage.volume.streams import sha256_of
from echo_storage.volume.system import status_of

_WORTH_REMEMBERING = 256 * 1024  # A smaller file is gone through in under a millisecond.


@attrs.define
class Learned:
    """Facts about one content. Threads may both work one out, and then agree."""

    sha256: str | None = None
    lines: LineIndex | None = None  # Only of what has proved to be UTF-8 text.

    def hash_of(self, stream: IO[bytes]) -> str:
        if self.sha256 is None:
            self.sha256 = sha256_of(stream)
        return self.sha256


def learned_of(stream: IO[bytes]) -> Learned:
    """The record that this process shares for the open file as it is now, or a new one if a change could go unseen."""
    if not isinstance(stream, io.BufferedReader | io.FileIO):
        return Learned()
    now = time.time_ns()
    status = status_of(stream)
    row = row_of("", status)
    if status.st_size < _WORTH_REMEMBERING or not is_settled(row, now):
        return Learned()
    return _shared(status.st_dev, row)


@functools.lru_cache(maxsize=256)
def _shared(device: int, row: Row) -> Learned:
    return Learned()
