"""A toolbox as an MCP server."""

import asyncio
import base64
import contextlib
from typing import Any

from echo_storage import __version__
from echo_storage.errors import StorageError, needing
from echo_storage.tools import Toolbox, ToolResult, ToolSpec
from echo_storage.units import MB

with needing("mcp"):
    from mcp import types
    from mcp.server import Server
    from mcp.server.stdio import stdio_server

__all__ = ["as_server", "serve"]

_PICTURES, _MAX_PICTURE_BYTES = ("image/png", "image/jpeg", "image/gif", "image/webp"), 3 * MB


def as_server(toolbox: Toolbox) -> Server[Any]:
    """Each result has its cards, as dictionaries, in `_meta["echo_storage/cards"]`."""

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(spec) for spec in toolbox.specs])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await asyncio.to_thread(lambda: _answer(toolbox.call(params.name, params.arguments)))

    return Server(
        "echo-storage",
        version=__version__,
        instructions=toolbox.system_prompt(),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve(toolbox: Toolbox) -> None:
    """Over standard input and output, until the client leaves."""
    server = as_server(toolbox)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _described(spec: ToolSpec) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=spec.read_only, destructive_hint=spec.destructive, open_world_hint=False
    )
    return types.Tool(name=spec.name, description=spec.description, input_schema=spec.parameters, annotations=hints)


def _answer(result: ToolResult) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=result.text)]
    if (media := result.media) and media.media_type in _PICTURES and media.size <= _MAX_PICTURE_BYTES:
        with contextlib.suppress(StorageError), media.open() as stream:
            content.append(
                types.ImageContent(data=base64.b64encode(stream.read()).decode(), mime_type=media.media_type)
            )
    cards = {"echo_storage/cards": [card.to_dict() for card in result.cards]} if result.cards else None
    return types.CallToolResult(content=content, is_error=result.is_error, _meta=cards)
