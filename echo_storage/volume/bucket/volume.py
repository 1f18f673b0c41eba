"""Files and folders on a bucket's flat keys."""

import builtins
import collections
import contextlib
import io
import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import IO, TypeVar

from echo_storage.errors import BusyError, InvalidPathError, NotFoundError, StorageError
from echo_storage.volume.base import (
    LOCK_SECONDS,
    RESERVED,
    Data,
    Entry,
    Guard,
    Node,
    OpenFile,
    Select,
    Volume,
    join,
    split,
    unguarded,
    walk_order,
)
from echo_storage.volume.bucket import objects
from echo_storage.volume.bucket.client import Absent, Changed, Client, tries
from echo_storage.volume.bucket.keys import escaped
from echo_storage.volume.bucket.nodes import AT_ONCE, ObjectNode, OpenObject, entry_of, prefetched
from echo_storage.volume.bucket.objects import Meta, Objects
from echo_storage.volume.streams import spooled

_MARKER = RESERVED + "folder"  # An empty object that keeps a folder in being.
_MAX_KEY_BYTES, _VERSION_BYTES = 1024, 40  # A file must leave room for the longer key of its old versions.
_REMEMBER_SECONDS = 60
_CONTENDED_SECONDS = 120.0  # Longer than a tombstone's lease. Some servers make each loser of a race wait for seconds.

_Result = TypeVar("_Result")


