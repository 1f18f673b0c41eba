"""pptx, through python-pptx."""

import contextlib
from collections.abc import Iterator
from typing import IO, Any

from pptx.package import Package

from echo_storage.text.documents import tables


def read(source: IO[bytes]) -> Iterator[str]:
    main: Any = Package.open(source).main_document_part  # `Presentation` would refuse a slide show.
    for number, slide in enumerate(main.presentation.slides, 1):
        yield f"## Slide {number}"
        yield from _shapes(slide.shapes)
        # python-pptx does not list a shape that has an equation in it.
        for paragraph in slide.element.xpath("//*[local-name()='Choice']//a:p"):
            yield "".join(each.text or "" for each in paragraph.iter("{*}t"))
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes and notes.text:
            yield "Notes: " + _text(notes)


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield from (tables.row([_text(cell) for cell in row.cells]) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        elif shape.has_text_frame and shape.text_frame.text:
            yield _text(shape.text_frame)


def _chart(chart: Any) -> Iterator[str]:
    yield "Chart: " + (_text(chart.chart_title.text_frame) if chart.has_title else "")
    with contextlib.suppress(ValueError, NotImplementedError):  # python-pptx does not know every kind.
        for plot in chart.plots:
            yield tables.row(["", *map(str, plot.categories)])
            for series in plot.series:
                values = ("" if value is None else repr(value).removesuffix(".0") for value in series.values)
                yield tables.row([series.name, *values])


def _text(holder: Any) -> str:
    return str(holder.text).replace("\v", "\n")
