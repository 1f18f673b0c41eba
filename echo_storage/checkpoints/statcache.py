"""What the last scan saw, so that the next reads only what changed. Losing it only costs time.

The file is a magic string, a marshalled body and a CRC. With any other magic string it counts as missing.
While a watcher runs, the cache stays in memory, and the file is written only after a whole walk and at the end.
"""

import contextlib
import marshal
import sys
import zlib
from typing import NamedTuple

from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.trees import Item
from echo_storage.errors import StorageError
from echo_storage.volume import LocalVolume
from echo_storage.walking import FolderStamp, Seen, Watcher

# marshal is several times faster than JSON here, but only holds within one version of Python.
_MAGIC = b"ECHOSTAT2" + bytes(sys.version_info[:2])
_CRC_BYTES = 4


class CachedFolder(NamedTuple):
    """What a scan made of a folder."""

    tree: str
    subfolders: dict[str, str | None]  # The tree of each that it went into. None if that could not be listed.
    left_out: dict[str, str]  # Why, by path.


class CachedFile(NamedTuple):
    """A file that no folder's stamp covers: a database, which changes through its log, or one of the extras."""

    signature: object
    item: Item
    schema: str = ""


class Watched(NamedTuple):
    """What a scan under a watcher adds."""

    watcher: Watcher
    seen: dict[str, Seen]
    walked_at: float  # When no folder was last passed over, by `time.monotonic`.
    was_whole_walk: bool


class StatCache(NamedTuple):
    stamps: dict[str, FolderStamp]  # By folder, what the walk saw,
    folders: dict[str, CachedFolder]  # and what the scan made of it.
    files: dict[str, CachedFile]
    watched: Watched | None = None

    @staticmethod
    def empty() -> "StatCache":
        return StatCache({}, {}, {})


class _StoreState(NamedTuple):
    """The store as it was when the cache was saved."""

    checkpoint_id: str
    collections: int  # How often garbage had been collected.
    packs: set[str]
    damaged: set[str]


class _Kept(NamedTuple):
    """A cache that a watcher holds."""

    caches: LocalVolume
    key: str
    state: _StoreState
    cache: StatCache

    def close(self) -> None:
        with contextlib.suppress(StorageError):
            if self.caches.has_file(self.key):  # Or the store has been removed.
                _write(self.caches, self.key, self.state, self.cache)


def recall(repository: Repository, key: str, watcher: Watcher | None) -> StatCache:
    """The cache that the watcher holds, or else the file's."""
    kept: _Kept | None = watcher.kept.get(key) if watcher else None
    with contextlib.suppress(StorageError):
        if kept and _is_intact(repository, kept.state):
            return kept.cache
    return load(repository, key)


def load(repository: Repository, key: str) -> StatCache:
    """The cache, if all that it points at is still stored and sound."""
    try:
        data = memoryview(repository.caches.read(key))
        if data[: len(_MAGIC)] != _MAGIC or _crc(data[:-_CRC_BYTES]) != data[-_CRC_BYTES:]:
            return StatCache.empty()
        state, stamps, folders, files = marshal.loads(data[len(_MAGIC) : -_CRC_BYTES])
        if not _is_intact(repository, _StoreState(*state)):
            return StatCache.empty()
    except StorageError:
        return StatCache.empty()
    return StatCache(
        {folder: FolderStamp._make(stamp) for folder, stamp in stamps.items()},
        {folder: CachedFolder._make(cached) for folder, cached in folders.items()},
        {name: CachedFile(signature, Item(*item), schema) for name, (signature, item, schema) in files.items()},
    )


def save(repository: Repository, key: str, checkpoint_id: str, cache: StatCache) -> None:
    objects = repository.objects
    state = _StoreState(checkpoint_id, repository.ledger["collections"], set(objects.packs), set(objects.damaged))
    if cache.watched:
        cache.watched.watcher.kept[key] = _Kept(repository.caches, key, state, cache)
    if cache.watched is None or cache.watched.was_whole_walk:
        _write(repository.caches, key, state, cache)


def _write(caches: LocalVolume, key: str, state: _StoreState, cache: StatCache) -> None:
    # marshal takes only plain tuples.
    stamps = {folder: tuple(stamp) for folder, stamp in cache.stamps.items()}
    folders = {folder: tuple(cached) for folder, cached in cache.folders.items()}
    files = {name: (cached.signature, tuple(cached.item), cached.schema) for name, cached in cache.files.items()}
    data = _MAGIC + marshal.dumps((tuple(state), stamps, folders, files), 2)
    with contextlib.suppress(StorageError):
        caches.put(key, [data, _crc(data)])


def _is_intact(repository: Repository, then: _StoreState) -> bool:
    """Whether the objects of the cache's checkpoint can still be relied on. Raises if that checkpoint is gone."""
    repository.catalog.read(then.checkpoint_id)
    # A collection replaces packs, but keeps all that a checkpoint uses. A pack that went without one was lost.
    was_collected = then.collections != repository.ledger["collections"]
    has_every_pack = then.packs <= repository.objects.packs.keys()
    return (was_collected or has_every_pack) and repository.objects.damaged <= then.damaged


def _crc(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_CRC_BYTES)
