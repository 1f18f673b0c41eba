"""The versions that changes replaced. They mirror the space's folders, beside it and out of its sight."""

import contextlib
import functools
import os
import random
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import IO, NamedTuple

import attrs

from echo_storage.errors import BackendError, NotAFolderError, NotFoundError, StorageError, quoted
from echo_storage.retention import Candidate, plan_eviction
from echo_storage.spaces.clock import Clock
from echo_storage.spaces.keys import folders_above, name_of, parent_of
from echo_storage.text.clipping import size_of
from echo_storage.text.file_names import MAX_NAME_BYTES
from echo_storage.units import MB, utc
from echo_storage.volume import Entry, OpenFile, Volume, is_disk_full

# A version of up to this size has the start of its SHA-256 in its id, so that it is found among thousands at once.
HASHED_BYTES = 4 * MB

_ID = re.compile(r"(?P<time>[0-9]{19})-(?P<flag>[0-9a-f]{2})(?P<tag>[0-9a-f]{6})(?:-(?P<mode>[0-7]{3}))?")
_KEY = re.compile(rf"(?P<key>.+?)/?\.(?P<id>{_ID.pattern})", re.DOTALL)
_TAG_CHARS = 6
_PLAIN = "00"
_FOR_A_SET = "5e"
_TRIMS_FOR_EACH_CAP = 16

# At the cap, versions go in this order.
_OVER_THE_CAP_ALONE, _SURPLUS, _NEWEST_OF_ITS_FILE, _NEEDED_BY_A_SET = range(4)


@attrs.frozen
class Version:
    """Content that a file once had.

    Attributes:
        id: What `revert` and `open` take to name this version.
        path: The file's full path.
        size: The content's size in bytes.
        replaced: When the content was overwritten or deleted.
    """

    id: str
    path: str
    size: int
    replaced: datetime


class _Stored(NamedTuple):
    """A version as it lies in the history's folder."""

    entry: Entry
    key: str  # Of the file that it was.
    id: str
    replaced: float


class _Listing(NamedTuple):
    """One folder of the history. Both mappings are by the identity of a key."""

    versions: dict[str, list[_Stored]]
    subfolders: dict[str, list[str]]


Listings = dict[str, _Listing]  # By folder.


class Versions(ABC):
    """What a space needs of a history. A draft has one of its own."""

    def __init__(self, show: Callable[[str], str]) -> None:
        self._show = show

    @abstractmethod
    def keeping(self, old: OpenFile, sha256: str, *, for_a_set: bool) -> AbstractContextManager[str]:
        """Keep `old`, durably, before the block replaces it. Gives the version's id."""

    @abstractmethod
    def versions(self, key: str, *, below: bool = True) -> list[Version]:
        """Those of a file and, with `below`, of all that was in a folder of that name. The newest first."""

    @abstractmethod
    def open(self, key: str, version_id: str) -> IO[bytes]: ...

    @abstractmethod
    def alike(
        self, key: str, size: int, sha256: str, *, below: bool = False, listings: Listings | None = None
    ) -> list[tuple[str, str]]:
        """The key and id of each version that may have this content, the likeliest first.

        A caller that asks about many keys passes `listings`, in which each folder is remembered as it first was.
        """

    @abstractmethod
    def trim_now_and_then(self, just_kept: Mapping[str, int]) -> None:
        """Hold the cap between sweeps. `just_kept` gives the sizes of the new versions by id, and those stay."""

    def choose(self, key: str, version: Version | str | None) -> str:
        """The id that a caller means: by default, that of the newest version."""
        if isinstance(version, Version):
            return version.id
        if version:
            return version
        versions = self.versions(key, below=False)
        if not versions:
            raise NotFoundError(f"{self._show(key)} has no earlier version. See its history.")
        return versions[0].id


