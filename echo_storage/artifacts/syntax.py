"""Checking that a `.json` or `.jsonl` report parses, without holding it in memory."""

import codecs
import itertools
import json
import re
from collections.abc import Iterator

from echo_storage.errors import InvalidArgumentError
from echo_storage.text.media import extension

_ADVICE = "It is still a draft: append what is missing, or create a new artifact."
# Python refuses to make an integer of thousands of digits, and shortening a run of them changes no syntax.
_LONG_NUMBER = re.compile(rb"(?<=[0-9])[0-9]{8,}")


def check_syntax(filename: str, parts: Iterator[bytes]) -> None:
    """`parts` is read only if the name promises a syntax."""
    match extension(filename):
        case ".json":
            _check_json(filename, _without_bom(parts))
        case ".jsonl":
            _check_lines(filename, _without_bom(parts))


def _without_bom(parts: Iterator[bytes]) -> Iterator[bytes]:
    first = next(parts, b"")
    return itertools.chain([first.removeprefix(codecs.BOM_UTF8)], parts)


def _check_json(filename: str, parts: Iterator[bytes]) -> None:
    import ijson

    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events)
    place = "its end"
    try:
        for sequence, part in enumerate(parts):
            place = f"chunk {sequence}"
            if part:  # To the parser, nothing means the end.
                parser.send(_LONG_NUMBER.sub(b"1111", part))
            events.clear()
        place = "its end"
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError, SystemError) as error:
        first_line, _, _ = str(error).partition("\n")
        cause = first_line.rstrip(".")
        raise InvalidArgumentError(f"{filename} is not valid JSON at {place} ({cause}). {_ADVICE}") from None


def _check_lines(filename: str, parts: Iterator[bytes]) -> None:
    for number, line in enumerate(_lines(parts), 1):
        if not line.strip():
            continue
        try:
            # `len` stands in for `int`, which would refuse thousands of digits.
            json.loads(line.decode(), parse_constant=_refuse, parse_int=len)
        except (ValueError, RecursionError):
            raise InvalidArgumentError(f"Line {number} of {filename} is not valid JSON. {_ADVICE}") from None


def _lines(parts: Iterator[bytes]) -> Iterator[bytearray]:
    line = bytearray()
    for part in parts:
        *ended, rest = part.split(b"\n")
        for piece in ended:
            line += piece
            yield line
            line = bytearray()
        line += rest
    yield line


def _refuse(constant: str) -> None:
    """Python takes NaN and Infinity, which JSON does not have."""
    raise ValueError(constant)
