"""The checkpoints' own folders: their ids, their manifests, and adding and dropping one atomically."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import attrs

from echo_storage.checkpoints.trees import HEX_DIGEST
from echo_storage.errors import AccessDeniedError, CorruptError, NotFoundError, StorageError, quoted
from echo_storage.records import checked, from_json, to_json
from echo_storage.volume import LocalVolume

VERSION = 1
MANIFEST, STATE, MEMORY, SCHEMA = FILES = ("manifest.json", "state.json", "memory_snapshot.json", "db_snapshot.sql")
SCRATCH = "store/scratch"
_ID = re.compile(r"chk_([0-9]{8}_[0-9]{6})(?:_([1-9][0-9]{0,17}))?")
_FIELDS = {
    **dict.fromkeys(("id", "created", "label", "kind", "files", "extras", "skipped", "state_sha256"), str),
    "workspace": str | None,
    "own_bytes": int,
}

Kind = Literal["host", "undo"]


@attrs.frozen
class Manifest:
    id: str
    created: str
    label: str
    kind: Kind
    workspace: str | None
    files: str  # The digest of the workspace's tree,
    extras: str  # of a tree with the memories and the main database,
    skipped: str  # and of the list of what was left out.
    state_sha256: str
    own_bytes: int  # About what the checkpoint's folder takes.

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.created)

    def encode(self) -> bytes:
        return to_json({"version": VERSION, **attrs.asdict(self)}, "A manifest", indent=1)


class Listing(NamedTuple):
    manifests: list[Manifest]  # The newest first.
    unreadable: list[str]  # Why. What these need is not known.
    strangers: list[str]  # Named like a checkpoint, with no manifest.


def rank(checkpoint_id: str) -> tuple[str, int]:
    found = _ID.fullmatch(checkpoint_id)
    return (found[1], int(found[2] or 0)) if found else ("", 0)


def next_id(after: list[str], now: datetime) -> str:
    """An id later than all of `after`, even if the clock is not."""
    stamp, number = max(map(rank, after), default=("", 0))
    fresh = now.astimezone(UTC).strftime("%Y%m%d_%H%M%S")
    return f"chk_{fresh}" if fresh > stamp else f"chk_{stamp}_{number + 1}"


def parse_manifest(data: bytes, checkpoint_id: str) -> Manifest:
    name = f"{checkpoint_id}/{MANIFEST}"
    record = checked(from_json(data, name), name, VERSION, _FIELDS)
    manifest = Manifest(**{field: record[field] for field in _FIELDS})
    with contextlib.suppress(ValueError):
        digests = all(map(HEX_DIGEST.fullmatch, (manifest.files, manifest.extras, manifest.skipped)))
        if digests and manifest.id == checkpoint_id and manifest.kind in ("host", "undo") and manifest.time.tzinfo:
            return manifest
    raise CorruptError(f"{name} is damaged. Repair it, or delete the checkpoint.")


class Catalog:
    def __init__(self, volume: LocalVolume) -> None:
        self._volume = volume
        self._read: dict[str, Manifest] = {}  # The lock is held, so no one else changes them.

    def ids(self) -> list[str]:
        found = [entry.key for entry in self._volume.list() if entry.kind == "folder" and _ID.fullmatch(entry.key)]
        return sorted(found, key=rank, reverse=True)

    def read(self, checkpoint_id: str) -> Manifest:
        if isinstance(checkpoint_id, str) and _ID.fullmatch(checkpoint_id):
            with contextlib.suppress(NotFoundError):
                if checkpoint_id not in self._read:
                    data = self._volume.read(f"{checkpoint_id}/{MANIFEST}")
                    self._read[checkpoint_id] = parse_manifest(data, checkpoint_id)
                return self._read[checkpoint_id]
        raise not_found(checkpoint_id)

    def listing(self) -> Listing:
        found = Listing([], [], [])
        for checkpoint_id in self.ids():
            try:
                found.manifests.append(self.read(checkpoint_id))
            except NotFoundError:
                found.strangers.append(checkpoint_id)
            except (CorruptError, AccessDeniedError) as error:
                found.unreadable.append(str(error))
        return found

    def state(self, manifest: Manifest) -> Any:
        name = f"{manifest.id}/{STATE}"
        with contextlib.suppress(NotFoundError):
            if hashlib.sha256(data := self._volume.read(name)).hexdigest() == manifest.state_sha256:
                return from_json(data, name)
        raise CorruptError(f"{name} is damaged or missing. Use another checkpoint.")

    def add(self, manifest: Manifest, files: dict[str, bytes]) -> None:
        with self._staging() as staging:
            for name, data in {**files, MANIFEST: manifest.encode()}.items():
                self._volume.put(f"{staging}/{name}", data)
            self._volume.move(staging, manifest.id)

    def amend(self, manifest: Manifest) -> None:
        self._volume.put(f"{manifest.id}/{MANIFEST}", manifest.encode())
        self._read[manifest.id] = manifest

    def check_droppable(self, checkpoint_id: str) -> None:
        for entry in self._volume.list(checkpoint_id):
            if entry.kind != "file" or entry.key.rpartition("/")[2] not in FILES:
                raise AccessDeniedError(f"{checkpoint_id} is kept: it holds {quoted(entry.key)}, which is not ours.")

    def drop(self, checkpoint_id: str) -> None:
        with self._staging() as staging:
            self._volume.move(checkpoint_id, staging)
        self._read.pop(checkpoint_id, None)

    @contextlib.contextmanager
    def _staging(self) -> Iterator[str]:
        key = f"{SCRATCH}/{os.urandom(8).hex()}"
        try:
            yield key
        finally:
            with contextlib.suppress(StorageError):  # The next operation clears the folder anyway.
                self._volume.child("", durable=False).erase(key)


def not_found(checkpoint_id: object) -> NotFoundError:
    return NotFoundError(f"This workspace has no checkpoint {quoted(checkpoint_id)}. List them to find the id.")
