import random
import sqlite3
from contextlib import closing

import pytest

from echo_storage.text.keywords import FILE_SHIFT, Corpus, KeywordTable, keyword_scores, leaders, text_id, total_length

WORDS = ["leave", "annual", "policy", "sick", "days", "年假", "filler"]


@pytest.mark.parametrize("seed", range(5))
def test_a_limit_leaves_out_texts_but_never_a_leader(seed):
    choose = random.Random(seed)
    texts = {}
    file_lengths = {}
    for file in range(1, 150):
        passages = [
            " ".join(choose.choices(WORDS, [1, 2, 4, 8, 16, 4, 200], k=choose.randint(1, 30)))
            for _ in range(choose.choice([1, 2, 20]))
        ]
        ids = [file << FILE_SHIFT | text_id(number, text) for number, text in enumerate(passages)]
        texts.update(zip(ids, passages, strict=True))
        file_lengths[file] = total_length(ids)
    with closing(sqlite3.connect(":memory:")) as connection:
        table = KeywordTable(connection)
        table.create()
        table.add(texts)
        corpus = Corpus(len(texts), total_length(texts), file_lengths, table.postings)
        left_out = 0
        for limit in (1, 3, 10, 1000):
            query = " ".join(choose.sample(WORDS, choose.randint(1, 4)))
            [every] = keyword_scores(query, [corpus])
            [some] = keyword_scores(query, [corpus], limit=limit)
            assert leaders(some, limit) == leaders(every, limit)
            left_out += len(every) - len(some)
    assert left_out
