"""The paths in a git index, versions 2 to 4, as `gitformat-index(5)` describes them. Nothing else in it is read."""

import hashlib
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

MAX_INDEX_BYTES = 256 << 20

_HEADER = struct.Struct(">4sII")  # Signature, version and number of entries.
_EXTENSION = struct.Struct(">4sI")  # Signature and size.
_STAT_BYTES = (
    40  # Each entry starts with times, mode and size. Its object's id, two bytes of flags and its path follow.
)
_HAS_MORE_FLAGS = 0x40


class _Index(NamedTuple):
    paths: list[bytes]
    link: bytes  # The extension by which a split index names its shared part.


def tracked_paths(read: Callable[[str], bytes], hash_name: str) -> list[bytes]:
    """Every path that git tracks, or none if the index is damaged. `read` gives a file of the git folder."""
    try:
        index = _parse(read("index"), hash_name)
        id_bytes = hashlib.new(hash_name).digest_size
        shared_id = index.link[:id_bytes]
        if not any(shared_id):
            return index.paths
        shared = _parse(read(f"sharedindex.{shared_id.hex()}"), hash_name).paths
        removed = set(_set_bits(index.link[id_bytes:], len(shared)))
    except (ValueError, IndexError, struct.error):
        return []
    return [path for number, path in enumerate(shared) if number not in removed] + index.paths


def _parse(data: bytes, hash_name: str) -> _Index:
    id_bytes = hashlib.new(hash_name).digest_size
    signature, version, count = _HEADER.unpack_from(data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("Not an index that we know")
    checksum = data[-id_bytes:]  # All zeros under index.skipHash.
    if any(checksum) and hashlib.new(hash_name, memoryview(data)[:-id_bytes]).digest() != checksum:
        raise ValueError("The checksum is wrong")

    read_entries = _compressed_entries if version == 4 else _padded_entries
    paths, offset = read_entries(data, count, _STAT_BYTES + id_bytes)
    while offset < len(data) - id_bytes:
        signature, size = _EXTENSION.unpack_from(data, offset)
        offset += _EXTENSION.size
        if signature == b"link":
            return _Index(paths, data[offset : offset + size])
        offset += size
    return _Index(paths, b"")


def _padded_entries(data: bytes, count: int, flags_at: int) -> tuple[list[bytes], int]:
    """The paths of versions 2 and 3, and where they end. NULs fill each entry up to a multiple of eight bytes."""
    paths = []
    offset = _HEADER.size
    for _ in range(count):
        flags = offset + flags_at
        start = flags + (4 if data[flags] & _HAS_MORE_FLAGS else 2)
        end = data.index(0, start)
        paths.append(data[start:end])
        offset += (end - offset + 8) & ~7
    return paths, offset


def _compressed_entries(data: bytes, count: int, flags_at: int) -> tuple[list[bytes], int]:
    """The paths of version 4, and where they end. Each says what to drop from the end of the last, and what to add."""
    paths = []
    path = b""
    total_bytes = 0
    offset = _HEADER.size
    for _ in range(count):
        offset += flags_at
        offset += 4 if data[offset] & _HAS_MORE_FLAGS else 2
        dropped = data[offset] & 0x7F
        while data[offset] & 0x80 and dropped <= len(path):  # Seven bits a byte; the top bit says that more follow.
            offset += 1
            dropped = ((dropped + 1) << 7) | (data[offset] & 0x7F)
        if dropped > len(path) or total_bytes > MAX_INDEX_BYTES:
            raise ValueError("The paths make no sense")
        end = data.index(0, offset + 1)
        path = path[: len(path) - dropped] + data[offset + 1 : end]
        paths.append(path)
        total_bytes += len(path)
        offset = end + 1
    return paths, offset


def _set_bits(bitmap: bytes, limit: int) -> Iterator[int]:
    """The numbers in an EWAH bitmap. A marker word stands for a run of equal words, and counts the plain ones after."""
    if not bitmap:
        return
    _, word_count = struct.unpack_from(">II", bitmap)
    words = iter(struct.unpack_from(f">{word_count}Q", bitmap, 8))
    position = 0
    for marker in words:
        run_end = position + 64 * ((marker >> 1) & 0xFFFFFFFF)
        if marker & 1:
            yield from range(position, min(run_end, limit))
        position = run_end
        for _ in range(marker >> 33):
            if position >= limit:
                return
            word = next(words, 0)
            yield from (position + bit for bit in range(64) if (word >> bit) & 1)
            position += 64
