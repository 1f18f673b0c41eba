"""One space's signatures: in memory, and in a file that is only ever replaced whole.

The file is a CRC, the length of a marshalled catalog, that catalog, and the rows of each table. Each entry names the
version of the file that it was made from, so an index that is out of date is incomplete, and never wrong.
"""

import functools
import importlib.util
import marshal
import os
import struct
import sys
import threading
import zlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from echo_storage.errors import StorageError
from echo_storage.names import digest
from echo_storage.spaces.indexing.folder import index_path, index_volume
from echo_storage.spaces.indexing.inventory import Inventory, Version, Versions
from echo_storage.spaces.indexing.recent import Recent
from echo_storage.spaces.indexing.signatures import Table
from echo_storage.spaces.space import Space
from echo_storage.text.documents.formats import READER_VERSION
from echo_storage.text.needs import Needs
from echo_storage.units import MB, limit
from echo_storage.volume import join

FORMAT = 1
_NUMBER = struct.Struct("<I")
_MAX_BYTES = 256 * MB  # Of one index, since it is held in memory.
_ENTRY_BYTES = 100  # About what the catalog takes for a file, beside its key and name.
_ALWAYS_SAVED_BYTES = MB
_UNSAVED_SHARE = 0.1  # A larger index is written again only once this much of it is new.
_LOCK_SECONDS = 0.05


class Entry(NamedTuple):
    """What is known of one version of a file: where its signature is, or why it is not text.

    With neither, the file gets no signature, and is always read.
    """

    version: Version
    row_bytes: int
    number: int
    refusal: str


class _Compared(NamedTuple):
    files: Versions
    unsigned: list[str]  # The keys of those that have no signature of that version.


loaded = Recent["GrepIndex"](8)


