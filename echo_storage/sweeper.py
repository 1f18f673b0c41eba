"""Running every store's clean-up: on request, or on a timer."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from echo_storage.artifacts import ArtifactStore
from echo_storage.checkpoints import CheckpointStore
from echo_storage.errors import BusyError, ConfigError, CorruptError, NewerFormatError, NotFoundError, StorageError
from echo_storage.layout import Layout, home_volume, host_volume, workspace_volume
from echo_storage.layout.places import SWEEPER
from echo_storage.names import digest
from echo_storage.records import checked, from_json, to_json
from echo_storage.retention import Candidate, SweepReport, SweepReports, combine, evict
from echo_storage.spaces.checkout.cleaning import sweep_staging
from echo_storage.spaces.indexing.cleaning import sweep_indexes
from echo_storage.spaces.kinds import Declared
from echo_storage.spaces.sections import sweep_sections
from echo_storage.spaces.sets.sweeping import SetsJob
from echo_storage.spaces.sweeping import ConversionsJob, HistoryJob, RetentionJob, spaces_volumes
from echo_storage.spill import SpillStore
from echo_storage.state.audit_files import sweep_audit_logs
from echo_storage.state.cache import Cache
from echo_storage.state.logs import Logs
from echo_storage.state.user_folders import sweep_user_folders
from echo_storage.units import DAY, HOUR, timestamp, utc
from echo_storage.volume import Volume, is_disk_full
from echo_storage.volume.real_names import is_inside, real_path

log = logging.getLogger("echo_storage")

_LOCK = "lock"
_SCHEDULE = "schedule.json"
_SCHEDULE_VERSION = 1
_SCHEDULE_MEMORY_SECONDS = 90 * DAY  # Then a sweeper is taken to be gone, so that the schedule stays small.
_CACHE_INTERVAL_HOURS = 1
_ABANDONED_SECONDS = HOUR
_LONGEST_PAUSE_SECONDS = 60.0
_SHORTEST_PAUSE_SECONDS = 0.01


class _Job(NamedTuple):
    """One store's clean-up."""

    name: str
    interval_hours: float
    rules: object  # All that decides what it deletes.
    run: Callable[[float, bool], SweepReport | SweepReports]  # Given the time, and whether it is a dry run.
    stores: tuple[str, ...] = ()  # The names of its reports, if it gives several.

    @property
    def schedule_key(self) -> str:
        """Another sweeper's run stands in for ours only if it went by the same rules."""
        return f"{self.name}:{digest(repr(self.rules))}"

    def is_due(self, now: float, last_runs: Mapping[str, float]) -> bool:
        elapsed = now - last_runs.get(self.schedule_key, -math.inf)
        return elapsed < 0 or elapsed >= self.interval_hours * HOUR  # The clock may have been set back.


