"""Parsers for single settings. Each returns the value, or raises `ValueError` with what was expected."""

import codecs
import contextlib
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

Parser = Callable[[object], Any]

_LARGEST_NUMBER = 1e15
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])[A-Z]+")
_BUCKET_URL = re.compile(r"s3://[a-zA-Z0-9._-]+(/(?!\.\.?(/|$))[^/\x00-\x1f\x7f]+)*/?")  # No part is . or ..


def snake(key: object) -> object:
    """The one spelling of `retentionDays` and `retention_days`."""
    if not isinstance(key, str):
        return key
    return _CAMEL_HUMP.sub(lambda hump: "_" + hump[0].lower(), key)


def number(value: object) -> float:
    """A number, quoted or not. A whole one comes back as an `int`."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with contextlib.suppress(ValueError, OverflowError):
            result = float(value)
            if abs(result) < _LARGEST_NUMBER:  # Which neither infinity nor NaN is.
                return int(result) if result.is_integer() else result
    raise ValueError("a plain number, with no unit")


def positive(value: object) -> float:
    if (result := number(value)) <= 0:
        raise ValueError("a number above zero")
    return result


def whole(least: float) -> Parser:
    expected = f"a whole number, {least} or more" if math.isfinite(least) else "a whole number"

    def parse(value: object) -> int:
        result = number(value)
        if not isinstance(result, int) or result < least:
            raise ValueError(expected)
        return result

    return parse


def or_none(parser: Parser) -> Parser:
    def parse(value: object) -> Any:
        try:
            return None if value is None else parser(value)
        except ValueError as error:
            raise ValueError(f"{error}, or null") from None

    return parse


def boolean(value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("true or false")
    return str(value).lower() == "true"


def path(value: object) -> str:
    text = str(value).strip() if isinstance(value, str | os.PathLike) else ""
    if not text or "\0" in text:
        raise ValueError("a path")
    return text


def folder_in_home(value: object) -> str:
    text = path(value).replace("\\", "/")
    folder = PurePosixPath(text)
    if PureWindowsPath(text).anchor or text.startswith("~") or ".." in folder.parts or not folder.parts:
        raise ValueError("a relative path to a folder inside the home")
    return str(folder)


def check_apart(folder: str, reserved: Iterable[PurePosixPath]) -> None:
    """A sweep deletes in this folder, so it may neither hold nor lie in another store's."""
    folded = PurePosixPath(folder.casefold())  # The disk may be blind to case.
    if any(folded.is_relative_to(other) or other.is_relative_to(folded) for other in reserved):
        raise ValueError("a folder of its own, apart from the other stores")


def texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(each, str) for each in value):
        raise ValueError("a list of texts")
    return tuple(value)


def encodings(value: object) -> tuple[str, ...]:
    names = texts(value)
    if not names or not all(map(_is_encoding, names)):
        raise ValueError("a list of encodings, such as [gb18030, cp1252]")
    return names


def _is_encoding(name: str) -> bool:
    try:
        codecs.lookup(name)
    except LookupError:
        return False
    return True


def bucket_url(value: object) -> str:
    if not isinstance(value, str) or not _BUCKET_URL.fullmatch(value):
        raise ValueError("like s3://bucket/prefix")
    return value


def options(value: object) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ValueError("a mapping")
    return {str(snake(key)): each for key, each in (value or {}).items()}
