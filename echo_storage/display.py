"""Results as tables, for notebooks and terminals. Whatever is in a cell stays text."""

import html
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

_ROWS_IN_HTML, _PATCH_LINES = 200, 200
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Only translucent colours, which suit a light page and a dark one.
_CELL = "text-align:left;vertical-align:top;padding:.25em .8em;white-space:pre-wrap;overflow-wrap:anywhere"
_TINTS = {"+": "#2ea04340", "-": "#f8514940"}


class Bar(NamedTuple):
    share: float


class Patch(NamedTuple):
    text: str


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Iterable[Sequence[object]]
    notes: Sequence[str] = ()

    def html(self) -> str:
        rows = list(self.rows)
        head = "".join(f'<th style="{_CELL}">{_escaped(each)}</th>' for each in self.headers)
        body = "".join(
            "<tr>" + "".join(f'<td style="{_CELL}">{_html(cell)}</td>' for cell in row) + "</tr>"
            for row in rows[:_ROWS_IN_HTML]
        )
        more = [f"And {len(rows) - _ROWS_IN_HTML:,} more."] * (len(rows) > _ROWS_IN_HTML)
        notes = [*([] if rows else ["Nothing."]), *more, *self.notes[:_ROWS_IN_HTML]]
        table = f'<table style="table-layout:auto;margin:0"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
        below = "".join(f'<div style="opacity:.7;margin:.3em .8em">{_escaped(note)}</div>' for note in notes)
        # The classes keep a price in dollars from being typeset as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table * bool(rows)}{below}</div>'

    def text(self) -> str:
        rows = [[_text(cell) for cell in row if not isinstance(cell, Patch)] for row in self.rows]
        lines = [list(self.headers[: len(rows[0])]), *rows] if rows else [["Nothing."]]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        padded = (
            "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)).rstrip()
            for line in lines
        )
        return "\n".join([*padded, *map(printable, self.notes)])


class Shown:
    """Gives a result with a `_table` its look in a notebook."""

    __slots__ = ()

    def _table(self) -> Table:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self._table().html()


def printable(text: str) -> str:
    """With what a terminal would obey spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _text(cell: object) -> str:
    if isinstance(cell, Bar):
        return f"{cell.share:.0%}"
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%d %H:%M:%S} UTC" if cell.timestamp() else ""
    return "" if cell is None else printable(str(cell))


def _html(cell: object) -> str:
    if isinstance(cell, Bar):
        fill = f"width:{min(cell.share, 1):.1%};height:100%;background:{'#e5534b' if cell.share > 0.9 else '#4184e4'}"
        track = "display:inline-block;width:8em;height:.7em;background:#88888840"
        return f'<div style="{track}"><div style="{fill}"></div></div> {_text(cell)}'
    if isinstance(cell, Patch):
        lines = cell.text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        lines = lines[2:] if lines[0].startswith("--- ") else lines  # The path has its own column.
        lines[_PATCH_LINES:] = [f"And {len(lines) - _PATCH_LINES:,} more lines."] * (len(lines) > _PATCH_LINES)
        tinted = (f'<div style="background:{_TINTS.get(line[:1], "none")}">{_escaped(line)}</div>' for line in lines)
        return f'<div style="font-family:monospace">{"".join(tinted)}</div>'
    return html.escape(_text(cell))


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)
