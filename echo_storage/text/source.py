"""A file's content, seen as UTF-8 whatever it is stored as."""

import codecs
import io
from collections.abc import Iterator, Sequence
from typing import IO

import attrs

from echo_storage.errors import NotTextError
from echo_storage.text import encodings
from echo_storage.text.documents.formats import DAMAGED, PDF, is_document_name
from echo_storage.text.media import extension, media_type
from echo_storage.units import human_size
from echo_storage.volume import blocks

_MEDIA = {"image": "an image", "audio": "a sound recording", "video": "a video"}
_UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_UNREAD = (".doc", ".ppt", ".wps", ".dps", ".odt", ".odp")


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
    return encodings.is_utf8(data) and not data.startswith((codecs.BOM_UTF8, PDF))


def plain_text(stream: IO[bytes], name: str, candidates: Sequence[str], encoding: str | None = None) -> Text:
    """A text file's content. `encoding` overrides detection, and shows what does not decode as U+FFFD."""
    if encoding is not None:
        return Text(stream, name, encodings.canonical(encoding), clean=False, errors="replace")
    if (sample := encodings.unlike_utf8(stream)) is None:
        return Text(stream, name)
    # The bytes of a small image can pass for cp1252.
    pictured = media_type(name).partition("/")[0] in _MEDIA and b"\0" in sample and sample[:2] not in _UTF16_BOMS
    if not pictured and (found := encodings.detect(sample, candidates)):
        return Text(stream, name, found, clean=False)
    raise NotTextError(f"{name} {_describe(name, stream.seek(0, io.SEEK_END))}")


def _describe(name: str, size: int) -> str:
    if is_document_name(extension(name)):
        return DAMAGED
    facts = f"({media_type(name)}, {human_size(size)})"
    if extension(name) in _UNREAD:
        return f"is a document in a format that cannot be read here {facts}. Ask for it as docx, pptx or PDF."
    if what := _MEDIA.get(media_type(name).partition("/")[0]):
        return f"is {what} {facts}, not text."
    return f"is not text {facts}: no known encoding decodes it. If it is text after all, give its `encoding`."
