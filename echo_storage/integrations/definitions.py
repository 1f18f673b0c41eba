"""Tool definitions for calling a model's API directly. They are plain data, and need no extra."""

from typing import Any, Literal

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.tools import Toolbox

__all__ = ["anthropic_tools", "openai_tools"]


def openai_tools(toolbox: Toolbox, *, api: Literal["chat", "responses"] = "chat") -> list[dict[str, Any]]:
    """For `tools=` of Chat Completions or Responses, in strict mode."""
    if api not in ("chat", "responses"):
        raise InvalidArgumentError(f"api is 'chat' or 'responses', not {quoted(api)}.")
    functions = [
        {
            "name": spec.name,
            "description": spec.description,
            # Strict mode wants every property required. The optional ones are nullable.
            "parameters": spec.parameters | {"required": list(spec.parameters["properties"])},
            "strict": True,
        }
        for spec in toolbox.specs
    ]
    return [{"type": "function", **({"function": each} if api == "chat" else each)} for each in functions]


def anthropic_tools(toolbox: Toolbox) -> list[dict[str, Any]]:
    """For `tools=` of the Messages API."""
    return [
        {"name": spec.name, "description": spec.description, "input_schema": spec.parameters} for spec in toolbox.specs
    ]
