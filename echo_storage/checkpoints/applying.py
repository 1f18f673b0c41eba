"""Carrying out a plan. Each thing is looked at again just before it is replaced."""

import contextlib
import functools
import posixpath
from collections.abc import Callable, Iterable, Iterator

import attrs

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.plan import HOLDS_KEPT, Step
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.trees import Item, kind_of
from echo_storage.errors import AccessDeniedError, BusyError, ConflictError, InvalidPathError, NotFoundError
from echo_storage.progress import Advance, unseen
from echo_storage.volume import Guard, LocalVolume, OpenFile
from echo_storage.volume.descriptors import SIDE_FILES
from echo_storage.volume.failures import is_held_open

CHANGED = "has changed since the undo checkpoint was taken"
_OWNER_MAY_ALL = 0o700


@attrs.define
class Outcome:
    """What was written, removed and kept, by the paths that people see."""

    written: set[str] = attrs.Factory(set)
    removed: set[str] = attrs.Factory(set)
    kept: dict[str, str] = attrs.Factory(dict)

    def add(self, path: str, step: Step) -> None:
        if step.kept:
            self.kept.setdefault(path, step.kept)
        elif step.new:
            self.removed.discard(path)  # It was removed only to make way.
            self.written.add(path)
        else:
            self.removed.add(path)


class Applier:
    """Takes steps on one volume. A step that cannot be taken safely keeps its path, and the rest go on.

    `save_database` is given a database's key and very last content, before it is replaced or removed.
    """

    def __init__(
        self, repository: Repository, volume: LocalVolume, save_database: Callable[[str, Item], object]
    ) -> None:
        self._repository = repository
        self._volume = volume
        self._save_database = save_database
        self._folder_modes: dict[str, int] = {}  # They are set last: a read-only folder must first be filled.
        self._writable: set[str] = set()

    def run(self, steps: Iterable[Step], outcome: Outcome, advance: Advance = unseen) -> None:
        blocked: set[str] = set()  # Paths that were kept, so that no later step at or below them can be taken.
        try:
            for step in steps:
                if not _is_within(step.key, blocked):
                    if not step.kept:
                        step = step._replace(kept=self._attempt(step, has_begun=bool(outcome.written)))
                    outcome.add(self._volume.show(step.key), step)
                    if step.kept and not step.stays_a_folder:
                        blocked.add(step.key)
                advance(1)
        finally:
            self._set_folder_modes()

    def _attempt(self, step: Step, *, has_begun: bool) -> str:
        """Take a step. Returns the reason if the path is kept instead, and otherwise nothing."""
        try:
            self._make_writable(posixpath.dirname(step.key))
            if step.new:
                self._write(step.key, step.old, step.new)
            elif step.old:
                self._remove(step.key, step.old)
        except BusyError as error:
            if is_held_open(error) or (has_begun and step.rewinds_database):
                return str(error)
            raise
        except ConflictError:
            return HOLDS_KEPT if kind_of(step.old) == "folder" else CHANGED
        except (AccessDeniedError, InvalidPathError, NotFoundError) as error:
            return str(error)
        return ""

    def _remove(self, key: str, old: Item) -> None:
        entry = self._volume.stat(key)
        if entry is None:
            return
        expected_kind = "file" if old.has_content else old.kind
        if entry.kind != expected_kind:
            raise ConflictError
        if old.kind == "link" and self._volume.read_link(key) != old.ref:
            raise ConflictError
        if old.kind == "database":
            self._remove_database(key)
            return
        if old.kind == "folder":
            for leftover in self._volume.leftovers(key):
                self._volume.erase(leftover.key)
        self._volume.delete(key, guard=_only_if_unchanged(old))
        self._folder_modes.pop(key, None)

    def _remove_database(self, key: str) -> None:
        try:
            self._repository.databases.remove(self._volume, key, functools.partial(self._save_database, key))
        except BusyError:
            raise AccessDeniedError("is a database that is in use") from None

    def _write(self, key: str, old: Item | None, new: Item) -> None:
        volume = self._volume
        if new.kind == "folder":
            volume.mkdir(key)
            self._folder_modes[key] = new.mode
        elif new.kind == "link":
            volume.symlink(key, new.ref)
        elif old and old.same_content(new):
            volume.set_mode(key, new.mode)
        elif old and old.kind == "database":
            self._repository.databases.restore(volume, key, new, functools.partial(self._save_database, key))
            if old.mode != new.mode:
                volume.set_mode(key, new.mode)
        elif new.kind == "database" and any(volume.has_file(key + suffix) for suffix in SIDE_FILES):
            raise AccessDeniedError("has another database's -wal, -shm or -journal beside it. Move that away.")
        else:
            content = trees.content(self._repository.objects, new)
            volume.put(key, content, guard=_only_if_unchanged(old), mode=new.mode)

    def _make_writable(self, folder: str) -> None:
        """Let ourselves write in a read-only folder, until the end of the run."""
        if not folder or folder in self._writable:
            return
        self._writable.add(folder)
        with contextlib.suppress(NotFoundError):
            mode = self._volume.mode(folder)
            if mode & _OWNER_MAY_ALL != _OWNER_MAY_ALL:
                self._folder_modes.setdefault(folder, mode)
                self._volume.set_mode(folder, mode | _OWNER_MAY_ALL)

    def _set_folder_modes(self) -> None:
        """The deepest first, since a folder's mode may bar the way to what is in it."""
        for key in sorted(self._folder_modes, reverse=True):
            with contextlib.suppress(NotFoundError, AccessDeniedError, InvalidPathError):
                self._volume.set_mode(key, self._folder_modes[key])


def _only_if_unchanged(expected: Item | None) -> Guard:
    """A guard that lets only the `expected` content be replaced. It runs under the folder's lock."""

    @contextlib.contextmanager
    def guard(existing: OpenFile | None, size: int) -> Iterator[None]:
        if existing and not (expected and _has_content(existing, expected)):
            raise ConflictError
        yield

    return guard


def _has_content(file: OpenFile, expected: Item) -> bool:
    """By hashing it, since times can repeat."""
    with file.open() as stream:
        found = trees.store_file(trees.digest_only, stream, expected.mode, max_bytes=expected.size)
    return found is not None and found.same_content(expected)


def _is_within(key: str, keys: set[str]) -> bool:
    """Whether `key` is one of `keys`, or below one."""
    while key and keys:
        if key in keys:
            return True
        key = posixpath.dirname(key)
    return False
