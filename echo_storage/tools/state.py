"""What a toolbox remembers between calls, and between requests."""

import threading
from collections.abc import Mapping
from typing import Any, TypeVar

import attrs

from echo_storage.errors import CorruptError, InvalidArgumentError, NewerFormatError
from echo_storage.records import checked, from_json
from echo_storage.text.paging import Position

_VERSION = 1
_MAX_PATHS = 10_000  # Of each kind. The state travels with every request, so the oldest are forgotten.
_MAX_PARTS = 20  # Of one file.
_NOT_A_STATE = "state must be what an earlier toolbox's `state` gave."
_START = Position(0, 0)

_Value = TypeVar("_Value")
Part = tuple[Position, Position]  # A stretch of a text: where it starts, and where it ends.


@attrs.frozen
class Seen:
    """What the model knows of a file.

    Attributes:
        sha256: The hash that the file had.
        parts: The stretches that it was shown, in order; None if it knows the whole.
        rendered: Whether it was last shown a document's text or a rendering, and not the file as it is stored.
    """

    sha256: str
    parts: tuple[Part, ...] | None = None
    rendered: bool = False

    @property
    def is_whole(self) -> bool:
        return self.parts is None

    @property
    def lines_read(self) -> int:
        return sum(end.offset - start.offset for start, end in self.parts or ())


