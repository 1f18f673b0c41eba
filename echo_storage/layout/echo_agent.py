"""What Echo Agent keeps in a home that it shares with us, and for how long.

Its spilled output and its traces lie among ours under the same names, so a sweep deletes there only what its
settings would delete too. Its artifacts, caches and checkpoints have other names, which no sweep of ours takes.
"""

import functools
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from echo_storage.config.values import number, snake
from echo_storage.errors import ConfigError, StorageError
from echo_storage.layout.places import CONFIG_FILE, ECHO_AGENT_CONFIG_FILES, ECHO_AGENT_MARKS, Places
from echo_storage.layout.volumes import read_config_file
from echo_storage.records import from_yaml


class EchoAgentLimits(NamedTuple):
    """How much Echo Agent keeps. Ours apply only where they keep more."""

    spill_days: float
    spill_mb: float
    traces: float


class _Setting(NamedTuple):
    section: str
    key: str
    default: int


_SPILL_DAYS = _Setting("spill", "retention_days", 7)
_SPILL_MB = _Setting("spill", "max_total_mb", 512)
_TRACES = _Setting("observability", "max_trace_files", 500)
_NOT_SHARED = EchoAgentLimits(spill_days=0, spill_mb=0, traces=0)


def echo_agent_limits(places: Places) -> EchoAgentLimits:
    """Echo Agent's limits as they are now, or zeros if it does not use this home.

    Raises:
        ConfigError: Its settings cannot be read, so nothing that might be its own may be deleted.
    """
    if not _is_shared(places):
        return _NOT_SHARED
    try:
        found = [_limits_in_folder(places, places.home), _limits_in_environment()]
        if places.workspace:  # Started there, it reads the project's file instead of the home's.
            found.append(_limits_in_project(places, places.workspace))
    except StorageError as error:
        raise ConfigError(f"Echo Agent's settings cannot be read, so its files are kept: {error}") from error
    return EchoAgentLimits(
        spill_days=max(each.spill_days for each in found),
        spill_mb=max(each.spill_mb for each in found),
        traces=max(each.traces for each in found),
    )


def _is_shared(places: Places) -> bool:
    # It runs without any config file too, and `config.yaml` may be only ours.
    signs = [name for name in (*ECHO_AGENT_CONFIG_FILES, *ECHO_AGENT_MARKS) if name != CONFIG_FILE]
    if any(os.path.lexists(os.path.join(places.home, name)) for name in signs):
        return True
    return places.workspace is not None and _has_its_own_name(_config_file_in(places.workspace))


def _config_file_in(folder: Path) -> Path | None:
    files = [folder / name for name in ECHO_AGENT_CONFIG_FILES]
    return next((file for file in files if os.path.lexists(file)), None)


def _has_its_own_name(file: Path | None) -> bool:
    return file is not None and file.stem == "echo-agent"


def _limits_in_project(places: Places, project: Path) -> EchoAgentLimits:
    if (file := _config_file_in(project)) is None:
        return _NOT_SHARED
    try:
        return _limits_in_folder(places, project)
    except StorageError:
        if _has_its_own_name(file):
            raise
        return _NOT_SHARED  # A project's `config.yaml` is most often some other program's.


def _limits_in_folder(places: Places, folder: Path) -> EchoAgentLimits:
    file = _config_file_in(folder)
    data = b"" if file is None else read_config_file(places, file)
    return _limits_in_yaml(data, str(file))


@functools.lru_cache(maxsize=4)  # Every write of a trace may ask.
def _limits_in_yaml(data: bytes, source: str) -> EchoAgentLimits:
    content = from_yaml(data, source)

    def value_of(setting: _Setting) -> float:
        values = [_limit(raw, setting, source) for raw in _spellings(content, setting, source)]
        return max(values, default=setting.default)

    return EchoAgentLimits(value_of(_SPILL_DAYS), value_of(_SPILL_MB), value_of(_TRACES))


def _limits_in_environment() -> EchoAgentLimits:
    """Our environment may not be Echo Agent's, so a variable can only make us keep more."""
    variables = {name.upper(): value for name, value in os.environ.items()}

    def value_of(setting: _Setting) -> float:
        name = f"ECHO_AGENT_{setting.section}__{setting.key}".upper()
        return _limit(variables[name], setting, name) if name in variables else 0

    return EchoAgentLimits(value_of(_SPILL_DAYS), value_of(_SPILL_MB), value_of(_TRACES))


def _spellings(content: object, setting: _Setting, source: str) -> Iterator[object]:
    """Each value that a file gives to a setting, as `retention_days` or as `retentionDays`."""
    section = _mapping(content, "the top level", source).get(setting.section)
    for key, raw in _mapping(section, setting.section, source).items():
        if snake(key) == setting.key:
            yield raw


def _mapping(value: object, where: str, source: str) -> Mapping[object, object]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise ConfigError(f"{source}: {where} must hold 'key: value' lines.")
    return value


def _limit(raw: object, setting: _Setting, source: str) -> float:
    try:
        value = number(raw)
    except ValueError as error:
        raise ConfigError(f"{source}: {setting.section}.{setting.key} must be {error}.") from None
    return value if value > 0 else math.inf  # For traces, that is how it says "keep all".
