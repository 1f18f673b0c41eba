"""Which checkpoints go: first by the count of one workspace's, then by the size of all.

Dropping a checkpoint is cheap. Finding out which objects are still needed, a *collection*, reads every tree.
"""

from collections.abc import Iterable

from echo_storage.checkpoints import packs, trees
from echo_storage.checkpoints.catalog import Manifest
from echo_storage.checkpoints.repacking import Repacker, has_too_many_small_packs
from echo_storage.checkpoints.repository import Repository
from echo_storage.checkpoints.roots import ScanRoots, is_missing, workspace_key
from echo_storage.errors import AccessDeniedError, CorruptError
from echo_storage.retention import Candidate, SweepReport, plan_eviction
from echo_storage.units import MB, limit

_GROWTH = 1.5  # A collection is due once the packs have grown by this much, so its cost is spread thin.
_BOOKKEEPING_BYTES = 256  # For each workspace, beside its stat cache.


class Pruner:
    """One prune. A `thorough` one gives back every byte. Any other collects only now and then, or at the size cap.

    `just_restored` is the id of a checkpoint that stays, on top of the count, as the pinned ones do.
    """

    def __init__(
        self, repository: Repository, roots: ScanRoots, *, thorough: bool, just_restored: str | None = None
    ) -> None:
        self._repository = repository
        self._objects = repository.objects
        self._roots = roots
        self._thorough = thorough
        self._just_restored = just_restored
        listing = repository.catalog.listing()
        self._kept = listing.manifests  # From the last to go to the first. To begin with, that is the newest first.
        self._doubts = listing.unreadable  # Why it is not known which objects are needed.
        self._problems: list[str] = []
        self._deleted: list[str] = []
        self._latest = _latest_of_each_workspace(self._kept)
        self._untouchable = repository.being_restored() | {manifest.id for manifest in self._kept if manifest.pinned}
        if just_restored:
            self._untouchable.add(just_restored)

    def run(self, *, evict: bool = True) -> SweepReport:
        """Without `evict`, every checkpoint stays, and only unused space is given back."""
        if not evict:
            self._untouchable = {manifest.id for manifest in self._kept}
        size_before = self._size(self._objects.total_bytes())
        self._apply_count()
        cap = limit(self._roots.config.max_total_size_mb, MB)
        pack_bytes = self._objects.total_bytes()
        is_over_cap = self._size(pack_bytes) > cap
        if is_over_cap:
            self._let_missing_workspaces_go_first()
        if not self._doubts and (self._thorough or self._is_collection_due(is_over_cap=is_over_cap)):
            try:
                pack_bytes = self._collect(cap, exact=self._thorough or is_over_cap)
            except CorruptError as error:
                self._doubts.append(str(error))
        size_after = self._size(pack_bytes)
        problems = list(dict.fromkeys(self._problems))
        problems += [f"No space was reclaimed, as it is not known what is needed: {doubt}" for doubt in self._doubts]
        return SweepReport(tuple(self._deleted), max(size_before - size_after, 0), size_after, tuple(problems))

    def _apply_count(self) -> None:
        workspace = self._roots.workspace
        if is_missing(workspace):
            return  # Its disk may be unmounted, and checkpoints of nothing must not push out the real ones.
        own = [manifest.id for manifest in self._kept if manifest.workspace == workspace and not manifest.pinned]
        counted = {checkpoint_id: 0 for checkpoint_id in own if checkpoint_id != self._just_restored}
        self._evict(counted, max_count=limit(self._roots.config.max_snapshots_per_workspace))

    def _let_missing_workspaces_go_first(self) -> None:
        """Even their latest checkpoints may go, after their older ones and before any of a workspace that is there."""
        others = {manifest.workspace for manifest in self._kept} - {self._roots.workspace}
        missing = set(filter(is_missing, others))
        present = [manifest for manifest in self._kept if manifest.workspace not in missing]
        absent = [manifest for manifest in self._kept if manifest.workspace in missing]
        latest = [manifest for manifest in absent if manifest.id in self._latest]
        older = [manifest for manifest in absent if manifest.id not in self._latest]
        self._kept = present + latest + older
        self._latest -= {manifest.id for manifest in latest}

    def _is_spared(self, checkpoint_id: str) -> bool:
        return checkpoint_id in self._latest or checkpoint_id in self._untouchable

    def _is_collection_due(self, *, is_over_cap: bool) -> bool:
        ledger = self._repository.ledger
        if has_too_many_small_packs(self._objects):
            return True
        if is_over_cap:
            return ledger["dropped"] or not all(self._is_spared(manifest.id) for manifest in self._kept)
        return ledger["dropped"] and self._objects.total_bytes() > _GROWTH * ledger["collected_bytes"] + MB

    def _evict(self, sizes: dict[str, int], **caps: float) -> None:
        """Drop checkpoints until the `caps` hold. `sizes` is by id, from the last to go to the first."""
        candidates = [
            Candidate(checkpoint_id, size, modified=0, spared=self._is_spared(checkpoint_id), rank=-position)
            for position, (checkpoint_id, size) in enumerate(sizes.items())
        ]
        for doomed in plan_eviction(candidates, **caps):
            try:
                self._repository.drop(doomed.key)
            except AccessDeniedError as error:
                self._problems.append(str(error))
                self._untouchable.add(doomed.key)
                continue
            self._deleted.append(doomed.key)
            self._kept = [manifest for manifest in self._kept if manifest.id != doomed.key]

    def _collect(self, cap: float, *, exact: bool) -> int:
        """Drop checkpoints until the size cap holds, and repack. Returns the size of the packs."""
        object_sizes = {
            digest: length + packs.INDEX_ENTRY.size
            for index in self._objects.indexes.values()
            for digest, _, length in packs.entries(index)
        }
        charges = self._charges(object_sizes)
        sizes = {
            manifest.id: manifest.own_bytes + sum(object_sizes[digest] for digest in charges[manifest.id])
            for manifest in self._kept
        }
        fixed_bytes = self._cache_bytes() + packs.OVERHEAD * len(self._objects.packs)
        self._evict(sizes, max_bytes=cap - fixed_bytes)
        if len(self._kept) < len(sizes):
            # One that could not be dropped may need what a dropped one was charged for.
            charges = self._charges(object_sizes)
        needed: set[bytes] = set().union(*charges.values())
        if self._repository.dry:
            needed_bytes = sum(object_sizes[digest] for digest in needed)
            return needed_bytes + packs.OVERHEAD if needed else 0
        self._problems += Repacker(self._repository, needed).run(exact=exact)
        self._drop_orphaned_caches()
        return self._objects.total_bytes()

    def _charges(self, object_sizes: dict[bytes, int]) -> dict[str, set[bytes]]:
        """By id, what dropping each checkpoint in turn would free: an object is charged to the last to need it."""
        spared = [manifest for manifest in self._kept if self._is_spared(manifest.id)]
        droppable = [manifest for manifest in self._kept if not self._is_spared(manifest.id)]
        charges = {}
        visited = trees.Visited()
        charged: set[bytes] = set()
        for manifest in spared + droppable:
            refs = [manifest.files, manifest.extras]
            digests = {digest for _, digest in trees.reachable(self._objects, refs, visited)}
            digests.add(bytes.fromhex(manifest.skipped))
            digests -= charged
            if not digests <= object_sizes.keys():
                raise CorruptError(f"{manifest.id} is damaged. Run verify(), and delete it.")
            charges[manifest.id] = digests
            charged |= digests
        return charges

    def _drop_orphaned_caches(self) -> None:
        in_use = {workspace_key(manifest.workspace) for manifest in self._kept}
        for key in self._repository.stat_caches():
            if key not in in_use:
                self._repository.caches.delete(key)

    def _cache_bytes(self) -> int:
        return sum(entry.size + _BOOKKEEPING_BYTES for entry in self._repository.caches.list())

    def _size(self, pack_bytes: int) -> int:
        return pack_bytes + self._cache_bytes() + sum(manifest.own_bytes for manifest in self._kept)


def _latest_of_each_workspace(newest_first: Iterable[Manifest]) -> set[str]:
    """The id of its newest, and of the newest that the host made.

    Without the second, a run of restores would push out the only checkpoint that has a state.
    """
    newest: dict[str | None, str] = {}
    newest_by_host: dict[str | None, str] = {}
    for manifest in newest_first:
        newest.setdefault(manifest.workspace, manifest.id)
        if manifest.kind == "host":
            newest_by_host.setdefault(manifest.workspace, manifest.id)
    return {*newest.values(), *newest_by_host.values()}
