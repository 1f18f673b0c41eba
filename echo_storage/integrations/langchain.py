"""A toolbox as LangChain tools."""

from typing import Any

from echo_storage.errors import needing
from echo_storage.tools import Toolbox, ToolSpec

with needing("langchain"):
    from langchain_core.tools import BaseTool, StructuredTool, ToolException

__all__ = ["as_tools"]


def as_tools(toolbox: Toolbox) -> list[BaseTool]:
    """Each `ToolMessage` has its cards, as dictionaries, in `artifact`."""
    return [_tool(toolbox, spec) for spec in toolbox.specs]


def _tool(toolbox: Toolbox, spec: ToolSpec) -> BaseTool:
    def run(**arguments: Any) -> tuple[str, list[dict[str, Any]]]:
        if (result := toolbox.call(spec.name, arguments)).is_error:
            raise ToolException(result.text)
        return result.text, [card.to_dict() for card in result.cards]

    return StructuredTool(
        name=spec.name,
        description=spec.description,
        args_schema=spec.parameters,
        func=run,
        handle_tool_error=True,
        response_format="content_and_artifact",
    )
