"""A toolbox as a pydantic-ai toolset."""

import dataclasses
from typing import Any

from echo_storage.errors import InvalidArgumentError, needing
from echo_storage.tools import Toolbox, ToolSpec
from echo_storage.tools.declaration import as_mapping

with needing("pydantic-ai"):
    from pydantic_ai import FunctionToolset, RunContext, Tool, ToolReturn, ToolsetTool
    from pydantic_ai.exceptions import ToolFailed

__all__ = ["as_toolset"]

_MALFORMED = "malformed arguments"


class _Unchecked:
    """Lets arguments that are no JSON object through to the toolbox. pydantic-ai would end the run over them."""

    def validate_json(self, input: Any, **options: Any) -> dict[str, Any]:
        return self.validate_python(input)

    def validate_python(self, input: Any, **options: Any) -> dict[str, Any]:
        try:
            return dict(as_mapping(input))
        except InvalidArgumentError:
            return {_MALFORMED: input}


class _Toolset(FunctionToolset[Any]):
    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        found = await super().get_tools(ctx)
        return {name: dataclasses.replace(tool, args_validator=_Unchecked()) for name, tool in found.items()}


def as_toolset(toolbox: Toolbox) -> FunctionToolset[Any]:
    """Each tool's return has its cards, as dictionaries, in `metadata`."""
    return _Toolset([_tool(toolbox, spec) for spec in toolbox.specs])


def _tool(toolbox: Toolbox, spec: ToolSpec) -> Tool[Any]:
    async def run(**arguments: Any) -> ToolReturn:
        if (result := await toolbox.acall(spec.name, arguments.get(_MALFORMED, arguments))).is_error:
            raise ToolFailed(result.text)  # Two `ModelRetry` in a row would end the run.
        return ToolReturn(result.text, metadata=[card.to_dict() for card in result.cards])

    return Tool.from_schema(run, spec.name, spec.description, spec.parameters)
