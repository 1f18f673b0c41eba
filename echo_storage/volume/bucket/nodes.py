"""An object that was listed, or that a write is about to replace."""

import collections
import contextlib
import io
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO

from echo_storage.errors import StorageError
from echo_storage.volume.base import BLOCK, Entry, Node, OpenFile, Volume, blocks
from echo_storage.volume.bucket.client import Absent, Changed
from echo_storage.volume.bucket.objects import Meta, Objects
from echo_storage.volume.bucket.payloads import IN_MEMORY

AT_ONCE = 32


def entry_of(key: str, meta: Meta | None) -> Entry:
    return Entry(key, "file", meta.size, meta.modified) if meta else Entry(key, "folder", 0, 0.0)


class ObjectNode(Node):
    __slots__ = ("_entry", "_volume", "fetched", "key", "kind", "name")

    def __init__(self, volume: Volume, entry: Entry) -> None:
        self._volume, self._entry, self.key, self.kind = volume, entry, entry.key, entry.kind
        self.name = entry.key.rpartition("/")[2]
        self.fetched: bytes | None = None

    def stat(self) -> Entry:
        return self._entry

    def open(self) -> IO[bytes]:
        return self._volume.open(self.key) if self.fetched is None else io.BytesIO(self.fetched)

    def head(self, size: int) -> bytes:
        return self._volume.read(self.key, 0, size) if self.fetched is None else self.fetched[:size]


class OpenObject(OpenFile):
    """Reading it raises `Changed` if it is no longer there, and the write then starts again."""

    __slots__ = ("_data", "_meta", "_objects", "_path", "key", "kind", "name")

    def __init__(self, objects: Objects, path: str, key: str, meta: Meta) -> None:
        self._objects, self._path, self._meta = objects, path, meta
        self.key, self.name, self.kind = key, key.rpartition("/")[2], "file"
        self._data: bytes | None = None

    def stat(self) -> Entry:
        return entry_of(self.key, self._meta)

    def open(self) -> IO[bytes]:
        if self._data is None:
            try:
                stream = self._objects.open(self._path, self._meta.etag)
            except Absent:
                raise Changed from None
            if self._meta.size > IN_MEMORY:
                return stream
            with stream:
                self._data = stream.read()
        return io.BytesIO(self._data)

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def preserve(self, volume: Volume, key: str) -> None:
        with self.open() as stream:
            volume.put(key, blocks(stream), if_absent=True)


def prefetched(nodes: Iterable[Node]) -> Iterator[Node]:
    def fetch(node: Node) -> Node:
        if isinstance(node, ObjectNode) and node.kind == "file" and node.stat().size <= BLOCK:
            with contextlib.suppress(StorageError):  # Its reader meets the error again, and knows what to do.
                node.fetched = node.read()
        return node

    def handed_over(future: Future[Node]) -> Iterator[Node]:
        yield (node := future.result())
        if isinstance(node, ObjectNode):
            node.fetched = None

    pool, ahead = ThreadPoolExecutor(AT_ONCE), collections.deque[Future[Node]]()
    try:
        for node in nodes:
            ahead.append(pool.submit(fetch, node))
            if len(ahead) > 2 * AT_ONCE:
                yield from handed_over(ahead.popleft())
        while ahead:
            yield from handed_over(ahead.popleft())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
