"""Results as tables, for notebooks and terminals. Whatever is in a cell stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

_MAX_HTML_ROWS = 200
_MAX_PATCH_LINES = 200
_NEARLY_FULL = 0.9
# It is compiled on first use, since that takes longer than the rest of this module's import.
_CONTROL = "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# Only translucent colours, which suit a light page and a dark one.
_CELL = "text-align:left;vertical-align:top;padding:.25em .8em;white-space:pre-wrap;overflow-wrap:anywhere"
_TINTS = {"+": "#2ea04340", "-": "#f8514940"}


class Bar(NamedTuple):
    """A cell that shows how full something is, where 1 is full."""

    share: float


class Lines(NamedTuple):
    """A cell whose line ends break the line in a notebook. In other cells they are spelled out."""

    text: str


class Patch(NamedTuple):
    """A cell with a unified diff. A table in a terminal leaves it out."""

    text: str


class Table(NamedTuple):
    """Rows under headers, with notes below them."""

    headers: Sequence[str]
    rows: Iterable[Sequence[object]]
    notes: Sequence[str] = ()

    def html(self) -> str:
        rows = list(self.rows)
        table = _html_table(self.headers, rows[:_MAX_HTML_ROWS]) if rows else ""
        notes = []
        if not rows:
            notes.append("Nothing.")
        elif len(rows) > _MAX_HTML_ROWS:
            notes.append(f"And {len(rows) - _MAX_HTML_ROWS:,} more.")
        notes += self.notes[:_MAX_HTML_ROWS]
        below = "".join(f'<div style="opacity:.7;margin:.3em .8em">{_escaped(note)}</div>' for note in notes)
        # The classes keep a price in dollars from being typeset as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{below}</div>'

    def text(self) -> str:
        rows = [[_text(cell) for cell in row if not isinstance(cell, Patch)] for row in self.rows]
        if rows:
            columns = len(rows[0])  # A patch is the last column, so its header goes too.
            lines = _aligned([self.headers[:columns], *rows])
        else:
            lines = ["Nothing."]
        return "\n".join([*lines, *map(printable, self.notes)])


class Shown:
    """Gives a result with a `_table` its look in a notebook."""

    __slots__ = ()

    def _table(self) -> Table:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self._table().html()


def printable(text: str) -> str:
    """With what a terminal would obey spelled out."""
    return re.sub(_CONTROL, lambda found: found[0].encode("unicode_escape").decode(), text)


def _text(cell: object) -> str:
    if isinstance(cell, Bar):
        return f"{cell.share:.0%}"
    if isinstance(cell, Lines):
        return printable(cell.text)
    if isinstance(cell, datetime):
        return f"{cell:%Y-%m-%d %H:%M:%S} UTC" if cell.timestamp() else ""
    return "" if cell is None else printable(str(cell))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return lines


def _width(text: str) -> int:
    """The columns that a text takes in a terminal."""
    return sum(map(_character_width, text))


def _character_width(char: str) -> int:
    if unicodedata.combining(char):
        return 0
    return 2 if unicodedata.east_asian_width(char) in ("W", "F") else 1


def _html_table(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    head = "".join(f'<th style="{_CELL}">{_escaped(header)}</th>' for header in headers)
    body = "".join(map(_html_row, rows))
    return f'<table style="table-layout:auto;margin:0"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _html_row(row: Sequence[object]) -> str:
    cells = "".join(f'<td style="{_CELL}">{_html_cell(cell)}</td>' for cell in row)
    return f"<tr>{cells}</tr>"


def _html_cell(cell: object) -> str:
    if isinstance(cell, Bar):
        return _html_bar(cell)
    if isinstance(cell, Lines):
        return "<br>".join(map(_escaped, re.split(r"\r?\n", cell.text)))
    if isinstance(cell, Patch):
        return _html_patch(cell)
    return _escaped(_text(cell))


def _html_bar(bar: Bar) -> str:
    colour = "#e5534b" if bar.share > _NEARLY_FULL else "#4184e4"
    fill = f"width:{min(bar.share, 1):.1%};height:100%;background:{colour}"
    track = "display:inline-block;width:8em;height:.7em;background:#88888840"
    return f'<div style="{track}"><div style="{fill}"></div></div> {_text(bar)}'


def _html_patch(patch: Patch) -> str:
    lines = patch.text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    if patch.text.startswith("--- "):
        lines = lines[2:]  # The path has its own column.
    if len(lines) > _MAX_PATCH_LINES:
        lines = [*lines[:_MAX_PATCH_LINES], f"And {len(lines) - _MAX_PATCH_LINES:,} more lines."]
    tinted = (f'<div style="background:{_TINTS.get(line[:1], "none")}">{_escaped(line)}</div>' for line in lines)
    return f'<div style="font-family:monospace">{"".join(tinted)}</div>'


def _escaped(text: str) -> str:
    import html  # It loads a large table, and only a notebook needs it.

    return html.escape(printable(text))
