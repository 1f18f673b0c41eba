"""Sweeping, purging and erasing staged copies."""

import contextlib
from collections.abc import Iterator

from echo_storage.errors import BusyError, ConflictError, NotFoundError
from echo_storage.layout import Layout
from echo_storage.records import check_format
from echo_storage.retention import Candidate, SweepReport, combine, evict
from echo_storage.spaces.checkout import mirror
from echo_storage.spaces.checkout.staging import FORMAT, MIRRORS, RUN, RUNS, remove_run, staging_volume
from echo_storage.spaces.folders import FILES
from echo_storage.spaces.sweeping import owners, subfolders
from echo_storage.units import DAY, MB, limit
from echo_storage.volume import LocalVolume, join

_MIRROR_DAYS = 7


def sweep_staging(layout: Layout, now: float, dry_run: bool) -> SweepReport:
    """Remove what dead processes left, and the mirrors that are old or over the cap. What is in use stays."""
    volume = _checked(layout)
    mirrors = [_mirror_candidate(volume, join(MIRRORS, owner)) for owner in owners(volume.child(MIRRORS))]

    def remove_mirror(each: Candidate) -> None:
        with _unless_in_use(volume, join(each.key, mirror.IN_USE)):
            volume.erase(each.key)

    mirrors_report = evict(
        mirrors,
        remove_mirror,
        dry_run=dry_run,
        cutoff=now - _MIRROR_DAYS * DAY,
        max_bytes=limit(layout.config.spaces.staging_max_mb, MB),
    )
    return combine([_sweep_runs(volume, dry_run), mirrors_report])


def erase_staged(layout: Layout, address: str, key: str = "") -> None:
    """Erase this host's copies of a file or folder, in the space whose owner's folder is `address`.

    A checkout or a command that is still running removes its own copy when it ends.
    """
    volume = _checked(layout)
    _sweep_runs(volume, dry_run=False)  # All that are abandoned, since nothing says whose files they hold.
    folder = join(MIRRORS, address)
    if volume.stat(folder) is None:
        return
    # A refresh that is under way may have read the bucket before the erasure there.
    with volume.lock(join(folder, mirror.REFRESHING), timeout=mirror.REFRESH_SECONDS):
        if key:
            volume.erase(join(folder, FILES, key))
            volume.erase(join(folder, mirror.INDEX))
        else:
            volume.erase(folder)


def _checked(layout: Layout) -> LocalVolume:
    volume = staging_volume(layout)
    check_format(volume, FORMAT, create=False)
    return volume.child("", durable=False)


def _sweep_runs(volume: LocalVolume, dry_run: bool) -> SweepReport:
    if not subfolders(volume, RUNS, RUN):
        return SweepReport()
    with volume.lock(RUNS):
        keys = subfolders(volume, RUNS, RUN)
    abandoned = []
    for key in keys:
        with contextlib.suppress(ConflictError, NotFoundError), _unless_in_use(volume, key):
            _files, size = volume.child(key).measure()
            abandoned.append(Candidate(key, size, modified=0))

    def remove(run: Candidate) -> None:
        with _unless_in_use(volume, run.key):
            remove_run(volume, run.key)

    return evict(abandoned, remove, dry_run=dry_run, max_count=0)


def _mirror_candidate(volume: LocalVolume, key: str) -> Candidate:
    _files, size = volume.child(key).measure()
    index = volume.stat(join(key, mirror.INDEX))
    return Candidate(key, size, modified=index.modified if index else 0)


@contextlib.contextmanager
def _unless_in_use(volume: LocalVolume, key: str) -> Iterator[None]:
    try:
        with volume.lock(key, timeout=0):
            yield
    except BusyError:
        raise ConflictError from None
