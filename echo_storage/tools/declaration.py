"""A tool is declared once, as a function. Its schema and its argument checks are read off the signature."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import attrs

from echo_storage.errors import InvalidArgumentError
from echo_storage.tools.context import Store
from echo_storage.tools.json_text import read_json
from echo_storage.tools.results import ToolResult
from echo_storage.tools.values import Fields, read_field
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


@attrs.frozen(eq=False)
class Tool:
    """A function that a model may call. See `tool`."""

    run: Callable[..., ToolResult]
    parameters: Fields
    description: Wording
    needs: Store
    read_only: bool
    destructive: bool
    opt_in: bool
    goes_with: str | None
    prompt: Mapping[str, Wording] | None

    @property
    def name(self) -> str:
        return self.run.__name__

    def spec(self, offered: Collection[str]) -> ToolSpec:
        can_save = self.writes_with(self.parameters.by_name)
        return ToolSpec(
            self.name,
            worded(self.description, offered),
            self.parameters.schema(offered),
            read_only=self.read_only and not can_save,
            destructive=self.destructive or can_save,
        )

    def writes_with(self, arguments: Collection[str]) -> bool:
        """Whether one of these arguments is marked `WRITES`."""
        return any(self.parameters.by_name[name].writes for name in arguments)

    def without_writing_arguments(self) -> "Tool":
        kept = {name: field for name, field in self.parameters.by_name.items() if not field.writes}
        return attrs.evolve(self, parameters=Fields(self.name, kept))


def tool(
    description: Wording,
    *,
    needs: Store,
    read_only: bool = False,
    destructive: bool = False,
    opt_in: bool = False,
    goes_with: str | None = None,
    prompt: Mapping[str, Wording] | None = None,
) -> Callable[[Callable[..., ToolResult]], Tool]:
    """Declare a tool, named after its function. It is offered once it is listed in `catalog.TOOLS`.

    The function takes a `Context`, and then the model's arguments, each as `Annotated[type, description]`.
    One with a default is optional. A type is `str`, `int`, `bool`, a `Literal` of words, or a `Sequence` of one of
    those or of an attrs class whose fields are annotated in the same way. A `StorageError` that the function raises
    becomes an error result.

    Args:
        description: What the model is told. Here and in any other text, another tool is named only by a `Mention`.
        needs: The store without which the tool is not offered.
        read_only: It changes nothing, unless by an argument that is marked `WRITES`, so it may run beside other calls.
        destructive: It can replace, move or delete what is stored.
        opt_in: It is offered only if the host's `include` asks for it.
        goes_with: A tool whose exclusion removes this one too, because this one could do its job.
        prompt: Its line in the system prompt, by language.
    """

    def declare(run: Callable[..., ToolResult]) -> Tool:
        _context, *declared = inspect.signature(run).parameters.values()
        parameters = Fields(run.__name__, {parameter.name: read_field(parameter) for parameter in declared})
        return Tool(run, parameters, description, needs, read_only, destructive, opt_in, goes_with, prompt)

    return declare


def as_mapping(raw: object) -> Mapping[Any, Any]:
    """A call's arguments, which may have come as JSON text, or not at all."""
    if isinstance(raw, str | bytes):
        raw = read_json(raw)
    if raw is None:
        return {}
    if not isinstance(raw, Mapping):
        raise InvalidArgumentError("The arguments must be a JSON object of names and values.")
    return raw
