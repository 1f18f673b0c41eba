"""Merging defaults, the home's file, the workspace's file and overrides, field by field."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import attrs

from echo_storage.config.settings import SECTIONS, Config
from echo_storage.config.values import check_apart, snake
from echo_storage.errors import ConfigError, quoted

log = logging.getLogger("echo_storage")

Tree = dict[Any, Any]


class Layer(NamedTuple):
    """Settings as they were written, and the name that messages give to their source."""

    source: str
    content: object


def load_config(*, home: Layer, workspace: Layer, overrides: Layer, reserved: Sequence[PurePosixPath]) -> Config:
    """Build the settings. `reserved` are the paths in the home that `artifacts.root_dir` must stay apart from."""
    tree: Tree = {name: attrs.asdict(section(), recurse=False) for name, section in SECTIONS.items()}
    tree = _merge(tree, _LayerParser(home, reserved).parse())
    tree = _merge(tree, _LayerParser(workspace, reserved, trusted=tree).parse())
    tree = _merge(tree, _LayerParser(overrides, reserved).parse())
    sections = {}
    for name, section in SECTIONS.items():
        ours = {key: tree[name][key] for key in attrs.fields_dict(section)}
        sections[name] = section(**ours)
    return Config(**sections, tree=tree)


@attrs.frozen
class _LayerParser:
    """Checks our keys in one layer, and passes the host's own through.

    Only a workspace's layer is given `trusted`, the settings so far. Its file comes with a cloned repository, so it
    may neither move the home's data nor lower a limit that other projects share.
    """

    layer: Layer
    reserved: Sequence[PurePosixPath]
    trusted: Tree | None = None

    def parse(self) -> Tree:
        parsed: Tree = {}
        for name, body in self._mapping("the top level", self.layer.content).items():
            if snake(name) not in SECTIONS:
                self._warn_if_misspelled("", name, SECTIONS)
                parsed[name] = body
            elif self.trusted and name == "storage":
                if body:
                    self._warn("the storage section is ignored in a workspace's file.")
            else:
                parsed[name] = self._section(name, body)
        return parsed

    def _section(self, section: str, body: object) -> Tree:
        fields = attrs.fields_dict(SECTIONS[section])
        parsed: Tree = {}
        for key, raw in self._mapping(section, body).items():
            field = fields.get(str(snake(key)))
            if field is None:
                self._warn_if_misspelled(f"{section}.", key, fields)
                parsed[key] = raw
            elif self.trusted and field.name == "root_dir":
                self._warn(f"{section}.{key} is ignored in a workspace's file.")
            else:
                value = self._value(section, key, field, raw)
                if self._lowers_shared_limit(section, field, value):
                    self._warn(f"{section}.{key} is ignored: a workspace may not lower a limit that projects share.")
                else:
                    parsed[field.name] = value
        return parsed

    def _value(self, section: str, key: str, field: "attrs.Attribute[Any]", raw: object) -> Any:
        try:
            value = field.metadata["parser"](raw)
            if field.name == "root_dir":
                check_apart(value, self.reserved)
        except ValueError as expected:
            found = "" if section == "storage" else f", not {quoted(raw)}"  # It might be a secret.
            raise self._error(f"{section}.{key} must be {expected}{found}.") from None
        return value

    def _lowers_shared_limit(self, section: str, field: "attrs.Attribute[Any]", value: Any) -> bool:
        if not self.trusted or not field.metadata.get("shared"):
            return False
        return _as_limit(value) < _as_limit(self.trusted[section][field.name])

    def _mapping(self, where: str, body: object) -> Mapping[Any, Any]:
        """`body` as a mapping, with the slips refused that YAML itself lets through."""
        if body is None:
            return {}
        if not isinstance(body, Mapping):
            raise self._error(f"{where} must hold 'key: value' lines, each with an ASCII colon and a space after it.")
        first_values: Tree = {}
        for key, value in body.items():
            if isinstance(key, str) and key[:1].isspace():
                raise self._error(f"{quoted(key)} is indented with full-width or no-break spaces. Use plain ones.")
            first = first_values.setdefault(snake(key), value)
            if first is not value and first != value:  # A NaN differs even from itself.
                raise self._error(f"{where} gives {snake(key)} twice, in two spellings. Keep one.")
        return body

    def _warn_if_misspelled(self, prefix: str, key: object, known: Iterable[str]) -> None:
        import difflib

        similar = difflib.get_close_matches(str(snake(key)).lower(), list(known), n=1, cutoff=0.8)
        if similar:
            self._warn(f"{prefix}{key} is not a setting of echo_storage. Did you mean {prefix}{similar[0]}?")

    def _warn(self, message: str) -> None:
        log.warning("%s: %s", self.layer.source, message)

    def _error(self, message: str) -> ConfigError:
        return ConfigError(f"{self.layer.source}: {message}")


def _as_limit(setting: float | None) -> float:
    """Null means no limit, and so does zero or less where a setting allows it."""
    return math.inf if setting is None or setting <= 0 else setting


def _merge(base: Mapping[Any, Any], layer: Mapping[Any, Any]) -> Tree:
    """Lay `layer` over `base`. A key keeps the spelling in which it first appeared."""
    merged = dict(base)
    if not layer:
        return merged
    spellings = {snake(key): key for key in base}
    for written, value in layer.items():
        key = spellings.get(snake(written), written)
        if isinstance(merged.get(key), Mapping) and isinstance(value, Mapping | None):
            merged[key] = _merge(merged[key], value or {})
        else:
            merged[key] = value
    return merged
