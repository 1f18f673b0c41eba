"""A versioned JSON file that is changed under a lock, and parsed only when it has changed."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from echo_storage.errors import NotFoundError
from echo_storage.layout.checkup import add_ignore_lines
from echo_storage.records import Record, checked, from_json, to_json
from echo_storage.state.lru import LruCache
from echo_storage.volume import LocalVolume, OpenFile

_VERSION = 1


class _ParsedFile(NamedTuple):
    stamp: object
    sha256: bytes
    record: Record


_parsed_files = LruCache[_ParsedFile]()


class JsonFile:
    """`fields` are the types that a sound file has. Other fields, such as a person's notes, are kept."""

    def __init__(self, volume: LocalVolume, key: str, fields: Mapping[str, Any]) -> None:
        self._volume = volume
        self._key = key
        self._fields = fields
        self.name = volume.show(key)

    def load(self) -> Record | None:
        """The file's record, parsed anew, or None if there is no file."""
        try:
            return self._parse(self._volume.read(self._key))
        except NotFoundError:
            return None

    def load_cached(self) -> Record | None:
        """Like `load`, but the same object for as long as the file stays the same. Callers must not change it."""
        address = self._volume.address(self._key)
        stamp = self._volume.stamp(self._key)
        cached = _parsed_files.get(address)
        if cached and stamp and cached.stamp == stamp:
            return cached.record
        try:
            data = self._volume.read(self._key)
        except NotFoundError:
            return None
        sha256 = hashlib.sha256(data).digest()
        record = cached.record if cached and cached.sha256 == sha256 else self._parse(data)
        _parsed_files.put(address, _ParsedFile(stamp, sha256, record))
        return record

    def update(self, change: Callable[[Record | None], Record | None]) -> None:
        """`change` is given the record, if any, and returns the fields to set, or None to leave the file alone."""

        def new_content(file: OpenFile | None) -> bytes | None:
            old = self._parse(file.read()) if file else None
            changed_fields = change(old)
            if changed_fields is None:
                return None
            record = {"version": _VERSION} | (old or {}) | changed_fields
            return to_json(record, "The value", indent=1) + b"\n"

        self._volume.update(self._key, new_content)

    def _parse(self, data: bytes) -> Record:
        return checked(from_json(data, self.name), self.name, _VERSION, self._fields)


class GitIgnoredJsonFile(JsonFile):
    """A private file in the workspace's volume. Git is told to ignore it before there is anything to pick up."""

    def update(self, change: Callable[[Record | None], Record | None]) -> None:
        add_ignore_lines(self._volume)
        super().update(change)
