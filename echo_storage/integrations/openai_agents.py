"""A toolbox as tools of the OpenAI Agents SDK."""

import functools

from echo_storage.errors import needing
from echo_storage.integrations.definitions import openai_tools
from echo_storage.tools import Toolbox

with needing("openai-agents"):
    from agents import FunctionTool, Tool

__all__ = ["as_tools"]


def as_tools(toolbox: Toolbox) -> list[Tool]:
    """With strict schemas. Cards go to the toolbox's `on_card`."""

    async def invoke(name: str, context: object, arguments: str) -> str:
        result = await toolbox.acall(name, arguments)
        return "Error: " * result.is_error + result.text

    return [
        FunctionTool(each["name"], each["description"], each["parameters"], functools.partial(invoke, each["name"]))
        for each in openai_tools(toolbox, api="responses")
    ]
