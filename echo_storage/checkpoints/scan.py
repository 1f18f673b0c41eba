"""Reading a workspace into trees, opening only what changed since the last scan.

`walking` goes through the folders, and says of each what is ignored and what has changed. This module decides
what else is left out, and builds each folder's tree once those of its subfolders are known. `capture` stores the
files, and `statcache` keeps what the next scan needs.
"""

import math
import stat
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from echo_storage.checkpoints import statcache, trees
from echo_storage.checkpoints.capture import UNREADABLE, Capture, is_side_file, too_large
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.roots import DATABASE, ScanRoots
from echo_storage.checkpoints.statcache import CachedFolder, StatCache, Watched
from echo_storage.checkpoints.trees import Item, Tree, skipped
from echo_storage.errors import AccessDeniedError, NotFoundError
from echo_storage.names import digest
from echo_storage.progress import Advance, unseen
from echo_storage.text.ignore import IgnoreRules
from echo_storage.units import HOUR, MB, limit
from echo_storage.volume import LocalVolume
from echo_storage.volume.commit import is_temporary
from echo_storage.volume.descriptors import SIDE_FILES
from echo_storage.volume.failures import Translated
from echo_storage.volume.nodes import LocalNode
from echo_storage.walking import Baseline, FolderRules, Listing, QuietFolders, Status, walk_changes, watcher_of

# Why something is left out. Each follows its path in a sentence.
PROTECTED = "belongs to git or to the agent"
BESIDE_SKIPPED = "belongs to a database that is left out"
NOT_TAKEN = "was not asked for"
_IN_DATABASE = "is taken as a part of its database"


class Scan(NamedTuple):
    files: str  # The tree of the workspace.
    extras: str  # The tree of the agent's main database and memories.
    skipped: dict[str, str]  # Why, by path.
    schema: str  # That of the main database.
    cache: StatCache
    temporary: list[str]  # What interrupted writes have left in the workspace.


