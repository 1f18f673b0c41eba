"""A Word document from Markdown, or from one table."""

import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from docx.shared import Twips
from docx.text.paragraph import Paragraph

from echo_storage.making import limits, markdown
from echo_storage.making.look import is_wide
from echo_storage.making.markdown import Node, Span, Table, plain, spans_of
from echo_storage.making.pictures import Pictures
from echo_storage.making.values import as_text
from echo_storage.making.word_styles import INDENT, MAX_LIST_LEVEL, Numbering, new_document, text_area
from echo_storage.making.word_tables import word_table
from echo_storage.making.word_text import TextWriter, xml_text

_MAX_UPRIGHT_COLUMNS = 8  # With a wider table, the pages are turned.
_CAPTION_INCHES = 1.0
_MAX_TITLE_CHARS = 255
_CHECK_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


class _Nesting(NamedTuple):
    lists: int = 0
    quotations: int = 0


_TOP = _Nesting()


def from_markdown(text: str, pictures: Pictures) -> bytes:
    blocks = markdown.parse(text)
    headers = [node.children[0] for block in blocks for node in block.walk() if node.type == "thead"]
    columns = max((len(header.children) for header in headers), default=0)
    builder = _Builder(pictures, is_chinese=any(map(is_wide, set(text))), columns=columns)
    builder.add_blocks(blocks, _TOP)
    return builder.save()


def from_rows(columns: Sequence[str], rows: Iterable[Sequence[object]], pictures: Pictures) -> bytes:
    cells = [[[Span(name)] for name in columns]]
    characters = 0
    for row in rows:
        texts = [as_text(value) for value in row]
        characters += sum(map(len, texts))
        limits.MARKDOWN_CHARS.check(characters)
        limits.MARKDOWN_CELLS.check(len(cells) * len(columns))
        cells.append([[Span(text)] for text in texts])
    builder = _Builder(pictures, is_chinese=any(map(is_wide, "".join(columns))), columns=len(columns))
    builder.add_table(Table(cells, alignments=["" for _ in columns]))
    return builder.save()


class _Builder:
    def __init__(self, pictures: Pictures, *, is_chinese: bool, columns: int) -> None:
        self._document = new_document(is_chinese=is_chinese, is_landscape=columns > _MAX_UPRIGHT_COLUMNS)
        self._width, height = text_area(self._document)
        self._writer = TextWriter(self._document, pictures, height - _CAPTION_INCHES)
        self._numbering = Numbering(self._document)
        # Everything goes in before this one: `add_paragraph` looks through the whole document each time.
        self._end = self._document.add_paragraph()

    def save(self) -> bytes:
        self._document.element.body.remove(self._end._p)
        output = io.BytesIO()
        self._document.save(output)
        return output.getvalue()

    def add_blocks(self, blocks: Sequence[Node], nesting: _Nesting) -> None:
        for block in blocks:
            match block.type:
                case "heading":
                    self._add_heading(block)
                case "paragraph":
                    self._add_text(spans_of(block), nesting)
                case "bullet_list" | "ordered_list":
                    self._add_list(block, nesting)
                case "blockquote":
                    self.add_blocks(block.children, nesting._replace(quotations=nesting.quotations + 1))
                case "fence" | "code_block":
                    self._add_paragraph("Code", [Span(block.content.removesuffix("\n"))], nesting)
                case "table":
                    self.add_table(markdown.table_of(block))
                case "hr":
                    self._add_paragraph("Rule", [])

    def add_table(self, table: Table) -> None:
        self._end._p.addprevious(word_table(self._document, self._writer, table, self._width))
        self._add_paragraph("AfterTable", [])  # Word joins tables that touch, and has no space below one.

    def _add_heading(self, heading: Node) -> None:
        spans = spans_of(heading)
        self._add_paragraph(f"Heading{heading.tag.removeprefix('h')}", spans)
        properties = self._document.core_properties
        if not properties.title:
            properties.title = xml_text(plain(spans))[:_MAX_TITLE_CHARS]

    def _add_text(self, spans: Sequence[Span], nesting: _Nesting) -> None:
        shown = [span for span in spans if span.picture is not None or span.text.strip()]
        if shown and all(span.picture is not None for span in shown):
            for picture in shown:
                self._add_figure(picture, nesting)
        else:
            self._add_paragraph("Quote" if nesting.quotations else None, spans, nesting)

    def _add_figure(self, picture: Span, nesting: _Nesting) -> None:
        figure = self._add_paragraph("Figure", [picture], nesting)
        is_left_out = bool(figure.text)  # Then its description stands in its place already.
        if picture.text and not is_left_out:
            figure.paragraph_format.keep_with_next = True
            self._add_paragraph("Caption", [Span(picture.text)], nesting)

    def _add_list(self, block: Node, nesting: _Nesting) -> None:
        is_ordered = block.type == "ordered_list"
        level = min(nesting.lists, MAX_LIST_LEVEL)
        list_id = self._numbering.new_list(level, start=int(block.attrs.get("start", 1)) if is_ordered else None)
        for item in block.children:
            blocks = list(item.children)
            starts_with_text = bool(blocks) and blocks[0].type == "paragraph"
            spans = _with_check_box(spans_of(blocks.pop(0))) if starts_with_text else []
            paragraph = self._add_paragraph("ListNumber" if is_ordered else "ListBullet", spans)
            numbering = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            numbering.get_or_add_ilvl().val = level
            numbering.get_or_add_numId().val = list_id
            self.add_blocks(blocks, nesting._replace(lists=nesting.lists + 1))

    def _add_paragraph(self, style_id: str | None, spans: Sequence[Span], nesting: _Nesting = _TOP) -> Paragraph:
        paragraph = self._end.insert_paragraph_before()
        if style_id:
            paragraph._p.style = style_id  # By its id, since a style's name is slow to look up.
        indent = Twips(INDENT * min(nesting.lists + nesting.quotations, MAX_LIST_LEVEL + 1))
        if indent:
            paragraph.paragraph_format.left_indent = indent
        self._writer.write(paragraph, spans, self._width - indent.inches)
        return paragraph


def _with_check_box(spans: list[Span]) -> list[Span]:
    for written, box in _CHECK_BOXES.items():
        if spans and spans[0].text.startswith(written):
            first, *rest = spans
            return [first._replace(text=box + first.text.removeprefix(written)), *rest]
    return spans
