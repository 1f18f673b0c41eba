"""A space's quota, checked against a running total instead of a walk."""

import contextlib
import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from echo_storage.errors import BackendError, CorruptError, LimitError, NewerFormatError, NotFoundError, StorageError
from echo_storage.records import checked, from_json, to_json
from echo_storage.units import MB, human_size, limit
from echo_storage.volume import OpenFile, Volume

_TOTAL = "used.json"
_LOCK = "lock"
_VERSION = 1
_RECOUNT_SECONDS = 600  # Crashes, sweeps and other programs make the total drift.


class _Total(NamedTuple):
    bytes: int
    counted: float


class Allowance(ABC):
    """What a space needs of a quota. A draft has one of its own."""

    @abstractmethod
    def charged(self, growth: int, *, enforced: bool) -> AbstractContextManager[None]:
        """Account for the block, which adds `growth` bytes to the space. Shrinking is always allowed."""

    @abstractmethod
    def check(self, growth: int) -> None:
        """Refuse at the start what would be refused halfway."""


class Quota(Allowance):
    def __init__(self, own: Volume, files: Volume, quota_mb: float | None) -> None:
        self._own = own
        self._files = files
        self._declared = quota_mb is not None
        self._max_bytes = limit(quota_mb, MB)

    def charged(self, growth: int, *, enforced: bool) -> AbstractContextManager[None]:
        return self._counted(growth, enforced) if self._tracked else contextlib.nullcontext()

    @contextlib.contextmanager
    def _counted(self, growth: int, enforced: bool) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            try:
                # The lock lasts across the change, so that a recount never misses one that is under way.
                stack.enter_context(self._own.lock(_LOCK))
                self._own.update(_TOTAL, lambda stored: self._add(stored, growth, enforced))
            except BackendError:
                if growth > 0:
                    raise
                self._forget()  # A full disk has no room for the total, and is when deleting matters most.
            try:
                yield
            except Exception:
                self._forget()
                raise

    def check(self, growth: int) -> None:
        if not self._declared or growth <= 0:
            return
        try:
            total = _parse(self._own.read(_TOTAL))
        except NotFoundError:
            total = None
        if not self._vouches(total, growth):  # The count is kept, or every write to a draft would make it again.
            with self._own.lock(_LOCK):
                self._own.update(_TOTAL, lambda stored: _encode(self._checked(None, growth)))

    @functools.cached_property
    def _tracked(self) -> bool:
        """A router that declares no quota still keeps the total right for those that do."""
        return self._declared or self._own.has_file(_TOTAL)

    def _add(self, stored: OpenFile | None, growth: int, enforced: bool) -> bytes:
        total = self._checked(_parse(stored.read()) if stored else None, growth if enforced else 0)
        return _encode(total._replace(bytes=total.bytes + growth))

    def _checked(self, total: _Total | None, growth: int) -> _Total:
        """A total that leaves room for `growth`. No write is refused on one that may be out of date."""
        if total and self._vouches(total, growth):
            return total
        now = time.time()
        _, used = self._files.measure()
        if not self._has_room(used, growth):
            raise LimitError(
                f"{self._files.label} would pass its quota of {human_size(self._max_bytes)}: it holds "
                f"{human_size(used)}, and this needs {human_size(growth)} more. Delete something first."
            )
        return _Total(used, now)

    def _vouches(self, total: _Total | None, growth: int) -> bool:
        if total is None:
            return False
        return 0 <= time.time() - total.counted < _RECOUNT_SECONDS and self._has_room(total.bytes, growth)

    def _has_room(self, used: int, growth: int) -> bool:
        return growth <= 0 or used + growth <= self._max_bytes

    def _forget(self) -> None:
        """The next change counts again."""
        with contextlib.suppress(StorageError):
            self._own.erase(_TOTAL)


def _encode(total: _Total) -> bytes:
    return to_json({"version": _VERSION, **total._asdict()}, "The total")


def _parse(data: bytes) -> _Total | None:
    try:
        record = checked(from_json(data, _TOTAL), _TOTAL, _VERSION, {"bytes": int, "counted": float})
    except NewerFormatError:
        raise
    except CorruptError:
        return None
    return _Total(record["bytes"], record["counted"])
