"""A toolbox as LangChain tools."""

from typing import Any

from echo_storage.errors import needing
from echo_storage.integrations.pictures import picture_of
from echo_storage.tools import Toolbox, ToolSpec

with needing("langchain"):
    from langchain_core.tools import BaseTool, StructuredTool, ToolException

__all__ = ["as_tools"]


def as_tools(toolbox: Toolbox, *, pictures: bool = True) -> list[BaseTool]:
    """Make LangChain tools of a toolbox.

    A failed call becomes a `ToolMessage` whose status is `"error"`, and the run goes on.

    Args:
        toolbox: The tools of one chat.
        pictures: Whether reading a PNG, JPEG, GIF or WebP file of up to 3 MB adds it to the message, as an image
            block. Turn it off for a model or an API that takes no images in tool results.

    Returns:
        The tools, for `create_agent` or `bind_tools`. Each of their messages has its cards, as dictionaries, in
        `artifact`.
    """
    return [_tool(toolbox, spec, pictures) for spec in toolbox.specs]


def _tool(toolbox: Toolbox, spec: ToolSpec, pictures: bool) -> BaseTool:
    def run(**arguments: Any) -> tuple[str | list[dict[str, str]], list[dict[str, Any]]]:
        result = toolbox.call(spec.name, arguments)
        if result.is_error:
            raise ToolException(result.text)
        cards = [card.to_dict() for card in result.cards]
        picture = picture_of(result) if pictures else None
        if picture is None:
            return result.text, cards
        blocks = [
            {"type": "text", "text": result.text},
            {"type": "image", "base64": picture.as_base64(), "mime_type": picture.media_type},
        ]
        return blocks, cards

    return StructuredTool(
        name=spec.name,
        description=spec.description,
        args_schema=spec.parameters,
        func=run,
        handle_tool_error=True,
        response_format="content_and_artifact",
    )
