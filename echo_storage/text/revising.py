"""Several edits of one text, all or none, and the lines that they changed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from echo_storage.errors import InvalidArgumentError
from echo_storage.text.clipping import ELLIPSIS
from echo_storage.text.editing import EditedFile, Replacement
from echo_storage.text.matching import Found, find_edit
from echo_storage.text.media import extension
from echo_storage.text.notebook_editing import find_in_notebook, is_notebook

_PLACES_KEPT = 100  # Of each edit.
_LINE_CHARS = 300
_CHARS_BEFORE_CHANGE = 60


class TextEdit(NamedTuple):
    old: str
    new: str
    replace_all: bool = False


class _Span(NamedTuple):
    start: int
    end: int


class Revision:
    """A text file's bytes, as edits change them. Each edit sees the result of those before it.

    Attributes:
        data: The bytes as they are now.
        count: How many places were replaced.
        assumed: What was forgiven, as sentences.
        has_every_place: Whether `changed_lines` covers all of them.
        is_notebook: Whether the file is a notebook, whose lines are JSON.
    """

    def __init__(self, data: bytes, encoding: str, name: str, check_size: Callable[[int], None]) -> None:
        self.data = data
        self.count = 0
        self.has_every_place = True
        self.assumed: list[str] = []
        self._encoding = encoding
        self._check_size = check_size
        self._file = EditedFile(data, encoding, name)
        self._changed: list[_Span] = []
        self.is_notebook = extension(name) == ".ipynb" and is_notebook(self._file.text)

    def apply(self, edits: Sequence[TextEdit], *, saw_source: bool = False) -> None:
        """`saw_source` says that the model has read the file as it is stored, and not as a rendering."""
        original = self.data
        for number, edit in enumerate(edits, 1):
            try:
                self._apply(self._find(edit, saw_source))
            except InvalidArgumentError as error:
                if len(edits) == 1:
                    raise
                raise InvalidArgumentError(f"Edit {number} of {len(edits)} failed, so none was made. {error}") from None
        if self.data == original:
            raise InvalidArgumentError(f"That would change nothing: {self._file.name} already reads so.")

    def changed_lines(self) -> Iterator[tuple[int, str]]:
        """The number and text of each line that holds new text, or from which text was removed."""
        text = self._file.text
        number = 1
        counted_to = 0
        next_line = 0
        for span in self._changed:
            position = max(min(span.start, len(text) - 1), next_line)
            while position < min(max(span.end, span.start + 1), len(text)):
                line_start = text.rfind("\n", 0, position) + 1
                line_end = text.find("\n", position)
                if line_end < 0:
                    line_end = len(text)
                number += text.count("\n", counted_to, line_start)
                counted_to = line_start
                yield number, _excerpt(text, line_start, line_end, position)
                position = next_line = line_end + 1

    def _find(self, edit: TextEdit, saw_source: bool) -> Found:
        if self.is_notebook:
            return find_in_notebook(self._file, edit.old, edit.new, replace_all=edit.replace_all, saw_json=saw_source)
        return find_edit(self._file, edit.old, edit.new, replace_all=edit.replace_all)

    def _apply(self, found: Found) -> None:
        count_before = self.count
        data = bytearray()
        for chunk in self._file.replaced(self._noted(found.replacements)):
            data += chunk
            self._check_size(len(data))
        self.data = bytes(data)
        self._file = EditedFile(self.data, self._encoding, self._file.name)
        if found.matches is not None:
            self.count = count_before + found.matches
        if found.assumed and found.assumed not in self.assumed:
            self.assumed.append(found.assumed)

    def _noted(self, replacements: Iterable[Replacement]) -> Iterator[Replacement]:
        """Pass them on, note where each lands, and move the places of earlier edits along."""
        earlier = deque(self._changed)
        changed = []
        shift = 0
        for index, each in enumerate(replacements):
            growth = len(each.text) - (each.end - each.start)
            while earlier and earlier[0].start < each.end:
                span = earlier.popleft()
                end = span.end + shift
                if span.end > each.start:
                    end += growth
                changed.append(_Span(min(span.start, each.start) + shift, end))
            if index < _PLACES_KEPT:
                changed.append(_Span(each.start + shift, each.start + shift + len(each.text)))
            else:
                self.has_every_place = False
            shift += growth
            self.count += 1
            yield each
        changed += [_Span(span.start + shift, span.end + shift) for span in earlier]
        self._changed = sorted(changed)


def _excerpt(text: str, line_start: int, line_end: int, change: int) -> str:
    """A short line whole, and of a long one the part around the change."""
    if line_end - line_start <= _LINE_CHARS:
        return text[line_start:line_end]
    start = max(change - _CHARS_BEFORE_CHANGE, line_start)
    end = min(start + _LINE_CHARS, line_end)
    before = ELLIPSIS if start > line_start else ""
    after = ELLIPSIS if end < line_end else ""
    return before + text[start:end] + after
