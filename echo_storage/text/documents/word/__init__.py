"""docx, with its templates and Strict Open XML."""

from collections.abc import Iterator
from typing import IO

from echo_storage.text.documents.flow.runs import refuse_if_only_pictures
from echo_storage.text.documents.model import Block
from echo_storage.text.documents.opc import Package
from echo_storage.text.documents.word.stories import Document


def read(source: IO[bytes]) -> Iterator[Block]:
    document = Document(Package(source).main)
    body = document.body()
    refuse_if_only_pictures(body)
    yield from body
    yield from document.after_body()
