"""Unpacking an archive into a space. All of it is checked and read before the first file lands."""

import contextlib
import functools
import hashlib
import io
import posixpath
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from echo_storage.errors import InvalidArgumentError, InvalidPathError, LimitError, NotAFolderError, conflict, quoted
from echo_storage.spaces.paths import check_size, split_path
from echo_storage.spaces.routing import Place
from echo_storage.spaces.sets.offering import Offer
from echo_storage.spaces.states import FOLDER, State
from echo_storage.text.archives import Entry, content_of, list_archive
from echo_storage.text.file_names import safe_name
from echo_storage.units import MB, human_size
from echo_storage.volume import join
from echo_storage.volume.streams import spooled
from echo_storage.volume.system import allowed_name

MAX_ENTRIES = 10_000
MAX_MB = 512  # Or `spaces.max_file_mb`, if that is more.

_ARCHIVE_ENDING = re.compile(r"(?:\.tar)?\.[^./]+$", re.IGNORECASE)
_LEADS_OUT = re.compile(r"^\s*/|^[A-Za-z]:|(?:^|/)\.\.(?:/|$)")
_FINDER_NAMES = {"__MACOSX", ".DS_Store", "Icon\r"}
_REFUSED_KINDS = {
    "link": "is a link. Ask for an archive without links.",
    "special": "is a device, a pipe or a sparse file. Ask for an archive of ordinary files.",
    "encrypted": "is encrypted with a password. Ask for a copy without one.",
    "unsupported": "is compressed by an unusual method. Ask for an ordinary zip.",
}


def folder_beside(archive_path: str) -> str:
    """The archive's path without its extension."""
    folder, name = posixpath.split(archive_path)
    stem = _ARCHIVE_ENDING.sub("", name)
    return posixpath.join(folder, stem if stem.strip(". ") and stem != name else f"{name} files")


@contextlib.contextmanager
def unpacked(stream: IO[bytes], name: str, target: Place) -> Iterator[list[Offer]]:
    """The offers that put the archive `name` into the folder `target`. They can be opened inside the block."""
    space = target.space
    files, folders = _plan(_entries(stream, name, target), name, target)
    _check_room(files, target)
    states: dict[str, State] = {}

    def all_content() -> Iterator[bytes]:
        for key, entry in files.items():
            digest = hashlib.sha256()
            for block in content_of(entry, name):
                digest.update(block)
                yield block
            states[key] = State("file", entry.size, digest.hexdigest())

    # One nameless file holds them end to end, so that a kill leaves none behind.
    with spooled(all_content()) as staged:
        offers = [Offer(space, key, None, FOLDER) for key in folders if space.files.stat(key) is None]
        lock = threading.Lock()
        start = 0
        for key, state in states.items():
            offers.append(
                Offer(space, key, None, state, functools.partial(_open_part, staged, lock, start, state.size))
            )
            start += state.size
        yield offers


def _entries(stream: IO[bytes], name: str, target: Place) -> list[Entry]:
    config = target.space.config
    max_bytes = max(MAX_MB, config.spaces.max_file_mb or 0) * MB
    listing = list_archive(stream, name, config.text.encodings, max_entries=MAX_ENTRIES, max_bytes=max_bytes)
    if listing is None:
        raise InvalidArgumentError(f"{name} is not a zip or a tar archive. If it is a RAR or 7z, ask for a zip.")
    if sum(entry.size for entry in listing.entries) > max_bytes:
        raise LimitError(f"{name} unpacks to more than {human_size(max_bytes)}, the limit. Ask for it in parts.")
    entries = _without_finder_files(listing.entries)
    for entry in entries:
        if entry.kind in _REFUSED_KINDS:
            raise InvalidArgumentError(f"{name} was not extracted: {quoted(entry.name)} {_REFUSED_KINDS[entry.kind]}")
    if not listing.complete:
        raise _too_many(name)
    return entries


