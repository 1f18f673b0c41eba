"""Cutting a file into passages, section by section."""

import itertools
import posixpath
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from echo_storage.errors import NotTextError
from echo_storage.spaces.space import Space
from echo_storage.spaces.viewing import text_of
from echo_storage.text.chunking import chunks
from echo_storage.text.clipping import well_formed
from echo_storage.text.documents import formats
from echo_storage.text.media import extension
from echo_storage.text.remembering import learned_of
from echo_storage.text.sections import Section
from echo_storage.text.source import Text
from echo_storage.units import MB

MAX_TEXT_MB = 32


class Passage(NamedTuple):
    """`titles` are those of the sections around it, which it is also found by. The first has the file's name too."""

    text: str
    titles: str
    section: str | None
    first_line: int
    last_line: int

    @property
    def with_titles(self) -> str:
        return f"{self.titles}\n{self.text}" if self.titles else self.text


class CutFile(NamedTuple):
    """A file's passages, or the `problem` that its content has.

    `awaits_ocr` is the hash of a file whose text will change once a read has recognised its pictures.
    """

    passages: list[Passage]
    problem: str | None = None
    awaits_ocr: str | None = None


def cut_file(space: Space, key: str) -> CutFile:
    """Raises the errors that may be gone at the next try."""
    with space.files.open(key) as stream:
        awaits_ocr = _awaits_ocr(space, stream, key)
        try:
            with text_of(space, stream, key, None) as text:
                lines = _lines(text)
                if lines is None:
                    return CutFile([], f"has over {MAX_TEXT_MB} MB of text, which is too much to rank. Use grep.")
                passages = list(_passages(lines, text.sections()))
        except NotTextError as error:
            return CutFile([], well_formed(reason(space, key, error)), awaits_ocr)
    if passages:
        name, _ = posixpath.splitext(posixpath.basename(well_formed(key)))
        passages[0] = passages[0]._replace(titles=f"{name}\n{passages[0].titles}".strip())
    return CutFile(passages, None, awaits_ocr)


def reason(space: Space, key: str, error: Exception) -> str:
    """An error's message without the path that it starts with."""
    return str(error).removeprefix(space.files.show(key) + " ")


def is_recognised(space: Space, sha256: str) -> bool:
    text = space.conversions.recognised(sha256)
    if text is not None:
        text.close()
    return text is not None


def _awaits_ocr(space: Space, stream: IO[bytes], key: str) -> str | None:
    if not space.config.text.ocr:
        return None
    is_picture = formats.is_picture(stream.read(formats.HEAD_BYTES))
    if not is_picture and formats.format_of(stream, extension(key)) not in formats.SCANNABLE:
        return None
    sha256 = learned_of(stream).hash_of(stream)
    return None if is_recognised(space, sha256) else sha256


def _lines(text: Text) -> list[str] | None:
    """None if the text is too long."""
    data = bytearray()
    for block in text.blocks():
        data += block
        if len(data) > MAX_TEXT_MB * MB:
            return None
    return data.decode(errors="replace").split("\n")


def _passages(lines: list[str], sections: Sequence[Section]) -> Iterator[Passage]:
    """No passage crosses the start of a section."""
    starts = [1, *(section.first_line for section in sections), len(lines) + 1]
    around: list[Section] = []
    for section, (start, end) in zip([None, *sections], itertools.pairwise(starts), strict=True):
        if section:
            around = [*(each for each in around if each.last_line >= start), section]
        titles = "\n".join(each.title for each in around)
        title = section.title if section else None
        for chunk in chunks("\n".join(lines[start - 1 : end - 1]), verbatim=True):
            yield Passage(chunk.text, titles, title, start - 1 + chunk.first_line, start - 1 + chunk.last_line)
