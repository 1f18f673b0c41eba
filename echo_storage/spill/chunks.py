"""An output on its way to the disk: as valid UTF-8, in chunks, and cut at a limit."""

import codecs
from collections.abc import Iterable, Iterator

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.text.clipping import boundary, well_formed
from echo_storage.volume import BLOCK

Output = str | bytes | Iterable[str | bytes]


class CappedOutput:
    """An output's chunks, up to `max_bytes`. Once they are read, `truncated` says whether there was more."""

    def __init__(self, output: Output, max_bytes: float) -> None:
        self._output = output
        self._max_bytes = max_bytes
        self.truncated = False

    def chunks(self) -> Iterator[bytes]:
        room = self._max_bytes
        for chunk in _utf8_chunks(self._output):
            if len(chunk) > room:
                self.truncated = True
                yield chunk[: boundary(chunk, int(room))]
                return
            room -= len(chunk)
            yield chunk


def _utf8_chunks(output: Output) -> Iterator[bytes]:
    """Valid UTF-8 in chunks of about a block, however small or large the parts are."""
    if not isinstance(output, Iterable):
        raise InvalidArgumentError(f"An output must be text, or an iterable of text, not {quoted(output)}.")
    parts = [output] if isinstance(output, str | bytes) else output
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    batch = bytearray()
    for part in parts:
        if not isinstance(part, str | bytes):
            raise InvalidArgumentError(f"The parts of an output must be text or bytes, not {quoted(part)}.")
        for start in range(0, len(part), BLOCK):
            piece = part[start : start + BLOCK]
            text = well_formed(piece) if isinstance(piece, str) else decoder.decode(piece)
            batch += text.encode()
            if len(batch) >= BLOCK:
                yield bytes(batch)
                batch.clear()
    yield bytes(batch) + decoder.decode(b"", final=True).encode()
