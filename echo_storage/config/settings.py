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
    "__pycache__/",
    ".cache/",
    ".mypy_cache/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".hypothesis/",
    "node_modules/",
    ".venv/",
    "venv/",
    ".tox/",
    ".nox/",
)


def _setting(default: object, parser: values.Parser, *, shared: bool = False) -> Any:
    """A `shared` setting limits data that other projects keep too, so a workspace may only raise it."""
    return attrs.field(default=default, metadata={"parser": parser, "shared": shared})


def _shared_limit(default: float) -> Any:
    return _setting(default, or_none(positive), shared=True)


@attrs.frozen
class Storage:
    """Where data is kept, and how safely.

    Attributes:
        database_path: The main database. A relative path starts at the home.
        fsync: Whether a write is synced before it returns, so that it survives a power cut.
        url: The bucket for spaces, spill and artifacts, as `s3://bucket/prefix`. None keeps them on the disk.
        options: How to reach the bucket, such as its `endpoint`.
    """

    database_path: str = _setting(DEFAULT_DATABASE_PATH, values.path)
    fsync: bool = _setting(True, values.boolean)
    url: str | None = _setting(None, or_none(values.bucket_url))
    options: Mapping[str, Any] = attrs.field(factory=dict, repr=False, metadata={"parser": values.options})


@attrs.frozen
class Spaces:
    """Limits of the files in spaces. None means no limit.

    Attributes:
        max_file_mb: The largest file that can be written or edited.
        history_days: How long a version is kept after it was replaced.
        history_max_mb: The history of each owner of a space.
        sweep_interval_hours: How often spaces are swept, and every store that has no interval of its own.
        draft_days: How long a draft is kept after it was last changed.
        draft_max_mb: The most that may be written to one draft, counting what it has replaced again.
        checkout_max_mb: The most that one checkout or command may write.
        staging_max_mb: The most that is copied of one space for a checkout or a command and, at a sweep, the total of
            this host's copies of a bucket's spaces.
        index_max_mb: The total of this host's search indexes.
    """

    max_file_mb: float | None = _setting(256, or_none(positive))
    history_days: float | None = _shared_limit(7)
    history_max_mb: float | None = _shared_limit(512)
    sweep_interval_hours: float = _setting(24, positive)
    draft_days: float | None = _shared_limit(30)
    draft_max_mb: float | None = _setting(1024, or_none(positive))
    checkout_max_mb: float | None = _setting(1024, or_none(positive))
    staging_max_mb: float | None = _setting(4096, or_none(positive))
    index_max_mb: float | None = _shared_limit(2048)


@attrs.frozen
class Text:
    """Reading text and documents. None means no limit.

    Attributes:
        encodings: What text that is not UTF-8 may be in.
        cache_days: How long the converted text of a document is kept.
        cache_max_mb: How much converted text is kept.
        ocr: Whether reading recognises the text of scanned pages and pictures. It needs the `ocr` extra.
    """

    encodings: tuple[str, ...] = _setting(("utf-16", "gb18030", "big5", "cp932", "cp1252", "cp1251"), values.encodings)
    cache_days: float | None = _shared_limit(7)
    cache_max_mb: float | None = _shared_limit(512)
    ocr: bool = _setting(False, values.boolean)


@attrs.frozen
class Spill:
    """Limits of long tool outputs. None means no limit.

    Attributes:
        max_inline_chars: The longest output that is shown whole.
        max_file_mb: The size at which a saved output is cut.
        retention_days: How long an output is kept.
        max_total_mb: The outputs of all sessions together.
        sweep_interval_hours: How often outputs are swept.
    """

    max_inline_chars: int = _setting(6000, whole(100))
    max_file_mb: float | None = _setting(128, or_none(positive))
    retention_days: float | None = _shared_limit(7)
    max_total_mb: float | None = _shared_limit(512)
    sweep_interval_hours: float = _setting(6, positive)


@attrs.frozen
class Artifacts:
    """The place and limits of artifacts. None means no limit.

    Attributes:
        root_dir: Their folder, relative to the home.
        max_chunk_chars: The longest text of one append.
        max_artifact_mb: The largest artifact.
        retention_days: How long an artifact is kept after it was last changed.
        max_total_mb: The artifacts of all sessions together.
        sweep_interval_hours: How often artifacts are swept.
    """

    root_dir: str = _setting("data/artifacts", values.folder_in_home)
    max_chunk_chars: int | None = _setting(3000, or_none(whole(1)))
    max_artifact_mb: float | None = _setting(50, or_none(positive))
    retention_days: float | None = _shared_limit(30)
    max_total_mb: float | None = _shared_limit(1024)
    sweep_interval_hours: float = _setting(24, positive)


@attrs.frozen
class Checkpoint:
    """What checkpoints hold, and how many are kept. None means no limit.

    Attributes:
        max_snapshots_per_workspace: How many checkpoints each workspace keeps.
        max_total_size_mb: The checkpoints of all workspaces together.
        max_file_size_mb: A larger file is left out, and reported.
        interval_hours: How old the latest checkpoint must be for `create_if_due` to take another.
        exclude: What is left out, in the syntax of `.gitignore`.
    """

    max_snapshots_per_workspace: int | None = _setting(20, or_none(whole(1)))
    max_total_size_mb: float | None = _shared_limit(500)
    max_file_size_mb: float | None = _setting(10, or_none(positive))
    interval_hours: float = _setting(1, positive)
    exclude: tuple[str, ...] = _setting(_EXCLUDE, values.texts)


@attrs.frozen
class Cache:
    """Limits of the two caches. None means no limit.

    Attributes:
        models_ttl_hours: How long an entry of the `models` cache lasts.
        web_ttl_hours: How long an entry of the `web` cache lasts.
        max_total_mb: Both caches together.
    """

    models_ttl_hours: float | None = _shared_limit(1)
    web_ttl_hours: float | None = _shared_limit(4)
    max_total_mb: float | None = _shared_limit(200)


@attrs.frozen
class Observability:
    """Limits of the logs.

    Attributes:
        max_trace_files: How many traces are kept. None, zero or less keeps all.
        audit_max_mb: The size at which an audit log is rotated. With None, it never is.
        audit_retention_days: How long audit records are kept. None keeps them for ever.
    """

    max_trace_files: int | None = _setting(500, or_none(whole(-math.inf)), shared=True)
    audit_max_mb: float | None = _setting(None, or_none(positive), shared=True)
    audit_retention_days: float | None = _setting(None, or_none(positive), shared=True)


@attrs.frozen
class Config:
    """The merged settings. Ours are attributes; the host's own are reached through `get`.

    Attributes:
        storage: The database's path, syncing and the bucket.
        spaces: The limits of files, history and drafts.
        text: The encodings to try, and the cache of converted documents.
        spill: The limits of long tool outputs.
        artifacts: The place and limits of artifacts.
        checkpoint: What checkpoints hold, and how many are kept.
        cache: The lifetimes and the cap of the caches.
        observability: How many traces are kept, and when audit logs rotate and expire.
    """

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
        """Look up any setting, also one of the host's own.

        Args:
            key: A dotted key such as `tools.exec.security`. Each part may be in snake case or in camel case.
            default: What to return if the key is not set.

        Returns:
            The value, or `default`.
        """
        value: Any = self._tree
        for part in key.split("."):
            if not isinstance(value, Mapping):
                return default
            matches = [child for name, child in value.items() if snake(name) == snake(part)]
            if not matches:
                return default
            value = matches[0]
        return copy.copy(value)


SECTIONS: dict[str, Any] = {field.name: field.type for field in attrs.fields(Config) if field.name != "_tree"}
