"""A toolbox as tools of the OpenAI Agents SDK."""

import asyncio

from echo_storage.errors import needing
from echo_storage.integrations import schemas
from echo_storage.integrations.pictures import picture_of
from echo_storage.tools import Toolbox, ToolSpec

with needing("openai-agents"):
    from agents import FunctionTool, Tool, ToolOutputImage, ToolOutputText

__all__ = ["as_tools"]


def as_tools(toolbox: Toolbox, *, pictures: bool = True) -> list[Tool]:
    """Make function tools of a toolbox, with strict schemas.

    The output of a failed call starts with `Error: `, and the run goes on. Cards go to the toolbox's `on_card`.

    Args:
        toolbox: The tools of one chat.
        pictures: Whether reading a PNG, JPEG, GIF or WebP file of up to 3 MB adds it to the output, as an image.
            Turn it off for a model that takes no images.

    Returns:
        The tools, for `Agent(tools=...)`.
    """
    return [_tool(toolbox, spec, pictures) for spec in toolbox.specs]


def _tool(toolbox: Toolbox, spec: ToolSpec, pictures: bool) -> Tool:
    async def invoke(context: object, arguments: str) -> str | list[ToolOutputText | ToolOutputImage]:
        result = await toolbox.acall(spec.name, arguments)
        if result.is_error:
            return f"Error: {result.text}"
        picture = await asyncio.to_thread(picture_of, result) if pictures else None
        if picture is None:
            return result.text
        url = f"data:{picture.media_type};base64,{picture.as_base64()}"
        return [ToolOutputText(text=result.text), ToolOutputImage(image_url=url)]

    return FunctionTool(spec.name, spec.description, schemas.strict(spec.parameters), invoke)
