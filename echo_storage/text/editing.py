"""Changing a text file's bytes no more than the change needs."""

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
    old, new = _unix(old), _unix(new)
    if text.startswith(BOM):
        old, new = old.removeprefix(BOM), new.removeprefix(BOM)
    if not old:
        raise InvalidArgumentError("The text to replace is empty. Give the exact text, or write the whole file.")
    unix = _unix(text)
    _check_matches(unix, name, old, replace_all)
    spelled = {end: encodings.encode(new.replace("\n", end), codec, name) for end in ("\n", "\r\n")}
    done = copied = line_end = 0
    result = bytearray()
    for start, end in _spans(text, unix, old):
        first = copied + len(text[done:start].encode(codec))
        last = first + len(text[start:end].encode(codec))
        if data[first:last].decode(codec, "replace") != text[start:end]:
            raise EncodingError(f"{name} is in {encoding}, which cannot be edited in place. Write a new file.")
        if line_end <= start:
            line_end = text.find("\n", start) + 1 or len(text) + 1
            newline = line_end - 1 if line_end <= len(text) else text.rfind("\n")
        result += data[copied:first]
        result += spelled["\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"]
        done, copied = end, last
        if len(result) >= BLOCK:
            yield bytes(result)
            result.clear()
    yield bytes(result)
    yield data[copied:]


def rewrite(old: Text, text: str) -> bytes:
    """`text` in the encoding, BOM and line ends of the file that it replaces."""
    start = next(encodings.decoded(old.stream, old.encoding, old.name, keep_bom=True), "")
    if "\r\n" not in text and 0 < start.count("\n") == start.count("\r\n"):
        text = text.replace("\n", "\r\n")
    if start.startswith(BOM):
        text = BOM + text.lstrip(BOM)
    old.stream.seek(0)
    return encodings.encode(text, encodings.exact_codec(old.encoding, old.stream.read(4)), old.name)


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _check_matches(text: str, name: str, old: str, replace_all: bool) -> None:
    found = [text.find(old)]
    if found[0] < 0:
        close = closest_lines(text.removeprefix(BOM), old)
        advice = f"Copy it exactly. The closest lines are:\n{close}" if close else "Read the file and copy it exactly."
        raise InvalidArgumentError(f"The text to replace is not in {name}. {advice}")
    while not replace_all and len(found) <= _LINES_NAMED and (again := text.find(old, found[-1] + 1)) >= 0:
        found.append(again)
    if len(found) > 1:
        lines = ", ".join(str(text.count("\n", 0, at) + 1) for at in found[:_LINES_NAMED])
        lines += " and more" * (len(found) > _LINES_NAMED)
        raise InvalidArgumentError(
            f"The text to replace occurs more than once in {name}, at lines {lines}. "
            "Include more of the text around it, or set replace_all."
        )


def _spans(text: str, unix: str, old: str) -> Iterator[tuple[int, int]]:
    """Where in `text` the matches lie that were found in `unix`, its copy without carriage returns."""
    returns = (found.start() for found in re.finditer("\r\n", text))
    passed, upcoming = 0, next(returns, None)

    def place(index: int) -> int:
        nonlocal passed, upcoming
        while upcoming is not None and upcoming - passed < index:
            passed, upcoming = passed + 1, next(returns, None)
        return index + passed

    at = unix.find(old)
    while at >= 0:
        yield place(at), place(at + len(old))
        at = unix.find(old, at + len(old))
