"""A toolbox as a pydantic-ai toolset, and spaces as its workspace."""

import asyncio
import dataclasses
from typing import TYPE_CHECKING, Any

from echo_storage.errors import InvalidArgumentError, needing
from echo_storage.integrations.pictures import picture_of
from echo_storage.tools import Toolbox, ToolSpec
from echo_storage.tools.declaration import as_mapping

with needing("pydantic-ai"):
    from pydantic_ai import BinaryContent, FunctionToolset, RunContext, Tool, ToolReturn, ToolsetTool
    from pydantic_ai.exceptions import ToolFailed

if TYPE_CHECKING:
    from echo_storage.integrations.pydantic_ai_workspace import SpaceWorkspace
else:

    def __getattr__(name: str) -> object:
        """Workspaces came late to pydantic-ai, and the toolset works without them."""
        if name != "SpaceWorkspace":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from echo_storage.integrations.pydantic_ai_workspace import SpaceWorkspace

        return SpaceWorkspace


__all__ = ["SpaceWorkspace", "as_toolset"]

# The key under which arguments that are no JSON object reach the tool. No real argument has a space in its name.
_MALFORMED = "malformed arguments"


def as_toolset(toolbox: Toolbox, *, pictures: bool = True) -> FunctionToolset[Any]:
    """Make a pydantic-ai toolset of a toolbox.

    The model is told of a failed call, also of one with malformed arguments, and the run goes on.

    Args:
        toolbox: The tools of one chat.
        pictures: Whether reading a PNG, JPEG, GIF or WebP file of up to 3 MB also sends it to the model. Turn it off
            for a model that takes no images.

    Returns:
        The toolset, for `Agent(toolsets=[...])`. Each tool's return has its cards, as dictionaries, in `metadata`.
    """
    return _Toolset([_tool(toolbox, spec, pictures) for spec in toolbox.specs])


def _tool(toolbox: Toolbox, spec: ToolSpec, pictures: bool) -> Tool[Any]:
    async def run(**arguments: Any) -> ToolReturn:
        result = await toolbox.acall(spec.name, arguments.get(_MALFORMED, arguments))
        if result.is_error:
            raise ToolFailed(result.text)  # Two `ModelRetry` in a row would end the run.
        cards = [card.to_dict() for card in result.cards]
        picture = await asyncio.to_thread(picture_of, result) if pictures else None
        if picture is None:
            return ToolReturn(result.text, metadata=cards)
        image = BinaryContent(picture.data, media_type=picture.media_type)
        return ToolReturn([result.text, image], metadata=cards)

    return Tool.from_schema(run, spec.name, spec.description, spec.parameters)


class _Toolset(FunctionToolset[Any]):
    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        return {name: dataclasses.replace(tool, args_validator=_LenientValidator()) for name, tool in tools.items()}


class _LenientValidator:
    """Lets arguments that are no JSON object through to the toolbox. pydantic-ai would end the run over them."""

    def validate_json(self, input: Any, **options: Any) -> dict[str, Any]:
        return self.validate_python(input)

    def validate_python(self, input: Any, **options: Any) -> dict[str, Any]:
        try:
            return dict(as_mapping(input))
        except InvalidArgumentError:
            return {_MALFORMED: input}
