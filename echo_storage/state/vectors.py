"""Search by meaning. An index is derived data: a map from the hashes of texts to their vectors."""

import hashlib
import struct
import threading
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from echo_storage.errors import ConfigError, NotFoundError, import_extra
from echo_storage.progress import progress_bar
from echo_storage.records import check_version
from echo_storage.state.recent import Recent
from echo_storage.volume import LocalVolume

Embed = Callable[[list[str]], Any]  # One vector for each text, as lists or as an array.

_HEADER = struct.Struct("<8sHII")  # The magic, the version, the dimensions, and the CRC-32 of the rest.
_MAGIC, _VERSION = b"ECHOVECS", 1
_PROBE = "What is this embedder? 这是哪个模型？0123456789"  # Its vector tells one embedder from another.
_BATCH = 64
_EXACT_BELOW = 20_000  # A scan of this many is as quick as the graph, and misses nothing.
_LOCK_SECONDS = 3600.0  # The holder may be embedding a library.


def key_of(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:8]) >> 1


class Embedder:
    def __init__(self, embed: Embed | None) -> None:
        self._embed, self._probe = embed, None

    def __bool__(self) -> bool:
        return self._embed is not None

    def __call__(self, texts: list[str]) -> Any:
        if self._embed is None:
            raise ConfigError("A search by meaning needs embed=, a function from a list of texts to their vectors.")
        numpy, found = import_extra("numpy", "vectors"), self._embed(texts)
        try:
            vectors = numpy.ascontiguousarray(found, numpy.float32)
            if vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size and numpy.isfinite(vectors).all():
                return vectors
        except (TypeError, ValueError):
            pass
        raise ConfigError("embed must return one vector of finite numbers for each text, all of one length.")

    @property
    def probe(self) -> Any:
        if self._probe is None:
            self._probe = self([_PROBE])[0]
        return self._probe

    def made(self, probe: Any) -> bool:
        """Whether it would give this vector. Services and graphics cards do not repeat themselves to the last digit."""
        if probe is self._probe:
            return True
        if len(probe) != len(self.probe) or ((probe - self.probe) ** 2).sum() > 0.002 * (probe**2).sum():
            return False
        self._probe = probe
        return True


class Snapshot(NamedTuple):
    """An index that no longer changes, and the `texts` that it was last found to be right for."""

    index: Any
    probe: Any
    texts: Mapping[int, str]
    stamp: object
    searching: threading.Lock

    def nearest(self, vector: Any, limit: int) -> list[tuple[float, int]]:
        """Cosine similarities and keys, the best first."""
        if not self.texts:
            return []
        with self.searching:
            found = self.index.search(vector, min(limit, len(self.texts)), exact=len(self.texts) < _EXACT_BELOW)
        return [(1 - far, key) for far, key in zip(found.distances.tolist(), found.keys.tolist(), strict=True)]


_snapshots = Recent[Snapshot]()


class VectorIndex:
    def __init__(self, volume: LocalVolume, name: str, embedder: Embedder) -> None:
        self._volume, self._name, self._key, self._embedder = volume, name, f"{name}.index", embedder
        self._address = volume.address(self._key)

    def current(self, texts: Mapping[int, str], *, progress: bool = False) -> Snapshot:
        """The index of exactly these texts. Given the same object as last time, this costs one look at the file."""
        last, stamp = _snapshots.get(self._address), self._volume.stamp(self._key)
        if last and last.texts is texts and stamp and last.stamp == stamp and self._embedder.made(last.probe):
            return last
        with self._volume.lock(f"locks/{self._name}", timeout=_LOCK_SECONDS):
            stamp = self._volume.stamp(self._key)
            if (index := self._load()) is None:
                index = self._new()
            if self._update(index, texts, progress) or self._volume.stat(self._key) is None:
                self._save(index)
                stamp = self._volume.stamp(self._key, ours=True)
            return _snapshots.put(self._address, Snapshot(index, self._embedder.probe, texts, stamp, threading.Lock()))

    def erase(self) -> None:
        self._volume.erase(self._key)

    def _new(self) -> Any:
        return import_extra("usearch.index", "vectors").Index(ndim=len(self._embedder.probe), metric="cos", dtype="f32")

    def _load(self) -> Any:
        """None if it is missing, damaged or another embedder's."""
        try:
            data = memoryview(self._volume.read(self._key))
        except NotFoundError:
            return None
        if len(data) < _HEADER.size or (header := _HEADER.unpack_from(data))[0] != _MAGIC:
            return None
        (_, version, dimensions, checksum), body = header, data[_HEADER.size :]
        if zlib.crc32(body, version + dimensions) != checksum:
            return None
        check_version(version, _VERSION, self._volume.show(self._key))
        if not self._embedder.made(import_extra("numpy", "vectors").frombuffer(bytes(body[: 4 * dimensions]), "<f4")):
            return None
        index = self._new()
        try:
            index.load(body[4 * dimensions :])
        except (RuntimeError, ValueError):  # Another release of usearch wrote it.
            return None
        return index

    def _update(self, index: Any, texts: Mapping[int, str], progress: bool) -> bool:
        numpy = import_extra("numpy", "vectors")
        present = set(numpy.asarray(index.keys).tolist()) if len(index) else set()
        gone, missing = present - texts.keys(), [key for key in texts if key not in present]
        if gone:
            index.remove(numpy.fromiter(gone, numpy.uint64))
        with progress_bar(progress, "Embedding", "texts", len(missing)) as advance:
            for start in range(0, len(missing), _BATCH):
                keys = missing[start : start + _BATCH]
                try:
                    vectors = self._embedder([texts[key] for key in keys])
                except Exception:
                    if start:  # Embedding is slow and may be paid for, so what is done is kept.
                        self._save(index)
                    raise
                if vectors.shape[1] != index.ndim:
                    raise ConfigError("embed must return vectors of one length.")
                index.add(numpy.array(keys, numpy.uint64), vectors)
                advance(len(keys))
        return bool(gone or missing)

    def _save(self, index: Any) -> None:
        probe, body = self._embedder.probe.astype("<f4").tobytes(), index.save()
        checksum = zlib.crc32(body, zlib.crc32(probe, _VERSION + index.ndim))
        header = _HEADER.pack(_MAGIC, _VERSION, index.ndim, checksum)
        self._volume.child("", durable=False).put(self._key, [header, probe, body])
