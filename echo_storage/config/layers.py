"""Merging defaults, the global file, the workspace file and overrides, field by field."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from echo_storage.config.settings import SECTIONS, Config
from echo_storage.config.values import snake
from echo_storage.errors import ConfigError, quoted

log = logging.getLogger("echo_storage")

Tree = dict[Any, Any]
_SECRET_KEY = re.compile(r"(^|[_-])(secret|password|passwd|token|api_?key|access_key|private_key|secret_key)$")


def load_config(home: tuple[str, object], workspace: tuple[str, object], overrides: object) -> Config:
    """Build the settings. Each file comes as its name and its parsed content."""
    tree: Tree = {name: attrs.asdict(section(), recurse=False) for name, section in SECTIONS.items()}
    tree = _merge(tree, _parse(*home))
    tree = _merge(tree, _parse(*workspace, trusted=tree))
    tree = _merge(tree, _parse("overrides", overrides))
    sections = {
        name: section(**{key: tree[name][key] for key in attrs.fields_dict(section)})
        for name, section in SECTIONS.items()
    }
    return Config(**sections, tree=tree)


def plaintext_secrets(value: object, where: str = "") -> Iterator[str]:
    """The dotted keys that look as if they held a secret, and not a reference to one."""
    pairs = value.items() if isinstance(value, Mapping) else enumerate(value) if isinstance(value, list) else ()
    for key, each in pairs:
        named = _SECRET_KEY.search(str(snake(key)).lower().replace("-", "_"))
        if named and isinstance(each, str) and each and not each.startswith("$"):
            yield f"{where}{key}"
        yield from plaintext_secrets(each, f"{where}{key}.")


def _parse(source: str, content: object, *, trusted: Tree | None = None) -> Tree:
    """One layer, with our keys checked. Given `trusted`, it is a workspace's, and may not go below those."""
    layer: Tree = {}
    for name, body in _pairs(source, "the top level", content):
        if snake(name) not in SECTIONS:
            _warn_if_near(source, "", name, SECTIONS)
            layer[name] = body
        elif trusted and name == "storage":
            if body:
                log.warning("%s: the storage section is ignored in a workspace's file.", source)
        else:
            layer[name] = dict(_parse_section(source, name, body, trusted))
    return layer


def _parse_section(source: str, section: str, body: object, trusted: Tree | None) -> Iterator[tuple[Any, Any]]:
    fields = attrs.fields_dict(SECTIONS[section])
    for key, raw in _pairs(source, section, body):
        if (field := fields.get(str(snake(key)))) is None:
            _warn_if_near(source, section + ".", key, fields)
            yield key, raw
            continue
        if trusted and field.name == "root_dir":
            log.warning("%s: %s.%s is ignored in a workspace's file.", source, section, key)
            continue
        try:
            value = field.metadata["parser"](raw)
        except ValueError as error:
            found = "" if section == "storage" else f", not {quoted(raw)}"  # It might be a secret.
            raise ConfigError(f"{source}: {section}.{key} must be {error}{found}.") from None
        if trusted and field.metadata.get("shared") and _reach(value) < _reach(trusted[section][field.name]):
            log.warning(
                "%s: %s.%s is ignored: a workspace may not lower a limit that projects share.", source, section, key
            )
        else:
            yield field.name, value


def _pairs(source: str, where: str, body: object) -> Iterable[tuple[Any, Any]]:
    if body is None:
        return ()
    if not isinstance(body, Mapping):
        raise ConfigError(
            f"{source}: {where} must hold 'key: value' lines, each with an ASCII colon and a space after it."
        )
    seen: Tree = {}
    for key, value in body.items():
        if isinstance(key, str) and key[:1].isspace():
            raise ConfigError(
                f"{source}: {quoted(key)} is indented with full-width or no-break spaces. Use plain ones."
            )
        if seen.setdefault(snake(key), value) is not value and seen[snake(key)] != value:
            raise ConfigError(f"{source}: {where} gives {snake(key)} twice, in two spellings. Keep one.")
    return body.items()


def _reach(limit: float | None) -> float:
    return math.inf if limit is None or limit <= 0 else limit


def _warn_if_near(source: str, prefix: str, key: object, known: Iterable[str]) -> None:
    import difflib

    for near in difflib.get_close_matches(str(snake(key)).lower(), list(known), n=1, cutoff=0.8):
        log.warning("%s: %s%s is not a setting of echo_storage. Did you mean %s%s?", source, prefix, key, prefix, near)


def _merge(base: Mapping[Any, Any], layer: Mapping[Any, Any]) -> Tree:
    """Lay `layer` over `base`. A key keeps the spelling in which it first appeared."""
    merged, spellings = dict(base), {snake(key): key for key in base} if layer else {}
    for key, value in layer.items():
        key = spellings.get(snake(key), key)
        if isinstance(merged.get(key), Mapping) and (value is None or isinstance(value, Mapping)):
            value = _merge(merged[key], value or {})
        merged[key] = value
    return merged
