"""DrawingML, which Office's programs share: the text of shapes, tables, charts and SmartArt."""

import collections
from collections.abc import Iterator
from datetime import date, timedelta

from echo_storage.text.documents import marks, number_formats
from echo_storage.text.documents.flow import grids
from echo_storage.text.documents.flow.equations import office_math
from echo_storage.text.documents.flow.lists import SlideCounter
from echo_storage.text.documents.flow.runs import PLAIN, Look, Run, joined, picture
from echo_storage.text.documents.markup import Element, integer, name_of
from echo_storage.text.documents.model import Block, Mark, Paragraph, Row
from echo_storage.text.documents.opc import ALTERNATIVES, OOXML, Part, R

A = f"{{{OOXML}/drawingml/2006/main}}"
_DIAGRAM = f"{{{OOXML}/drawingml/2006/diagram}}"
ON = ("1", "true")
_DEEPEST_INDENT = 20
_MOST_POINTS = 1_048_576  # The rows of a sheet.
_DAY_ZERO = date(1899, 12, 30)


def text_of(body: Element, part: Part, inherited: tuple[Element, ...] = ()) -> str:
    """The text of a shape or cell. `inherited` are the list styles of its layout and master, nearest first."""
    list_styles = [each for each in (body.find(A + "lstStyle"), *inherited) if each is not None]
    counter = SlideCounter()
    lines = []
    for paragraph in body.iterfind(A + "p"):
        text = joined(_runs(paragraph, part))
        if text.strip():
            own = paragraph.find(A + "pPr")
            depth = 0 if own is None else integer(own.get("lvl"))
            scheme = _numbering([own, *(style.find(f"{A}lvl{depth + 1}pPr") for style in list_styles)])
            text = counter.label(depth, scheme.get("type", ""), integer(scheme.get("startAt"), 1)) + text
        lines.append(text)
    return "\n".join(lines)


def _numbering(properties: list[Element]) -> dict[str, str]:
    for each in properties:
        for bullet in () if each is None else each:
            if name_of(bullet) in ("buNone", "buChar", "buBlip", "buAutoNum"):
                return dict(bullet.attrib)
    return {}


def _runs(parent: Element, part: Part) -> Iterator[Run]:
    for child in parent:
        name = name_of(child)
        if name in ("r", "fld"):
            yield Run(child.findtext(A + "t", ""), _look(child.find(A + "rPr"), part))
        elif name == "br":
            yield Run("\n", PLAIN)
        elif name == "m":
            yield Run("".join(map(office_math, child)), PLAIN)
        elif child.tag == ALTERNATIVES and len(child):
            yield from _runs(child[0], part)


def _look(properties: Element, part: Part) -> Look:
    if properties is None:
        return PLAIN
    baseline = properties.get("baseline", "0")
    return Look(
        struck=properties.get("strike", "noStrike") != "noStrike",
        raised=integer(baseline.removesuffix("%")) > 0,
        address=address_of(properties, part),
    )


def address_of(properties: Element, part: Part) -> str:
    link = properties.find(A + "hlinkClick")
    return "" if link is None else part.address(link.get(R + "id"))


def picture_of(element: Element) -> str:
    """The mark for a `pic`, with the description that its author gave it."""
    properties = element.find("*/{*}cNvPr")
    return picture(None if properties is None else properties.get("descr"))


def table(element: Element, part: Part) -> Iterator[Row]:
    return grids.rows(_cells(row, part) for row in element.iterfind(A + "tr"))


def _cells(row: Element, part: Part) -> Iterator[grids.Cell]:
    for cell in row.iterfind(A + "tc"):
        if cell.get("hMerge") not in ON and cell.get("vMerge") not in ON:
            text = "".join(text_of(body, part) for body in cell.iterfind(A + "txBody"))
            yield grids.Cell(text, width=integer(cell.get("gridSpan"), 1), height=integer(cell.get("rowSpan"), 1))


