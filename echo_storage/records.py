"""JSON and YAML files: reading them as people save them, and the version that each format of ours carries."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from echo_storage.errors import (
    ConflictError,
    CorruptError,
    InvalidArgumentError,
    NewerFormatError,
    NotFoundError,
    quoted,
)
from echo_storage.volume import Volume

MAX_YAML_BYTES = 1 << 20
_MAX_YAML_VALUES = 200_000
_MAX_YAML_DEPTH = 64
_MAX_JSON_DEPTH = 200
# What PyYAML says, a line late, of a full-width colon or a no-break space after a key.
_COLON_PROBLEMS = ("mapping values are not allowed", "could not find expected ':'")
_FORMAT_FILE = "format.json"

Record = dict[str, Any]


def to_json(value: object, what: str, *, indent: int | None = None) -> bytes:
    """Strict JSON in UTF-8, or an error that names `what`."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)
        _check_keys(value)
        return text.encode(errors="backslashreplace")  # Which is how JSON spells a lone surrogate too.
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{what} must be plain JSON: {error}.") from None


def _check_keys(value: object, depth: int = 0) -> None:
    """`json` would turn other keys into text, and they would come back changed."""
    if depth > _MAX_JSON_DEPTH:
        raise ValueError(f"it nests deeper than {_MAX_JSON_DEPTH} levels")
    children: Iterable[object] = ()
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("keys must be text")
        children = value.values()
    elif isinstance(value, list | tuple):
        children = value
    for each in children:
        if isinstance(each, dict | list | tuple):
            _check_keys(each, depth + 1)


def from_json(data: bytes, name: str) -> Any:
    """Parse JSON, or raise a `CorruptError` that gives `name` and the cause."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = "it is not saved as UTF-8" if isinstance(error, UnicodeError) else str(error)
        raise CorruptError(f"{name} is not valid JSON: {cause}. Repair it or move it away.") from None


def from_yaml(data: bytes, name: str) -> Any:
    """Parse YAML within our limits, or raise a `CorruptError` that gives `name` and the cause."""
    import yaml

    if len(data) > MAX_YAML_BYTES:
        raise CorruptError(f"{name} is larger than 1 MB, the limit for a YAML file.")
    try:
        _check_depth(data)
        loader = yaml.SafeLoader(data)
        if (root := loader.get_single_node()) is None:
            return None
        _count_values(root, {})
        return loader.construct_document(root)
    except yaml.reader.ReaderError as error:
        cause = "it is not saved as UTF-8" if error.encoding != "unicode" else "it holds a control character"
        cause += f" (at position {error.position})"
    except yaml.MarkedYAMLError as error:
        # Only the line's number is given: its text may be a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        cause = f"{error.problem} (line {line})"
        if str(error.problem).startswith(_COLON_PROBLEMS):
            cause += ". There or just above, a key is wrongly indented or lacks an ASCII colon and a plain space"
    except (ValueError, AttributeError, LookupError, RecursionError) as error:
        cause = str(error)
    raise CorruptError(f"{name} is not valid YAML: {cause}. Repair it or move it away.")


def _check_depth(data: bytes) -> None:
    """Deep nesting makes the parser quadratic, so it is refused as soon as it is seen."""
    import yaml

    depth = 0
    for event in yaml.parse(data, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > _MAX_YAML_DEPTH:
            raise ValueError(f"it nests deeper than {_MAX_YAML_DEPTH} levels")


def _count_values(node: Any, counts: dict[int, int]) -> int:
    """Count values as they would be with every alias written out, and refuse repeated keys."""
    if id(node) in counts:
        return counts[id(node)]
    counts[id(node)] = _MAX_YAML_VALUES  # Met again while it is being counted, it contains itself.
    children = []
    if node.id == "sequence":
        children = node.value
    elif node.id == "mapping":
        _check_unique([key for key, _ in node.value])
        children = [child for pair in node.value for child in pair]
    count = 1 + sum(_count_values(child, counts) for child in children)
    if count > _MAX_YAML_VALUES:
        raise ValueError(f"its aliases expand to more than {_MAX_YAML_VALUES:,} values")
    counts[id(node)] = count
    return count


def _check_unique(keys: list[Any]) -> None:
    """PyYAML would let the last of two equal keys win, without a word."""
    seen = set()
    for key in keys:
        if key.id != "scalar" or key.value == "<<":  # A mapping may merge in several others.
            continue
        if key.value in seen:
            raise ValueError(f"the key {quoted(key.value)} is repeated (line {key.start_mark.line + 1})")
        seen.add(key.value)


def checked(value: object, name: str, version: int, fields: Mapping[str, Any] | None = None) -> Record:
    """`value` as a record of a version that we know, whose `fields` have the given types."""
    if not isinstance(value, dict) or type(value.get("version")) is not int or value["version"] < 1:
        raise CorruptError(f"{name} is damaged or not ours: it has no version. Repair it or move it away.")
    check_version(value["version"], version, name)
    for field, kind in (fields or {}).items():
        if field not in value or not isinstance(value[field], kind):
            raise CorruptError(f"{name} is damaged: {field!r} is missing or wrong. Repair it or move it away.")
    return value


def check_version(found: int, known: int, name: str) -> None:
    if found > known:
        raise NewerFormatError(f"{name} has format {found}, and this release reads {known}. Upgrade echo-storage.")


def check_format(volume: Volume, version: int, *, create: bool) -> bool:
    """Check the version of a whole folder's arrangement, and say whether it is recorded yet."""
    try:
        data = volume.read_constant(_FORMAT_FILE)
    except NotFoundError:
        if not create:
            return False
        try:
            volume.put(_FORMAT_FILE, to_json({"version": version}, "The format"), if_absent=True)
        except ConflictError:
            return check_format(volume, version, create=False)
        return True
    name = volume.show(_FORMAT_FILE)
    checked(from_json(data, name), name, version)
    return True
