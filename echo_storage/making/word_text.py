"""Runs of text, links and pictures in a Word paragraph."""

import io
import itertools
import re
from collections.abc import Sequence
from urllib.parse import quote

from docx.document import Document
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches
from docx.text.paragraph import Paragraph
from docx.text.run import Run

from echo_storage.making.markdown import Span, plain
from echo_storage.making.pictures import Pictures, placeholder

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WEB_ADDRESS = ("http://", "https://", "mailto:")  # Any other link could open a file or a program of the reader's.
_URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;="


class TextWriter:
    """Fills the paragraphs of one document."""

    def __init__(self, document: Document, pictures: Pictures, max_picture_height: float) -> None:
        self._relationships = document.part.rels
        self._pictures = pictures
        self._max_picture_height = max_picture_height
        self._link_ids = (f"link{number}" for number in itertools.count(1))

    def write(self, paragraph: Paragraph, spans: Sequence[Span], width: float) -> None:
        """Add to a paragraph that is `width` inches wide."""
        for link, grouped in itertools.groupby(spans, lambda span: span.link):
            linked = list(grouped)
            runs = [self._run(paragraph, span, width) for span in linked]
            if link.lower().startswith(_WEB_ADDRESS):
                self._link(paragraph, runs, link)
            elif link and not link.startswith("#") and link != plain(linked):
                paragraph.add_run(xml_text(f" ({link})"))

    def _run(self, paragraph: Paragraph, span: Span, width: float) -> Run:
        if span.picture is not None:
            return self._picture(paragraph, span.picture, xml_text(span.text), width)
        text = xml_text(span.text)
        run = paragraph.add_run()
        if text.isprintable():  # With no tab or line end to look for, this is much faster.
            run.add_text(text)
        else:
            run.text = text
        if span.code:
            run._r.style = "InlineCode"
        if span.bold:
            run.bold = True
        if span.italic:
            run.italic = True
        if span.struck:
            run.font.strike = True
        return run

    def _picture(self, paragraph: Paragraph, address: str, description: str, max_width: float) -> Run:
        picture = self._pictures.get(address)
        if picture is None:
            return paragraph.add_run(placeholder(description))
        width, height = picture.inches(max_width, self._max_picture_height)
        run = paragraph.add_run()
        shape = run.add_picture(io.BytesIO(picture.data), Inches(width), Inches(height))
        shape._inline.docPr.set("descr", description)
        for side in ("distL", "distR"):  # Without these, LibreOffice pushes a wide picture into the right margin.
            shape._inline.set(side, "0")
        return run

    def _link(self, paragraph: Paragraph, runs: Sequence[Run], address: str) -> None:
        link_id = next(self._link_ids)  # python-docx would look through all links for a free id, each time.
        target = quote(address, safe=_URL_PUNCTUATION)
        self._relationships.add_relationship(RELATIONSHIP_TYPE.HYPERLINK, target, link_id, is_external=True)
        hyperlink = OxmlElement("w:hyperlink", {qn("r:id"): link_id})
        for run in runs:
            run._r.style = "Hyperlink"
            hyperlink.append(run._r)
        paragraph._p.append(hyperlink)


def xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