class Sweeper:
    """All clean-up of one home.

    Call `run_once`, or use it as a context manager. It then runs one background thread, which sweeps each store at
    its interval, also across restarts, and logs problems as warnings.

    Args:
        layout: The home to sweep, and the settings to sweep it by.
        spaces: Each agent's name, with the spaces that it declares. Without it no file in a space expires,
            since a space's `retention_days` is known only from here.

    Raises:
        ConfigError: `spaces` is not such a mapping, or the sweeper is entered while it is already running.
    """

    def __init__(self, layout: Layout, *, spaces: Mapping[str, Iterable[Declared]] | None = None) -> None:
        self._layout = layout
        self._spaces = _checked_spaces(spaces)
        self._volume = home_volume(layout, layout.data_dir).child(SWEEPER)
        self._stop = threading.Event()
        self._jobs = _jobs(layout, self._spaces, self._is_stopping)
        self._thread: threading.Thread | None = None

    def run_once(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReports:
        """Sweep every store now, whether it is due or not.

        One store's failure is a problem in its report, and does not stop the others.

        Args:
            now: The moment from which ages are counted, with a time zone. By default, the present.
            dry_run: Whether only to report what would be deleted.

        Returns:
            A report for each store. It is empty if another sweeper is at work on this home.

        Raises:
            InvalidArgumentError: `now` is not a datetime with a time zone.
            NewerFormatError: A later release keeps the schedule of this home.
            AccessDeniedError: The home may not be written to.
        """
        moment = timestamp(now)
        if dry_run:
            reports = SweepReports()
            for job in self._jobs:
                reports.update(_run(job, moment, dry_run=True))
            return reports
        return self._sweep(moment, only_due=False)

    def __enter__(self) -> Self:
        """Start the background thread."""
        if self._thread:
            raise ConfigError("This sweeper is already running.")
        self._stop.clear()
        self._thread = threading.Thread(target=self._loop, name="echo_storage sweeper", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exc: object) -> None:
        """Wait for the store that is being swept, or among the spaces for the owner, and start no other."""
        assert self._thread
        self._stop.set()
        self._thread.join()
        self._thread = None
        self._stop.clear()

    def _is_stopping(self) -> bool:
        return self._stop.is_set() and threading.current_thread() is self._thread

    def _loop(self) -> None:
        shortest_interval = min(job.interval_hours for job in self._jobs) * HOUR
        pause = max(min(shortest_interval / 4, _LONGEST_PAUSE_SECONDS), _SHORTEST_PAUSE_SECONDS)
        while True:
            try:
                problems = self._sweep(time.time(), only_due=True).problems
            except StorageError as error:
                problems = (str(error),)
            for problem in problems:
                log.warning("Sweeping: %s", problem)
            if self._stop.wait(pause):
                return

    def _sweep(self, now: float, *, only_due: bool) -> SweepReports:
        reports = SweepReports()
        with contextlib.suppress(BusyError), self._alone():
            last_runs = self._read_schedule()
            for job in self._jobs:
                if only_due and (self._stop.is_set() or not job.is_due(now, last_runs)):
                    continue
                reports.update(_run(job, now, dry_run=False))
                if not (job.stores and self._is_stopping()):  # One that may have stopped halfway is still due.
                    last_runs[job.schedule_key] = time.time()
            if reports:
                self._write_schedule(last_runs)
        return reports

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Keep other sweepers out. That only saves work, so a disk with no room for the lock is swept without it."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self._volume.lock(_LOCK, timeout=0))
            except StorageError as error:
                if not is_disk_full(error):
                    raise
            yield

    def _read_schedule(self) -> dict[str, float]:
        """When each job last ran. Without a readable schedule, all are due."""
        try:
            content = from_json(self._volume.read(_SCHEDULE), _SCHEDULE)
            record = checked(content, _SCHEDULE, _SCHEDULE_VERSION, {"last": dict})
        except NewerFormatError:
            raise
        except (NotFoundError, CorruptError):
            return {}
        return {key: moment for key, moment in record["last"].items() if isinstance(moment, float)}

    def _write_schedule(self, last_runs: Mapping[str, float]) -> None:
        own_keys = {job.schedule_key for job in self._jobs}
        cutoff = time.time() - _SCHEDULE_MEMORY_SECONDS
        kept = {key: moment for key, moment in last_runs.items() if key in own_keys or moment > cutoff}
        with contextlib.suppress(StorageError):  # A full disk is when sweeping matters most.
            data = to_json({"version": _SCHEDULE_VERSION, "last": kept}, "The schedule")
            self._volume.child("", durable=False).put(_SCHEDULE, data)


def _checked_spaces(spaces: Mapping[str, Iterable[Declared]] | None) -> dict[str, list[Declared]]:
    if spaces is None:
        return {}
    if not isinstance(spaces, Mapping) or not all(isinstance(declared, Iterable) for declared in spaces.values()):
        raise ConfigError("spaces must map each agent to a list of its spaces.")
    return {agent: list(declared) for agent, declared in spaces.items()}


def _jobs(layout: Layout, spaces: Mapping[str, list[Declared]], should_stop: Callable[[], bool]) -> list[_Job]:
    """In the order in which they run. Checkpoints come last, as repacking needs room that the others may free."""
    config = layout.config
    default_hours = config.spaces.sweep_interval_hours
    bucket = (config.storage.url, config.storage.options.get("endpoint"))
    return [
        _Job(
            name="temporary",
            interval_hours=default_hours,
            rules=(layout.workspace, layout.cache_dir, spaces),
            run=lambda now, dry_run: _sweep_temporary(layout, spaces, now, dry_run),
        ),
        _Job(
            name="spill",
            interval_hours=config.spill.sweep_interval_hours,
            rules=(bucket, config.spill),
            run=lambda now, dry_run: SpillStore(layout).sweep(utc(now), dry_run=dry_run),
        ),
        _Job(
            name="artifacts",
            interval_hours=config.artifacts.sweep_interval_hours,
            rules=(bucket, config.artifacts),
            run=lambda now, dry_run: ArtifactStore(layout).sweep(utc(now), dry_run=dry_run),
        ),
        _Job(
            name="spaces",
            interval_hours=default_hours,
            rules=(bucket, config.spaces, config.text, spaces),
            run=lambda now, dry_run: _sweep_spaces(layout, spaces, now, dry_run, should_stop),
            stores=("sets", "history", "documents", "spaces"),
        ),
        _Job(
            name="staging",
            interval_hours=default_hours,
            rules=config.spaces,
            run=lambda now, dry_run: sweep_staging(layout, now, dry_run),
        ),
        _Job(
            name="indexes",
            interval_hours=default_hours,
            rules=(bucket, config.spaces),
            run=lambda now, dry_run: sweep_indexes(layout, now, dry_run),
        ),
        _Job(
            name="cache",
            interval_hours=_CACHE_INTERVAL_HOURS,
            rules=(layout.cache_dir, config.cache),
            run=lambda now, dry_run: Cache(layout).sweep(utc(now), dry_run=dry_run),
        ),
        _Job(
            name="traces",
            interval_hours=default_hours,
            rules=config.observability,
            run=lambda now, dry_run: Logs(layout).sweep(dry_run=dry_run),
        ),
        _Job(
            name="audit",
            interval_hours=default_hours,
            rules=config.observability,
            run=lambda now, dry_run: sweep_audit_logs(layout, now, dry_run),
        ),
        _Job(
            name="users",  # After spill and artifacts, whose sessions' marks it can then drop.
            interval_hours=default_hours,
            rules=(bucket, config.spaces, config.spill, config.artifacts),
            run=lambda now, dry_run: sweep_user_folders(layout, now, dry_run),
        ),
        _Job(
            name="checkpoints",
            interval_hours=default_hours,
            rules=(layout.workspace, config.checkpoint),
            run=lambda now, dry_run: CheckpointStore(layout).prune(dry_run=dry_run),
        ),
    ]


def _run(job: _Job, now: float, *, dry_run: bool) -> Mapping[str, SweepReport]:
    try:
        outcome = job.run(now, dry_run)
    except Exception as error:  # One store's failure does not stop the others.
        log.debug("Sweeping %s failed", job.name, exc_info=True)
        return {name: SweepReport(problems=(f"{name}: {error}",)) for name in job.stores or [job.name]}
    return outcome if isinstance(outcome, SweepReports) else {job.name: outcome}


def _sweep_spaces(
    layout: Layout, spaces: Mapping[str, list[Declared]], now: float, dry_run: bool, should_stop: Callable[[], bool]
) -> SweepReports:
    jobs = {
        "sets": SetsJob(layout, now, dry_run),  # Before history, whose versions a rollback needs.
        "history": HistoryJob(layout, now, dry_run),
        "documents": ConversionsJob(layout, now, dry_run),
        "spaces": RetentionJob(layout, spaces, now, dry_run),
    }
    # The shared volume comes last, since it has the logs of the sets on both.
    return sweep_sections(spaces_volumes(layout)[::-1], jobs, should_stop)


def _sweep_temporary(layout: Layout, spaces: Mapping[str, list[Declared]], now: float, dry_run: bool) -> SweepReport:
    """Delete the temporary files of writers that died, wherever we write."""
    volumes = [home_volume(layout, layout.home)]
    if layout.workspace:
        volumes.append(workspace_volume(layout))
    volumes += [host_volume(layout, folder, folder.name) for folder in _folders_outside_home(layout, spaces)]
    return combine(_sweep_leftovers(volume.child("", durable=False), now, dry_run) for volume in volumes)


def _folders_outside_home(layout: Layout, spaces: Mapping[str, list[Declared]]) -> list[Path]:
    """The mounts, and the parts of the home that lie elsewhere."""
    folders = {folder for folder in (layout.cache_dir, layout.data_dir) if not is_inside(folder, layout.home)}
    for declared in spaces.values():
        for space in declared:
            if directory := getattr(space, "directory", None):
                folders.add(real_path(Path(directory).expanduser()))
    return sorted(folders)


def _sweep_leftovers(volume: Volume, now: float, dry_run: bool) -> SweepReport:
    found = [Candidate(each.key, each.size, each.modified) for each in volume.leftovers()]
    return evict(found, lambda each: volume.delete(each.key), dry_run=dry_run, cutoff=now - _ABANDONED_SECONDS)
