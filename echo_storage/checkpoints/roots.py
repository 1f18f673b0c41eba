"""What is being checkpointed: a workspace, and the files beside it that belong to the agent."""

import os
from pathlib import Path
from typing import NamedTuple

from echo_storage.errors import ConfigError
from echo_storage.layout import Layout, home_volume, host_volume, workspace_volume
from echo_storage.layout.places import private_keys
from echo_storage.names import digest
from echo_storage.volume import LocalVolume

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


class ScanRoots:
    """Where a scan starts, and where a restore writes.

    Attributes:
        config: The `checkpoint` settings.
        workspace: The workspace's real path, as manifests record it. None if the layout has no workspace.
        key: The name of this workspace's stat cache and restore record.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.config = layout.config.checkpoint
        self.workspace = os.path.realpath(layout.workspace) if layout.workspace else None
        self.key = workspace_key(self.workspace)

    def files(self) -> WorkspaceFiles | None:
        """None if there is no workspace. One that is no project's folder is refused."""
        if not self.workspace:
            return None
        root = Path(self.workspace)
        if root in (root.parent, Path.home().resolve(), self._layout.home.resolve()):
            raise ConfigError("A checkpoint's workspace must be a project's folder, not the root or a home folder.")
        return WorkspaceFiles(host_volume(self._layout, root, ""), private_keys(self._layout, root))

    def extras(self) -> dict[str, Extra]:
        layout = self._layout
        found = {
            DATABASE: self._in_home(layout.database_file.resolve()),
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
