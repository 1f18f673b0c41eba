"""docx, through python-docx. Its own `text` leaves out tracked insertions, content controls and text boxes."""

import re
from collections.abc import Iterator
from typing import IO, Any

from docx.oxml import parse_xml
from docx.package import Package

from echo_storage.text.documents import tables
from echo_storage.text.documents.formats import Refusal

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_SPELLED = {_W + "tab": "\t", _W + "br": "\n", _W + "cr": "\n", _W + "noBreakHyphen": "-"}
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_TEXT = (_W + "t", _MATH + "t")
_AROUND_PART = {_MATH + "num": "(|)", _MATH + "den": "/(|)", _MATH + "sup": "^(|)", _MATH + "sub": "_(|)"}
_PICTURES = ("{http://schemas.openxmlformats.org/drawingml/2006/main}blip", "{urn:schemas-microsoft-com:vml}imagedata")
_PICTURE = "[Picture]"
# Forms are ticked with characters of the Wingdings fonts.
_BOXES = {
    "Wingdings": {"FE": "☑", "FD": "☒", "A8": "☐", "6F": "☐", "FC": "✓", "FB": "✗"},
    "Wingdings 2": {"52": "☑", "53": "☒", "54": "☒", "A3": "☐", "50": "✓", "4F": "✗"},
}
# Properties, what was taken out under tracked changes, and the second copy of a text box that old readers get.
_UNSEEN = (
    *(_W + name for name in ("pPr", "rPr", "del", "moveFrom")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_AROUND = ("header", "footer", "footnotes", "endnotes", "comments")


def read(source: IO[bytes]) -> Iterator[str]:
    main = Package.open(source).main_document_part
    parts = [(link.reltype.rpartition("/")[2], link.target_part) for link in main.rels.values() if not link.is_external]
    headings: dict[str, str] = {}
    for kind, part in parts:
        if kind == "styles":
            headings.update(_heading_marks(_root(part)))
    body = list(_blocks(_root(main), headings))
    if body and not any(line.replace(_PICTURE, "").strip() for line in body):
        raise Refusal("holds only pictures, such as scanned pages. It needs OCR, or a model that sees.")
    yield from body
    for wanted in _AROUND:
        lines = [line for kind, part in parts if kind == wanted for line in _blocks(_root(part), {})]
        if lines:
            yield f"## {wanted.capitalize()}"
            yield from dict.fromkeys(lines)


def _heading_marks(styles: Any) -> dict[str, str]:
    """Markdown's mark for each heading style, by the style's id."""
    marks = {}
    for style in styles.iter(_W + "style"):
        if heading := re.fullmatch(r"heading (\d)", _value(style, "name").lower()):
            marks[style.get(_W + "styleId")] = "#" * int(heading[1]) + " "
    return marks


def _blocks(parent: Any, headings: dict[str, str]) -> Iterator[str]:
    for block in _below(parent, "p", "tbl", "altChunk"):
        if block.tag == _W + "altChunk":
            yield "[An embedded document, which is not shown]"
        elif block.tag == _W + "tbl":
            yield from (tables.row(list(_cells(row))) for row in _below(block, "tr"))
        elif text := "".join(_runs(block)).strip("\n"):
            listed = block.find(f"{_W}pPr/{_W}numPr") is not None
            bullet = "- " if listed else ""
            yield headings.get(_value(block, f"pPr/{_W}pStyle"), bullet) + text


def _cells(row: Any) -> Iterator[str]:
    yield from [""] * min(int(_value(row, f"trPr/{_W}gridBefore") or 0), 64)
    for cell in _below(row, "tc"):
        yield "\n".join(_blocks(cell, {}))
        yield from [""] * (min(int(_value(cell, f"tcPr/{_W}gridSpan") or 1), 64) - 1)


def _runs(parent: Any) -> Iterator[str]:
    for each in parent:
        if each.tag in _TEXT:
            yield each.text or ""
        elif each.tag == _W + "txbxContent":
            yield "\n".join(["", *_blocks(each, {}), ""])
        elif each.tag == _W + "sym":
            yield _BOXES.get(each.get(_W + "font"), {}).get(each.get(_W + "char", "")[-2:].upper(), "[Symbol]")
        elif each.tag in _AROUND_PART:
            yield _AROUND_PART[each.tag].replace("|", "".join(_runs(each)))
        elif each.tag in _PICTURES:
            yield _PICTURE
        elif each.tag in _SPELLED:
            yield _SPELLED[each.tag]
        elif each.tag not in _UNSEEN:
            text = "".join(_runs(each))
            raised = each.tag == _W + "r" and text[:1].isdigit() and _value(each, f"rPr/{_W}vertAlign") == "superscript"
            yield "^" + text if raised else text


def _below(parent: Any, *names: str) -> Iterator[Any]:
    """The nearest descendants of these names, through whatever wraps them."""
    for each in parent:
        if str(each.tag).removeprefix(_W) in names:
            yield each
        elif each.tag not in _UNSEEN:
            yield from _below(each, *names)


def _value(parent: Any, path: str) -> str:
    found = parent.find(_W + path)
    return "" if found is None else str(found.get(_W + "val", ""))


def _root(part: Any) -> Any:
    return part.element if hasattr(part, "element") else parse_xml(part.blob)
