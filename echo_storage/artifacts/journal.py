"""A draft's chunks. Each is a put-if-absent key, so writers need no lock: of two, one gets the key."""

import contextlib
import hashlib
import itertools
import os
import re
from collections.abc import Generator, Iterable
from typing import NamedTuple

from echo_storage.errors import CorruptError, NewerFormatError, NotFoundError
from echo_storage.records import check_version
from echo_storage.volume import Node, Volume

KEY = re.compile(r"(?P<sequence>[0-9]{9})\.chunk")
MAX_CHUNKS = 10**9 - 1

# The kinds of chunk. The last two are claims: they take the next key, so that no text can follow.
TEXT = "text"
FINALIZING = "finalizing"
SWEEPING = "sweeping"

_VERSION = 1
_START = re.compile(rb"ECHOCHUNK (?P<version>[0-9]{1,9}) ")
_HEADER = re.compile(
    _START.pattern + rb"(?P<kind>text|finalizing|sweeping) (?P<total>[0-9]{1,15}) (?P<mark>[0-9a-f]{40})\n"
)
_CHECKSUM_CHARS = 32


class Chunk(NamedTuple):
    kind: str
    total: int  # The draft's size, with this chunk.
    mark: str  # Its checksum, then a random part that tells two appends of the same text apart.
    data: bytes

    @classmethod
    def following(cls, total: int, data: bytes = b"", kind: str = TEXT) -> "Chunk":
        """A new chunk, for a draft that has `total` bytes so far."""
        return cls(kind, total + len(data), checksum(data) + os.urandom(4).hex(), data)

    def encode(self) -> bytes:
        return f"ECHOCHUNK {_VERSION} {self.kind} {self.total} {self.mark}\n".encode() + self.data


class End(NamedTuple):
    """Where a journal's text ends, and the claim that follows it, if any."""

    chunks: int
    total: int
    claim: str | None


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_CHECKSUM_CHARS]


def chunk_key(sequence: int) -> str:
    return f"{sequence:09}.chunk"


def sequences_of(keys: Iterable[str]) -> list[int]:
    """In order, the sequence of each key that is a chunk's."""
    matches = map(KEY.fullmatch, keys)
    return sorted(int(match["sequence"]) for match in matches if match)


def parse_chunk(stored: bytes, name: str) -> Chunk:
    if start := _START.match(stored):
        check_version(int(start["version"]), _VERSION, name)
    if header := _HEADER.match(stored):
        mark = header["mark"].decode()
        data = stored[header.end() :]
        if mark.startswith(checksum(data)):
            return Chunk(header["kind"].decode(), int(header["total"]), mark, data)
    raise CorruptError(f"{name} is damaged. Create a new artifact.")


class Journal:
    """The chunks in one artifact's folder. Their sequences start at 0 and have no gaps."""

    def __init__(self, folder: Volume) -> None:
        self._folder = folder

    def get(self, sequence: int) -> Chunk | None:
        try:
            return parse_chunk(self._folder.read(chunk_key(sequence)), self._name(sequence))
        except NotFoundError:
            return None

    def kind(self, sequence: int) -> str | None:
        """What a key holds. A damaged chunk is taken for text, so that its draft can still be swept."""
        try:
            chunk = self.get(sequence)
        except NewerFormatError:
            raise
        except CorruptError:
            return TEXT
        return chunk.kind if chunk else None

    def put(self, sequence: int, chunk: Chunk) -> None:
        self._folder.put(chunk_key(sequence), chunk.encode(), if_absent=True)

    def end(self, known: int = 0) -> End:
        """Find the end, given that there were `known` chunks at some time."""
        count = self._count(known)
        last = self.get(count - 1) if count else None
        if last is None:
            return self.end() if known else End(chunks=0, total=0, claim=None)
        if last.kind == TEXT:
            return End(chunks=count, total=last.total, claim=None)
        return End(chunks=count - 1, total=last.total, claim=last.kind)

    def chunks(self, count: int) -> Generator[Chunk, None, None]:
        """The first `count` chunks, checked."""
        keys = {chunk_key(sequence) for sequence in range(count)}

        def wanted(folder: str, nodes: list[Node]) -> list[Node]:
            return [node for node in nodes if node.name in keys]

        total = 0
        # The walk is bound to no name, so that an error's traceback does not keep its descriptor open.
        for sequence, node in itertools.zip_longest(
            range(count), self._folder.prefetch(self._folder.walk(select=wanted))
        ):
            if node is None or node.name != chunk_key(sequence):
                raise self._out_of_place(sequence)
            chunk = parse_chunk(node.read(), self._name(sequence))
            total += len(chunk.data)
            if chunk.kind != TEXT or chunk.total != total:
                raise self._out_of_place(sequence)
            yield chunk

    def stored(self) -> list[int]:
        """The sequence of every key, by a listing."""
        return sequences_of(node.key for node in self._folder.walk() if node.kind == "file")

    def drop(self, sequences: list[int]) -> None:
        """Only once the manifest no longer says draft. It then no longer matters if a power cut brings a key back."""
        unsynced = self._folder.child("", durable=False)
        for sequence in sequences:
            with contextlib.suppress(NotFoundError):
                unsynced.delete(chunk_key(sequence))

    def _count(self, known: int) -> int:
        """Count the keys without a listing: double the step until it overshoots, then halve it."""
        count = known
        step = 1
        while self._has(count + step - 1):
            count += step
            step *= 2
        while step > 1:
            step //= 2
            if self._has(count + step - 1):
                count += step
        return count

    def _has(self, sequence: int) -> bool:
        return self._folder.has_file(chunk_key(sequence))

    def _name(self, sequence: int) -> str:
        return f"Chunk {sequence} of {self._folder.label}"

    def _out_of_place(self, sequence: int) -> CorruptError:
        return CorruptError(f"{self._name(sequence)} is missing or out of place. Create a new artifact.")
