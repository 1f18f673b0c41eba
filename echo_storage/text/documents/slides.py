"""pptx, with its shows, templates and Strict Open XML."""

from collections.abc import Iterator
from typing import IO

from echo_storage.text.documents import drawings, marks
from echo_storage.text.documents.drawings import ON, A
from echo_storage.text.documents.flow import placing
from echo_storage.text.documents.flow.placing import Box, Frame
from echo_storage.text.documents.flow.runs import EMBEDDED_OBJECT, all_hidden
from echo_storage.text.documents.markup import Element, integer, name_of
from echo_storage.text.documents.model import Block, Heading, Mark, Paragraph
from echo_storage.text.documents.opc import ALTERNATIVES, OOXML, Package, Part, R

_P = f"{{{OOXML}/presentationml/2006/main}}"
_SHAPES = f"{_P}cSld/{_P}spTree"
_PLACEHOLDER = f"*/{_P}nvPr/{_P}ph"
_MASTER_KINDS = {"ctrTitle": "title", "title": "title", "dt": "dt", "ftr": "ftr", "sldNum": "sldNum"}


def read(source: IO[bytes]) -> Iterator[Block]:
    main = Package(source).main
    authors = {
        author.get("id"): author.get("name", "")
        for part in (*main.related("commentAuthors"), *main.related("authors"))
        for author in part.root
    }
    for entry in main.root.iterfind(f"{_P}sldIdLst/{_P}sldId"):
        part = main.part(entry.get(R + "id"))
        if part is None:
            yield Heading(kind="slide")
            yield Mark("[This slide is missing from the file]")
            continue
        boxes = [box for shapes in part.root.iterfind(_SHAPES) for box in _boxes(shapes, part)]
        yield from placing.slide(boxes, hidden=part.root.get("show", "1") not in ON)
        yield from _notes(part)
        yield from _comments(part, authors)


def _boxes(group: Element, part: Part) -> Iterator[Box]:
    for shape in group:
        if shape.tag == ALTERNATIVES and len(shape):
            yield from _boxes(shape[0], part)
        elif name_of(shape) in ("sp", "grpSp", "graphicFrame", "pic", "contentPart"):
            inherited = _inherited(shape, part)
            blocks = list(_blocks(shape, part, inherited))
            for properties in shape.iterfind(f"*/{_P}cNvPr"):
                if address := drawings.address_of(properties, part):
                    blocks.append(Mark(marks.labelled("Link", address)))
                if properties.get("hidden") in ON:
                    blocks = list(all_hidden(blocks))
            yield Box(blocks, _frame([shape, *inherited]), is_title=_kind(shape) == "title")


def _blocks(shape: Element, part: Part, inherited: list[Element]) -> Iterator[Block]:
    match name_of(shape):
        case "grpSp":
            yield from placing.in_reading_order(list(_boxes(shape, part)))
        case "pic":
            is_media = next(shape.iter(A + "videoFile", A + "audioFile"), None) is not None
            yield Mark(marks.left_out("A video or sound") if is_media else drawings.picture_of(shape))
        case "contentPart":
            yield Mark(marks.left_out("Handwriting"))
        case "graphicFrame":
            for content in shape.iterfind(f"{A}graphic/{A}graphicData/*"):
                if name_of(content) == "tbl":
                    yield from drawings.table(content, part)
                elif name_of(content) in ("chart", "relIds"):
                    yield from drawings.graphic(content, part)
                else:
                    yield Mark(EMBEDDED_OBJECT)
        case "sp":
            list_styles = tuple(each.find(f"{_P}txBody/{A}lstStyle") for each in inherited)
            for body in shape.iterfind(_P + "txBody"):
                if text := drawings.text_of(body, part, list_styles):
                    yield Paragraph(text)


def _kind(shape: Element) -> str:
    """Which placeholder of the master a shape stands for, if any."""
    placeholder = shape.find(_PLACEHOLDER)
    return "" if placeholder is None else _MASTER_KINDS.get(placeholder.get("type"), "body")


def _inherited(shape: Element, slide: Part) -> list[Element]:
    """The shapes of the layout and the master from which a placeholder takes its place and its numbering."""
    placeholder = shape.find(_PLACEHOLDER)
    if placeholder is None:
        return []
    found = []
    for layout in slide.related("slideLayout"):
        for candidate in layout.root.iterfind(f"{_SHAPES}/*"):
            other = candidate.find(_PLACEHOLDER)
            if other is not None and other.get("idx", "0") == placeholder.get("idx", "0"):
                found.append(candidate)
        for master in layout.related("slideMaster"):
            found += (each for each in master.root.iterfind(f"{_SHAPES}/*") if _kind(each) == _kind(shape))
    return found


def _frame(shapes: list[Element]) -> Frame:
    for shape in shapes:
        for transform in (*shape.iterfind(f"*/{A}xfrm"), *shape.iterfind(_P + "xfrm")):
            corner = transform.find(A + "off")
            size = transform.find(A + "ext")
            if corner is not None and size is not None:
                left = integer(corner.get("x"))
                top = integer(corner.get("y"))
                return Frame(left, top, left + integer(size.get("cx")), top + integer(size.get("cy")))
    return Frame()


def _notes(slide: Part) -> Iterator[Block]:
    for part in slide.related("notesSlide"):
        texts = []
        for body in part.root.iter(_P + "txBody"):
            placeholder = body.getparent().find(_PLACEHOLDER)
            if placeholder is None or placeholder.get("type", "body") == "body":
                texts.append(drawings.text_of(body, part))
        if notes := "\n".join(filter(None, texts)):
            yield Paragraph(f"Notes: {notes}")


def _comments(slide: Part, authors: dict[str, str]) -> Iterator[Block]:
    for part in slide.related("comments"):
        for comment in part.root.iter("{*}cm", "{*}reply"):
            body = comment.find("{*}txBody")
            text = comment.findtext(_P + "text", "") if body is None else drawings.text_of(body, part)
            yield Mark(marks.comment(text, author=authors.get(comment.get("authorId"), "")))
