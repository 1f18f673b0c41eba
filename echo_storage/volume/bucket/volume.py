"""Files and folders on a bucket's flat keys."""

import builtins
import collections
import contextlib
import io
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    OnError,
    OpenFile,
    Select,
    Volume,
    blocks,
    join,
    split,
    unguarded,
    walk_order,
)
from echo_storage.volume.bucket import listing, reading
from echo_storage.volume.bucket.client import AT_ONCE, CachedRead, Client, tries
from echo_storage.volume.bucket.failures import Absent, Changed
from echo_storage.volume.bucket.keys import escaped, name_of, parent_of
from echo_storage.volume.bucket.lease import leased
from echo_storage.volume.bucket.listing import FOLDER_MARKER, SLASH_MARKER, VOID_MARKER
from echo_storage.volume.bucket.metadata import Meta
from echo_storage.volume.bucket.nodes import ObjectNode, OpenObject, file_entry, folder_entry, prefetched
from echo_storage.volume.bucket.objects import ObjectWriter, lease_has_ended
from echo_storage.volume.streams import spooled

_MAX_KEY_BYTES = 1024
_VERSION_BYTES = 40  # A file must leave room for the longer key of its old versions.
_CONSTANT_SECONDS = 60
_CONTENDED_SECONDS = 120.0  # Longer than a tombstone's lease. Some servers make each loser of a race wait for seconds.

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# One try at a change. It is given the object that is there, which may be a tombstone, and the file, if it is one.
_Attempt = Callable[[Meta | None, OpenObject | None], _Result]


