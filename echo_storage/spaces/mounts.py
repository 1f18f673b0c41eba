"""The rules of a mounted host folder: what is hidden, what is protected, and what searches leave out."""

import os
from pathlib import Path

from echo_storage import import_path
from echo_storage.errors import AccessDeniedError, ConfigError
from echo_storage.layout import WORKSPACE_DATA, Layout
from echo_storage.layout.places import private_keys
from echo_storage.names import GIT, disk_name
from echo_storage.spaces.mounted_code import mounted_code, parts_of
from echo_storage.volume import Node, Volume
from echo_storage.volume.real_names import is_inside, is_same, recorded_paths


class Mount:
    """A host folder that serves as a space. `writable` says whether a model may change it.

    `hides` and `protects` take keys as a listing or `Volume.real_key` gives them, since a short name passes any rule.
    """

    def __init__(self, layout: Layout, directory: str | os.PathLike[str], name: str, *, writable: bool = True) -> None:
        if not isinstance(directory, str | os.PathLike) or not os.path.isdir(os.path.expanduser(directory)):
            raise ConfigError(f"The directory of the space {name} is not an existing folder.")
        given = os.path.expanduser(directory)
        self.root, *self.former_roots = map(Path, recorded_paths(given))
        if _is_in_workspace_data(self.root) or is_inside(self.root, layout.home):
            raise ConfigError(f"The directory of the space {name} is inside the agent's own data. Mount another.")
        # The ways in which the host spells the root, each as a list of names.
        self.host_paths = [
            [part for part in path.as_posix().split("/") if part] for path in {Path(os.path.abspath(given)), self.root}
        ]
        self._private = [parts_of(key) for key in private_keys(layout, self.root)]
        # A walk needs to ask `protects` only about entries with one of these names.
        self.suspects = {WORKSPACE_DATA, *GIT, *(parts[-1] for parts in self._private)}
        if writable:
            import_path.writable_mounts.add(str(self.root))
            mounted_code(self.root)  # So that the host is warned now, and not at the first write.

    def hides(self, key: str) -> bool:
        """Whether this is the agent's own data, which reads as if it were not there."""
        parts = parts_of(key)
        return WORKSPACE_DATA in parts or any(parts[: len(private)] == private for private in self._private)

    def protects(self, key: str) -> bool:
        """Whether this is the agent's or git's, and so is neither searched nor changed."""
        return self.hides(key) or any(part in GIT for part in parts_of(key))

    def check_writable(self, volume: Volume, key: str) -> None:
        real_key = volume.real_key(key)  # Keys also come from archives, checkouts and the logs of change sets.
        if self.protects(real_key):
            raise AccessDeniedError(f"{volume.show(key)} is reserved for git or the agent. Choose another path.")
        code = mounted_code(self.root)
        parts = parts_of(real_key)
        if code.would_run(parts) or (code.leads_to_code(parts) and not _is_folder(volume, key)):
            raise AccessDeniedError(
                f"{volume.show(key)} is reserved: the agent's own Python loads code from there. Choose another path."
            )

    def check_tree(self, volume: Volume, key: str) -> None:
        """A folder may be moved or deleted only if nothing in it is protected."""
        if mounted_code(self.root).holds_installed(parts_of(key)):
            raise AccessDeniedError(f"{volume.show(key)} holds the Python that the agent runs on, so it stays.")
        if any(self.protects(node.key) for node in volume.walk(key, select=self._suspects_and_folders)):
            raise AccessDeniedError(f"{volume.show(key)} holds a git repository or the agent's own data, so it stays.")

    def _suspects_and_folders(self, folder: str, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node.kind == "folder" or disk_name(node.name) in self.suspects]


def _is_in_workspace_data(root: Path) -> bool:
    suspects = (folder for folder in (root, *root.parents) if disk_name(folder.name) == WORKSPACE_DATA)
    return any(is_same(folder, folder.with_name(WORKSPACE_DATA)) for folder in suspects)


def _is_folder(volume: Volume, key: str) -> bool:
    entry = volume.stat(key)
    return entry is not None and entry.kind == "folder"
