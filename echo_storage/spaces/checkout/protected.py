"""Finding git's and the agent's own entries in a mount, at any depth, without listing it for each command."""

import functools
import os
import time
from pathlib import Path
from typing import NamedTuple

from echo_storage.layout import WORKSPACE_DATA, Layout
from echo_storage.layout.places import private_keys
from echo_storage.names import GIT, disk_name
from echo_storage.spaces.keys import parent_of
from echo_storage.spaces.mounts import Mount
from echo_storage.volume import join
from echo_storage.volume.folder import Row, is_settled, row_of


class Protected(NamedTuple):
    hidden: set[str]  # Some may not exist yet, like a database's journal.
    git: list[str]


class _Listing(NamedTuple):
    row: Row | None  # None if the folder was too new for a later change to be sure to show.
    subfolders: list[str]
    hidden: list[str]
    git: list[str]


def find_protected(layout: Layout, mount: Mount) -> Protected:
    """It costs one look at each folder. Only those that have changed since the last call are listed."""
    private = {key for key in private_keys(layout, mount.root) if (mount.root / parent_of(key)).is_dir()}
    found = Protected({WORKSPACE_DATA, *private}, [])
    remembered = _listings(mount.root)
    now = time.time_ns()
    pending = [""]
    while pending:
        key = pending.pop()
        path = f"{mount.root}/{key}"
        try:
            row = row_of("", os.lstat(path))
            listing = remembered.get(key)
            if listing is None or listing.row != row:
                listing = _list(path, key, row if is_settled(row, now) else None)
                remembered[key] = listing
        except (FileNotFoundError, NotADirectoryError, PermissionError):  # Nor can a command enter it.
            continue
        found.hidden.update(listing.hidden)
        found.git.extend(listing.git)
        pending += [each for each in listing.subfolders if each not in private]
    return found


@functools.lru_cache(maxsize=16)
def _listings(root: Path) -> dict[str, _Listing]:
    return {}


def _list(path: str, key: str, row: Row | None) -> _Listing:
    listing = _Listing(row, [], [], [])
    with os.scandir(path) as entries:
        for entry in entries:
            name = disk_name(entry.name)
            if name == WORKSPACE_DATA:
                listing.hidden.append(join(key, entry.name))
            elif name in GIT and not entry.is_symlink():
                listing.git.append(join(key, entry.name))
            elif entry.is_dir(follow_symlinks=False):
                listing.subfolders.append(join(key, entry.name))
    return listing
