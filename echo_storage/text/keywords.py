"""Ranking texts by their keywords, with BM25.

FTS5 keeps the postings, but the scores are worked out here. Its own go by all that one table holds, whereas these go by
exactly the texts that are searched, however they are spread over tables.
"""

import bisect
import collections
import functools
import heapq
import json
import math
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from echo_storage.text.terms import TOKENIZER, is_question, last_spelling, left_over, query_terms, searchable

# A text's id is its file's id, its own number and its length, so that scoring needs little but the postings.
_LENGTH_BITS = 10
FILE_SHIFT = 24 + _LENGTH_BITS
_MAX_LENGTH = (1 << _LENGTH_BITS) - 1
_BYTES_A_UNIT = 8
# BM25's k1 and b, at their usual values.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75

Scores = dict[int, float]  # By a text's id.
_Lengths = Callable[[Iterable[int]], Iterable[int]]


class Postings:
    """Where a term is: the id of a text for each time that it occurs there, sorted."""

    def __init__(self, ids: list[int]) -> None:
        self.ids = ids
        self.by_file: dict[int, int] = {}
        start = 0
        while start < len(ids):  # A file's ids lie together, so they are counted without a look at each.
            file = ids[start] >> FILE_SHIFT
            end = bisect.bisect_left(ids, (file + 1) << FILE_SHIFT, start)
            self.by_file[file] = end - start
            start = end

    def by_text(self) -> Mapping[int, int]:
        return collections.Counter(self.ids)

    def in_files(self, files: Collection[int]) -> "Postings":
        kept = [file for file in self.by_file if file in files]
        if len(kept) == len(self.by_file):
            return self
        ids = []
        for file in kept:
            start = bisect.bisect_left(self.ids, file << FILE_SHIFT)
            ids += self.ids[start : start + self.by_file[file]]
        return Postings(ids)


class Corpus(NamedTuple):
    """Texts to rank. `file_lengths` goes by the files' ids, and is empty if the texts stand alone."""

    text_count: int
    total_length: int
    file_lengths: Mapping[int, int]
    postings: Callable[[str], Postings]


def text_id(number: int, text: str) -> int:
    length = len(text.encode(errors="replace")) // _BYTES_A_UNIT + 1
    return number << _LENGTH_BITS | min(length, _MAX_LENGTH)


def total_length(ids: Iterable[int]) -> int:
    return sum(_text_lengths(ids))


