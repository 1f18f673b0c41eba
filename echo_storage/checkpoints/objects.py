"""Content by its SHA-256, stored once across all packs. One instance serves one operation, under the lock."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from echo_storage.checkpoints import packs, paths
from echo_storage.errors import CorruptError, NewerFormatError, StorageError
from echo_storage.units import MB
from echo_storage.volume import Entry, Volume

PACK_BYTES = 16 * MB  # A pack is built in memory, and rewritten whole when some of it is dropped.
MAX_OBJECT_BYTES = 1024 * MB
_LOOKUPS_BEFORE_TABLE = 300  # After so many, building a table is cheaper than searching the indexes.
_MAX_OPEN_PACKS = 32

# A pack's name, an offset and a length. A plain tuple, since the table has one for every object stored.
_Place = tuple[str, int, int]


class _Copy(NamedTuple):
    frame: bytes
    data: bytes


class Objects:
    """What is `put` waits in memory until a pack is full, and is taken back at `close` unless it was committed.

    A `dry` one writes nothing, and remembers only what is needed to read trees back.

    Attributes:
        packs: Every pack, by name.
        indexes: The index of each pack whose index can be read.
        damaged: The packs that new checkpoints must not rely on. What is sound in them can still be read.
        added_bytes: How much this operation has stored.
    """

    def __init__(self, volume: Volume, *, dry: bool = False) -> None:
        import zstandard

        self._volume = volume
        self._dry = dry
        self._zstd = zstandard
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress
        self.packs: dict[str, Entry] = {}
        self.indexes: dict[str, bytes] = {}
        self.damaged: set[str] = set()
        self.added_bytes = 0
        self._pending: dict[bytes, bytes] = {}  # Frames that are in no pack yet, by digest.
        self._pending_bytes = 0
        self._uncommitted: list[str] = []
        self._lookups = 0
        self._table: dict[bytes, _Place] | None = None
        self._prefixes: dict[str, set[int]] = {}  # By pack, while there is no table.
        self._streams: dict[str, IO[bytes]] = {}
        self._read_indexes()

    def put(self, data: bytes, *, structure: bool = False) -> bytes:
        """Store `data` unless a sound pack has it, and return its digest. A dry run keeps only `structure`."""
        digest = hashlib.sha256(data).digest()
        wanted = structure or not self._dry
        if wanted and digest not in self._pending and self._locate(digest) is None:
            self._add_frame(digest, self._compress(data))
        return digest

    def get(self, digest: bytes) -> bytes:
        return self._sound_copy(digest).data

    def store_again(self, digest: bytes) -> None:
        """Copy an object into a new pack, so that its old one can be dropped."""
        self._add_frame(digest, self._sound_copy(digest).frame)

    def commit(self) -> None:
        """Make all that was put durable, because something is about to point at it."""
        self._write_pack()
        self._uncommitted.clear()

    def roll_back(self) -> None:
        """Take back all that was put since the last commit."""
        self._pending = {}
        self._pending_bytes = 0
        while self._uncommitted:
            with contextlib.suppress(StorageError):  # An unused pack is reclaimed by the next prune.
                self.drop(self._uncommitted.pop())

    def close(self) -> None:
        self.roll_back()
        for stream in self._streams.values():
            stream.close()

    def audit(self) -> None:
        """Check every pack. A damaged one is marked, so that later checkpoints store its content afresh."""
        for name in self.indexes:
            if packs.is_sound(self._volume, self.packs[name]):
                continue
            if name not in self.damaged and not self._dry:
                self._volume.put(paths.damage_mark(name), b"")
            self.damaged.add(name)
            self._table = None

    def drop(self, name: str) -> None:
        """Delete a pack that nothing needs."""
        if stream := self._streams.pop(name, None):
            stream.close()
        unsynced = self._volume.child("", durable=False)  # It does no harm if it comes back after a power cut.
        unsynced.delete(name)
        del self.packs[name]
        self.indexes.pop(name, None)
        self.damaged.discard(name)
        self._table = None
        unsynced.erase(paths.damage_mark(name))

    def total_bytes(self) -> int:
        return sum(pack.size for pack in self.packs.values())

    def _read_indexes(self) -> None:
        files = {entry.key: entry for entry in self._volume.list() if entry.kind == "file"}
        for name, entry in files.items():
            if not paths.PACK_NAME.fullmatch(name):
                continue
            self.packs[name] = entry
            if paths.damage_mark(name) in files:
                self.damaged.add(name)
            try:
                self.indexes[name] = packs.read_index(self._volume, entry)
            except NewerFormatError:
                raise
            except CorruptError:
                self.damaged.add(name)

    def _add_frame(self, digest: bytes, frame: bytes) -> None:
        size = len(frame) + packs.INDEX_ENTRY.size
        self._pending[digest] = frame
        self._pending_bytes += size
        self.added_bytes += size
        if self._pending_bytes >= PACK_BYTES:
            self._write_pack()

    def _write_pack(self) -> None:
        if self._dry or not self._pending:
            return
        name = paths.new_pack_name()
        self.packs[name] = self._volume.put(name, packs.encode(self._pending), if_absent=True)
        self._uncommitted.append(name)
        self.indexes[name] = packs.read_index(self._volume, self.packs[name])
        if self._table is not None:
            self._table.update(self._places_in(name))
        self._pending = {}
        self._pending_bytes = 0

    def _locate(self, digest: bytes) -> _Place | None:
        """Where an object is, among the packs that are not damaged."""
        if self._table is not None:
            return self._table.get(digest)
        self._lookups += 1
        sound = [name for name in self.indexes if name not in self.damaged]
        if self._lookups < _LOOKUPS_BEFORE_TABLE:
            return self._search(sound, digest)
        self._prefixes = {}
        self._table = {}
        for name in sound:
            self._table.update(self._places_in(name))
        return self._table.get(digest)

    def _search(self, names: list[str], digest: bytes) -> _Place | None:
        """An index is not sorted, so it is gone through only if one of its digests starts like this one."""
        prefix = packs.prefix_of(digest)
        for name in names:
            if name not in self._prefixes:
                self._prefixes[name] = set(packs.prefixes(self.indexes[name]))
            if prefix in self._prefixes[name] and (span := packs.find(self.indexes[name], digest)):
                return name, span.offset, span.length
        return None

    def _places_in(self, name: str) -> dict[bytes, _Place]:
        return {digest: (name, offset, length) for digest, offset, length in packs.entries(self.indexes[name])}

    def _sound_copy(self, digest: bytes) -> _Copy:
        for frame in self._frames(digest):
            try:
                if not 0 <= self._zstd.frame_content_size(frame) <= MAX_OBJECT_BYTES:
                    continue  # A damaged header could ask for any amount of memory.
                data = self._decompress(frame)
            except self._zstd.ZstdError:
                continue
            if hashlib.sha256(data).digest() == digest:
                return _Copy(frame, data)
        raise CorruptError(f"The stored object {digest.hex()[:12]} is damaged or missing. Run verify().")

    def _frames(self, digest: bytes) -> Iterator[bytes]:
        """Every stored copy of an object: the likeliest first, and in the end those in damaged packs too."""
        if digest in self._pending:
            yield self._pending[digest]
        if place := self._locate(digest):
            yield self._read(*place)
        for name, index in self.indexes.items():
            if span := packs.find(index, digest):
                yield self._read(name, span.offset, span.length)

    def _read(self, name: str, offset: int, length: int) -> bytes:
        if name not in self._streams:
            if len(self._streams) >= _MAX_OPEN_PACKS:
                oldest = next(iter(self._streams))
                self._streams.pop(oldest).close()
            self._streams[name] = self._volume.open(name)
        stream = self._streams[name]
        stream.seek(offset)
        return stream.read(min(length, self.packs[name].size))  # A damaged index may give any length.
