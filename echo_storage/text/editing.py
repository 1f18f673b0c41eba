"""Changing a text file's bytes no more than the change needs."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from echo_storage.errors import EncodingError, InvalidArgumentError
from echo_storage.text import encodings
from echo_storage.text.closest import closest_lines
from echo_storage.text.encodings import BOM
from echo_storage.text.source import Text
from echo_storage.volume import BLOCK

_PLACES_NAMED = 10


class Replacement(NamedTuple):
    """New text for the characters from `start` to `end` of an `EditedText`."""

    start: int
    end: int
    text: str


class EditedText:
    """Text in which an edit is looked for. It has no BOM, and its lines end in a bare line feed."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self._has_bom = text.startswith(BOM)
        self.text = _with_lf(text.removeprefix(BOM))

    def normalized(self, old: str, new: str) -> tuple[str, str]:
        """An edit's two texts, in the form of this one."""
        if self._has_bom:
            old = old.removeprefix(BOM)
            new = new.removeprefix(BOM)
        if not old:
            raise InvalidArgumentError("The text to replace is empty. Give the exact text, or write the whole file.")
        return _with_lf(old), _with_lf(new)

    def places(self, starts: Sequence[int]) -> str:
        """Where these indexes are, in words."""
        lines = ", ".join(str(self.text.count("\n", 0, start) + 1) for start in starts[:_PLACES_NAMED])
        return f"lines {lines} and more" if len(starts) > _PLACES_NAMED else f"lines {lines}"

    def closest(self, old: str) -> str:
        return closest_lines(self.text, old)

    def not_found(self, old: str) -> InvalidArgumentError:
        close = self.closest(old)
        advice = f"Copy it exactly. The closest lines are:\n{close}" if close else "Read the file and copy it exactly."
        return InvalidArgumentError(f"The text to replace is not in {self.name}. {advice}")


class EditedFile(EditedText):
    """A file's bytes, decoded for an edit."""

    def __init__(self, data: bytes, encoding: str, name: str) -> None:
        self._data = data
        self._encoding = encoding
        self._codec = encodings.exact_codec(encoding, data)
        try:
            self._decoded = data.decode(self._codec)
        except UnicodeError:
            raise encodings.undecodable(name, encoding) from None
        super().__init__(self._decoded, name)

    def replaced(self, replacements: Iterable[Replacement]) -> Iterator[bytes]:
        """The bytes with these replacements, which come in order. New line ends follow the file's."""
        data = self._data
        text = self._decoded
        codec = self._codec
        index_in_text = _index_map(text)
        # What lies between matches is copied from `data`, since decoding and encoding it could change its bytes.
        chars_done = 0
        bytes_done = 0
        next_line_start = -1
        result = bytearray()
        for replacement in replacements:
            start = index_in_text(replacement.start)
            end = index_in_text(replacement.end)
            matched = text[start:end]
            start_byte = bytes_done + len(text[chars_done:start].encode(codec))
            end_byte = start_byte + len(matched.encode(codec))
            if data[start_byte:end_byte].decode(codec, "replace") != matched:
                raise EncodingError(
                    f"{self.name} is in {self._encoding}, which cannot be edited in place. Write a new file."
                )
            if start >= next_line_start:  # Once for each line, or many matches in a long one would take quadratic time.
                line_end, next_line_start = _end_of_line(text, start)
            result += data[bytes_done:start_byte]
            result += encodings.encode(replacement.text.replace("\n", line_end), codec, self.name)
            chars_done = end
            bytes_done = end_byte
            if len(result) >= BLOCK:
                yield bytes(result)
                result.clear()
        yield bytes(result)
        yield data[bytes_done:]


def splice(data: bytes, encoding: str, name: str, old: str, new: str, *, replace_all: bool) -> Iterator[bytes]:
    """`data` with `old` replaced by `new`. Line ends match either way, and new ones follow the file's."""
    file = EditedFile(data, encoding, name)
    old, new = file.normalized(old, new)
    return file.replaced(exact_replacements(file, old, new, replace_all=replace_all))


def exact_replacements(target: EditedText, old: str, new: str, *, replace_all: bool) -> Iterator[Replacement]:
    """It refuses an edit that matches nowhere, or in several places when one was meant."""
    starts = list(itertools.islice(overlapping_starts(target.text, old), _PLACES_NAMED + 1))
    if not starts:
        raise target.not_found(old)
    if len(starts) > 1 and not replace_all:
        raise InvalidArgumentError(
            f"The text to replace occurs more than once in {target.name}, at {target.places(starts)}. "
            "Include more of the text around it, or set replace_all."
        )
    return _each_replacement(target.text, old, new)


def overlapping_starts(text: str, old: str) -> Iterator[int]:
    start = text.find(old)
    while start >= 0:
        yield start
        start = text.find(old, start + 1)


def rewrite(old: Text, text: str) -> bytes:
    """`text` in the encoding, BOM and line ends of the file that it replaces."""
    head = _head(old)
    if head.startswith(BOM):
        text = BOM + text.lstrip(BOM)
    return _in_style_of(old, head, text)


def continuation(old: Text, text: str) -> bytes:
    """`text` in the encoding and line ends of the file that it is added to."""
    head = _head(old)
    return _in_style_of(old, head, text.lstrip(BOM) if head else text)


def _head(old: Text) -> str:
    return next(encodings.decoded(old.stream, old.encoding, old.name, keep_bom=True), "")


def _in_style_of(old: Text, head: str, text: str) -> bytes:
    uses_crlf = "\n" in head and head.count("\n") == head.count("\r\n")
    if uses_crlf and "\r\n" not in text:
        text = text.replace("\n", "\r\n")
    return encodings.encode(text, encodings.codec_of(old.stream, old.encoding), old.name)


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _end_of_line(text: str, index: int) -> tuple[str, int]:
    """How the line at `index` ends, and where the next one starts. An unended last line follows the one before it."""
    newline = text.find("\n", index)
    next_line_start = newline + 1
    if newline < 0:
        newline = text.rfind("\n")
        next_line_start = len(text)
    is_crlf = newline > 0 and text[newline - 1] == "\r"
    return "\r\n" if is_crlf else "\n", next_line_start


def _each_replacement(text: str, old: str, new: str) -> Iterator[Replacement]:
    start = text.find(old)
    while start >= 0:
        end = start + len(old)
        yield Replacement(start, end, new)
        start = text.find(old, end)


def _index_map(text: str) -> Callable[[int], int]:
    """From an index in the text without its BOM and carriage returns to one in `text`. Ask in rising order."""
    returns = (found.start() for found in re.finditer("\r\n", text))
    next_return = next(returns, None)
    passed = 1 if text.startswith(BOM) else 0

    def index_in_text(index: int) -> int:
        nonlocal next_return, passed
        while next_return is not None and next_return < index + passed:
            passed += 1
            next_return = next(returns, None)
        return index + passed

    return index_in_text
