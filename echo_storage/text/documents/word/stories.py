"""The text of a docx. Word calls the body, and each header, note, comment and text box, a story."""

import io
from collections.abc import Iterator

from echo_storage.text.documents import drawings, marks
from echo_storage.text.documents.flow import grids
from echo_storage.text.documents.flow.equations import office_math
from echo_storage.text.documents.flow.fields import FieldLine, check_box
from echo_storage.text.documents.flow.notes import Appendix, Place
from echo_storage.text.documents.flow.runs import EMBEDDED_OBJECT, Look, all_hidden, flattened
from echo_storage.text.documents.flow.symbols import in_font, symbol
from echo_storage.text.documents.formats import RTF_START, ZIP
from echo_storage.text.documents.markup import Element, integer, name_of
from echo_storage.text.documents.model import Block, Mark
from echo_storage.text.documents.opc import OOXML, Package, Part, R
from echo_storage.text.documents.word.styles import Lists, Styles, W, child, is_on, value

_MATH = f"{{{OOXML}/officeDocument/2006/math}}"
_RUN = W + "r"
_RUN_PROPERTIES = W + "rPr"
_TEXT = W + "t"
_SPELLED = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Properties, what was taken out under tracked changes, and the second copy of a drawing that old readers get.
_UNSEEN = frozenset(("pPr", "rPr", "sdtPr", "del", "moveFrom", "Fallback"))
_PLACES: dict[str, Place] = {"footnote": "Footnotes", "endnote": "Endnotes", "comment": "Comments"}


class Document:
    def __init__(self, main: Part) -> None:
        self._main = main
        self.styles = Styles(main)
        self.lists = Lists(main, self.styles)
        self.appendix = Appendix()
        # The notes and comments to which nothing has referred yet, by their kind and id.
        self.unplaced = {
            (kind, each.get(W + "id")): (part, each)
            for kind in _PLACES
            for part in main.related(f"{kind}s")
            for each in part.root.iterfind(W + kind)
        }

    def body(self) -> list[Block]:
        return self.story(self._main, self._main.root)

    def story(self, part: Part, element: Element) -> list[Block]:
        return list(_Story(self, part).blocks(element))

    def after_body(self) -> Iterator[Block]:
        for place in ("Header", "Footer"):
            for part in self._main.related(place.lower()):
                self.appendix.add(place, self.story(part, part.root))
        for (kind, _), (part, element) in list(self.unplaced.items()):
            if kind == "comment":
                self.appendix.add(_PLACES[kind], self.story(part, element))
            elif text := flattened(self.story(part, element)).strip():
                self.appendix.add(_PLACES[kind], [Mark(marks.labelled("Not referred to", text))])
        return self.appendix.blocks()


