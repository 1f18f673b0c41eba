"""Content by its SHA-256, stored once across all packs. One instance serves one operation, under the lock."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from typing import IO

from echo_storage.checkpoints import packs
from echo_storage.errors import CorruptError, NewerFormatError, StorageError
from echo_storage.units import MB
from echo_storage.volume import Volume

PACK_BYTES = 16 * MB  # It is built in memory, and rewritten whole when some of it is dropped.
MAX_OBJECT_BYTES = 1024 * MB
_MARK = ".damaged"
_SCANS = 100  # After so many look-ups, a table is cheaper than scanning the indexes.

_Place = tuple[str, int, int]


class Objects:
    """A `dry` one stores nothing, and remembers only what is needed to read trees back."""

    def __init__(self, volume: Volume, *, dry: bool = False) -> None:
        import zstandard

        self._volume, self._dry, self._zstd = volume, dry, zstandard
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress
        listed = {entry.key: entry for entry in volume.list() if entry.kind == "file"}
        self.packs = {key: entry for key, entry in listed.items() if packs.NAME.fullmatch(key)}
        self.damaged = {key for key in self.packs if key + _MARK in listed}
        self.indexes: dict[str, bytes] = {}
        for key, entry in self.packs.items():
            try:
                self.indexes[key] = packs.read_index(volume, entry)
            except NewerFormatError:
                raise
            except CorruptError:
                self.damaged.add(key)
        self.added_bytes = 0
        self._pending: dict[bytes, bytes] = {}
        self._pending_bytes = self._lookups = 0
        self._uncommitted: list[str] = []
        self._table: dict[bytes, _Place] | None = None
        self._streams: dict[str, IO[bytes]] = {}

    def put(self, data: bytes, *, structure: bool = False) -> bytes:
        """Store `data` unless a sound pack has it, and return its digest."""
        digest = hashlib.sha256(data).digest()
        if (structure or not self._dry) and digest not in self._pending and self._locate(digest) is None:
            self.add_frame(digest, self._compress(data))
        return digest

    def add_frame(self, digest: bytes, frame: bytes) -> None:
        self._pending[digest] = frame
        self._pending_bytes += len(frame) + packs.INDEX_ENTRY.size
        self.added_bytes += len(frame) + packs.INDEX_ENTRY.size
        if self._pending_bytes >= PACK_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._dry or not self._pending:
            return
        key = os.urandom(16).hex() + ".pack"
        self.packs[key] = self._volume.put(key, packs.encode(self._pending), if_absent=True)
        self._uncommitted.append(key)
        self.indexes[key] = packs.read_index(self._volume, self.packs[key])
        if self._table is not None:
            self._table.update(self._places(key))
        self._pending, self._pending_bytes = {}, 0

    def commit(self) -> None:
        """Make all that was put durable, because something is about to point at it."""
        self.flush()
        self._uncommitted.clear()

    def close(self) -> None:
        """Take back the packs of an operation that failed."""
        for stream in self._streams.values():
            stream.close()
        for key in self._uncommitted:
            with contextlib.suppress(StorageError):
                self._volume.delete(key)

    def get(self, digest: bytes) -> bytes:
        return self.frame(digest)[1]

    def frame(self, digest: bytes) -> tuple[bytes, bytes]:
        """An object as stored and as it was put, from the first copy that is sound."""
        for frame in self._copies(digest):
            with contextlib.suppress(self._zstd.ZstdError):
                sized = 0 <= self._zstd.frame_content_size(frame) <= MAX_OBJECT_BYTES
                if sized and hashlib.sha256(data := self._decompress(frame)).digest() == digest:
                    return frame, data
        raise CorruptError(f"The stored object {digest.hex()[:12]} is damaged or missing. Run verify().")

    def audit(self) -> None:
        """Check every pack. A damaged one is marked, so that later checkpoints store its content afresh."""
        for key, entry in self.packs.items():
            if key in self.indexes and not packs.is_sound(self._volume, entry):
                if key not in self.damaged and not self._dry:
                    self._volume.put(key + _MARK, b"")
                self.damaged.add(key)
                self._table = None

    def drop(self, key: str) -> None:
        if stream := self._streams.pop(key, None):
            stream.close()
        # Nothing points at a dropped pack, so it may come back after a power cut.
        hasty = self._volume.child("", durable=False)
        hasty.delete(key)
        hasty.erase(key + _MARK)
        del self.packs[key], self.indexes[key]
        self.damaged.discard(key)
        self._table = None

    def _locate(self, digest: bytes) -> _Place | None:
        if self._table is None:
            self._lookups += 1
            sound = [key for key in self.indexes if key not in self.damaged]
            if self._lookups < _SCANS:
                return next(((key, *found) for key in sound if (found := packs.find(self.indexes[key], digest))), None)
            self._table = {digest: place for key in sound for digest, place in self._places(key)}
        return self._table.get(digest)

    def _places(self, key: str) -> Iterator[tuple[bytes, _Place]]:
        return ((digest, (key, offset, size)) for digest, offset, size in packs.entries(self.indexes[key]))

    def _copies(self, digest: bytes) -> Iterator[bytes]:
        if digest in self._pending:
            yield self._pending[digest]
        if place := self._locate(digest):
            yield self._read(*place)
        for key, index in self.indexes.items():
            if found := packs.find(index, digest):
                yield self._read(key, *found)

    def _read(self, key: str, offset: int, size: int) -> bytes:
        if key not in self._streams:
            if len(self._streams) >= 32:
                self._streams.pop(next(iter(self._streams))).close()
            self._streams[key] = self._volume.open(key)
        self._streams[key].seek(offset)
        return self._streams[key].read(min(size, self.packs[key].size))
