"""One space, bound to its owner: the volumes that it was given, and who may do what in it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import attrs

from echo_storage.config import Config
from echo_storage.errors import AccessDeniedError, InvalidPathError
from echo_storage.layout import Layout
from echo_storage.records import check_format
from echo_storage.spaces.content import Meter
from echo_storage.spaces.conversions import Conversions
from echo_storage.spaces.folders import FORMAT
from echo_storage.spaces.history import Versions
from echo_storage.spaces.keys import is_within
from echo_storage.spaces.kinds import Declared, is_writable
from echo_storage.spaces.mounts import Mount
from echo_storage.spaces.quota import Allowance
from echo_storage.spaces.results import FileEvent, FileInfo
from echo_storage.spaces.similar_names import SimilarNames
from echo_storage.spaces.states import KeyChange
from echo_storage.units import MB, limit, utc
from echo_storage.volume import Entry, Volume, join
from echo_storage.volume.real_names import key_below


class FormatCheck:
    """Refuses a spaces' folder that a later release has arranged. It looks once for each router."""

    def __init__(self, volume: Volume) -> None:
        self._volume = volume
        self._recorded: bool | None = None

    def before_reading(self) -> None:
        if self._recorded is None:
            self._recorded = check_format(self._volume, FORMAT, create=False)

    def before_writing(self) -> None:
        if not self._recorded:
            self._recorded = check_format(self._volume, FORMAT, create=True)


class Recorder(ABC):
    @abstractmethod
    def noting(self, changes: Sequence[KeyChange]) -> AbstractContextManager[None]:
        """Note, durably, what the block is about to do."""


@attrs.frozen(eq=False, kw_only=True)
class Space:
    """It builds no storage: `opening.open_space` hands it its parts. Changes go through `applying.apply`."""

    name: str
    declared: Declared
    layout: Layout
    address: str  # Its owner's folder. Two names for one space have the same.
    mount: Mount | None
    files: Volume
    own: Volume  # What is kept beside the files, and out of their sight.
    history: Versions
    quota: Allowance
    conversions: Conversions
    format: FormatCheck
    on_change: Callable[[FileEvent], object] | None = None
    # A change set adds these.
    recorders: tuple[Recorder, ...] = ()
    gates: tuple[Callable[[], None], ...] = ()  # Each raises if its set takes no more writes.

    @property
    def config(self) -> Config:
        return self.layout.config

    @property
    def writable(self) -> bool:
        return is_writable(self.declared)

    @property
    def is_observed(self) -> bool:
        """Whether anything wants to know what each change did."""
        return self.on_change is not None or bool(self.recorders)

    def hides(self, key: str) -> bool:
        return self.mount is not None and self.mount.hides(key)

    def holds(self, key: str, other: "Space", other_key: str) -> bool:
        """Whether the other place is this one or in it: two spaces may have one key, or overlapping mounts."""
        if self.address == other.address:
            return is_within(self.files.folded(other_key), self.files.folded(key))
        if self.mount is None or other.mount is None:
            return False
        # Both keys are taken from the root of the outer mount.
        if (inner := key_below(self.mount.root, other.mount.root)) is not None:
            return is_within(self.files.folded(join(inner, other_key)), self.files.folded(key))
        if (inner := key_below(other.mount.root, self.mount.root)) is not None:
            return is_within(other.files.folded(other_key), other.files.folded(join(inner, key)))
        return False

    def check_readable(self, key: str) -> None:
        self.format.before_reading()
        if self.hides(key):
            raise self.files.missing(key)

    def check_writable(self, key: str) -> None:
        if not self.writable:
            raise AccessDeniedError(f"/{self.name} is read-only. Write in another space.")
        if self.mount:
            self.mount.check_writable(self.files, key)
        self.format.before_writing()
        for check_open in self.gates:
            check_open()

    def check_removable(self, key: str) -> Entry:
        """What is at `key`, if it may be moved away or deleted."""
        self.check_writable(key)
        if not key:
            raise InvalidPathError(f"/{self.name} is a space, which cannot be moved or deleted. Name something in it.")
        entry = self.files.stat(key)
        if entry is None:
            raise self.similar_names(key).error()
        if self.mount and entry.kind == "folder":
            self.mount.check_tree(self.files, key)
        return entry

    def info(self, entry: Entry) -> FileInfo:
        return FileInfo(self.files.show(entry.key), entry.size, utc(entry.modified), entry.kind)

    def similar_names(self, key: str) -> SimilarNames:
        return SimilarNames(self.files, key, self.hides)

    def meter(self, key: str, *, limited: bool = True) -> Meter:
        max_bytes = limit(self.config.spaces.max_file_mb, MB) if limited else math.inf
        return Meter(self.files.show(key), max_bytes)
