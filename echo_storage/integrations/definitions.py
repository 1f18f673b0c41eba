"""Tool definitions for calling a model's API directly. They are plain data, and need no extra."""

from typing import Any, Literal

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.integrations import schemas
from echo_storage.tools import Toolbox

__all__ = ["anthropic_tools", "openai_tools"]


def openai_tools(toolbox: Toolbox, *, api: Literal["chat", "responses"] = "chat") -> list[dict[str, Any]]:
    """Describe a toolbox's tools to OpenAI's API, in strict mode.

    Args:
        toolbox: The tools. Answer each of the model's calls with its `call`.
        api: `"chat"` for Chat Completions, or `"responses"` for Responses.

    Returns:
        One definition for each tool, to pass as `tools=`.

    Raises:
        InvalidArgumentError: `api` is neither of the two.
    """
    if api not in ("chat", "responses"):
        raise InvalidArgumentError(f"api is 'chat' or 'responses', not {quoted(api)}.")
    functions = [
        {
            "name": spec.name,
            "description": spec.description,
            "parameters": schemas.strict(spec.parameters),
            "strict": True,
        }
        for spec in toolbox.specs
    ]
    if api == "chat":
        return [{"type": "function", "function": function} for function in functions]
    return [{"type": "function", **function} for function in functions]


def anthropic_tools(toolbox: Toolbox) -> list[dict[str, Any]]:
    """Describe a toolbox's tools to Anthropic's Messages API.

    Args:
        toolbox: The tools. Answer each of the model's calls with its `call`.

    Returns:
        One definition for each tool, to pass as `tools=`.
    """
    return [
        {"name": spec.name, "description": spec.description, "input_schema": spec.parameters} for spec in toolbox.specs
    ]
