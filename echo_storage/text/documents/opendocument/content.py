"""The paragraphs, lists, tables and shapes of OpenDocument, which are the same in text and on slides."""

import itertools
import posixpath
import re
from collections.abc import Iterator

from echo_storage.text.documents import marks
from echo_storage.text.documents.flow import grids, placing
from echo_storage.text.documents.flow.equations import mathml
from echo_storage.text.documents.flow.fields import check_box
from echo_storage.text.documents.flow.lists import Counter, Numbering
from echo_storage.text.documents.flow.notes import Appendix
from echo_storage.text.documents.flow.placing import Box, Frame
from echo_storage.text.documents.flow.runs import (
    BULLET,
    EMBEDDED_OBJECT,
    PLAIN,
    Line,
    Look,
    all_hidden,
    flattened,
    picture,
)
from echo_storage.text.documents.markup import Element, integer, name_of
from echo_storage.text.documents.model import Block, Mark, Paragraph
from echo_storage.text.documents.opc import Package
from echo_storage.text.documents.opendocument.styles import DRAW, PRESENTATION, SVG, TABLE, TEXT, Styles

_ADDRESS = "{http://www.w3.org/1999/xlink}href"
_ID = "{http://www.w3.org/XML/1998/namespace}id"
_FIELD = "{urn:openoffice:names:experimental:ooo-ms-interop:xmlns:field:1.0}"
_SPACE = re.compile(r"[ \t\r\n]+")
_LENGTH = re.compile(r"(-?(?<!\d)(?:\d*+\.)?\d++)(cm|mm|in|pt|pc|px)")
_MILLIMETRES = {"cm": 10, "mm": 1, "in": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6, "px": 25.4 / 96}
_MOST_REPEATS = 1000
_UNSEEN = ("tracked-changes", "forms", "number", "notes")


