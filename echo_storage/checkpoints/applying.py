"""Carrying out a plan. Each thing is looked at again just before it is replaced."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.plan import HOLDS_KEPT, Step
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.trees import Item
from echo_storage.errors import AccessDeniedError, BusyError, ConflictError, InvalidPathError, NotFoundError
from echo_storage.progress import Advance, unseen
from echo_storage.volume import Guard, LocalVolume, OpenFile
from echo_storage.volume.descriptors import SIDE_FILES

CHANGED = "has changed since the undo checkpoint was taken"
_OWNER_MAY_ALL = 0o700


class Outcome:
    """What was written, removed and kept, by the paths that people see."""

    def __init__(self) -> None:
        self.written: set[str] = set()
        self.removed: set[str] = set()
        self.kept: dict[str, str] = {}

    def add(self, path: str, step: Step) -> None:
        if step.kept:
            self.kept.setdefault(path, step.kept)
        elif step.new:
            self.removed.discard(path)
            self.written.add(path)
        else:
            self.removed.add(path)


class Applier:
    """`on_database` is given a database's key and very last content, before it is replaced or removed."""

    def __init__(self, repository: Repository, volume: LocalVolume, on_database: Callable[[str, Item], object]) -> None:
        self._repository, self._volume, self._on_database = repository, volume, on_database
        self._modes: dict[str, int] = {}  # Folders' modes are set last: a read-only one must first be filled.
        self._opened: set[str] = set()

    def run(self, steps: Iterable[Step], outcome: Outcome, advance: Advance = unseen) -> None:
        stuck: set[str] = set()
        try:
            for step in steps:
                if not (stuck and stuck.intersection(_lineage(step.key))):
                    step = step if step.kept else step._replace(kept=self._attempt(step, begun=bool(outcome.written)))
                    outcome.add(self._volume.show(step.key), step)
                    if step.kept and not (step.old and step.new and step.old.kind == step.new.kind == "folder"):
                        stuck.add(step.key)
                advance(1)
        finally:
            for key in sorted(self._modes, reverse=True):
                with contextlib.suppress(NotFoundError, AccessDeniedError, InvalidPathError):
                    self._volume.set_mode(key, self._modes[key])

    def _attempt(self, step: Step, *, begun: bool) -> str:
        """Take a step, or say why the path is kept."""
        try:
            self._open_up(step.key.rpartition("/")[0])
            if step.new is None:
                assert step.old
                self._remove(step.key, step.old)
            else:
                self._write(step.key, step.old, step.new)
        except BusyError as error:
            if not (begun and step.rewinds_database):
                raise
            return str(error)
        except ConflictError:
            return HOLDS_KEPT if step.old and step.old.kind == "folder" else CHANGED
        except (AccessDeniedError, InvalidPathError, NotFoundError) as error:
            return str(error)
        return ""

    def _remove(self, key: str, old: Item) -> None:
        if (entry := self._volume.stat(key)) is None:
            return
        if entry.kind != ("file" if old.has_content else old.kind):
            raise ConflictError
        if old.kind == "link" and self._volume.read_link(key) != old.ref:
            raise ConflictError
        if old.kind == "database":
            try:
                self._repository.databases.remove(self._volume, key, lambda item: self._on_database(key, item))
            except BusyError:
                raise AccessDeniedError("is a database that is in use") from None
        else:
            for leftover in self._volume.leftovers(key) if old.kind == "folder" else ():
                self._volume.erase(leftover.key)
            self._volume.delete(key, guard=_unchanged(old))
            self._modes.pop(key, None)

    def _write(self, key: str, old: Item | None, new: Item) -> None:
        volume = self._volume
        if new.kind == "folder":
            volume.mkdir(key)
            self._modes[key] = new.mode
        elif new.kind == "link":
            volume.symlink(key, new.ref)
        elif old and (old.same_content(new) or old.kind == "database"):
            if not old.same_content(new):
                self._repository.databases.restore(volume, key, new, lambda item: self._on_database(key, item))
            if old.mode != new.mode:
                volume.set_mode(key, new.mode)
        elif new.kind == "database" and any(volume.stat(key + side) for side in SIDE_FILES):
            raise AccessDeniedError("has another database's -wal, -shm or -journal beside it. Move that away.")
        else:
            volume.put(key, trees.content(self._repository.objects, new), guard=_unchanged(old), mode=new.mode)

    def _open_up(self, folder: str) -> None:
        """Let ourselves write in a read-only folder, for now."""
        if folder and folder not in self._opened:
            self._opened.add(folder)
            with contextlib.suppress(NotFoundError):
                if (mode := self._volume.mode(folder)) & _OWNER_MAY_ALL != _OWNER_MAY_ALL:
                    self._modes.setdefault(folder, mode)
                    self._volume.set_mode(folder, mode | _OWNER_MAY_ALL)


def _unchanged(expected: Item | None) -> Guard:
    """By content, as times can repeat. It runs under the folder's lock, so no write through a volume slips in."""

    @contextlib.contextmanager
    def guard(held: OpenFile | None, size: int) -> Iterator[None]:
        if held:
            with held.open() as stream:
                found = expected and trees.store_file(trees.digest_only, stream, 0, expected.size)
            if not (expected and found and found.same_content(expected)):
                raise ConflictError
        yield

    return guard


def _lineage(key: str) -> Iterator[str]:
    while key:
        yield key
        key = key.rpartition("/")[0]
