"""A restore: verify, take the undo checkpoint, then change only what that one holds."""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from echo_storage.checkpoints import create, trees
from echo_storage.checkpoints.applying import CHANGED, Applier, Outcome
from echo_storage.checkpoints.catalog import Manifest
from echo_storage.checkpoints.databases import is_echo_agents
from echo_storage.checkpoints.plan import Planner, Step
from echo_storage.checkpoints.repository import Repository, UnfinishedRestore
from echo_storage.checkpoints.results import Restore
from echo_storage.checkpoints.roots import DATABASE, Extra, ScanRoots, WorkspaceFiles
from echo_storage.checkpoints.scan import PROTECTED, Scan, Scanner
from echo_storage.checkpoints.trees import Item, kind_of
from echo_storage.checkpoints.verifying import check_checkpoint, check_content
from echo_storage.errors import BusyError, CorruptError, NotFoundError, StorageError, quoted
from echo_storage.progress import progress_bar
from echo_storage.volume import LocalVolume, join


class Request(NamedTuple):
    """What the caller asked to have back. Without `paths`, it is all the files."""

    paths: list[str] | None
    memory: bool
    database: bool


class _Job(NamedTuple):
    """The steps on one volume: those for the workspace's files, or those for the `extra` of that name."""

    volume: LocalVolume
    steps: list[Step]
    extra: str | None = None


