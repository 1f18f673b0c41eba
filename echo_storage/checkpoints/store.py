"""Taking, comparing, restoring and dropping the checkpoints of one workspace."""

import builtins
import logging
import math
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any

import attrs

from echo_storage.checkpoints import adopting, create, exporting
from echo_storage.checkpoints.catalog import Manifest, not_found
from echo_storage.checkpoints.diffing import Differ
from echo_storage.checkpoints.pruning import Pruner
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
from echo_storage.volume.real_names import is_same

log = logging.getLogger("echo_storage")

PathLike = str | os.PathLike[str]


class CheckpointStore:
    """Checkpoints of a workspace's files, with the agent's state, its memories and the main database.

    A store sees only its own workspace's checkpoints. Calls that change them take turns with all others on the same
    home, and any call raises `BusyError` after waiting ten minutes. Any call raises `NewerFormatError` if a later
    release has changed the store's format, and `BackendError` if the disk fails.

    Args:
        layout: The home that keeps the checkpoints, the workspace that they are of, and the `checkpoint` settings.
            With no workspace, a checkpoint holds everything but files.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._roots = ScanRoots(layout)
        self._volume = home_volume(layout, layout.checkpoints_dir)

    def create(
        self, state: Any = None, *, label: str = "", database: bool = True, pin: bool = False, progress: bool = False
    ) -> Checkpoint:
        """Take a checkpoint, then drop old ones as the settings say.

        Args:
            state: Any JSON value to keep with it, such as the agent's plan. `state` and `restore` give it back.
            label: A note for people, which `list` shows.
            database: Whether to take the main database. Databases in the workspace are taken either way.
            pin: Whether to pin it, so that it is never pruned.
            progress: Whether to show a progress bar.

        Returns:
            The new checkpoint. Its `skipped` says what was left out, and why.

        Raises:
            InvalidArgumentError: `state` is not plain JSON, or `label` is not text.
            ConfigError: The workspace is the root or a home folder.
            LimitError: This is the workspace's first checkpoint, and its files alone pass
                `checkpoint.max_total_size_mb`.
            BusyError: A database stayed locked for 5 seconds. No checkpoint was made.
        """
        encoded_state = self._check_before_creating(state, label)
        with open_repository(self._volume, change=True) as repository:
            return self._create(repository, encoded_state, label=label, database=database, pin=pin, progress=progress)

    def create_if_due(
        self, state: Any = None, *, label: str = "", database: bool = True, progress: bool = False
    ) -> Checkpoint | None:
        """Take a checkpoint, unless you created one within `checkpoint.interval_hours`.

        Undo checkpoints do not count.

        Args:
            state: Any JSON value to keep with it.
            label: A note for people, which `list` shows.
            database: Whether to take the main database.
            progress: Whether to show a progress bar.

        Returns:
            The new checkpoint, or None if none was due.

        Raises:
            InvalidArgumentError: `state` is not plain JSON, or `label` is not text.
            ConfigError: The workspace is the root or a home folder.
            LimitError: This is the workspace's first checkpoint, and its files alone pass
                `checkpoint.max_total_size_mb`.
            BusyError: A database stayed locked for 5 seconds. No checkpoint was made.
        """
        encoded_state = self._check_before_creating(state, label)
        with open_repository(self._volume, change=True) as repository:
            if not self._is_due(repository):
                return None
            return self._create(repository, encoded_state, label=label, database=database, pin=False, progress=progress)

    def list(self, *, all_workspaces: bool = False) -> Sequence[Checkpoint]:
        """List the checkpoints. One whose manifest is damaged is not listed; `verify` names it.

        Args:
            all_workspaces: Whether to list those of the home's other workspaces too.

        Returns:
            The checkpoints, the newest first.

        Raises:
            BusyError: Another call on this home's checkpoints held their lock for ten minutes.
            NewerFormatError: A later release has changed the store's format.
        """
        with open_repository(self._volume, change=False) as repository:
            manifests = repository.catalog.listing().manifests if all_workspaces else self._own(repository)
            return Checkpoints(create.describe(repository.objects, manifest) for manifest in manifests)

    def state(self, id: str | Checkpoint) -> Any:
        """Read a checkpoint's state, without restoring anything.

        Args:
            id: The checkpoint, or its id.

        Returns:
            What `create` was given as `state`. An undo checkpoint's is None.

        Raises:
            NotFoundError: This workspace has no such checkpoint.
            CorruptError: Its manifest or its state is damaged.
        """
        with open_repository(self._volume, change=False) as repository:
            return repository.catalog.state(self._find(repository, id))

    def diff(self, id: str | Checkpoint, other: str | Checkpoint | None = None) -> Sequence[Change]:
        """Show how the files changed from one checkpoint to another, or to the workspace as it is now.

        What a checkpoint left out cannot be compared. A file that `id` holds is compared with the workspace's even
        if a new checkpoint would leave it out, for example because it is ignored now.

        Args:
            id: The older checkpoint, or its id.
            other: The newer checkpoint, or its id. By default, the workspace as it is now.

        Returns:
            A `Change` for each path that differs, sorted by path.

        Raises:
            NotFoundError: This workspace has no such checkpoint.
            CorruptError: Something that must be read of a checkpoint is damaged.
            BusyError: A database in the workspace stayed locked for 5 seconds.
        """
        with open_repository(self._volume, change=False) as repository:
            old_ref = self._find(repository, id).files
            workspace = None
            if other is None:
                new_ref = Scanner(repository, self._roots).run(extras=False, database=False).files
                if files := self._roots.files():
                    workspace = files.volume
            else:
                new_ref = self._find(repository, other).files
            differ = Differ(repository, self._layout.config.text.encodings, workspace)
            return Changes(differ.changes(old_ref, new_ref))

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
        """Bring the workspace back to a checkpoint, then drop old checkpoints as the settings say.

        It first takes an undo checkpoint, and overwrites or removes only what that one holds. If it is interrupted,
        the same call finishes it. Echo Agent's database is never rewound or removed.

        Args:
            id: The checkpoint, or its id.
            paths: One or more files or folders, relative to the workspace or absolute. By default, everything.
            memory: Whether to rewind both memories too. The long-term one is shared with other workspaces.
            database: Whether to rewind the main database too, which is shared with other workspaces.
            dry_run: Whether only to report what would be done.
            progress: Whether to show a progress bar.

        Returns:
            The checkpoint's state, the undo checkpoint, and the paths that were written, removed and kept.

        Raises:
            NotFoundError: This workspace has no such checkpoint, or one of `paths` is neither in it nor in the
                workspace.
            InvalidPathError: One of `paths` is outside the workspace.
            CorruptError: What is to be restored is damaged. Nothing was changed.
            BusyError: A database stayed locked for 5 seconds.
        """
        request = Request(self._keys(paths), bool(memory), bool(database))
        with open_repository(self._volume, change=not dry_run) as repository:
            target = self._find(repository, id)
            result = Restorer(repository, self._roots, target, request).run(progress=progress)
            if not dry_run:
                self._tidy(repository, just_restored=target.id)
            return result

    def pin(self, id: str | Checkpoint) -> Checkpoint:
        """Keep a checkpoint from being pruned, until it is unpinned. `delete` still drops it.

        Args:
            id: The checkpoint, or its id. It may be pinned already.

        Returns:
            The checkpoint as it is now.

        Raises:
            NotFoundError: This workspace has no such checkpoint.
            CorruptError: Its manifest is damaged.
        """
        return self._set_pinned(id, pinned=True)

    def unpin(self, id: str | Checkpoint) -> Checkpoint:
        """Let a checkpoint be pruned again. Nothing is dropped before the next `create`, `restore` or `prune`.

        Args:
            id: The checkpoint, or its id. It need not be pinned.

        Returns:
            The checkpoint as it is now.

        Raises:
            NotFoundError: This workspace has no such checkpoint.
            CorruptError: Its manifest is damaged.
        """
        return self._set_pinned(id, pinned=False)

    def adopt(self, old_workspace: PathLike, *, progress: bool = False) -> Sequence[Checkpoint]:
        """Give a project that was renamed or moved its checkpoints, and the history of its mounted folders.

        They join those that it has gained under its new path. If it is interrupted, the same call finishes it.

        Args:
            old_workspace: The path that this workspace had before.
            progress: Whether to show a progress bar.

        Returns:
            The checkpoints that were adopted, the newest first. It is empty if that path has none.

        Raises:
            ConfigError: `old_workspace` is not a path, or this layout has no project's folder as its workspace.
            NotFoundError: This workspace is not a folder.
            ConflictError: There is still a project at the old path. Nothing was changed.
        """
        old_paths = adopting.old_real_paths(self._roots, absolute("old_workspace", old_workspace))
        with (
            open_repository(self._volume, change=True) as repository,
            progress_bar(progress, "Adopt", "items") as advance,
        ):
            adopted = adopting.adopt(self._layout, repository, self._roots, old_paths, advance)
            return Checkpoints(create.describe(repository.objects, manifest) for manifest in adopted)

    def delete(self, id: str | Checkpoint, *, all_workspaces: bool = False) -> None:
        """Drop a checkpoint, also one that is pinned or whose manifest is damaged, and erase what only it held.

        It works on a full disk. If the erasing cannot be finished, a warning is logged, and `prune` finishes it later.

        Args:
            id: The checkpoint, or its id.
            all_workspaces: Whether it may be another workspace's.

        Raises:
            NotFoundError: There is no such checkpoint.
            AccessDeniedError: Someone has put a file of their own into the checkpoint's folder.
        """
        with open_repository(self._volume, change=True) as repository:
            try:
                self._find(repository, id, anywhere=all_workspaces)
            except NewerFormatError:
                raise
            except CorruptError:
                pass  # Whose it is cannot be told, and deleting it is the cure.
            repository.drop(_id_of(id))
            self._tidy(repository, thorough=True, evict=False)

    def prune(self, *, dry_run: bool = False) -> SweepReport:
        """Drop checkpoints as the settings say, and give back all unused space.

        It keeps this workspace's newest `checkpoint.max_snapshots_per_workspace`. Then, until
        `checkpoint.max_total_size_mb` holds, it drops those of workspaces that are missing, and then the oldest of
        any. A workspace that exists always keeps its latest checkpoint, and the latest that you created yourself.
        Pinned checkpoints always stay, on top of the count.

        Args:
            dry_run: Whether only to report what would be done.

        Returns:
            The ids that were dropped, the bytes freed and kept, and any problems.

        Raises:
            BusyError: Another call on this home's checkpoints held their lock for ten minutes.
            NewerFormatError: A later release has changed the store's format.
        """
        change = not dry_run and bool(self._volume.list())  # Pruning nothing must not create the store.
        with open_repository(self._volume, change=change) as repository:
            return Pruner(repository, self._roots, thorough=True).run()

    def verify(self, *, progress: bool = False) -> Sequence[str]:
        """Read this workspace's checkpoints back in full, and check all shared storage.

        Damaged storage is marked, so that the next checkpoint stores afresh what is still in the workspace.

        Args:
            progress: Whether to show a progress bar.

        Returns:
            A sentence for each problem. It is empty when all is sound.

        Raises:
            BusyError: Another call on this home's checkpoints held their lock for ten minutes.
            NewerFormatError: A later release has changed the store's format.
        """
        with (
            open_repository(self._volume, change=False, dry=False) as repository,
            progress_bar(progress, "Verify", "checkpoints") as advance,
        ):
            return list(find_damage(repository, self._roots.workspace, advance))

    def export(self, id: str | Checkpoint, folder: PathLike, *, progress: bool = False) -> Path:
        """Write a checkpoint out as plain files: `files/`, the state, the memories, the database and its SQL dump.

        Args:
            id: The checkpoint, or its id.
            folder: A new or empty folder.
            progress: Whether to show a progress bar.

        Returns:
            The folder's absolute path.

        Raises:
            NotFoundError: This workspace has no such checkpoint.
            ConfigError: `folder` is not a path.
            ConflictError: The folder is not empty.
            CorruptError: The checkpoint is damaged. Nothing was written.
            AccessDeniedError: A file could not be written, so the export is incomplete.
        """
        path = absolute("folder", folder)
        destination = home_volume(self._layout, path, str(path))
        with open_repository(self._volume, change=False) as repository:
            exporting.export(repository, self._find(repository, id), destination, progress=progress)
        return path

    def _check_before_creating(self, state: Any, label: str) -> bytes:
        """Refuse a wrong state, label or workspace before anything is made. Returns the state as JSON."""
        encoded_state = to_json(state, "The state")
        require_text("The label", label, empty=True)
        self._roots.files()
        return encoded_state

    def _set_pinned(self, id: str | Checkpoint, *, pinned: bool) -> Checkpoint:
        with open_repository(self._volume, change=True) as repository:
            manifest = attrs.evolve(self._find(repository, id), pinned=pinned)
            repository.catalog.amend(manifest)
            return create.describe(repository.objects, manifest)

    def _is_due(self, repository: Repository) -> bool:
        last = next((manifest for manifest in self._own(repository) if manifest.kind == "host"), None)
        if last is None:
            return True
        age = time.time() - last.time.timestamp()
        return age < 0 or age >= self._roots.config.interval_hours * HOUR  # Below 0, the clock has been set back.

    def _create(
        self, repository: Repository, state: bytes, *, label: str, database: bool, pin: bool, progress: bool
    ) -> Checkpoint:
        # Only a first checkpoint is refused for its size: a workspace that has grown must not lose its protection.
        budget = math.inf if self._own(repository) else limit(self._roots.config.max_total_size_mb, MB)
        with progress_bar(progress, "Checkpoint", "files") as advance:
            scanner = Scanner(repository, self._roots, advance=advance, budget=budget, trust_watcher=True)
            scan = scanner.run(database=database)
        repository.end_restore(*self._roots.restore_keys)  # Work has gone on, so no restore is to be resumed.
        manifest = create.record(repository, self._roots, scan, kind="host", label=label, state=state, pin=bool(pin))
        self._tidy(repository)
        return create.describe(repository.objects, manifest)

    def _tidy(
        self, repository: Repository, *, thorough: bool = False, evict: bool = True, just_restored: str | None = None
    ) -> None:
        """Prune after another operation. What was asked for is done, so a failure here is only logged."""
        repository.objects.roll_back()  # A resumed restore has scanned, and made no checkpoint of it.
        try:
            pruner = Pruner(repository, self._roots, thorough=thorough, just_restored=just_restored)
            problems = pruner.run(evict=evict).problems
        except StorageError as error:
            problems = (str(error),)
        for problem in problems:
            log.warning("Pruning checkpoints: %s", problem)

    def _own(self, repository: Repository) -> builtins.list[Manifest]:
        """This workspace's checkpoints, the newest first."""
        manifests = repository.catalog.listing().manifests
        return [manifest for manifest in manifests if manifest.workspace == self._roots.workspace]

    def _find(self, repository: Repository, id: str | Checkpoint, *, anywhere: bool = False) -> Manifest:
        manifest = repository.catalog.read(_id_of(id))
        if manifest.workspace != self._roots.workspace and not anywhere:
            raise not_found(manifest.id)
        return manifest

    def _keys(self, paths: PathLike | Iterable[PathLike] | None) -> builtins.list[str] | None:
        """The paths, relative to the workspace and sorted. None is all of it."""
        if paths is None:
            return None
        if isinstance(paths, str) or not isinstance(paths, Iterable):
            paths = [paths]
        keys = {self._key(path) for path in paths}
        return None if "." in keys else sorted(keys)

    def _key(self, given: PathLike) -> str:
        path = PurePath(given if isinstance(given, os.PathLike) else require_text("A path", given))
        for root in (self._layout.workspace, self._roots.workspace):  # As it was given, and with links resolved.
            if root and path.is_relative_to(root):
                path = path.relative_to(root)
        if path.is_absolute() and ".." not in path.parts and (workspace := self._roots.workspace):  # Another spelling.
            top = next((each for each in reversed([path, *path.parents]) if is_same(each, workspace)), None)
            path = path.relative_to(top) if top else path
        if path.anchor or ".." in path.parts:
            raise InvalidPathError(f"{quoted(str(given))} is not in the workspace. Give a path relative to it.")
        return path.as_posix()


def _id_of(checkpoint: str | Checkpoint) -> str:
    return checkpoint.id if isinstance(checkpoint, Checkpoint) else checkpoint
