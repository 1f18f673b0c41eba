"""An object that was listed, or that a write is about to replace."""

import collections
import contextlib
import io
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO

from echo_storage.errors import StorageError
from echo_storage.volume.base import BLOCK, Entry, Node, OpenFile, Volume, blocks
from echo_storage.volume.bucket.client import AT_ONCE, Client
from echo_storage.volume.bucket.failures import Absent, Changed
from echo_storage.volume.bucket.keys import name_of
from echo_storage.volume.bucket.metadata import Meta
from echo_storage.volume.bucket.payloads import IN_MEMORY
from echo_storage.volume.bucket.reading import download


def file_entry(key: str, meta: Meta) -> Entry:
    return Entry(key, "file", meta.size, meta.modified)


def folder_entry(key: str) -> Entry:
    return Entry(key, "folder", 0, 0.0)


class ObjectNode(Node):
    """A file or folder of a walk. `fetched` has its bytes while they are read ahead."""

    __slots__ = ("_entry", "_volume", "etag", "fetched", "key", "kind", "name")

    def __init__(self, volume: Volume, entry: Entry, etag: str) -> None:
        self.etag = etag
        self._volume = volume
        self._entry = entry
        self.key = entry.key
        self.name = name_of(entry.key)
        self.kind = entry.kind
        self.fetched: bytes | None = None

    def stat(self) -> Entry:
        return self._entry

    def open(self) -> IO[bytes]:
        return self._volume.open(self.key) if self.fetched is None else io.BytesIO(self.fetched)

    def head(self, size: int) -> bytes:
        return self._volume.read(self.key, 0, size) if self.fetched is None else self.fetched[:size]


class OpenObject(OpenFile):
    """Reading it raises `Changed` if it is no longer there, and the write then starts again."""

    __slots__ = ("_client", "_data", "_path", "etag", "key", "kind", "meta", "name")

    def __init__(self, client: Client, path: str, key: str, meta: Meta) -> None:
        self._client = client
        self._path = path
        self.meta = meta
        self.etag = meta.etag
        self.key = key
        self.name = name_of(key)
        self.kind = "file"
        self._data: bytes | None = None

    def stat(self) -> Entry:
        return file_entry(self.key, self.meta)

    def open(self) -> IO[bytes]:
        if self._data is None:
            try:
                stream = download(self._client, self._path, self.meta.etag)
            except Absent:
                raise Changed from None
            if self.meta.size > IN_MEMORY:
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
    """The same nodes in the same order, with small files downloaded ahead of their turn."""

    def fetch(node: Node) -> Node:
        if isinstance(node, ObjectNode) and node.kind == "file" and node.stat().size <= BLOCK:
            with contextlib.suppress(StorageError):  # Its reader meets the error again, and knows what to do.
                node.fetched = node.read()
        return node

    def handed_over(future: Future[Node]) -> Iterator[Node]:
        node = future.result()
        yield node
        if isinstance(node, ObjectNode):
            node.fetched = None  # The caller may keep the node, but not its bytes.

    pool = ThreadPoolExecutor(AT_ONCE)
    ahead = collections.deque[Future[Node]]()
    try:
        for node in nodes:
            ahead.append(pool.submit(fetch, node))
            if len(ahead) > 2 * AT_ONCE:
                yield from handed_over(ahead.popleft())
        while ahead:
            yield from handed_over(ahead.popleft())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
