"""The pack file: a zstd frame for each object, then their index, then a footer, then the SHA-256 of all that."""

import hashlib
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple

from echo_storage.errors import CorruptError
from echo_storage.records import check_version
from echo_storage.volume import Entry, Volume, blocks

INDEX_ENTRY = struct.Struct("<32sII")  # An object's SHA-256, and its frame's offset and length.
_FOOTER = struct.Struct("<IH8s")  # How many objects, the version, the magic.
_MAGIC = b"ECHOPACK"
_VERSION = 1
_CHECKSUM_BYTES = 32
_PREFIX_BYTES = 8
_TAIL_BYTES = 4096  # Enough for the footer and a small index, so that most packs take one read.
OVERHEAD = _FOOTER.size + _CHECKSUM_BYTES


class Span(NamedTuple):
    """Where a frame lies in its pack."""

    offset: int
    length: int


def encode(frames: dict[bytes, bytes]) -> bytes:
    """A pack of frames, which are given by their objects' digests."""
    index = []
    offset = 0
    for digest, frame in frames.items():
        index.append(INDEX_ENTRY.pack(digest, offset, len(frame)))
        offset += len(frame)
    body = b"".join([*frames.values(), *index, _FOOTER.pack(len(frames), _VERSION, _MAGIC)])
    return body + hashlib.sha256(body).digest()


def read_index(volume: Volume, pack: Entry) -> bytes:
    """The index as it is stored. `entries` and `find` read it."""
    name = volume.show(pack.key)
    damaged = f"{name} is damaged: its index cannot be read."
    tail = volume.read(pack.key, max(pack.size - _TAIL_BYTES, 0))
    if len(tail) < OVERHEAD:
        raise CorruptError(damaged)
    count, version, magic = _FOOTER.unpack_from(tail, -OVERHEAD)
    index_bytes = count * INDEX_ENTRY.size
    from_end = index_bytes + OVERHEAD
    if magic != _MAGIC or from_end > pack.size:
        raise CorruptError(damaged)
    if version != _VERSION and not is_sound(volume, pack):  # A flipped bit must not pass for a newer format.
        raise CorruptError(damaged)
    check_version(version, _VERSION, name)
    if from_end <= len(tail):
        return tail[-from_end:-OVERHEAD]
    return volume.read(pack.key, pack.size - from_end, index_bytes)


def entries(index: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each object's digest, offset and length. Plain tuples, since a prune goes through every object stored."""
    return INDEX_ENTRY.iter_unpack(index)


def prefixes(index: bytes) -> list[int]:
    """The `prefix_of` each digest. A view takes them all at once, far faster than `entries`."""
    words = memoryview(index).cast("Q")
    return words[:: INDEX_ENTRY.size // _PREFIX_BYTES].tolist()


def prefix_of(digest: bytes) -> int:
    return int.from_bytes(digest[:_PREFIX_BYTES], sys.byteorder)


def find(index: bytes, digest: bytes) -> Span | None:
    position = index.find(digest)
    if position < 0 or position % INDEX_ENTRY.size:
        return None
    _, offset, length = INDEX_ENTRY.unpack_from(index, position)
    return Span(offset, length)


def is_sound(volume: Volume, pack: Entry) -> bool:
    """Whether the whole pack matches its checksum."""
    computed = hashlib.sha256()
    recorded = b""
    body_left = max(pack.size - _CHECKSUM_BYTES, 0)
    with volume.open(pack.key) as stream:
        for block in blocks(stream):
            body = block[:body_left]
            computed.update(body)
            body_left -= len(body)
            recorded += block[len(body) :]
    return computed.digest() == recorded