class _Story:
    def __init__(self, document: Document, part: Part) -> None:
        self._document = document
        self._part = part
        self._line = FieldLine()
        self._is_plain_paragraph = True
        self._comment_starts: dict[str, int] = {}

    def blocks(self, parent: Element) -> Iterator[Block]:
        for block in _below(parent, "p", "tbl", "altChunk", "oMathPara"):
            match name_of(block):
                case "p":
                    yield from self._paragraph(block)
                case "tbl":
                    rows = (row for row in _below(block, "tr") if row.find(f"{W}trPr/{W}del") is None)
                    yield from grids.rows(map(self._cells, rows))
                case "altChunk":
                    yield from _embedded(self._part.part(block.get(R + "id")))
                case "oMathPara":
                    self._line.add(office_math(block))
                    yield from self._line.finish()

    def _cells(self, row: Element) -> Iterator[grids.Cell]:
        properties = row.find(W + "trPr")
        if skipped := integer(value(properties, "gridBefore")):
            yield grids.Cell("", width=skipped)
        for cell in _below(row, "tc"):
            blocks = self._document.story(self._part, cell)
            own = child(cell, "tcPr")
            yield grids.Cell(
                flattened(all_hidden(blocks) if is_on(properties, "hidden") and not _has_hidden(cell) else blocks),
                width=integer(value(own, "gridSpan"), 1),
                joins_above=value(own, "vMerge", "restart") != "restart",
            )

    def _paragraph(self, paragraph: Element) -> list[Block]:
        properties = child(paragraph, "pPr")
        style = self._document.styles.of_paragraph(properties)
        # Word does not number a paragraph whose end is hidden or has been taken out.
        end = child(properties, "rPr")
        is_gone = is_on(end, "del") or is_on(end, "moveFrom") or self._document.styles.look(end, style.look).hidden
        label = "" if is_gone else self._document.lists.next_label(style, properties)
        self._is_plain_paragraph = not label and not style.heading_level
        self._comment_starts.clear()
        self._walk(paragraph, style.look)
        return self._line.finish(label, style.heading_level)

    def _walk(self, parent: Element, look: Look) -> None:
        font = ""
        for each in parent:
            tag = each.tag
            if tag == _RUN:
                self._walk(each, look)
            elif tag == _TEXT:
                self._line.add(in_font(each.text or "", font), look)
            elif tag == _RUN_PROPERTIES:  # They come first in their run.
                look = self._document.styles.look(each, look)
                font = next((fonts.get(W + "ascii", "") for fonts in each.iterchildren(W + "rFonts")), "")
            elif str(tag).startswith(_MATH):
                self._line.add(office_math(each), look)
            elif (name := name_of(each)) in _SPELLED:
                self._line.add(_SPELLED[name], look)
            elif name not in _UNSEEN:
                self._special(each, name, look)

    def _special(self, element: Element, name: str, look: Look) -> None:
        line = self._line
        match name:
            case "hyperlink":
                address = self._part.address(element.get(R + "id"))
                if address and (anchor := element.get(W + "anchor")):
                    address += f"#{anchor}"
                self._walk(element, look._replace(address=address))
            case "fldChar":
                self._field_character(element)
            case "instrText":
                line.add_instruction(element.text or "", look)
            case "fldSimple":
                line.begin_field()
                line.add_instruction(element.get(W + "instr", ""), look)
                line.begin_result()
                self._walk(element, look)
                line.end_field()
            case "sym":
                line.add(symbol(element.get(W + "font", ""), int(element.get(W + "char") or "0", 16)), look)
            case "ruby":
                for base in element.iterfind(W + "rubyBase"):
                    self._walk(base, look)
                    line.add_guide(_letters(base), "".join(map(_letters, element.iterfind(W + "rt"))))
            case "footnoteReference" | "endnoteReference":
                self._note(name.removesuffix("Reference"), element.get(W + "id"), look)
            case "commentRangeStart":
                self._comment_starts[element.get(W + "id")] = len(line.runs)
            case "commentReference":
                self._comment(element.get(W + "id"))
            case _:
                self._drawing(element, name, look)

    def _drawing(self, element: Element, name: str, look: Look) -> None:
        line = self._line
        match name:
            case "txbxContent":
                blocks = self._document.story(self._part, element)
                if self._is_plain_paragraph:
                    line.add(f"\n{flattened(blocks)}\n" if blocks else "\n", look)
                elif blocks:
                    line.asides.append(Mark(marks.labelled("Text box", flattened(blocks))))
            case "chart" | "relIds":
                line.asides += drawings.graphic(element, self._part)
            case "pic":
                line.add(drawings.picture_of(element), look)
            case "blip" | "imagedata":
                line.add(marks.PICTURE, look)
            case "object":
                line.add(EMBEDDED_OBJECT, look)
            case "textpath" if element.get("string"):
                line.add(marks.labelled("WordArt", element.get("string")), look)
            case "AlternateContent" if element.find(".//{*}symEx") is not None:  # An emoji, which the fallback spells.
                self._walk(element[-1], look)
            case _:
                self._walk(element, look)

    def _field_character(self, element: Element) -> None:
        match element.get(W + "fldCharType"):
            case "begin":
                self._line.begin_field()
                self._line.set_state(_form_state(element))
            case "separate":
                self._line.begin_result()
            case "end":
                self._line.end_field()

    def _note(self, kind: str, note_id: str, look: Look) -> None:
        if found := self._document.unplaced.pop((kind, note_id), None):
            reference = self._document.appendix.add_note(self._document.story(*found), endnote=kind == "endnote")
            self._line.add(reference, look._replace(raised=False))

    def _comment(self, comment_id: str) -> None:
        if found := self._document.unplaced.pop(("comment", comment_id), None):
            part, comment = found
            commented = self._line.runs[self._comment_starts.get(comment_id, len(self._line.runs)) :]
            text = flattened(self._document.story(part, comment))
            self._line.add_comment(text, comment.get(W + "author", ""), "".join(run.text for run in commented))


def _form_state(field: Element) -> str:
    box = field.find(f"{W}ffData/{W}checkBox")
    if box is not None:
        return check_box(is_on(box, "default" if box.find(W + "checked") is None else "checked"))
    choices = field.find(f"{W}ffData/{W}ddList")
    if choices is None:
        return ""
    entries = dict(enumerate(each.get(W + "val", "") for each in choices.iterfind(W + "listEntry")))
    return str(entries.get(integer(value(choices, "result") or value(choices, "default")), ""))


def _embedded(part: Part | None) -> Iterator[Block]:
    """A whole file that Word merges in when it opens the document, as report generators leave them."""
    from echo_storage.text.documents import html, mail, rtf

    data = part.read() if part else b""
    if part is None:
        yield Mark(marks.left_out("An embedded document"))
    elif data.startswith(ZIP):
        document = Document(Package(io.BytesIO(data)).main)
        yield from document.body()
        yield from document.after_body()
    elif data.startswith(RTF_START):
        yield from rtf.blocks(data)
    elif part.name.lower().endswith((".mht", ".mhtml")):
        yield from mail.web_archive(data)
    else:
        yield from html.file_blocks(data, is_plain=part.name.lower().endswith(".txt"))


def _below(parent: Element, *names: str) -> Iterator[Element]:
    """The nearest descendants of these names, through whatever wraps them."""
    for each in parent:
        name = name_of(each)
        if name in names:
            yield each
        elif name not in _UNSEEN:
            yield from _below(each, *names)


def _has_hidden(cell: Element) -> bool:
    return cell.find(f".//{W}vanish") is not None


def _letters(element: Element) -> str:
    return "".join(each.text or "" for each in element.iter(W + "t"))
