"""doc, the format of Word 97 to 2003 and of WPS Writer. Names in capitals are those of [MS-DOC]."""

from collections.abc import Iterator
from typing import IO

from echo_storage.text.documents.compound import Compound
from echo_storage.text.documents.flow.runs import refuse_if_only_pictures
from echo_storage.text.documents.model import Block
from echo_storage.text.documents.old_word.file import WordFile
from echo_storage.text.documents.old_word.stories import Document


def read(source: IO[bytes]) -> Iterator[Block]:
    document = Document(WordFile(Compound(source)))
    body = document.body()
    after_body = list(document.after_body())
    if not document.has_text_boxes:
        refuse_if_only_pictures(body)
    yield from body
    yield from after_body
