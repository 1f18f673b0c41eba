"""A tool is declared once, as a function. Its schema and its argument checks are read off the signature."""

import functools
import inspect
import json
import typing
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import attrs

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.tools.results import ToolResult

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}
_EXPECTED = {str: "text", int: "a whole number, 0 or more", bool: "true or false"}


@attrs.frozen
class ToolSpec:
    """What a model is told about a tool. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool
    destructive: bool


class _Parameter(NamedTuple):
    kind: type
    description: str
    required: bool


class Tool:
    """The function takes the context, then `Annotated[type, "description"]` arguments."""

    def __init__(self, run: Callable[..., ToolResult], description: str, *, read_only: bool, destructive: bool) -> None:
        self.run, self.name, self.read_only = run, run.__name__, read_only
        self._description, self._destructive = description, destructive

    @functools.cached_property
    def _parameters(self) -> dict[str, _Parameter]:
        found = {}
        for each in list(inspect.signature(self.run).parameters.values())[1:]:
            kind, description = typing.get_args(each.annotation)
            found[each.name] = _Parameter((typing.get_args(kind) or [kind])[0], description, each.default is each.empty)
        return found

    def spec(self) -> ToolSpec:
        properties = {
            name: {"type": _JSON_TYPES[kind] if required else [_JSON_TYPES[kind], "null"], "description": description}
            for name, (kind, description, required) in self._parameters.items()
        }
        required = [name for name, each in self._parameters.items() if each.required]
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        return ToolSpec(self.name, self._description, schema, self.read_only, self._destructive)

    def arguments(self, raw: object) -> dict[str, Any]:
        """A model's arguments in the declared types. Null is absent."""
        given = {name: value for name, value in as_mapping(raw).items() if value is not None}
        takes = f"{self.name} takes: {', '.join(self._parameters)}."
        for name in given.keys() - self._parameters.keys():
            raise InvalidArgumentError(f"There is no argument {quoted(name, 40)}. {takes}")
        for name, each in self._parameters.items():
            if each.required and name not in given:
                raise InvalidArgumentError(f"The argument {name} is missing. {takes}")
        # Models also leave an optional argument out by sending it empty.
        return {
            name: _convert(name, self._parameters[name].kind, value)
            for name, value in given.items()
            if value != "" or self._parameters[name].required
        }


def tool(
    description: str, *, read_only: bool = False, destructive: bool = False
) -> Callable[[Callable[..., ToolResult]], Tool]:
    return lambda run: Tool(run, description, read_only=read_only, destructive=destructive)


def as_mapping(raw: object) -> Mapping[Any, Any]:
    if isinstance(raw, str | bytes):
        try:
            raw = json.loads(raw, strict=False) if raw.strip() else None
        except (ValueError, RecursionError) as error:
            raise InvalidArgumentError(f"The arguments are not valid JSON: {error}. Send them again, whole.") from None
    if raw is not None and not isinstance(raw, Mapping):
        raise InvalidArgumentError("The arguments must be a JSON object of names and values.")
    return raw or {}


def _convert(name: str, kind: type, value: Any) -> object:
    try:
        if kind is str:
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if kind is bool:
            return {"true": True, "1": True, "false": False, "0": False}[str(value).strip().lower()]
        if not isinstance(value, bool) and 0 <= (number := float(value)) < 2**53 and number.is_integer():
            return int(number)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        pass
    shown = quoted(value, 40) if isinstance(value, str | bool | float) else f"this {type(value).__name__}"
    raise InvalidArgumentError(f"{name} must be {_EXPECTED[kind]}, not {shown}.")
