"""The checkpoints' folder while one operation holds its lock."""

import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any

from echo_storage.checkpoints.catalog import SCRATCH, VERSION, Catalog
from echo_storage.checkpoints.databases import Databases
from echo_storage.checkpoints.objects import Objects
from echo_storage.errors import CorruptError, NewerFormatError, NotFoundError
from echo_storage.records import Record, check_format, checked, from_json, to_json
from echo_storage.volume import LocalVolume

LOCK_SECONDS = 600.0  # The holder may be taking a first checkpoint of a large tree.
_LEDGER = "store/ledger.json"
_SCRATCH_NAME = re.compile("[0-9a-f]{16}(-wal|-shm|-journal)?")
_NEW_LEDGER = {"retired": "", "dropped": False, "collected_bytes": 0, "collections": 0}
_RESTORING = {"target": str, "undo": str, "request": dict}


class Repository:
    def __init__(self, volume: LocalVolume, *, dry: bool) -> None:
        self.volume, self.catalog, self.dry = volume, Catalog(volume), dry
        self.caches = volume.child("store/caches", durable=False)
        self.scratch = volume.child(SCRATCH, durable=False)
        self._restores = volume.child("store/restores")
        self.objects = Objects(volume.child("store/packs"), dry=dry)
        self.databases = Databases(self.objects, self.scratch)

    @functools.cached_property
    def ledger(self) -> Record:
        """The latest id that was dropped, and how much garbage may have built up."""
        fields = {key: type(value) for key, value in _NEW_LEDGER.items()}
        return _load(self.volume, _LEDGER, fields) or dict(_NEW_LEDGER)

    def note(self, **changes: object) -> None:
        if (changed := self.ledger | changes) != self.ledger:
            self.volume.put(_LEDGER, to_json(changed | {"version": VERSION}, "The ledger"))
            self.ledger.update(changes)

    def restoring(self, workspace: str) -> Record | None:
        """The record of a restore that was begun and not finished."""
        return _load(self._restores, workspace, _RESTORING)

    def being_restored(self) -> set[str]:
        records = filter(None, (self.restoring(entry.key) for entry in self._restores.list() if entry.kind == "file"))
        return {record[role] for record in records for role in ("target", "undo")}

    def begin_restore(self, workspace: str, target: str, undo: str, request: Record) -> None:
        record = {"version": VERSION, "target": target, "undo": undo, "request": request}
        self._restores.put(workspace, to_json(record, "The paths"))

    def end_restore(self, workspace: str) -> None:
        self._restores.erase(workspace)

    def clear_leftovers(self) -> None:
        """Under the exclusive lock, whatever is half-made belongs to a process that died."""
        for entry in self.scratch.list():
            if _SCRATCH_NAME.fullmatch(entry.key):
                self.scratch.erase(entry.key)
        store = self.volume.child("store", durable=False)
        for entry in store.leftovers():
            store.delete(entry.key)


@contextlib.contextmanager
def open_repository(volume: LocalVolume, *, change: bool, dry: bool | None = None) -> Iterator[Repository]:
    """Changes take turns; readers share. A repository that does not `change` is `dry` unless told otherwise."""
    with contextlib.ExitStack() as stack:
        if check_format(volume, VERSION, create=change):
            # Whoever waits holds the gate, so that a busy neighbour cannot take the lock again and again.
            with volume.lock("store/gate", timeout=LOCK_SECONDS):
                stack.enter_context(volume.lock("store/lock", timeout=LOCK_SECONDS, shared=not change))
        repository = Repository(volume, dry=not change if dry is None else dry)
        stack.callback(repository.objects.close)
        if change:
            volume.mkdir(SCRATCH)  # Durably: checkpoints pass through it.
            repository.clear_leftovers()
        yield repository


def _load(volume: LocalVolume, key: str, fields: dict[str, Any]) -> Record | None:
    """Bookkeeping. Without it nothing is lost, so damage must not lock people out of their checkpoints."""
    try:
        return checked(from_json(volume.read(key), volume.show(key)), volume.show(key), VERSION, fields)
    except NewerFormatError:
        raise
    except (NotFoundError, CorruptError):
        return None
