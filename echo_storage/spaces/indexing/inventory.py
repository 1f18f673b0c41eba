"""The files that a search of a folder looks at, each with a version that differs whenever its content may."""

import math
import stat
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import attrs

from echo_storage.errors import StorageError
from echo_storage.names import disk_name
from echo_storage.spaces.indexing.folder import index_path
from echo_storage.spaces.indexing.recent import Recent
from echo_storage.spaces.keys import folders_above, is_within, name_of, parent_of
from echo_storage.spaces.mounts import Mount
from echo_storage.spaces.sets.draft_volume import DraftVolume
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import is_file
from echo_storage.text.ignore import IGNORE_FILE
from echo_storage.text.search import OutOfTime
from echo_storage.volume import LocalVolume, Node, join
from echo_storage.volume.base import RESERVED
from echo_storage.volume.folder import is_settled
from echo_storage.volume.nodes import LocalNode
from echo_storage.walking import (
    Baseline,
    FolderRules,
    FolderStamp,
    Listing,
    QuietFolders,
    Seen,
    walk_changes,
    walk_files,
    watcher_of,
)

Version = tuple[str | int | float, ...]
Versions = Mapping[str, Version | None]  # By name. None where there is no telling, and for what is no plain file.


@attrs.frozen(eq=False)
class Inventory:
    """On a local disk, what has not changed is the very object that it was in the last inventory.

    Attributes:
        folders: The files directly in each folder, by its key.
        is_complete: Every folder could be listed.
    """

    folders: Mapping[str, Versions]
    is_complete: bool

    def count(self, *, before: str | None = None) -> int:
        """How many files there are, or how many of them a walk meets before a key."""
        if before is None:
            return sum(map(len, self.folders.values()))
        return sum(join(folder, name) < before for folder, names in self.folders.items() for name in names)


class _LastWalk(NamedTuple):
    inventory: Inventory
    subfolders: Mapping[str, list[str]]
    stamps: Mapping[str, FolderStamp]
    seen: Mapping[str, Seen]


last_walks = Recent[_LastWalk](16)


def inventory_of(space: Space, top: str = "", *, until: float = math.inf) -> Inventory:
    """Everything below the folder `top`, as it is now. Raises `OutOfTime`."""
    if space.mount and space.mount.protects(top):
        return Inventory({}, is_complete=True)
    if isinstance(space.files, LocalVolume):
        return _LocalWalk(space, space.files, top, until).run()
    if isinstance(space.files, DraftVolume) and disk_below(space):
        return _drafted(space, space.files, top, until) or _from_nodes(space, top, until)
    return _from_nodes(space, top, until)


def disk_below(space: Space) -> LocalVolume | None:
    """The space's live files, below any drafts, if they are on a local disk."""
    volume = space.files
    while isinstance(volume, DraftVolume):
        volume = volume.lower
    return volume if isinstance(volume, LocalVolume) else None


def searched_files(
    space: Space,
    top: str,
    *,
    until: float = math.inf,
    on_error: Callable[[str, StorageError], object] = lambda key, error: None,
    enters: Callable[[str], bool] = lambda key: True,
) -> Iterator[Node]:
    """The files of an inventory, each while it can be read. `enters` chooses subfolders. Raises `OutOfTime`."""
    mount = space.mount
    if mount and mount.protects(top):
        return iter(())

    def select(folder: str, nodes: list[Node]) -> list[Node]:
        if time.monotonic() > until:
            raise OutOfTime
        nodes = [node for node in nodes if node.kind != "folder" or enters(node.key)]
        return unprotected(mount, nodes) if mount else nodes

    return walk_files(space.files, top, search_rules(mount), select=select, on_error=on_error)


def version_of(node: Node) -> Version | None:
    """As in an inventory. Ask before reading the file."""
    if node.kind != "file":
        return None
    if node.etag:
        entry = node.stat()
        return node.etag, entry.size, entry.modified
    if not isinstance(node, LocalNode):  # A draft's own file.
        return None
    now = time.time_ns()
    try:
        row = node.folder.row(node.name)
    except OSError:
        return None
    return row if row and is_settled(row, now) else None


def search_rules(mount: Mount | None) -> FolderRules | None:
    """Only mounts have ignore rules."""
    return FolderRules.at_root(mount.root, all_of_git=True) if mount else None


def unprotected(mount: Mount, nodes: list[Node]) -> list[Node]:
    suspects = mount.suspects  # A look at the name clears nearly every entry, at a fraction of the cost.
    return [node for node in nodes if disk_name(node.name) not in suspects or not mount.protects(node.key)]