class History(Versions):
    """The versions of `files`. A version has the case that its file had, so where that is ignored, all are sought."""

    def __init__(self, volume: Volume, files: Volume, clock: Clock, max_bytes: float) -> None:
        super().__init__(volume.show)
        self._volume = volume.shown_as(f"The history of {volume.label}")
        self._files = files
        self._clock = clock
        self._max_bytes = max_bytes

    @contextlib.contextmanager
    def keeping(self, old: OpenFile, sha256: str, *, for_a_set: bool) -> Iterator[str]:
        version_id = new_version_id(self._clock.now_ns(), sha256, old.own_mode(), for_a_set=for_a_set)
        key = _version_key(old.key, version_id)
        try:
            old.preserve(self._volume, key)
        except BackendError as error:
            if is_disk_full(error):
                raise _no_room(self._show(old.key), error.errno) from None
            raise
        try:
            yield version_id
        except BackendError:  # The change may have taken effect all the same.
            raise
        except Exception:
            with contextlib.suppress(StorageError):
                self._volume.delete(key)
            raise

    def versions(self, key: str, *, below: bool = True) -> list[Version]:
        stored = self._stored_at(key, below=below)
        found = [Version(each.id, self._show(each.key), each.entry.size, utc(each.replaced)) for each in stored]
        return sorted(found, key=lambda version: version.id, reverse=True)

    def open(self, key: str, version_id: str) -> IO[bytes]:
        if key and isinstance(version_id, str) and _ID.fullmatch(version_id):
            with contextlib.suppress(NotFoundError):
                return self._volume.open(_version_key(key, version_id))
            for each in self._stored_at(key, below=False) if self._files.ignores_case(key) else ():
                with contextlib.suppress(NotFoundError):
                    if each.id == version_id:
                        return self._volume.open(each.entry.key)
        raise NotFoundError(f"{self._show(key)} has no version {quoted(version_id)}. See its history.")

    def alike(
        self, key: str, size: int, sha256: str, *, below: bool = False, listings: Listings | None = None
    ) -> list[tuple[str, str]]:
        found = [each for each in self._stored_at(key, listings, below=below) if each.entry.size == size]
        tag = sha256[:_TAG_CHARS]
        found.sort(key=lambda each: (_id_part(each.id, "tag") == tag, each.id), reverse=True)
        return [(each.key, each.id) for each in found]

    def erase(self, key: str) -> None:
        folders = self._folders_for(key, {})
        for folder in folders:
            self._volume.erase(folder)
        versions = [each.entry.key for each in self._stored_at(key)]
        for version in versions:
            self._volume.erase(version)
        for gone in {parent_of(each): each for each in (*folders, *versions)}.values():
            _drop_empty_folders(self._volume, gone)

    def trim_now_and_then(self, just_kept: Mapping[str, int]) -> None:
        # Counting costs a walk, so it is left to chance, in proportion to the bytes that were added. That needs no
        # running total, and holds however many processes and hosts share the writing.
        if random.random() < _TRIMS_FOR_EACH_CAP * sum(just_kept.values()) / self._max_bytes:
            with contextlib.suppress(StorageError):
                _trim(self._volume.child("", durable=False), max_bytes=self._max_bytes, spared=just_kept)

    def _stored_at(self, key: str, listings: Listings | None = None, *, below: bool = True) -> list[_Stored]:
        """The versions of a file lie beside its place, and those of a folder's files below it."""
        listings = {} if listings is None else listings
        identity = self._identity(key)
        found: list[_Stored] = []
        for folder in self._folders_for(parent_of(key), listings) if key else ():
            found += self._listing(folder, listings).versions.get(identity, ())
        for folder in self._folders_for(key, listings):
            with contextlib.suppress(NotFoundError, NotAFolderError):
                inside = _parsed(_files_below(self._volume, folder))
                found += (each for each in inside if below or each.key == folder)  # A long name has a folder.
        return found

    def _folders_for(self, key: str, listings: Listings) -> list[str]:
        """The folders of the history that may stand for a folder of the space."""
        if not key or not self._files.ignores_case(key):
            return [_normal(key)]
        identity = self._identity(key)
        listed = (self._listing(above, listings) for above in self._folders_for(parent_of(key), listings))
        return [folder for listing in listed for folder in listing.subfolders.get(identity, ())]

    def _listing(self, folder: str, listings: Listings) -> _Listing:
        if folder not in listings:
            try:
                entries = self._volume.list(folder)
            except (NotFoundError, NotAFolderError):
                return _Listing({}, {})
            listing = _Listing({}, {})
            identity = functools.cache(self._identity)
            for each in _parsed(entries):
                listing.versions.setdefault(identity(each.key), []).append(each)
            for entry in entries:
                if entry.kind == "folder":
                    listing.subfolders.setdefault(identity(entry.key), []).append(entry.key)
            listings[folder] = listing
        return listings[folder]

    def _identity(self, key: str) -> str:
        """What is equal for all names of one file."""
        if "~" in key:  # Release 0.1 kept a version under a short name, if the change was made through one.
            key = self._files.real_key(key)
        return self._files.folded(_normal(key))


