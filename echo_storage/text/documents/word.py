"""docx, through python-docx. Its own `text` leaves out tracked insertions, content controls and text boxes."""

from collections.abc import Iterator
from typing import IO, Any

from docx.oxml import parse_xml
from docx.package import Package

from echo_storage.text.documents import tables

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_SPELLED = {_W + "tab": "\t", _W + "br": "\n", _W + "cr": "\n", _W + "noBreakHyphen": "-"}
_TEXT = (_W + "t", "{http://schemas.openxmlformats.org/officeDocument/2006/math}t")
# Properties, what was taken out under tracked changes, and the second copy of a text box that old readers get.
_UNSEEN = (
    *(_W + name for name in ("pPr", "rPr", "del", "moveFrom")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_AROUND = ("header", "footer", "footnotes", "endnotes", "comments")


def read(source: IO[bytes]) -> Iterator[str]:
    main = Package.open(source).main_document_part
    parts = [(link.reltype.rpartition("/")[2], link.target_part) for link in main.rels.values() if not link.is_external]
    headings = {
        style.get(_W + "styleId"): "#" * int(name[-1]) + " "
        for kind, part in parts
        if kind == "styles"
        for style in _root(part).iter(_W + "style")
        if (name := _value(style, "name").lower())[:-1] == "heading " and name[-1].isdigit()
    }
    yield from _blocks(_root(main), headings)
    for wanted in _AROUND:
        lines = [line for kind, part in parts if kind == wanted for line in _blocks(_root(part), {})]
        if lines:
            yield f"## {wanted.capitalize()}"
            yield from dict.fromkeys(lines)


def _blocks(parent: Any, headings: dict[str, str]) -> Iterator[str]:
    for block in _below(parent, "p", "tbl"):
        if block.tag == _W + "tbl":
            yield from (tables.row(list(_cells(row))) for row in _below(block, "tr"))
        elif text := "".join(_runs(block)).strip("\n"):
            listed = block.find(f"{_W}pPr/{_W}numPr") is not None
            yield headings.get(_value(block, f"pPr/{_W}pStyle"), "- " * listed) + text


def _cells(row: Any) -> Iterator[str]:
    for cell in _below(row, "tc"):
        yield "\n".join(_blocks(cell, {}))
        yield from [""] * (min(int(_value(cell, f"tcPr/{_W}gridSpan") or 1), 64) - 1)


def _runs(parent: Any) -> Iterator[str]:
    for each in parent:
        if each.tag in _TEXT:
            yield each.text or ""
        elif each.tag == _W + "txbxContent":
            yield "\n".join(["", *_blocks(each, {}), ""])
        elif each.tag not in _UNSEEN:
            yield from _SPELLED.get(each.tag) or _runs(each)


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
