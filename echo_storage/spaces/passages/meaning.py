"""How near passages are to a query in meaning. Vectors go by the hash of their text, so none is made twice."""

import contextlib
import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from echo_storage.errors import ConfigError, import_extra
from echo_storage.spaces.indexing.folder import index_path
from echo_storage.spaces.indexing.recent import Recent
from echo_storage.spaces.passages.updating import Passages, Selection, Source
from echo_storage.spaces.passages.vector_store import VectorStore
from echo_storage.text.clipping import first_bytes, well_formed
from echo_storage.text.embedder import Array, Embedder
from echo_storage.text.keywords import Scores

_BATCH_SIZE = 64
_QUERY_BYTES = 2000  # A service may refuse a long text.


class _Embedded(NamedTuple):
    """A source's passages, with a row of `matrix` for each."""

    selection: Selection
    ids: list[int]
    hashes: list[bytes]
    matrix: Array


class _Remembered(NamedTuple):
    probe: Array
    sources: list[_Embedded]


_remembered = Recent[_Remembered](8)


def similarities(spaces: list[Passages], embedder: Embedder, query: str) -> list[Scores]:
    """For each source of each space in turn, the cosine similarity of every passage."""
    sources = [each for passages in spaces for each in embedded(passages, embedder)]
    [query_vector] = _unit_vectors(embedder, [first_bytes(well_formed(query), _QUERY_BYTES)])
    return [dict(zip(each.ids, (each.matrix @ query_vector).tolist(), strict=True)) for each in sources]


def embedded(passages: Passages, embedder: Embedder) -> list[_Embedded]:
    """Embed what is new. Whatever the embedder raises comes through, and what was done until then is kept."""
    scope = passages.scope
    folder = index_path(scope.space)
    detail = (scope.start.key, scope.start.positions)
    last = _remembered.get(folder, detail)
    earlier = last.sources if last and embedder.matches(last.probe) else []
    unchanged = {each.selection: each for each in earlier}
    if all(source.selection in unchanged for source in passages.sources):
        return [unchanged[source.selection] for source in passages.sources]

    with contextlib.closing(VectorStore(scope.space, embedder)) as store:
        sources = [
            unchanged.get(source.selection) or _embed(source, embedder, earlier, store) for source in passages.sources
        ]
        if scope.is_whole_space:
            store.keep_only({key for each in sources for key in each.hashes})
    _remembered.put(folder, detail, _Remembered(embedder.probe, sources))
    return sources


def _embed(source: Source, embedder: Embedder, earlier: list[_Embedded], store: VectorStore) -> _Embedded:
    hashes = {}
    texts = {}
    for file_id in source.selection.keys:
        for passage_id, passage in source.store.passages_of(file_id).items():
            key = hashlib.sha256(passage.with_titles.encode()).digest()[:16]
            hashes[passage_id] = key
            texts[key] = passage.with_titles

    def keep(new: Mapping[bytes, Array]) -> None:
        vectors.update(new)
        if source.is_shareable:
            store.add(new)

    vectors = store.load(texts)
    for each in earlier:
        known = zip(each.hashes, each.matrix, strict=True)
        keep({key: vector for key, vector in known if key in texts and key not in vectors})
    missing = [key for key in texts if key not in vectors]
    for start in range(0, len(missing), _BATCH_SIZE):
        batch = missing[start : start + _BATCH_SIZE]
        keep(dict(zip(batch, _unit_vectors(embedder, [texts[key] for key in batch]), strict=True)))

    numpy = import_extra("numpy", "vectors")
    matrix = numpy.array([vectors[key] for key in hashes.values()], numpy.float32).reshape(-1, len(embedder.probe))
    return _Embedded(source.selection, list(hashes), list(hashes.values()), matrix)


def _unit_vectors(embedder: Embedder, texts: list[str]) -> Array:
    vectors = embedder.embed(texts)
    if vectors.shape[1] != len(embedder.probe):
        raise ConfigError("embed must return vectors of one length.")
    lengths = (vectors**2).sum(axis=1, keepdims=True) ** 0.5
    lengths[lengths == 0] = 1
    return vectors / lengths
