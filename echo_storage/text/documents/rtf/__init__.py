"""Rich Text Format."""

from collections.abc import Iterator
from typing import IO

from echo_storage.text.documents.flow.runs import refuse_if_only_pictures
from echo_storage.text.documents.model import Block
from echo_storage.text.documents.rtf.groups import parse
from echo_storage.text.documents.rtf.stories import Document


def read(source: IO[bytes]) -> Iterator[Block]:
    found = blocks(source.read())
    refuse_if_only_pictures(found)
    return iter(found)


def blocks(data: bytes) -> list[Block]:
    return Document(parse(data)).blocks()
