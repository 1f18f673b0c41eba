"""Searching memories and documents by keywords, where there is no embedder. The index is only in memory."""

import sqlite3
import threading
import weakref
from collections.abc import Mapping

from echo_storage.state.lru import LruCache
from echo_storage.state.vectors import Neighbour, TextsByHash
from echo_storage.text.keywords import Corpus, KeywordTable, Postings, keyword_scores, leaders, text_id, total_length


class _Index:
    def __init__(self, texts: TextsByHash) -> None:
        self.texts = texts
        self.hashes = {text_id(number, text): key for number, (key, text) in enumerate(texts.items())}
        connection = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, connection.close)
        self._lock = threading.Lock()
        self._length = total_length(self.hashes)
        self._table = KeywordTable(connection)
        with connection:
            self._table.create()
            self._table.add({each: texts[key] for each, key in self.hashes.items()})

    def corpus(self) -> Corpus:
        return Corpus(len(self.hashes), self._length, {}, self._postings)

    def _postings(self, term: str) -> Postings:
        with self._lock:
            return self._table.postings(term)


_indexes = LruCache[_Index]()


def best_by_keywords(query: str, collections: Mapping[str, TextsByHash], limit: int) -> list[list[Neighbour]]:
    """The best texts of each collection, with scores that compare across them all.

    A collection is given under its address, and is indexed again only when its texts are another object.
    """
    indexes = [_index_of(address, texts) for address, texts in collections.items()]
    found = []
    for index, scores in zip(indexes, keyword_scores(query, [index.corpus() for index in indexes]), strict=True):
        best = sorted(leaders(scores, limit), key=lambda each: (-scores[each], each))[:limit]
        found.append([Neighbour(index.hashes[each], scores[each]) for each in best])
    return found


def _index_of(address: str, texts: TextsByHash) -> _Index:
    index = _indexes.get(address)
    if index is None or index.texts is not texts:
        index = _Index(texts)
        _indexes.put(address, index)
    return index
