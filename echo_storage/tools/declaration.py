"""A tool is declared once, as a function. Its schema and its argument checks are read off the signature."""

import functools
import inspect
import json
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import attrs

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.tools.context import Store
from echo_storage.tools.results import ToolResult
from echo_storage.tools.values import VALUE_TYPES, ValueType
from echo_storage.tools.wording import Wording, worded


@attrs.frozen
class ToolSpec:
    """What a model, and the framework around it, are told about a tool.

    Attributes:
        name: The name to give `Toolbox.call`, such as `read_file`.
        description: What the tool does, written for the model.
        parameters: The JSON Schema of its arguments: a closed object whose optional fields are nullable.
        read_only: Whether the tool leaves all that is stored as it is.
        destructive: Whether the tool can replace, move or delete what is already stored.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool
    destructive: bool


class _Parameter(NamedTuple):
    type: ValueType
    description: Wording
    required: bool


@attrs.frozen(slots=False, eq=False)
class Tool:
    """A function that a model may call. See `tool`."""

    run: Callable[..., ToolResult]
    description: Wording
    needs: Store
    read_only: bool
    destructive: bool
    prompt: Mapping[str, Wording] | None

    @property
    def name(self) -> str:
        return self.run.__name__

    def spec(self, offered: Collection[str]) -> ToolSpec:
        properties = {}
        for name, parameter in self._parameters.items():
            json_type = parameter.type.json_type
            properties[name] = {
                "type": json_type if parameter.required else [json_type, "null"],
                "description": worded(parameter.description, offered),
            }
        required = [name for name, parameter in self._parameters.items() if parameter.required]
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        return ToolSpec(self.name, worded(self.description, offered), schema, self.read_only, self.destructive)

    def arguments(self, raw: object) -> dict[str, Any]:
        """A model's arguments in the declared types. Null is absent."""
        given = {name: value for name, value in as_mapping(raw).items() if value is not None}
        usage = f"{self.name} takes: {', '.join(self._parameters)}."
        if unknown := [name for name in given if name not in self._parameters]:
            raise InvalidArgumentError(f"There is no argument {quoted(unknown[0], 40)}. {usage}")
        if missing := [name for name, each in self._parameters.items() if each.required and name not in given]:
            raise InvalidArgumentError(f"The argument {missing[0]} is missing. {usage}")

        arguments = {}
        for name, value in given.items():
            parameter = self._parameters[name]
            if value != "" or parameter.required:  # Models also leave an optional argument out by sending it empty.
                arguments[name] = parameter.type.convert(name, value)
        return arguments

    @functools.cached_property
    def _parameters(self) -> dict[str, _Parameter]:
        _context, *declared = inspect.signature(self.run).parameters.values()
        return {parameter.name: _read_parameter(parameter) for parameter in declared}


def tool(
    description: Wording,
    *,
    needs: Store,
    read_only: bool = False,
    destructive: bool = False,
    prompt: Mapping[str, Wording] | None = None,
) -> Callable[[Callable[..., ToolResult]], Tool]:
    """Declare a tool, named after its function. It is offered once it is listed in `catalog.TOOLS`.

    The function takes a `Context`, and then the model's arguments, each as `Annotated[type, description]`.
    One with a default is optional. A `StorageError` that it raises becomes an error result.

    Args:
        description: What the model is told. Here and in any other text, another tool is named only by a `Mention`.
        needs: The store without which the tool is not offered.
        read_only: It changes nothing, so it may run beside other calls.
        destructive: It can replace, move or delete what is stored.
        prompt: Its line in the system prompt, by language.
    """
    return lambda run: Tool(run, description, needs, read_only, destructive, prompt)


def as_mapping(raw: object) -> Mapping[Any, Any]:
    """A call's arguments, which may have come as JSON text, or not at all."""
    if isinstance(raw, str | bytes):
        try:
            raw = json.loads(raw, strict=False) if raw.strip() else None
        except (ValueError, RecursionError) as error:
            raise InvalidArgumentError(f"The arguments are not valid JSON: {error}. Send them again, whole.") from None
    if raw is None:
        return {}
    if not isinstance(raw, Mapping):
        raise InvalidArgumentError("The arguments must be a JSON object of names and values.")
    return raw


def _read_parameter(parameter: inspect.Parameter) -> _Parameter:
    annotation, description = typing.get_args(parameter.annotation)
    alternatives = typing.get_args(annotation)
    if type(None) in alternatives:
        (annotation,) = set(alternatives) - {type(None)}
    return _Parameter(VALUE_TYPES[annotation], description, required=parameter.default is parameter.empty)
