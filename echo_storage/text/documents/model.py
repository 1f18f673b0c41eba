"""What every reader makes of a document: blocks, in reading order.

A block's place is the section that the headings before it have opened, and the lines that `layout` gives it. Only a
`Heading` opens a section, so nothing that a document says can do that.
"""

from collections.abc import Sequence
from typing import NamedTuple

from echo_storage.text.sections import SectionKind


class Heading(NamedTuple):
    """Opens a section. Pages, slides and cells are numbered in the order in which they come."""

    title: str = ""  # A page, a slide or a cell need not have one.
    level: int = 0  # From 1 for a heading in the text. 0 is inside no other section, like a sheet or the footnotes.
    kind: SectionKind = "heading"
    hidden: bool = False
    note: str = ""  # Shown in brackets after it, such as "code" for a notebook's cell.


class Paragraph(NamedTuple):
    """The document's own words. They may take several lines."""

    text: str


class Row(NamedTuple):
    """A row of a sheet or table. It always takes one line."""

    cells: Sequence[str]


class Mark(NamedTuple):
    """A line that the reader says about the document, worded by `marks`."""

    text: str


Block = Heading | Paragraph | Row | Mark
