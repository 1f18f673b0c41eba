"""Sweeping spaces: old versions and converted text everywhere, and live files only where a retention was declared."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs

from echo_storage.errors import ConflictError, NotFoundError
from echo_storage.layout import Layout, both_volumes, shared_volume
from echo_storage.records import check_format
from echo_storage.retention import Candidate, SweepReport, combine, evict
from echo_storage.spaces import conversions, folders, history, transfer
from echo_storage.spaces.keys import name_of
from echo_storage.spaces.kinds import Declared, OrgSpace, directory_of, is_per_user
from echo_storage.units import DAY, MB, limit
from echo_storage.volume import Entry, OpenFile, Volume


class _Group(NamedTuple):
    folder: str
    per_user: bool


def sweep_history(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    config = layout.config.spaces
    cutoff = now - limit(config.history_days, DAY)
    max_bytes = limit(config.history_max_mb, MB)
    reports = []
    for volume in spaces_volumes(layout):
        for owner in owners(volume):
            inside = {entry.key for entry in listed(volume, owner) if entry.kind == "folder"}
            if (folder := f"{owner}/{folders.HISTORY}") in inside:
                report = history.sweep(volume.child(folder), cutoff=cutoff, max_bytes=max_bytes, dry_run=dry_run)
                reports.append(attrs.evolve(report, deleted=tuple(f"{folder}/{key}" for key in report.deleted)))
            if (folder := f"{owner}/{folders.TRANSFERS}") in inside:
                reports.append(_sweep_markers(volume, folder, cutoff, dry_run))
    return combine(reports)


def _sweep_markers(volume: Volume, folder: str, cutoff: float, dry_run: bool) -> SweepReport:
    markers = [
        Candidate(entry.key, entry.size, entry.modified)
        for entry in listed(volume, folder)
        if entry.kind == "file" and transfer.MARKER.fullmatch(name_of(entry.key))
    ]
    return evict(markers, lambda marker: volume.delete(marker.key), dry_run=dry_run, cutoff=cutoff)


def sweep_conversions(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    return combine(_sweep_conversions(layout, volume, now, dry_run) for volume in spaces_volumes(layout))


def _sweep_conversions(layout: Layout, volume: Volume, now: float, dry_run: bool) -> SweepReport:
    config = layout.config.text
    found = []
    for owner in owners(volume):
        folder = f"{owner}/{folders.TEXT}"
        if _is_folder(volume, folder):
            found += conversions.candidates(volume, folder)
    return evict(
        found,
        lambda text: volume.delete(text.key),
        dry_run=dry_run,
        cutoff=now - limit(config.cache_days, DAY),
        max_bytes=limit(config.cache_max_mb, MB),
    )


def sweep_files(layout: Layout, spaces: Mapping[str, Sequence[Declared]], now: float, dry_run: bool) -> SweepReport:
    volume = _checked(shared_volume(layout, layout.spaces_dir))
    reports = []
    for group, seconds in _retention(spaces).items():
        if seconds == math.inf:
            continue
        for owner in subfolders(volume, group.folder, folders.OWNER):
            belongs_to_a_user = name_of(owner) != folders.SHARED
            if belongs_to_a_user == group.per_user:
                reports.append(_expire_files(volume, f"{owner}/{folders.FILES}", now - seconds, dry_run))
    return combine(reports)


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


def _expire_files(volume: Volume, folder: str, cutoff: float, dry_run: bool) -> SweepReport:
    if not _is_folder(volume, folder):
        return SweepReport()
    problems: list[str] = []
    files = []
    for node in volume.walk(folder, on_error=lambda key, error: problems.append(str(error))):
        if node.kind == "file":
            with contextlib.suppress(NotFoundError):
                entry = node.stat()
                files.append(Candidate(entry.key, entry.size, entry.modified))

    def remove(file: Candidate) -> None:
        def unchanged(now_there: OpenFile | None, size: int) -> contextlib.nullcontext[None]:
            if now_there is None or int(now_there.stat().modified) != int(file.modified):
                raise ConflictError
            return contextlib.nullcontext()

        volume.delete(file.key, guard=unchanged)

    return evict(files, remove, dry_run=dry_run, problems=problems, cutoff=cutoff)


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
