"""Sweeping and erasing indexes. An owner's folder goes as a whole, and searches make it again."""

import contextlib
import math
import time

from echo_storage.errors import StorageError
from echo_storage.layout import Layout
from echo_storage.layout.places import INDEXES
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.spaces.indexing.folder import all_indexes, index_gate
from echo_storage.spaces.indexing.grep_index import loaded
from echo_storage.spaces.indexing.inventory import last_walks
from echo_storage.spaces.space import Space
from echo_storage.spaces.sweeping import listed, owners
from echo_storage.units import DAY, MB, limit
from echo_storage.volume import LocalVolume
from echo_storage.volume.base import LOCK_SECONDS

_KEPT_DAYS = 30
_CAP_CHECK_SECONDS = 60.0

_cap_checked: dict[str, float] = {}  # By home.


def sweep_indexes(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    """Remove the indexes that were not written to for a month, and the oldest of those over the cap."""
    return _evict(layout, cutoff=now - _KEPT_DAYS * DAY, dry_run=dry_run)


def erase_indexes(layout: Layout, address: str, *, timeout: float = LOCK_SECONDS) -> None:
    """Erase this host's indexes of the space whose owner's folder is `address`. Call it once the files are gone."""
    folder = layout.data_dir / INDEXES / address
    loaded.forget(folder)
    last_walks.forget(folder)
    with index_gate(layout, address, timeout, to_delete=True):
        all_indexes(layout).erase(address)


def keep_within_cap(space: Space) -> None:
    """After an index has grown, make room at the cost of others. It measures them all, so only now and then."""
    home = str(space.layout.home)
    if time.monotonic() - _cap_checked.get(home, -math.inf) < _CAP_CHECK_SECONDS:
        return
    _cap_checked[home] = time.monotonic()
    with contextlib.suppress(StorageError):
        _evict(space.layout, cutoff=-math.inf, dry_run=False, spared=space.address)


def _evict(layout: Layout, *, cutoff: float, dry_run: bool, spared: str = "") -> SweepReport:
    volume = all_indexes(layout)
    return evict(
        [_candidate(volume, address, is_spared=address == spared) for address in owners(volume)],
        lambda each: erase_indexes(layout, each.key, timeout=0),  # One that is being searched can wait.
        dry_run=dry_run,
        cutoff=cutoff,
        max_bytes=limit(layout.config.spaces.index_max_mb, MB),
    )


def _candidate(volume: LocalVolume, address: str, *, is_spared: bool) -> Candidate:
    entries = listed(volume, address)
    modified = max((entry.modified for entry in entries), default=0)
    return Candidate(address, sum(entry.size for entry in entries), modified, is_spared)
