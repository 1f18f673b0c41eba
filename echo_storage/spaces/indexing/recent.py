"""What this process holds in memory of the spaces that it has searched lately."""

import os
import threading
from collections.abc import Hashable
from pathlib import Path
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class Recent(Generic[_Value]):
    """At most `size` values, each under an index's folder and a detail. A forked child starts with none."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._values: dict[tuple[Path, Hashable], _Value] = {}
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_empty)

    def get(self, folder: Path, detail: Hashable) -> _Value | None:
        with self._lock:
            value = self._values.pop((folder, detail), None)
            if value is not None:
                self._values[folder, detail] = value
            return value

    def put(self, folder: Path, detail: Hashable, value: _Value) -> None:
        with self._lock:
            self._values[folder, detail] = value
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]

    def forget(self, folder: Path) -> None:
        with self._lock:
            self._values = {(its, detail): value for (its, detail), value in self._values.items() if its != folder}

    def _start_empty(self) -> None:
        self._lock = threading.Lock()
        self._values = {}
