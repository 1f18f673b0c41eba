"""Parsers for single settings. Each returns the value, or raises `ValueError` with what was expected."""

import codecs
import math
import os
import re
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

Parser = Callable[[object], Any]

_OTHER_STORES = (
    *(
        "data/spill",
        "data/spaces",
        "data/checkpoints",
        "data/memory",
        "data/knowledge",
        "data/logs",
        "data/echo_agent.db",
    ),
    *("skills", "plugins", "cache", "services", "locks", "config.yaml", "credentials.yaml", "credentials.key"),
)


def snake(key: object) -> object:
    """The one spelling of `retentionDays` and `retention_days`."""
    if not isinstance(key, str):
        return key
    return re.sub(r"(?<=[a-z0-9])[A-Z]+", lambda hump: "_" + hump[0].lower(), key)


def number(value: object) -> float:
    try:
        result = float(value) if isinstance(value, int | float | str) and not isinstance(value, bool) else math.nan
    except (ValueError, OverflowError):
        result = math.nan
    if not abs(result) < 1e15:
        raise ValueError("a plain number, with no unit")
    return int(result) if result.is_integer() else result


def positive(value: object) -> float:
    if (result := number(value)) <= 0:
        raise ValueError("a number above zero")
    return result


def whole(least: float) -> Parser:
    def parse(value: object) -> int:
        if not isinstance(result := number(value), int) or result < least:
            raise ValueError("a whole number" + (f", {least} or more" if math.isfinite(least) else ""))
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
    if not isinstance(value, str | os.PathLike) or not (text := str(value).strip()) or "\0" in text:
        raise ValueError("a path")
    return text


def own_folder(value: object) -> str:
    """A sweep deletes in this folder, so it may neither hold nor lie in another store's."""
    folder = PurePosixPath(text := path(value).replace("\\", "/"))
    if PureWindowsPath(text).anchor or text.startswith("~") or ".." in folder.parts or not folder.parts:
        raise ValueError("a relative path to a folder inside the home")
    blind = PurePosixPath(text.casefold())
    if any(blind.is_relative_to(other) or PurePosixPath(other).is_relative_to(blind) for other in _OTHER_STORES):
        raise ValueError("a folder of its own, apart from the other stores")
    return str(folder)


def texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(each, str) for each in value):
        raise ValueError("a list of texts")
    return tuple(value)


def encodings(value: object) -> tuple[str, ...]:
    try:
        if names := texts(value):
            for name in names:
                codecs.lookup(name)
            return names
    except LookupError:
        pass
    raise ValueError("a list of encodings, such as [gb18030, cp1252]")


def bucket_url(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(
        r"s3://[a-zA-Z0-9._-]+(/(?!\.\.?(/|$))[^/\x00-\x1f\x7f]+)*/?", value
    ):
        raise ValueError("like s3://bucket/prefix")
    return value


def options(value: object) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ValueError("a mapping")
    return {str(snake(key)): each for key, each in (value or {}).items()}
