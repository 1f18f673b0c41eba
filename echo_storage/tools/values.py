"""The types that a tool's argument may have, and the forms in which models send them."""

import inspect
import json
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, Protocol

import attrs

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.tools.aliases import our_argument, our_word
from echo_storage.tools.json_text import read_json
from echo_storage.tools.wording import Wording, worded

MAX_EXACT_INTEGER = 2**53  # From here on, readers of JSON round.
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}

# A third item of `Annotated`: the argument makes its tool write a file, so it goes when `write_file` does.
WRITES = object()
# Another: the argument is taken, but is too rare to be worth its place in the schema.
UNLISTED = object()


class ValueType(Protocol):
    def schema(self) -> dict[str, Any]: ...

    def convert(self, name: str, value: object) -> object: ...


@attrs.frozen
class Field:
    """An argument of a tool, or a field of an object in one."""

    type: ValueType
    description: Wording
    required: bool
    writes: bool
    listed: bool


@attrs.frozen
class Fields:
    """A closed object: all the arguments of `owner`."""

    owner: str
    by_name: Mapping[str, Field]

    def schema(self, offered: Collection[str] = ()) -> dict[str, Any]:
        properties = {}
        for name, field in self.by_name.items():
            if not field.listed:
                continue
            schema = field.type.schema()
            if not field.required:
                schema["type"] = [schema["type"], "null"]
                if "enum" in schema:
                    schema["enum"].append(None)
            if field.description:
                schema["description"] = worded(field.description, offered)
            properties[name] = schema
        required = [name for name, field in self.by_name.items() if field.required]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def convert(self, sent: Mapping[Any, Any]) -> dict[str, Any]:
        """The values in their declared types. Null is absent."""
        usage = f"{self.owner} takes: {', '.join(self.by_name)}."
        given = {their_name: value for their_name, value in sent.items() if value is not None}
        if unknown := [their_name for their_name in given if our_argument(their_name, self.by_name) is None]:
            raise InvalidArgumentError(f"There is no argument {quoted(unknown[0], 40)}. {usage}")

        values: dict[str, Any] = {}
        sent_as: dict[str, object] = {}
        for their_name, value in given.items():
            name = our_argument(their_name, self.by_name)
            assert name
            field = self.by_name[name]
            if value == "" and not field.required:  # Models also leave an optional argument out by sending it empty.
                continue
            converted = field.type.convert(name, value)
            if name in values and values[name] != converted:
                raise InvalidArgumentError(
                    f"{quoted(sent_as[name], 40)} and {quoted(their_name, 40)} are one argument, and they disagree. "
                    f"Give only {name}."
                )
            values[name] = converted
            sent_as[name] = their_name
        if missing := [name for name, field in self.by_name.items() if field.required and name not in values]:
            raise InvalidArgumentError(f"The argument {missing[0]} is missing. {usage}")
        return values


@attrs.frozen
class _Scalar:
    json_type: str
    expected: str  # Completes "... must be".
    parse: Callable[[Any], object]

    def schema(self) -> dict[str, Any]:
        return {"type": self.json_type}

    def convert(self, name: str, value: object) -> Any:
        try:
            return self.parse(value)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            raise _not_a(self.expected, name, value) from None


@attrs.frozen
class _Choice:
    words: tuple[str, ...]

    def schema(self) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.words)}

    def convert(self, name: str, value: object) -> object:
        word = our_word(value, self.words)
        if word is None:
            raise _not_a(f"one of {', '.join(self.words)}", name, value)
        return word


@attrs.frozen
class _Record:
    """An object, which the tool gets as an instance of a class."""

    make: Callable[..., object]
    fields: Fields

    def schema(self) -> dict[str, Any]:
        return self.fields.schema()

    def convert(self, name: str, value: object) -> object:
        value = decoded(value)
        if not isinstance(value, Mapping):
            raise _not_a(f"an object with {' and '.join(self.fields.by_name)}", name, value)
        return self.make(**attrs.evolve(self.fields, owner=name).convert(value))


@attrs.frozen
class _List:
    item: ValueType

    def schema(self) -> dict[str, Any]:
        return {"type": "array", "items": self.item.schema()}

    def convert(self, name: str, value: object) -> object:
        value = decoded(value)
        items = value if isinstance(value, list | tuple) else [value]
        return [self.item.convert(f"{name}[{index}]", item) for index, item in enumerate(items)]


def read_field(parameter: inspect.Parameter) -> Field:
    annotation, description, *marks = typing.get_args(parameter.annotation)
    required = parameter.default is parameter.empty
    return Field(_value_type(annotation), description, required, writes=WRITES in marks, listed=UNLISTED not in marks)


def _value_type(annotation: Any) -> ValueType:
    inner = typing.get_args(annotation)
    if type(None) in inner:
        (present,) = set(inner) - {type(None)}
        return _value_type(present)
    if typing.get_origin(annotation) is Literal:
        return _Choice(inner)
    if inner:
        return _List(_value_type(inner[0]))
    if attrs.has(annotation):
        parameters = inspect.signature(annotation).parameters
        fields = {name: read_field(parameter) for name, parameter in parameters.items()}
        return _Record(annotation, Fields(annotation.__name__, fields))
    return _SCALARS[annotation]


def decoded(value: object) -> object:
    """A list or an object often comes as its JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return read_json(value)
        except InvalidArgumentError:
            return value
    return value


def _not_a(expected: str, name: str, value: object) -> InvalidArgumentError:
    shown = quoted(value, 40) if isinstance(value, str | bool | float) else f"this {type(value).__name__}"
    return InvalidArgumentError(f"{name} must be {expected}, not {shown}.")


def _text(value: Any) -> str:
    """Asked for the text of a JSON file, a model often sends the object itself."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _count(value: Any) -> int:
    number = float(value)
    if isinstance(value, bool) or not number.is_integer() or not 0 <= number < MAX_EXACT_INTEGER:
        raise ValueError
    return int(number)


def _boolean(value: Any) -> bool:
    return _BOOLEANS[str(value).strip().lower()]


COUNT = _Scalar("integer", "a whole number, 0 or more", _count)
BOOLEAN = _Scalar("boolean", "true or false", _boolean)
_SCALARS: dict[object, ValueType] = {
    str: _Scalar("string", "text", _text),
    int: COUNT,
    bool: BOOLEAN,
}