class KeywordTable:
    """Which texts hold which terms. It does not keep the texts."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def create(self) -> None:
        options = f"content='', columnsize=0, tokenize=\"{TOKENIZER}\""
        self._connection.execute(f"CREATE VIRTUAL TABLE keywords USING fts5(text, {options})")
        self._connection.execute("CREATE VIRTUAL TABLE occurrences USING fts5vocab(keywords, instance)")

    def add(self, texts: Mapping[int, str]) -> None:
        rows = ((each, searchable(text)) for each, text in texts.items())
        self._connection.executemany("INSERT INTO keywords (rowid, text) VALUES (?, ?)", rows)

    def remove(self, texts: Mapping[int, str]) -> None:
        """The texts must be as they were added."""
        rows = ((each, searchable(text)) for each, text in texts.items())
        self._connection.executemany("INSERT INTO keywords (keywords, rowid, text) VALUES ('delete', ?, ?)", rows)

    def postings(self, term: str) -> Postings:
        # One array crosses into Python several times as fast as its rows would.
        select = "SELECT json_group_array(doc) FROM occurrences WHERE term >= ? AND term <= ?"
        [(ids,)] = self._connection.execute(select, (term, last_spelling(term)))
        return Postings(sorted(json.loads(ids)))


class _Bm25:
    """The formula for one query, over `count` texts or files. `holders` says how many of them have each term."""

    def __init__(self, holders: list[int], count: int, total_length: int) -> None:
        rarities = [_rarity(each, count) for each in holders]
        most = sum(rarities)
        self.weights = [rarity / most for rarity in rarities]  # What a term adds to a score is less than its weight.
        self._slope = _SATURATION * _LENGTH_WEIGHT * count / total_length

    def scores(self, terms: Iterable[Mapping[int, int]], lengths_of: _Lengths) -> Scores:
        """`terms` says how often each is in each text or file."""
        base = _SATURATION * (1 - _LENGTH_WEIGHT)
        slope = self._slope
        found: Scores = {}
        for weight, counts in zip(self.weights, terms, strict=True):
            # This runs for each file that has a term, so it calls no function of ours.
            for (each, times), length in zip(counts.items(), lengths_of(counts), strict=True):
                found[each] = found.get(each, 0.0) + weight * times / (times + base + slope * length)
        return found


def keyword_scores(query: str, corpora: Sequence[Corpus], *, limit: int | None = None) -> list[Scores]:
    """For each corpus, the texts that share a term with the query. A score is a share of the most that one could be.

    Where texts are parts of files, half of it is the whole file's: a passage seldom repeats what its file is about.
    With a `limit`, texts that are not among the `leaders` of their corpus may be left out.
    """
    text_count = sum(corpus.text_count for corpus in corpora)
    if not text_count:
        return [{} for _ in corpora]
    length = sum(corpus.total_length for corpus in corpora)
    terms = _look_up(query, corpora)
    by_corpus = [[term[number] for term in terms] for number in range(len(corpora))]
    for_texts = _Bm25([sum(len(set(each.ids)) for each in term) for term in terms], text_count, length)
    file_count = sum(len(corpus.file_lengths) for corpus in corpora)
    if not file_count:
        return [for_texts.scores(map(Postings.by_text, postings), _text_lengths) for postings in by_corpus]

    for_files = _Bm25([sum(len(each.by_file) for each in term) for term in terms], file_count, length)
    scores = []
    for corpus, postings in zip(corpora, by_corpus, strict=True):
        lengths = functools.partial(map, corpus.file_lengths.__getitem__)
        of_files = for_files.scores((each.by_file for each in postings), lengths)
        scores.append(_passage_scores(postings, for_texts, of_files, limit))
    return scores


def leaders(scores: Scores, limit: int) -> Scores:
    """The `limit` best, and all that tie with the last of them."""
    if len(scores) <= limit:
        return scores
    least = heapq.nlargest(limit, scores.values())[-1]
    return {each: score for each, score in scores.items() if score >= least}


def _look_up(query: str, corpora: Sequence[Corpus]) -> list[list[Postings]]:
    """For each term, its postings in each corpus."""
    postings = {term: [corpus.postings(term) for corpus in corpora] for term in query_terms(query)}
    found = [term for term in postings if any(each.ids for each in postings[term])]
    if found or is_question(query):  # A name that is nowhere is not to find whatever shares a character with it.
        for character in left_over(postings, found):
            postings[character] = [corpus.postings(character) for corpus in corpora]
    return list(postings.values())


def _passage_scores(postings: list[Postings], formula: _Bm25, of_files: Scores, limit: int | None) -> Scores:
    def in_files(files: Collection[int]) -> Scores:
        of_texts = formula.scores((each.in_files(files).by_text() for each in postings), _text_lengths)
        return {each: (score + of_files[each >> FILE_SHIFT]) / 2 for each, score in of_texts.items()}

    if limit is None or len(of_files) <= limit:
        return in_files(of_files)
    # The best files set a bar. Most others could not reach it even if one passage had the full weight of their terms.
    bar = heapq.nlargest(limit, in_files(leaders(of_files, limit)).values())[-1]
    ceilings = dict(of_files)
    for weight, each in zip(formula.weights, postings, strict=True):
        for file in each.by_file:
            ceilings[file] += weight
    return in_files({file for file, ceiling in ceilings.items() if ceiling / 2 >= bar})


def _text_lengths(ids: Iterable[int]) -> list[int]:
    return [each & _MAX_LENGTH for each in ids]


def _rarity(holders: int, count: int) -> float:
    """The inverse document frequency, in the form that stays positive in a small corpus."""
    return math.log(1 + (count - holders + 0.5) / (holders + 0.5))
