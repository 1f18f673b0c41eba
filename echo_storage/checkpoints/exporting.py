"""Writing a checkpoint out as ordinary files that need nothing of ours to read."""

import functools
import math

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.applying import Applier, Outcome
from echo_storage.checkpoints.catalog import MANIFEST, MEMORY, SCHEMA, STATE, Manifest
from echo_storage.checkpoints.create import memory_snapshot
from echo_storage.checkpoints.dumping import dump
from echo_storage.checkpoints.plan import entry
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.roots import DATABASE, LONG_TERM, WORKSPACE_MEMORY
from echo_storage.checkpoints.trees import Item
from echo_storage.checkpoints.verifying import check_checkpoint
from echo_storage.errors import AccessDeniedError, ConflictError
from echo_storage.progress import progress_bar
from echo_storage.records import to_json
from echo_storage.volume import LocalVolume

_EXTRAS = {LONG_TERM: "long_term.json", WORKSPACE_MEMORY: "workspace_memory.json", DATABASE: "database.db"}


def export(repository: Repository, manifest: Manifest, folder: LocalVolume, *, progress: bool) -> None:
    if folder.list():
        raise ConflictError(f"{folder.label} is not empty. Export into a new folder.")
    state = repository.catalog.state(manifest)
    check_checkpoint(repository, manifest, extras=True)
    load, outcome = functools.partial(trees.load_differences, repository.objects), Outcome()
    extras = trees.load_tree(repository.objects, manifest.extras)
    items = {"files": Item("folder", 0o700, 0, manifest.files)} | {
        key: extras.get(name) for name, key in _EXTRAS.items()
    }
    steps = [step for key, item in items.items() for step in entry(load, key, None, item)]
    with progress_bar(progress, "Export", "files", len(steps)) as advance:
        Applier(repository, folder, lambda key, item: None).run(steps, outcome, advance)
    for path, reason in outcome.kept.items():
        raise AccessDeniedError(f"{path} could not be written, so the export is incomplete: {reason}")
    if (database := extras.get(DATABASE)) and database.kind == "database":
        with repository.databases.opened(database) as image:
            folder.put(SCHEMA, (part.encode(errors="surrogateescape") for part in dump(image)))
    else:
        folder.put(SCHEMA, b"-- This checkpoint holds no main database.\n")
    folder.put(STATE, to_json(state, "The state"))
    folder.put(MEMORY, memory_snapshot(repository.objects, extras, math.inf))
    folder.put(MANIFEST, manifest.encode())  # Last, so that it marks a whole export.
