"""Ranking texts by their keywords, with BM25.

FTS5 keeps the postings, but the scores are worked out here. Its own go by all that one table holds, whereas these go by
exactly the texts that are searched, however they are spread over tables.
"""

import collections
import functools
import heapq
import json
import math
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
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
Postings = Mapping[int, int]  # How often a term is in each text that has it.
_Lengths = Callable[[Iterable[int]], Iterable[int]]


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
        return collections.Counter(json.loads(ids))


def keyword_scores(query: str, corpora: Sequence[Corpus]) -> list[Scores]:
    """For each corpus, the texts that share a term with the query. A score is a share of the most that one could be.

    Where texts are parts of files, half of it is the whole file's: a passage seldom repeats what its file is about.
    """
    text_count = sum(corpus.text_count for corpus in corpora)
    if not text_count:
        return [{} for _ in corpora]
    length = sum(corpus.total_length for corpus in corpora)
    terms = _look_up(query, corpora)
    of_texts = _bm25(terms, [_text_lengths] * len(corpora), text_count, length)
    file_count = sum(len(corpus.file_lengths) for corpus in corpora)
    if not file_count:
        return of_texts

    terms_by_file = [list(map(_by_file, term)) for term in terms]
    lengths = [functools.partial(map, corpus.file_lengths.__getitem__) for corpus in corpora]
    of_files = _bm25(terms_by_file, lengths, file_count, length)
    return [
        {each: (score + files[each >> FILE_SHIFT]) / 2 for each, score in texts.items()}
        for texts, files in zip(of_texts, of_files, strict=True)
    ]


def leaders(scores: Scores, limit: int) -> Scores:
    """The `limit` best, and all that tie with the last of them."""
    if len(scores) <= limit:
        return scores
    least = heapq.nlargest(limit, scores.values())[-1]
    return {each: score for each, score in scores.items() if score >= least}


def _look_up(query: str, corpora: Sequence[Corpus]) -> list[list[Postings]]:
    """For each term, its postings in each corpus."""
    postings = {term: [corpus.postings(term) for corpus in corpora] for term in query_terms(query)}
    found = [term for term in postings if any(postings[term])]
    if found or is_question(query):  # A name that is nowhere is not to find whatever shares a character with it.
        for character in left_over(postings, found):
            postings[character] = [corpus.postings(character) for corpus in corpora]
    return list(postings.values())


def _bm25(terms: list[list[Postings]], lengths: Sequence[_Lengths], count: int, total: int) -> list[Scores]:
    base = _SATURATION * (1 - _LENGTH_WEIGHT)
    slope = _SATURATION * _LENGTH_WEIGHT * count / total
    rarities = [_rarity(sum(map(len, term)), count) for term in terms]
    most = sum(rarities)
    scores: list[Scores] = [{} for _ in lengths]
    for rarity, term in zip(rarities, terms, strict=True):
        weight = rarity / most
        for found, postings, lengths_of in zip(scores, term, lengths, strict=True):
            # Most of a search's time is spent in this loop, so it calls no function of ours.
            for (each, times), length in zip(postings.items(), lengths_of(postings), strict=True):
                found[each] = found.get(each, 0.0) + weight * times / (times + base + slope * length)
    return scores


def _text_lengths(ids: Iterable[int]) -> list[int]:
    return [each & _MAX_LENGTH for each in ids]


def _by_file(postings: Postings) -> Postings:
    totals: dict[int, int] = {}
    for each, times in postings.items():
        file = each >> FILE_SHIFT
        totals[file] = totals.get(file, 0) + times
    return totals


def _rarity(holders: int, count: int) -> float:
    """The inverse document frequency, in the form that stays positive in a small corpus."""
    return math.log(1 + (count - holders + 0.5) / (holders + 0.5))
