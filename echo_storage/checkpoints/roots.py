"""What is being checkpointed: a workspace, and the files beside it that belong to the agent."""

import os
from pathlib import Path
from typing import NamedTuple

from echo_storage.checkpoints.trees import is_protected
from echo_storage.errors import ConfigError
from echo_storage.layout import Layout, home_volume, host_volume, workspace_volume
from echo_storage.layout.places import private_keys
from echo_storage.names import digest
from echo_storage.volume import LocalVolume
from echo_storage.volume.real_names import keys_below, real_path, recorded_paths

# The names of the extras in their tree.
DATABASE = "database"
LONG_TERM = "long_term"
WORKSPACE_MEMORY = "workspace"


class Extra(NamedTuple):
    """Where one of the agent's own files is."""

    volume: LocalVolume
    key: str


class WorkspaceFiles(NamedTuple):
    volume: LocalVolume
    private_keys: list[str]  # What in the workspace belongs to the home.

    def protects(self, key: str) -> bool:
        """Whether a key is git's or the agent's, under whatever name the disk finds it."""
        real = self.volume.real_key(key)
        is_private = any(f"{real}/".startswith(f"{private}/") for private in self.private_keys)
        return is_private or any(map(is_protected, real.split("/")))


class ScanRoots:
    """Where a scan starts, and where a restore writes.

    Attributes:
        config: The `checkpoint` settings.
        workspace: The workspace's real path, as manifests record it. None if the layout has no workspace.
        key: The name of this workspace's stat cache and restore record.
        restore_keys: That, and any other under which release 0.1 may have recorded a restore.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.config = layout.config.checkpoint
        paths = recorded_paths(layout.workspace) if layout.workspace else []
        self.workspace = paths[0] if paths else None
        self.key = workspace_key(self.workspace)
        self.restore_keys = [self.key, *map(workspace_key, paths[1:])]

    def files(self) -> WorkspaceFiles | None:
        """None if there is no workspace. One that is no project's folder is refused."""
        if not self.workspace:
            return None
        root = Path(self.workspace)
        if root == root.parent or "" in keys_below(root, [Path.home(), self._layout.home]):
            raise ConfigError("A checkpoint's workspace must be a project's folder, not the root or a home folder.")
        return WorkspaceFiles(host_volume(self._layout, root, ""), private_keys(self._layout, root))

    def extras(self) -> dict[str, Extra]:
        layout = self._layout
        found = {
            DATABASE: self._in_home(real_path(layout.database_file)),
            LONG_TERM: self._in_home(layout.long_term_memory_file),
        }
        if layout.workspace_memory_file and layout.workspace_data_dir:
            key = layout.workspace_memory_file.relative_to(layout.workspace_data_dir).as_posix()
            found[WORKSPACE_MEMORY] = Extra(workspace_volume(layout), key)
        return found

    def _in_home(self, file: Path) -> Extra:
        return Extra(home_volume(self._layout, file.parent, "<home>"), file.name)


def workspace_key(workspace: str | None) -> str:
    return digest(workspace or "")


def is_missing(workspace: str | None) -> bool:
    """Whether a workspace is not there: deleted, or on a disk that is not mounted. In doubt, it is there."""
    if workspace is None:
        return False
    try:
        os.stat(workspace)
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