class ObjectVolume(Volume):
    """A folder exists while any key is below it. Only a `tree` pays the requests to be exact about folders."""

    def __init__(self, client: Client, prefix: str, *, label: str = "") -> None:
        self._objects, self._root, self.label = Objects(client, prefix), prefix, label

    def stat(self, key: str) -> Entry | None:
        if key and (meta := self._file(key)):
            return entry_of(key, meta)
        return entry_of(key, None) if not key or self._is_folder(key) else None

    def has_file(self, key: str) -> bool:
        return self._file(key) is not None

    def open(self, key: str) -> IO[bytes]:
        try:
            return self._objects.open(self._file_path(key))
        except Absent:
            raise self._not_a_file(key) from None

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        try:
            return self._objects.read(self._file_path(key), start, size)
        except Absent:
            raise self._not_a_file(key) from None

    def read_constant(self, key: str) -> bytes:
        remembered, path = self._objects.client.remembered, self._path(key)
        if path not in remembered or time.monotonic() - remembered[path][0] > _REMEMBER_SECONDS:
            remembered[path] = time.monotonic(), self.read(key)
        return remembered[path][1]

    def put(
        self, key: str, data: Data, *, if_absent: bool = False, guard: Guard = unguarded, mode: int | None = None
    ) -> Entry:
        path = self._file_path(key)
        with _spool(data) as body:
            if if_absent and guard is unguarded and not self.tree:
                with self._objects.client.turn(path), contextlib.suppress(Changed):  # The usual case, in one request.
                    return entry_of(key, self._objects.swap(path, None, body))
            return entry_of(key, self._put(key, body, if_absent, guard, body.seek(0, io.SEEK_END)))

    def update(
        self, key: str, change: Callable[[OpenFile | None], Data | None], *, guard: Guard = unguarded
    ) -> Entry | None:
        def attempt(old: Meta | None, held: OpenFile | None) -> Entry | None:
            if held is None:
                self._check_free(key)
            if (data := change(held)) is None:
                return None
            with _spool(data) as body, guard(held, body.seek(0, io.SEEK_END)):
                return entry_of(key, self._objects.swap(self._path(key), old, body))

        return self._until_unchanged(key, attempt)

    def move(self, source: str, target: str, *, overwrite: bool = False, guard: Guard = unguarded) -> None:
        self.check_move(source, target)
        if self._file(source):
            return self._move_file(source, target, overwrite, guard)
        nodes = builtins.list(self.walk(source))
        if self.stat(target):
            raise self.taken(target)
        for node in nodes:
            self._check_length(target + node.key.removeprefix(source))
        self.mkdir(target)
        for node in nodes:
            if node.kind == "folder":
                self.mkdir(target + node.key.removeprefix(source))
                continue
            with contextlib.suppress(NotFoundError):
                self._move_file(node.key, target + node.key.removeprefix(source), False, unguarded)
        for folder in reversed([source, *(node.key for node in nodes if node.kind == "folder")]):
            with contextlib.suppress(NotFoundError):
                self.delete(folder)
        return None

    def delete(self, key: str, *, guard: Guard = unguarded) -> None:
        def attempt(old: Meta | None, held: OpenFile | None) -> None:
            if old is None or held is None:
                return self._delete_folder(key)
            self._keep_parent(key)
            if guard is unguarded and not self.tree:
                return self._objects.drop(self._path(key))
            with guard(held, 0):
                return self._objects.remove(self._path(key), old)

        self._until_unchanged(key, attempt, wait=False)

    def mkdir(self, key: str) -> None:
        if key:
            self._check_length(key)
            self._check_parents(marker := join(key, _MARKER))
            self._objects.touch(self._path(marker))

    def list(self, key: str = "") -> builtins.list[Entry]:
        files, folders = self._objects.level(self._path(key))
        if self.tree and folders:
            # Some servers go on listing a prefix that has been emptied. One page of keys vouches for most.
            seen = {inner.partition("/")[0] for inner, _ in next(self._objects.pages(self._path(key)), [])}
            with ThreadPoolExecutor(AT_ONCE) as pool:
                real = pool.map(lambda name: name in seen or self._is_folder(join(key, name)), folders)
                folders = [name for name, is_real in zip(folders, real, strict=True) if is_real]
        if key and not files and not folders:
            raise self._not_a_folder(key)
        found = [(name, meta) for name, meta in files.items() if _is_shown(name, meta)]
        return [entry_of(join(key, name), meta) for name, meta in [*found, *dict.fromkeys(folders).items()]]

    def walk(
        self,
        key: str = "",
        *,
        select: Select | None = None,
        on_error: Callable[[str, StorageError], object] | None = None,
    ) -> Iterator[Node]:
        inside = collections.defaultdict[str, set[Entry]](set)
        for page in self._objects.pages(self._path(key)):
            for inner, meta in page:
                folder, _, name = (full := join(key, inner)).rpartition("/")
                inside[folder].update([entry_of(full, meta)] * _is_shown(name, meta))
                while folder != key and (entry := entry_of(folder, None)) not in inside[folder.rpartition("/")[0]]:
                    inside[folder := folder.rpartition("/")[0]].add(entry)
        if key and not inside:
            raise self._not_a_folder(key)

        def visit(folder: str) -> Iterator[Node]:
            nodes: builtins.list[Node] = [ObjectNode(self, entry) for entry in inside.pop(folder, ())]
            for node in sorted(select(folder, nodes) if select else nodes, key=walk_order):
                yield node
                if node.kind == "folder":
                    yield from visit(node.key)

        yield from visit(key)

    def measure(self) -> tuple[int, int]:
        files = size = 0
        for page in self._objects.pages(self._path("")):
            shown = [meta.size for key, meta in page if _is_shown(key.rpartition("/")[2], meta)]
            files, size = files + len(shown), size + sum(shown)
        return files, size

    def leftovers(self, key: str = "") -> builtins.list[Entry]:
        return []

    def lock(
        self, key: str = "", *, timeout: float = LOCK_SECONDS, shared: bool = False
    ) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def prefetch(self, nodes: Iterable[Node]) -> Iterator[Node]:
        return prefetched(nodes)

    def _until_unchanged(
        self, key: str, attempt: Callable[[Meta | None, OpenFile | None], _Result], *, wait: bool = True
    ) -> _Result:
        """Run `attempt` on what is there until no one else gets in between. It is not given a deleted file to hold."""
        path = self._file_path(key)
        for _ in tries(_CONTENDED_SECONDS, math.inf, 0.5):
            with self._objects.client.turn(path), contextlib.suppress(Changed):
                old = self._objects.head(path)
                if not (wait and old and old.deleted and time.time() - old.modified < objects.LEASE_SECONDS):
                    return attempt(old, OpenObject(self._objects, path, key, old) if old and not old.deleted else None)
        raise BusyError(f"Others kept changing {self.show(key)}. Try again.")

    def _put(self, key: str, body: IO[bytes], if_absent: bool, guard: Guard, size: int) -> Meta:
        def attempt(old: Meta | None, held: OpenFile | None) -> Meta:
            if held is None:
                self._check_free(key, if_absent=if_absent)
            elif if_absent:
                raise self.taken(key)
            with guard(held, size):
                return self._objects.swap(self._path(key), old, body)

        return self._until_unchanged(key, attempt)

    def _move_file(self, source: str, target: str, overwrite: bool, guard: Guard) -> None:
        """Copy, then delete exactly what was copied. If the source was written meanwhile, copy it again."""
        copied: Meta | None = None

        def attempt(old: Meta | None, held: OpenFile | None) -> None:
            nonlocal copied
            if old is None or held is None:
                if copied and overwrite:  # What the copy replaced cannot be put back, so the move stands.
                    return
                if copied:  # Another caller took the source first.
                    with contextlib.suppress(Changed):
                        self._objects.remove(self._path(target), copied)
                raise self.missing(source)
            with held.open() as stream, _spool(iter(lambda: stream.read(1 << 20), b"")) as body:
                try:
                    copied = (
                        self._objects.swap(self._path(target), copied, body)
                        if copied
                        else self._put(target, body, not overwrite, guard, 0)
                    )
                except Changed:  # Both have been written since, so both stay.
                    raise self.taken(target) from None
            self._keep_parent(source)
            if self._file(source) != old:  # Its ETag does not show that the same bytes were moved onto it.
                raise Changed
            self._objects.remove(self._path(source), old)

        self._until_unchanged(source, attempt, wait=False)

    def _delete_folder(self, key: str) -> None:
        if not (found := next(self._objects.pages(self._path(key)), None)):
            raise self.missing(key)
        if any(inner != _MARKER and not meta.deleted for inner, meta in found):
            raise self.not_empty(key)
        self._keep_parent(key)
        for inner, meta in found:
            if inner == _MARKER:
                self._objects.drop(self._path(join(key, inner)))
            elif time.time() - meta.modified >= objects.LEASE_SECONDS:
                self._objects.remove(self._path(join(key, inner)), meta)

    def _keep_parent(self, key: str) -> None:
        if self.tree and (parent := key.rpartition("/")[0]):
            self._objects.touch(self._path(join(parent, _MARKER)))

    def _check_free(self, key: str, *, if_absent: bool = False) -> None:
        self._check_length(key)
        if self.tree:
            self._check_parents(key)
            if self._is_folder(key):
                raise self.taken(key) if if_absent else self.wrong_kind(key, "folder")

    def _check_parents(self, key: str) -> None:
        while self.tree and (key := key.rpartition("/")[0]):
            if self._file(key):
                raise self.wrong_kind(key, "file")

    def _check_length(self, key: str) -> None:
        if len(self._path(key).encode()) > _MAX_KEY_BYTES - _VERSION_BYTES * self.tree:
            raise InvalidPathError("This path is too long for the storage service. Shorten it.")

    def _not_a_file(self, key: str) -> StorageError:
        self._check_parents(key)
        return self.wrong_kind(key, "folder") if self.tree and self._is_folder(key) else self.missing(key)

    def _not_a_folder(self, key: str) -> StorageError:
        self._check_parents(join(key, _MARKER))
        return self.missing(key)

    def _file(self, key: str) -> Meta | None:
        too_long = len((path := self._path(key)).encode()) > _MAX_KEY_BYTES
        return meta if not too_long and (meta := self._objects.head(path)) and not meta.deleted else None

    def _is_folder(self, key: str) -> bool:
        too_long = len((path := self._path(key)).encode()) >= _MAX_KEY_BYTES
        return not too_long and any(not meta.deleted for page in self._objects.pages(path) for _, meta in page)

    def _file_path(self, key: str) -> str:
        if not key:
            raise self.wrong_kind(key, "folder")
        if len(self._path(key).encode()) > _MAX_KEY_BYTES:
            self._check_length(key)
        return self._path(key)

    def _path(self, key: str) -> str:
        return escaped(join(self._root, *self._prefix, *split(key)))


def _is_shown(name: str, meta: Meta) -> bool:
    return not meta.deleted and not name.startswith(RESERVED)


def _spool(data: Data) -> IO[bytes]:
    return spooled([data] if isinstance(data, bytes) else data)
