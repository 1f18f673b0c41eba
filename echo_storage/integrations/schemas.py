"""A tool's JSON Schema, in the dialects that model APIs ask for. An optional field is nullable, at any depth."""

from collections.abc import Callable
from typing import Any

__all__: list[str] = []  # Nothing here is public.

Schema = dict[str, Any]


def strict(schema: Schema) -> Schema:
    """For OpenAI's strict mode, in which every object requires all of its properties and allows no other."""
    converted = _convert_children(schema, strict)
    if "properties" in converted:
        converted["required"] = list(converted["properties"])
        converted["additionalProperties"] = False
    return converted


def portable(schema: Schema) -> Schema:
    """For any model behind an MCP client. Gemini's SDK takes one type for each field, and no `additionalProperties`."""
    converted = _convert_children(schema, portable)
    converted.pop("additionalProperties", None)
    if "required" in schema:
        converted["required"] = [name for name in schema["required"] if not _is_nullable(schema["properties"][name])]
    if _is_nullable(schema):
        (converted["type"],) = set(schema["type"]) - {"null"}
    if "enum" in schema:
        converted["enum"] = [value for value in schema["enum"] if value is not None]
    return converted


def _is_nullable(schema: Schema) -> bool:
    types = schema.get("type")
    return isinstance(types, list) and "null" in types


def _convert_children(schema: Schema, convert: Callable[[Schema], Schema]) -> Schema:
    converted = dict(schema)
    if "properties" in schema:
        converted["properties"] = {name: convert(child) for name, child in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = convert(schema["items"])
    return converted