def graphic(element: Element, owner: Part) -> Iterator[Block]:
    """The chart or SmartArt that a `chart` or `relIds` element refers to."""
    is_chart = name_of(element) == "chart"
    part = owner.part(element.get(R + ("id" if is_chart else "dm")))
    if part is None:
        yield Mark(marks.left_out("A chart" if is_chart else "A diagram"))
    else:
        yield from chart(part) if is_chart else diagram(part)


def chart(part: Part) -> Iterator[Block]:
    """Its title, and the data as it was when the chart was last drawn."""
    yield Paragraph("Chart: " + _words(part.root.find("{*}chart/{*}title"), part))
    for title in part.root.iterfind("{*}chart/{*}plotArea/*/{*}title"):
        if words := _words(title, part):
            yield Paragraph(f"Axis: {words}")
    for plot in part.root.iterfind("{*}chart/{*}plotArea/*"):
        shown: list[str] | None = None
        for series in plot.iterfind("{*}ser"):
            categories = _points(series.find("{*}cat")) or _points(series.find("{*}xVal"))
            if categories != shown:
                yield Row(("", *categories))
                shown = categories
            name = _words(series.find("{*}tx"), part)
            values = _points(series.find("{*}val")) or _points(series.find("{*}yVal"))
            yield Row((name, *values))
            if sizes := _points(series.find("{*}bubbleSize")):
                yield Row((f"{name} (size)", *sizes))
    # Waterfalls, funnels and the other kinds that came with Office 2016 keep their data apart.
    for dimension in part.root.iterfind("{*}chartData/{*}data/*"):
        yield Row(("", *_points(dimension)))


def _words(holder: Element, part: Part) -> str:
    if holder is None:
        return ""
    rich = holder.find(".//{*}rich")
    return " ".join(each.text or "" for each in holder.iter("{*}v")) if rich is None else text_of(rich, part)


def _points(holder: Element) -> list[str]:
    """A series' values or categories. Categories of several levels are joined, the outermost first."""
    if holder is None:
        return []
    is_numeric = holder.find(".//{*}numCache") is not None or name_of(holder) == "numDim"
    number_format = holder.findtext(".//{*}formatCode", "")
    is_date = is_numeric and name_of(holder) == "cat" and "yy" in number_format.lower()
    by_index: dict[int, list[str]] = collections.defaultdict(list)
    for point in holder.iter("{*}pt"):
        text = point.findtext("{*}v", point.text or "")
        if is_numeric:
            text = _number(text, point.get("formatCode", number_format), is_date=is_date)
        by_index[integer(point.get("idx"))].insert(0, text)
    return [" / ".join(by_index.get(index, ())) for index in range(min(max(by_index, default=-1) + 1, _MOST_POINTS))]


def _number(text: str, number_format: str, *, is_date: bool) -> str:
    try:
        return str(_DAY_ZERO + timedelta(float(text))) if is_date else number_formats.shown(float(text), number_format)
    except (ValueError, OverflowError):
        return text


def diagram(part: Part) -> Iterator[Block]:
    """SmartArt, as a list in which each point is indented below its parent."""
    texts = {
        point.get("modelId"): "".join(text_of(body, part) for body in point.iterfind(_DIAGRAM + "t")).strip()
        for point in part.root.iter(_DIAGRAM + "pt")
    }
    links = [link for link in part.root.iter(_DIAGRAM + "cxn") if link.get("type", "parOf") == "parOf"]
    children = collections.defaultdict(list)
    for link in sorted(links, key=lambda link: integer(link.get("srcOrd"))):
        children[link.get("srcId")].append(link.get("destId"))

    def outline(point: str, depth: int) -> Iterator[Block]:
        if point not in texts:
            return
        if text := texts.pop(point):
            yield Paragraph("  " * min(depth, _DEEPEST_INDENT) + "- " + " ".join(text.split("\n")))
            depth += 1
        for child in children[point]:
            yield from outline(child, depth)

    yield Paragraph("Diagram:")
    below_another = {link.get("destId") for link in links}
    for point in sorted(texts, key=lambda point: point in below_another):
        yield from outline(point, 0)
