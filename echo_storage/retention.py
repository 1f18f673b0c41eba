"""What to evict: one pure plan for every store, and the report of carrying it out."""

import math
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

import attrs

from echo_storage.display import Shown, Table
from echo_storage.errors import ConflictError, NotFoundError, StorageError
from echo_storage.units import human_size


class Candidate(NamedTuple):
    """Something that a store knows to be its own."""

    key: str
    size: int
    modified: float
    spared: bool = False  # It counts towards the cap, but only age can evict it.


@attrs.frozen
class SweepReport(Shown):
    """What a sweep deleted, or in a dry run would delete."""

    deleted: tuple[str, ...] = ()
    freed_bytes: int = 0
    kept_bytes: int = 0
    problems: tuple[str, ...] = ()

    def _table(self) -> Table:
        return Table(_COLUMNS, [_row(self)], self.problems)


class SweepReports(dict[str, SweepReport], Shown):
    """Reports by store, with their totals under the same names."""

    deleted = property(lambda self: combine(self.values()).deleted)
    freed_bytes = property(lambda self: combine(self.values()).freed_bytes)
    kept_bytes = property(lambda self: combine(self.values()).kept_bytes)
    problems = property(lambda self: combine(self.values()).problems)

    def _table(self) -> Table:
        return Table(("Store", *_COLUMNS), [(name, *_row(each)) for name, each in self.items()], self.problems)


_COLUMNS = ("Deleted", "Freed", "Kept")


def _row(report: SweepReport) -> tuple[object, ...]:
    return len(report.deleted), human_size(report.freed_bytes), human_size(report.kept_bytes)


def combine(reports: Iterable[SweepReport]) -> SweepReport:
    parts = list(reports)
    return SweepReport(
        tuple(key for part in parts for key in part.deleted),
        sum(part.freed_bytes for part in parts),
        sum(part.kept_bytes for part in parts),
        tuple(problem for part in parts for problem in part.problems),
    )


def plan_eviction(
    candidates: list[Candidate],
    *,
    cutoff: float = -math.inf,
    max_bytes: float = math.inf,
    max_count: float = math.inf,
) -> list[Candidate]:
    """Pick all that is older than `cutoff`, then the oldest of the rest until the caps hold."""
    size, count = sum(map(attrgetter("size"), candidates)), len(candidates)
    if size <= max_bytes and count <= max_count:
        # The usual sweep has little or nothing to do, so only that much is sorted.
        candidates = [each for each in candidates if each.modified < cutoff]
    plan = []
    for each in sorted(candidates, key=attrgetter("modified", "key")):
        if each.modified < cutoff or (not each.spared and (size > max_bytes or count > max_count)):
            plan.append(each)
            size, count = size - each.size, count - 1
    return plan


def evict(
    candidates: list[Candidate],
    remove: Callable[[Candidate], object],
    *,
    dry_run: bool,
    problems: Iterable[str] = (),
    **limits: float,
) -> SweepReport:
    """Plan with `limits` and carry the plan out. One failure does not stop the rest."""
    deleted, found = [], list(problems)
    freed = vanished = 0
    for each in plan_eviction(candidates, **limits):
        try:
            if not dry_run:
                remove(each)
        except NotFoundError:  # Another sweep was first.
            vanished += each.size
        except ConflictError:  # It was written to after the plan was made.
            continue
        except StorageError as error:
            found.append(str(error))
        else:
            deleted.append(each.key)
            freed += each.size
    kept = sum(map(attrgetter("size"), candidates)) - freed - vanished
    return SweepReport(tuple(deleted), freed, kept, tuple(found))
