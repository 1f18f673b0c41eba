"""One ranked search, across spaces."""

import contextlib
import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from echo_storage.progress import Advance
from echo_storage.spaces.passages.database import Unusable
from echo_storage.spaces.passages.hits import Hits, SearchHit
from echo_storage.spaces.passages.meaning import embedded, similarities
from echo_storage.spaces.passages.scope import Scope
from echo_storage.spaces.passages.updating import Passages, Source, update_index
from echo_storage.text.embedder import Embedder
from echo_storage.text.keywords import Scores, keyword_scores, leaders

# A passage that answers a question seldom has over half of the keyword score, whereas similarities use their range.
_MEANING_SHARE = 1 / 3

_Result = TypeVar("_Result")


class _Candidate(NamedTuple):
    score: float
    path: str
    passage_id: int
    source: Source

    def order(self) -> tuple[float, str, int]:
        return -self.score, self.path, self.passage_id

    def hit(self) -> SearchHit:
        passage = self.source.store.passage(self.passage_id)
        return SearchHit(self.path, passage.section, passage.first_line, passage.last_line, passage.text, self.score)


def search(scopes: Sequence[Scope], query: str, embedder: Embedder, limit: int) -> Hits:
    return _with_passages(scopes, lambda spaces: _best(spaces, query, embedder, limit))


def index_ahead(scope: Scope, embedder: Embedder, advance: Advance) -> None:
    try:
        update_index(scope, advance)
    except Unusable as error:
        if not error.was_damaged:
            return
        with contextlib.suppress(Unusable):
            update_index(scope, advance)
    if embedder.is_available:
        _with_passages([scope], lambda spaces: [embedded(passages, embedder) for passages in spaces])


def _with_passages(scopes: Sequence[Scope], work: Callable[[list[Passages]], _Result]) -> _Result:
    """Start again whenever an index fails: a damaged one is made anew, once, and any other is done without."""
    rebuilt = set()
    given_up = set()
    while True:
        try:
            with contextlib.ExitStack() as stack:
                return work([Passages(each, stack, use_index=each.space.address not in given_up) for each in scopes])
        except Unusable as error:
            if error.was_damaged and error.address not in rebuilt:
                rebuilt.add(error.address)
            else:
                given_up.add(error.address)


def _best(spaces: list[Passages], query: str, embedder: Embedder, limit: int) -> Hits:
    sources = [source for passages in spaces for source in passages.sources]
    # Meaning can lift any passage, so then all need their keyword scores.
    leading = None if embedder.is_available else limit
    scores = keyword_scores(query, [source.corpus() for source in sources], limit=leading)
    if embedder.is_available and query.strip():
        scores = list(map(_fused, scores, similarities(spaces, embedder, query)))
    candidates = (
        _Candidate(score, source.path_of(passage_id), passage_id, source)
        for source, found in zip(sources, scores, strict=True)
        for passage_id, score in leaders(found, limit).items()
    )
    hits = Hits(each.hit() for each in heapq.nsmallest(limit, candidates, key=_Candidate.order))
    hits.skipped = dict(sorted(each for passages in spaces for each in passages.skipped.items()))
    return hits


def _fused(by_keywords: Scores, by_meaning: Scores) -> Scores:
    """Scores are mixed, and not ranks: a match of rare words then counts for much, and one of common words little."""
    fused = {each: _MEANING_SHARE * similarity for each, similarity in by_meaning.items() if similarity > 0}
    for each, score in by_keywords.items():
        fused[each] = fused.get(each, 0.0) + (1 - _MEANING_SHARE) * score
    return fused