class GrepIndex:
    """Threads share it, and hold `lock` for all but looking up one file. Trouble with its file is never an error."""

    def __init__(self, space: Space, name: str) -> None:
        self._volume = index_volume(space)
        self._name = name
        self._stamp = self._volume.stamp(name, ours=True)
        self._tables: dict[int, Table] = {}
        self._entries: dict[str, dict[str, Entry]] = {}  # By folder and name.
        self._compared: dict[str, _Compared] = {}
        self._size = 0
        self._unsaved = 0
        self._added_at: dict[str, int] = {}
        self.generation = 0  # How many entries this process has added.
        self.lock = threading.Lock()
        if self._stamp:
            self._load()

    @staticmethod
    def of(space: Space) -> "GrepIndex":
        """The index as it is on the disk, with what this process has added since."""
        text = space.config.text
        # All that decides which text a file has, or how the index is read.
        settings = digest(repr((READER_VERSION, text.encodings, text.ocr, _detector(), sys.byteorder, marshal.version)))
        name = f"grep-{FORMAT}-{settings}"
        folder = index_path(space)
        index = loaded.get(folder, name)
        if index is None or not index._is_on_disk():
            index = GrepIndex(space, name)
            if index.exists:
                loaded.put(folder, name, index)
        return index

    @property
    def exists(self) -> bool:
        return self._stamp is not None

    def has_room(self, space: Space, text_bytes: int) -> bool:
        most = min(limit(space.config.spaces.index_max_mb, MB), _MAX_BYTES)
        return self._size + _ENTRY_BYTES + text_bytes // 4 <= most

    def entry(self, key: str, version: Version | None) -> Entry | None:
        folder, _, name = key.rpartition("/")
        entry = self._entries.get(folder, {}).get(name)
        return entry if entry and entry.version == version else None

    def knows(self, key: str) -> bool:
        """Whether any version of a file has an entry."""
        folder, _, name = key.rpartition("/")
        return name in self._entries.get(folder, ())

    def added_at(self, key: str) -> int:
        return self._added_at.get(key, 0)

    def may_match(self, needs: Needs) -> set[str]:
        """The keys of the files whose signatures do not rule them out, whatever their versions."""
        return {key for table in self._tables.values() for key in table.may_match(needs)}

    def unsigned(self, inventory: Inventory) -> list[str]:
        """The keys of the files that have no signature of their present version."""
        keys = []
        for folder, files in inventory.folders.items():
            compared = self._compared.get(folder)
            if compared is None or compared.files is not files:
                compared = _Compared(files, self._unsigned_in(folder, files))
                self._compared[folder] = compared
            keys += compared.unsigned
        return keys

    def add(self, key: str, version: Version, *, signature: bytes = b"", refusal: str = "") -> None:
        folder, _, name = key.rpartition("/")
        self._remove(folder, name)
        self.generation += 1
        self._added_at[key] = self.generation
        number = 0
        if signature:
            if len(signature) not in self._tables:
                self._tables[len(signature)] = Table(len(signature))
            number = self._tables[len(signature)].add(key, signature)
        self._entries.setdefault(folder, {})[name] = Entry(version, len(signature), number, refusal)
        self._size += _cost(key, len(signature))
        self._unsaved += _cost(key, len(signature))

    def keep_only(self, folders: Mapping[str, Collection[str]]) -> None:
        """Forget the files that are not among these, which are all that the space has."""
        for folder, entries in list(self._entries.items()):
            for name in entries.keys() - folders.get(folder, ()):
                self._remove(folder, name)
            if not entries:
                del self._entries[folder]
        self._compared = {folder: each for folder, each in self._compared.items() if folder in folders}

    @property
    def is_worth_saving(self) -> bool:
        return self._unsaved > 0 and (self._size < _ALWAYS_SAVED_BYTES or self._unsaved > self._size * _UNSAVED_SHARE)

    def save(self, space: Space) -> bool:
        """Write the file, unless another process has replaced it, or a purge has erased it, since it was read."""
        if self.exists and not self._unsaved:
            return self._is_on_disk()
        try:
            if not self._is_on_disk():
                return False
            with self._volume.lock(timeout=_LOCK_SECONDS):
                pass  # A put would wait far longer for whoever holds the folder.
            if not self._volume.update(self._name, lambda old: self._encoded() if self._is_on_disk() else None):
                return False
        except StorageError:
            return False
        self._stamp = self._volume.stamp(self._name, ours=True)
        self._unsaved = 0
        loaded.put(index_path(space), self._name, self)
        return self.exists

    def _is_on_disk(self) -> bool:
        return self._volume.stamp(self._name, ours=True) == self._stamp

    def _unsigned_in(self, folder: str, files: Versions) -> list[str]:
        entries = self._entries.get(folder, {})
        unsigned = []
        for name, version in files.items():
            entry = entries.get(name)
            if entry is None or entry.version != version or not entry.row_bytes:
                unsigned.append(join(folder, name))
        return unsigned

    def _remove(self, folder: str, name: str) -> None:
        self._compared.pop(folder, None)
        if entry := self._entries.get(folder, {}).pop(name, None):
            self._size -= _cost(join(folder, name), entry.row_bytes)
            self._unsaved += _ENTRY_BYTES
            if entry.row_bytes:
                self._tables[entry.row_bytes].remove(entry.number)

    def _encoded(self) -> list[bytes]:
        keys = {row_bytes: table.keys for row_bytes, table in self._tables.items()}
        # marshal takes only plain tuples.
        entries = {
            folder: {name: tuple(entry) for name, entry in inner.items()} for folder, inner in self._entries.items()
        }
        catalog = marshal.dumps((keys, entries, self._size))
        parts = [_NUMBER.pack(len(catalog)), catalog, *(bytes(table.rows) for table in self._tables.values())]
        crc = 0
        for part in parts:
            crc = zlib.crc32(part, crc)
        return [_NUMBER.pack(crc), *parts]

    def _load(self) -> None:
        try:
            data = memoryview(self._volume.read(self._name, size=2 * _MAX_BYTES))
        except StorageError:
            return
        body = data[_NUMBER.size :]
        if len(body) < _NUMBER.size or _NUMBER.pack(zlib.crc32(body)) != data[: _NUMBER.size]:
            return
        [catalog_bytes] = _NUMBER.unpack_from(body)
        start = _NUMBER.size + catalog_bytes
        keys, entries, self._size = marshal.loads(body[_NUMBER.size : start])
        for row_bytes, its_keys in keys.items():
            end = start + row_bytes * len(its_keys)
            self._tables[row_bytes] = Table(row_bytes, body[start:end], its_keys)
            start = end
        for folder, inner in entries.items():
            self._entries[folder] = {name: Entry._make(entry) for name, entry in inner.items()}


@functools.cache
def _detector() -> object:
    """Differs for another release of chardet, which may read a file otherwise. Importing it would take too long."""
    spec = importlib.util.find_spec("chardet")
    return os.stat(spec.origin).st_mtime if spec and spec.origin and os.path.exists(spec.origin) else None


def _cost(key: str, row_bytes: int) -> int:
    return _ENTRY_BYTES + len(key) + row_bytes
