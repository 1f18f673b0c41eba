"""What to evict: one pure plan for every store, and the report of carrying it out."""

import math
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

import attrs

from echo_storage.display import Shown, Table
from echo_storage.errors import ConflictError, NotFoundError, StorageError
from echo_storage.units import human_size

_COLUMNS = ("Deleted", "Freed", "Kept")


class Candidate(NamedTuple):
    """Something that a store knows to be its own."""

    key: str
    size: int
    modified: float
    spared: bool = False  # It counts towards the cap, but only age can evict it.
    rank: int = 0  # At a cap, lower ranks go first. Age evicts any rank.


@attrs.frozen
class SweepReport(Shown):
    """What a sweep deleted, or in a dry run would delete.

    Attributes:
        deleted: The name of each thing that went: a path below its store's folder, or a checkpoint's id.
        freed_bytes: The size of what went.
        kept_bytes: The size of what the store knows to be its own and still holds.
        problems: A sentence for each thing that could not be looked at or deleted, or was left in doubt.
    """

    deleted: tuple[str, ...] = ()
    freed_bytes: int = 0
    kept_bytes: int = 0
    problems: tuple[str, ...] = ()

    def _table(self) -> Table:
        return Table(_COLUMNS, [_row(self)], self.problems)


class SweepReports(dict[str, SweepReport], Shown):
    """A `SweepReport` for each store by name, such as `reports["spill"]`, with their totals as properties."""

    @property
    def deleted(self) -> tuple[str, ...]:
        """The names of all that went, store after store."""
        return combine(self.values()).deleted

    @property
    def freed_bytes(self) -> int:
        """The size of what went, in all stores together."""
        return combine(self.values()).freed_bytes

    @property
    def kept_bytes(self) -> int:
        """The size of what the sweep looked at and kept, in all stores together."""
        return combine(self.values()).kept_bytes

    @property
    def problems(self) -> tuple[str, ...]:
        """The problems of every store. It is empty after a clean sweep."""
        return combine(self.values()).problems

    def _table(self) -> Table:
        rows = [(store, *_row(report)) for store, report in self.items()]
        return Table(("Store", *_COLUMNS), rows, self.problems)


def _row(report: SweepReport) -> tuple[object, ...]:
    return len(report.deleted), human_size(report.freed_bytes), human_size(report.kept_bytes)


def combine(reports: Iterable[SweepReport]) -> SweepReport:
    """Add reports up into one."""
    parts = list(reports)
    return SweepReport(
        deleted=tuple(key for part in parts for key in part.deleted),
        freed_bytes=sum(part.freed_bytes for part in parts),
        kept_bytes=sum(part.kept_bytes for part in parts),
        problems=tuple(problem for part in parts for problem in part.problems),
    )


def plan_eviction(
    candidates: list[Candidate],
    *,
    cutoff: float = -math.inf,
    max_bytes: float = math.inf,
    max_count: float = math.inf,
) -> list[Candidate]:
    """Pick all that is older than `cutoff`, then more until the caps hold: by rank, and in a rank the oldest first."""
    plan = [each for each in candidates if each.modified < cutoff]
    plan.sort(key=attrgetter("modified", "key"))
    size = _total_size(candidates) - _total_size(plan)
    count = len(candidates) - len(plan)
    if size <= max_bytes and count <= max_count:
        return plan  # The usual sweep ends here, without having sorted what stays.

    evictable = [each for each in candidates if each.modified >= cutoff and not each.spared]
    for each in sorted(evictable, key=attrgetter("rank", "modified", "key")):
        if size <= max_bytes and count <= max_count:
            break
        plan.append(each)
        size -= each.size
        count -= 1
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
    deleted = []
    all_problems = list(problems)
    freed_bytes = 0
    vanished_bytes = 0
    for each in plan_eviction(candidates, **limits):
        try:
            if not dry_run:
                remove(each)
        except NotFoundError:  # Another sweep was first.
            vanished_bytes += each.size
        except ConflictError:  # It was written to after the plan was made.
            continue
        except StorageError as error:
            all_problems.append(str(error))
        else:
            deleted.append(each.key)
            freed_bytes += each.size
    kept_bytes = _total_size(candidates) - freed_bytes - vanished_bytes
    return SweepReport(tuple(deleted), freed_bytes, kept_bytes, tuple(all_problems))


def _total_size(candidates: list[Candidate]) -> int:
    return sum(map(attrgetter("size"), candidates))
