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
    if check := {".json": _check_json, ".jsonl": _check_lines}.get(extension(filename)):
        check(filename, itertools.chain([next(parts, b"").removeprefix(codecs.BOM_UTF8)], parts))


def _check_json(filename: str, parts: Iterator[bytes]) -> None:
    import ijson

    events, place = ijson.sendable_list(), "its end"
    parser = ijson.basic_parse_coro(events)
    try:
        for sequence, part in enumerate(parts):
            place = f"chunk {sequence}"
            if part:  # To the parser, nothing means the end.
                parser.send(_LONG_NUMBER.sub(b"1111", part))
            events.clear()
        place = "its end"
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError, SystemError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InvalidArgumentError(f"{filename} is not valid JSON at {place} ({cause}). {_ADVICE}") from None


def _check_lines(filename: str, parts: Iterator[bytes]) -> None:
    line, number = bytearray(), 0
    for part in itertools.chain(parts, [b"\n"]):
        *ended, rest = part.split(b"\n")
        for piece in ended:
            line += piece
            number += 1
            try:
                if line.strip():
                    json.loads(line.decode(), parse_constant=_refuse, parse_int=len)
            except (ValueError, RecursionError):
                raise InvalidArgumentError(f"Line {number} of {filename} is not valid JSON. {_ADVICE}") from None
            line.clear()
        line += rest


def _refuse(constant: str) -> None:
    raise ValueError(constant)
