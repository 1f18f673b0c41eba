"""Going through a volume's folders, with the ignore rules that are in force in each.

`walk_files` works on any volume, and costs no system call per file. `walk_changes` also looks at each entry's
status, which only a local disk has. There, both run on the one loop of `LocalVolume.descend`.
"""

import functools
from collections.abc import Callable, Collection, Generator, Iterator
from typing import Protocol

from echo_storage.errors import StorageError
from echo_storage.text.ignore import IGNORE_FILE, MAX_IGNORE_BYTES
from echo_storage.volume import LocalVolume, Node, Select, Volume, join
from echo_storage.volume.folder import Folder
from echo_storage.volume.nodes import LocalNode
from echo_storage.walking.changes import Baseline, Listing
from echo_storage.walking.git import GIT_ENTRY
from echo_storage.walking.reading import read_or_empty
from echo_storage.walking.rules import NO_RULES, FolderRules


class Visitor(Protocol):
    def enter(self, listing: Listing) -> Collection[str]:
        """The names of the subfolders to walk."""

    def leave(self, listing: Listing) -> None:
        """Called after those, while the folder is still open. One that could not be listed was left out."""


def walk_files(
    volume: Volume,
    start: str,
    rules: FolderRules | None,
    *,
    select: Select,
    on_error: Callable[[str, StorageError], object],
) -> Generator[Node, None, None]:
    """What `select` chooses and is not ignored below `start`, sorted, without the folders themselves.

    `rules` are those of the volume's root; with None, nothing is ignored. Nor is `start` itself.
    """
    inherited = {start: _rules_at(volume, start, rules)} if rules else {}

    def select_unignored(key: str, nodes: list[Node]) -> list[Node]:
        here = _with_own_files(inherited.pop(key), nodes)
        chosen = select(key, nodes)
        matched = here.matching({node.name: node.kind == "folder" for node in chosen}) if here.can_match else {}
        if matched:
            ignored = here.untracked(matched)
            chosen = [node for node in chosen if node.name not in ignored]
        for node in chosen:
            if node.kind == "folder":
                inherited[node.key] = here.below(node.name, is_matched=node.name in matched)
        return chosen

    for node in volume.walk(start, select=select_unignored if rules else select, on_error=on_error):
        if node.kind != "folder":
            yield node


def walk_changes(
    volume: LocalVolume,
    rules: FolderRules | None,
    baseline: Baseline,
    visitor: Visitor,
    *,
    start: str = "",
    on_error: Callable[[str, StorageError], object] = lambda key, error: None,
) -> None:
    """Show a visitor each folder that it asks for, compared with the baseline. `rules` are as for `walk_files`."""
    inherited = {start: _rules_at(volume, start, rules) if rules else NO_RULES}

    def open_listing(folder: Folder, key: str) -> Iterator[Node]:
        # Only a failure here means that the folder cannot be listed. The visitor runs later, and its errors are raised.
        its_rules = inherited.pop(key)
        baseline.arrive(folder, key, its_rules)
        # Nothing watches the way to the first folder, so it had to be opened to see that it is the same one.
        if key == start and baseline.pass_over(key, its_rules):
            return iter(())
        return visit(folder, baseline.compare(volume, folder, key, its_rules))

    def visit(folder: Folder, listing: Listing) -> Iterator[Node]:
        subfolders = visitor.enter(listing)
        for name in subfolders:
            key = listing.prefix + name
            its_rules = listing.rules.below(name, is_matched=name in listing.stamp.matched)
            if not baseline.pass_over(key, its_rules):
                inherited[key] = its_rules
                yield LocalNode(volume, folder, key, name, "folder")
        visitor.leave(listing)
        baseline.depart(listing, subfolders)

    # A lack of descriptors or memory is raised, and never taken for a folder that cannot be listed.
    for _ in volume.descend(start, open_listing, on_error):
        pass


def _rules_at(volume: Volume, start: str, rules: FolderRules) -> FolderRules:
    """What `start` inherits. The patterns that would hide it, or a folder above it, are dropped."""
    key = ""
    for name in start.split("/") if start else ():
        ignore_file = read_or_empty(functools.partial(volume.read, join(key, IGNORE_FILE), size=MAX_IGNORE_BYTES))
        rules = rules.with_own_files(ignore_file, may_be_repository=True).step_into(name)
        if rules.only_tracked:
            rules = rules.without_patterns()
        key = join(key, name)
    return rules


def _with_own_files(inherited: FolderRules, nodes: list[Node]) -> FolderRules:
    ignore_file = b""
    has_git_entry = False
    for node in nodes:
        if node.name == IGNORE_FILE:
            ignore_file = read_or_empty(functools.partial(node.head, MAX_IGNORE_BYTES))
        elif node.name == GIT_ENTRY:
            has_git_entry = True
    return inherited.with_own_files(ignore_file, may_be_repository=has_git_entry)
