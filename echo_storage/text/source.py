"""A file's content, seen as UTF-8 whatever it is stored as."""

import codecs
import io
from collections.abc import Iterator, Sequence
from typing import IO

import attrs

from echo_storage.errors import NotTextError
from echo_storage.text import encodings
from echo_storage.text.media import media_type
from echo_storage.units import human_size
from echo_storage.volume import blocks


@attrs.frozen
class Text:
    """Text that can be gone through more than once, while its stream is open."""

    stream: IO[bytes]
    name: str
    encoding: str = encodings.UTF8
    clean: bool = True  # The bytes are known to be UTF-8 already.
    errors: str = "strict"

    def blocks(self) -> Iterator[bytes]:
        """The text as UTF-8 without a BOM. A block may end inside a character."""
        if not self.clean:
            for part in encodings.decoded(self.stream, self.encoding, self.name, errors=self.errors):
                yield part.encode(errors="replace")
            return
        self.stream.seek(0)
        if self.stream.read(3) != codecs.BOM_UTF8:
            self.stream.seek(0)
        yield from blocks(self.stream)


def is_plain(data: bytes) -> bool:
    """Whether a whole file's bytes are its text as they are."""
    return encodings.is_utf8(data) and not data.startswith(codecs.BOM_UTF8)


def plain_text(stream: IO[bytes], name: str, candidates: Sequence[str], encoding: str | None = None) -> Text:
    """A text file's content. `encoding` overrides detection, and shows what does not decode as U+FFFD."""
    if encoding is not None:
        return Text(stream, name, encodings.canonical(encoding), clean=False, errors="replace")
    if (sample := encodings.unlike_utf8(stream)) is None:
        return Text(stream, name)
    if found := encodings.detect(sample, candidates):
        return Text(stream, name, found, clean=False)
    size = human_size(stream.seek(0, io.SEEK_END))
    raise NotTextError(
        f"{name} is not text ({media_type(name)}, {size}). If it is text after all, give its `encoding`."
    )
