"""Giving back the space of objects that no checkpoint needs, by rewriting the packs that hold them."""

from echo_storage.checkpoints import packs
from echo_storage.checkpoints.objects import PACK_BYTES, Objects
from echo_storage.checkpoints.repository import Repository
from echo_storage.errors import BackendError
from echo_storage.units import human_size
from echo_storage.volume import is_disk_full

_MAX_SMALL_PACKS = 48  # Every operation reads each pack's index.
_TOLERATED_WASTE = 0.25  # Of a pack's size, when the repack need not be exact.
_PACKS_PER_BATCH = 4  # Old packs go after each batch, so a repack needs only this much free space.


def has_too_many_small_packs(objects: Objects) -> bool:
    return len(_small_packs(objects)) > _MAX_SMALL_PACKS


def _small_packs(objects: Objects) -> set[str]:
    return {name for name, pack in objects.packs.items() if pack.size < PACK_BYTES // 2}


class Repacker:
    """One repack, which keeps the `needed` objects. No pack goes before what is needed of it is durable elsewhere."""

    def __init__(self, repository: Repository, needed: set[bytes]) -> None:
        self._repository = repository
        self._objects = repository.objects
        self._homeless = set(needed)  # What is needed, and not yet known to be in a pack that stays.

    def run(self, *, exact: bool) -> list[str]:
        """An `exact` repack leaves no unused byte. Returns the problems."""
        ledger = self._repository.ledger
        doomed = self._choose(exact=exact)
        if doomed:
            ledger["collections"] += 1
            self._repository.save_ledger()
        try:
            self._replace_in_batches(doomed)
            problems = []
        except BackendError as error:
            if not is_disk_full(error):
                raise
            self._objects.roll_back()
            problems = self._replace_on_a_full_disk([name for name in doomed if name in self._objects.packs])
        ledger["dropped"] = bool(problems)
        ledger["collected_bytes"] = self._objects.total_bytes()
        self._repository.save_ledger()
        unreadable = self._objects.packs.keys() - self._objects.indexes.keys()
        return problems + [f"{name} is kept: its index cannot be read." for name in unreadable]

    def _choose(self, *, exact: bool) -> list[str]:
        """The packs to replace. The largest are judged first, so that of two copies theirs is the one that stays."""
        objects = self._objects
        to_merge = _small_packs(objects) if has_too_many_small_packs(objects) else set()
        doomed = []
        for name in sorted(objects.indexes, key=lambda name: objects.packs[name].size, reverse=True):
            entries = list(packs.entries(objects.indexes[name]))
            waste = sum(length for digest, _, length in entries if digest not in self._homeless)
            tolerated = 0 if exact else objects.packs[name].size * _TOLERATED_WASTE
            if waste > tolerated or name in objects.damaged or name in to_merge:
                doomed.append(name)
            else:
                self._homeless.difference_update(digest for digest, _, _ in entries)
        return doomed

    def _replace_in_batches(self, names: list[str]) -> None:
        batch = []
        batch_bytes = 0
        for name in names:
            batch.append(name)
            batch_bytes += self._bytes_to_copy(name)
            if batch_bytes >= _PACKS_PER_BATCH * PACK_BYTES:
                self._replace(batch)
                batch = []
                batch_bytes = 0
        self._replace(batch)

    def _replace_on_a_full_disk(self, names: list[str]) -> list[str]:
        """One pack at a time, from the one with the least to copy, so that each makes room for the next."""
        for key in self._repository.stat_caches():  # Losing them only costs time.
            self._repository.caches.delete(key)
        for name in sorted(names, key=self._bytes_to_copy):
            try:
                self._replace([name])
            except BackendError as error:
                if not is_disk_full(error):
                    raise
                self._objects.roll_back()
                room = human_size(self._bytes_to_copy(name) + packs.OVERHEAD)
                return [f"The disk is too full to give back all unused space. Free {room}, and prune again."]
        return []

    def _replace(self, names: list[str]) -> None:
        """Copy what is needed of some packs into new ones, and then drop them."""
        copied = set()
        for name in names:
            for digest, _, _ in packs.entries(self._objects.indexes[name]):
                if digest in self._homeless and digest not in copied:
                    self._objects.store_again(digest)
                    copied.add(digest)
        self._objects.commit()
        self._homeless -= copied
        for name in names:
            self._objects.drop(name)

    def _bytes_to_copy(self, name: str) -> int:
        entries = packs.entries(self._objects.indexes[name])
        return sum(length + packs.INDEX_ENTRY.size for digest, _, length in entries if digest in self._homeless)
