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
from echo_storage.names import digest
from echo_storage.records import from_json, to_json
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.units import HOUR, MB, limit, timestamp

_ENTRY = re.compile(r"(models|web)/[0-9a-f]{32}\.v1")  # The format's version is in the name.
_BYTES, _JSON = b"b", b"j"
_SWEEPS_PER_CAP = 20


class Cache:
    """Bytes or JSON by key. The two caches, "models" and "web", share `cache.max_total_mb`."""

    def __init__(self, layout: Layout, name: Literal["models", "web"] = "web") -> None:
        config = layout.config.cache
        self._ttl = {"models": limit(config.models_ttl_hours, HOUR), "web": limit(config.web_ttl_hours, HOUR)}
        if name not in ("models", "web"):
            raise ConfigError(f"A cache is 'models' or 'web', not {quoted(name)}.")
        self._name, self._max_bytes = name, limit(config.max_total_mb, MB)
        self._volume = home_volume(layout, layout.cache_dir).child("", durable=False)  # Each entry has a checksum.

    def get(self, key: str, default: Any = None) -> Any:
        place = self._place(key)
        with contextlib.suppress(StorageError):
            if (entry := self._volume.stat(place)) and time.time() - entry.modified <= self._ttl[self._name]:
                stored = self._volume.read(place)
                kind, data = stored[4:5], stored[5:]
                if stored[:4] == _checksum(kind, data) and kind:
                    return data if kind == _BYTES else from_json(data, place)
        return default

    def set(self, key: str, value: Any) -> None:
        kind, data = (_BYTES, value) if isinstance(value, bytes) else (_JSON, to_json(value, "A cached value"))
        if len(data) > self._max_bytes:
            raise LimitError("The value is larger than cache.max_total_mb.")
        with contextlib.suppress(NotFoundError):  # The folder was deleted under us.
            self._volume.put(self._place(key), [_checksum(kind, data), kind, data])
        # By chance in proportion to size, since no one object sees all that is written.
        if random.random() < len(data) * _SWEEPS_PER_CAP / self._max_bytes:
            self.sweep()

    def delete(self, key: str) -> None:
        self._volume.erase(self._place(key))

    def sweep(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReport:
        """In both caches, delete what has expired, then the oldest until the cap holds."""
        moment, found, problems = timestamp(now), [], []
        for name, ttl in self._ttl.items():
            try:
                found += [
                    Candidate(each.key, each.size, each.modified if moment - each.modified <= ttl else -math.inf)
                    for each in self._volume.list(name)
                    if each.kind == "file" and _ENTRY.fullmatch(each.key)
                ]
            except NotFoundError:
                continue
            except StorageError as error:
                problems.append(str(error))

        def remove(doomed: Candidate) -> None:
            self._volume.delete(doomed.key)

        return evict(found, remove, dry_run=dry_run, problems=problems, cutoff=0, max_bytes=self._max_bytes)

    def _place(self, key: str) -> str:
        return f"{self._name}/{digest(require_text('The key', key))}.v1"


def _checksum(kind: bytes, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(kind)).to_bytes(4)
