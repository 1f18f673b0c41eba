"""Copies and moves, within a space or between two.

One of several steps can be cut short. It leaves a marker meanwhile, so that the same call may go on into what it has
begun, although it refuses any other target that exists.
"""

import contextlib
import functools
import re
from typing import NamedTuple

from echo_storage.errors import InvalidPathError, StorageError, conflict
from echo_storage.names import digest
from echo_storage.spaces.applying import apply
from echo_storage.spaces.folders import TRANSFERS
from echo_storage.spaces.keys import name_of, parent_of
from echo_storage.spaces.paths import check_size
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State, state_at, state_of
from echo_storage.spaces.steps import Deferred, Expect, MakeFolder, Move, Put, Remove, Step
from echo_storage.volume import Entry, Node, join

MARKER = re.compile(r"[0-9a-f]{32}\.v1")


class Transfer(NamedTuple):
    source: Space
    key: str
    target: Space
    new_key: str
    overwrite: bool

    def in_the_case_of(self, typed_key: str) -> "Transfer":
        """A move to another case of the source's own name is a rename, although the disk finds the source there."""
        if self.source is self.target and self.new_key == self.key:
            renamed = self._replace(new_key=join(parent_of(self.key), name_of(typed_key)))
            if renamed._changes_only_case:
                return renamed
        return self

    def check_apart(self, what: str) -> None:
        if self.source.holds(self.key, self.target, self.new_key):
            path = self.source.files.show(self.key)
            raise InvalidPathError(f"{path} cannot be {what} itself. Choose another place.")

    def copy(self, entry: Entry) -> None:
        """`entry` is what is at `key`."""
        self.target.check_writable(self.new_key)
        if entry.kind != "folder":
            apply([self._put(self.key, self.new_key, entry.size, overwrite=self.overwrite)])
            return
        self.check_apart("copied into")
        resuming = self._is_resuming(entry)
        self._apply_marked(self._copying(self._contents(hashed=resuming), resuming=resuming))

    def move(self, entry: Entry) -> None:
        source = self.source
        target = self.target
        rename = Move(source, self.key, self.new_key, overwrite=self.overwrite)
        if source is target and (entry.kind != "folder" or self._changes_only_case):
            apply([rename])
            return
        source.check_removable(self.key)
        target.check_writable(self.new_key)
        self.check_apart("moved onto")
        if source is target and target.files.stat(self.new_key) is None:
            self._apply_marked([rename])  # In a bucket, this too is many requests.
            return
        # Exactly what was copied is deleted: what was written meanwhile stays, and is a conflict. A folder has no hash.
        resuming = self._is_resuming(entry)
        contents = self._contents(hashed=True)
        removals = [Remove(source, key, state.sha256 or Expect.NO_FILE) for key, state in reversed(contents.items())]
        self._apply_marked([*self._copying(contents, resuming=resuming), *removals])

    def _is_resuming(self, entry: Entry) -> bool:
        if (self.overwrite and entry.kind == "file") or self.target.files.stat(self.new_key) is None:
            return False
        if not self.target.own.has_file(self._marker):
            raise self.target.files.taken(self.new_key)
        return True

    def _contents(self, *, hashed: bool) -> dict[str, State]:
        """All that is to be copied, by key, each folder before its entries."""
        files = self.source.files
        top = state_at(files, self.key)
        if top is None:
            raise files.missing(self.key)
        contents = {self.key: top}
        if top.kind == "folder":
            for node in files.walk(self.key, select=self._visible):
                contents[node.key] = state_of(node) if hashed else State(node.kind, node.stat().size)
        for key, state in contents.items():
            if state.kind not in ("file", "folder"):
                raise files.wrong_kind(key, state.kind)
        return contents

    def _visible(self, folder: str, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if not self.source.hides(node.key)]

    def _copying(self, contents: dict[str, State], *, resuming: bool) -> list[Step]:
        target = self.target
        overwrite = self.overwrite and contents[self.key].kind == "file"
        steps: list[Step] = []
        in_the_way = []
        for key, state in contents.items():
            new_key = join(self.new_key, key.removeprefix(self.key).lstrip("/"))
            check_size(target.files.show(new_key))
            there = state_at(target.files, new_key) if resuming else None
            if there is None and state.kind == "folder":
                steps.append(MakeFolder(target, new_key, self.source.files.copy_mode(key)))
            elif there is None:
                steps.append(self._put(key, new_key, state.size, overwrite=overwrite))
            elif there != state:
                in_the_way.append(target.files.show(new_key))
        if in_the_way:
            raise conflict(in_the_way, "already exists, with other content. Choose another name.")
        return steps

    def _put(self, key: str, new_key: str, size: int, *, overwrite: bool) -> Put:
        files = self.source.files
        replaced = self.target.files.stat(new_key) if overwrite else None
        self.target.meter(new_key).check(size)
        return Put(
            self.target,
            new_key,
            Deferred(functools.partial(files.open, key)),
            Expect.ANYTHING if overwrite else Expect.NO_FILE,
            mode=None if replaced else files.copy_mode(key),
            growth=size - (replaced.size if replaced else 0),
        )

    def _apply_marked(self, steps: list[Step]) -> None:
        own = self.target.own
        own.put(self._marker, b"")
        try:
            apply(steps)
        except StorageError:
            with contextlib.suppress(StorageError):
                if self.target.files.stat(self.new_key) is None:  # Nothing was begun.
                    own.erase(self._marker)
            raise
        with contextlib.suppress(StorageError):  # The sweeper takes one that is left.
            own.child("", durable=False).erase(self._marker)

    @property
    def _changes_only_case(self) -> bool:
        files = self.source.files
        return self.key != self.new_key and files.folded(self.key) == files.folded(self.new_key)

    @property
    def _marker(self) -> str:
        return f"{TRANSFERS}/{digest(self.source.address, self.key, self.new_key)}.v1"
