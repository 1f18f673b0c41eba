"""The clean tables of one file, as they are cached: a line of JSON that lists them, and then each as Parquet."""

import io
import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

# Part of the cache's key. Raise it whenever the same file would be read as other tables.
VERSION = 1


class Entry(NamedTuple):
    """What is known of a table without reading it."""

    sheet: str
    place: str
    title: str
    is_hidden: bool
    row_count: int
    types: Mapping[str, str]  # By the columns' names, in order.
    notes: Sequence[str]
    column_notes: Mapping[str, Sequence[str]]
    why_text: Mapping[str, str]
    size: int  # Of its Parquet, in bytes.


class Bundle:
    def __init__(self, stream: IO[bytes]) -> None:
        """Raises `ValueError` if the stream is not a whole bundle of this version."""
        stream.seek(0)
        try:
            version, entries = json.loads(stream.readline())
            self.entries = [Entry(*fields) for fields in entries]
        except TypeError:
            raise ValueError("not a bundle") from None
        self._stream = stream
        self._start = stream.tell()
        if version != VERSION or stream.seek(0, io.SEEK_END) != self._start + sum(each.size for each in self.entries):
            raise ValueError("not a whole bundle")

    def parquet(self, index: int) -> IO[bytes]:
        """One table, in a temporary file."""
        self._stream.seek(self._start + sum(each.size for each in self.entries[:index]))
        copy = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it.
        copy.write(self._stream.read(self.entries[index].size))
        copy.flush()
        return copy


def write_bundle(entries: Sequence[Entry], parquets: IO[bytes], output: IO[bytes]) -> None:
    """`parquets` has the tables one after another."""
    output.write(json.dumps([VERSION, entries]).encode() + b"\n")
    parquets.seek(0)
    shutil.copyfileobj(parquets, output)
