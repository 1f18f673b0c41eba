"""Sweeping change sets: rolling back jobs that were killed, and dropping sets and contents that have had their time."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from echo_storage.errors import BackendError, BusyError, ConflictError, StorageError
from echo_storage.layout import Layout, shared_volume
from echo_storage.retention import Candidate, SweepReport, combine, evict
from echo_storage.spaces import folders
from echo_storage.spaces.sections import LOGS, Section, SectionJob
from echo_storage.spaces.sets.journal import Event
from echo_storage.spaces.sets.model import Model
from echo_storage.spaces.sets.reopening import reopen
from echo_storage.spaces.sets.stored import CONTENT, SET_ID, SetKey, StoredSet
from echo_storage.units import DAY, MB, limit
from echo_storage.volume import Entry, Volume, is_disk_full

_LOG = "log"
_LEASE = "landing"
_OWNERS_AT_A_TIME = 256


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


@attrs.define
class _Record:
    """What a listing shows of a set's log."""

    written: float = -math.inf
    is_unsettled: bool = False  # Its lease is held, or its last holder failed or was killed.
    may_be_due: bool = True


@attrs.define
class _Contents:
    """What a listing shows of the files that a set keeps beside one space."""

    size: int = 0
    written: float = -math.inf


class SetsJob(SectionJob):
    """Contents are listed before logs, so by then it is known which logs have to be read for their sake."""

    def __init__(self, layout: Layout, now: float, dry_run: bool) -> None:
        config = layout.config.spaces
        self._layout = layout
        self._dry_run = dry_run
        self._cutoffs = _Cutoffs(now - limit(config.history_days, DAY), now - limit(config.draft_days, DAY))
        self._max_bytes = limit(config.history_max_mb, MB)
        self._shared = shared_volume(layout, layout.spaces_dir)
        self._listed_bytes = 0
        self._suspects: list[tuple[str, dict[SetKey, _Contents]]] = []  # What may be due, by address.
        self._old: set[SetKey] = set()
        self._over_a_cap: set[SetKey] = set()
        self._seen: dict[SetKey, _Seen | None] = {}  # Of the suspects. None where the contents are to be left alone.
        self._unread: list[dict[SetKey, _Record]] = []  # By owner.
        self._reports: list[SweepReport] = []

    def wants(self, section: Section) -> bool:
        return section.name in (folders.SETS, LOGS)

    def take(self, volume: Volume, section: Section, entries: Iterator[Entry]) -> None:
        if section.name == LOGS:
            self._take_logs(volume, section, entries)
        else:
            self._take_contents(section, entries)

    def conclude(self) -> None:
        self._read_logs()
        self._note(self._shared.map(lambda suspect: self._sweep_contents(*suspect), self._suspects))

    def report(self) -> SweepReport:
        report = combine(self._reports)
        return attrs.evolve(report, kept_bytes=max(self._listed_bytes - report.freed_bytes, 0))

    def _take_contents(self, section: Section, entries: Iterator[Entry]) -> None:
        found = defaultdict[SetKey, _Contents](_Contents)
        for entry in entries:
            folder, _, name = entry.key.removeprefix(section.folder + "/").partition("/")
            key = SetKey.of_contents(folder)
            is_its_folder = entry.kind == "folder" and not name
            if key and (is_its_folder or (entry.kind == "file" and CONTENT.fullmatch(name))):
                contents = found[key]
                if not contents.size:  # The folder's own time counts only while nothing is known to be in it.
                    contents.written = entry.modified
                contents.written = max(contents.written, entry.modified)
                contents.size += entry.size
        size = sum(contents.size for contents in found.values())
        self._listed_bytes += size
        if size > self._max_bytes:
            suspects = dict(found)
            self._over_a_cap.update(suspects)
        else:
            suspects = {key: contents for key, contents in found.items() if contents.written < self._cutoffs.history}
            self._old.update(suspects)
        if suspects:
            self._suspects.append((section.address, suspects))

    def _take_logs(self, volume: Volume, section: Section, entries: Iterator[Entry]) -> None:
        if volume.is_remote != self._shared.is_remote:  # Logs that were left on the disk by the move to a bucket.
            return
        records = defaultdict[SetKey, _Record](_Record)
        for entry in entries:
            set_id, _, name = entry.key.removeprefix(section.folder + "/").partition("/")
            if SET_ID.fullmatch(set_id) and name == _LOG:
                records[SetKey(section.address, set_id)].written = entry.modified
            elif SET_ID.fullmatch(set_id) and name == _LEASE and entry.kind == "file" and entry.size:
                records[SetKey(section.address, set_id)].is_unsettled = True
        for key, record in records.items():
            # On a disk, a lease is a lock that leaves no trace. Only the log shows a job that was killed.
            record.may_be_due = not volume.is_remote or self._may_be_due(key, record)
            self._see(key, None)
        if any(record.may_be_due for record in records.values()):
            self._unread.append(records)
        if len(self._unread) >= _OWNERS_AT_A_TIME:
            self._read_logs()

    def _may_be_due(self, key: SetKey, record: _Record) -> bool:
        if record.is_unsettled or record.written < self._cutoffs.draft or key in self._over_a_cap:
            return True
        return key in self._old and record.written < self._cutoffs.history

    def _see(self, key: SetKey, facts: _Seen | None) -> None:
        if key in self._old or key in self._over_a_cap:
            self._seen[key] = facts

    def _read_logs(self) -> None:
        owners = self._unread
        self._unread = []
        self._note(self._shared.map(self._sweep_records, owners))

    def _note(self, reports: list[SweepReport]) -> None:
        self._reports += [report for report in reports if report.deleted or report.problems]

    def _sweep_records(self, records: dict[SetKey, _Record]) -> SweepReport:
        problems: list[str] = []
        doomed: dict[str, tuple[StoredSet, int]] = {}
        touched_within = defaultdict[SetKey, float](float)
        candidates = []
        for key in sorted(records, reverse=True):  # Nested sets first: work in one keeps its parent too.
            record = records[key]
            if not record.may_be_due:
                touched_within[key.parent] = max(record.written, touched_within[key], touched_within[key.parent])
                continue
            stored = StoredSet(self._layout, key)
            try:
                model = self._settled(stored, record, problems)
            except BusyError:
                touched_within[key.parent] = math.inf
                continue
            except StorageError as error:
                problems.append(str(error))
                continue
            if not model.events:  # It is being made this moment, or the folder is not ours.
                self._seen.pop(key, None)
                continue
            touched = max(model.touched_ns / 1e9, touched_within[key])
            touched_within[key.parent] = max(touched, touched_within[key.parent])
            if model.pending is not None:
                continue
            is_draft = model.state == "draft"
            if model.exists and touched >= (self._cutoffs.draft if is_draft else self._cutoffs.record):
                self._see(key, _Seen(touched, is_draft))
                continue
            size = sum(file.size for address in model.spaces for file in stored.content_files(address))
            candidates.append(Candidate(f"{key.owner}/{key.id}", size, touched))
            doomed[f"{key.owner}/{key.id}"] = stored, model.events
        return evict(
            candidates,
            lambda each: _expire(*doomed[each.key]),
            dry_run=self._dry_run,
            problems=problems,
            cutoff=math.inf,
        )

    def _settled(self, stored: StoredSet, record: _Record, problems: list[str]) -> Model:
        """Recovering also frees the lease, so that the next sweep need not look again."""
        model = stored.current()
        needs_recovery = model.pending is not None or (record.is_unsettled and model.exists)
        if self._dry_run or not needs_recovery:
            return model
        problems += reopen(stored).recover()
        return stored.current()

    def _sweep_contents(self, address: str, suspects: dict[SetKey, _Contents]) -> SweepReport:
        """What closed sets and recordings keep beside one space is history of a kind, and has history's limits."""
        sets: dict[str, StoredSet] = {}
        candidates = []
        for key, contents in suspects.items():
            stored = StoredSet(self._layout, key)
            if key in self._seen:
                facts = self._seen[key]
                if facts is None or facts.is_draft:
                    continue
                touched = facts.touched
            elif contents.written < self._cutoffs.record and _has_no_log(stored):  # Another host has swept it.
                touched = contents.written
            else:
                continue
            folder = f"{address}/{folders.SETS}/{key.contents_name}"
            sets[folder] = stored
            candidates.append(Candidate(folder, contents.size, touched))
        return evict(
            candidates,
            lambda each: sets[each.key].drop_contents(address),
            dry_run=self._dry_run,
            cutoff=self._cutoffs.history,
            max_bytes=self._max_bytes,
        )


def _has_no_log(stored: StoredSet) -> bool:
    """That a listing did not show one is no proof."""
    try:
        return not stored.current().events
    except StorageError:
        return False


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
