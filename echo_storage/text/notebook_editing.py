"""Edits in a notebook's cells. A model gives a cell's text as it reads, and the file holds it as JSON."""

import bisect
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from echo_storage.errors import InvalidArgumentError
from echo_storage.text.editing import EditedText, Replacement, exact_replacements
from echo_storage.text.matching import Found, find_edit, least_replacement

_BETWEEN_CELLS = "\n\0\n"  # No edit holds a NUL, so none matches across cells.
_FILLER = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Value(NamedTuple):
    """A value in a JSON text, and where it is."""

    value: object
    start: int
    end: int


def is_notebook(text: str) -> bool:
    try:
        notebook = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return False
    return isinstance(notebook, dict) and isinstance(notebook.get("cells"), list)


def find_in_notebook(file: EditedText, old: str, new: str, *, replace_all: bool, saw_json: bool) -> Found:
    """What to replace in a notebook's JSON, which stays valid. `saw_json`: the model has read it as JSON."""
    old, new = file.normalized(old, new)
    cells = _Cells(file)
    is_in_cells = old in cells.text
    new_may_be_json = saw_json and "\\" in new
    if old in file.text and (new_may_be_json or not is_in_cells):
        escaped = json.dumps(new, ensure_ascii=False)[1:-1]
        for attempt in [new] if is_in_cells else [new, escaped]:
            replacements = list(exact_replacements(file, old, attempt, replace_all=replace_all))
            if is_notebook(_replaced(file.text, replacements)):
                return Found(replacements)
        if not is_in_cells:
            raise InvalidArgumentError(f"That would leave {file.name} no valid notebook. Edit the text of a cell.")
    found = find_edit(cells, old, new, replace_all=replace_all)
    replacements = list(found.replacements)
    return Found(list(cells.in_json(replacements)), found.assumed, matches=len(replacements))


class _Cells(EditedText):
    """The sources of all cells, as one text."""

    def __init__(self, file: EditedText) -> None:
        self._json = file.text
        self._sources = list(_sources(file.text))
        self._texts = [_joined(source).replace("\r\n", "\n") for source in self._sources]
        lengths = (len(text) + len(_BETWEEN_CELLS) for text in self._texts)
        self._starts = [0, *itertools.accumulate(lengths)]
        self.name = file.name
        self.text = _BETWEEN_CELLS.join(self._texts)

    def normalized(self, old: str, new: str) -> tuple[str, str]:
        return old, new

    def places(self, starts: Sequence[int]) -> str:
        return "cells " + ", ".join(str(self._cell_at(start) + 1) for start in starts)

    def closest(self, old: str) -> str:
        return re.sub(r"(?m)^\d+\t|\0", "", super().closest(old))  # Those are not the lines that the model saw.

    def in_json(self, replacements: list[Replacement]) -> Iterator[Replacement]:
        for index, group in itertools.groupby(replacements, lambda each: self._cell_at(each.start)):
            offset = self._starts[index]
            within = [Replacement(each.start - offset, each.end - offset, each.text) for each in group]
            if within[-1].end > len(self._texts[index]) + 1:
                raise InvalidArgumentError("The text to replace starts outside its cell. Leave out its first line.")
            text = _replaced(self._texts[index], within)
            source = self._sources[index]
            if "\r\n" in _joined(source):
                text = text.replace("\n", "\r\n")
            before = self._json[source.start : source.end]
            yield least_replacement(source.start, before, self._written_like(source, text))

    def _cell_at(self, index: int) -> int:
        return bisect.bisect_right(self._starts, index) - 1

    def _written_like(self, source: _Value, text: str) -> str:
        """`text` as JSON, laid out as `source` is. A line that was there before is spelled as it was."""
        escapes_unicode = self._json.isascii() and "\\u" in self._json
        if isinstance(source.value, str):
            return json.dumps(text, ensure_ascii=escapes_unicode)
        items = list(_inside(self._json, source.start))
        spellings = {item.value: self._json[item.start : item.end] for item in items}
        opening = self._json[source.start : items[0].start]
        closing = self._json[items[-1].end : source.end]
        separator = self._json[items[0].end : items[1].start] if len(items) > 1 else "," + opening.removeprefix("[")
        lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        spelled = [spellings.get(line) or json.dumps(line, ensure_ascii=escapes_unicode) for line in lines]
        return opening + separator.join(spelled) + closing if lines else "[]"


def _sources(text: str) -> Iterator[_Value]:
    """The source of each cell. One that has none gets an empty one, so that the cells keep their numbers."""
    cells = _member(text, text.index("{"), "cells")
    assert cells
    for cell in _inside(text, cells.start):
        source = _member(text, cell.start, "source") if isinstance(cell.value, dict) else None
        yield source or _Value("", cell.start, cell.start)


def _joined(source: _Value) -> str:
    parts = source.value if isinstance(source.value, list) else [source.value]
    return "".join(map(str, parts)) if all(isinstance(part, str) for part in parts) else ""


def _member(text: str, start: int, name: str) -> _Value | None:
    values = _inside(text, start)
    return {key.value: value for key, value in zip(values, values, strict=True)}.get(name)


def _inside(text: str, start: int) -> Iterator[_Value]:
    """The items of the list that opens at `start`; or of an object, its keys and values in turn."""
    index = start + 1
    while True:
        filler = _FILLER.match(text, index)
        assert filler
        if text[filler.end()] in "]}":
            return
        value, index = _DECODER.raw_decode(text, filler.end())
        yield _Value(value, filler.end(), index)


def _replaced(text: str, replacements: list[Replacement]) -> str:
    parts = []
    done = 0
    for each in replacements:
        parts += [text[done : each.start], each.text]
        done = each.end
    return "".join([*parts, text[done:]])
