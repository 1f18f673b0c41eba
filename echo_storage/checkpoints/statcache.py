"""What the last scan saw, so that the next reads only what changed. Losing it only costs time."""

import contextlib
import marshal
import sys
import zlib
from typing import Any, NamedTuple

from echo_storage.checkpoints.repository import Repository
from echo_storage.errors import StorageError

# marshal is several times faster than JSON here, but only holds within one version of Python.
_MAGIC = b"ECHOSTAT1" + bytes(sys.version_info[:2])

# A folder's rows, marshalled; the ignore rules that it inherited; its own; whether the rows alone tell that
# nothing changed; its tree; its subfolders' trees; and what it skipped. A plain tuple, as marshal needs.
Seen = tuple[bytes, str, bytes, bool, str, dict[str, str], dict[str, str]]


class StatCache(NamedTuple):
    folders: dict[str, Seen]
    # Databases and extras, by name: their signature, their item and their schema.
    singles: dict[str, tuple[Any, tuple[str, int, int, str], str]]


def load(repository: Repository, key: str) -> StatCache:
    """The cache, if all that it points at is still stored and sound."""
    with contextlib.suppress(StorageError):
        data = memoryview(repository.caches.read(key))
        if data[: len(_MAGIC)] == _MAGIC and zlib.crc32(data[:-4]).to_bytes(4) == data[-4:]:
            checkpoint_id, collections, packs, damaged, folders, singles = marshal.loads(data[len(_MAGIC) : -4])
            repository.catalog.read(checkpoint_id)
            stored = collections != repository.ledger["collections"] or packs <= repository.objects.packs.keys()
            if stored and repository.objects.damaged <= damaged:
                return StatCache(folders, singles)
    return StatCache({}, {})


def save(repository: Repository, key: str, checkpoint_id: str, cache: StatCache) -> None:
    objects = repository.objects
    body = marshal.dumps(
        (checkpoint_id, repository.ledger["collections"], set(objects.packs), objects.damaged, *cache), 2
    )
    with contextlib.suppress(StorageError):
        repository.caches.put(key, [_MAGIC, body, zlib.crc32(body, zlib.crc32(_MAGIC)).to_bytes(4)])
