"""What a toolbox remembers between calls, and between requests."""

import threading
from collections.abc import Mapping
from typing import Any

from echo_storage.errors import CorruptError, InvalidArgumentError, NewerFormatError
from echo_storage.records import checked, from_json

_VERSION = 1
_MAX_PATHS = 10_000  # Of each kind. The state travels with every request, so the oldest are forgotten.


class Memory:
    """The paths that were made, and the hash that each file had when it was last seen."""

    def __init__(self, state: Mapping[str, Any] | str | None) -> None:
        self._lock = threading.Lock()
        self._created: dict[str, None] = {}
        self._seen: dict[str, str] = {}
        if state:
            self._load(state)

    @property
    def created(self) -> list[str]:
        with self._lock:
            return list(self._created)

    def state(self) -> dict[str, Any]:
        with self._lock:
            return {"version": _VERSION, "created": list(self._created), "read": dict(self._seen)}

    def seen(self, path: str) -> str | None:
        return self._seen.get(path)

    def saw(self, path: str, sha256: str | None, *, created: bool = False) -> None:
        assert sha256
        with self._lock:
            self._seen.pop(path, None)
            self._seen[path] = sha256
            if created:
                self._created[path] = None
            for paths in (self._seen, self._created):
                if len(paths) > _MAX_PATHS:
                    del paths[next(iter(paths))]

    def moved(self, source: str, target: str | None) -> None:
        """Follow a file or folder to `target`, or forget it."""

        def follow(paths: Mapping[str, Any]) -> dict[str, Any]:
            kept: dict[str, Any] = {}
            for path, value in paths.items():
                if not f"{path}/".startswith(source + "/"):
                    kept.setdefault(path, value)
                elif target:
                    kept[target + path.removeprefix(source)] = value
            return kept

        with self._lock:
            self._created, self._seen = follow(self._created), follow(self._seen)

    def _load(self, state: Mapping[str, Any] | str) -> None:
        try:
            value = from_json(state.encode(errors="replace"), "state") if isinstance(state, str) else state
            record = checked(value, "The toolbox's state", _VERSION, {"created": list, "read": dict})
            if all(isinstance(each, str) for each in (*record["created"], *record["read"], *record["read"].values())):
                self._created, self._seen = dict.fromkeys(record["created"]), dict(record["read"])
                return
        except NewerFormatError:
            raise
        except CorruptError:
            pass
        raise InvalidArgumentError("state must be what an earlier toolbox's `state` gave.")
