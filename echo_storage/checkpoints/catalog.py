"""The checkpoints' own folders: their ids, their manifests, and adding and dropping one atomically."""

import contextlib
import functools
import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import attrs

from echo_storage.checkpoints import paths
from echo_storage.checkpoints.trees import HEX_DIGEST
from echo_storage.errors import AccessDeniedError, CorruptError, NotFoundError, StorageError, quoted
from echo_storage.records import checked, from_json, to_json
from echo_storage.volume import LocalVolume, join
from echo_storage.volume.real_names import as_listed

VERSION = 1
_MANIFEST_FIELDS = {
    "id": str,
    "created": str,
    "label": str,
    "kind": str,
    "workspace": str | None,
    "files": str,
    "extras": str,
    "skipped": str,
    "state_sha256": str,
    "own_bytes": int,
}

Kind = Literal["host", "undo"]


@attrs.frozen
class Manifest:
    id: str
    created: str
    label: str
    kind: Kind
    workspace: str | None  # Its real path.
    files: str  # The ref of the workspace's tree.
    extras: str  # The ref of a tree with the memories and the main database.
    skipped: str  # The ref of a JSON object that says, by path, why something was left out.
    state_sha256: str
    own_bytes: int  # About what the checkpoint's folder takes.
    pinned: bool = False  # Release 0.1 neither writes nor reads it.

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.created)

    def encode(self) -> bytes:
        return to_json({"version": VERSION, **attrs.asdict(self)}, "A manifest", indent=1)


class Listing(NamedTuple):
    manifests: list[Manifest]  # The newest first.
    unreadable: list[str]  # A message for each manifest that cannot be read. What those need is not known.
    without_manifest: list[str]  # Folders that are only named like a checkpoint.


class Rank(NamedTuple):
    """An id's place in time. As text, `_10` would sort before `_9`."""

    stamp: str
    number: int


def rank(checkpoint_id: str) -> Rank:
    """What is no id ranks before all that are."""
    match = paths.CHECKPOINT_ID.fullmatch(checkpoint_id)
    if match is None:
        return Rank("", 0)
    return Rank(match["stamp"], int(match["number"] or 0))


def next_id(after: Iterable[str], now: datetime) -> str:
    """An id later than all of `after`, even if the clock is not."""
    latest = max(map(rank, after), default=rank(""))
    stamp = now.astimezone(UTC).strftime("%Y%m%d_%H%M%S")
    if stamp > latest.stamp:
        return f"chk_{stamp}"
    return f"chk_{latest.stamp}_{latest.number + 1}"


def parse_manifest(data: bytes, checkpoint_id: str) -> Manifest:
    name = join(checkpoint_id, paths.MANIFEST)
    record = checked(from_json(data, name), name, VERSION, _MANIFEST_FIELDS)
    manifest = Manifest(**{field: record[field] for field in _MANIFEST_FIELDS}, pinned=bool(record.get("pinned")))
    if manifest.id != checkpoint_id or not _is_valid(manifest):
        raise CorruptError(f"{name} is damaged. Repair it, or delete the checkpoint.")
    return manifest


def _is_valid(manifest: Manifest) -> bool:
    try:
        has_time_zone = manifest.time.tzinfo is not None
    except ValueError:
        return False
    refs = (manifest.files, manifest.extras, manifest.skipped)
    return has_time_zone and manifest.kind in ("host", "undo") and all(map(HEX_DIGEST.fullmatch, refs))


class Catalog:
    """The checkpoints of all workspaces."""

    def __init__(self, volume: LocalVolume) -> None:
        self._volume = volume
        self._manifests: dict[str, Manifest] = {}  # The lock is held, so no one else changes them.
        self._as_listed = functools.cache(as_listed)

    def ids(self) -> list[str]:
        """The newest first."""
        folders = (entry.key for entry in self._volume.list() if entry.kind == "folder")
        return sorted(filter(paths.CHECKPOINT_ID.fullmatch, folders), key=rank, reverse=True)

    def read(self, checkpoint_id: str) -> Manifest:
        if not isinstance(checkpoint_id, str) or not paths.CHECKPOINT_ID.fullmatch(checkpoint_id):
            raise not_found(checkpoint_id)
        if checkpoint_id not in self._manifests:
            try:
                data = self._volume.read(join(checkpoint_id, paths.MANIFEST))
            except NotFoundError:
                raise not_found(checkpoint_id) from None
            manifest = parse_manifest(data, checkpoint_id)
            if manifest.workspace and (listed := self._as_listed(manifest.workspace)) != manifest.workspace:
                manifest = attrs.evolve(manifest, workspace=listed)  # It was recorded in another case.
            self._manifests[checkpoint_id] = manifest
        return self._manifests[checkpoint_id]

    def listing(self) -> Listing:
        listing = Listing(manifests=[], unreadable=[], without_manifest=[])
        for checkpoint_id in self.ids():
            try:
                listing.manifests.append(self.read(checkpoint_id))
            except NotFoundError:
                listing.without_manifest.append(checkpoint_id)
            except (CorruptError, AccessDeniedError) as error:
                listing.unreadable.append(str(error))
        return listing

    def state(self, manifest: Manifest) -> Any:
        name = join(manifest.id, paths.STATE)
        with contextlib.suppress(NotFoundError):
            data = self._volume.read(name)
            if hashlib.sha256(data).hexdigest() == manifest.state_sha256:
                return from_json(data, name)
        raise CorruptError(f"{name} is damaged or missing. Use another checkpoint.")

    def add(self, manifest: Manifest, files: dict[str, bytes]) -> None:
        """The checkpoint exists from the moment of the rename."""
        with self._scratch_folder() as folder:
            for name, data in files.items():
                self._volume.put(join(folder, name), data)
            self._volume.put(join(folder, paths.MANIFEST), manifest.encode())
            self._volume.move(folder, manifest.id)

    def amend(self, manifest: Manifest) -> None:
        self._volume.put(join(manifest.id, paths.MANIFEST), manifest.encode())
        self._manifests[manifest.id] = manifest

    def check_droppable(self, checkpoint_id: str) -> None:
        """Refuse a folder into which someone has put something of their own."""
        ours = {join(checkpoint_id, name) for name in paths.CHECKPOINT_FILES}
        for entry in self._volume.list(checkpoint_id):
            if entry.kind != "file" or entry.key not in ours:
                raise AccessDeniedError(f"{checkpoint_id} is kept: it holds {quoted(entry.key)}, which is not ours.")

    def drop(self, checkpoint_id: str) -> None:
        """The checkpoint is gone from the moment of the rename."""
        with self._scratch_folder() as folder:
            self._volume.move(checkpoint_id, folder)
        self._manifests.pop(checkpoint_id, None)

    @contextlib.contextmanager
    def _scratch_folder(self) -> Iterator[str]:
        """A free key in the scratch folder. Whatever is there afterwards is erased."""
        key = join(paths.SCRATCH, paths.new_scratch_name())
        try:
            yield key
        finally:
            with contextlib.suppress(StorageError):  # The next operation clears the folder anyway.
                self._volume.child("", durable=False).erase(key)


def not_found(checkpoint_id: object) -> NotFoundError:
    return NotFoundError(f"This workspace has no checkpoint {quoted(checkpoint_id)}. List them to find the id.")
