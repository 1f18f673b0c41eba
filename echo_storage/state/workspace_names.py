"""The name under which the home keeps what is derived from one workspace."""

from pathlib import Path

from echo_storage.names import digest
from echo_storage.volume import LocalVolume
from echo_storage.volume.real_names import recorded_paths


def workspace_name(workspace: Path, kept: LocalVolume) -> str:
    """One name for every spelling of the workspace, unless `kept` has only the one that release 0.1 gave it."""
    names = [digest(path) for path in recorded_paths(workspace)]
    if len(names) == 1:
        return names[0]
    in_use = {entry.key.partition(".")[0] for entry in kept.list()}
    return next((name for name in names if name in in_use), names[0])