class ObjectVolume(Volume):
    """A folder exists while any key is below it. Only a `tree` pays the requests to be exact about folders.

    A `key` is relative to the volume, as everywhere. A `path` is an object's full, escaped name in the bucket.
    """

    is_remote = True

    def __init__(self, client: Client, prefix: str, *, label: str = "") -> None:
        self._client = client
        self._writer = ObjectWriter(client, prefix)
        self._root = prefix
        self.label = label

    def stat(self, key: str) -> Entry | None:
        if not key:
            return folder_entry(key)
        if meta := self._file(key):
            return file_entry(key, meta)
        return folder_entry(key) if self._is_folder(key) else None

    def has_file(self, key: str) -> bool:
        return self._file(key) is not None

    def open(self, key: str) -> IO[bytes]:
        try:
            return reading.download(self._client, self._file_path(key))
        except Absent:
            raise self._not_a_file(key) from None

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        try:
            return reading.read(self._client, self._file_path(key), start, size)
        except Absent:
            raise self._not_a_file(key) from None

    def read_constant(self, key: str) -> bytes:
        path = self._path(key)
        now = time.monotonic()
        cached = self._client.constants.get(path)
        if cached is None or now - cached.read_at > _CONSTANT_SECONDS:
            cached = CachedRead(self.read(key), now)
            self._client.constants[path] = cached
        return cached.data

    def put(
        self, key: str, data: Data, *, if_absent: bool = False, guard: Guard = unguarded, mode: int | None = None
    ) -> Entry:
        path = self._file_path(key)
        with _spool(data) as body:
            if if_absent and guard is unguarded and not self.tree:
                with self._client.turn(path), contextlib.suppress(Changed):  # The usual case, in one request.
                    return file_entry(key, self._writer.swap(path, None, body))
            meta = self._put(key, body, if_absent=if_absent, guard=guard, added_bytes=_size(body))
            return file_entry(key, meta)

    def update(
        self, key: str, change: Callable[[OpenFile | None], Data | None], *, guard: Guard = unguarded
    ) -> Entry | None:
        def attempt(old: Meta | None, file: OpenObject | None) -> Entry | None:
            if file is None:
                self._check_free(key)
            data = change(file)
            if data is None:
                return None
            with _spool(data) as body, guard(file, _size(body)):
                return file_entry(key, self._writer.swap(self._path(key), old, body))

        return self._until_unchanged(key, attempt)

    def move(self, source: str, target: str, *, overwrite: bool = False, guard: Guard = unguarded) -> None:
        self.check_move(source, target)
        if self._file(source):
            self._move_file(source, target, overwrite=overwrite, guard=guard)
        else:
            self._move_folder(source, target)

    def delete(self, key: str, *, guard: Guard = unguarded) -> None:
        def attempt(old: Meta | None, file: OpenObject | None) -> None:
            if file is None:
                self._delete_folder(key)
                return
            self._keep_parent(key)
            if guard is unguarded and not self.tree:
                self._writer.drop(self._path(key))
                return
            with guard(file, 0):
                self._writer.remove(self._path(key), file.meta)

        self._until_unchanged(key, attempt, wait_for_delete=False)

    def mkdir(self, key: str, *, mode: int | None = None) -> None:
        if not key:
            return
        marker = join(key, FOLDER_MARKER)
        self._check_length(key)
        self._check_parents(marker)
        self._writer.touch(self._path(marker))

    def list(self, key: str = "") -> builtins.list[Entry]:
        level = listing.level(self._client, self._path(key))
        folders = level.prefixes
        if self.tree and folders:
            folders = self._real_folders(key, folders)
        if key and not level.objects and not folders:
            raise self._not_a_folder(key)
        entries = [file_entry(join(key, name), meta) for name, meta in level.objects.items() if _is_shown(name, meta)]
        return entries + [folder_entry(join(key, name)) for name in dict.fromkeys(folders)]

    def walk(
        self,
        key: str = "",
        *,
        select: Select | None = None,
        on_error: Callable[[str, StorageError], object] | None = None,
    ) -> Iterator[Node]:
        entries_by_folder = self._entries_by_folder(key)
        if key and not entries_by_folder:
            raise self._not_a_folder(key)

        def visit(folder: str) -> Iterator[Node]:
            etags = entries_by_folder.pop(folder, {})
            nodes: builtins.list[Node] = [ObjectNode(self, entry, etag) for entry, etag in etags.items()]
            if select:
                nodes = select(folder, nodes)
            for node in sorted(nodes, key=walk_order):
                yield node
                if node.kind == "folder":
                    yield from visit(node.key)

        yield from visit(key)

    def scan(self, *, enter: Callable[[str], bool], on_error: OnError) -> Iterator[Entry]:
        for key, meta in listing.objects(self._client, self._path("")):
            if _is_shown(name_of(key), meta):
                yield Entry(key, "file", meta.size, meta.modified, meta.etag)

    def delete_many(self, keys: Sequence[str]) -> dict[str, StorageError]:
        try:
            self._writer.drop_many([self._path(key) for key in keys])
        except StorageError as error:  # obstore does not say which of them went.
            return dict.fromkeys(keys, error)
        return {}

    def drop_empty_folders(self, keys: Iterable[str]) -> None:
        """A folder that has no marker goes with its last key."""

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> builtins.list[_Result]:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return builtins.list(pool.map(work, items))

    def measure(self) -> tuple[int, int]:
        files = 0
        size = 0
        for page in listing.pages(self._client, self._path("")):
            for key, meta in page.items():
                if _is_shown(name_of(key), meta):
                    files += 1
                    size += meta.size
        return files, size

    def leftovers(self, key: str = "") -> builtins.list[Entry]:
        return []

    def lock(
        self, key: str = "", *, timeout: float = LOCK_SECONDS, shared: bool = False
    ) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def lease(self, key: str, *, timeout: float = LOCK_SECONDS) -> Iterator[Callable[[], None]]:
        with leased(self, key, timeout) as check:
            yield check

    def prefetch(self, nodes: Iterable[Node]) -> Iterator[Node]:
        return prefetched(nodes)

    def keeps_old_versions(self) -> bool:
        """Only the reply to a put shows this, so the service is checked now if nothing has been written yet."""
        self._writer.check_service()
        return self._client.is_versioned

    # Changes

    def _until_unchanged(self, key: str, attempt: _Attempt[_Result], *, wait_for_delete: bool = True) -> _Result:
        """Run `attempt` on what is there, again and again until no one else gets in between."""
        path = self._file_path(key)
        for _ in tries(seconds=_CONTENDED_SECONDS, most=math.inf, longest_pause=0.5):
            with self._client.turn(path), contextlib.suppress(Changed):
                old = reading.head(self._client, path)
                if old is None:
                    return attempt(None, None)
                if not old.deleted:
                    return attempt(old, OpenObject(self._client, path, key, old))
                if not wait_for_delete or lease_has_ended(old):
                    return attempt(old, None)
        raise BusyError(f"Others kept changing {self.show(key)}. Try again.")

    def _put(self, key: str, body: IO[bytes], *, if_absent: bool, guard: Guard, added_bytes: int) -> Meta:
        def attempt(old: Meta | None, file: OpenObject | None) -> Meta:
            if file is None:
                self._check_free(key, if_absent=if_absent)
            elif if_absent:
                raise self.taken(key)
            with guard(file, added_bytes):
                return self._writer.swap(self._path(key), old, body)

        return self._until_unchanged(key, attempt)

    def _move_file(self, source: str, target: str, *, overwrite: bool = False, guard: Guard = unguarded) -> None:
        """Copy, then delete exactly what was copied. If the source was written meanwhile, copy it again."""
        copied: Meta | None = None

        def copy(body: IO[bytes]) -> Meta:
            if copied is None:
                return self._put(target, body, if_absent=not overwrite, guard=guard, added_bytes=0)
            try:
                return self._writer.swap(self._path(target), copied, body)
            except Changed:  # Both have been written since, so both stay.
                raise self.taken(target) from None

        def attempt(old: Meta | None, file: OpenObject | None) -> None:
            nonlocal copied
            if file is None:
                if copied and overwrite:  # What the copy replaced cannot be put back, so the move stands.
                    return
                if copied:  # Another caller took the source first.
                    with contextlib.suppress(Changed):
                        self._writer.remove(self._path(target), copied)
                raise self.missing(source)
            with file.open() as stream, _spool(blocks(stream)) as body:
                copied = copy(body)
            self._keep_parent(source)
            if self._file(source) != file.meta:  # Its ETag does not show that the same bytes were moved onto it.
                raise Changed
            self._writer.remove(self._path(source), file.meta)

        self._until_unchanged(source, attempt, wait_for_delete=False)

    def _move_folder(self, source: str, target: str) -> None:
        def new_key(node: Node) -> str:
            return target + node.key.removeprefix(source)

        nodes = builtins.list(self.walk(source))
        if self.stat(target):
            raise self.taken(target)
        for node in nodes:
            self._check_length(new_key(node))

        self.mkdir(target)
        folders = [source]
        for node in nodes:
            if node.kind == "folder":
                self.mkdir(new_key(node))
                folders.append(node.key)
            else:
                with contextlib.suppress(NotFoundError):
                    self._move_file(node.key, new_key(node))
        for folder in reversed(folders):
            with contextlib.suppress(NotFoundError):
                self.delete(folder)

    def _delete_folder(self, key: str) -> None:
        inside = next(listing.pages(self._client, self._path(key)), None)
        if inside is None:
            raise self.missing(key)
        others = {inner: meta for inner, meta in inside.items() if inner not in (FOLDER_MARKER, SLASH_MARKER)}
        if not all(meta.deleted for meta in others.values()):
            raise self.not_empty(key)
        self._keep_parent(key)
        for inner, tombstone in others.items():
            if lease_has_ended(tombstone):
                self._writer.remove(self._path(join(key, inner)), tombstone)
        if FOLDER_MARKER in inside:
            self._writer.drop(self._path(join(key, FOLDER_MARKER)))
        if SLASH_MARKER in inside:
            self._delete_slash_marker(key)

    def _delete_slash_marker(self, key: str) -> None:
        """obstore cannot name it. SeaweedFS takes the name without the slash; elsewhere it can only be made void."""
        path = self._path(key)
        self._writer.drop(path)
        if SLASH_MARKER in listing.level(self._client, path).objects:
            self._writer.touch(join(path, VOID_MARKER))

    def _keep_parent(self, key: str) -> None:
        parent = parent_of(key)
        if self.tree and parent:
            self._writer.touch(self._path(join(parent, FOLDER_MARKER)))

    # Folders

    def _real_folders(self, key: str, names: builtins.list[str]) -> builtins.list[str]:
        """Some services go on listing a prefix that has been emptied. One page of keys vouches for most."""
        vouched_for = listing.some_names(self._client, self._path(key))

        def is_real(name: str) -> bool:
            return name in vouched_for or self._is_folder(join(key, name))

        with ThreadPoolExecutor(AT_ONCE) as pool:
            return builtins.list(itertools.compress(names, pool.map(is_real, names)))

    def _entries_by_folder(self, top: str) -> dict[str, dict[Entry, str]]:
        """All that is below a folder, with each file's ETag, from one flat listing."""
        entries = collections.defaultdict[str, dict[Entry, str]](dict)
        for page in listing.pages(self._client, self._path(top)):
            for inner, meta in page.items():
                key = join(top, inner)
                folder = parent_of(key)
                siblings = entries[folder]  # Even a key that is not shown makes its folder exist.
                if _is_shown(name_of(key), meta):
                    siblings[file_entry(key, meta)] = meta.etag
                while folder != top and folder_entry(folder) not in entries[parent_of(folder)]:
                    entries[parent_of(folder)][folder_entry(folder)] = ""
                    folder = parent_of(folder)
        return entries

    def _is_folder(self, key: str) -> bool:
        path = self._path(key)
        return len(path.encode()) < _MAX_KEY_BYTES and listing.has_keys(self._client, path)

    # Checks, and the errors for what is not there

    def _check_free(self, key: str, *, if_absent: bool = False) -> None:
        self._check_length(key)
        self._check_parents(key)
        if self.tree and self._is_folder(key):
            raise self.taken(key) if if_absent else self.wrong_kind(key, "folder")

    def _check_parents(self, key: str) -> None:
        if not self.tree:
            return
        parent = parent_of(key)
        while parent:
            if self._file(parent):
                raise self.wrong_kind(parent, "file")
            parent = parent_of(parent)

    def _check_length(self, key: str) -> None:
        most = _MAX_KEY_BYTES - _VERSION_BYTES if self.tree else _MAX_KEY_BYTES
        if len(self._path(key).encode()) > most:
            raise _too_long()

    def _not_a_file(self, key: str) -> StorageError:
        self._check_parents(key)
        if self.tree and self._is_folder(key):
            return self.wrong_kind(key, "folder")
        return self.missing(key)

    def _not_a_folder(self, key: str) -> StorageError:
        self._check_parents(join(key, FOLDER_MARKER))
        return self.missing(key)

    # From keys to objects

    def _file(self, key: str) -> Meta | None:
        path = self._path(key)
        if len(path.encode()) > _MAX_KEY_BYTES:
            return None
        meta = reading.head(self._client, path)
        return meta if meta and not meta.deleted else None

    def _file_path(self, key: str) -> str:
        if not key:
            raise self.wrong_kind(key, "folder")
        path = self._path(key)
        if len(path.encode()) > _MAX_KEY_BYTES:
            raise _too_long()
        return path

    def _path(self, key: str) -> str:
        return escaped(join(self._root, *self._prefix, *split(key)))


def _is_shown(name: str, meta: Meta) -> bool:
    return not meta.deleted and not name.startswith(RESERVED)


def _too_long() -> StorageError:
    return InvalidPathError("This path is too long for the storage service. Shorten it.")


def _spool(data: Data) -> IO[bytes]:
    return spooled([data] if isinstance(data, bytes) else data)


def _size(body: IO[bytes]) -> int:
    return body.seek(0, io.SEEK_END)
