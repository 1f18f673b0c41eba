"""A file's content, seen as UTF-8 whatever it is stored as."""

import codecs
import io
from collections.abc import Iterator, Sequence
from typing import IO

import attrs

from echo_storage.errors import NotTextError
from echo_storage.text import encodings, markdown
from echo_storage.text.documents.converted import Converted
from echo_storage.text.documents.formats import DAMAGED, HEAD_BYTES, PDF, format_of, is_document_name
from echo_storage.text.media import extension, media_type
from echo_storage.text.paging import INDEX_STEP, Cut, LineIndex, cut_indexed_page, cut_page, stretch
from echo_storage.text.remembering import Learned, learned_of
from echo_storage.text.sections import Outline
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
    guessed: bool = False  # Nothing but chardet speaks for the encoding.
    learned: Learned = attrs.Factory(Learned)

    def blocks(self) -> Iterator[bytes]:
        """The text as UTF-8 without a BOM. A block may end inside a character."""
        if self.converted:
            yield from stretch(self.stream, 0, self.converted.text_size, BLOCK)
        elif self.known_utf8:
            self._skip_bom()
            yield from blocks(self.stream)
        else:
            for part in encodings.decoded(self.stream, self.encoding, self.name, errors=self.errors):
                yield part.encode(errors="replace")

    def page(self, *, offset: int, column: int, limit: int | None, max_bytes: int) -> Cut:
        if not self.known_utf8:
            return cut_page(self.blocks(), offset=offset, column=column, limit=limit, max_bytes=max_bytes)
        index = self.converted.lines() if self.converted else self._line_index()
        return cut_indexed_page(self.stream, index, offset=offset, column=column, limit=limit, max_bytes=max_bytes)

    def sections(self) -> Outline:
        if self.converted:
            return self.converted.sections()
        if extension(self.name) in markdown.EXTENSIONS:
            return markdown.markdown_outline(self.blocks())
        return Outline()

    def _line_index(self) -> LineIndex:
        if self.learned.lines is None:
            index = LineIndex(self._skip_bom())
            while block := self.stream.read(INDEX_STEP):
                index.add(block)
            self.learned.lines = index
        return self.learned.lines

    def _skip_bom(self) -> int:
        """Go to where the text starts, and return that offset."""
        self.stream.seek(0)
        has_bom = self.stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        return self.stream.seek(len(codecs.BOM_UTF8) if has_bom else 0)


def converted_text(stream: IO[bytes], name: str) -> Text:
    """The text in what the converter made of a document."""
    return Text(stream, name, converted=Converted(stream))


def is_plain(data: bytes) -> bool:
    """Whether a whole file's bytes are certainly its text as they are. A PDF may be all ASCII."""
    return encodings.is_utf8(data) and not data.startswith(codecs.BOM_UTF8) and data.find(PDF, 0, HEAD_BYTES) < 0


def plain_text(stream: IO[bytes], name: str, candidates: Sequence[str], encoding: str | None = None) -> Text:
    """A text file's content. `encoding` overrides detection, and shows what does not decode as U+FFFD."""
    if encoding is not None:
        return Text(stream, name, encodings.canonical(encoding), known_utf8=False, errors="replace")
    learned = learned_of(stream)
    sample = None if learned.lines else encodings.unlike_utf8(stream)
    if sample is None:
        return Text(stream, name, learned=learned)
    if sample.startswith(PDF) and format_of(stream, extension(name)) is None:
        sample = sample.removeprefix(PDF)  # Or chardet would go by the signature, and call it binary.
    if not _is_media(name, sample) and (detected := encodings.detect(sample, candidates)):
        return Text(stream, name, detected, known_utf8=False, guessed=encodings.is_guess(stream, detected))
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
