"""A draft's chunks. Each is a put-if-absent key, so writers need no lock: of two, one gets the key."""

import contextlib
import hashlib
import itertools
import os
import re
from collections.abc import Generator
from typing import NamedTuple

from echo_storage.errors import CorruptError, NewerFormatError, NotFoundError
from echo_storage.records import check_version
from echo_storage.volume import Volume

KEY = re.compile(r"([0-9]{9})\.chunk")
MAX_CHUNKS = 10**9 - 1
TEXT, FINALIZING, SWEEPING = "text", "finalizing", "sweeping"  # The last two claim a key, so that no text follows.

_VERSION = 1
_START = re.compile(rb"ECHOCHUNK ([0-9]{1,9}) ")
_HEADER = re.compile(_START.pattern + rb"(text|finalizing|sweeping) ([0-9]{1,15}) ([0-9a-f]{40})\n")
_CHECKSUM_CHARS = 32


class Chunk(NamedTuple):
    kind: str
    total: int  # The draft's size, with this chunk.
    mark: str  # Its checksum, then a random part that tells two appends of the same text apart.
    data: bytes

    @classmethod
    def following(cls, total: int, data: bytes = b"", kind: str = TEXT) -> "Chunk":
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


def parse_chunk(stored: bytes, name: str) -> Chunk:
    if start := _START.match(stored):
        check_version(int(start[1]), _VERSION, name)
    if (found := _HEADER.match(stored)) and found[4].decode().startswith(checksum(data := stored[found.end() :])):
        return Chunk(found[2].decode(), int(found[3]), found[4].decode(), data)
    raise CorruptError(f"{name} is damaged. Create a new artifact.")


class Journal:
    def __init__(self, folder: Volume) -> None:
        self._folder = folder

    def get(self, sequence: int) -> Chunk | None:
        try:
            return parse_chunk(self._folder.read(chunk_key(sequence)), f"Chunk {sequence} of {self._folder.label}")
        except NotFoundError:
            return None

    def kind(self, sequence: int) -> str | None:
        """What a key holds. A damaged chunk is taken for text, so that its draft can still be swept."""
        try:
            return (chunk := self.get(sequence)) and chunk.kind
        except NewerFormatError:
            raise
        except CorruptError:
            return TEXT

    def put(self, sequence: int, chunk: Chunk) -> None:
        self._folder.put(chunk_key(sequence), chunk.encode(), if_absent=True)

    def end(self, known: int = 0) -> End:
        """Found by doubling and halving from a count that was `known`: keys have no gaps."""
        low, step = known, 1
        while self._has(low + step - 1):
            low, step = low + step, step * 2
        while (step := step // 2) >= 1:
            low += step * self._has(low + step - 1)
        if (last := self.get(low - 1) if low else None) is None:
            return End(0, 0, None) if not known else self.end()
        return End(low, last.total, None) if last.kind == TEXT else End(low - 1, last.total, last.kind)

    def chunks(self, count: int) -> Generator[Chunk, None, None]:
        """The first `count` chunks, checked."""
        total, keys = 0, {chunk_key(sequence) for sequence in range(count)}
        # Bound to no name, so that an error's traceback does not keep the walk and its descriptor alive.
        for sequence, node in itertools.zip_longest(
            range(count),
            self._folder.prefetch(self._folder.walk(select=lambda _, nodes: [n for n in nodes if n.name in keys])),
        ):
            name = f"Chunk {sequence} of {self._folder.label}"
            chunk = parse_chunk(node.read(), name) if node and node.name == chunk_key(sequence) else None
            if chunk is None or chunk.kind != TEXT or chunk.total != (total := total + len(chunk.data)):
                raise CorruptError(f"{name} is missing or out of place. Create a new artifact.")
            yield chunk

    def stored(self) -> list[int]:
        """The sequence of every key, by a listing."""
        return sorted(
            int(found[1]) for node in self._folder.walk() if (found := KEY.fullmatch(node.key)) and node.kind == "file"
        )

    def drop(self, sequences: list[int]) -> None:
        """Only once the manifest no longer says draft. It then no longer matters if a power cut brings a key back."""
        hasty = self._folder.child("", durable=False)
        for sequence in sequences:
            with contextlib.suppress(NotFoundError):
                hasty.delete(chunk_key(sequence))

    def _has(self, sequence: int) -> bool:
        return self._folder.has_file(chunk_key(sequence))


def chunk_key(sequence: int) -> str:
    return f"{sequence:09}.chunk"
