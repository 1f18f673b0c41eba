"""Which folders one walk may pass over, with all that is in them, because a watcher vouches for them.

That needs more than silence. The rules that the folder inherits must be as they were, and so must the git
repositories around it and in it, whose own folders are not watched.
"""

import functools
import marshal
import os
from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple, TypeVar

from echo_storage.volume import LocalVolume, join
from echo_storage.volume.base import RESERVED
from echo_storage.volume.folder import Folder, Row
from echo_storage.walking.git import GIT_ENTRY, GitRepository
from echo_storage.walking.rules import FolderRules
from echo_storage.walking.watching import Watcher

_Value = TypeVar("_Value")

_NAME: Final = 0  # Where a row has its name.


class Seen(NamedTuple):
    """How a watched walk left a folder."""

    moment: int | None  # None if it could not be watched.
    is_restless: bool  # It, or a folder below it, must be looked at again in any case.
    rows: bytes  # All of them, marshalled.
    inherited: object
    repositories: dict[str, object]  # The state of each in it or below it, by host path.
    subfolders: list[str]  # The keys of those that the walk wanted.


class QuietFolders:
    """For one walk. `before` is the `seen` of the last, and must be kept together with all else that it found.

    Attributes:
        passed_over: The keys of the folders that this walk left out.
    """

    def __init__(self, watcher: Watcher, volume: LocalVolume, before: Mapping[str, Seen], settings: str = "") -> None:
        self._watcher = watcher
        self._root = os.path.normpath(volume.address(""))
        self._before = before
        self._settings = settings
        self._now = watcher.drain()
        self._states: dict[str, object] = {}
        self._entered: dict[str, Seen] = {}
        self._left: dict[str, Seen] = {}
        self.passed_over: set[str] = set()

    def enter(self, folder: Folder, key: str, inherited: FolderRules) -> None:
        """Before the folder or its repository is read, so that any later change shows."""
        is_watched = folder.fd is not None and self._watcher.watch(self._path(key), folder.fd)
        repositories = {}
        if folder.status(GIT_ENTRY):
            repositories[self._path(key)] = self._state(self._path(key))
        moment = self._now if is_watched else None
        self._entered[key] = Seen(moment, not is_watched, b"", self._context(inherited), repositories, [])

    def rows(self, folder: Folder, key: str) -> list[Row]:
        """As `folder.rows`, but where only known entries have changed, only those are looked at."""
        seen = self._before.get(key)
        if seen is None or seen.moment is None:
            return folder.rows()
        changed = self._watcher.changed_names(self._path(key), seen.moment)
        if changed is None:
            return folder.rows()
        rows: dict[str, Row] = {row[_NAME]: row for row in marshal.loads(seen.rows)}
        for name in changed:
            row = folder.row(name)
            if row and name in rows:
                rows[name] = row
            elif row or not name.startswith(RESERVED):
                # A disk that is blind to case may report any spelling, so only a listing shows what came or went.
                return folder.rows()
            else:
                rows.pop(name, None)
        return list(rows.values())

    def leave(self, key: str, rows: bytes, subfolders: Iterable[str], *, look_again: bool) -> None:
        seen = self._entered.pop(key)
        for name in subfolders:
            inner_key = join(key, name)
            seen.subfolders.append(inner_key)
            inner = self._before[inner_key] if inner_key in self.passed_over else self._left.get(inner_key)
            if inner is None or inner.is_restless:
                look_again = True
            else:
                seen.repositories.update(inner.repositories)
        self._left[key] = seen._replace(rows=rows, is_restless=seen.is_restless or look_again)

    def pass_over(self, key: str, inherited: FolderRules) -> bool:
        """Note that a folder is left out, if it may be."""
        seen = self._before.get(key)
        if seen is None or seen.moment is None or seen.is_restless:
            return False
        if not self._watcher.is_quiet(self._path(key), seen.moment) or seen.inherited != self._context(inherited):
            return False
        if any(self._state(path) != state for path, state in seen.repositories.items()):
            return False
        self.passed_over.add(key)
        return True

    def completed(self, found: dict[str, _Value], before: Mapping[str, _Value]) -> dict[str, _Value]:
        if not self.passed_over:
            return found
        whole = {**before, **found}
        for key in self._gone:
            whole.pop(key, None)
        return whole

    def seen(self) -> dict[str, Seen]:
        return self.completed(self._left, self._before)

    @functools.cached_property
    def _gone(self) -> list[str]:
        """The folders that the last walk had and this one has not."""
        gone = []
        in_doubt = [inner for key in self._left if key in self._before for inner in self._before[key].subfolders]
        while in_doubt:
            key = in_doubt.pop()
            if key in self._before and key not in self._left and key not in self.passed_over:
                gone.append(key)
                in_doubt.extend(self._before[key].subfolders)
        return gone

    def _context(self, rules: FolderRules) -> object:
        repositories = [self._state(rules.anchor + work_tree.top) for work_tree in rules.work_trees]
        return self._settings, rules.fingerprint, repositories

    def _state(self, path: str) -> object:
        if path not in self._states:
            repository = GitRepository.at(path)
            self._states[path] = repository.state() if repository else None
        return self._states[path]

    def _path(self, key: str) -> str:
        return f"{self._root.rstrip('/')}/{key}" if key else self._root
