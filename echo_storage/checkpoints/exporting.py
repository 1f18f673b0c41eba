"""Writing a checkpoint out as ordinary files that need nothing of ours to read."""

import math

from echo_storage.checkpoints import paths, trees
from echo_storage.checkpoints.applying import Applier, Outcome
from echo_storage.checkpoints.catalog import Manifest
from echo_storage.checkpoints.create import NO_DATABASE, memory_snapshot
from echo_storage.checkpoints.dumping import dump
from echo_storage.checkpoints.plan import Planner
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.roots import DATABASE, LONG_TERM, WORKSPACE_MEMORY
from echo_storage.checkpoints.trees import Item, Tree
from echo_storage.checkpoints.verifying import check_checkpoint
from echo_storage.errors import AccessDeniedError, ConflictError
from echo_storage.progress import progress_bar
from echo_storage.records import to_json
from echo_storage.volume import LocalVolume

_FILES_FOLDER = "files"
_EXTRA_FILES = {LONG_TERM: "long_term.json", WORKSPACE_MEMORY: "workspace_memory.json", DATABASE: "database.db"}


def export(repository: Repository, manifest: Manifest, folder: LocalVolume, *, progress: bool) -> None:
    if folder.list():
        raise ConflictError(f"{folder.label} is not empty. Export into a new folder.")
    state = repository.catalog.state(manifest)
    check_checkpoint(repository, manifest, extras=True)
    extras = trees.load_tree(repository.objects, manifest.extras)
    _write_files(repository, manifest, extras, folder, progress=progress)
    _write_dump(repository, extras.get(DATABASE), folder)
    folder.put(paths.STATE, to_json(state, "The state"))
    folder.put(paths.MEMORY_SNAPSHOT, memory_snapshot(repository.objects, extras, math.inf))
    folder.put(paths.MANIFEST, manifest.encode())  # Last, so that it marks a whole export.


def _write_files(
    repository: Repository, manifest: Manifest, extras: Tree, folder: LocalVolume, *, progress: bool
) -> None:
    """This is a restore into an empty folder."""
    planner = Planner(repository.objects)
    steps = list(planner.for_item(_FILES_FOLDER, None, Item("folder", 0o700, 0, manifest.files)))
    for name, key in _EXTRA_FILES.items():
        steps += planner.for_item(key, None, extras.get(name))
    outcome = Outcome()
    with progress_bar(progress, "Export", "files", len(steps)) as advance:
        Applier(repository, folder, save_database=lambda key, item: None).run(steps, outcome, advance)
    if outcome.kept:
        path, reason = next(iter(outcome.kept.items()))
        raise AccessDeniedError(f"{path} could not be written, so the export is incomplete: {reason}")


def _write_dump(repository: Repository, database: Item | None, folder: LocalVolume) -> None:
    if database is None or database.kind != "database":
        folder.put(paths.DATABASE_SNAPSHOT, NO_DATABASE.encode())
        return
    with repository.databases.opened(database) as image:
        folder.put(paths.DATABASE_SNAPSHOT, (sql.encode(errors="surrogateescape") for sql in dump(image)))
