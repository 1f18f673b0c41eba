"""Answers that can be fetched again: anything that goes wrong with one is only a miss."""

import contextlib
import math
import random
import re
import time
import zlib
from datetime import datetime
from typing import Any, Literal

from echo_storage.errors import ConfigError, LimitError, NotFoundError, StorageError, quoted, require_text
from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import MODELS_CACHE, WEB_CACHE
from echo_storage.names import digest
from echo_storage.records import from_json, to_json
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.units import HOUR, MB, limit, timestamp

# An entry is a checksum, one byte that says what kind of value follows, and the value. Its name has the version.
_ENTRY_KEY = re.compile(r"[^/]+/[0-9a-f]{32}\.v1")
_CHECKSUM_SIZE = 4
_HEADER_SIZE = _CHECKSUM_SIZE + 1
_BYTES_KIND = b"b"
_JSON_KIND = b"j"
_SWEEPS_PER_CAP = 20  # How often `set` sweeps, on average, while as much is written as the cap allows.


class Cache:
    """Bytes or JSON by key, for a limited time. The two caches share the cap `cache.max_total_mb`.

    Args:
        layout: The home that the cache is in.
        name: `"models"`, which keeps an entry for `cache.models_ttl_hours`, or `"web"`, for `cache.web_ttl_hours`.

    Raises:
        ConfigError: The name is neither of the two.
    """

    def __init__(self, layout: Layout, name: Literal["models", "web"] = "web") -> None:
        if name not in ("models", "web"):
            raise ConfigError(f"A cache is 'models' or 'web', not {quoted(name)}.")
        config = layout.config.cache
        self._folder = MODELS_CACHE if name == "models" else WEB_CACHE
        self._ttl_by_folder = {
            MODELS_CACHE: limit(config.models_ttl_hours, HOUR),
            WEB_CACHE: limit(config.web_ttl_hours, HOUR),
        }
        self._max_bytes = limit(config.max_total_mb, MB)
        self._volume = home_volume(layout, layout.cache_dir).child("", durable=False)  # Each entry has a checksum.

    def get(self, key: str, default: Any = None) -> Any:
        """Look a value up.

        Args:
            key: The key that it was set under.
            default: What to return on a miss.

        Returns:
            The value, or `default` if it is missing, expired, damaged or cannot be read.

        Raises:
            InvalidArgumentError: `key` is empty or not text.
        """
        entry_key = self._entry_key(key)
        try:
            entry = self._volume.stat(entry_key)
            if entry is None or time.time() - entry.modified > self._ttl_by_folder[self._folder]:
                return default
            stored = self._volume.read(entry_key)
            checksum = stored[:_CHECKSUM_SIZE]
            kind = stored[_CHECKSUM_SIZE:_HEADER_SIZE]
            data = stored[_HEADER_SIZE:]
            if not kind or checksum != _checksum(kind, data):
                return default
            return data if kind == _BYTES_KIND else from_json(data, entry_key)
        except StorageError:
            return default

    def set(self, key: str, value: Any) -> None:
        """Keep a value, in place of any that the key had. Now and then this also sweeps both caches.

        Args:
            key: Any text that is not empty, such as a URL.
            value: Bytes, or any plain JSON.

        Raises:
            InvalidArgumentError: `key` is empty or not text, or `value` is neither bytes nor plain JSON.
            LimitError: The value alone is larger than `cache.max_total_mb`.
            BackendError: The disk failed, or is full.
        """
        if isinstance(value, bytes):
            kind = _BYTES_KIND
            data = value
        else:
            kind = _JSON_KIND
            data = to_json(value, "A cached value")
        if len(data) > self._max_bytes:
            raise LimitError("The value is larger than cache.max_total_mb.")
        with contextlib.suppress(NotFoundError):  # The folder was deleted under us.
            self._volume.put(self._entry_key(key), [_checksum(kind, data), kind, data])
        # By chance in proportion to size, since no one object sees all that is written.
        if random.random() < len(data) * _SWEEPS_PER_CAP / self._max_bytes:
            self.sweep()

    def delete(self, key: str) -> None:
        """Drop a value. It is no error if there is none.

        Args:
            key: The key that it was set under.

        Raises:
            InvalidArgumentError: `key` is empty or not text.
        """
        self._volume.erase(self._entry_key(key))

    def sweep(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReport:
        """In both caches, delete what has expired, then the oldest until the cap holds.

        Args:
            now: The moment to judge ages by. By default, the present.
            dry_run: Whether only to report what would be deleted.

        Returns:
            What was deleted and kept. What could not be listed or deleted is in its `problems`.

        Raises:
            InvalidArgumentError: `now` is not an aware datetime.
        """
        moment = timestamp(now)
        candidates: list[Candidate] = []
        problems = []
        for folder in self._ttl_by_folder:
            try:
                candidates += self._candidates(folder, moment)
            except NotFoundError:
                continue
            except StorageError as error:
                problems.append(str(error))

        def remove(candidate: Candidate) -> None:
            self._volume.delete(candidate.key)

        return evict(candidates, remove, dry_run=dry_run, problems=problems, cutoff=0, max_bytes=self._max_bytes)

    def _candidates(self, folder: str, now: float) -> list[Candidate]:
        """One cutoff must serve two lifetimes, so an entry that has expired is dated before any cutoff."""
        candidates = []
        for entry in self._volume.list(folder):
            if entry.kind == "file" and _ENTRY_KEY.fullmatch(entry.key):
                has_expired = now - entry.modified > self._ttl_by_folder[folder]
                candidates.append(Candidate(entry.key, entry.size, -math.inf if has_expired else entry.modified))
        return candidates

    def _entry_key(self, key: str) -> str:
        require_text("The key", key)
        return f"{self._folder}/{digest(key)}.v1"


def _checksum(kind: bytes, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(kind)).to_bytes(_CHECKSUM_SIZE)
