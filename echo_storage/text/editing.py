"""Changing a text file's bytes no more than the change needs."""

import itertools
import re
from collections.abc import Iterator

from echo_storage.errors import EncodingError, InvalidArgumentError
from echo_storage.text import encodings
from echo_storage.text.closest import closest_lines
from echo_storage.text.encodings import BOM
from echo_storage.text.source import Text
from echo_storage.volume import BLOCK

_LINES_NAMED = 10


def splice(data: bytes, encoding: str, name: str, old: str, new: str, *, replace_all: bool) -> Iterator[bytes]:
    """`data` with `old` replaced by `new`. Line ends match either way, and new ones follow the file's."""
    codec = encodings.exact_codec(encoding, data)
    try:
        text = data.decode(codec)
    except UnicodeError:
        raise encodings.undecodable(name, encoding) from None
    old = _with_lf(old)
    new = _with_lf(new)
    if text.startswith(BOM):
        old = old.removeprefix(BOM)
        new = new.removeprefix(BOM)
    if not old:
        raise InvalidArgumentError("The text to replace is empty. Give the exact text, or write the whole file.")
    lf_text = _with_lf(text)
    _check_matches(lf_text, name, old, replace_all)
    new_by_line_end = {end: encodings.encode(new.replace("\n", end), codec, name) for end in ("\n", "\r\n")}

    # What lies between matches is copied from `data`, since decoding and encoding it again could change its bytes.
    chars_done = 0
    bytes_done = 0
    next_line_start = 0
    result = bytearray()
    for start, end in _spans(text, lf_text, old):
        matched = text[start:end]
        start_byte = bytes_done + len(text[chars_done:start].encode(codec))
        end_byte = start_byte + len(matched.encode(codec))
        if data[start_byte:end_byte].decode(codec, "replace") != matched:
            raise EncodingError(f"{name} is in {encoding}, which cannot be edited in place. Write a new file.")
        if start >= next_line_start:  # Once for each line, or many matches in a long one would take quadratic time.
            line_end, next_line_start = _end_of_line(text, start)
        result += data[bytes_done:start_byte]
        result += new_by_line_end[line_end]
        chars_done = end
        bytes_done = end_byte
        if len(result) >= BLOCK:
            yield bytes(result)
            result.clear()
    yield bytes(result)
    yield data[bytes_done:]


def rewrite(old: Text, text: str) -> bytes:
    """`text` in the encoding, BOM and line ends of the file that it replaces."""
    head = next(encodings.decoded(old.stream, old.encoding, old.name, keep_bom=True), "")
    uses_crlf = "\n" in head and head.count("\n") == head.count("\r\n")
    if uses_crlf and "\r\n" not in text:
        text = text.replace("\n", "\r\n")
    if head.startswith(BOM):
        text = BOM + text.lstrip(BOM)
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


def _check_matches(text: str, name: str, old: str, replace_all: bool) -> None:
    """Refuse an edit that matches nowhere, or in several places when one was meant."""
    if old not in text:
        close = closest_lines(text.removeprefix(BOM), old)
        advice = f"Copy it exactly. The closest lines are:\n{close}" if close else "Read the file and copy it exactly."
        raise InvalidArgumentError(f"The text to replace is not in {name}. {advice}")
    if replace_all:
        return
    starts = list(itertools.islice(_overlapping_starts(text, old), _LINES_NAMED + 1))
    if len(starts) > 1:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts[:_LINES_NAMED])
        if len(starts) > _LINES_NAMED:
            lines += " and more"
        raise InvalidArgumentError(
            f"The text to replace occurs more than once in {name}, at lines {lines}. "
            "Include more of the text around it, or set replace_all."
        )


def _overlapping_starts(text: str, old: str) -> Iterator[int]:
    start = text.find(old)
    while start >= 0:
        yield start
        start = text.find(old, start + 1)


def _spans(text: str, lf_text: str, old: str) -> Iterator[tuple[int, int]]:
    """The start and end in `text` of each match that is found in `lf_text`, its copy without carriage returns."""
    returns = (found.start() for found in re.finditer("\r\n", text))
    next_return = next(returns, None)
    returns_passed = 0

    def index_in_text(lf_index: int) -> int:
        """Must be asked in rising order."""
        nonlocal next_return, returns_passed
        while next_return is not None and next_return < lf_index + returns_passed:
            returns_passed += 1
            next_return = next(returns, None)
        return lf_index + returns_passed

    start = lf_text.find(old)
    while start >= 0:
        end = start + len(old)
        yield index_in_text(start), index_in_text(end)
        start = lf_text.find(old, end)
