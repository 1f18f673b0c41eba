"""The types that a tool's argument may have, and the forms in which models send them."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from echo_storage.errors import InvalidArgumentError, quoted

MAX_EXACT_INTEGER = 2**53  # From here on, readers of JSON round.
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class ValueType(NamedTuple):
    json_type: str
    expected: str  # Completes "... must be".
    parse: Callable[[Any], object]

    def convert(self, name: str, value: object) -> object:
        try:
            return self.parse(value)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            shown = quoted(value, 40) if isinstance(value, str | bool | float) else f"this {type(value).__name__}"
            raise InvalidArgumentError(f"{name} must be {self.expected}, not {shown}.") from None


def _text(value: Any) -> str:
    """Asked for the text of a JSON file, a model often sends the object itself."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _count(value: Any) -> int:
    number = float(value)
    if isinstance(value, bool) or not number.is_integer() or not 0 <= number < MAX_EXACT_INTEGER:
        raise ValueError
    return int(number)


def _boolean(value: Any) -> bool:
    return _BOOLEANS[str(value).strip().lower()]


VALUE_TYPES: dict[object, ValueType] = {
    str: ValueType("string", "text", _text),
    int: ValueType("integer", "a whole number, 0 or more", _count),
    bool: ValueType("boolean", "true or false", _boolean),
}
