"""The container of Office's old formats, through olefile."""

from typing import IO

import olefile

from echo_storage.text.documents.formats import DAMAGED, Refusal


class Compound:
    def __init__(self, source: IO[bytes]) -> None:
        self._file = olefile.OleFileIO(source)
        self._paths = {"/".join(path).lower(): path for path in self._file.listdir(storages=True)}

    def __contains__(self, path: str) -> bool:
        return path.lower() in self._paths

    def read(self, path: str) -> bytes:
        """A stream, or nothing if there is none of that name."""
        if path not in self:
            return b""
        data: bytes = self._file.openstream(path).read()
        if len(data) < self._file.get_size(path):
            raise Refusal(DAMAGED)
        return data


def number(data: bytes, offset: int, size: int = 4, *, signed: bool = False) -> int:
    return int.from_bytes(data[offset : offset + size], "little", signed=signed)
