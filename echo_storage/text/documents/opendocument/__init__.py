"""OpenDocument text and presentations: odt and odp, with their templates."""

from collections.abc import Iterator
from typing import IO

from echo_storage.text.documents.flow import placing
from echo_storage.text.documents.flow.notes import Appendix
from echo_storage.text.documents.flow.runs import flattened, refuse_if_only_pictures
from echo_storage.text.documents.markup import Element, name_of, parse
from echo_storage.text.documents.model import Block, Paragraph
from echo_storage.text.documents.opc import Package
from echo_storage.text.documents.opendocument.content import Document
from echo_storage.text.documents.opendocument.styles import PRESENTATION, STYLE, Styles


def read(source: IO[bytes]) -> Iterator[Block]:
    package = Package(source)
    content = parse(package.read("content.xml"))
    shared = [parse(package.read("styles.xml"))] if package.part("styles.xml") else []
    document = Document(package, Styles([*shared, content]))
    (body,) = content.iterfind("{*}body/*")
    if name_of(body) == "presentation":
        for page in body.iterfind("{*}page"):
            yield from _slide(document, page)
    else:
        blocks = document.story(body)
        refuse_if_only_pictures(blocks)
        yield from blocks
        for root in shared:  # Headers have automatic styles of their own, under the same names as the body's.
            _add_headers(Document(package, Styles([root])), root, document.appendix)
    yield from document.appendix.blocks()


def _add_headers(document: Document, styles: Element, appendix: Appendix) -> None:
    for each in styles.iterfind("{*}master-styles/{*}master-page/*"):
        if each.get(STYLE + "display") == "false":
            continue
        if name_of(each).startswith("header"):
            appendix.add("Header", document.story(each))
        elif name_of(each).startswith("footer"):
            appendix.add("Footer", document.story(each))


def _slide(document: Document, page: Element) -> Iterator[Block]:
    yield from placing.slide(document.boxes(page), hidden=document.styles.is_hidden_page(page))
    frames = page.iterfind("{*}notes/{*}frame")
    notes = (each for each in frames if each.get(PRESENTATION + "class", "notes") == "notes")
    if text := flattened(block for each in notes for block in document.shape(each)):
        yield Paragraph(f"Notes: {text}")
    for comment in page.iterfind("{*}annotation"):
        yield document.comment(comment)
