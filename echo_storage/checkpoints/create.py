"""Turning a scan into a checkpoint. Data is written before what points at it."""

import contextlib
import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

from echo_storage.checkpoints import paths, statcache, trees
from echo_storage.checkpoints.catalog import VERSION, Kind, Manifest, next_id
from echo_storage.checkpoints.objects import Objects
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.results import Checkpoint
from echo_storage.checkpoints.roots import DATABASE, LONG_TERM, WORKSPACE_MEMORY, ScanRoots
from echo_storage.checkpoints.scan import Scan
from echo_storage.checkpoints.trees import Item, Tree, kind_of
from echo_storage.errors import CorruptError, InvalidArgumentError
from echo_storage.records import from_json, to_json

NO_DATABASE = "-- This checkpoint holds no main database.\n"
_SCHEMA_ONLY = f"-- The schema only. The rows are in ../{paths.PACKS}; CheckpointStore.export writes a full dump.\n"
_READABLE_MEMORY_BYTES = 1 << 16  # The packs hold the exact bytes. The snapshot's copy is for people.
_MANIFEST_BYTES = 600  # Without its label and workspace.
_MAX_BYTES_PER_CHARACTER = 4


def record(
    repository: Repository, roots: ScanRoots, scan: Scan, *, kind: Kind, label: str, state: bytes, pin: bool = False
) -> Manifest:
    """Make a checkpoint of a scan, whose objects have been put but not committed. `state` is JSON."""
    objects = repository.objects
    now = datetime.now(UTC)
    extras = trees.load_tree(objects, scan.extras)
    header = _SCHEMA_ONLY if kind_of(extras.get(DATABASE)) == "database" else NO_DATABASE
    files = {
        paths.STATE: state,
        paths.MEMORY_SNAPSHOT: memory_snapshot(objects, extras, _READABLE_MEMORY_BYTES),
        paths.DATABASE_SNAPSHOT: (header + scan.schema).encode(errors="surrogateescape"),
    }
    manifest_bytes = _MANIFEST_BYTES + _MAX_BYTES_PER_CHARACTER * len(label) + len(roots.workspace or "")
    manifest = Manifest(
        id=next_id([*repository.catalog.ids(), repository.ledger["retired"]], now),
        created=now.isoformat(),
        label=label,
        kind=kind,
        workspace=roots.workspace,
        files=scan.files,
        extras=scan.extras,
        skipped=objects.put(json.dumps(scan.skipped, sort_keys=True).encode()).hex(),
        state_sha256=hashlib.sha256(state).hexdigest(),
        own_bytes=manifest_bytes + sum(map(len, files.values())),
        pinned=pin,
    )
    objects.commit()
    repository.catalog.add(manifest, files)
    statcache.save(repository, roots.key, manifest.id, scan.cache)
    return manifest


def memory_snapshot(objects: Objects, extras: Tree, max_bytes: float) -> bytes:
    """Both memories in one JSON file, for people to read. A restore never uses it."""
    snapshot: dict[str, object] = {"version": VERSION}
    for name in (LONG_TERM, WORKSPACE_MEMORY):
        snapshot[name] = _readable(objects, name, extras[name], max_bytes) if name in extras else None
    return to_json(snapshot, "The memories")


def _readable(objects: Objects, name: str, memory: Item, max_bytes: float) -> object:
    if memory.has_content and memory.size <= max_bytes:
        with contextlib.suppress(CorruptError, InvalidArgumentError):
            value = from_json(b"".join(trees.content(objects, memory)), name)
            to_json(value, name)  # Some of what can be read, such as NaN, cannot be written.
            return value
    return "Too large to show here, or not JSON. CheckpointStore.export writes the file."


def describe(objects: Objects, manifest: Manifest) -> Checkpoint:
    """A checkpoint as callers see it."""
    try:
        skipped = from_json(objects.get(bytes.fromhex(manifest.skipped)), "The list of what was skipped")
    except CorruptError as error:
        skipped = {"": str(error)}
    workspace = Path(manifest.workspace) if manifest.workspace else None
    return Checkpoint(manifest.id, manifest.time, manifest.label, manifest.kind, workspace, skipped, manifest.pinned)
