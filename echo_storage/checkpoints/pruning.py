"""Dropping checkpoints, and giving back the space of what none of the rest needs."""

from collections.abc import Iterable

from echo_storage.checkpoints import packs, trees
from echo_storage.checkpoints.catalog import rank
from echo_storage.checkpoints.objects import PACK_BYTES
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.roots import ScanRoots
from echo_storage.errors import AccessDeniedError, CorruptError
from echo_storage.names import digest
from echo_storage.retention import Candidate, SweepReport, plan_eviction
from echo_storage.units import MB, limit

_MAX_SMALL_PACKS = 48  # Every operation reads each pack's index.
_GROWTH = 1.5  # Garbage is looked for once the packs have grown by this much, so its cost is spread thin.
_BOOKKEEPING_BYTES = 256


class Pruner:
    """A `thorough` one gives back every byte. Any other does the costly part only now and then, or at the cap."""

    def __init__(self, repository: Repository, roots: ScanRoots, *, thorough: bool) -> None:
        self._repository, self._objects, self._roots, self._thorough = repository, repository.objects, roots, thorough
        listing = repository.catalog.listing()
        self._kept, self._doubts = listing.manifests, listing.unreadable
        self._problems: list[str] = []
        self._deleted: list[str] = []
        newest = {each.workspace: each.id for each in reversed(self._kept)}
        # Or a run of restores would push out the only checkpoint that has a state.
        newest_own = {each.workspace: each.id for each in reversed(self._kept) if each.kind == "host"}
        self._spared = {*newest.values(), *newest_own.values(), *repository.being_restored()}

    def run(self, *, evict: bool = True) -> SweepReport:
        if not evict:
            self._spared = {each.id for each in self._kept}
        config, before = self._roots.config, self._size(self._pack_bytes())
        own = {each.id: 0 for each in self._kept if each.workspace == self._roots.workspace}
        self._evict(own, max_count=limit(config.max_snapshots_per_workspace))
        cap, pack_bytes = limit(config.max_total_size_mb, MB), self._pack_bytes()
        over = self._size(pack_bytes) > cap
        if self._thorough or self._is_due(over):
            try:
                pack_bytes = self._collect(cap, exact=self._thorough or over)
            except CorruptError as error:
                self._doubts.append(str(error))
        after = self._size(pack_bytes)
        doubts = [f"No space was reclaimed, as it is not known what is needed: {doubt}" for doubt in self._doubts]
        return SweepReport(
            tuple(self._deleted), max(before - after, 0), after, (*dict.fromkeys(self._problems), *doubts)
        )

    def _is_due(self, over: bool) -> bool:
        ledger = self._repository.ledger
        grown = self._pack_bytes() > _GROWTH * ledger["collected_bytes"] + MB
        small = sum(entry.size < PACK_BYTES // 2 for entry in self._objects.packs.values())
        droppable = any(each.id not in self._spared for each in self._kept)
        return small > _MAX_SMALL_PACKS or (over and droppable) or (ledger["dropped"] and (over or grown))

    def _evict(self, sizes: dict[str, int], **caps: float) -> None:
        """`sizes` is by id, the newest first."""
        candidates = [Candidate(key, size, -age, key in self._spared) for age, (key, size) in enumerate(sizes.items())]
        for doomed in plan_eviction(candidates, **caps):
            try:
                drop(self._repository, doomed.key)
            except AccessDeniedError as error:
                self._problems.append(str(error))
                self._spared.add(doomed.key)
                continue
            self._deleted.append(doomed.key)
            self._kept = [each for each in self._kept if each.id != doomed.key]

    def _collect(self, cap: float, *, exact: bool) -> int:
        """Drop checkpoints until the cap holds, and repack. Returns the size of the packs."""
        if self._doubts:
            return self._pack_bytes()
        stored = {
            digest: size + packs.INDEX_ENTRY.size
            for index in self._objects.indexes.values()
            for digest, _, size in packs.entries(index)
        }
        needs = self._needs(stored)
        sizes = {each.id: each.own_bytes + sum(stored[digest] for digest in needs[each.id]) for each in self._kept}
        fixed = self._cache_bytes() + packs.OVERHEAD * len(self._objects.packs)
        count = len(self._kept)
        self._evict(sizes, max_bytes=cap - fixed)
        if len(self._kept) < count:
            needs = self._needs(stored)  # One that could not be dropped may need what a dropped one was charged for.
        live = set().union(*needs.values())
        if self._repository.dry:
            return sum(stored[digest] for digest in live) + packs.OVERHEAD * bool(live)
        self._repack(live, exact=exact)
        self._drop_orphaned_caches()
        return self._pack_bytes()

    def _needs(self, stored: dict[bytes, int]) -> dict[str, set[bytes]]:
        """Each object goes to the checkpoint that would be the last to need it."""
        needs: dict[str, set[bytes]] = {}
        seen, claimed = set[tuple[str, str]](), set[bytes]()
        for each in sorted(self._kept, key=lambda each: each.id not in self._spared):
            found = {digest for _, digest in trees.reachable(self._objects, [each.files, each.extras], seen)}
            needs[each.id] = (found | {bytes.fromhex(each.skipped)}) - claimed
            if not needs[each.id] <= stored.keys():
                raise CorruptError(f"{each.id} is damaged. Run verify(), and delete it.")
            claimed |= needs[each.id]
        return needs

    def _repack(self, live: set[bytes], *, exact: bool) -> None:
        objects = self._objects
        merge = sum(entry.size < PACK_BYTES // 2 for entry in objects.packs.values()) > _MAX_SMALL_PACKS
        doomed, safe = [], set[bytes]()
        for key in sorted(objects.indexes, key=lambda key: -objects.packs[key].size):
            size = objects.packs[key].size
            entries = list(packs.entries(objects.indexes[key]))
            waste = sum(length for digest, _, length in entries if digest not in live or digest in safe)
            if key in objects.damaged or waste > (0 if exact else size // 4) or (merge and size < PACK_BYTES // 2):
                doomed.append(key)
            else:
                safe.update(digest for digest, _, _ in entries)
        collections = self._repository.ledger["collections"] + bool(doomed)
        self._repository.note(collections=collections)
        self._rewrite(doomed, live - safe)
        self._repository.note(dropped=False, collected_bytes=self._pack_bytes())
        self._problems += [
            f"{key} is kept: its index cannot be read." for key in objects.packs.keys() - objects.indexes.keys()
        ]

    def _rewrite(self, doomed: Iterable[str], wanted: set[bytes]) -> None:
        """Copy what is wanted into new packs. An old one goes as soon as its content is safe, to spare the disk."""
        objects, emptied, committed = self._objects, [], self._objects.added_bytes
        for key in doomed:
            for each, _, _ in packs.entries(objects.indexes[key]):
                if each in wanted:
                    objects.add_frame(each, objects.frame(each)[0])
                    wanted.remove(each)
            emptied.append(key)
            if objects.added_bytes - committed >= 4 * PACK_BYTES:
                self._retire(emptied)
                committed = objects.added_bytes
        self._retire(emptied)

    def _retire(self, keys: list[str]) -> None:
        self._objects.commit()
        while keys:
            self._objects.drop(keys.pop())

    def _drop_orphaned_caches(self) -> None:
        wanted = {digest(each.workspace or "") for each in self._kept}
        for entry in self._repository.caches.list():
            if entry.kind == "file" and entry.key not in wanted and packs.NAME.fullmatch(entry.key + ".pack"):
                self._repository.caches.delete(entry.key)

    def _pack_bytes(self) -> int:
        return sum(entry.size for entry in self._objects.packs.values())

    def _cache_bytes(self) -> int:
        return sum(entry.size + _BOOKKEEPING_BYTES for entry in self._repository.caches.list())

    def _size(self, pack_bytes: int) -> int:
        return pack_bytes + self._cache_bytes() + sum(each.own_bytes for each in self._kept)


def drop(repository: Repository, checkpoint_id: str) -> None:
    repository.catalog.check_droppable(checkpoint_id)
    if not repository.dry:
        # The latest id is remembered first, so that it is never given out again.
        latest = (
            {"retired": checkpoint_id}
            if repository.catalog.ids()[0] == checkpoint_id and rank(checkpoint_id) > rank(repository.ledger["retired"])
            else {}
        )
        repository.note(dropped=True, **latest)
        repository.catalog.drop(checkpoint_id)
