"""What is being checkpointed: a workspace, and the files beside it that belong to the agent."""

import os
from pathlib import Path
from typing import NamedTuple

from echo_storage.errors import ConfigError
from echo_storage.layout import Layout, home_volume, host_volume, workspace_volume
from echo_storage.layout.places import private_keys
from echo_storage.names import digest
from echo_storage.volume import LocalVolume

DATABASE, LONG_TERM, WORKSPACE_MEMORY = "database", "long_term", "workspace"


class Extra(NamedTuple):
    volume: LocalVolume
    key: str


class ScanRoots:
    def __init__(self, layout: Layout) -> None:
        self._layout, self.config = layout, layout.config.checkpoint
        self.workspace = os.path.realpath(layout.workspace) if layout.workspace else None
        self.key = digest(self.workspace or "")

    def files(self) -> tuple[LocalVolume, list[str]] | None:
        """The workspace's volume, and the keys in it that are the home's."""
        if not self.workspace:
            return None
        root = Path(self.workspace)
        if root in (root.parent, Path.home().resolve(), self._layout.home.resolve()):
            raise ConfigError("A checkpoint's workspace must be a project's folder, not the root or a home folder.")
        return host_volume(self._layout, root, ""), private_keys(self._layout, root)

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
