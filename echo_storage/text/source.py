"""A file's content, seen as UTF-8 whatever it is stored as."""

import codecs
import io
from collections.abc import Iterator, Sequence
from typing import IO

import attrs

from echo_storage.errors import NotTextError
from echo_storage.text import encodings
from echo_storage.text.documents.converted import Converted
from echo_storage.text.documents.formats import DAMAGED, HEAD_BYTES, PDF, format_of, is_document_name
from echo_storage.text.media import extension, media_type
from echo_storage.units import human_size
from echo_storage.volume import BLOCK, blocks

_MEDIA = {"image": "an image", "audio": "a sound recording", "video": "a video"}


@attrs.frozen
class Text:
    """Text that can be gone through more than once, while its stream is open."""

    stream: IO[bytes]
    name: str  # As messages show it.
    encoding: str = encodings.UTF8
    known_utf8: bool = True  # The bytes need no decoding.
    errors: str = "strict"  # As for `bytes.decode`.
    converted: Converted | None = None  # For a document, whose stream holds an index after the text.

    def blocks(self) -> Iterator[bytes]:
        """The text as UTF-8 without a BOM. A block may end inside a character."""
        if self.converted:
            yield from _stretch(self.stream, 0, self.converted.text_size, BLOCK)
            return
        if not self.known_utf8:
            for part in encodings.decoded(self.stream, self.encoding, self.name, errors=self.errors):
                yield part.encode(errors="replace")
            return
        self.stream.seek(0)
        if self.stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            self.stream.seek(0)
        yield from blocks(self.stream)


def converted_text(stream: IO[bytes], name: str) -> Text:
    """The text in what the converter made of a document."""
    return Text(stream, name, converted=Converted(stream))


def _stretch(stream: IO[bytes], start: int, end: int, block_size: int) -> Iterator[bytes]:
    for offset in range(start, end, block_size):
        stream.seek(offset)  # Each time, since the index may have been read meanwhile.
        yield stream.read(min(block_size, end - offset))


def is_plain(data: bytes) -> bool:
    """Whether a whole file's bytes are certainly its text as they are. A PDF may be all ASCII."""
    return encodings.is_utf8(data) and not data.startswith(codecs.BOM_UTF8) and data.find(PDF, 0, HEAD_BYTES) < 0


def plain_text(stream: IO[bytes], name: str, candidates: Sequence[str], encoding: str | None = None) -> Text:
    """A text file's content. `encoding` overrides detection, and shows what does not decode as U+FFFD."""
    if encoding is not None:
        return Text(stream, name, encodings.canonical(encoding), known_utf8=False, errors="replace")
    sample = encodings.unlike_utf8(stream)
    if sample is None:
        return Text(stream, name)
    if sample.startswith(PDF) and format_of(stream, extension(name)) is None:
        sample = sample.removeprefix(PDF)  # Or chardet would go by the signature, and call it binary.
    if not _is_media(name, sample) and (detected := encodings.detect(sample, candidates)):
        return Text(stream, name, detected, known_utf8=False)
    size = stream.seek(0, io.SEEK_END)
    raise NotTextError(f"{name} {_why_not_text(name, size)}")


def _is_media(name: str, sample: bytes) -> bool:
    """Asked before detection, since the bytes of a small image can pass for cp1252."""
    return _kind_of_media(name) is not None and b"\0" in sample and not sample.startswith(encodings.UTF16_BOMS)


def _kind_of_media(name: str) -> str | None:
    return _MEDIA.get(media_type(name).partition("/")[0])


def _why_not_text(name: str, size: int) -> str:
    if is_document_name(extension(name)):
        return DAMAGED
    facts = f"({media_type(name)}, {human_size(size)})"
    if kind := _kind_of_media(name):
        return f"is {kind} {facts}, not text."
    return f"is not text {facts}: no known encoding decodes it. If it is text after all, give its `encoding`."
