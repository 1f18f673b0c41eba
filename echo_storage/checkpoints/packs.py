"""The pack file: compressed objects, then their index, then a footer with the version and a checksum."""

import hashlib
import re
import struct
from collections.abc import Iterator

from echo_storage.errors import CorruptError
from echo_storage.records import check_version
from echo_storage.volume import Entry, Volume, blocks

NAME = re.compile(r"[0-9a-f]{32}\.pack")
INDEX_ENTRY = struct.Struct("<32sII")  # An object's SHA-256, and its frame's offset and length.
_FOOTER = struct.Struct("<IH8s")  # How many objects, the version, the magic. The SHA-256 of all before it follows.
_MAGIC, _VERSION, _CHECKSUM = b"ECHOPACK", 1, 32
OVERHEAD = _FOOTER.size + _CHECKSUM


def encode(frames: dict[bytes, bytes]) -> bytes:
    index, offset = [], 0
    for digest, frame in frames.items():
        index.append(INDEX_ENTRY.pack(digest, offset, len(frame)))
        offset += len(frame)
    body = b"".join([*frames.values(), *index, _FOOTER.pack(len(frames), _VERSION, _MAGIC)])
    return body + hashlib.sha256(body).digest()


def read_index(volume: Volume, pack: Entry) -> bytes:
    tail = volume.read(pack.key, max(pack.size - 4096, 0))
    count, version, magic = _FOOTER.unpack_from(tail, -OVERHEAD) if len(tail) >= OVERHEAD else (0, 0, b"")
    size = count * INDEX_ENTRY.size
    if magic != _MAGIC or size + OVERHEAD > pack.size or (version != _VERSION and not is_sound(volume, pack)):
        raise CorruptError(f"{volume.show(pack.key)} is damaged: its index cannot be read.")
    check_version(version, _VERSION, volume.show(pack.key))
    if size + OVERHEAD <= len(tail):
        return tail[-size - OVERHEAD : -OVERHEAD]
    return volume.read(pack.key, pack.size - size - OVERHEAD, size)


def entries(index: bytes) -> Iterator[tuple[bytes, int, int]]:
    return INDEX_ENTRY.iter_unpack(index)


def find(index: bytes, digest: bytes) -> tuple[int, int] | None:
    at = index.find(digest)
    return INDEX_ENTRY.unpack_from(index, at)[1:] if at >= 0 and at % INDEX_ENTRY.size == 0 else None


def is_sound(volume: Volume, pack: Entry) -> bool:
    digest, left, rest = hashlib.sha256(), pack.size - _CHECKSUM, b""
    with volume.open(pack.key) as stream:
        for block in blocks(stream):
            body = block[: max(left, 0)]
            digest.update(body)
            left, rest = left - len(body), rest + block[len(body) :]
    return digest.digest() == rest
