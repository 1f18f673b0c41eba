"""Gathering runs of text into paragraphs, with marks for how they look and where they lead."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from echo_storage.text.documents import marks, tables
from echo_storage.text.documents.formats import Refusal
from echo_storage.text.documents.model import Block, Heading, Mark, Paragraph, Row

BULLET = "-"
EMBEDDED_OBJECT = marks.left_out("An embedded object")

_EXPONENT = re.compile(r"[-+−]?(\d|[a-zA-Z]\b)")  # Not the "st" of "1st", or a trade mark.
_FILE_NAME = re.compile(r".*\.(png|jpe?g|gif|bmp|tiff?|[ew]mf|svg|webp)", re.IGNORECASE)
_PICTURE = re.compile(r"\[Picture(: [^\]]*)?\]")
_MOST_QUOTED = 60


class Look(NamedTuple):
    """What a run has, besides its characters, that bears on its meaning."""

    struck: bool = False
    hidden: bool = False
    raised: bool = False
    address: str = ""


PLAIN = Look()


class Run(NamedTuple):
    text: str
    look: Look


class Line:
    """The paragraph that is being read.

    Comments, phonetic guides and the like are held until its end, so that a search still finds the sentence whole.
    """

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.asides: list[Block] = []
        self._guides: list[str] = []

    def add(self, text: str, look: Look = PLAIN) -> None:
        if text:
            self.runs.append(Run(text, look))

    def add_guide(self, word: str, sound: str) -> None:
        self._guides.append(f"{word} {sound}")

    def add_comment(self, text: str, author: str, about: str = "") -> None:
        about = " ".join(about.split())
        if len(about) > _MOST_QUOTED:
            about = about[:_MOST_QUOTED] + "…"
        self.asides.append(Mark(marks.comment(text, author=author, on=f'"{about}"' if about else "")))

    def finish(self, label: str = "", heading_level: int = 0) -> list[Block]:
        """The paragraph's blocks, with its bullet or number in front. The line is then empty again."""
        text = joined(self.runs).strip("\n")
        if label and (label != BULLET or (text and not heading_level)):
            text = f"{label} {text}" if text else label
        blocks: list[Block] = []
        if heading_level and text.strip():
            title, _, text = text.partition("\n")
            blocks.append(Heading(title, heading_level))
        if text:
            blocks.append(Paragraph(text))
        if self._guides:
            blocks.append(Mark(marks.labelled("Phonetic guide", ", ".join(self._guides))))
        blocks += self.asides
        self.runs = []
        self.asides = []
        self._guides = []
        return blocks


def joined(runs: Iterable[Run]) -> str:
    """Writers cut text into runs at any place, so neighbours that look alike share one mark."""
    runs = list(runs)
    if all(run.look == PLAIN for run in runs):
        return "".join(run.text for run in runs)
    pieces = []
    for (struck, hidden), alike in itertools.groupby(runs, lambda run: (run.look.struck, run.look.hidden)):
        links = itertools.groupby(alike, lambda run: run.look.address)
        text = "".join(_link(_with_exponents(linked), address) for address, linked in links)
        if struck:
            text = marks.struck(text)
        pieces.append(marks.hidden(text) if hidden else text)
    return "".join(pieces)


def _link(text: str, address: str) -> str:
    words = text.rstrip()
    return marks.link(words, address) + text[len(words) :] if words else text


def _with_exponents(runs: Iterable[Run]) -> str:
    pieces = []
    for raised, alike in itertools.groupby(runs, lambda run: run.look.raised):
        text = "".join(run.text for run in alike)
        pieces.append("^" + text if raised and _EXPONENT.match(text) else text)
    return "".join(pieces)


def picture(description: str | None = None) -> str:
    words = " ".join((description or "").split())
    return marks.labelled("Picture", words) if words and not _FILE_NAME.fullmatch(words) else marks.PICTURE


def flattened(blocks: Iterable[Block]) -> str:
    """Blocks as the text of a cell, a note or a box."""
    return "\n".join(map(_text_of, blocks))


def _text_of(block: Block) -> str:
    if isinstance(block, Row):
        return tables.row(block.cells)
    return block.title if isinstance(block, Heading) else block.text


def all_hidden(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Row):
            yield Row(tuple(map(marks.hidden, block.cells)))
        else:
            yield Paragraph(marks.hidden(_text_of(block)))


def refuse_if_only_pictures(body: list[Block]) -> None:
    has_words = any(_PICTURE.sub("", _text_of(block)).strip() for block in body)
    if not has_words and any(_text_of(block).strip() for block in body):
        raise Refusal("holds only pictures, such as scanned pages. It needs OCR, or a model that sees.", ocr_helps=True)
