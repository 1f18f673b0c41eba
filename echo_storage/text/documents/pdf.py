"""PDF, through PDFium."""

from collections.abc import Iterator
from typing import IO

import pypdfium2

from echo_storage.text.documents.formats import ENCRYPTED, Refusal

# PDFium marks a hyphen at a line's end, and joins the lines. It cannot know if the hyphen belongs to the word.
_CLEANED = str.maketrans("\x02\ufffe", "--", "\r\0")


def read(source: IO[bytes]) -> Iterator[str]:
    try:
        document = pypdfium2.PdfDocument(source)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Refusal(ENCRYPTED) from None
        raise
    any_text = False
    any_scan = False
    for number, page in enumerate(document, 1):
        text = page.get_textpage().get_text_bounded().translate(_CLEANED).strip()
        yield f"## Page {number}"
        if text:
            any_text = True
            yield text
        elif any(True for _ in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])):
            any_scan = True
            yield "[A scanned image, with no text]"
        else:
            yield "[No text]"
        page.close()
    if any_scan and not any_text:
        raise Refusal("is a scanned PDF: its pages are images, with no text. It needs OCR, or a model that sees.")
