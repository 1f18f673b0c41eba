"""What a caller hands over to be stored: counted, capped and hashed on the way."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from echo_storage.errors import InvalidArgumentError, LimitError, quoted
from echo_storage.text.encodings import UTF8, encode
from echo_storage.units import human_size
from echo_storage.volume import BLOCK

_PIECE = 4 * BLOCK  # Content in memory is passed on in pieces, so that encoding it never doubles it.
_IN_MEMORY = (str, bytes, bytearray, memoryview)

Content = str | bytes | bytearray | memoryview | IO[bytes] | IO[str] | Iterable[bytes]


class Meter:
    """Passes content on as bytes. Afterwards, `sha256` is that of what last went through."""

    def __init__(self, name: str, max_bytes: float) -> None:
        self._name = name
        self._max_bytes = max_bytes
        self._hash = hashlib.sha256()

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    def __call__(self, content: Content) -> Iterator[bytes]:
        if isinstance(content, _IN_MEMORY):
            self.check(len(content))
        return self._measured(_chunks(content))

    def _measured(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        self._hash = hashlib.sha256()
        size = 0
        for chunk in chunks:
            size += len(chunk)
            self.check(size)
            self._hash.update(chunk)
            yield chunk

    def check(self, size: int) -> None:
        if size > self._max_bytes:
            raise LimitError(
                f"{self._name} would be over {human_size(self._max_bytes)}, the limit for a file. Split it."
            )


def _chunks(content: Content) -> Iterator[bytes]:
    parts: Iterable[Any]
    if isinstance(content, _IN_MEMORY):
        parts = (content,)
    elif hasattr(content, "read"):
        parts = _reads(content.read)
    elif isinstance(content, Iterable) and not isinstance(content, dict):
        parts = content
    else:
        raise InvalidArgumentError(f"Content must be text, bytes or a stream, not {quoted(content)}.")
    for part in parts:
        if not isinstance(part, _IN_MEMORY):
            raise InvalidArgumentError(f"A stream must give bytes or text, not {quoted(part)}.")
        for start in range(0, len(part), _PIECE):
            piece = part[start : start + _PIECE]
            yield encode(piece, UTF8, "") if isinstance(piece, str) else bytes(piece)


def _reads(read: Callable[[int], object]) -> Iterator[object]:
    while (part := read(BLOCK)) not in (b"", ""):
        yield part
