"""Copying the spaces, with their history and change sets, without making any writer wait.

What points at data is read before that data: the sets' logs, then the files, then history and the sets' contents.
A set that was at work meanwhile is then copied again by itself, so that the backup has all of a commit or none.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from echo_storage.backups.mirror import GONE, Mirror, Source
from echo_storage.errors import CorruptError
from echo_storage.layout import Layout
from echo_storage.records import check_format
from echo_storage.spaces import folders
from echo_storage.spaces.sets.journal import Event, Journal
from echo_storage.spaces.sets.model import Model
from echo_storage.spaces.sets.spans import Slot, from_rows, to_rows
from echo_storage.spaces.sets.stored import SetKey
from echo_storage.volume import Node, Volume

_LOG_NAME = "log"
_OWNER = rf"(?:{folders.GROUP.pattern})/[^/]+"
_IN_A_SET = re.compile(rf"{folders.SETS_GROUP.pattern}/[^/]+/[^/]+(/.*)?", re.DOTALL)
_LOG = re.compile(rf"(?P<owner>{folders.SETS_GROUP.pattern}/[^/]+)/(?P<id>[^/]+)/{_LOG_NAME}")
_LIVE_FILE = re.compile(rf"{_OWNER}/{folders.FILES}/.+", re.DOTALL)
_DERIVED = re.compile(rf"{_OWNER}/({folders.QUOTA}|{folders.TEXT}|{re.escape(folders.CLOCK)})")
_TRIES = 20
_KEPT_CHANGING = "This change set kept changing, so its files in the backup may be a little ahead of it."
_LEFT_IN_A_MOUNT = "This change set was in the middle of changing a mounted folder. The backup will not roll that back."


class _Log(NamedTuple):
    model: Model
    slots: list[Slot]  # The live paths that it has changed, or was about to. The latest is first.


def copy_spaces(layout: Layout, mirror: Mirror) -> None:
    _SpacesCopy(layout, mirror).run()


class _SpacesCopy:
    def __init__(self, layout: Layout, mirror: Mirror) -> None:
        self._mirror = mirror
        self._shared = Source.shared(layout, layout.spaces_dir)
        self._local = Source.local(layout, layout.spaces_dir)
        self._has_a_bucket = layout.config.storage.url is not None
        self._sets: set[SetKey] = set()  # Those whose log has been asked for.
        self._touched_spaces: set[str] = set()  # The addresses in which those that were copied again have worked.

    def run(self) -> None:
        mirror = self._mirror
        shared = self._shared
        for source in (shared, self._local):
            check_format(source.volume, folders.FORMAT, create=False)
        mirror.copy_all(shared, self._noted(self._logs()))
        mirror.copy_all(shared, (node for node in self._walk(shared) if _LIVE_FILE.fullmatch(node.key)))
        # This also finds a file that was moved to where the last walk had already been.
        self._copy_missing(shared, self._walk(shared))
        if self._has_a_bucket:
            self._copy_missing(self._local, self._walk(self._local))
        self._settle_sets()
        for address in self._touched_spaces:
            source = self._source_of(address)
            self._copy_missing(source, _below(source, f"{address}/{folders.HISTORY}"))
        for key in self._sets:
            self._detach_from_mounts(key)

    def _walk(self, source: Source) -> Iterator[Node]:
        """All but the sets' own folders, where `length` could be newer than the log and `landing` is a lock."""

        def belongs_here(node: Node) -> bool:
            if _DERIVED.fullmatch(node.key) or _IN_A_SET.fullmatch(node.key):
                return False
            if node.key == "format.json":  # Both places have one.
                return True
            return self._source_of(node.key) is source

        return source.volume.walk(select=lambda folder, nodes: list(filter(belongs_here, nodes)))

    def _source_of(self, key: str) -> Source:
        return self._local if self._has_a_bucket and folders.is_mount(key) else self._shared

    def _copy_missing(self, source: Source, nodes: Iterable[Node]) -> None:
        self._mirror.copy_all(source, (node for node in nodes if not self._mirror.has(source.path(node.key))))

    def _logs(self) -> Iterator[Node]:
        for group in self._shared.volume.list():
            if group.kind == "folder" and folders.SETS_GROUP.fullmatch(group.key):
                yield from (node for node in _below(self._shared, group.key) if _LOG.fullmatch(node.key))

    def _noted(self, logs: Iterable[Node]) -> Iterator[Node]:
        for node in logs:
            self._sets.add(_set_of(node))
            yield node

    def _settle_sets(self) -> None:
        """Copying one set's files again may bring in part of another's work, so that one is then copied again too."""
        due = self._changed_sets() | {key for key in self._sets if self._copied_log(key).model.pending is not None}
        for _ in range(_TRIES):
            changed: set[Slot] = set()
            for key in sorted(due, reverse=True):  # A nested set commits into its parent, so it comes first.
                changed |= self._copy_set(key)
            if not changed:
                return
            due = {key for key in self._changed_sets() if not changed.isdisjoint(self._live_log(key).slots)}
            due |= {parent for key in due for parent in _parents(key)}
        for key in due:
            self._mirror.kept[self._log_path(key)] = _KEPT_CHANGING

    def _changed_sets(self) -> set[SetKey]:
        """Those that are new or gone count too."""
        is_current = {_set_of(node): self._mirror.is_current(self._shared, node) for node in self._logs()}
        return {key for key in self._sets | is_current.keys() if not is_current.get(key)}

    def _copy_set(self, key: SetKey) -> set[Slot]:
        """Copy a log and what it names, until it has stayed the same throughout. Returns the paths that changed."""
        mirror = self._mirror
        log_key = f"{_folder(key)}/{_LOG_NAME}"
        changed = set()
        self._sets.add(key)
        mirror.refresh(self._shared, log_key)
        for _ in range(_TRIES):
            log = self._copied_log(key)
            for slot in log.slots:  # The latest first: if a step shows in the backup, so do all before it.
                file = f"{slot.address}/{folders.FILES}/{slot.key}"
                if not folders.is_mount(slot.address) and mirror.refresh(self._shared, file):
                    changed.add(slot)
            for address in log.model.spaces:
                source = self._source_of(address)
                self._copy_missing(source, _below(source, f"{address}/{folders.SETS}/{key.contents_name}"))
            if not mirror.refresh(self._shared, log_key):
                break
        else:
            mirror.kept[self._log_path(key)] = _KEPT_CHANGING
        self._touched_spaces.update(slot.address for slot in log.slots)
        return changed

    def _detach_from_mounts(self, key: SetKey) -> None:
        """A sweep rolls an unfinished commit back. In the backup, it must not do so in the real, mounted folders."""
        model = self._copied_log(key).model
        if not model.pending or not any(folders.is_mount(slot.address) for slot in model.pending):
            return
        rest = [(slot, span) for slot, span in model.pending.items() if not folders.is_mount(slot.address)]
        event: Event = {"happened": "begun", "spans": to_rows(rest)} if rest else {"happened": "rolled back"}
        mirror = self._mirror
        path = self._log_path(key)
        mirror.scratch.put(_LOG_NAME, mirror.volume.read(path))
        journal = Journal(mirror.scratch)
        journal.read()
        journal.append({**event, "time_ns": model.touched_ns})
        mirror.write(path, mirror.scratch.read(_LOG_NAME))
        journal.erase()
        mirror.kept[path] = _LEFT_IN_A_MOUNT

    def _log_path(self, key: SetKey) -> str:
        return self._shared.path(f"{_folder(key)}/{_LOG_NAME}")

    def _live_log(self, key: SetKey) -> _Log:
        return _read_log(self._shared.volume.child(_folder(key)))

    def _copied_log(self, key: SetKey) -> _Log:
        if not self._mirror.has(self._log_path(key)):
            return _Log(Model(), [])
        return _read_log(self._mirror.volume.child(self._shared.path(_folder(key))))


def _read_log(folder: Volume) -> _Log:
    """A damaged log names nothing. It is copied as it is, and no sweep acts on it."""
    model = Model()
    slots: list[Slot] = []
    try:
        for event in Journal(folder).read().events:
            model.apply(event)
            if event.get("happened") != "drafted":
                slots += (slot for slot, _ in from_rows(event.get("spans", ())))
    except (CorruptError, LookupError, TypeError, ValueError):
        return _Log(Model(), [])
    return _Log(model, list(dict.fromkeys(reversed(slots))))


def _below(source: Source, folder: str) -> Iterator[Node]:
    with contextlib.suppress(*GONE):
        yield from source.volume.walk(folder)


def _set_of(log: Node) -> SetKey:
    match = _LOG.fullmatch(log.key)
    assert match
    return SetKey(match["owner"], match["id"])


def _folder(key: SetKey) -> str:
    return f"{key.owner}/{key.id}"


def _parents(key: SetKey) -> Iterator[SetKey]:
    while key.parent.id:
        key = key.parent
        yield key
