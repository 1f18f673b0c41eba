"""A versioned JSON file that is changed under a lock, and parsed only when it has changed."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from echo_storage.errors import NotFoundError
from echo_storage.layout.checkup import add_ignore_lines
from echo_storage.records import Record, checked, from_json, to_json
from echo_storage.state.lru import LruCache
from echo_storage.volume import LocalVolume, OpenFile, Volume

VERSION = 1


class Parsed(NamedTuple):
    """A file's bytes, and the record that they spell. Callers must not change the record."""

    data: bytes
    record: Record


class _Cached(NamedTuple):
    stamp: object
    content: Parsed


_cache = LruCache[_Cached]()


class JsonFile:
    """`fields` are the types that a sound file has. Other fields, such as a person's notes, are kept."""

    def __init__(self, volume: Volume, key: str, fields: Mapping[str, Any]) -> None:
        self._volume = volume
        self._key = key
        self._fields = fields
        self.name = volume.show(key)
        # Two buckets may have a file of one name. That costs only a miss, since there the bytes are always compared.
        self._address = volume.address(key) if isinstance(volume, LocalVolume) else self.name

    def load(self) -> Record | None:
        """The file's record, parsed anew, or None if there is no file."""
        try:
            return self._parse(self._volume.read(self._key))
        except NotFoundError:
            return None

    def load_cached(self) -> Record | None:
        """Like `load`, but the same object for as long as the file stays the same. Callers must not change it."""
        stamp = self._volume.stamp(self._key) if isinstance(self._volume, LocalVolume) else None
        cached = _cache.get(self._address)
        if cached and stamp and cached.stamp == stamp:
            return cached.content.record
        try:
            content = self._parse_unless_known(self._volume.read(self._key))
        except NotFoundError:
            return None
        _cache.put(self._address, _Cached(stamp, content))
        return content.record

    def update(self, change: Callable[[Record | None], Record | None]) -> None:
        """`change` is given the record, if any, and returns the fields to set, or None to leave the file alone."""

        def new_content(file: OpenFile | None) -> bytes | None:
            old = self._parse(file.read()) if file else None
            changed_fields = change(old)
            if changed_fields is None:
                return None
            record = {"version": VERSION} | (old or {}) | changed_fields
            return to_json(record, "The value", indent=1) + b"\n"

        self._replace(new_content)

    def edit(self, change: Callable[[Parsed | None], Parsed | None]) -> None:
        """Like `update`, for a large file: `change` makes the new bytes itself, and they need no parsing later."""

        def new_content(file: OpenFile | None) -> bytes | None:
            new = change(self._parse_unless_known(file.read()) if file else None)
            if new is None:
                return None
            _cache.put(self._address, _Cached(stamp=None, content=new))
            return new.data

        self._replace(new_content)

    def _replace(self, new_content: Callable[[OpenFile | None], bytes | None]) -> None:
        self._volume.update(self._key, new_content)

    def _parse_unless_known(self, data: bytes) -> Parsed:
        cached = _cache.get(self._address)
        if cached and cached.content.data == data:
            return cached.content
        return Parsed(data, self._parse(data))

    def _parse(self, data: bytes) -> Record:
        return checked(from_json(data, self.name), self.name, VERSION, self._fields)


class GitIgnoredJsonFile(JsonFile):
    """A private file in the workspace's volume. Git is told to ignore it before there is anything to pick up."""

    _volume: LocalVolume

    def _replace(self, new_content: Callable[[OpenFile | None], bytes | None]) -> None:
        add_ignore_lines(self._volume)
        super()._replace(new_content)
