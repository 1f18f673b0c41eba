"""Which entries a walk ignores. `docs/ignore-rules.md` says the same for users.

An entry is ignored if a pattern matches it and git does not track it. Searches take their patterns from wherever
git does. Checkpoints take them only from the workspace's own `.gitignore` files: a file that a search misses can
still be opened by name, but one that a checkpoint misses cannot be brought back.
"""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from echo_storage.text.ignore import IGNORE_FILE, Entries, IgnoreRules
from echo_storage.volume import join
from echo_storage.walking.git import GitRepository
from echo_storage.walking.reading import read_host_file

_UNLIKELY_NAME = "\x01"  # Only a pattern that matches every name matches this one.


class _WorkTree(NamedTuple):
    top: str
    repository: GitRepository


class FolderRules(NamedTuple):
    """The rules in force in one folder. Start with `at_root`, and go down with `below` and `with_own_files`.

    Patterns may come from above the walk's root, so all are matched against host paths, less the first slash.
    """

    anchor: str  # What was cut from the host paths.
    folder: str
    all_of_git: bool
    patterns: IgnoreRules = IgnoreRules()
    work_trees: tuple[_WorkTree, ...] = ()  # The nearest first.
    only_tracked: bool = False  # The folder is ignored, and was entered for the tracked files in it.
    patterns_digest: str = ""
    is_off: bool = False  # Nothing is ignored, whatever files there are.

    @staticmethod
    def at_root(root: Path, *, all_of_git: bool) -> "FolderRules":
        """What a host folder inherits from a repository above it. `root` is a real path.

        Without `all_of_git`, a repository gives only its tracked files, and no patterns.
        """
        names = list(root.parts[1:])
        for depth in reversed(range(len(names))):
            if GitRepository.at(os.path.join(root.anchor, *names[:depth])):
                break
        else:
            return FolderRules(root.anchor, join(*names), all_of_git)

        rules = FolderRules(root.anchor, join(*names[:depth]), all_of_git)
        is_ignored = False
        for name in names[depth:]:
            ignore_file = os.path.join(root.anchor, rules.folder, IGNORE_FILE)
            content = read_host_file(ignore_file, follow_link=False) if all_of_git else b""
            rules = rules.with_own_files(content, may_be_repository=True).step_into(name)
            is_ignored = is_ignored or rules.only_tracked
        # Whoever chose this folder wants to see into it, whether the pattern is `data/` or `data/*`.
        if is_ignored or all(rules.matching({_UNLIKELY_NAME: is_dir}) for is_dir in (True, False)):
            return rules.without_patterns()
        return rules

    def below(self, name: str, *, is_matched: bool) -> "FolderRules":
        """What a subfolder inherits. `is_matched` is what `matching` said of it."""
        # Spelled out, because `_replace` is much slower, and this runs for every folder.
        return FolderRules(
            self.anchor,
            f"{self.folder}/{name}" if self.folder else name,
            self.all_of_git,
            self.patterns,
            self.work_trees,
            is_matched,
            self.patterns_digest,
            self.is_off,
        )

    def step_into(self, name: str) -> "FolderRules":
        """Like `below`, on the way to a folder at which a walk starts."""
        return self.below(name, is_matched=bool(self.matching({name: True})))

    def with_own_files(self, ignore_file: bytes, *, may_be_repository: bool) -> "FolderRules":
        """Add the folder's own `.gitignore`, and the repository that starts in it, if one does."""
        if self.is_off:
            return self
        rules = self
        if may_be_repository and (repository := GitRepository.at(self.anchor + self.folder)):
            rules = self._replace(work_trees=(_WorkTree(self.folder, repository), *self.work_trees), only_tracked=False)
            if self.all_of_git:
                rules = rules.without_patterns()  # Those of an outer repository end here.
                for content in repository.exclude_files():
                    rules = rules._with_patterns(content)
        return rules._with_patterns(ignore_file) if ignore_file else rules

    def without_patterns(self) -> "FolderRules":
        return self._replace(patterns=IgnoreRules(), only_tracked=False, patterns_digest="")

    @property
    def can_match(self) -> bool:
        return self.only_tracked or bool(self.patterns.files)

    @property
    def fingerprint(self) -> str:
        """Equal for one folder in two walks only if `matching` gives the same answers in both."""
        return "everything" if self.only_tracked else self.patterns_digest

    def matching(self, entries: Entries) -> Entries:
        """Those entries of this folder that are ignored unless git tracks them."""
        return entries if self.only_tracked else self.patterns.ignored_in(self.folder, entries)

    def untracked(self, entries: Entries) -> set[str]:
        names = set(entries)
        for top, repository in self.work_trees:
            inside = self.folder[len(top) :].lstrip("/")
            names = {name for name in names if not repository.tracks(join(inside, name), is_dir=entries[name])}
        return names

    def _with_patterns(self, content: bytes) -> "FolderRules":
        ignore_case = self.all_of_git and bool(self.work_trees) and self.work_trees[0].repository.ignores_case
        source = repr((self.patterns_digest, self.folder, ignore_case)).encode() + content
        return self._replace(
            patterns=self.patterns.with_file(self.folder, content, ignore_case=ignore_case),
            patterns_digest=hashlib.sha256(source).hexdigest()[:32],
        )


NO_RULES = FolderRules("", "", all_of_git=False, is_off=True)
