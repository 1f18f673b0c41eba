"""How much each component holds."""

from collections import Counter
from pathlib import Path

import attrs

from echo_storage.display import Bar, Shown, Table
from echo_storage.layout.owners import users_volume
from echo_storage.layout.places import INDEXES, STAGING, Places, with_side_files
from echo_storage.layout.volumes import both_volumes, home_volume, shared_volume, workspace_volume
from echo_storage.units import MB, human_size
from echo_storage.volume import Volume

# The parts of `spaces`, by the name of their folder in an owner's.
_PARTS = {"files": "files", "history": "history", "sets": "drafts", "text": "documents"}


@attrs.frozen
class Usage:
    """What one component holds, as `Layout.usage` counts it.

    Attributes:
        files: The number of files.
        bytes: Their size together.
        cap: The size in bytes that a sweep brings the component down to, or None if it has no total cap.
    """

    files: int
    bytes: int
    cap: int | None = None


class Usages(dict[str, Usage], Shown):
    """A `Usage` for each component by name. A notebook shows it as a table."""

    def _table(self) -> Table:
        headings = ("Component", "Files", "Size", "Cap", "Used")
        rows = [_row(component, usage) for component, usage in self.items()]
        if not any(usage.cap for usage in self.values()):  # One user's share has no caps.
            return Table(headings[:3], [row[:3] for row in rows])
        return Table(headings, rows)


def _row(component: str, usage: Usage) -> tuple[object, ...]:
    held = (component, usage.files, human_size(usage.bytes))
    if not usage.cap:
        return (*held, "", "")
    return (*held, human_size(usage.cap), Bar(usage.bytes / usage.cap))


def measure(places: Places) -> Usages:
    config = places.config

    def local(folder: Path, cap_mb: float | None = None) -> Usage:
        return _total(home_volume(places, folder), cap_mb)

    usage = {
        "spaces": _total(shared_volume(places, places.spaces_dir), None),
        **_parts_of_spaces(places),
        "indexes": local(places.data_dir / INDEXES, config.spaces.index_max_mb),
        "users": _total(users_volume(places), None),
        "spill": _total(shared_volume(places, places.spill_dir), config.spill.max_total_mb),
        "artifacts": _total(shared_volume(places, places.artifacts_dir), config.artifacts.max_total_mb),
        "checkpoints": local(places.checkpoints_dir, config.checkpoint.max_total_size_mb),
        "cache": local(places.cache_dir, config.cache.max_total_mb),
        "staging": local(places.data_dir / STAGING, config.spaces.staging_max_mb),
        "database": _database(places),
        "memory": local(places.memory_dir),
        "knowledge": local(places.knowledge_dir),
        "logs": local(places.logs_dir),
        "skills": local(places.skills_dir),
        "plugins": local(places.plugins_dir),
    }
    if places.workspace:
        usage["workspace"] = _total(workspace_volume(places), None)
    return Usages(usage)


def _total(volume: Volume, cap_mb: float | None) -> Usage:
    files, size = volume.measure()
    return Usage(files, size, cap=_in_bytes(cap_mb))


def _parts_of_spaces(places: Places) -> dict[str, Usage]:
    files = Counter[str]()
    sizes = Counter[str]()
    shared, *_ = volumes = both_volumes(places, places.spaces_dir)
    for volume in volumes:
        only = "" if volume is shared else "mount-"  # Beside a bucket, the disk keeps only what belongs to mounts.
        for entry in volume.scan(enter=lambda folder: True, on_error=lambda folder, error: None):
            part = _part_of(entry.key)
            if part and entry.kind == "file" and entry.key.startswith(only):
                files[part] += 1
                sizes[part] += entry.size
    caps = {"documents": _in_bytes(places.config.text.cache_max_mb)}
    return {part: Usage(files[part], sizes[part], caps.get(part)) for part in _PARTS.values()}


def _part_of(key: str) -> str | None:
    match key.split("/", 3):
        case [group, _, _, _] if group.startswith("sets-"):  # The logs of change sets.
            return "drafts"
        case [_, _, folder, _]:
            return _PARTS.get(folder)
    return None


def _in_bytes(cap_mb: float | None) -> int | None:
    return None if cap_mb is None else int(cap_mb * MB)


def _database(places: Places) -> Usage:
    volume = home_volume(places, places.database_file.parent)
    entries = [volume.stat(file.name) for file in with_side_files(places.database_file)]
    sizes = [entry.size for entry in entries if entry]
    return Usage(len(sizes), sum(sizes))