class ToolboxState:
    """What the model has made, read, revised and deleted."""

    def __init__(self, saved: Mapping[str, Any] | str | None) -> None:
        self._lock = threading.Lock()
        self._created: dict[str, None] = {}  # A set that keeps its order.
        self._seen: dict[str, Seen] = {}
        self._made: dict[str, str] = {}  # The hash of each document as it was made from the model's text.
        self._revisions: dict[str, str] = {}  # By a report's id, that of the report that it was revised into.
        self._deleted_after: dict[str, float] = {}  # By folder, the time of its last version from before its deletion.
        if saved:
            try:
                self._load(_parse(saved))
            except NewerFormatError:
                raise
            except (ValueError, TypeError, AttributeError):
                raise InvalidArgumentError(_NOT_A_STATE) from None

    @property
    def created(self) -> list[str]:
        with self._lock:
            return list(self._created)

    def to_record(self) -> dict[str, Any]:
        with self._lock:
            record = {
                "version": _VERSION,
                "created": list(self._created),
                "read": {path: seen.sha256 for path, seen in self._seen.items()},
            }
            optional = {
                "partly_read": {
                    path: [[*start, *end] for start, end in seen.parts]
                    for path, seen in self._seen.items()
                    if seen.parts is not None
                },
                "rendered": [path for path, seen in self._seen.items() if seen.rendered],
                "made": dict(self._made),
                "revisions": dict(self._revisions),
                "deleted_after": dict(self._deleted_after),
            }
        return record | {name: value for name, value in optional.items() if value}

    def copy(self) -> "ToolboxState":
        other = ToolboxState(None)
        with self._lock:
            for theirs, ours in zip(other._tables(), self._tables(), strict=True):
                theirs.update(ours)
        return other

    def knows_the_same(self, other: "ToolboxState") -> bool:
        return self._tables() == other._tables()

    def replay(self, before: "ToolboxState", after: "ToolboxState") -> None:
        """Make here the changes that led from one state to another. Neither of the two may be in use."""
        with self._lock:
            for table, old, new in zip(self._tables(), before._tables(), after._tables(), strict=True):
                for path in old.keys() - new.keys():
                    if table.get(path) == old[path]:  # Otherwise it has been written again since.
                        table.pop(path, None)
                for path, value in new.items():
                    if path not in old or old[path] != value:
                        _put_newest(table, path, _combined(table.get(path), value))

    def seen(self, path: str) -> Seen | None:
        return self._seen.get(path)

    def last_seen_hash(self, path: str) -> str | None:
        seen = self._seen.get(path)
        return seen.sha256 if seen else None

    def note_seen(self, path: str, sha256: str | None, *, created: bool = False, whole: bool = True) -> None:
        """The model has stored this content, and with `whole` it knows all of it."""
        assert sha256  # Only a listing leaves it out of its results.
        with self._lock:
            _put_newest(self._seen, path, Seen(sha256, None if whole else ()))
            if created:
                _put_newest(self._created, path, None)

    def note_changed(self, path: str, sha256: str | None) -> None:
        """The model has changed a part of a file that it had seen. Its lines have moved, so only a whole read holds."""
        assert sha256
        with self._lock:
            if seen := self._seen.get(path):
                _put_newest(self._seen, path, Seen(sha256, None if seen.is_whole else (), seen.rendered))

    def note_read(self, path: str, sha256: str, part: Part | None, total_lines: int) -> None:
        """The model was shown a part of a file; or, for None, of its rendering."""
        with self._lock:
            seen = self._seen.get(path)
            parts = seen.parts if seen and seen.sha256 == sha256 else ()
            if parts is not None and part is not None:
                parts = _joined([*parts, part])
                if parts == ((_START, Position(total_lines, 0)),):
                    parts = None
            _put_newest(self._seen, path, Seen(sha256, parts, rendered=part is None))

    def made_hash(self, path: str) -> str | None:
        return self._made.get(path)

    def note_made(self, path: str, sha256: str) -> None:
        with self._lock:
            _put_newest(self._made, path, sha256)

    def note_moved(self, source: str, target: str) -> None:
        with self._lock:
            self._created = _after_move(self._created, source, target)
            self._seen = _after_move(self._seen, source, target)
            self._made = _after_move(self._made, source, target)

    def note_created(self, path: str) -> None:
        with self._lock:
            _put_newest(self._created, path, None)

    def note_deleted(self, path: str) -> None:
        with self._lock:
            self._created = _after_delete(self._created, path)
            self._seen = _after_delete(self._seen, path)
            self._made = _after_delete(self._made, path)

    def note_folder_deleted(self, folder: str, after: float) -> None:
        with self._lock:
            _put_newest(self._deleted_after, folder, after)

    def deleted_after(self, folder: str) -> float:
        """The time after which the model deleted this folder, or one above it; 0 if it has not."""
        with self._lock:
            return max((time for top, time in self._deleted_after.items() if _is_within(folder, top)), default=0)

    def note_revised(self, report_id: str, revision_id: str) -> None:
        with self._lock:
            _put_newest(self._revisions, report_id, revision_id)

    def latest_revision(self, report_id: str) -> str:
        with self._lock:
            for earlier, later in self._revisions.items():  # The oldest come first.
                if earlier == report_id:
                    report_id = later
        return report_id

    def _tables(self) -> list[dict[str, Any]]:
        return [self._created, self._seen, self._made, self._revisions, self._deleted_after]

    def _load(self, record: Mapping[str, Any]) -> None:
        partly_read = record.get("partly_read", {})
        rendered = set(record.get("rendered", ()))
        self._created = dict.fromkeys(record["created"])
        for path, sha256 in record["read"].items():
            parts = partly_read.get(path)
            self._seen[path] = Seen(sha256, None if parts is None else tuple(map(_part, parts)), path in rendered)
        self._made = {str(path): str(sha256) for path, sha256 in record.get("made", {}).items()}
        self._revisions = {str(old): str(new) for old, new in record.get("revisions", {}).items()}
        self._deleted_after = {str(path): float(time) for path, time in record.get("deleted_after", {}).items()}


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


def _part(numbers: list[int]) -> Part:
    first_line, first_column, last_line, last_column = map(int, numbers)
    return Position(first_line, first_column), Position(last_line, last_column)


def _joined(parts: list[Part]) -> tuple[Part, ...]:
    """The same stretches in order, with those that touch made one."""
    joined: list[Part] = []
    for start, end in sorted(parts):
        if joined:
            last_start, last_end = joined[-1]
            if start <= last_end:
                joined[-1] = (last_start, max(end, last_end))
                continue
        joined.append((start, end))
    return tuple(joined[:_MAX_PARTS])


def _combined(known: object, learned: object) -> object:
    """Two requests may have read different parts of the same content. Otherwise the later knowledge holds."""
    if not isinstance(known, Seen) or not isinstance(learned, Seen) or known.sha256 != learned.sha256:
        return learned
    if known.parts is None or learned.parts is None:
        return attrs.evolve(learned, parts=None)
    return attrs.evolve(learned, parts=_joined([*known.parts, *learned.parts]))


def _put_newest(by_path: dict[str, _Value], path: str, value: _Value) -> None:
    by_path.pop(path, None)
    by_path[path] = value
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