def new_version_id(time_ns: int, sha256: str, mode: int | None, *, for_a_set: bool) -> str:
    flag = _FOR_A_SET if for_a_set else _PLAIN
    tag = sha256[:_TAG_CHARS] or os.urandom(_TAG_CHARS // 2).hex()
    version_id = f"{time_ns:019}-{flag}{tag}"
    return version_id if mode is None else f"{version_id}-{mode:03o}"


def is_a_sets_copy_of(version_id: str, sha256: str) -> bool:
    return _id_part(version_id, "flag") == _FOR_A_SET and _id_part(version_id, "tag") == sha256[:_TAG_CHARS]


def mode_of(version_id: str) -> int | None:
    """The mode that a version had in a mounted folder."""
    digits = _id_part(version_id, "mode")
    return int(digits, 8) if digits else None


def candidates(entries: Iterable[Entry], *, max_bytes: float, spared: Collection[str] = ()) -> list[Candidate]:
    """The versions among all the entries of one history, ranked for its cap."""
    stored = sorted(_parsed(entries), key=lambda each: each.id)
    newest = {each.key: each.id for each in stored}
    found = []
    for each in stored:
        if each.entry.size > max_bytes and each.id in spared:
            continue  # Counted, it would push out every other version, and still not fit.
        rank = _rank(each, is_newest=newest[each.key] == each.id, max_bytes=max_bytes)
        found.append(Candidate(each.entry.key, each.entry.size, each.replaced, each.id in spared, rank))
    return found


def was_kept_for_a_set(version_key: str) -> bool:
    match = _KEY.fullmatch(version_key)
    return match is not None and match["flag"] == _FOR_A_SET


def _trim(volume: Volume, *, max_bytes: float, spared: Collection[str]) -> None:
    entries = volume.scan(enter=lambda folder: True, on_error=lambda folder, error: None)
    plan = plan_eviction(candidates(entries, max_bytes=max_bytes, spared=spared), max_bytes=max_bytes)
    if plan:
        volume.delete_many([version.key for version in plan])
        volume.drop_empty_folders(folder for version in plan for folder in folders_above(version.key))


def _rank(version: _Stored, *, is_newest: bool, max_bytes: float) -> int:
    if version.entry.size > max_bytes:
        return _OVER_THE_CAP_ALONE
    if _id_part(version.id, "flag") == _FOR_A_SET:
        return _NEEDED_BY_A_SET
    return _NEWEST_OF_ITS_FILE if is_newest else _SURPLUS


def _files_below(volume: Volume, key: str) -> list[Entry]:
    entries = []
    for node in volume.walk(key):
        if node.kind == "file":
            with contextlib.suppress(NotFoundError):
                entries.append(node.stat())
    return entries


def _parsed(entries: Iterable[Entry]) -> Iterator[_Stored]:
    for entry in entries:
        match = _KEY.fullmatch(entry.key)
        if match and entry.kind == "file":
            yield _Stored(entry, match["key"], match["id"], int(match["time"]) / 1e9)


def _id_part(version_id: str, part: str) -> str | None:
    match = _ID.fullmatch(version_id)
    return match[part] if match else None


def _drop_empty_folders(volume: Volume, key: str) -> None:
    """Remove the folders above `key` that it has left empty."""
    with contextlib.suppress(StorageError):
        for folder in folders_above(key):
            volume.delete(folder)


def _normal(key: str) -> str:
    """One history for every Unicode form of a name. Composing can lengthen a name, which then stays as it is."""
    if key.isascii():
        return key
    parts = []
    for part in key.split("/"):
        composed = unicodedata.normalize("NFC", part)
        parts.append(composed if size_of(composed) <= MAX_NAME_BYTES else part)
    return "/".join(parts)


def _version_key(key: str, version_id: str) -> str:
    """Beside the file's place, so that no folder has to be made for it; below it, if the name is too long for that."""
    key = _normal(key)
    fits = size_of(name_of(key)) + len(version_id) < MAX_NAME_BYTES
    return f"{key}.{version_id}" if fits else f"{key}/.{version_id}"


def _no_room(path: str, code: int | None) -> BackendError:
    error = BackendError(
        f"The disk is too full to keep the old version of {path}, so it is as it was. "
        "The host can free space by a purge or a sweep, which keep no version."
    )
    error.errno = code
    return error
