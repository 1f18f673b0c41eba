"""A converted document as one file: its text, its sections, where its lines start, and the sizes of those three.

So a page or a section is found without going through the text before it.
"""

import io
import json
import struct
from collections.abc import Sequence
from typing import IO

import attrs

from echo_storage.errors import CorruptError
from echo_storage.text.paging import LineIndex
from echo_storage.text.sections import Outline, Section

_SIZES = struct.Struct("<3Q")


def write_index(output: IO[bytes], lines: LineIndex, sections: Sequence[Section]) -> None:
    """Finish a file whose text has been written."""
    outline = json.dumps([attrs.astuple(each) for each in sections]).encode()
    starts = lines.to_bytes()
    output.write(outline + starts + _SIZES.pack(lines.size, len(outline), len(starts)))


def is_whole(stream: IO[bytes]) -> bool:
    try:
        Converted(stream)
    except CorruptError:
        return False
    return True


class Converted:
    """Reads such a file, and each part only when it is asked for."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        end = stream.seek(0, io.SEEK_END) - _SIZES.size
        sizes = _SIZES.unpack(self._read(end, _SIZES.size)) if end >= 0 else (0, 0, 0)
        if sum(sizes) != end:
            raise CorruptError("A document's converted text is not whole.")
        self.text_size: int = sizes[0]
        _, self._outline_size, self._starts_size = sizes

    def sections(self) -> Outline:
        return Outline(Section(*row) for row in json.loads(self._read(self.text_size, self._outline_size)))

    def lines(self) -> LineIndex:
        return LineIndex.from_bytes(self._read(self.text_size + self._outline_size, self._starts_size))

    def _read(self, start: int, size: int) -> bytes:
        self.stream.seek(start)
        return self.stream.read(size)
