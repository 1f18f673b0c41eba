"""Storing one file or database for a scan, and telling a database's side files from files that are named like them."""

import contextlib
import math
import os
import stat
import time

from echo_storage.checkpoints import trees
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.statcache import CachedFile
from echo_storage.checkpoints.trees import FILE_BLOCK, Item, skipped
from echo_storage.errors import AccessDeniedError, CorruptError, LimitError, NotFoundError, StorageError
from echo_storage.units import human_size
from echo_storage.volume.descriptors import SQLITE_MAGIC
from echo_storage.volume.failures import Translated
from echo_storage.volume.folder import is_settled
from echo_storage.volume.nodes import LocalNode
from echo_storage.walking import Status, raise_if_shortage

UNREADABLE = "cannot be read"

# How SQLite starts a write-ahead log, a rollback journal and a log's index, also those of an encrypted database.
_SIDE_FILE_MAGICS = tuple(map(bytes.fromhex, ("377f0682", "377f0683", "d9d505f920a163d7", "18e22d00", "002de218")))
_INDEX_HEADER_BYTES = 48
_DESCRIPTORS_FOR_A_COPY = 8  # A database, its side files, the copy, and the folders on the way to them.


def too_large(max_bytes: float) -> str:
    return f"is over checkpoint.max_file_size_mb ({human_size(max_bytes)})"


def is_side_file(file: LocalNode, owner: LocalNode) -> bool:
    """Whether a file that is named like the log or journal of `owner` is one. If either cannot be read, it may be."""
    try:
        size = len(SQLITE_MAGIC)
        return owner.head(size) == SQLITE_MAGIC or file.head(size).startswith(_SIDE_FILE_MAGICS)
    except StorageError as error:
        raise_if_shortage(error)
        return True


class Capture:
    """Turns files into items. It stops once the plain files have added `budget` bytes to the store.

    `before` holds the databases and extras that the last scan stored, and `cached` gathers those of this one.
    """

    def __init__(self, repository: Repository, before: dict[str, CachedFile], budget: float) -> None:
        self._repository = repository
        self._objects = repository.objects
        self._before = before
        self._budget = budget
        self._started_ns = time.time_ns()
        self.cached: dict[str, CachedFile] = {}

    def workspace_file(self, node: LocalNode, status: Status, max_bytes: float) -> Item:
        if node.key in self._before and self._reuse(node.key, self._signature(node, status)):
            return self.cached[node.key].item
        return self._store(node.key, node, status, max_bytes)

    def extra(self, cache_key: str, node: LocalNode, status: Status) -> Item:
        """One of the agent's own files. No size limit applies to those."""
        signature = self._signature(node, status)
        if self._reuse(cache_key, signature):
            return self.cached[cache_key].item
        item = self._store(cache_key, node, status, math.inf)
        if item.kind in ("file", "large"):
            self.cached[cache_key] = CachedFile(signature, item)
        return item

    def _reuse(self, cache_key: str, signature: object) -> bool:
        """Carry over what the last scan stored, if the file is the same."""
        before = self._before.get(cache_key)
        if before is None or signature is None or before.signature != signature:
            return False
        self.cached[cache_key] = before
        return True

    def _store(self, cache_key: str, node: LocalNode, status: Status, max_bytes: float) -> Item:
        if not status.is_file:
            return skipped("is a special file")
        # One byte more than is expected, so that a single read also shows where a small file ends.
        wanted = min(status.size, FILE_BLOCK) + 1
        try:
            head = node.head(wanted)
        except NotFoundError:
            raise
        except StorageError as error:
            raise_if_shortage(error)
            return skipped(UNREADABLE)
        if head.startswith(SQLITE_MAGIC):
            with contextlib.suppress(CorruptError):  # Then its bytes are all there is to save.
                return self._store_database(cache_key, node, status)
        mode = stat.S_IMODE(status.mode)
        if len(head) == status.size and len(head) < wanted:
            return Item("file", mode, len(head), self._put(head).hex())
        with node.open() as stream:
            return trees.store_file(self._put, stream, mode, max_bytes) or skipped(too_large(max_bytes))

    def _store_database(self, cache_key: str, node: LocalNode, status: Status) -> Item:
        signature = self._signature(node, status)
        before = self._before.get(cache_key)
        added_so_far = self._objects.added_bytes
        try:
            item, schema = self._repository.databases.take(node.volume, node.key, before.item if before else None)
        except AccessDeniedError:
            _require_spare_descriptors(node)
            return skipped(UNREADABLE)
        self._budget += self._objects.added_bytes - added_so_far  # Databases do not count.
        self.cached[cache_key] = CachedFile(signature, item, schema)
        return item

    def _put(self, data: bytes) -> bytes:
        digest = self._objects.put(data)
        if self._objects.added_bytes > self._budget:
            raise LimitError(
                "The workspace's files alone pass checkpoint.max_total_size_mb. Raise it, or add to checkpoint.exclude."
            )
        return digest

    def _signature(self, node: LocalNode, status: Status) -> object:
        """What stays the same only while a file, or a database, does. None if there is no telling."""
        if not is_settled(status, self._started_ns):
            return None
        row = node.folder.row(node.name + "-wal")
        log = Status(*row) if row else None
        if log is None or log.size == 0:
            return tuple(status)
        # A commit shows in the header of the log's index, which may be long after its frames were written.
        try:
            index_header = node.volume.read(node.key + "-shm", size=_INDEX_HEADER_BYTES)
        except StorageError:
            return None
        # Without the log's ctime, which changes whenever it is opened.
        return tuple(status), index_header, log.size, log.mtime_ns, log.inode


def _require_spare_descriptors(node: LocalNode) -> None:
    """SQLite has one error for a file that it may not open and for a lack of descriptors. Raise if it was the lack."""
    with Translated(node.volume, node.key), contextlib.ExitStack() as opened:
        for _ in range(_DESCRIPTORS_FOR_A_COPY):
            opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))