class Restorer:
    """One restore of the `target` checkpoint. With a dry repository it only reports what it would do."""

    def __init__(self, repository: Repository, roots: ScanRoots, target: Manifest, request: Request) -> None:
        self._repository = repository
        self._objects = repository.objects
        self._roots = roots
        self._target = target
        self._request = request
        self._undo = self._undo_of_interrupted_run()
        self._is_resumed = self._undo is not None

    def run(self, *, progress: bool) -> Restore:
        state = self._repository.catalog.state(self._target)
        self._objects.audit()  # Before the scan, so that the undo checkpoint relies on no damaged pack.
        if self._objects.damaged and self._request.paths is None:
            check_checkpoint(self._repository, self._target, extras=False)
        scan = Scanner(self._repository, self._roots).run(database=self._request.database)
        jobs = [*self._plan_files(scan), *self._plan_extras(scan)]
        if self._is_resumed:
            jobs = [self._keeping_later_edits(job) for job in jobs]
        self._verify(jobs)
        if self._repository.dry:
            outcome = _predict(jobs)
            undo = None
        else:
            self._begin(scan)
            outcome = self._apply(jobs, progress=progress)
            self._repository.end_restore(*self._roots.restore_keys)
            undo = create.describe(self._objects, self._taken_undo())
        kept = dict(sorted(outcome.kept.items()))
        return Restore(state, undo, sorted(outcome.written), sorted(outcome.removed), kept)

    def _undo_of_interrupted_run(self) -> Manifest | None:
        """The undo checkpoint of this same restore, if it was begun and not finished."""
        unfinished = next(filter(None, map(self._repository.unfinished_restore, self._roots.restore_keys)), None)
        if unfinished and unfinished.target == self._target.id and unfinished.request == self._request._asdict():
            with contextlib.suppress(NotFoundError, CorruptError):
                return self._repository.catalog.read(unfinished.undo)
        return None

    def _plan_files(self, scan: Scan) -> Iterator[_Job]:
        files = self._roots.files()
        chosen: set[str] = set()
        for path in self._request.paths or ():
            refs = (scan.files, self._target.files)
            keys = [key for ref in refs for key in self._keys_for(files.volume, ref, path)] if files else []
            if not keys:
                raise NotFoundError(f"{quoted(path)} is neither in {self._target.id} nor in the workspace.")
            chosen.update(keys)
        if files:
            only = None if self._request.paths is None else chosen
            steps = self._planner(files.volume).for_trees(scan.files, self._target.files, only)
            yield _Job(files.volume, list(_sparing_the_protected(files, steps)))

    def _keys_for(self, volume: LocalVolume, ref: str, path: str) -> list[str]:
        """The keys in a tree that the workspace's disk takes for this path."""
        if not volume.ignores_case(path):
            return [path] if trees.item_at(self._objects, ref, path) else []
        found = {"": Item("folder", 0, 0, ref)}
        wanted = ""
        for name in volume.real_key(path).split("/"):
            wanted = join(wanted, name)
            found = {
                join(folder, inner): item
                for folder, above in found.items()
                if above.kind == "folder"
                for inner, item in trees.load_tree(self._objects, above.ref).items()
                if volume.folded(join(folder, inner)) == volume.folded(wanted)
            }
        return list(found)

    def _plan_extras(self, scan: Scan) -> Iterator[_Job]:
        current = trees.load_tree(self._objects, scan.extras)
        target = trees.load_tree(self._objects, self._target.extras)
        for name, extra in self._roots.extras().items():
            yield _Job(extra.volume, self._plan_extra(name, extra, current.get(name), target.get(name)), name)

    def _plan_extra(self, name: str, extra: Extra, old: Item | None, new: Item | None) -> list[Step]:
        is_database = name == DATABASE
        is_requested = self._request.database if is_database else self._request.memory
        if is_requested:
            if kind_of(new) in ("folder", "link"):
                raise CorruptError(f"{self._target.id} is damaged: its {name} is not a file.")
            if is_database and old and kind_of(new) != "database":  # The main database is never removed.
                return [Step(extra.key, old, new, "is not in that checkpoint")]
            return list(self._planner(extra.volume).for_item(extra.key, old, new))
        # Whoever restores an undo checkpoint expects everything back, so they are told what needs a flag.
        could_be_restored = not is_database or (new is not None and new.has_content)
        if self._target.kind == "undo" and old != new and could_be_restored:
            flag = "database" if is_database else "memory"
            return [Step(extra.key, old, new, f"is shared, and is taken back only with {flag}=True")]
        return []

    def _planner(self, volume: LocalVolume) -> Planner:
        return Planner(self._objects, functools.partial(is_echo_agents, volume))

    def _keeping_later_edits(self, job: _Job) -> _Job:
        """What was written after the interrupted run is not in its undo checkpoint, so it must stay."""
        steps = []
        for step in job.steps:
            replaced = None if step.kept else step.old
            if replaced and replaced.kind != "folder" and not self._undo_holds(job, step.key, replaced):
                step = step._replace(kept=CHANGED)
            steps.append(step)
        return job._replace(steps=steps)

    def _verify(self, jobs: list[_Job]) -> None:
        """Read all that will be written, and the undo checkpoint's copy of all that will go."""
        for job in jobs:
            for step in job.steps:
                if step.kept:
                    continue
                check_content(self._objects, step.new)
                if not self._repository.dry:  # A dry scan stores no content.
                    check_content(self._objects, step.old)

    def _begin(self, scan: Scan) -> None:
        """Take the undo checkpoint and record the restore, or clear up after the run that did."""
        if not self._is_resumed:
            label = f"Before restoring {self._target.id}"
            self._undo = create.record(self._repository, self._roots, scan, kind="undo", label=label, state=b"null")
            record = UnfinishedRestore(self._target.id, self._undo.id, self._request._asdict())
            self._repository.begin_restore(self._roots.key, record)
        elif files := self._roots.files():
            for leftover in scan.temporary:
                files.volume.erase(leftover)

    def _apply(self, jobs: list[_Job], *, progress: bool) -> Outcome:
        # Live databases go first: one that stays locked then stops a restore that has changed nothing.
        rewinds = [job._replace(steps=[step for step in job.steps if step.rewinds_database]) for job in jobs]
        others = [job._replace(steps=[step for step in job.steps if not step.rewinds_database]) for job in jobs]
        outcome = Outcome()
        with progress_bar(progress, "Restore", "changes", sum(len(job.steps) for job in jobs)) as advance:
            try:
                for job in rewinds + others:
                    applier = Applier(self._repository, job.volume, functools.partial(self._save_database, job))
                    applier.run(job.steps, outcome, advance)
            except BusyError:
                if not (self._is_resumed or outcome.written or outcome.removed):
                    self._abandon()
                raise
        return outcome

    def _abandon(self) -> None:
        """Nothing has changed, so there is nothing to undo, and retries must not pile up undo checkpoints."""
        self._repository.end_restore(*self._roots.restore_keys)
        with contextlib.suppress(StorageError):
            self._repository.drop(self._taken_undo().id)

    def _save_database(self, job: _Job, key: str, last_content: Item) -> None:
        """Put rows committed since the scan into the undo checkpoint."""
        if self._undo_holds(job, key, last_content):
            return
        undo = self._taken_undo()
        if job.extra:
            self._undo = attrs.evolve(undo, extras=trees.with_item(self._objects, undo.extras, job.extra, last_content))
        else:
            self._undo = attrs.evolve(undo, files=trees.with_item(self._objects, undo.files, key, last_content))
        self._objects.commit()
        self._repository.catalog.amend(self._undo)
        # The scan's image of the database is now unused, and the stat cache points at it.
        self._repository.caches.erase(self._roots.key)
        self._repository.ledger["dropped"] = True
        self._repository.save_ledger()

    def _undo_holds(self, job: _Job, key: str, item: Item) -> bool:
        undo = self._taken_undo()
        if job.extra:
            held = trees.item_at(self._objects, undo.extras, job.extra)
        else:
            held = trees.item_at(self._objects, undo.files, key)
        return held is not None and held.same_content(item)

    def _taken_undo(self) -> Manifest:
        assert self._undo, "The undo checkpoint is taken before anything is changed."
        return self._undo


def _sparing_the_protected(files: WorkspaceFiles, steps: list[Step]) -> Iterator[Step]:
    """A name that was a plain one in the checkpoint may by now be another name of `.git`, or of the home."""
    spared: tuple[str, ...] = ()
    for step in steps:
        if step.key.startswith(spared):
            continue
        if step.old is None and not step.kept and files.protects(step.key):
            spared += (step.key + "/",)
            yield step._replace(kept=PROTECTED)
        else:
            yield step


def _predict(jobs: list[_Job]) -> Outcome:
    outcome = Outcome()
    for job in jobs:
        for step in job.steps:
            outcome.add(job.volume.show(step.key), step)
    return outcome
