"""What was last made from a file, shared by all of a process's store objects, which are built per request."""

import collections
import contextlib
from typing import Generic, TypeVar

_Value = TypeVar("_Value")
_CAPACITY = 8


class LruCache(Generic[_Value]):
    """The few values that were used last.

    Each step is one call on an `OrderedDict`, so it needs no lock, and a race costs only a miss.
    """

    def __init__(self) -> None:
        self._values = collections.OrderedDict[str, _Value]()

    def get(self, key: str) -> _Value | None:
        try:
            self._values.move_to_end(key)
            return self._values[key]
        except KeyError:
            return None

    def put(self, key: str, value: _Value) -> None:
        self._values[key] = value
        with contextlib.suppress(KeyError):
            while len(self._values) > _CAPACITY:
                self._values.popitem(last=False)
