"""What to evict: one pure plan for every store, and the report of carrying it out."""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

import attrs

from echo_storage.display import Shown, Table
from echo_storage.errors import ConflictError, NotFoundError, StorageError
from echo_storage.units import human_size

_COLUMNS = ("Deleted", "Freed", "Kept")
_BATCH = 1000  # As many keys as a bucket deletes in one request.

_Item = TypeVar("_Item")


class Candidate(NamedTuple):
    """Something that a store knows to be its own."""

    key: str
    size: int
    modified: float
    spared: bool = False  # It counts towards the cap, but only age can evict it.
    rank: int = 0  # At a cap, lower ranks go first. Age evicts any rank.
    holder: str = ""  # Whose it is. A cap takes from whoever holds most.
    etag: str = ""  # As it was listed, for a removal that must see that it has not changed.


Failures = Mapping[str, StorageError]  # By key.
Removal = Callable[[Sequence[Candidate]], Failures]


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
    """Pick all that is older than `cutoff`, then more until the caps hold, in the order of `_in_line`."""
    plan = [each for each in candidates if each.modified < cutoff]
    plan.sort(key=attrgetter("modified", "key"))
    size = _total_size(candidates) - _total_size(plan)
    count = len(candidates) - len(plan)
    if size <= max_bytes and count <= max_count:
        return plan  # The usual sweep ends here, without having sorted what stays.

    for each in _in_line(each for each in candidates if each.modified >= cutoff):
        if size <= max_bytes and count <= max_count:
            break
        if not each.spared:  # What is spared is reckoned as gone all the same, or other holders would pay for it.
            plan.append(each)
        size -= each.size
        count -= 1
    return plan


def _in_line(candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """Always the next of whoever then holds most: by rank, in a rank the oldest first, and the spared last."""
    by_holder = defaultdict(list)
    for each in sorted(candidates, key=attrgetter("spared", "rank", "modified", "key")):
        by_holder[each.holder].append(each)

    def turns(own: list[Candidate]) -> Iterator[tuple[int, float, Candidate]]:
        held = _total_size(own)
        for each in own:
            yield -held, each.modified, each
            held -= each.size

    return (each for _, _, each in heapq.merge(*map(turns, by_holder.values())))


class Eviction:
    """Plans for a store one part at a time, and carries the plans out in batches, so that memory stays flat."""

    def __init__(self, remove: Removal, *, dry_run: bool) -> None:
        self.problems: list[str] = []
        self._remove = remove
        self._dry_run = dry_run
        self._queue: list[Candidate] = []
        self._deleted: list[str] = []
        self._freed_bytes = 0
        self._staying_bytes = 0  # What no plan has taken.
        self._stuck_bytes = 0  # What a plan took, and is still there.

    def plan(self, candidates: list[Candidate], **limits: float) -> list[Candidate]:
        """Count these, and pick what is to go. It goes once it is given to `carry_out`."""
        plan = plan_eviction(candidates, **limits)
        self._staying_bytes += _total_size(candidates) - _total_size(plan)
        return plan

    def carry_out(self, plan: Iterable[Candidate]) -> None:
        for each in plan:
            self._queue.append(each)
            if len(self._queue) == _BATCH:
                self._flush()

    def expire(self, candidates: Iterable[Candidate], cutoff: float) -> None:
        for batch in batches(candidates):
            self.carry_out(self.plan(batch, cutoff=cutoff))

    def hold_cap(self, listing: Callable[[], Iterable[Candidate]], *, cutoff: float, max_bytes: float) -> None:
        """Hold a cap on all that `expire` has left. Only if that is too much is `listing` asked for it, twice."""
        if self._staying_bytes <= max_bytes:
            return
        self._flush()
        held = Counter[str]()
        for each in listing():
            if each.modified >= cutoff:
                held[each.holder] += each.size
        level = _fair_level(held.values(), max_bytes)
        modest_bytes = sum(size for size in held.values() if size <= level)
        large = [each for each in listing() if each.modified >= cutoff and held[each.holder] > level]
        self._staying_bytes = modest_bytes
        self.carry_out(self.plan(large, max_bytes=max_bytes - modest_bytes))

    def report(self) -> SweepReport:
        """Finish the last batch, and say what was done."""
        self._flush()
        kept_bytes = self._staying_bytes + self._stuck_bytes
        return SweepReport(tuple(self._deleted), self._freed_bytes, kept_bytes, tuple(dict.fromkeys(self.problems)))

    def _flush(self) -> None:
        batch = self._queue
        self._queue = []
        failures = self._remove(batch) if batch and not self._dry_run else {}
        for each in batch:
            match failures.get(each.key):
                case None:
                    self._deleted.append(each.key)
                    self._freed_bytes += each.size
                case NotFoundError():  # Another sweep was first.
                    pass
                case ConflictError():  # It was written to after the plan was made.
                    self._stuck_bytes += each.size
                case error:
                    self._stuck_bytes += each.size
                    self.problems.append(str(error))


def _fair_level(holdings: Iterable[int], max_bytes: float) -> float:
    """The most that each may hold for all to fit. A cap never gets to those who hold no more than that."""
    ascending = sorted(holdings)
    room = max_bytes
    for index, size in enumerate(ascending):
        share = room / (len(ascending) - index)
        if size > share:
            return share
        room -= size
    return math.inf


def one_by_one(remove: Callable[[Candidate], object], run: Callable[..., Iterable[object]] = map) -> Removal:
    """For what needs a look before it goes. One failure does not stop the rest. `run` may be a volume's `map`."""

    def remove_all(batch: Sequence[Candidate]) -> Failures:
        failures = {}

        def attempt(each: Candidate) -> None:
            try:
                remove(each)
            except StorageError as error:
                failures[each.key] = error

        list(run(attempt, batch))
        return failures

    return remove_all


def evict(
    candidates: list[Candidate],
    remove: Callable[[Candidate], object],
    *,
    dry_run: bool,
    problems: Iterable[str] = (),
    **limits: float,
) -> SweepReport:
    """Plan with `limits` and carry the plan out, for a store that is small enough to be held in memory."""
    eviction = Eviction(one_by_one(remove), dry_run=dry_run)
    eviction.problems += problems
    eviction.carry_out(eviction.plan(candidates, **limits))
    return eviction.report()


def batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, _BATCH)):
        yield batch


def _total_size(candidates: list[Candidate]) -> int:
    return sum(map(attrgetter("size"), candidates))
