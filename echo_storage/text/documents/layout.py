"""Laying blocks out as lines of text, and noting where each section lies."""

import collections
import re
from collections.abc import Iterable
from typing import IO

from echo_storage.text.documents import tables
from echo_storage.text.documents.converted import write_index
from echo_storage.text.documents.formats import Refusal
from echo_storage.text.documents.model import Block, Heading, Mark, Row
from echo_storage.text.documents.radicals import usual_characters
from echo_storage.text.paging import LineIndex
from echo_storage.text.sections import OutlineBuilder
from echo_storage.units import MB, human_size

MAX_TEXT = 512 * MB
_BATCH_CHARACTERS = 16_000

# Where a line would pass for one that opens a section, a backslash goes before it, as in Markdown.
_LIKE_ANY_HEADING = re.compile(r"^([^\S\n]*)(?=#{1,9}[^\S\t\n]+\S)", re.MULTILINE)
_LIKE_A_PART = re.compile(r"^([^\S\n]*)(?=#{1,9}[^\S\n]*(?:Sheet\s*[:：]|(?:Page|Slide|Cell)\s+\d))", re.MULTILINE)


def write_text(blocks: Iterable[Block], output: IO[bytes], *, has_headings: bool) -> None:
    """Write a document's text and then its index, for `Converted` to read."""
    lookalike = _LIKE_ANY_HEADING if has_headings else _LIKE_A_PART
    lines = _Lines(output)
    outline = OutlineBuilder()
    counts: collections.Counter[str] = collections.Counter()
    for block in blocks:
        if isinstance(block, Heading):
            counts[block.kind] += 1
            title, line = _title_and_line(block, counts[block.kind])
            outline.open(usual_characters(title), block.kind, block.level, lines.count + 1, hidden=block.hidden)
            lines.add(line)
            continue
        if isinstance(block, Row):
            text = tables.row(block.cells)
        elif isinstance(block, Mark):
            text = tables.inline(block.text)
        else:
            text = block.text
        lines.add(lookalike.sub(r"\1\\", text) if "#" in text else text)
    lines.flush()
    write_index(output, lines.index, outline.finish(lines.count))


def _title_and_line(heading: Heading, number: int) -> tuple[str, str]:
    words = " ".join(heading.title.split())
    if heading.kind == "heading":
        title = words
        line = f"{'#' * (heading.level or 2)} {tables.inline(heading.title)}"
    elif heading.kind == "sheet":
        title = tables.inline(heading.title)
        line = f"## Sheet: {title}"
    else:
        label = f"{heading.kind.capitalize()} {number}"
        title = f"{label}: {words}" if words else label
        line = f"## {label}"
    if heading.note:
        line += f" ({tables.inline(heading.note)})"
    if heading.hidden:
        line += " (hidden)"
    return title, line


class _Lines:
    """Writes lines in batches, each of which is a place where a page can start to be read."""

    def __init__(self, output: IO[bytes]) -> None:
        self._output = output
        self._batch: list[str] = []
        self._characters = 0
        self.count = 0
        self.index = LineIndex()

    def add(self, text: str) -> None:
        self._batch.append(text)
        self._characters += len(text) + 1
        self.count += text.count("\n") + 1
        if self._characters > _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        data = usual_characters("\n".join([*self._batch, ""])).encode(errors="replace")
        self._batch.clear()
        self._characters = 0
        self._output.write(data)
        self.index.add(data)
        if self.index.size > MAX_TEXT:
            raise Refusal(f"has over {human_size(MAX_TEXT)} of text, the limit. Ask for a part of it.", limit=True)
