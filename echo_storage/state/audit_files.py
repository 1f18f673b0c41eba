"""The files of an audit log: the one that is written to, and those that it was rotated into."""

import json
import math
import re
from datetime import UTC, datetime

from echo_storage.errors import NotFoundError
from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import LOCKS, audit_file
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.units import DAY, MB, limit
from echo_storage.volume import Entry, LocalVolume

NAMES = ("tool", "memory")

_ROTATION_LOCK = f"{LOCKS}/audit"
_ROTATED = re.compile(r"(?P<stem>[a-z]+_audit)\.[0-9]{8}T[0-9]{6}\.[0-9]{6}Z\.jsonl")


def rotated_files(volume: LocalVolume, key: str) -> list[Entry]:
    """Those of the log at `key`, the oldest first."""
    files = []
    for entry in volume.list():
        match = _ROTATED.fullmatch(entry.key)
        if match and entry.kind == "file" and f"{match['stem']}.jsonl" == key:
            files.append(entry)
    return sorted(files)


def rotate_if_full(layout: Layout, key: str) -> None:
    max_mb = layout.config.observability.audit_max_mb
    if max_mb is None:
        return
    live = home_volume(layout, layout.logs_dir).stat(key)
    if live and live.kind == "file" and live.size >= max_mb * MB:
        _rotate(layout, live)


def sweep_audit_logs(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    """Delete the files whose newest record is past `observability.audit_retention_days`."""
    seconds = limit(layout.config.observability.audit_retention_days, DAY)
    if seconds == math.inf:
        return SweepReport()
    volume = home_volume(layout, layout.logs_dir)
    files = []
    for key in map(audit_file, NAMES):
        # Only whole files expire, so a log that never fills up is rotated by its age.
        live = volume.stat(key)
        if live and live.kind == "file" and _first_time(volume, live) < now - min(seconds, DAY):
            if dry_run:
                files.append(Candidate(key, live.size, live.modified))
            else:
                _rotate(layout, live)
        files += [Candidate(each.key, each.size, _last_time(each)) for each in rotated_files(volume, key)]
    return evict(files, lambda file: volume.delete(file.key), dry_run=dry_run, cutoff=now - seconds)


def _rotate(layout: Layout, seen: Entry) -> None:
    volume = home_volume(layout, layout.logs_dir)
    with home_volume(layout, layout.home).lock(_ROTATION_LOCK):  # So that the names are in the order of the records.
        live = volume.stat(seen.key)
        if live and live.size >= seen.size:  # Otherwise another writer was first.
            volume.move(live.key, f"{live.key.removesuffix('.jsonl')}.{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.jsonl")


def _first_time(volume: LocalVolume, file: Entry) -> float:
    """When the first record was written. If that cannot be read, it is taken to be long ago."""
    try:
        with volume.open(file.key) as stream:
            return datetime.fromisoformat(json.loads(stream.readline(MB))["time"]).timestamp()
    except (NotFoundError, ValueError, LookupError, TypeError):
        return -math.inf if file.size else math.inf


def _last_time(file: Entry) -> float:
    """An erasure writes a file again, and must not prolong its life."""
    _, _, rotated = file.key.removesuffix(".jsonl").partition(".")
    try:
        return min(file.modified, datetime.fromisoformat(rotated).timestamp())
    except ValueError:
        return file.modified
