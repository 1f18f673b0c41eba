"""The rules of a mounted host folder: what is hidden, what is protected, and what searches leave out."""

import os
from pathlib import Path

from echo_storage.errors import AccessDeniedError, ConfigError
from echo_storage.layout import WORKSPACE_DATA, Layout
from echo_storage.layout.places import private_keys
from echo_storage.names import GIT, disk_name
from echo_storage.volume import Node, Volume


class Mount:
    def __init__(self, layout: Layout, directory: str | os.PathLike[str], name: str) -> None:
        if not isinstance(directory, str | os.PathLike) or not os.path.isdir(given := os.path.expanduser(directory)):
            raise ConfigError(f"The directory of the space {name} is not an existing folder.")
        self.root = Path(os.path.realpath(given))
        if WORKSPACE_DATA in self.root.parts or self.root.is_relative_to(layout.home.resolve()):
            raise ConfigError(f"The directory of the space {name} is inside the agent's own data. Mount another.")
        self.host_paths = [
            [part for part in path.as_posix().split("/") if part] for path in {Path(os.path.abspath(given)), self.root}
        ]
        self._private = [[disk_name(part) for part in key.split("/")] for key in private_keys(layout, self.root)]
        self.suspects = {WORKSPACE_DATA, *GIT, *(parts[-1] for parts in self._private)}

    def hides(self, key: str) -> bool:
        parts = [disk_name(part) for part in key.split("/")]
        return WORKSPACE_DATA in parts or any(parts[: len(private)] == private for private in self._private)

    def protects(self, key: str) -> bool:
        return self.hides(key) or any(disk_name(part) in GIT for part in key.split("/"))

    def check_writable(self, volume: Volume, key: str) -> None:
        if self.protects(key):
            raise AccessDeniedError(f"{volume.show(key)} is reserved for git or the agent. Choose another path.")

    def check_tree(self, volume: Volume, key: str) -> None:
        """A folder may be moved or deleted only if nothing in it is protected."""
        if any(
            self.protects(node.key)
            for node in volume.walk(key, select=lambda _, nodes: self._suspects_or_folders(nodes))
        ):
            raise AccessDeniedError(f"{volume.show(key)} holds a git repository or the agent's own data, so it stays.")

    def _suspects_or_folders(self, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node.kind == "folder" or disk_name(node.name) in self.suspects]
