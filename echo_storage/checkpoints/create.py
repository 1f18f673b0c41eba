"""Turning a scan into a checkpoint. Data is written before what points at it."""

import contextlib
import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

from echo_storage.checkpoints import statcache, trees
from echo_storage.checkpoints.catalog import MEMORY, SCHEMA, STATE, VERSION, Kind, Manifest, next_id
from echo_storage.checkpoints.objects import Objects
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.results import Checkpoint
from echo_storage.checkpoints.roots import DATABASE, LONG_TERM, WORKSPACE_MEMORY, ScanRoots
from echo_storage.checkpoints.scan import Scan
from echo_storage.errors import CorruptError, InvalidArgumentError
from echo_storage.records import from_json, to_json

_READABLE_MEMORY_BYTES = 1 << 16  # The packs hold the exact bytes. The snapshot's copy is for people.
_MANIFEST_BYTES = 600


def record(repository: Repository, roots: ScanRoots, scan: Scan, *, kind: Kind, label: str, state: bytes) -> Manifest:
    objects, now = repository.objects, datetime.now(UTC)
    extras = trees.load_tree(objects, scan.extras)
    if DATABASE in extras and extras[DATABASE].kind == "database":
        header = "-- The schema only. The rows are in ../store/packs; CheckpointStore.export writes a full dump.\n"
    else:
        header = "-- This checkpoint holds no main database.\n"
    files = {
        STATE: state,
        MEMORY: memory_snapshot(objects, extras, _READABLE_MEMORY_BYTES),
        SCHEMA: (header + scan.schema).encode(errors="surrogateescape"),
    }
    manifest = Manifest(
        id=next_id([*repository.catalog.ids()[:1], repository.ledger["retired"]], now),
        created=now.isoformat(),
        label=label,
        kind=kind,
        workspace=roots.workspace,
        files=scan.files,
        extras=scan.extras,
        skipped=objects.put(json.dumps(scan.skipped, sort_keys=True).encode()).hex(),
        state_sha256=hashlib.sha256(state).hexdigest(),
        own_bytes=sum(map(len, files.values())) + _MANIFEST_BYTES + 4 * len(label) + len(roots.workspace or ""),
    )
    objects.commit()
    repository.catalog.add(manifest, files)
    statcache.save(repository, roots.key, manifest.id, scan.cache)
    return manifest


def memory_snapshot(objects: Objects, extras: trees.Tree, max_bytes: float) -> bytes:
    snapshot: dict[str, object] = {"version": VERSION}
    for name in (LONG_TERM, WORKSPACE_MEMORY):
        item = extras.get(name)
        snapshot[name] = item and "Too large to show here, or not JSON. CheckpointStore.export writes the file."
        if item and item.has_content and item.size <= max_bytes:
            with contextlib.suppress(CorruptError, InvalidArgumentError):
                to_json(value := from_json(b"".join(trees.content(objects, item)), name), name)
                snapshot[name] = value
    return to_json(snapshot, "The memories")


def describe(objects: Objects, manifest: Manifest) -> Checkpoint:
    try:
        skipped = from_json(objects.get(bytes.fromhex(manifest.skipped)), "The list of what was skipped")
    except CorruptError as error:
        skipped = {"": str(error)}
    workspace = Path(manifest.workspace) if manifest.workspace else None
    return Checkpoint(manifest.id, manifest.time, manifest.label, manifest.kind, workspace, skipped)
