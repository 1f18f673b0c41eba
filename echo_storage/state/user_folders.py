"""Sweeping the users' folders: the state of chats that have ended, and the marks of sessions that hold nothing."""

import contextlib
import itertools
import re

from echo_storage.errors import ConflictError
from echo_storage.layout import Layout, shared_volume
from echo_storage.layout.owners import (
    MARK_RENEWAL_SECONDS,
    NOBODY,
    SESSION_MARK,
    TOOLBOXES,
    spill_name,
    users_volume,
)
from echo_storage.retention import Candidate, Eviction, SweepReport, batches, one_by_one
from echo_storage.units import DAY, limit
from echo_storage.volume import Entry, OpenFile

_TOOLBOX_STATE = re.compile(rf"({NOBODY}|[0-9a-f]{{32}})/{TOOLBOXES}/[0-9a-f]{{32}}\.json")


def sweep_user_folders(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    """A user's record and memories stay until the user is erased."""
    config = layout.config
    volume = users_volume(layout).child("", durable=False)
    state_cutoff = now - limit(config.spaces.draft_days, DAY)
    retention = max(limit(config.spill.retention_days, DAY), limit(config.artifacts.retention_days, DAY))
    mark_cutoff = now - retention - 2 * MARK_RENEWAL_SECONDS  # So that a session is looked at only once it is due.

    def remove(file: Candidate) -> None:
        def unchanged(now_there: OpenFile | None, size: int) -> contextlib.nullcontext[None]:
            if now_there is None or int(now_there.stat().modified) != int(file.modified):
                raise ConflictError
            return contextlib.nullcontext()

        volume.delete(file.key, guard=unchanged)

    def is_old(entry: Entry) -> bool:
        if SESSION_MARK.fullmatch(entry.key):
            return entry.modified < mark_cutoff
        return entry.modified < state_cutoff and _TOOLBOX_STATE.fullmatch(entry.key) is not None

    def may_go(file: Candidate) -> bool:
        mark = SESSION_MARK.fullmatch(file.key)
        return mark is None or _holds_nothing(layout, mark["session"])

    eviction = Eviction(one_by_one(remove, volume.map), dry_run=dry_run)
    entries = volume.scan(enter=lambda folder: True, on_error=lambda key, error: eviction.problems.append(str(error)))
    old = (Candidate(each.key, each.size, each.modified) for each in entries if each.kind == "file" and is_old(each))
    for batch in batches(old):
        due = list(itertools.compress(batch, volume.map(may_go, batch)))
        eviction.carry_out(eviction.plan(due, max_count=0))
    return eviction.report()


def _holds_nothing(layout: Layout, session: str) -> bool:
    spill = shared_volume(layout, layout.spill_dir).child(spill_name(session))
    artifacts = shared_volume(layout, layout.artifacts_dir).child(session)
    return not spill.list() and not artifacts.list()
