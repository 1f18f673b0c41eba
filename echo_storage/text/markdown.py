"""The headings of a Markdown file."""

import re
from collections.abc import Iterable, Iterator

from echo_storage.text.sections import MAX_TITLE, Outline, OutlineBuilder

EXTENSIONS = (".md", ".markdown", ".mdx")

_HEADING = re.compile(rb" {0,3}(#{1,6})[ \t](.*)")
_UNDERLINE = re.compile(rb" {0,3}(?:(=+)|--+)")
_FENCE = re.compile(rb"\s*(`{3,}(?!.*`)|~{3,})")
_NOT_A_TITLE = re.compile(rb"\s*(?:[-*+>|<]|\d+[.)]\s)| {4}|\t")
_LINE_BYTES = 4 * MAX_TITLE  # More of a line is never looked at.


def markdown_outline(blocks: Iterable[bytes]) -> Outline:
    """What only looks like a heading, in fenced code or in front matter, is none."""
    outline = OutlineBuilder()
    closing_fence = b""
    paragraph: list[bytes] = []  # The last two lines of the one that is open. A line alone can be underlined.
    number = 0
    for number, line in enumerate(_lines(blocks), 1):
        if closing_fence:
            if line.lstrip().startswith(closing_fence) and not line.lstrip().strip(closing_fence):
                closing_fence = b""
            continue
        if number == 1 and line == b"---":
            closing_fence = line
        elif fence := _FENCE.match(line):
            closing_fence = fence[1]
        elif heading := _HEADING.match(line):
            outline.open(_title(heading[2]), "heading", len(heading[1]), number)
        elif underline := _UNDERLINE.fullmatch(line):
            if len(paragraph) == 1 and not _NOT_A_TITLE.match(paragraph[0]):
                outline.open(_title(paragraph[0]), "heading", 1 if underline[1] else 2, number - 1)
        elif line:
            paragraph = [*paragraph[-1:], line]
            continue
        paragraph = []
    return outline.finish(number)


def _title(text: bytes) -> str:
    words = text.decode(errors="ignore").split()
    if words and not words[-1].strip("#"):
        words.pop()
    return " ".join(words)


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = b""
    for block in blocks:
        *lines, rest = (unfinished + block).split(b"\n")
        unfinished = rest[:_LINE_BYTES]
        for line in lines:
            yield line[:_LINE_BYTES].rstrip()
    if unfinished:
        yield unfinished.rstrip()