class Document:
    def __init__(self, package: Package, styles: Styles) -> None:
        self._package = package
        self.styles = styles
        self.appendix = Appendix()
        self._counter = Counter()
        self._sequences: dict[str, object] = {}  # That of each list with an id, and the last of each list style.

    def story(self, parent: Element) -> list[Block]:
        return [block for child in parent for block in self._block(child)]

    def comment(self, element: Element) -> Mark:
        return Mark(marks.comment(flattened(self.story(element)), author=element.findtext("{*}creator", "")))

    def _block(self, element: Element) -> Iterator[Block]:
        name = name_of(element)
        if name in ("p", "h"):
            yield from self._paragraph(element, self._heading_label(element) if name == "h" else "")
        elif name == "list":
            yield from self._list(element, None, 0)
        elif name == "numbered-paragraph":
            for paragraph in element.iter(TEXT + "p", TEXT + "h"):
                yield from self._paragraph(paragraph, element.findtext(TEXT + "number") or BULLET)
        elif name == "table":
            yield from grids.rows(self._rows(element))
        elif _is_shape(element):
            yield from self.shape(element)
        elif name == "section" and element.get(TEXT + "display") == "none":
            yield from all_hidden(self.story(element))
        elif name not in _UNSEEN and not name.endswith("-source"):
            yield from self.story(element)

    def _heading_label(self, heading: Element) -> str:
        if heading.get(TEXT + "is-list-header") == "true" or self.styles.of_paragraph(heading, "list-style-name") == "":
            return ""
        depth = integer(heading.get(TEXT + "outline-level"), 1) - 1
        numbering = Numbering("outline", self.styles.outline)
        if heading.get(TEXT + "restart-numbering") == "true":
            numbering.restarts[depth] = integer(heading.get(TEXT + "start-value"), 1)
        return self._counter.next_label(numbering, depth)

    def _list(self, element: Element, outer: Numbering | None, depth: int) -> Iterator[Block]:
        numbering = outer or self._numbering(element)
        for item in element:
            if start := item.get(TEXT + "start-value"):
                numbering.restarts[depth] = integer(start)
            is_labelled = name_of(item) != "list-item"
            for child in item:
                if name_of(child) == "list":
                    yield from self._list(child, numbering, depth + 1)
                    is_labelled = True
                elif name_of(child) in ("p", "h") and not is_labelled:
                    yield from self._paragraph(child, self._counter.next_label(numbering, depth))
                    is_labelled = True
                else:
                    yield from self._block(child)

    def _numbering(self, element: Element) -> Numbering:
        style = element.get(TEXT + "style-name")
        if style is None and (first := next(element.iter(TEXT + "p", TEXT + "h"), None)) is not None:
            style = self.styles.of_paragraph(first, "list-style-name")
        levels = self.styles.list_named(style)
        continued = element.get(TEXT + "continue-list")
        if continued is None and element.get(TEXT + "continue-numbering") == "true":
            continued = f"last of {style}"
        sequence = "outline" if levels is self.styles.outline else self._sequences.get(continued, object())
        self._sequences[f"last of {style}"] = self._sequences[element.get(_ID, "")] = sequence
        return Numbering(sequence, levels)

    def _rows(self, parent: Element) -> Iterator[list[grids.Cell]]:
        for child in parent:
            if name_of(child) == "table-row":
                cells = [each for cell in child.iterfind(TABLE + "table-cell") for each in self._cells(cell)]
                yield from itertools.repeat(cells, _repeats(child, TABLE + "number-rows-repeated"))
            elif name_of(child) in ("table-header-rows", "table-rows", "table-row-group"):
                yield from self._rows(child)

    def _cells(self, element: Element) -> Iterator[grids.Cell]:
        cell = grids.Cell(
            flattened(self.story(element)),
            width=integer(element.get(TABLE + "number-columns-spanned"), 1),
            height=integer(element.get(TABLE + "number-rows-spanned"), 1),
        )
        return itertools.repeat(cell, _repeats(element, TABLE + "number-columns-repeated"))

    def _paragraph(self, element: Element, label: str) -> list[Block]:
        line = Line()
        look = self.styles.look("paragraph", element.get(TEXT + "style-name"), PLAIN)
        if any(each.get(TEXT + "is-hidden") == "true" for each in element.iter(TEXT + "hidden-paragraph")):
            look = look._replace(hidden=True)
        self._inline(element, line, look)
        level = min(integer(element.get(TEXT + "outline-level"), 1), 9) if name_of(element) == "h" else 0
        return line.finish(label, level)

    def _inline(self, parent: Element, line: Line, look: Look) -> None:
        _add_text(line, parent.text, look)
        for child in parent:
            self._inline_element(child, line, look)
            _add_text(line, child.tail, look)

    def _inline_element(self, element: Element, line: Line, look: Look) -> None:
        match name_of(element):
            case _ if _is_shape(element):
                self._anchored(element, line, look)
            case "span":
                self._inline(element, line, self.styles.look("text", element.get(TEXT + "style-name"), look))
            case "a":
                address = element.get(_ADDRESS, "")
                self._inline(element, line, look if address.startswith("#") else look._replace(address=address))
            case "s":
                line.add(" " * _repeats(element, TEXT + "c"), look)
            case "tab":
                line.add("\t", look)
            case "line-break":
                line.add("\n", look)
            case "ruby":
                for base in element.iterfind(TEXT + "ruby-base"):
                    self._inline(base, line, look)
                    line.add_guide("".join(base.itertext()), element.findtext(TEXT + "ruby-text", ""))
            case "note":
                blocks = [block for body in element.iterfind(TEXT + "note-body") for block in self.story(body)]
                reference = self.appendix.add_note(blocks, endnote=element.get(TEXT + "note-class") == "endnote")
                line.add(reference, look._replace(raised=False))
            case "annotation":
                line.asides.append(self.comment(element))
            case "hidden-text" if element.get(TEXT + "is-hidden") == "true":
                line.add(element.get(TEXT + "string-value", ""), look._replace(hidden=True))
            case "fieldmark":
                line.add(_form_state(element), look)
            case name if name not in _UNSEEN:
                self._inline(element, line, look)

    def _anchored(self, shape: Element, line: Line, look: Look) -> None:
        """A picture or an equation stays in its sentence. A box or a chart follows the paragraph."""
        blocks = list(self.shape(shape))
        if look.hidden:
            line.asides += all_hidden(blocks)
        elif len(blocks) == 1 and isinstance(blocks[0], Mark):
            line.add(blocks[0].text, look)
        else:
            line.asides += blocks

    def boxes(self, parent: Element) -> list[Box]:
        return [
            Box(list(self.shape(each)), _frame(each), is_title=each.get(PRESENTATION + "class") == "title")
            for each in parent
            if _is_shape(each)
        ]

    def shape(self, shape: Element) -> Iterator[Block]:
        blocks = self._shape_content(shape)
        return all_hidden(blocks) if shape.get(DRAW + "display") in ("none", "printer") else blocks

    def _shape_content(self, shape: Element) -> Iterator[Block]:
        name = name_of(shape)
        if name in ("g", "a"):
            yield from placing.in_reading_order(self.boxes(shape))
            if not shape.get(_ADDRESS, "#").startswith("#"):
                yield Mark(marks.labelled("Link", shape.get(_ADDRESS)))
        elif name == "control":
            yield from _control(shape)
        elif name != "frame":
            yield from self.story(shape)
        elif shape.get(PRESENTATION + "placeholder") != "true":
            yield from self._frame_content(shape)

    def _frame_content(self, shape: Element) -> Iterator[Block]:
        forms = [each for each in shape if name_of(each) not in ("title", "desc")]
        if forms:
            content = forms[0]  # Any others are the same thing in other forms.
            match name_of(content):
                case "image":
                    yield Mark(picture(shape.findtext(SVG + "desc") or shape.findtext(SVG + "title")))
                    yield from self.story(content)
                case "text-box":
                    yield from self.story(content)
                case "table":
                    yield from self._block(content)
                case _:
                    yield from self._object(content)

    def _object(self, element: Element) -> Iterator[Block]:
        part = self._package.part(posixpath.normpath(f"{element.get(_ADDRESS)}/content.xml"))
        root = part.root if part and part.read().strip() else element
        chart = root.find("{*}body/{*}chart/{*}chart")
        if (equation := next(root.iter("{*}math"), None)) is not None:
            yield Mark(mathml(equation))
        elif chart is not None:
            inner = Document(self._package, Styles([root]))
            titles = [block for title in chart.iterfind("{*}title") for block in inner.story(title)]
            yield Paragraph(f"Chart: {flattened(titles)}")
            for title in chart.iterfind("{*}plot-area/{*}axis/{*}title"):
                yield Paragraph(f"Axis: {flattened(inner.story(title))}")
            for table in chart.iterfind("{*}table"):
                yield from inner._block(table)
        else:
            yield Mark(EMBEDDED_OBJECT)


