"""A toolbox as a pydantic-ai toolset."""

from typing import Any

from echo_storage.errors import needing
from echo_storage.tools import Toolbox, ToolSpec

with needing("pydantic-ai"):
    from pydantic_ai import FunctionToolset, Tool, ToolReturn
    from pydantic_ai.exceptions import ToolFailed

__all__ = ["as_toolset"]


def as_toolset(toolbox: Toolbox) -> FunctionToolset[Any]:
    """Each tool's return has its cards, as dictionaries, in `metadata`."""
    return FunctionToolset([_tool(toolbox, spec) for spec in toolbox.specs])


def _tool(toolbox: Toolbox, spec: ToolSpec) -> Tool[Any]:
    async def run(**arguments: Any) -> ToolReturn:
        if (result := await toolbox.acall(spec.name, arguments)).is_error:
            raise ToolFailed(result.text)  # Two `ModelRetry` in a row would end the run.
        return ToolReturn(result.text, metadata=[card.to_dict() for card in result.cards])

    return Tool.from_schema(run, spec.name, spec.description, spec.parameters)
