"""HTML, as it comes inside e-mail, EPUB, notebooks and Word files."""

import codecs
import contextlib
import re
import sys
from collections.abc import Iterable, Iterator

from lxml import etree

from echo_storage.text.documents import charsets, marks
from echo_storage.text.documents.flow import grids
from echo_storage.text.documents.flow.equations import mathml
from echo_storage.text.documents.flow.fields import check_box
from echo_storage.text.documents.flow.numerals import numeral
from echo_storage.text.documents.flow.runs import BULLET, EMBEDDED_OBJECT, PLAIN, Line, Look, flattened, picture
from echo_storage.text.documents.markup import Element, integer, name_of
from echo_storage.text.documents.model import Block, Mark, Paragraph

_UNSEEN = frozenset(("", "title", "script", "style", "template", "rp", "rt", "xml"))
_BLOCKS = frozenset(
    "address article aside body caption center dd details div dl dt fieldset figcaption figure footer form "  # noqa: SIM905
    "h1 h2 h3 h4 h5 h6 header hr li main nav p pre section summary table td th tr".split()
)
_LIST_STYLES = {
    **dict.fromkeys(("a", "lower-alpha", "lower-latin"), "lowerLetter"),
    **dict.fromkeys(("A", "upper-alpha", "upper-latin"), "upperLetter"),
    **dict.fromkeys(("i", "lower-roman"), "lowerRoman"),
    **dict.fromkeys(("I", "upper-roman"), "upperRoman"),
    **dict.fromkeys(("cjk-ideographic", "simp-chinese-informal", "trad-chinese-informal"), "chineseCounting"),
    "none": "none",
}
_HIDING = frozenset((("display", "none"), ("visibility", "hidden"), ("visibility", "collapse"), ("opacity", "0")))
_SPACE = re.compile(r"[ \t\r\n\f]+")
_ADDRESS = re.compile(r"(?!javascript:|data:|cid:)[a-z][a-z0-9+.-]*:", re.IGNORECASE)
_DECLARED = re.compile(rb"""(?:<\?xml[^>]*encoding|<meta[^>]*charset)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
# XHTML may close any element in its opening tag, which HTML's parser would leave open.
_SELF_CLOSED = re.compile(r"<((?!br\b)[a-zA-Z][\w:]*+)([^<>]*)/>")
_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)  # Mailers and lists add text after these.
_SIMPLE_SELECTOR = re.compile(r"\w*(?:[.#][\w-]+)?")
_OUTSIDE_CELLS = "(.|tbody|tr|*/tr)/text()[normalize-space()] | (.|tbody)/*[self::p or self::div][not(.//tr)]"
_DEEPEST_CALLS = 12_000  # The parser nests 2,048 deep, as mail with unclosed tags does.


def declared_codec(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = _DECLARED.search(data, 0, 4096)
    codec = charsets.codec_named(declared[1].decode()) if declared else None
    return None if codec == "utf-16" else codec  # It could not have been read here if that were true.


def file_blocks(data: bytes, *, is_plain: bool = False, style_sheets: Iterable[str] = ()) -> list[Block]:
    decoded = charsets.decode(data, declared_codec(data))
    return decoded.doubts() + (plain_blocks(decoded.text) if is_plain else blocks(decoded.text, style_sheets))


def plain_blocks(text: str) -> list[Block]:
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip().lstrip("\n")
    return [Paragraph(text)] if text else []


def blocks(html: str, style_sheets: Iterable[str] = ()) -> list[Block]:
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, no_network=True)
    mended = _SELF_CLOSED.sub(r"<\1\2></\1>", _END.sub("", html))
    root = etree.fromstring(f"{mended}<p>".encode(errors="replace"), parser)
    sheets = [*style_sheets, *(each.text or "" for each in root.iter("style"))]
    with _room_to_nest():
        found = _Page(_rules(sheets)).read(root, PLAIN) if root is not None else []
    if parser.error_log.filter_from_fatals():
        found.append(Mark(marks.left_out("The rest of a page that is nested too deeply")))
    return found


@contextlib.contextmanager
def _room_to_nest() -> Iterator[None]:
    """Only for a while: code in C, such as `json`, would overflow Windows' small stack before it met this limit."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _DEEPEST_CALLS))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def _declarations(css: str) -> dict[str, str]:
    pairs = (each.partition(":") for each in css.lower().replace("!important", "").split(";"))
    return {name.strip(): setting.strip() for name, _, setting in pairs if setting}


def _rules(sheets: Iterable[str]) -> dict[str, dict[str, str]]:
    """What style sheets say of a tag, a class or an id. Rules for some media only are passed over."""
    rules: dict[str, dict[str, str]] = {}
    css = re.sub(r"/\*.*?(?:\*/|\Z)|<!--|-->", "", "\n".join(sheets), flags=re.DOTALL)
    depth = 0
    selectors = ""
    for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", css):
        if brace == "{":
            depth += 1
            selectors = text.rpartition(";")[2] if depth == 1 else ""
            continue
        depth = max(depth - 1, 0)
        for selector in map(str.strip, selectors.split(",")):
            if selector and _SIMPLE_SELECTOR.fullmatch(selector):
                rules.setdefault(selector, {}).update(_declarations(text))
        selectors = ""
    return rules


class _Page:
    def __init__(self, rules: dict[str, dict[str, str]]) -> None:
        self._rules = rules
        self._blocks: list[Block] = []
        self._line = Line()
        self._label = ""
        self._heading_level = 0
        self._keeps_space = False

    def read(self, element: Element, look: Look) -> list[Block]:
        self._inside(element, look)
        self._end_line()
        return self._blocks

    def _inside(self, element: Element, look: Look) -> None:
        self._text(element.text, look)
        for child in element:
            self._element(child, look)
            self._text(child.tail, look)

    def _text(self, text: str | None, look: Look) -> None:
        if text and not self._keeps_space:
            text = _SPACE.sub(" ", text)
            if not self._line.runs or self._line.runs[-1].text.endswith((" ", "\n")):
                text = text.lstrip(" ")
        self._line.add((text or "").replace("\xa0", " "), look)

    def _end_line(self) -> None:
        runs = self._line.runs
        while runs and runs[-1].text.isspace():
            runs.pop()
        if runs:
            runs[-1] = runs[-1]._replace(text=runs[-1].text.rstrip())
            self._blocks += self._line.finish(self._label, self._heading_level)
            self._label = ""

    def _style(self, element: Element) -> dict[str, str]:
        selectors = [element.tag]
        for name in element.get("class", "").split():
            selectors += (f".{name}", f"{element.tag}.{name}")
        selectors.append(f"#{element.get('id')}")
        style: dict[str, str] = {}
        for selector in selectors:
            style |= self._rules.get(selector, {})
        return style | _declarations(element.get("style", ""))

    def _look(self, element: Element, look: Look) -> Look:
        style = self._style(element)
        decoration = style.get("text-decoration", "") + style.get("text-decoration-line", "")
        if element.tag in ("s", "strike", "del") or "line-through" in decoration:
            look = look._replace(struck=True)
        if "hidden" in element.attrib or not _HIDING.isdisjoint(style.items()):
            look = look._replace(hidden=True)
        if element.tag == "sup" or style.get("vertical-align") == "super":
            look = look._replace(raised=True)
        address = element.get("href", "").strip()
        if element.tag == "a" and _ADDRESS.match(address):
            look = look._replace(address=address)
        return look

    def _element(self, element: Element, around: Look) -> None:
        name = name_of(element)
        if name in _UNSEEN:
            return
        look = self._look(element, around)
        match name:
            case "br":
                self._line.add(" " if self._heading_level else "\n", look)
            case "img" | "image":
                self._line.add(picture(element.get("alt")), look)
            case "iframe" | "video" | "audio":
                self._line.add(EMBEDDED_OBJECT, look)
            case "input" if element.get("type") in ("checkbox", "radio"):
                self._line.add(check_box("checked" in element.attrib), look)
            case "input" if element.get("type") != "hidden":
                self._line.add(element.get("value", ""), look)
            case "select":
                self._line.add(", ".join(_chosen(element)), look)
            case "math":
                self._line.add(mathml(element), look)
            case "ruby":
                start = len(self._line.runs)
                self._inside(element, look)
                word = "".join(run.text for run in self._line.runs[start:])
                self._line.add_guide(word, " ".join("".join(each.itertext()) for each in element.iter("rt")))
            case "ol" | "ul":
                self._list(element, look)
            case "blockquote":
                self._end_line()
                quoted = flattened(_Page(self._rules).read(element, look))
                self._blocks += plain_blocks("\n".join(f"> {line}" for line in quoted.splitlines()))
            case "table" if _holds_data(element):
                self._table(element, look)
            case _ if name in _BLOCKS:
                self._block(element, name, look)
            case _:
                self._inside(element, look)

    def _block(self, element: Element, name: str, look: Look) -> None:
        self._end_line()
        outer_level = self._heading_level
        outer_keeps_space = self._keeps_space
        if re.fullmatch(r"h\d", name):
            self._heading_level = int(name[1])
        if name == "pre" or self._style(element).get("white-space", "").startswith("pre"):
            self._keeps_space = True
        self._inside(element, look)
        self._end_line()
        self._heading_level = outer_level
        self._keeps_space = outer_keeps_space

    def _list(self, element: Element, look: Look) -> None:
        self._end_line()
        style = _LIST_STYLES.get(self._style(element).get("list-style-type") or element.get("type"), "decimal")
        step = -1 if "reversed" in element.attrib else 1
        number = integer(element.get("start"), 1 if step > 0 else len(element.findall("li")))
        self._text(element.text, look)
        for item in element:
            if item.tag == "li":
                self._end_line()
                number = integer(item.get("value"), number)
                self._label = BULLET if element.tag == "ul" or style == "none" else f"{numeral(number, style)}."
                number += step
            self._element(item, look)
            self._label = ""
            self._text(item.tail, look)
        self._end_line()

    def _table(self, table: Element, look: Look) -> None:
        self._end_line()
        for child in table.iterfind("caption"):
            self._element(child, look)
        rows = (self._cells(row, self._look(row, self._look(row.getparent(), look))) for row in table.iter("tr"))
        self._blocks += grids.rows(rows)

    def _cells(self, row: Element, look: Look) -> Iterator[grids.Cell]:
        for cell in row.iter("td", "th"):
            text = flattened(_Page(self._rules).read(cell, self._look(cell, look)))
            yield grids.Cell(text, width=integer(cell.get("colspan"), 1), height=integer(cell.get("rowspan"), 1))


def _chosen(select: Element) -> list[str]:
    """What a drop-down list shows: the options that are selected, or else its first."""
    options = list(select.iter("option"))
    selected = [option for option in options if "selected" in option.attrib]
    return [" ".join("".join(option.itertext()).split()) for option in selected or options[:1]]


def _holds_data(table: Element) -> bool:
    """E-mail is laid out with tables, which have one column or hold other tables. Those are read as plain text."""
    if table.get("role") == "presentation" or table.find(".//table") is not None:
        return False
    has_stray_text = table.xpath(_OUTSIDE_CELLS)
    return not has_stray_text and any(len(row.xpath("td|th")) > 1 for row in table.iter("tr"))