def _is_shape(element: Element) -> bool:
    return str(element.tag).startswith(DRAW)


def _add_text(line: Line, text: str | None, look: Look) -> None:
    text = _SPACE.sub(" ", text or "")
    line.add(text if line.runs else text.lstrip(" "), look)


def _repeats(element: Element, attribute: str) -> int:
    return min(integer(element.get(attribute), 1), _MOST_REPEATS)


def _form_state(field: Element) -> str:
    """A field of a form that came from Word."""
    settings = [(each.get(_FIELD + "name"), each.get(_FIELD + "value")) for each in field]
    values = dict(settings)
    if field.get(_FIELD + "type", "").endswith("FORMCHECKBOX"):
        return check_box(values.get("Checkbox_Checked") == "true")
    choices = dict(enumerate(value for name, value in settings if name == "Dropdown_ListEntry"))
    return str(choices.get(integer(values.get("Dropdown_Selected")), ""))


def _control(shape: Element) -> Iterator[Block]:
    """A control of a form, whose state is kept apart from its place."""
    for control in shape.getroottree().iterfind(".//{*}forms//{*}form/*"):
        settings = {key.rpartition("}")[2]: value for key, value in control.attrib.items()}
        if settings.get("id") != shape.get(DRAW + "control"):
            continue
        text = settings.get("current-value") or settings.get("label", "")
        if name_of(control) in ("checkbox", "radio"):
            ticked = settings.get("current-state") == "checked" or settings.get("current-selected") == "true"
            text = f"{check_box(ticked)} {text}".strip()
        yield Mark(text or marks.left_out("A field of a form"))


def _frame(shape: Element) -> Frame:
    if name_of(shape) in ("g", "a") and (frames := [_frame(each) for each in shape if _is_shape(each)]):
        lefts, tops, rights, bottoms = zip(*frames, strict=True)
        return Frame(min(lefts), min(tops), max(rights), max(bottoms))
    # A shape that is turned has its place in its transform.
    moved = shape.get(DRAW + "transform", "").partition("translate")[2]
    left, top, *_ = [*_lengths(f"{shape.get(SVG + 'x', '')} {shape.get(SVG + 'y', '')} {moved}"), 0, 0]
    width, height, *_ = [*_lengths(f"{shape.get(SVG + 'width', '')} {shape.get(SVG + 'height', '')}"), 0, 0]
    return Frame(left, top, left + width, top + height)


def _lengths(text: str) -> list[float]:
    return [float(number) * _MILLIMETRES[unit] for number, unit in _LENGTH.findall(text)]
