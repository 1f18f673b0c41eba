"""PDF, through PDFium."""

from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

import pypdfium2
from pypdfium2 import raw

from echo_storage.text.documents import marks
from echo_storage.text.documents.formats import DAMAGED, ENCRYPTED, Refusal
from echo_storage.text.documents.model import Block, Heading, Mark, Paragraph
from echo_storage.text.documents.pdf_annotations import add_annotations
from echo_storage.text.documents.pdf_characters import Characters
from echo_storage.text.documents.pdf_graphics import Graphics

if TYPE_CHECKING:
    from echo_storage.text.documents.pictures import Recogniser

# PDFium marks a hyphen at a line's end, and joins the lines. It cannot know if the hyphen belongs to the word.
_CLEANED = str.maketrans("\x02\ufffe", "--", "\r\0")
_SCANNED = "[A scanned image, with no text]"
_UNMAPPED = "[A font on this page does not say which characters it draws, so what is marked may be garbled]"
_DYNAMIC_FORM = "[This is an XFA form. What Adobe Reader would show of it is not shown]"
_LARGE_PICTURE = 0.1  # Of the page's area. Smaller ones are logos and ornaments.
_SCAN = 0.5
_STAMP_CHARACTERS = 200  # A scan may carry this much real text, such as a date or the scanner's name.
_OCR_PIXELS = 2000  # Along the longer side: about 170 to the inch on A4.


def read(source: IO[bytes], recogniser: "Recogniser | None" = None) -> Iterator[Block]:
    document = _opened(source)
    any_text = False
    any_scan = False
    damaged_pages = 0
    for index in range(len(document)):
        yield Heading(kind="page")
        if index == 0:
            yield from _about(document)
        try:
            page = document[index]
        except pypdfium2.PdfiumError:
            damaged_pages += 1
            yield Mark(marks.left_out("A damaged page"))
            continue
        for block in _page(document, page, recogniser):
            any_text = any_text or isinstance(block, Paragraph)
            any_scan = any_scan or block == Mark(_SCANNED)
            yield block
        page.close()
    if damaged_pages and damaged_pages == len(document):
        raise Refusal(DAMAGED)
    if any_scan and not any_text:
        raise Refusal("is a scanned PDF: its pages are images, with no text. It needs OCR, or a model that sees.")


def _opened(source: IO[bytes]) -> Any:
    try:
        document = pypdfium2.PdfDocument(source)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Refusal(ENCRYPTED) from None
        raise
    document.init_forms()
    return document


def _about(document: Any) -> Iterator[Block]:
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield Mark(_DYNAMIC_FORM)
    for index in range(document.count_attachments()):
        yield Mark(marks.left_out(f"The attached file {document.get_attachment(index).get_name()}"))


def _page(document: Any, page: Any, recogniser: "Recogniser | None") -> Iterator[Block]:
    characters = Characters(page)
    graphics = Graphics(page)
    is_mostly_picture = graphics.picture_share >= _SCAN
    has_recognised_layer = is_mostly_picture and bool(graphics.invisible_text)
    unmapped = characters.unmapped()
    characters.mark(unmapped, marks.doubtful)
    characters.mark(characters.crossed_by(graphics.rules), marks.struck)
    if not has_recognised_layer:
        characters.mark(characters.drawn_by(graphics.invisible_text | graphics.white_text), marks.hidden)
    text_count = len(characters)
    unplaced = add_annotations(document, page, characters)
    text = "\n".join([characters.text(), *unplaced]).translate(_CLEANED).strip()

    is_scan = is_mostly_picture and text_count < _STAMP_CHARACTERS and not has_recognised_layer
    is_drawn = not text_count and (graphics.picture_share > 0 or graphics.has_shapes)  # Letters may be outlines.
    if recogniser and (is_scan or is_drawn or len(unmapped) > text_count / 4):
        scale = _OCR_PIXELS / max(page.get_size())
        if recognised := list(recogniser.blocks(lambda: page.render(scale=scale).to_pil())):
            yield from [Paragraph(text), *recognised] if text else recognised
            return
    if has_recognised_layer:
        yield Mark(marks.RECOGNISED)
    if unmapped:
        yield Mark(_UNMAPPED)
    if text:
        yield Paragraph(text)
    if not text_count and graphics.picture_share > 0:
        yield Mark(_SCANNED)
    elif graphics.picture_share >= _LARGE_PICTURE and not has_recognised_layer:
        yield Mark(marks.PICTURE)
    elif not text:
        yield Mark("[A drawing, with no text]" if graphics.has_shapes else "[No text]")
