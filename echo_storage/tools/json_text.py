"""Arguments that came as text, in the forms that models write. Nothing here completes text that was cut off."""

import json
import re
from typing import Any

from echo_storage.errors import InvalidArgumentError, quoted

_MAX_ENCODINGS = 3
_FENCE_OPENING = re.compile(r"`+[ \t]*[A-Za-z0-9]*")
# A string is matched whole, also one that never ends, so that no comma inside it is touched.
_STRING_OR_TRAILING_COMMA = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[]}])', re.DOTALL)
_PYTHON_DICT = re.compile(r"\{\s*'")
_PYTHON_TOKEN = re.compile(
    r"""'(?P<quoted>(?:[^'\\]++|\\.)*+)(?P<closing>'?)|"(?:[^"\\]++|\\.)*+"?|True|False|None""", re.DOTALL
)
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.DOTALL)
_FROM_PYTHON = {"True": "true", "False": "false", "None": "null", "\\'": "'", '"': '\\"'}


def read_json(text: str | bytes) -> object:
    """The value that was meant, also from a code fence, with trailing commas or Python's quotes, or encoded twice."""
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
        if _PYTHON_DICT.match(text):
            text = _PYTHON_TOKEN.sub(_as_json, text)
        text = _STRING_OR_TRAILING_COMMA.sub(lambda found: found["string"] or " ", text)
        return json.loads(text, strict=False, object_pairs_hook=_without_repeats)


def _as_json(token: re.Match[str]) -> str:
    if token["quoted"] is None:
        return _FROM_PYTHON.get(token[0], token[0])
    inside = _ESCAPE_OR_QUOTE.sub(lambda found: _FROM_PYTHON.get(found[0], found[0]), token["quoted"])
    return f'"{inside}"' if token["closing"] else f'"{inside}'


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members and members[name] != value:
            raise InvalidArgumentError(f"{quoted(name, 40)} is given twice, with different values. Give it once.")
        members[name] = value
    return members
