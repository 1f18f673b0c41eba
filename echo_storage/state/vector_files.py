"""The files of a vector index: the index itself, and the batches of vectors that wait to be merged into it.

Both are a header, the embedder's probe and a body. They are derived, so they have a checksum and are never synced.
"""

import os
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from echo_storage.errors import NotFoundError, import_extra
from echo_storage.records import check_version
from echo_storage.text.embedder import Array, Embedder
from echo_storage.volume import LocalVolume

Index = Any  # Of usearch, which is an extra and is imported on first use.

_HEADER = struct.Struct("<8sHII")  # The magic, the version, the dimensions, and the CRC-32 of the rest.
_VERSION = 1
_INDEX_MAGIC = b"ECHOVECS"
_BATCH_MAGIC = b"ECHOADDS"
_BATCH_NAME = re.compile(r"[0-9a-f]{32}\.vectors")
_FLOAT_BYTES = 4


class Batch(NamedTuple):
    """Texts that were embedded together: their hashes, and a row of `vectors` for each."""

    hashes: list[int]
    vectors: Array


class VectorFiles:
    """`<name>.index` and `<name>.pending/`. A file that is damaged or another embedder's reads as if it were empty."""

    def __init__(self, volume: LocalVolume, name: str, embedder: Embedder) -> None:
        self._volume = volume.child("", durable=False)
        self._embedder = embedder
        self._index_key = f"{name}.index"
        self._batches_key = f"{name}.pending"
        self.address = volume.address(self._index_key)

    def index_stamp(self, *, ours: bool = False) -> object:
        return self._volume.stamp(self._index_key, ours=ours)

    def has_index(self) -> bool:
        return self._volume.stat(self._index_key) is not None

    def load_index(self) -> Index:
        body = self._read(self._index_key, _INDEX_MAGIC)
        index = self._empty_index()
        if body is None:
            return index
        try:
            index.load(body)
        except (RuntimeError, ValueError):  # Another release of usearch wrote it.
            return self._empty_index()
        return index

    def save_index(self, index: Index) -> None:
        self._write(self._index_key, _INDEX_MAGIC, index.save())

    def load_batches(self) -> Iterator[Batch]:
        for key in self._batch_keys():
            body = self._read(key, _BATCH_MAGIC)
            if body is not None:
                rows = import_extra("numpy", "vectors").frombuffer(body, self._row_type())
                yield Batch(rows["hash"].tolist(), rows["vector"])

    def save_batch(self, batch: Batch) -> None:
        rows = import_extra("numpy", "vectors").empty(len(batch.hashes), self._row_type())
        rows["hash"] = batch.hashes
        rows["vector"] = batch.vectors
        self._write(f"{self._batches_key}/{os.urandom(16).hex()}.vectors", _BATCH_MAGIC, rows.tobytes())

    def erase_batches(self) -> None:
        for key in self._batch_keys():
            self._volume.erase(key)

    def erase(self) -> None:
        self._volume.erase(self._index_key)
        self.erase_batches()

    def _batch_keys(self) -> list[str]:
        entries = self._volume.child(self._batches_key).list()
        names = [entry.key for entry in entries if entry.kind == "file" and _BATCH_NAME.fullmatch(entry.key)]
        return [f"{self._batches_key}/{name}" for name in names]

    def _row_type(self) -> list[tuple[Any, ...]]:
        """One row of a batch's body, as numpy describes it."""
        return [("hash", "<u8"), ("vector", "<f4", (len(self._embedder.probe),))]

    def _empty_index(self) -> Index:
        usearch = import_extra("usearch.index", "vectors")
        return usearch.Index(ndim=len(self._embedder.probe), metric="cos", dtype="f32")

    def _read(self, key: str, expected_magic: bytes) -> memoryview | None:
        """A file's body, or None if the file is missing, damaged or another embedder's."""
        try:
            data = memoryview(self._volume.read(key))
        except NotFoundError:
            return None
        if len(data) < _HEADER.size:
            return None
        magic, version, dimensions, checksum = _HEADER.unpack_from(data)
        rest = data[_HEADER.size :]
        if magic != expected_magic or zlib.crc32(rest, version + dimensions) != checksum:
            return None
        check_version(version, _VERSION, self._volume.show(key))
        probe_size = _FLOAT_BYTES * dimensions
        probe = import_extra("numpy", "vectors").frombuffer(bytes(rest[:probe_size]), "<f4")
        if not self._embedder.matches(probe):
            return None
        return rest[probe_size:]

    def _write(self, key: str, magic: bytes, body: bytes) -> None:
        dimensions = len(self._embedder.probe)
        probe = self._embedder.probe.astype("<f4").tobytes()
        # Starting from the version and the dimensions makes the checksum cover them too.
        checksum = zlib.crc32(body, zlib.crc32(probe, _VERSION + dimensions))
        self._volume.put(key, [_HEADER.pack(magic, _VERSION, dimensions, checksum), probe, body])
