"""Sweeping spaces: old versions and converted text everywhere, and live files only where a retention was declared."""

import contextlib
import functools
import math
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from echo_storage.errors import ConflictError, NotFoundError
from echo_storage.layout import Layout, both_volumes
from echo_storage.records import check_format
from echo_storage.retention import Candidate, Eviction, Failures, SweepReport, combine, one_by_one
from echo_storage.spaces import conversions, folders, history, transfer
from echo_storage.spaces.keys import folders_above, name_of
from echo_storage.spaces.kinds import Declared, OrgSpace, directory_of, is_per_user
from echo_storage.spaces.sections import SECTION_DEPTH, Section, SectionJob, sections
from echo_storage.units import DAY, MB, limit
from echo_storage.volume import Entry, OpenFile, Volume


class _Group(NamedTuple):
    folder: str
    per_user: bool


class _FileJob(SectionJob):
    """A job that deletes files, with batches that run across owners."""

    def __init__(self, dry_run: bool) -> None:
        self._dry_run = dry_run
        self._evictions: dict[Volume, Eviction] = {}

    def report(self) -> SweepReport:
        return combine(eviction.report() for eviction in self._evictions.values())

    @abstractmethod
    def _remove(self, volume: Volume, batch: Sequence[Candidate]) -> Failures: ...

    def _eviction(self, volume: Volume) -> Eviction:
        if volume not in self._evictions:
            self._evictions[volume] = Eviction(lambda batch: self._remove(volume, batch), dry_run=self._dry_run)
        return self._evictions[volume]


class HistoryJob(_FileJob):
    """Old versions, under a cap for each owner, and the markers of unfinished copies."""

    def __init__(self, layout: Layout, now: float, dry_run: bool) -> None:
        super().__init__(dry_run)
        self._cutoff = now - limit(layout.config.spaces.history_days, DAY)
        self._max_bytes = limit(layout.config.spaces.history_max_mb, MB)
        self._waiting: list[tuple[Eviction, Candidate]] = []

    def wants(self, section: Section) -> bool:
        return section.name in (folders.HISTORY, folders.TRANSFERS)

    def take(self, volume: Volume, section: Section, entries: Iterator[Entry]) -> None:
        eviction = self._eviction(volume)
        if section.name == folders.TRANSFERS:
            eviction.expire(_files_named(transfer.MARKER, section, entries), self._cutoff)
            return
        prefix = section.folder + "/"
        inside = (entry._replace(key=entry.key.removeprefix(prefix)) for entry in entries)
        versions = history.candidates(inside, max_bytes=self._max_bytes)
        for version in eviction.plan(versions, cutoff=self._cutoff, max_bytes=self._max_bytes):
            doomed = version._replace(key=prefix + version.key)
            if history.was_kept_for_a_set(version.key):  # A rollback may need it, and the sets are listed last.
                self._waiting.append((eviction, doomed))
            else:
                eviction.carry_out([doomed])

    def conclude(self) -> None:
        for eviction, version in self._waiting:
            eviction.carry_out([version])

    def _remove(self, volume: Volume, batch: Sequence[Candidate]) -> Failures:
        failures = volume.delete_many([each.key for each in batch])
        above = (folder for each in batch for folder in folders_above(each.key))
        volume.drop_empty_folders(folder for folder in above if folder.count("/") >= SECTION_DEPTH)
        return failures


class ConversionsJob(_FileJob):
    """Converted text, under one cap for all owners."""

    def __init__(self, layout: Layout, now: float, dry_run: bool) -> None:
        super().__init__(dry_run)
        self._cutoff = now - limit(layout.config.text.cache_days, DAY)
        self._max_bytes = limit(layout.config.text.cache_max_mb, MB)

    def wants(self, section: Section) -> bool:
        return section.name == folders.TEXT

    def take(self, volume: Volume, section: Section, entries: Iterator[Entry]) -> None:
        self._eviction(volume).expire(_files_named(conversions.KEY, section, entries), self._cutoff)

    def conclude(self) -> None:
        for volume, eviction in self._evictions.items():
            eviction.hold_cap(functools.partial(self._listing, volume), cutoff=self._cutoff, max_bytes=self._max_bytes)

    def _listing(self, volume: Volume) -> Iterator[Candidate]:
        for section, entries in sections(volume, self.wants, on_error=lambda folder, error: None):
            yield from _files_named(conversions.KEY, section, entries)

    def _remove(self, volume: Volume, batch: Sequence[Candidate]) -> Failures:
        return volume.delete_many([each.key for each in batch])


