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
from echo_storage.volume.folder import is_settled, row_of


class Protected(NamedTuple):
    hidden: set[str]  # Some may not exist yet, like a database's journal.
    git: list[str]


class _Listing(NamedTuple):
    path: bytes
    stamp: tuple[int, int] | None  # None if the folder was too new for a later change to be sure to show.
    subfolders: list[str]
    hidden: list[str]
    git: list[str]


class _Found(NamedTuple):
    listings: dict[str, _Listing]  # Of each folder, by key.
    protected: Protected


class _Survey:
    found: _Found | None = None  # It is replaced as a whole, so that threads can share it.


def find_protected(layout: Layout, mount: Mount, *, as_last_time: bool = False) -> Protected:
    """It costs one look at each folder, and lists those that have changed. `as_last_time` is a guess that saves it."""
    private = frozenset(key for key in private_keys(layout, mount.root) if (mount.root / parent_of(key)).is_dir())
    survey = _last_survey(mount.root, private)
    found = survey.found
    if found is None or not (as_last_time or _is_current(found.listings)):
        listings = _refreshed(found.listings if found else {}, mount.root, private)
        hidden = {key for listing in listings.values() for key in listing.hidden}
        git = sorted(key for listing in listings.values() for key in listing.git)
        found = _Found(listings, Protected({WORKSPACE_DATA, *private, *hidden}, git))
        survey.found = found
    return found.protected


@functools.lru_cache(maxsize=16)
def _last_survey(root: Path, private: frozenset[str]) -> _Survey:
    return _Survey()


def _is_current(listings: dict[str, _Listing]) -> bool:
    try:
        return all(_stamp(os.lstat(each.path)) == each.stamp for each in listings.values())
    except OSError:
        return False


def _refreshed(before: dict[str, _Listing], root: Path, private: frozenset[str]) -> dict[str, _Listing]:
    listings = {}
    pending = [""]
    while pending:
        key = pending.pop()
        path = os.fsencode(f"{root}/{key}")
        try:
            listing = before.get(key)
            if listing is None or listing.stamp != _stamp(os.lstat(path)):
                listing = _list(path, key)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            listing = _Listing(path, None, [], [], [])  # Nor can a command list it now. It is tried again each time.
        listings[key] = listing
        pending += [each for each in listing.subfolders if each not in private]
    return listings


def _list(path: bytes, key: str) -> _Listing:
    now = time.time_ns()
    status = os.lstat(path)
    listing = _Listing(path, _stamp(status) if is_settled(row_of("", status), now) else None, [], [], [])
    with os.scandir(os.fsdecode(path)) as entries:
        for entry in entries:
            name = disk_name(entry.name)
            if name == WORKSPACE_DATA:
                listing.hidden.append(join(key, entry.name))
            elif name in GIT and not entry.is_symlink():
                listing.git.append(join(key, entry.name))
            elif entry.is_dir(follow_symlinks=False):
                listing.subfolders.append(join(key, entry.name))
    return listing


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_ctime_ns
