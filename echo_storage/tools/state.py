"""What a toolbox remembers between calls, and between requests."""

import threading
from collections.abc import Mapping
from typing import Any, TypeVar

from echo_storage.errors import CorruptError, InvalidArgumentError, NewerFormatError
from echo_storage.records import checked, from_json

_VERSION = 1
_MAX_PATHS = 10_000  # Of each kind. The state travels with every request, so the oldest are forgotten.
_NOT_A_STATE = "state must be what an earlier toolbox's `state` gave."

_Value = TypeVar("_Value")


class ToolboxState:
    """The paths that the model made, and the hash that each file had when the model last saw it."""

    def __init__(self, saved: Mapping[str, Any] | str | None) -> None:
        self._lock = threading.Lock()
        self._created: dict[str, None] = {}  # A set that keeps its order.
        self._hashes: dict[str, str] = {}
        if saved:
            record = _parse(saved)
            self._created = dict.fromkeys(record["created"])
            self._hashes = dict(record["read"])

    @property
    def created(self) -> list[str]:
        with self._lock:
            return list(self._created)

    def to_record(self) -> dict[str, Any]:
        with self._lock:
            return {"version": _VERSION, "created": list(self._created), "read": dict(self._hashes)}

    def last_seen_hash(self, path: str) -> str | None:
        return self._hashes.get(path)

    def note_seen(self, path: str, sha256: str | None, *, created: bool = False) -> None:
        assert sha256  # Only a listing leaves it out of its results.
        with self._lock:
            self._hashes.pop(path, None)  # So that it becomes the newest.
            self._hashes[path] = sha256
            _forget_oldest(self._hashes)
            if created:
                self._created[path] = None
                _forget_oldest(self._created)

    def note_moved(self, source: str, target: str) -> None:
        with self._lock:
            self._created = _after_move(self._created, source, target)
            self._hashes = _after_move(self._hashes, source, target)

    def note_deleted(self, path: str) -> None:
        with self._lock:
            self._created = _after_delete(self._created, path)
            self._hashes = _after_delete(self._hashes, path)


def _parse(saved: Mapping[str, Any] | str) -> Mapping[str, Any]:
    try:
        value = from_json(saved.encode(errors="replace"), "state") if isinstance(saved, str) else saved
        record = checked(value, "The toolbox's state", _VERSION, {"created": list, "read": dict})
    except NewerFormatError:
        raise
    except CorruptError:
        raise InvalidArgumentError(_NOT_A_STATE) from None
    texts = [*record["created"], *record["read"].keys(), *record["read"].values()]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidArgumentError(_NOT_A_STATE)
    return record


def _forget_oldest(by_path: dict[str, Any]) -> None:
    if len(by_path) > _MAX_PATHS:
        del by_path[next(iter(by_path))]


def _after_move(by_path: Mapping[str, _Value], source: str, target: str) -> dict[str, _Value]:
    result: dict[str, _Value] = {}
    for path, value in by_path.items():
        if _is_within(path, source):
            result[target + path.removeprefix(source)] = value
        else:
            result.setdefault(path, value)  # What was moved onto this path is the newer knowledge.
    return result


def _after_delete(by_path: Mapping[str, _Value], deleted: str) -> dict[str, _Value]:
    return {path: value for path, value in by_path.items() if not _is_within(path, deleted)}


def _is_within(path: str, top: str) -> bool:
    return path == top or path.startswith(top + "/")
