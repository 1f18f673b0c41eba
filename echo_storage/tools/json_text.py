"""Arguments that came as text, in the forms that models write. Nothing here completes text that was cut off."""

import json
import re
from typing import Any

from echo_storage.errors import InvalidArgumentError, quoted

_MAX_ENCODINGS = 3
_FENCE_OPENING = re.compile(r"`+[ \t]*[A-Za-z0-9]*")
# A string is matched whole, also one that never ends, so that no comma inside it is touched.
_STRING_OR_TRAILING_COMMA = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[]}])', re.DOTALL)


def read_json(text: str | bytes) -> object:
    """The value that was meant, also from a code fence, with trailing commas, or encoded more than once."""
    try:
        value: object = text.decode() if isinstance(text, bytes) else text
        for _ in range(_MAX_ENCODINGS):
            if isinstance(value, str):
                value = _parse(_unfenced(value))
    except InvalidArgumentError:
        raise
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(
            f"The arguments are not valid JSON, or were cut off: {error}. Nothing was done. "
            "Send them again, whole, and long text in several parts."
        ) from None
    return value


def _unfenced(text: str) -> str:
    text = text.removeprefix("\ufeff").strip()
    if opening := _FENCE_OPENING.match(text):
        return text[opening.end() :].rstrip("`").strip()
    return text


def _parse(text: str) -> object:
    if not text:
        return None
    try:
        return json.loads(text, strict=False, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError:
        text = _STRING_OR_TRAILING_COMMA.sub(lambda found: found["string"] or " ", text)
        return json.loads(text, strict=False, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members and members[name] != value:
            raise InvalidArgumentError(f"{quoted(name, 40)} is given twice, with different values. Give it once.")
        members[name] = value
    return members