class Scanner:
    """One scan. With a `budget`, it stops once the plain files have added that many bytes.

    With `trust_watcher`, it passes over the folders that a watcher vouches for, if there is one. Some writes escape
    a watcher, so even then one scan in each `interval_hours` walks them all.
    """

    def __init__(
        self,
        repository: Repository,
        roots: ScanRoots,
        *,
        advance: Advance = unseen,
        budget: float = math.inf,
        trust_watcher: bool = False,
    ) -> None:
        self._objects = repository.objects
        self._roots = roots
        self._advance = advance
        self._started = time.monotonic()
        self._watcher = watcher_of(Path(repository.volume.address("")))
        self._before = statcache.recall(repository, roots.key, self._watcher)
        self._capture = Capture(repository, self._before.files, budget)
        self._max_bytes = limit(roots.config.max_file_size_mb, MB)
        self._excluded = IgnoreRules().with_file("", "\n".join(roots.config.exclude).encode(errors="replace"))
        found = roots.files()
        self._volume: LocalVolume | None = None
        self._private: list[str] = []  # The keys in the workspace that are the home's.
        if found:
            self._volume, self._private = found
        settings = digest(str(self._max_bytes), *roots.config.exclude, "", *self._private)
        self._quiet = self._quiet_folders(settings, trust_watcher)
        self._baseline = Baseline(self._before.stamps, settings, quiet=self._quiet)
        self._folders: dict[str, CachedFolder] = {}
        self._skipped: dict[str, str] = {}
        self._temporary: list[str] = []

    def run(self, *, extras: bool = True, database: bool) -> Scan:
        # The main database goes first: if it is locked, no time is spent on the rest.
        extras_tree = self._scan_extras(database) if extras else {}
        files = self._scan_workspace()
        folders = self._baseline.completed(self._folders, self._before.folders)
        for folder in folders.values():
            if folder.left_out:
                self._skipped.update(folder.left_out)
        main_database = self._capture.cached.get(_cache_key(DATABASE))
        return Scan(
            files=files,
            extras=trees.store_tree(self._objects, extras_tree),
            skipped=self._skipped,
            schema=main_database.schema if main_database else "",
            cache=StatCache(self._baseline.stamps(), folders, self._capture.cached, self._watched()),
            temporary=self._temporary,
        )

    def _quiet_folders(self, settings: str, trust_watcher: bool) -> QuietFolders | None:
        if self._watcher is None or self._volume is None:
            return None
        last = self._before.watched
        interval = self._roots.config.interval_hours * HOUR
        seen = last.seen if last and trust_watcher and self._started - last.walked_at < interval else {}
        return QuietFolders(self._watcher, self._volume, seen, settings)

    def _watched(self) -> Watched | None:
        if self._watcher is None or self._quiet is None:
            return None
        last = self._before.watched
        if last and self._quiet.passed_over:
            return Watched(self._watcher, self._quiet.seen(), last.walked_at, was_whole_walk=False)
        return Watched(self._watcher, self._quiet.seen(), self._started, was_whole_walk=True)

    def _scan_extras(self, database: bool) -> Tree:
        tree = {}
        for name, (volume, key) in self._roots.extras().items():
            if name == DATABASE and not database:
                tree[name] = skipped(NOT_TAKEN)
            elif item := self._extra(name, volume, key):
                tree[name] = item
                if item.kind == "skipped":
                    self._skipped[volume.show(key)] = item.ref
        return tree

    def _extra(self, name: str, volume: LocalVolume, key: str) -> Item | None:
        """None if there is no such file."""
        parent, _, file = key.rpartition("/")
        try:
            with Translated(volume, key), volume.folder(parent) as folder:
                if (row := folder.row(file)) is None:
                    return None
                return self._capture.extra(_cache_key(name), LocalNode(volume, folder, key, file, "file"), Status(*row))
        except NotFoundError:
            return None
        except AccessDeniedError:
            return skipped(UNREADABLE)

    def _scan_workspace(self) -> str:
        """The workspace's tree, which is empty if there is no workspace."""
        if self._volume and self._roots.workspace:
            rules = FolderRules.at_root(Path(self._roots.workspace), all_of_git=False)
            volume = self._volume.child("", label="<workspace>")
            with Translated(volume, ""):
                walk_changes(volume, rules, self._baseline, self)
        return self._tree_of("") or trees.store_tree(self._objects, {})

    def enter(self, listing: Listing) -> Collection[str]:
        """For the walk: the subfolders that are not left out."""
        self._advance(len(listing.rows))
        before = self._before.folders.get(listing.key)
        if before and listing.is_unchanged:
            return before.subfolders
        still_taken = _still_taken(listing, before)
        subfolders = still_taken.intersection(before.subfolders if before else ())
        for entry in listing.entries(but=still_taken):
            if entry.is_folder and not is_temporary(entry.name) and not self._why_left_out(listing, entry):
                subfolders.add(entry.name)
        return sorted(subfolders)

    def leave(self, listing: Listing) -> None:
        """For the walk: the subfolders are done, so the folder's own tree can be made."""
        before = self._before.folders.get(listing.key)
        changed_below = self._changed_subfolders(listing, before) if before else set()
        if before and listing.is_unchanged and not changed_below:
            folder = before
            self._baseline.remember(listing)
        else:
            folder = self._rebuild(listing, before, carried=_still_taken(listing, before) - changed_below)
        self._folders[listing.key] = folder

    def _changed_subfolders(self, listing: Listing, before: CachedFolder) -> set[str]:
        return {name for name, tree in before.subfolders.items() if self._tree_of(listing.prefix + name) != tree}

    def _tree_of(self, key: str) -> str | None:
        """None if the walk could not list that folder."""
        folders = self._before.folders if key in self._baseline.passed_over else self._folders
        folder = folders.get(key)
        return folder.tree if folder else None

    def _rebuild(self, listing: Listing, before: CachedFolder | None, carried: set[str]) -> CachedFolder:
        """Store the tree of a folder in which something has changed. What is `carried` stays as it was stored."""
        known: Tree = {}
        if before and not listing.has_same_rules:
            # Under other rules each file must be judged again, but need not be read again.
            old_tree = trees.load_tree(self._objects, before.tree)
            known = {name: old_tree[name] for name in _taken_and_unchanged(listing, before)}

        tree: Tree = {}
        subfolders = {name: ref for name, ref in before.subfolders.items() if name in carried} if before else {}
        left_out = {}
        look_again = []  # Those whose item may change although their row does not.
        for entry in listing.entries(but=carried):  # Sorted, so that a database comes before its side files.
            path = listing.prefix + entry.name
            if is_temporary(entry.name):
                self._temporary.append(path)
                look_again.append(entry.name)
                continue
            reason = _why_side_file(listing, entry, tree) or self._why_left_out(listing, entry)
            if reason == _IN_DATABASE:
                left_out[path] = reason
                continue
            item: Item | None
            if reason:
                item = skipped(reason)
            elif entry.is_folder:
                ref = self._tree_of(path)
                subfolders[entry.name] = ref
                item = Item("folder", stat.S_IMODE(entry.mode), 0, ref) if ref else skipped(UNREADABLE)
            else:
                item = known.get(entry.name) or self._file_or_link(listing, entry)
            if item is None or item.kind == "database" or item.ref == UNREADABLE:
                look_again.append(entry.name)
            if item:
                tree[entry.name] = item
                if item.kind == "skipped":
                    left_out[path] = item.ref

        self._baseline.remember(listing, look_again=look_again)
        if before and carried:
            return CachedFolder(trees.store_amended(self._objects, before.tree, carried, tree), subfolders, left_out)
        return CachedFolder(trees.store_tree(self._objects, tree), subfolders, left_out)

    def _why_left_out(self, listing: Listing, entry: Status) -> str | None:
        path = listing.prefix + entry.name
        if trees.is_protected(entry.name) or path in self._private:
            return PROTECTED
        if self._excluded.ignores(path, is_dir=entry.is_folder):
            return "matches checkpoint.exclude"
        if entry.name in listing.ignored:
            return "is ignored by a .gitignore"
        if entry.is_folder and path.count("/") >= trees.MAX_DEPTH:
            return f"is over {trees.MAX_DEPTH} folders deep"
        if entry.is_file and entry.size > self._max_bytes:
            return too_large(self._max_bytes)
        return None

    def _file_or_link(self, listing: Listing, entry: Status) -> Item | None:
        """None if it has vanished."""
        node = listing.file(entry.name)
        try:
            if entry.is_link:
                return Item("link", 0, 0, node.volume.read_link(node.key))
            return self._capture.workspace_file(node, entry, self._max_bytes)
        except NotFoundError:
            return None


