"""Taking, comparing, restoring and dropping the checkpoints of one workspace."""

import builtins
import logging
import math
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any

from echo_storage.checkpoints import create, diffing, exporting, pruning
from echo_storage.checkpoints.catalog import Manifest, not_found
from echo_storage.checkpoints.repository import Repository, open_repository
from echo_storage.checkpoints.restoring import Request, Restorer
from echo_storage.checkpoints.results import Checkpoint, Checkpoints, Restore
from echo_storage.checkpoints.roots import ScanRoots
from echo_storage.checkpoints.scan import Scanner
from echo_storage.checkpoints.verifying import find_damage
from echo_storage.errors import CorruptError, InvalidPathError, NewerFormatError, StorageError, quoted, require_text
from echo_storage.layout import Layout, absolute, home_volume
from echo_storage.progress import progress_bar
from echo_storage.records import to_json
from echo_storage.retention import SweepReport
from echo_storage.text.diffing import Change, Changes
from echo_storage.units import HOUR, MB, limit

log = logging.getLogger("echo_storage")

PathLike = str | os.PathLike[str]


class CheckpointStore:
    """Checkpoints of the layout's workspace, with the agent's state, memories and main database.

    Wherever an id is taken, a `Checkpoint` will do.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._roots = layout, ScanRoots(layout)
        self._volume = home_volume(layout, layout.checkpoints_dir)

    def create(
        self, state: Any = None, *, label: str = "", database: bool = True, progress: bool = False
    ) -> Checkpoint:
        """Take a checkpoint, then drop old ones as configured. `state` is any JSON."""
        made = self._create(state, label, database, progress, every=None)
        assert made
        return made

    def create_if_due(
        self, state: Any = None, *, label: str = "", database: bool = True, progress: bool = False
    ) -> Checkpoint | None:
        """`create`, unless the host took one within `checkpoint.interval_hours`."""
        return self._create(state, label, database, progress, every=self._roots.config.interval_hours * HOUR)

    def list(self, *, all_workspaces: bool = False) -> Sequence[Checkpoint]:
        """The newest first. One whose manifest is damaged is left to `verify`."""
        with open_repository(self._volume, change=False) as repository:
            found = repository.catalog.listing().manifests if all_workspaces else self._own(repository)
            return Checkpoints(create.describe(repository.objects, manifest) for manifest in found)

    def state(self, id: str | Checkpoint) -> Any:
        with open_repository(self._volume, change=False) as repository:
            return repository.catalog.state(self._find(repository, id))

    def diff(self, id: str | Checkpoint, other: str | Checkpoint | None = None) -> Sequence[Change]:
        """How the files changed from one checkpoint to another, or to the workspace as it is now."""
        with open_repository(self._volume, change=False) as repository:
            old, read = self._find(repository, id).files, diffing.stored(repository.objects)
            if other is not None:
                new = self._find(repository, other).files
            else:
                new = Scanner(repository, self._roots).run(extras=False, database=False).files
                if files := self._roots.files():
                    read = diffing.live(files[0])
            return Changes(diffing.changes(repository.objects, old, new, read, self._layout.config.text.encodings))

    def restore(
        self,
        id: str | Checkpoint,
        paths: PathLike | Iterable[PathLike] | None = None,
        *,
        memory: bool = False,
        database: bool = False,
        dry_run: bool = False,
        progress: bool = False,
    ) -> Restore:
        """Bring back the files, or only `paths`. Restoring the result's `undo` takes it back.

        The memories and the main database are shared with other workspaces, so they rewind only on request.
        """
        request = Request(self._keys(paths), bool(memory), bool(database))
        with open_repository(self._volume, change=not dry_run) as repository:
            return Restorer(repository, self._roots, self._find(repository, id), request).run(progress=progress)

    def delete(self, id: str | Checkpoint, *, all_workspaces: bool = False) -> None:
        """Drop a checkpoint, also one whose manifest is damaged, and erase what only it held."""
        with open_repository(self._volume, change=True) as repository:
            try:
                self._find(repository, id, anywhere=all_workspaces)
            except NewerFormatError:
                raise
            except CorruptError:
                pass
            pruning.drop(repository, id.id if isinstance(id, Checkpoint) else id)
            self._tidy(repository, thorough=True, evict=False)

    def prune(self, *, dry_run: bool = False) -> SweepReport:
        """Keep this workspace's newest checkpoints, then drop the oldest of any until the size cap holds."""
        with open_repository(self._volume, change=not dry_run and bool(self._volume.list())) as repository:
            return pruning.Pruner(repository, self._roots, thorough=True).run()

    def verify(self, *, progress: bool = False) -> Sequence[str]:
        """Read everything back. Returns the problems: none when all is sound."""
        with (
            open_repository(self._volume, change=False, dry=False) as repository,
            progress_bar(progress, "Verify", "checkpoints") as advance,
        ):
            return [*find_damage(repository, self._roots.workspace, advance)]

    def export(self, id: str | Checkpoint, folder: PathLike, *, progress: bool = False) -> Path:
        """Write a checkpoint into a new or empty folder, as plain files and a full SQL dump."""
        path = absolute("folder", folder)
        with open_repository(self._volume, change=False) as repository:
            exporting.export(
                repository, self._find(repository, id), home_volume(self._layout, path, str(path)), progress=progress
            )
        return path

    def _create(
        self, state: Any, label: str, database: bool, progress: bool, *, every: float | None
    ) -> Checkpoint | None:
        encoded, label = to_json(state, "The state"), require_text("The label", label, empty=True)
        self._roots.files()  # A workspace that is refused is refused before anything is made.
        with open_repository(self._volume, change=True) as repository:
            own = self._own(repository)
            last = next((each.time.timestamp() for each in own if each.kind == "host"), -math.inf)
            if every is not None and 0 <= time.time() - last < every:
                return None
            budget = math.inf if own else limit(self._roots.config.max_total_size_mb, MB)
            with progress_bar(progress, "Checkpoint", "files") as advance:
                scan = Scanner(repository, self._roots, advance=advance, budget=budget).run(database=database)
            repository.end_restore(self._roots.key)  # Work has gone on, so an unfinished restore is not to be resumed.
            manifest = create.record(repository, self._roots, scan, kind="host", label=label, state=encoded)
            self._tidy(repository, thorough=False, evict=True)
            return create.describe(repository.objects, manifest)

    def _tidy(self, repository: Repository, *, thorough: bool, evict: bool) -> None:
        """What was asked for is done, so a failure to clean up is only logged."""
        try:
            problems = pruning.Pruner(repository, self._roots, thorough=thorough).run(evict=evict).problems
        except StorageError as error:
            problems = (str(error),)
        for problem in problems:
            log.warning("Pruning checkpoints: %s", problem)

    def _own(self, repository: Repository) -> builtins.list[Manifest]:
        return [each for each in repository.catalog.listing().manifests if each.workspace == self._roots.workspace]

    def _find(self, repository: Repository, id: str | Checkpoint, *, anywhere: bool = False) -> Manifest:
        manifest = repository.catalog.read(id.id if isinstance(id, Checkpoint) else id)
        if manifest.workspace != self._roots.workspace and not anywhere:
            raise not_found(manifest.id)
        return manifest

    def _keys(self, paths: PathLike | Iterable[PathLike] | None) -> builtins.list[str] | None:
        """Paths relative to the workspace. None is all of it."""
        if paths is None:
            return None
        keys = set()
        for given in paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]:
            path = PurePath(given if isinstance(given, os.PathLike) else require_text("A path", given))
            for root in [Path(each) for each in (self._layout.workspace, self._roots.workspace) if each]:
                path = path.relative_to(root) if path.is_relative_to(root) else path
            if path.anchor or ".." in path.parts:
                raise InvalidPathError(f"{quoted(str(given))} is not in the workspace. Give a path relative to it.")
            keys.add(path.as_posix())
        return None if "." in keys else sorted(keys)
