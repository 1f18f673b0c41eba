"""The job that turns a document into text: it chooses the reader, and lays out what that yields."""

import functools
import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from echo_storage.text.documents import formats
from echo_storage.text.documents.formats import COMPOUND, Format, Refusal
from echo_storage.text.documents.layout import write_text
from echo_storage.text.documents.model import Block

Reader = Callable[[IO[bytes]], Iterable[Block]]

# Office's old formats share one container. The streams at its top tell them apart, whatever the file is called.
_BY_STREAM = {
    "worddocument": formats.OLD_WORD,
    "powerpoint document": formats.OLD_SLIDES,
    "workbook": formats.WORKBOOK,
    "book": formats.WORKBOOK,
    "__properties_version1.0": formats.OUTLOOK,
}


def work(inputs: Sequence[IO[bytes]], request: Mapping[str, Any], output: IO[bytes]) -> None:
    (source,) = inputs
    kind = Format(*request["format"])
    if source.read(len(COMPOUND)) == COMPOUND:
        kind = _compound_format(source)
    source.seek(0)
    read: Reader = importlib.import_module(f"{__package__}.{kind.reader}").read
    if request.get("ocr"):
        read = functools.partial(_with_ocr, read, kind)
    write_text(read(source), output, has_headings=kind.has_headings)


def _with_ocr(read: Callable[..., Iterable[Block]], kind: Format, source: IO[bytes]) -> Iterator[Block]:
    from echo_storage.text.documents import pictures

    recogniser = pictures.Recogniser()
    try:
        yield from read(source, recogniser) if kind in (formats.PAGES, formats.PICTURE) else read(source)
    except Refusal as refusal:
        if not refusal.ocr_helps or kind != formats.WORD:
            raise
        yield from pictures.read_pasted(source, recogniser)


def _compound_format(source: IO[bytes]) -> Format:
    import olefile

    for entry in olefile.OleFileIO(source).root.kids:
        if kind := _BY_STREAM.get(entry.name.lower()):
            return kind
    raise Refusal("is in an old Office format that cannot be read here. Ask for it saved anew, or as PDF.")
