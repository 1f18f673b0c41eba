"""A versioned JSON file that is changed under a lock, and parsed only when it has changed."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from echo_storage.errors import NotFoundError
from echo_storage.layout import Layout, workspace_volume
from echo_storage.layout.checkup import add_ignore_lines
from echo_storage.records import Record, checked, from_json, to_json
from echo_storage.state.recent import Recent
from echo_storage.volume import LocalVolume, OpenFile

_VERSION = 1


class _Parsed(NamedTuple):
    stamp: object
    digest: bytes
    record: Record


_parsed = Recent[_Parsed]()


class JsonFile:
    """`fields` are the types that a sound file has. Other fields, such as a person's notes, are kept."""

    def __init__(self, volume: LocalVolume, key: str, fields: Mapping[str, Any]) -> None:
        self._volume, self._key, self._fields = volume, key, fields
        self.name = volume.show(key)

    @classmethod
    def in_workspace(cls, layout: Layout, key: str, fields: Mapping[str, Any]) -> "JsonFile":
        return _Ignored(workspace_volume(layout), key, fields)

    def load(self) -> Record | None:
        try:
            return self._parse(self._volume.read(self._key))
        except NotFoundError:
            return None

    def read(self) -> Record | None:
        """Like `load`, but the same object for as long as the file stays the same. Callers must not change it."""
        address, stamp = self._volume.address(self._key), self._volume.stamp(self._key)
        if (last := _parsed.get(address)) and stamp and last.stamp == stamp:
            return last.record
        try:
            data = self._volume.read(self._key)
        except NotFoundError:
            return None
        digest = hashlib.sha256(data).digest()
        record = last.record if last and last.digest == digest else self._parse(data)
        return _parsed.put(address, _Parsed(stamp, digest, record)).record

    def update(self, change: Callable[[Record | None], Record | None]) -> None:
        """`change` gives the fields to set, or None to leave the file alone."""

        def apply(held: OpenFile | None) -> bytes | None:
            old = self._parse(held.read()) if held else None
            if (new := change(old)) is None:
                return None
            return to_json({"version": _VERSION} | (old or {}) | new, "The value", indent=1) + b"\n"

        self._volume.update(self._key, apply)

    def _parse(self, data: bytes) -> Record:
        return checked(from_json(data, self.name), self.name, _VERSION, self._fields)


class _Ignored(JsonFile):
    def update(self, change: Callable[[Record | None], Record | None]) -> None:
        add_ignore_lines(self._volume)  # Before there is anything private for git to pick up.
        super().update(change)
