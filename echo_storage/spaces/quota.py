"""A space's quota, checked against a running total instead of a walk."""

import contextlib
import functools
import time
from collections.abc import Iterator

from echo_storage.errors import CorruptError, LimitError, NewerFormatError, StorageError
from echo_storage.records import Record, checked, from_json, to_json
from echo_storage.units import MB, human_size, limit
from echo_storage.volume import OpenFile, Volume

_TOTAL, _VERSION = "used.json", 1
_RECOUNT_SECONDS = 600  # Crashes, sweeps and other programs make the total drift.


class Quota:
    def __init__(self, own: Volume, files: Volume, quota_mb: float | None) -> None:
        self._own, self._files, self._declared = own, files, quota_mb is not None
        self._max_bytes = limit(quota_mb, MB)

    @contextlib.contextmanager
    def charged(self, old: OpenFile | None, size: int) -> Iterator[None]:
        """Account for the block, which replaces `old` by `size` bytes. Shrinking is always allowed."""
        if not self._tracked:
            yield
            return
        growth = size - (old.stat().size if old else 0)
        # Held across the change, so that a recount never misses one that is under way.
        with self._own.lock("lock"):
            self._own.update(_TOTAL, lambda total: self._add(total, growth, enforce=growth > 0))
            try:
                yield
            except Exception:
                with contextlib.suppress(StorageError):
                    self._own.erase(_TOTAL)
                raise

    def check(self, growth: int) -> None:
        """Refuse at the start what would be refused halfway."""
        if self._declared:
            self._enforce(self._count(), growth)

    @functools.cached_property
    def _tracked(self) -> bool:
        """A router that declares no quota still keeps the total right for those that do."""
        return self._declared or self._own.has_file(_TOTAL)

    def _add(self, held: OpenFile | None, growth: int, *, enforce: bool) -> bytes:
        total, now = _parse(held), time.time()
        # No write is refused on a total that may be out of date.
        if (
            not total
            or not 0 <= now - total["counted"] < _RECOUNT_SECONDS
            or (enforce and total["bytes"] + growth > self._max_bytes)
        ):
            total = {"version": _VERSION, "bytes": self._count(), "counted": now}
        if enforce:
            self._enforce(total["bytes"], growth)
        return to_json(total | {"bytes": total["bytes"] + growth}, "The total")

    def _enforce(self, used: int, growth: int) -> None:
        if used + growth > self._max_bytes:
            raise LimitError(
                f"{self._files.label} would pass its quota of {human_size(self._max_bytes)}: it holds "
                f"{human_size(used)}, and this needs {human_size(growth)} more. Delete something first."
            )

    def _count(self) -> int:
        return self._files.measure()[1]


def _parse(held: OpenFile | None) -> Record | None:
    try:
        return (
            checked(from_json(held.read(), _TOTAL), _TOTAL, _VERSION, {"bytes": int, "counted": float})
            if held
            else None
        )
    except NewerFormatError:
        raise
    except CorruptError:
        return None
