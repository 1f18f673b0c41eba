"""The results as a table and a chart."""

import html
import re
from pathlib import Path

from benchmarks.harness import MB

HEADER = "| Work | Ours | Peer | Ratio | At most | Met |\n|---|---|---|---|---|---|"
PAGE = Path(__file__).parent.parent / "docs/benchmarks.md"
_LABELS, _TARGET, _STEP = 400, 300, 20  # In pixels.


def shown(value, unit):
    if unit == "B":
        return f"{value / MB:.1f} MB"
    if unit == "s":
        return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"
    return f"{value:g}"


def ratio(row):
    return f"{row.figure:.2g} x" if row.figure < 1 else f"{row.figure:.2f} x"


def line(row):
    if row.theirs is None:
        cells = ["", "", shown(row.target, row.unit)]
    else:
        cells = [f"{row.peer}: {shown(row.theirs, row.unit)}", ratio(row), f"{row.target:.3g} x"]
    met = "yes" if row.figure <= row.target else "**no**"
    return "| " + " | ".join([row.work, shown(row.ours, row.unit), *cells, met]) + " |"


def chart(rows):
    rows, parts = [row for row in rows if row.theirs is not None], []
    for y, row in zip(range(30, 10**6, _STEP), rows, strict=False):
        width, colour = (
            _TARGET * min(row.figure / row.target, 1.5),
            "#4184e4" if row.figure <= row.target else "#e5534b",
        )
        parts += [
            f'<text x="{_LABELS - 8}" y="{y + 11}" text-anchor="end">{html.escape(row.work.replace("`", ""))}</text>',
            f'<rect x="{_LABELS}" y="{y}" width="{width:.0f}" height="14" fill="{colour}"/>',
            f'<text x="{_LABELS + max(width, _TARGET) + 6:.0f}" y="{y + 11}">{ratio(row)}</text>',
        ]
    height, x = 40 + _STEP * len(rows), _LABELS + _TARGET
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{x + 210}" height="{height}" '
            'font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *parts,
            f'<path d="M{x} 22V{height - 8}" stroke="black"/>',
            f'<text x="{x}" y="16" text-anchor="middle">target (shorter is better)</text></svg>\n',
        ]
    )


def publish(rows):
    table = "\n".join(["<!-- table -->", HEADER, *map(line, rows), "<!-- end -->"])
    PAGE.write_text(re.sub(r"(?s)<!-- table -->.*<!-- end -->", lambda _: table, PAGE.read_text()))
    PAGE.with_suffix(".svg").write_text(chart(rows))
