"""The text of one owner's documents, kept by content, beside the space and out of its sight."""

import contextlib
import re
from typing import IO

from echo_storage.errors import NotFoundError, StorageError
from echo_storage.retention import Candidate, evict
from echo_storage.text.documents import Refusal, convert
from echo_storage.text.documents.formats import Format
from echo_storage.volume import Data, Volume, blocks

_VERSION = 1  # Of how documents are shown. Text from another version is not read, only swept.
KEY = re.compile(r"[0-9]+-[0-9a-f]{64}\.(text|refused|limit)")


class Conversions:
    def __init__(self, volume: Volume, max_bytes: float) -> None:
        self._volume, self._max_bytes = volume, max_bytes

    def open(self, stream: IO[bytes], kind: Format, name: str, sha256: str) -> IO[bytes]:
        """A document's text. A refusal is kept too, so that every search does not try again."""
        stem = f"{_VERSION}-{sha256}"
        with contextlib.suppress(StorageError):
            return self._volume.open(f"{stem}.text")
        try:
            self._recall_refusal(stem)
            text = convert(stream, kind, name)
        except Refusal as refusal:
            self._keep(f"{stem}.{'limit' if refusal.limit else 'refused'}", refusal.reason.encode())
            raise refusal.error(name) from None
        text.seek(0)
        self._keep(f"{stem}.text", blocks(text))
        return text

    def erase(self) -> None:
        self._volume.erase()

    def _recall_refusal(self, stem: str) -> None:
        for ending in ("refused", "limit"):
            with contextlib.suppress(StorageError):
                raise Refusal(self._volume.read(f"{stem}.{ending}").decode(errors="replace"), limit=ending == "limit")

    def _keep(self, key: str, data: Data) -> None:
        with contextlib.suppress(StorageError):  # A full or read-only disk must not stop a read.
            self._volume.put(key, data, if_absent=True)
            found = [each._replace(spared=each.key == key) for each in candidates(self._volume, "")]
            evict(found, lambda each: self._volume.delete(each.key), dry_run=False, max_bytes=self._max_bytes)


def candidates(volume: Volume, folder: str) -> list[Candidate]:
    try:
        entries = volume.list(folder)
    except NotFoundError:
        return []
    return [
        Candidate(each.key, each.size, each.modified)
        for each in entries
        if each.kind == "file" and KEY.fullmatch(each.key.rpartition("/")[2])
    ]
