"""A restore: verify, take the undo checkpoint, then change only what that one holds."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from echo_storage.checkpoints import create, trees
from echo_storage.checkpoints.applying import CHANGED, Applier, Outcome
from echo_storage.checkpoints.catalog import Manifest
from echo_storage.checkpoints.plan import Step, entry, plan
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.results import Restore
from echo_storage.checkpoints.roots import DATABASE, ScanRoots
from echo_storage.checkpoints.scan import Scan, Scanner
from echo_storage.checkpoints.trees import Item
from echo_storage.checkpoints.verifying import check_checkpoint
from echo_storage.errors import BusyError, CorruptError, NotFoundError, quoted
from echo_storage.progress import progress_bar
from echo_storage.volume import LocalVolume


class Request(NamedTuple):
    paths: list[str] | None
    memory: bool
    database: bool


class _Job(NamedTuple):
    """Steps on one volume. `extra` is their name among the extras, or "" for the workspace's files."""

    volume: LocalVolume
    steps: list[Step]
    extra: str = ""


class Restorer:
    def __init__(self, repository: Repository, roots: ScanRoots, target: Manifest, request: Request) -> None:
        self._repository, self._objects, self._roots = repository, repository.objects, roots
        self._target, self._request = target, request
        self._load = functools.partial(trees.load_differences, repository.objects)
        self._undo = self._interrupted()

    def run(self, *, progress: bool) -> Restore:
        state, outcome = self._repository.catalog.state(self._target), Outcome()
        self._objects.audit()
        if self._objects.damaged and self._request.paths is None:
            check_checkpoint(self._repository, self._target, extras=False)
        scan = Scanner(self._repository, self._roots).run(database=self._request.database)
        jobs = list(self._jobs(scan))
        if self._undo:
            jobs = [job._replace(steps=[self._if_held(job, step) for step in job.steps]) for job in jobs]
        self._verify(jobs)
        if self._repository.dry:
            for job in jobs:
                for step in job.steps:
                    outcome.add(job.volume.show(step.key), step)
        else:
            self._apply(scan, jobs, outcome, progress)
        undo = create.describe(self._objects, self._undo) if self._undo and not self._repository.dry else None
        return Restore(
            state, undo, sorted(outcome.written), sorted(outcome.removed), dict(sorted(outcome.kept.items()))
        )

    def _apply(self, scan: Scan, jobs: list[_Job], outcome: Outcome, progress: bool) -> None:
        repository, key, resumed = self._repository, self._roots.key, self._undo is not None
        if self._undo is None:
            label = f"Before restoring {self._target.id}"
            self._undo = create.record(repository, self._roots, scan, kind="undo", label=label, state=b"null")
            repository.begin_restore(key, self._target.id, self._undo.id, self._request._asdict())
        else:
            for leftover in scan.temporary:
                jobs[0].volume.erase(leftover)
        with progress_bar(progress, "Restore", "changes", sum(len(job.steps) for job in jobs)) as advance:
            try:
                # Live databases go first: one that stays locked then stops a restore that has changed nothing.
                for live, job in itertools.product((True, False), jobs):
                    steps = [step for step in job.steps if step.rewinds_database == live]
                    Applier(repository, job.volume, functools.partial(self._save_database, job)).run(
                        steps, outcome, advance
                    )
            except BusyError:
                if not (resumed or outcome.written or outcome.removed):
                    repository.end_restore(key)
                raise
        repository.end_restore(key)

    def _interrupted(self) -> Manifest | None:
        """The undo checkpoint of this same restore, if it was begun and not finished."""
        begun = self._repository.restoring(self._roots.key)
        if begun and (begun["target"], begun["request"]) == (self._target.id, self._request._asdict()):
            with contextlib.suppress(NotFoundError, CorruptError):
                return self._repository.catalog.read(begun["undo"])
        return None

    def _jobs(self, scan: Scan) -> Iterator[_Job]:
        for path in self._request.paths or ():
            if not any(trees.item_at(self._objects, ref, path) for ref in (scan.files, self._target.files)):
                raise NotFoundError(f"{quoted(path)} is neither in {self._target.id} nor in the workspace.")
        if files := self._roots.files():
            only = None if self._request.paths is None else set(self._request.paths)
            yield _Job(files[0], plan(self._load, scan.files, self._target.files, only))
        current, target = (trees.load_tree(self._objects, ref) for ref in (scan.extras, self._target.extras))
        for name, (volume, key) in self._roots.extras().items():
            old, new = current.get(name), target.get(name)
            if self._request.database if name == DATABASE else self._request.memory:
                if new and new.kind in ("folder", "link"):
                    raise CorruptError(f"{self._target.id} is damaged: its {name} is not a file.")
                if name == DATABASE and old and not (new and new.kind == "database"):
                    yield _Job(volume, [Step(key, old, new, "is not in that checkpoint")], name)
                else:
                    yield _Job(volume, list(entry(self._load, key, old, new)), name)
            elif self._target.kind == "undo" and old != new and (name != DATABASE or (new and new.has_content)):
                flag = "database" if name == DATABASE else "memory"
                yield _Job(volume, [Step(key, old, new, f"is shared, and is taken back only with {flag}=True")], name)

    def _if_held(self, job: _Job, step: Step) -> Step:
        """On a second run, what was written since the first is not in the undo checkpoint."""
        if step.kept or not step.old or step.old.kind == "folder":
            return step
        held = self._in_undo(job, step.key)
        return step if held and held.same_content(step.old) else step._replace(kept=CHANGED)

    def _verify(self, jobs: list[_Job]) -> None:
        """Read all that will be written, and the undo's copy of all that will go."""
        for step in (step for job in jobs for step in job.steps if not step.kept):
            for item in (step.new,) if self._repository.dry else (step.new, step.old):
                if item and item.has_content:
                    for _ in trees.content(self._objects, item):
                        pass

    def _save_database(self, job: _Job, key: str, item: Item) -> None:
        """Put rows committed since the scan into the undo checkpoint."""
        assert self._undo
        if (held := self._in_undo(job, key)) and held.same_content(item):
            return
        field = "extras" if job.extra else "files"
        amended = trees.with_item(self._objects, getattr(self._undo, field), job.extra or key, item)
        self._undo = attrs.evolve(self._undo, **{field: amended})  # type: ignore[arg-type]
        self._objects.commit()
        self._repository.catalog.amend(self._undo)
        self._repository.caches.erase(self._roots.key)  # It points at the copy that was just replaced.
        self._repository.note(dropped=True)

    def _in_undo(self, job: _Job, key: str) -> Item | None:
        assert self._undo
        return trees.item_at(self._objects, self._undo.extras if job.extra else self._undo.files, job.extra or key)
