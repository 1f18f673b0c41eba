"""The checkpoints' folder while one operation holds its lock."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypedDict, cast

from echo_storage.checkpoints import paths
from echo_storage.checkpoints.catalog import VERSION, Catalog, rank
from echo_storage.checkpoints.databases import Databases
from echo_storage.checkpoints.objects import Objects
from echo_storage.errors import BackendError, CorruptError, NewerFormatError, NotFoundError
from echo_storage.records import Record, check_format, checked, from_json, to_json
from echo_storage.volume import LocalVolume, is_disk_full

LOCK_SECONDS = 600.0  # The holder may be taking a first checkpoint of a large tree.
_LEDGER_FIELDS = {"retired": str, "dropped": bool, "collected_bytes": int, "collections": int}
_RESTORE_FIELDS = {"target": str, "undo": str, "request": dict}


class Ledger(TypedDict):
    """What the store remembers beside its checkpoints. No content depends on it."""

    retired: str  # The latest id that was dropped, so that it is not given out again.
    dropped: bool  # Whether the packs may have come to hold unused objects since the last repack.
    collected_bytes: int  # The size of the packs after the last repack.
    collections: int  # How many repacks have replaced packs. A stat cache tells by it why its packs are gone.


class UnfinishedRestore(NamedTuple):
    target: str  # A checkpoint's id, as is `undo`.
    undo: str
    request: Record


class Repository:
    """All that is in the folder, for all workspaces. A `dry` one stores and drops nothing."""

    def __init__(self, volume: LocalVolume, *, dry: bool) -> None:
        self.volume = volume
        self.dry = dry
        self.catalog = Catalog(volume)
        self.objects = Objects(volume.child(paths.PACKS), dry=dry)
        self.caches = volume.child(paths.CACHES, durable=False)
        self.scratch = volume.child(paths.SCRATCH, durable=False)
        self.databases = Databases(self.objects, self.scratch)
        self._restores = volume.child(paths.RESTORES)
        self._saved_ledger = Ledger(retired="", dropped=False, collected_bytes=0, collections=0)

    @functools.cached_property
    def ledger(self) -> Ledger:
        """To change it, set its fields and call `save_ledger`."""
        if record := _load(self.volume, paths.LEDGER, _LEDGER_FIELDS):
            self._saved_ledger = cast(Ledger, record)
        return self._saved_ledger.copy()

    def save_ledger(self) -> None:
        """Write the ledger if it has changed. A full disk leaves that to the next call, so that space can be freed."""
        if self.ledger == self._saved_ledger:
            return
        try:
            self.volume.put(paths.LEDGER, to_json({**self.ledger, "version": VERSION}, "The ledger"))
        except BackendError as error:
            if not is_disk_full(error):
                raise
        else:
            self._saved_ledger = self.ledger.copy()

    def drop(self, checkpoint_id: str) -> None:
        """Drop a checkpoint. What only it needed stays in the packs until the next repack."""
        self.catalog.check_droppable(checkpoint_id)
        if self.dry:
            return
        self.ledger["dropped"] = True
        newest_id = self.catalog.ids()[0]
        if checkpoint_id == newest_id and rank(checkpoint_id) > rank(self.ledger["retired"]):
            self.ledger["retired"] = checkpoint_id
        self.save_ledger()
        self.catalog.drop(checkpoint_id)
        self.save_ledger()  # If the disk was full, there is room now.

    def stat_caches(self) -> list[str]:
        """The keys of the workspaces that have one."""
        files = (entry.key for entry in self.caches.list() if entry.kind == "file")
        return list(filter(paths.CACHE_NAME.fullmatch, files))

    def unfinished_restore(self, workspace_key: str) -> UnfinishedRestore | None:
        record = _load(self._restores, workspace_key, _RESTORE_FIELDS)
        return UnfinishedRestore(**record) if record else None

    def being_restored(self) -> set[str]:
        """The ids that the unfinished restores of all workspaces need."""
        ids: set[str] = set()
        for entry in self._restores.list():
            if entry.kind == "file" and (restore := self.unfinished_restore(entry.key)):
                ids.update((restore.target, restore.undo))
        return ids

    def begin_restore(self, workspace_key: str, restore: UnfinishedRestore) -> None:
        self._restores.put(workspace_key, to_json({"version": VERSION, **restore._asdict()}, "The paths"))

    def end_restore(self, *workspace_keys: str) -> None:
        for key in workspace_keys:
            self._restores.erase(key)

    def clear_leftovers(self) -> None:
        """Under the exclusive lock, whatever is half-made belongs to a process that died."""
        for entry in self.scratch.list():
            if paths.SCRATCH_NAME.fullmatch(entry.key):
                self.scratch.erase(entry.key)
        store = self.volume.child(paths.STORE, durable=False)
        for entry in store.leftovers():
            store.delete(entry.key)


@contextlib.contextmanager
def open_repository(volume: LocalVolume, *, change: bool, dry: bool | None = None) -> Iterator[Repository]:
    """Those who `change` it take turns, and readers share. A reader's is `dry` unless it says otherwise."""
    if dry is None:
        dry = not change
    with contextlib.ExitStack() as stack:
        exists = check_format(volume, VERSION, create=change)
        if exists:
            # Whoever waits holds the gate, so that a busy neighbour cannot take the lock again and again.
            with volume.lock(paths.GATE, timeout=LOCK_SECONDS):
                stack.enter_context(volume.lock(paths.LOCK, timeout=LOCK_SECONDS, shared=not change))
        repository = Repository(volume, dry=dry)
        stack.callback(repository.objects.close)
        if change:
            volume.mkdir(paths.SCRATCH)  # Durably: checkpoints pass through it.
            repository.clear_leftovers()
        yield repository


def _load(volume: LocalVolume, key: str, fields: Mapping[str, Any]) -> Record | None:
    """The `fields` of a bookkeeping file. Without it nothing is lost, so damage must not lock people out."""
    name = volume.show(key)
    try:
        record = checked(from_json(volume.read(key), name), name, VERSION, fields)
    except NewerFormatError:
        raise
    except (NotFoundError, CorruptError):
        return None
    return {field: record[field] for field in fields}