def _taken_and_unchanged(listing: Listing, before: CachedFolder) -> set[str]:
    """The entries that the last scan took, and whose rows are as they were."""
    left_out = {path.removeprefix(listing.prefix) for path in before.left_out}
    # What is named like a side file becomes one when its database appears.
    return listing.unchanged_names() - left_out - listing.names_ending(SIDE_FILES)


def _still_taken(listing: Listing, before: CachedFolder | None) -> set[str]:
    """The entries that need not be judged again, because neither they nor the rules have changed."""
    if before is None or not listing.has_same_rules:
        return set()
    return _taken_and_unchanged(listing, before) - listing.ignored


def _why_side_file(listing: Listing, entry: Status, tree: Tree) -> str | None:
    """Why a database's log or journal is not taken as a file. `tree` has the entries that sort before it."""
    owner_name = trees.database_of(entry.name)
    owner = tree.get(owner_name)
    if owner is None or not entry.is_file:
        return None
    if owner.kind == "database":
        return _IN_DATABASE
    if owner.kind != "skipped" or not listing.has_file(owner_name):
        return None
    return BESIDE_SKIPPED if is_side_file(listing.file(entry.name), listing.file(owner_name)) else None


def _cache_key(extra: str) -> str:
    """No path in a workspace starts with a slash."""
    return f"/{extra}"
