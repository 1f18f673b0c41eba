"""Listing a folder that a program has written in."""

import os
import stat
from collections.abc import Callable, Iterator

from echo_storage.errors import StorageError
from echo_storage.spaces.paths import MAX_DEPTH
from echo_storage.volume import LocalVolume, Node, join
from echo_storage.volume.folder import Folder
from echo_storage.volume.nodes import LocalNode
from echo_storage.walking import Status


def scan(volume: LocalVolume, on_error: Callable[[str, StorageError], object], *, unlock: bool) -> dict[str, Status]:
    """Every entry by key, each folder before what is in it. `unlock` first makes them readable for their owner."""
    found: dict[str, Status] = {}

    def visit(folder: Folder, key: str) -> Iterator[Node]:
        subfolders = []
        for row in folder.rows():
            status = Status(*row)
            inner = join(key, status.name)
            found[inner] = status
            if unlock:
                _unlock(folder, status)
            if status.is_folder and inner.count("/") <= MAX_DEPTH:  # A deeper one is refused as a whole.
                subfolders.append(LocalNode(volume, folder, inner, status.name, "folder"))
        return iter(subfolders)

    for _ in volume.descend("", visit, on_error):
        pass
    return found


def _unlock(folder: Folder, status: Status) -> None:
    needed = stat.S_IRUSR | stat.S_IXUSR if status.is_folder else stat.S_IRUSR
    if (status.is_file or status.is_folder) and status.mode & needed != needed:
        os.chmod(folder.path(status.name), stat.S_IMODE(status.mode) | needed, dir_fd=folder.fd)