class _LocalWalk:
    def __init__(self, space: Space, volume: LocalVolume, top: str, until: float) -> None:
        self._space = space
        self._volume = volume
        self._top = top
        self._until = until
        self._started_ns = time.time_ns()
        self._folder = index_path(space)
        # What is protected in a mount depends on the layout.
        self._detail = (top, space.layout.database_file, space.layout.cache_dir, space.layout.config_file)
        self._last = last_walks.get(self._folder, self._detail) or _LastWalk(Inventory({}, False), {}, {}, {})
        watcher = watcher_of(space.layout.home)
        self._quiet = QuietFolders(watcher, volume, self._last.seen) if watcher else None
        self._baseline = Baseline(self._last.stamps, quiet=self._quiet)
        self._files: dict[str, Versions] = {}
        self._subfolders: dict[str, list[str]] = {}
        self._has_changed = False
        self._is_complete = True

    def run(self) -> Inventory:
        rules = search_rules(self._space.mount)
        walk_changes(self._volume, rules, self._baseline, self, start=self._top, on_error=self._note_failure)
        last = self._last
        inventory = last.inventory
        if self._top in self._baseline.passed_over:
            return inventory
        files = self._baseline.completed(self._files, inventory.folders)
        if self._has_changed or len(files) != len(inventory.folders) or self._is_complete != inventory.is_complete:
            inventory = Inventory(files, self._is_complete)
        subfolders = self._baseline.completed(self._subfolders, last.subfolders)
        seen = self._quiet.seen() if self._quiet else {}
        last_walks.put(self._folder, self._detail, _LastWalk(inventory, subfolders, self._baseline.stamps(), seen))
        return inventory

    def enter(self, listing: Listing) -> Collection[str]:
        if time.monotonic() > self._until:
            raise OutOfTime
        key = listing.key
        before = self._last.inventory.folders.get(key)
        if listing.is_unchanged and before is not None:
            self._files[key] = before
            self._subfolders[key] = self._last.subfolders[key]
            self._baseline.remember(listing)
            return self._subfolders[key]

        files: dict[str, Version | None] = {}
        subfolders = []
        too_new = []
        for row in listing.rows:
            name, mode, _size, _mtime_ns, _ctime_ns, _inode = row
            if name in listing.ignored or name.startswith(RESERVED) or self._is_protected(listing, name):
                continue
            if stat.S_ISDIR(mode):
                subfolders.append(name)
            elif not is_settled(row, self._started_ns):
                files[name] = None
                too_new.append(name)
            else:
                files[name] = row if stat.S_ISREG(mode) else None
        self._baseline.remember(listing, look_again=too_new)
        self._subfolders[key] = subfolders
        if before is not None and files == before and not too_new:
            self._files[key] = before
        else:
            self._files[key] = files
            self._has_changed = True
        return subfolders

    def leave(self, listing: Listing) -> None:
        """All is done on the way in."""

    def _is_protected(self, listing: Listing, name: str) -> bool:
        mount = self._space.mount
        return mount is not None and disk_name(name) in mount.suspects and mount.protects(listing.prefix + name)

    def _note_failure(self, key: str, error: StorageError) -> None:
        self._is_complete = False


def _drafted(space: Space, draft: DraftVolume, top: str, until: float) -> Inventory | None:
    """The inventory of what lies below a draft, with the draft's changes put in. None if it says too little."""
    changes = draft.changed()
    has_own_rules = any(disk_name(name_of(key)) == IGNORE_FILE for key in changes)
    live_top = draft.lower.stat(top)
    if has_own_rules or live_top is None or live_top.kind != "folder":
        return None
    below = inventory_of(attrs.evolve(space, files=draft.lower), top, until=until)
    if not below.is_complete:
        return None

    # An edit of a file that is searched changes only its version. For any other change, the draft is asked.
    folders = dict(below.folders)
    in_doubt: set[str] = set()
    for key, state in changes.items():
        files = folders.get(parent_of(key), {})
        if is_file(state) and name_of(key) in files:
            folders[parent_of(key)] = {**files, name_of(key): None}
        elif is_within(key, top) or is_within(top, key):
            in_doubt.update((key, *folders_above(key)))
    if not in_doubt:
        return Inventory(folders, is_complete=True)

    passed_over: set[str] = set()

    def enters(folder: str) -> bool:
        if folder not in in_doubt:
            passed_over.add(folder)
        return folder in in_doubt

    walked = _from_nodes(space, top, until, enters)
    kept = {key: files for key, files in folders.items() if not passed_over.isdisjoint((key, *folders_above(key)))}
    return Inventory({**kept, **walked.folders}, walked.is_complete)


def _from_nodes(space: Space, top: str, until: float, enters: Callable[[str], bool] = lambda key: True) -> Inventory:
    folders: dict[str, dict[str, Version | None]] = {}
    failures = []
    for node in searched_files(
        space, top, until=until, on_error=lambda key, error: failures.append(key), enters=enters
    ):
        folders.setdefault(node.key.rpartition("/")[0], {})[node.name] = version_of(node)
    return Inventory(folders, is_complete=not failures)