class RetentionJob(_FileJob):
    """Live files, in the spaces that declare a retention."""

    def __init__(self, layout: Layout, spaces: Mapping[str, Sequence[Declared]], now: float, dry_run: bool) -> None:
        super().__init__(dry_run)
        self._is_in_a_bucket = layout.config.storage.url is not None
        self._cutoffs = {group: now - seconds for group, seconds in _retention(spaces).items() if seconds < math.inf}

    def wants(self, section: Section) -> bool:
        return section.name == folders.FILES and _group_of(section) in self._cutoffs

    def take(self, volume: Volume, section: Section, entries: Iterator[Entry]) -> None:
        if self._is_in_a_bucket and not volume.is_remote:  # What the move to the bucket left on the disk is no space.
            return
        files = (
            Candidate(each.key, each.size, each.modified, etag=each.etag) for each in entries if each.kind == "file"
        )
        self._eviction(volume).expire(files, self._cutoffs[_group_of(section)])

    def _remove(self, volume: Volume, batch: Sequence[Candidate]) -> Failures:
        """Never in bulk: that has no conditions, and would take a file that was written since the listing."""
        return one_by_one(lambda file: _delete_if_unchanged(volume, file), volume.map)(batch)


def _delete_if_unchanged(volume: Volume, file: Candidate) -> None:
    def unchanged(now_there: OpenFile | None, size: int) -> contextlib.nullcontext[None]:
        if now_there is None or not _is_as_listed(now_there, file):
            raise ConflictError
        return contextlib.nullcontext()

    if not file.size and not volume.has_file(file.key):  # A console's marker for a folder is listed as an empty file.
        raise volume.missing(file.key)
    volume.delete(file.key, guard=unchanged)


def _is_as_listed(now_there: OpenFile, listed: Candidate) -> bool:
    entry = now_there.stat()
    if not listed.etag:
        return entry.modified == listed.modified and entry.size == listed.size
    # A listing may give fractions of a second and an ETag without its quotes, where a look at the object does not.
    return int(entry.modified) == int(listed.modified) and now_there.etag.strip('"') == listed.etag.strip('"')


def _files_named(name: re.Pattern[str], section: Section, entries: Iterator[Entry]) -> Iterator[Candidate]:
    """Those directly in the section's folder. A user is one holder in all of their spaces."""
    holder = section.address if section.owner == folders.SHARED else section.owner
    prefix = section.folder + "/"
    for entry in entries:
        if entry.kind == "file" and name.fullmatch(entry.key.removeprefix(prefix)):
            yield Candidate(entry.key, entry.size, entry.modified, holder=holder)


def _group_of(section: Section) -> _Group:
    return _Group(section.group, per_user=section.owner != folders.SHARED)


def _retention(spaces: Mapping[str, Sequence[Declared]]) -> dict[_Group, float]:
    """In seconds. Agents share a personal space, so it keeps files as long as the most patient of them says."""
    retention: dict[_Group, float] = {}
    for agent, declared in spaces.items():
        for space in declared:
            if isinstance(space, OrgSpace) or directory_of(space) is not None:
                continue
            group = _Group(folders.group_folder(space, agent), is_per_user(space))
            retention[group] = max(retention.get(group, 0), limit(space.retention_days, DAY))
    return retention


def spaces_volumes(layout: Layout) -> list[Volume]:
    return [_checked(volume) for volume in both_volumes(layout, layout.spaces_dir)]


def _checked(volume: Volume) -> Volume:
    check_format(volume, folders.FORMAT, create=False)
    return volume.child("", durable=False)  # What a sweep deletes may come back after a power cut.


def owners(volume: Volume, groups: re.Pattern[str] = folders.GROUP) -> Iterator[str]:
    for group in subfolders(volume, "", groups):
        yield from subfolders(volume, group, folders.OWNER)


def subfolders(volume: Volume, key: str, name: re.Pattern[str]) -> list[str]:
    if not _is_folder(volume, key):
        return []
    entries = listed(volume, key)
    return sorted(entry.key for entry in entries if entry.kind == "folder" and name.fullmatch(name_of(entry.key)))


def listed(volume: Volume, key: str) -> list[Entry]:
    try:
        return volume.list(key)
    except NotFoundError:
        return []


def _is_folder(volume: Volume, key: str) -> bool:
    entry = volume.stat(key)
    return entry is not None and entry.kind == "folder"
