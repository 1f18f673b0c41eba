"""Jupyter notebooks: each cell's source, and then what it printed."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from echo_storage.text.documents import html, marks
from echo_storage.text.documents.formats import DAMAGED, Refusal
from echo_storage.text.documents.model import Block, Heading, Mark, Paragraph

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_INLINE_FILE = re.compile(r"(data:[\w/+.-]+;base64,)[A-Za-z0-9+/=]{100,}")
_ONLY_ITS_CLASS = re.compile(r"<[^\n]*>")  # How Python prints an object that has another way to show itself.


def read(source: IO[bytes]) -> Iterator[Block]:
    try:
        notebook = json.load(source)
        sheets = notebook.get("worksheets") or [notebook]  # Before version 4, cells were in worksheets.
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
    except (ValueError, KeyError, AttributeError):
        raise Refusal(DAMAGED) from None
    for cell in cells:
        yield from _cell(cell)


def _cell(cell: dict[str, Any]) -> Iterator[Block]:
    kind = cell.get("cell_type", "")
    text = _text(cell.get("source") or cell.get("input"))
    heading = re.match(r"\s*#{1,6} +(.+)", text) if kind == "markdown" else None
    folded = (cell.get("metadata") or {}).get("jupyter") or {}
    yield Heading(heading[1] if heading else "", kind="cell", note=kind, hidden=bool(folded.get("source_hidden")))
    if text:
        yield Paragraph(text)
    if outputs := cell.get("outputs"):
        yield Mark("[Output, hidden]" if folded.get("outputs_hidden") else "[Output]")
        for output in outputs:
            yield from _output(output)


def _output(output: dict[str, Any]) -> Iterator[Block]:
    if "ename" in output:
        error = f"{output['ename']}: {output.get('evalue', '')}"
        traceback = _text("\n".join(output.get("traceback") or ()))
        yield from html.plain_blocks(traceback if error in traceback else f"{traceback}\n{error}")
        return
    forms = output.get("data") or {}
    plain = _text(forms.get("text/plain") or output.get("text"))
    has_picture = any(kind.startswith("image/") for kind in forms) or "png" in output or "jpeg" in output
    if has_picture:
        yield Mark(marks.PICTURE)
    if plain and not (_ONLY_ITS_CLASS.fullmatch(plain) and len(forms) > 1):
        yield Paragraph(plain)
    elif shown := list(_rich(forms)):
        yield from shown
    elif not has_picture and (others := [kind for kind in forms if kind != "text/plain"]):
        yield Mark(marks.left_out(f"Output of the type {others[0]}"))


def _rich(forms: dict[str, Any]) -> list[Block]:
    if written := forms.get("text/markdown") or forms.get("text/latex"):
        return html.plain_blocks(_text(written))
    if "application/json" in forms:
        return html.plain_blocks(json.dumps(forms["application/json"], ensure_ascii=False))
    return html.blocks(_text(forms.get("text/html")))


def _text(lines: str | list[str] | None) -> str:
    text = _INLINE_FILE.sub(r"\1[left out]", _COLOURS.sub("", "".join(lines or ())))
    # A progress bar rewrites its line many times, and only the last is seen.
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")).rstrip("\n")
