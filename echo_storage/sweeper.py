"""Running every store's clean-up: on request, or on a timer."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from echo_storage.artifacts import ArtifactStore
from echo_storage.checkpoints import CheckpointStore
from echo_storage.errors import BusyError, ConfigError, CorruptError, NewerFormatError, NotFoundError, StorageError
from echo_storage.layout import Layout, home_volume, host_volume, workspace_volume
from echo_storage.records import checked, from_json, to_json
from echo_storage.retention import Candidate, SweepReport, SweepReports, combine, evict
from echo_storage.spaces.kinds import Declared
from echo_storage.spaces.sweeping import sweep_conversions, sweep_files, sweep_history
from echo_storage.spill import SpillStore
from echo_storage.state.cache import Cache
from echo_storage.state.logs import Logs
from echo_storage.units import HOUR, timestamp, utc
from echo_storage.volume import Volume

log = logging.getLogger("echo_storage")

_SCHEDULE, _VERSION = "schedule.json", 1
_ABANDONED_SECONDS = HOUR
_LOOK_AGAIN_SECONDS = 60.0


class _Job(NamedTuple):
    hours: float
    run: Callable[[float, bool], SweepReport]


class Sweeper:
    """All clean-up of one home. `spaces` maps each agent to its spaces, and brings their `retention_days`.

    As a context manager it runs one background thread, which keeps each store's interval across restarts.
    """

    def __init__(self, layout: Layout, *, spaces: Mapping[str, Iterable[Declared]] | None = None) -> None:
        if not isinstance(spaces, Mapping | None) or not all(
            isinstance(each, Iterable) for each in (spaces or {}).values()
        ):
            raise ConfigError("spaces must map each agent to a list of its spaces.")
        self._layout, self._spaces = layout, {agent: list(declared) for agent, declared in (spaces or {}).items()}
        self._own = home_volume(layout, layout.data_dir).child("sweeper")
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None
        config, daily = layout.config, layout.config.spaces.sweep_interval_hours
        self._jobs = {
            "temporary": _Job(daily, self._sweep_temporary),
            "spill": _Job(
                config.spill.sweep_interval_hours, lambda now, dry: SpillStore(layout).sweep(utc(now), dry_run=dry)
            ),
            "artifacts": _Job(
                config.artifacts.sweep_interval_hours,
                lambda now, dry: ArtifactStore(layout).sweep(utc(now), dry_run=dry),
            ),
            "history": _Job(daily, lambda now, dry: sweep_history(layout, now, dry)),
            "documents": _Job(daily, lambda now, dry: sweep_conversions(layout, now, dry)),
            "spaces": _Job(daily, lambda now, dry: sweep_files(layout, self._spaces, now, dry)),
            "cache": _Job(1, lambda now, dry: Cache(layout).sweep(utc(now), dry_run=dry)),
            "traces": _Job(daily, lambda now, dry: Logs(layout).sweep(dry_run=dry)),
            "checkpoints": _Job(daily, lambda now, dry: CheckpointStore(layout).prune(dry_run=dry)),
        }

    def run_once(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReports:
        """Sweep everything, and report by store. The result is empty if another process is sweeping."""
        moment = timestamp(now)
        if dry_run:
            return SweepReports({name: self._run(name, moment, dry_run=True) for name in self._jobs})
        return self._sweep(moment, only_due=False)

    def __enter__(self) -> Self:
        if self._thread:
            raise ConfigError("This sweeper is already running.")
        self._stop.clear()
        self._thread = threading.Thread(target=self._loop, name="echo_storage sweeper", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exc: object) -> None:
        """Wait for the store that is being swept, and start no other."""
        assert self._thread
        self._stop.set()
        self._thread.join()
        self._thread = None
        self._stop.clear()

    def _loop(self) -> None:
        pause = min(_LOOK_AGAIN_SECONDS, min(job.hours for job in self._jobs.values()) * HOUR / 4)
        while True:
            try:
                problems = self._sweep(time.time(), only_due=True).problems
            except StorageError as error:
                problems = (str(error),)
            for problem in problems:
                log.warning("Sweeping: %s", problem)
            if self._stop.wait(max(pause, 0.01)):
                return

    def _sweep(self, now: float, *, only_due: bool) -> SweepReports:
        reports = SweepReports()
        with contextlib.suppress(BusyError), self._own.lock("lock", timeout=0):
            last = self._schedule()
            for name, job in self._jobs.items():
                if only_due and (self._stop.is_set() or 0 <= now - last.get(name, -math.inf) < job.hours * HOUR):
                    continue
                reports[name], last[name] = self._run(name, now, dry_run=False), time.time()
            if reports:
                with contextlib.suppress(StorageError):  # A full disk is when sweeping matters most.
                    self._own.child("", durable=False).put(
                        _SCHEDULE, to_json({"version": _VERSION, "last": last}, "The schedule")
                    )
        return reports

    def _run(self, name: str, now: float, *, dry_run: bool) -> SweepReport:
        try:
            return self._jobs[name].run(now, dry_run)
        except Exception as error:  # One store's failure does not stop the others.
            log.debug("Sweeping %s failed", name, exc_info=True)
            return SweepReport(problems=(f"{name}: {error}",))

    def _schedule(self) -> dict[str, float]:
        try:
            last = checked(from_json(self._own.read(_SCHEDULE), _SCHEDULE), _SCHEDULE, _VERSION, {"last": dict})["last"]
        except NewerFormatError:
            raise
        except (NotFoundError, CorruptError):
            return {}
        return {name: moment for name, moment in last.items() if isinstance(moment, float)}

    def _sweep_temporary(self, now: float, dry_run: bool) -> SweepReport:
        layout = self._layout
        volumes = [home_volume(layout, layout.home), *([workspace_volume(layout)] if layout.workspace else [])]
        mounts = {
            Path(folder).expanduser().resolve()
            for spaces in self._spaces.values()
            for space in spaces
            if (folder := getattr(space, "directory", None))
        }
        elsewhere = {
            folder
            for folder in (layout.cache_dir, layout.data_dir)
            if not folder.resolve().is_relative_to(layout.home.resolve())
        }
        volumes += [host_volume(layout, folder, folder.name) for folder in sorted(mounts | elsewhere)]
        return combine(_sweep_leftovers(volume.child("", durable=False), now, dry_run) for volume in volumes)


def _sweep_leftovers(volume: Volume, now: float, dry_run: bool) -> SweepReport:
    found = [Candidate(each.key, each.size, each.modified) for each in volume.leftovers()]
    return evict(found, lambda each: volume.delete(each.key), dry_run=dry_run, cutoff=now - _ABANDONED_SECONDS)
