"""Every setting, with its default and its parser."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import attrs

from echo_storage.config import values
from echo_storage.config.values import or_none, positive, snake, whole

DEFAULT_DATABASE_PATH = "data/echo_agent.db"

_EXCLUDE = (
    *("__pycache__/", ".cache/", ".mypy_cache/", ".pytest_cache/", ".ruff_cache/", ".hypothesis/"),
    *("node_modules/", ".venv/", "venv/", ".tox/", ".nox/"),
)


def _setting(default: object, parser: values.Parser, *, shared: bool = False) -> Any:
    """A `shared` setting limits data that other projects keep too, so a workspace may only raise it."""
    return attrs.field(default=default, metadata={"parser": parser, "shared": shared})


def _shared_limit(default: float) -> Any:
    return _setting(default, or_none(positive), shared=True)


@attrs.frozen
class Storage:
    database_path: str = _setting(DEFAULT_DATABASE_PATH, values.path)
    fsync: bool = _setting(True, values.boolean)
    url: str | None = _setting(None, or_none(values.bucket_url))
    options: Mapping[str, Any] = attrs.field(factory=dict, repr=False, metadata={"parser": values.options})


@attrs.frozen
class Spaces:
    max_file_mb: float | None = _setting(256, or_none(positive))
    history_days: float | None = _shared_limit(7)
    history_max_mb: float | None = _shared_limit(512)
    sweep_interval_hours: float = _setting(24, positive)
    draft_days: float | None = _shared_limit(30)


@attrs.frozen
class Text:
    encodings: tuple[str, ...] = _setting(("utf-16", "gb18030", "big5", "cp932", "cp1252", "cp1251"), values.encodings)
    cache_days: float | None = _shared_limit(7)
    cache_max_mb: float | None = _shared_limit(512)


@attrs.frozen
class Spill:
    max_inline_chars: int = _setting(6000, whole(100))
    max_file_mb: float | None = _setting(128, or_none(positive))
    retention_days: float | None = _shared_limit(7)
    max_total_mb: float | None = _shared_limit(512)
    sweep_interval_hours: float = _setting(6, positive)


@attrs.frozen
class Artifacts:
    root_dir: str = _setting("data/artifacts", values.own_folder)
    max_chunk_chars: int | None = _setting(3000, or_none(whole(1)))
    max_artifact_mb: float | None = _setting(50, or_none(positive))
    retention_days: float | None = _shared_limit(30)
    max_total_mb: float | None = _shared_limit(1024)
    sweep_interval_hours: float = _setting(24, positive)


@attrs.frozen
class Checkpoint:
    max_snapshots_per_workspace: int | None = _setting(20, or_none(whole(1)))
    max_total_size_mb: float | None = _shared_limit(500)
    max_file_size_mb: float | None = _setting(10, or_none(positive))
    interval_hours: float = _setting(1, positive)
    exclude: tuple[str, ...] = _setting(_EXCLUDE, values.texts)


@attrs.frozen
class Cache:
    models_ttl_hours: float | None = _shared_limit(1)
    web_ttl_hours: float | None = _shared_limit(4)
    max_total_mb: float | None = _shared_limit(200)


@attrs.frozen
class Observability:
    max_trace_files: int | None = _setting(500, or_none(whole(-math.inf)), shared=True)


@attrs.frozen
class Config:
    """The merged settings. Ours are attributes; the host's own are reached through `get`."""

    storage: Storage
    spaces: Spaces
    text: Text
    spill: Spill
    artifacts: Artifacts
    checkpoint: Checkpoint
    cache: Cache
    observability: Observability
    _tree: Mapping[Any, Any] = attrs.field(repr=False)

    def get(self, key: str, default: Any = None) -> Any:
        """The value at a dotted key such as `tools.exec.security`, in either spelling."""
        value: Any = self._tree
        for part in key.split("."):
            found = (
                [each for name, each in value.items() if snake(name) == snake(part)]
                if isinstance(value, Mapping)
                else []
            )
            if not found:
                return default
            value = found[0]
        return copy.copy(value)


SECTIONS: dict[str, Any] = {field.name: field.type for field in attrs.fields(Config) if field.name != "_tree"}
