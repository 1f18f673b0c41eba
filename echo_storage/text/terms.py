"""The terms that a text is found by: the stems of its words, and pairs of characters where it has no spaces."""

import contextlib
import operator
import re
import sqlite3
import unicodedata
from collections.abc import Collection

from echo_storage.text.clipping import well_formed

# Marks are a part of a word, as in Hindi. Accents are dropped, and English words lose their endings.
TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co Mn Mc'"

# Thai and Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = re.compile(
    "[\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005-\u3007\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
    "\uf900-\ufaff\U00020000-\U000323af]+"
)
# Soft hyphens, joiners and variation selectors, which a reader does not see.
_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufe00-\ufe0f\ufeff]")
_FUNCTION_WORDS = re.compile(
    r"(?<![^\W_])(?:a|an|and|are|as|at|be|by|can|did|do|does|for|from|had|has|have|how|i|if|in|is|it|me|my|of|on|or"
    r"|our|s|that|the|this|to|was|we|were|what|when|where|which|who|why|with|you|your)(?![^\W_])",
    re.IGNORECASE,
)
# These are in a question and not in its answer. Being rare in documents, they would count for much.
_QUESTION_WORDS = re.compile(
    "[为為]?什[么麼](?:时候|時候)?|怎[么麼]?[样樣]|怎[么麼]|如何|哪[里裡些个個]|多少|请问|請問"
)
_PARTICLES = frozenset("的了是在有和吗嗎呢")


def searchable(text: str) -> str:
    """A text as the tokenizer is to see it. Each character of an unspaced script starts exactly one term."""
    if text.isascii():
        return text
    return _UNSPACED.sub(lambda run: f" {_pairs(run[0])} {run[0][-1]} ", _folded(text))


def query_terms(query: str) -> list[str]:
    """The distinct terms of any text, sorted. Words such as "the" count only if there is nothing else."""
    content = _QUESTION_WORDS.sub(" ", _FUNCTION_WORDS.sub(_unless_abbreviation, query))
    return _terms(content) or _terms(query)


def is_question(query: str) -> bool:
    return bool(_QUESTION_WORDS.search(query))


def left_over(terms: Collection[str], found: Collection[str]) -> list[str]:
    """The characters that are in no pair that was `found`. Such a one may be a word by itself."""
    characters = set(_unspaced_in(terms)).difference(terms, _unspaced_in(found), _PARTICLES)
    return sorted(characters)


def last_spelling(term: str) -> str:
    """The end of the range of stored terms that a query's term stands for: a lone character is in many pairs."""
    return term + "\U0010ffff" if len(term) == 1 and _UNSPACED.match(term) else term


def _terms(query: str) -> list[str]:
    spaced = _UNSPACED.sub(lambda run: f" {_pairs(run[0]) or run[0]} ", _folded(query))
    # SQLite offers its stemmer only through a table.
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f'CREATE VIRTUAL TABLE query USING fts5(text, tokenize="{TOKENIZER}")')
        connection.execute("CREATE VIRTUAL TABLE terms USING fts5vocab(query, row)")
        connection.execute("INSERT INTO query VALUES (?)", (spaced,))
        connection.text_factory = lambda term: term.decode(errors="ignore")  # It cuts a huge word at any byte.
        return [term for (term,) in connection.execute("SELECT term FROM terms")]


def _unspaced_in(terms: Collection[str]) -> str:
    return "".join(_UNSPACED.findall(" ".join(terms)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", well_formed(text))).casefold()


def _pairs(run: str) -> str:
    return " ".join(map(operator.add, run, run[1:]))


def _unless_abbreviation(word: re.Match[str]) -> str:
    """Keep `IT` and `WHO`."""
    return word[0] if len(word[0]) > 1 and word[0].isupper() else " "
