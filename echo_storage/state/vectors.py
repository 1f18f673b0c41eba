"""Search by meaning. An index is derived data: a map from the hashes of texts to their vectors."""

import contextlib
import hashlib
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

import attrs

from echo_storage.errors import ConfigError, StorageError, import_extra
from echo_storage.progress import progress_bar
from echo_storage.state.lru import LruCache
from echo_storage.state.vector_files import Batch, Index, VectorFiles
from echo_storage.text.embedder import Array, Embedder
from echo_storage.volume import LocalVolume

TextsByHash = Mapping[int, str]

_BATCH_SIZE = 64
_EXACT_BELOW = 20_000  # A scan of this many is as quick as the graph, and misses nothing.
_LOCK_SECONDS = 3600.0  # The holder may be embedding a library.
# Batches are merged once they hold this share of the index, so all merges together write it about five times.
_MERGE_SHARE = 0.25


def text_hash(text: str) -> int:
    """A text's key in an index: 63 bits of its SHA-256."""
    return int.from_bytes(hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:8]) >> 1


class Neighbour(NamedTuple):
    """A text that is near a query. `score` is the cosine similarity, or how well the keywords match."""

    hash: int
    score: float


class Snapshot(NamedTuple):
    """An index that no longer changes, and the `texts` that it was last found to be right for."""

    usearch_index: Index
    probe: Array
    texts: TextsByHash
    stamp: object
    search_lock: threading.Lock

    def nearest(self, vector: Array, limit: int) -> list[Neighbour]:
        """The best first."""
        count = len(self.texts)
        if not count:
            return []
        with self.search_lock:
            found = self.usearch_index.search(vector, min(limit, count), exact=count < _EXACT_BELOW)
        pairs = zip(found.keys.tolist(), found.distances.tolist(), strict=True)
        return [Neighbour(key, 1 - distance) for key, distance in pairs]


@attrs.define
class _Inventory:
    """Which texts have a vector on disk, so that `add` need not load the index.

    If it is out of date, a text is embedded twice or not until the next search. No result depends on it.
    """

    probe: Array
    stamp: object
    hashes: set[int]
    indexed_count: int

    def is_due_for_merge(self) -> bool:
        pending_count = len(self.hashes) - self.indexed_count
        return pending_count > self.indexed_count * _MERGE_SHARE


_snapshots = LruCache[Snapshot]()
_inventories = LruCache[_Inventory]()


class VectorIndex:
    """The vectors of one collection of texts.

    The index file can only be written whole. So `add` writes new vectors beside it in small batches, which are merged
    into it when they have grown, or when `snapshot` needs them.
    """

    def __init__(self, volume: LocalVolume, name: str, embedder: Embedder) -> None:
        self._volume = volume
        self._name = name
        self._embedder = embedder
        self._files = VectorFiles(volume, name, embedder)

    def add(self, texts: TextsByHash, *, progress: bool = False) -> None:
        """Embed and keep those of these texts that are new. On average the cost does not grow with the index."""
        with self._locked():
            inventory = self._inventory()
            missing = {key: text for key, text in texts.items() if key not in inventory.hashes}

            def keep(batch: Batch) -> None:
                self._files.save_batch(batch)
                inventory.hashes.update(batch.hashes)

            self._embed(missing, keep, progress)
            if inventory.is_due_for_merge():
                index = self._files.load_index()
                for batch in self._files.load_batches():
                    _insert(index, batch)
                self._save(index)

    def snapshot(self, texts: TextsByHash, *, progress: bool = False) -> Snapshot:
        """The index of exactly these texts. Given the same object as last time, this costs one look at the file."""
        cached = _snapshots.get(self._files.address)
        if cached and cached.texts is texts and self._is_current(cached):
            return cached
        with self._locked():
            stamp = self._files.index_stamp()
            index = self._files.load_index()
            changed = self._reconcile(index, texts, progress)
            if changed or not self._files.has_index():
                self._save(index)
                stamp = self._files.index_stamp(ours=True)
            snapshot = Snapshot(index, self._embedder.probe, texts, stamp, threading.Lock())
            _snapshots.put(self._files.address, snapshot)
            return snapshot

    def erase(self) -> None:
        self._files.erase()

    def _locked(self) -> AbstractContextManager[object]:
        return self._volume.lock(f"locks/{self._name}", timeout=_LOCK_SECONDS)

    def _is_current(self, snapshot: Snapshot) -> bool:
        stamp = self._files.index_stamp()
        return stamp is not None and stamp == snapshot.stamp and self._embedder.matches(snapshot.probe)

    def _inventory(self) -> _Inventory:
        # Even a fresh stamp will do, since no result depends on the inventory.
        stamp = self._files.index_stamp(ours=True)
        cached = _inventories.get(self._files.address)
        if cached and stamp is not None and cached.stamp == stamp and self._embedder.matches(cached.probe):
            return cached
        inventory = self._start_inventory(self._files.load_index())
        for batch in self._files.load_batches():
            inventory.hashes.update(batch.hashes)
        return inventory

    def _start_inventory(self, index: Index) -> _Inventory:
        """Remember what the index file holds now."""
        inventory = _Inventory(self._embedder.probe, self._files.index_stamp(ours=True), _hashes_in(index), len(index))
        _inventories.put(self._files.address, inventory)
        return inventory

    def _reconcile(self, index: Index, texts: TextsByHash, progress: bool) -> bool:
        """Make `index` hold exactly these texts, and say whether it needs saving."""
        batches = list(self._files.load_batches())
        for batch in batches:
            _insert(index, batch)
        present = _hashes_in(index)
        obsolete = present - texts.keys()
        if obsolete:
            index.remove(list(obsolete))
        missing = {key: text for key, text in texts.items() if key not in present}
        count_before = len(index)
        try:
            self._embed(missing, lambda batch: _insert(index, batch), progress)
        except Exception:
            # Embedding is slow and may be paid for, so what is done is kept.
            if len(index) > count_before:
                with contextlib.suppress(StorageError):  # A full disk must not hide the embedder's own error.
                    self._save(index)
            raise
        return bool(batches or obsolete or missing)

    def _embed(self, texts: TextsByHash, keep: Callable[[Batch], None], progress: bool) -> None:
        """Embed texts a batch at a time, and hand each batch to `keep`."""
        all_hashes = list(texts)
        with progress_bar(progress, "Embedding", "texts", len(all_hashes)) as advance:
            for start in range(0, len(all_hashes), _BATCH_SIZE):
                hashes = all_hashes[start : start + _BATCH_SIZE]
                vectors = self._embedder.embed([texts[key] for key in hashes])
                if vectors.shape[1] != len(self._embedder.probe):
                    raise ConfigError("embed must return vectors of one length.")
                keep(Batch(hashes, vectors))
                advance(len(hashes))

    def _save(self, index: Index) -> None:
        """Write an index that the batches have been merged into."""
        self._files.save_index(index)
        self._files.erase_batches()
        self._start_inventory(index)


def _hashes_in(index: Index) -> set[int]:
    if not len(index):
        return set()
    return set(import_extra("numpy", "vectors").asarray(index.keys).tolist())


def _insert(index: Index, batch: Batch) -> None:
    """Add a batch's vectors, but not those that the index has: two processes may have embedded the same text."""
    numpy = import_extra("numpy", "vectors")
    hashes = numpy.array(batch.hashes, numpy.uint64)
    is_new = numpy.logical_not(index.contains(hashes))
    if is_new.any():
        index.add(hashes[is_new], batch.vectors[is_new])
