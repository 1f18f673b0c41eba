"""Sweeping spaces: old versions and converted text everywhere, and live files only where a retention was declared."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence

from echo_storage.errors import ConflictError, NotFoundError
from echo_storage.layout import Layout, both_volumes
from echo_storage.records import check_format
from echo_storage.retention import Candidate, SweepReport, combine, evict
from echo_storage.spaces import conversions
from echo_storage.spaces.history import drop_empty_folders, replaced_at
from echo_storage.spaces.kinds import Declared, OrgSpace
from echo_storage.spaces.space import FILES, FORMAT, HISTORY, SHARED, TEXT, group_folder, is_per_user
from echo_storage.units import DAY, MB, limit
from echo_storage.volume import Entry, OpenFile, Volume

_GROUP = re.compile(r"(agent|personal|org|mount)-[0-9a-f]{32}")
_OWNER = re.compile(rf"{SHARED}|[0-9a-f]{{32}}")


def sweep_history(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    config = layout.config.spaces

    def sweep(volume: Volume, folder: str) -> SweepReport:
        def remove(version: Candidate) -> None:
            volume.delete(version.key)
            drop_empty_folders(volume.child(folder), version.key.removeprefix(folder + "/"))

        problems: list[str] = []
        times = (
            (entry, replaced_at(entry.key.removeprefix(folder + "/"))) for entry in _files(volume, folder, problems)
        )
        versions = [Candidate(entry.key, entry.size, replaced) for entry, replaced in times if replaced is not None]
        limits = {"cutoff": now - limit(config.history_days, DAY), "max_bytes": limit(config.history_max_mb, MB)}
        return evict(versions, remove, dry_run=dry_run, problems=problems, **limits)

    return combine(sweep(volume, f"{owner}/{HISTORY}") for volume in _spaces(layout) for owner in _owners(volume))


def sweep_conversions(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    config = layout.config.text
    limits = {"cutoff": now - limit(config.cache_days, DAY), "max_bytes": limit(config.cache_max_mb, MB)}
    return combine(_sweep_conversions(volume, dry_run, limits) for volume in _spaces(layout))


def _sweep_conversions(volume: Volume, dry_run: bool, limits: dict[str, float]) -> SweepReport:
    folders = (f"{owner}/{TEXT}" for owner in _owners(volume))
    found = [
        each for folder in folders if _is_folder(volume, folder) for each in conversions.candidates(volume, folder)
    ]
    return evict(found, lambda each: volume.delete(each.key), dry_run=dry_run, problems=(), **limits)


def sweep_files(layout: Layout, spaces: Mapping[str, Sequence[Declared]], now: float, dry_run: bool) -> SweepReport:
    volume, retention = _spaces(layout)[0], dict[tuple[str, bool], float]()
    for agent, declared in spaces.items():
        for space in declared:
            if not isinstance(space, OrgSpace) and getattr(space, "directory", None) is None:
                # Agents share a personal space, so it keeps files as long as the most patient of them says.
                place = group_folder(space, agent), is_per_user(space)
                retention[place] = max(retention.get(place, 0), limit(space.retention_days, DAY))

    def remove(file: Candidate) -> None:
        def unchanged(held: OpenFile | None, size: int) -> contextlib.nullcontext[None]:
            if held is None or int(held.stat().modified) != int(file.modified):
                raise ConflictError
            return contextlib.nullcontext()

        volume.delete(file.key, guard=unchanged)

    reports = []
    for (group, per_user), seconds in retention.items():
        for owner in _folders(volume, group, _OWNER) if seconds < limit(None) else ():
            if owner.endswith(SHARED) != per_user:
                problems: list[str] = []
                files = [
                    Candidate(each.key, each.size, each.modified)
                    for each in _files(volume, f"{owner}/{FILES}", problems)
                ]
                reports.append(evict(files, remove, dry_run=dry_run, problems=problems, cutoff=now - seconds))
    return combine(reports)


def _spaces(layout: Layout) -> list[Volume]:
    volumes = [volume.child("", durable=False) for volume in both_volumes(layout, layout.spaces_dir)]
    for volume in volumes:
        check_format(volume, FORMAT, create=False)
    return volumes


def _owners(volume: Volume) -> Iterator[str]:
    return (owner for group in _folders(volume, "", _GROUP) for owner in _folders(volume, group, _OWNER))


def _folders(volume: Volume, key: str, name: re.Pattern[str]) -> list[str]:
    if not _is_folder(volume, key):
        return []
    return sorted(
        each.key for each in volume.list(key) if each.kind == "folder" and name.fullmatch(each.key.rpartition("/")[2])
    )


def _files(volume: Volume, key: str, problems: list[str]) -> Iterator[Entry]:
    for node in (
        volume.walk(key, on_error=lambda key, error: problems.append(str(error))) if _is_folder(volume, key) else ()
    ):
        if node.kind == "file":
            with contextlib.suppress(NotFoundError):
                yield node.stat()


def _is_folder(volume: Volume, key: str) -> bool:
    return (entry := volume.stat(key)) is not None and entry.kind == "folder"
