"""What follows a document's body: its headers, footers and notes."""

from collections.abc import Iterable, Iterator
from typing import Literal

from echo_storage.text.documents.flow.runs import flattened
from echo_storage.text.documents.model import Block, Heading, Paragraph

Place = Literal["Header", "Footer", "Footnotes", "Endnotes", "Comments"]
_ORDER: tuple[Place, ...] = ("Header", "Footer", "Footnotes", "Endnotes", "Comments")


class Appendix:
    def __init__(self) -> None:
        self._blocks: dict[Place, list[Block]] = {place: [] for place in _ORDER}

    def add(self, place: Place, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._blocks[place].append(Paragraph(block.title) if isinstance(block, Heading) else block)

    def add_note(self, blocks: Iterable[Block], *, endnote: bool) -> str:
        """Returns the reference that stands for the note in the text."""
        text = flattened(blocks).strip()
        notes = self._blocks["Endnotes" if endnote else "Footnotes"]
        number = len(notes) + 1
        reference = f"[^e{number}]" if endnote else f"[^{number}]"
        notes.append(Paragraph(f"{reference}: {text}"))
        return reference

    def blocks(self) -> Iterator[Block]:
        for place, blocks in self._blocks.items():
            if blocks:
                yield Heading(place)
                yield from dict.fromkeys(blocks)  # Each section of a document may repeat the same header.