def _without_finder_files(entries: Sequence[Entry]) -> list[Entry]:
    """macOS keeps a file's attributes in `__MACOSX` in a zip, and in a tar beside it, under `._` and its name."""
    names = {posixpath.normpath(entry.name) for entry in entries}
    kept = []
    for entry in entries:
        folder, base = posixpath.split(entry.name)
        is_attributes = base.startswith("._") and posixpath.normpath(join(folder, base.removeprefix("._"))) in names
        is_finders = is_attributes or not _FINDER_NAMES.isdisjoint(entry.name.split("/"))
        if not is_finders or _LEADS_OUT.search(entry.name):
            kept.append(entry)
    return kept


def _plan(entries: Sequence[Entry], name: str, target: Place) -> tuple[dict[str, Entry], list[str]]:
    """The files by their keys, in the archive's order, and the keys of all folders."""
    files: dict[str, Entry] = {}
    folders = {target.key}
    keys = _storable([_key_of(entry, name, target) for entry in entries], entries, target)
    for entry, key in zip(entries, keys, strict=True):
        if key in files:
            raise _twice(name, entry)
        if not entry.is_folder:
            files[key] = entry
        folder = key if entry.is_folder else posixpath.dirname(key)
        while folder not in folders and key != target.key:
            folders.add(folder)
            folder = posixpath.dirname(folder)
        if len(files) + len(folders) - 1 > MAX_ENTRIES:
            raise _too_many(name)
    if both := sorted(folders & files.keys()):
        raise _twice(name, files[both[0]])
    return files, sorted(folders - {""})


def _key_of(entry: Entry, name: str, target: Place) -> str:
    if _LEADS_OUT.search(entry.name):
        raise InvalidPathError(f"{name} was not extracted: {quoted(entry.name)} leads out of its folder.")
    try:
        key = join(target.key, *split_path(entry.name))
        check_size(target.space.files.show(key))
    except InvalidPathError as error:
        raise InvalidPathError(f"{name} was not extracted, since it holds a bad name. {error}") from None
    return key


def _storable(keys: list[str], entries: Sequence[Entry], target: Place) -> Iterator[str]:
    """The keys, with the nearest name for any that this system forbids. A file gets a number if that is taken."""
    taken = {key.casefold() for key in keys}
    for key, entry in zip(keys, entries, strict=True):
        inner = key.removeprefix(target.key).split("/")
        allowed = join(target.key, *map(allowed_name, filter(None, inner)))
        if allowed != key and not entry.is_folder:
            folder, file_name = posixpath.split(allowed)
            number = 1
            while allowed.casefold() in taken:
                number += 1
                allowed = join(folder, safe_name(file_name, number))
            taken.add(allowed.casefold())
        yield allowed


def _check_room(files: Mapping[str, Entry], target: Place) -> None:
    """By the declared sizes, so that what cannot land is not unpacked first."""
    space = target.space
    for key, entry in files.items():
        space.meter(key).check(entry.size)
    space.quota.check(sum(entry.size for entry in files.values()))
    existing = space.files.stat(target.key)
    if existing is None:
        return
    if existing.kind != "folder":
        raise NotAFolderError(f"{target.path} is not a folder. Give another as `to`.")
    if taken := [space.files.show(key) for key in files if space.files.stat(key)]:
        raise conflict(taken, "would be replaced, so nothing was extracted. Give a new folder as `to`.")


def _too_many(name: str) -> LimitError:
    return LimitError(f"{name} has more than {MAX_ENTRIES:,} entries, the limit. Ask for it in parts.")


def _twice(name: str, entry: Entry) -> InvalidArgumentError:
    return InvalidArgumentError(f"{name} was not extracted: it holds {quoted(entry.name)} twice. Ask for another copy.")


def _open_part(whole: IO[bytes], lock: "threading.Lock", start: int, size: int) -> IO[bytes]:
    return io.BufferedReader(_Part(whole, lock, start, size))


class _Part(io.RawIOBase):
    """A stretch of a stream that others read too, as a stream of its own."""

    def __init__(self, whole: IO[bytes], lock: "threading.Lock", start: int, size: int) -> None:
        self._whole = whole
        self._lock = lock
        self._start = start
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._whole.seek(self._start + self._position)
            data = self._whole.read(max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
