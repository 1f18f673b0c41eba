"""Sweeping change sets: rolling back jobs that were killed, and dropping sets and contents that have had their time."""

from typing import NamedTuple

from echo_storage.errors import BackendError, BusyError, ConflictError, StorageError
from echo_storage.layout import Layout
from echo_storage.retention import Candidate, SweepReport, combine, evict
from echo_storage.spaces import folders
from echo_storage.spaces.keys import name_of
from echo_storage.spaces.sets.journal import Event
from echo_storage.spaces.sets.model import Model
from echo_storage.spaces.sets.reopening import reopen
from echo_storage.spaces.sets.stored import SET_ID, SetKey, StoredSet
from echo_storage.spaces.sweeping import listed, owners, spaces_volumes, subfolders
from echo_storage.units import DAY, MB, limit
from echo_storage.volume import Volume, is_disk_full


class _Cutoffs(NamedTuple):
    """What was last touched before these times goes."""

    history: float
    draft: float

    @property
    def record(self) -> float:
        """A record outlasts its versions, so that a late undo can name what has expired."""
        return min(self.history, self.draft)


class _Seen(NamedTuple):
    touched: float
    is_draft: bool  # Its contents exist nowhere else.


def sweep_sets(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    config = layout.config.spaces
    cutoffs = _Cutoffs(now - limit(config.history_days, DAY), now - limit(config.draft_days, DAY))
    shared, *_ = volumes = spaces_volumes(layout)
    seen: dict[SetKey, _Seen | None] = {}  # None where it is in doubt.
    reports = []
    for owner in owners(shared, folders.SETS_GROUP):
        keys = [SetKey(owner, name_of(folder)) for folder in subfolders(shared, owner, SET_ID)]
        reports.append(_sweep_records(layout, keys, cutoffs, seen, dry_run))
    for volume in volumes:
        for address in owners(volume):
            reports.append(_sweep_contents(layout, volume, address, cutoffs, seen, dry_run))
    return combine(reports)


def _sweep_records(
    layout: Layout, keys: list[SetKey], cutoffs: _Cutoffs, seen: dict[SetKey, _Seen | None], dry_run: bool
) -> SweepReport:
    problems: list[str] = []
    doomed: dict[str, tuple[StoredSet, int]] = {}
    touched_within: dict[SetKey, float] = {}
    candidates = []
    for key in sorted(keys, reverse=True):  # Nested sets first: work in one keeps its parent too.
        stored = StoredSet(layout, key)
        seen[key] = None
        try:
            if stored.current().pending is not None and not dry_run:
                problems += reopen(stored).recover()
            model = stored.current()
        except BusyError:
            touched_within[key.parent] = float("inf")
            continue
        except StorageError as error:
            problems.append(str(error))
            continue
        if not model.events:  # It is being made this moment, or the folder is not ours.
            del seen[key]
            continue
        touched = max(model.touched_ns / 1e9, touched_within.get(key, 0))
        touched_within[key.parent] = max(touched, touched_within.get(key.parent, 0))
        if model.pending is not None:
            continue
        seen[key] = _Seen(touched, model.state == "draft")
        if not model.exists or touched < (cutoffs.draft if model.state == "draft" else cutoffs.record):
            size = sum(file.size for address in model.spaces for file in stored.content_files(address))
            candidates.append(Candidate(f"{key.owner}/{key.id}", size, touched))
            doomed[f"{key.owner}/{key.id}"] = stored, model.events
            seen[key] = None  # Its contents go with it.
    return evict(
        candidates, lambda each: _expire(*doomed[each.key]), dry_run=dry_run, problems=problems, cutoff=float("inf")
    )


def _expire(stored: StoredSet, events: int) -> None:
    def decide(model: Model) -> Event | None:
        if model.events != events:
            raise ConflictError
        return {"happened": "expired"} if model.exists else None

    try:
        stored.log(decide)
    except BackendError as error:
        if not is_disk_full(error):  # Then there is no room to tell writers, and none for them to write.
            raise
    stored.remove()


def _sweep_contents(
    layout: Layout, volume: Volume, address: str, cutoffs: _Cutoffs, seen: dict[SetKey, _Seen | None], dry_run: bool
) -> SweepReport:
    """What closed sets and recordings keep beside one space is history of a kind, and has history's limits."""
    sets: dict[str, StoredSet] = {}
    candidates = []
    for folder in listed(volume, f"{address}/{folders.SETS}"):
        key = SetKey.of_contents(name_of(folder.key))
        if key is None or folder.kind != "folder":
            continue
        stored = StoredSet(layout, key)
        if key in seen:
            facts = seen[key]
            if facts is None or facts.is_draft:
                continue
            files = stored.content_files(address)
            touched = facts.touched
        else:  # Another host has swept its record, or it is new.
            files = stored.content_files(address)
            touched = max((file.modified for file in files), default=folder.modified)
            if touched >= cutoffs.record:
                continue
        sets[folder.key] = stored
        candidates.append(Candidate(folder.key, sum(file.size for file in files), touched))
    return evict(
        candidates,
        lambda each: sets[each.key].drop_contents(address),
        dry_run=dry_run,
        cutoff=cutoffs.history,
        max_bytes=limit(layout.config.spaces.history_max_mb, MB),
    )
