"""Giving a renamed workspace what was kept under its old path. Every step can be taken again."""

import os
from pathlib import Path

import attrs

from echo_storage.checkpoints.catalog import Manifest
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.roots import ScanRoots, workspace_key
from echo_storage.errors import ConfigError, ConflictError, NotFoundError
from echo_storage.layout import WORKSPACE_DATA, Layout
from echo_storage.layout.mount_history import move_mount_histories
from echo_storage.progress import Advance
from echo_storage.volume.real_names import as_listed, is_same


def old_real_paths(roots: ScanRoots, old: Path) -> set[str]:
    """What the real path of `old` may have been. A link to the new place may have been left at it, or above it."""
    if roots.files() is None or roots.workspace is None:
        raise ConfigError("This layout has no workspace. Give Layout(workspace=...) the project's new folder.")
    if not os.path.isdir(roots.workspace):
        raise NotFoundError(f"The workspace {roots.workspace} is not a folder. Rename the project first.")
    real = os.path.realpath(old)
    if not is_same(real, roots.workspace) and _holds_a_project(real):
        raise ConflictError(f"There is still a project at {old}, and its checkpoints stay. Move or delete it first.")
    paths = {str(old), str(Path(os.path.realpath(old.parent), old.name)), real}
    return {*paths, *map(as_listed, paths)} - {roots.workspace}


def _holds_a_project(path: str) -> bool:
    """An agent that was still running may have made its data folder there again."""
    try:
        return any(name != WORKSPACE_DATA for name in os.listdir(path))
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)


def adopt(
    layout: Layout, repository: Repository, roots: ScanRoots, old_paths: set[str], advance: Advance
) -> list[Manifest]:
    """Returns the manifests that have changed hands."""
    assert roots.workspace
    move_mount_histories(layout, [Path(path) for path in old_paths], Path(roots.workspace), advance)
    adopted = [
        attrs.evolve(manifest, workspace=roots.workspace)
        for manifest in repository.catalog.listing().manifests
        if manifest.workspace in old_paths
    ]
    for manifest in adopted:
        repository.catalog.amend(manifest)
        advance(1)
    for old_key in map(workspace_key, old_paths):
        restore = repository.unfinished_restore(old_key)
        if restore and not repository.unfinished_restore(roots.key):
            repository.begin_restore(roots.key, restore)
        repository.end_restore(old_key)
        repository.caches.erase(old_key)
    return adopted
