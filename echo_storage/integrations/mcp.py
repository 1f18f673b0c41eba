"""A toolbox as an MCP server, on version 1 or 2 of the `mcp` package."""

import asyncio
from typing import Any

from echo_storage import __version__
from echo_storage.errors import needing
from echo_storage.integrations import schemas
from echo_storage.integrations.pictures import picture_of
from echo_storage.tools import Toolbox, ToolSpec

with needing("mcp"):
    from mcp import types
    from mcp.server import Server
    from mcp.server.stdio import stdio_server

__all__ = ["as_server", "serve"]

_NAME = "echo-storage"


def as_server(toolbox: Toolbox) -> Server[Any]:
    """Make an MCP server of a toolbox.

    Each result has its cards, as dictionaries, in `_meta["echo_storage/cards"]`. Reading a PNG, JPEG, GIF or WebP
    file of up to 3 MB also returns the image.

    Args:
        toolbox: The tools. Its system prompt becomes the server's instructions.

    Returns:
        A low-level server, which can run on any transport.
    """
    if hasattr(Server, "call_tool"):
        return _mcp_1_server(toolbox)
    return _mcp_2_server(toolbox)


async def serve(toolbox: Toolbox) -> None:
    """Serve a toolbox over standard input and output, until the client leaves.

    Args:
        toolbox: The tools, as for `as_server`.
    """
    server = as_server(toolbox)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _mcp_1_server(toolbox: Toolbox) -> Server[Any]:
    async def list_tools() -> list[types.Tool]:
        return [_describe(spec) for spec in toolbox.specs]

    async def call_tool(name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        return await asyncio.to_thread(_call, toolbox, name, arguments)

    server: Any = Server(_NAME, version=__version__, instructions=toolbox.system_prompt())
    server.list_tools()(list_tools)
    # The toolbox checks arguments itself. It takes what models really send, such as "5" for 5, or null for absent.
    server.call_tool(validate_input=False)(call_tool)
    return server  # type: ignore[no-any-return]


def _mcp_2_server(toolbox: Toolbox) -> Server[Any]:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(spec) for spec in toolbox.specs])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await asyncio.to_thread(_call, toolbox, params.name, params.arguments)

    return Server(
        _NAME,
        version=__version__,
        instructions=toolbox.system_prompt(),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


# The two versions name their fields differently, so messages are built from the protocol's own names.


def _describe(spec: ToolSpec) -> types.Tool:
    hints = {"readOnlyHint": spec.read_only, "destructiveHint": spec.destructive, "openWorldHint": False}
    return types.Tool.model_validate(
        {
            "name": spec.name,
            "description": spec.description,
            "inputSchema": schemas.portable(spec.parameters),
            "annotations": hints,
        }
    )


def _call(toolbox: Toolbox, name: str, arguments: dict[str, Any] | None) -> types.CallToolResult:
    result = toolbox.call(name, arguments)
    content = [{"type": "text", "text": result.text}]
    if picture := picture_of(result):
        content.append({"type": "image", "data": picture.as_base64(), "mimeType": picture.media_type})
    message: dict[str, Any] = {"content": content, "isError": result.is_error}
    if result.cards:
        message["_meta"] = {"echo_storage/cards": [card.to_dict() for card in result.cards]}
    return types.CallToolResult.model_validate(message)
