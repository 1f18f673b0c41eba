"""What lies over and around the cells of an xlsx sheet: comments, text boxes, charts and the page's margins."""

import re
from collections.abc import Iterable

from lxml import etree

from echo_storage.text.documents import marks
from echo_storage.text.documents.markup import Element, name_of
from echo_storage.text.documents.model import Block, Mark
from echo_storage.text.documents.opc import Part
from echo_storage.text.documents.sheet_facts import SheetFacts, range_of

_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|\[\w+\]|[A-Za-z+-])')
_ONLY_A_PAGE_NUMBER = re.compile(r"(?:page|of|[第页頁共]|\W)*", re.IGNORECASE)


def add_extras(facts: SheetFacts, sheet: Part, book: Part) -> None:
    """A broken one among them does not make the cells unreadable."""
    try:
        _add_comments(facts, sheet, book)
    except etree.XMLSyntaxError:
        facts.after.append(Mark(marks.left_out("A damaged list of comments")))
    for drawing in sheet.related("drawing"):
        try:
            _add_drawing(facts, drawing.root, drawing)
        except etree.XMLSyntaxError:
            facts.after.append(Mark(marks.left_out("A damaged drawing")))
    for _ in sheet.related("oleObject") + sheet.related("package"):
        facts.after.append(Mark(marks.left_out("An embedded document")))


def page_margins(margins: Iterable[tuple[str, str]]) -> list[Block]:
    """The words of printed pages' headers and footers, each given with which of the two it is."""
    found = []
    for kind, text in margins:
        pieces = (_MARGIN_CODE.sub(" ", piece) for piece in text.split("&&"))
        words = " ".join("&".join(pieces).split())
        if not _ONLY_A_PAGE_NUMBER.fullmatch(words):
            found.append(marks.labelled(f"Page {kind.lower()}", words))
    return [Mark(each) for each in dict.fromkeys(found)]


def _add_comments(facts: SheetFacts, sheet: Part, book: Part) -> None:
    people = {each.get("id"): each.get("displayName", "") for part in book.related("person") for each in part.root}
    threaded = set()
    for part in sheet.related("threadedComment"):
        for comment in part.root.iterfind("{*}threadedComment"):
            threaded.add(comment.get("ref"))
            _add_comment(facts, comment, comment.findtext("{*}text", ""), people.get(comment.get("personId"), ""))
    for part in sheet.related("comments"):
        authors = {str(index): each.text or "" for index, each in enumerate(part.root.iter("{*}author"))}
        for comment in part.root.iter("{*}comment"):
            if comment.get("ref") not in threaded:  # Each thread has a copy here, for old programs.
                text = "".join(each.text or "" for each in comment.iter("{*}t") if name_of(each.getparent()) != "rPh")
                _add_comment(facts, comment, text, authors.get(comment.get("authorId"), ""))


def _add_comment(facts: SheetFacts, comment: Element, text: str, author: str) -> None:
    if cell := range_of(comment.get("ref", "")):
        mark = marks.comment(text.removeprefix(f"{author}:"), author=author)
        facts.add_comment(cell.first_row, cell.first_column, mark)


def _add_drawing(facts: SheetFacts, parent: Element, part: Part) -> None:
    from echo_storage.text.documents import drawings

    for each in parent:
        name = name_of(each)
        if name == "txBody":
            if text := drawings.text_of(each, part).strip():
                properties = parent.find("{*}nvSpPr/{*}cNvPr")
                is_hidden = properties is not None and properties.get("hidden") in drawings.ON
                facts.before.append(Mark(marks.labelled("Text box", marks.hidden(text) if is_hidden else text)))
        elif name in ("chart", "relIds"):
            facts.after += drawings.graphic(each, part)
        elif name == "pic":
            facts.after.append(Mark(marks.PICTURE))
        elif name != "Fallback":
            _add_drawing(facts, each, part)
