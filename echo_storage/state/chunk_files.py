"""The chunks of each document, kept in a file so that a document is converted and cut only once."""

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from typing import IO

from echo_storage.errors import CorruptError, LimitError, NewerFormatError, NotFoundError
from echo_storage.names import digest
from echo_storage.records import checked, from_json, to_json
from echo_storage.text.chunking import Chunk, chunks
from echo_storage.text.documents import Refusal, format_of
from echo_storage.text.documents.converting import convert
from echo_storage.text.documents.formats import READER_VERSION
from echo_storage.text.media import extension
from echo_storage.text.source import converted_text, plain_text
from echo_storage.units import MB, human_size
from echo_storage.volume import LocalVolume
from echo_storage.volume.streams import sha256_of

_MAX_BYTES = 256 * MB  # Of a document, and of its text.
_VERSION = 1
_FIELDS = {"sha256": str, "chunks": list}
_FILE_NAME = re.compile(r"[0-9a-f]{32}\.json")


class ChunkFiles:
    """One JSON file for each document of a folder. They are derived: a missing or damaged one is made again."""

    def __init__(self, volume: LocalVolume, encodings: Sequence[str]) -> None:
        self._volume = volume
        self._encodings = encodings
        self.address = volume.address("")

    def chunks_of(self, name: str, stream: IO[bytes]) -> list[Chunk]:
        """A document's chunks: from its file or, if that is not for this content and this reader, made and kept."""
        _check_size(name, stream)
        sha256 = sha256_of(stream)
        # A text file's chunks do not depend on a reader.
        reader = READER_VERSION if format_of(stream, extension(name)) else None
        found = self._load(name, sha256, reader)
        if found is None:
            found = list(chunks(self._text_of(name, stream)))
            self._save(name, sha256, reader, found)
        return found

    def erase(self, name: str) -> None:
        self._volume.erase(_key_of(name))

    def erase_all_but(self, names: Iterable[str]) -> None:
        wanted = {_key_of(name) for name in names}
        for entry in self._volume.list():
            if entry.kind == "file" and _FILE_NAME.fullmatch(entry.key) and entry.key not in wanted:
                self._volume.erase(entry.key)

    def _load(self, name: str, sha256: str, reader: int | None) -> list[Chunk] | None:
        key = _key_of(name)
        try:
            record = checked(from_json(self._volume.read(key), key), key, _VERSION, _FIELDS)
            if record["sha256"] != sha256 or record.get("reader") != reader:
                return None
            found = []
            for row in record["chunks"]:
                first_line, last_line = row["lines"]
                found.append(Chunk(str(row["text"]), int(first_line), int(last_line)))
            return found
        except NewerFormatError:
            raise
        except (NotFoundError, CorruptError, TypeError, KeyError, ValueError):
            return None

    def _save(self, name: str, sha256: str, reader: int | None, found: list[Chunk]) -> None:
        rows = [{"text": chunk.text, "lines": [chunk.first_line, chunk.last_line]} for chunk in found]
        record = {"version": _VERSION, "source": name, "sha256": sha256, "reader": reader, "chunks": rows}
        self._volume.put(_key_of(name), to_json(record, name))

    def _text_of(self, name: str, stream: IO[bytes]) -> str:
        with contextlib.ExitStack() as stack:
            if kind := format_of(stream, extension(name)):
                try:
                    text = converted_text(stack.enter_context(convert(stream, kind, name)), name)
                except Refusal as refusal:
                    raise refusal.error(name) from None
            else:
                text = plain_text(stream, name, self._encodings)
            _check_size(name, text.stream)
            return b"".join(text.blocks()).decode(errors="replace")


def _key_of(name: str) -> str:
    return digest(name) + ".json"


def _check_size(name: str, stream: IO[bytes]) -> None:
    if stream.seek(0, os.SEEK_END) > _MAX_BYTES:
        raise LimitError(f"{name} is over {human_size(_MAX_BYTES)}, the limit for a document here. Split it.")
