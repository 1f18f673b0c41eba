"""PDF, through PDFium."""

from collections.abc import Iterator
from typing import IO

import pypdfium2

from echo_storage.text.documents.formats import ENCRYPTED, Refusal
from echo_storage.text.documents.model import Block, Heading, Mark, Paragraph

# PDFium marks a hyphen at a line's end, and joins the lines. It cannot know if the hyphen belongs to the word.
_CLEANED = str.maketrans("\x02\ufffe", "--", "\r\0")


def read(source: IO[bytes]) -> Iterator[Block]:
    try:
        document = pypdfium2.PdfDocument(source)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Refusal(ENCRYPTED) from None
        raise
    any_text = False
    any_scan = False
    for page in document:
        text = page.get_textpage().get_text_bounded().translate(_CLEANED).strip()
        yield Heading(kind="page")
        if text:
            any_text = True
            yield Paragraph(text)
        elif any(True for _ in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])):
            any_scan = True
            yield Mark("[A scanned image, with no text]")
        else:
            yield Mark("[No text]")
        page.close()
    if any_scan and not any_text:
        raise Refusal("is a scanned PDF: its pages are images, with no text. It needs OCR, or a model that sees.")
