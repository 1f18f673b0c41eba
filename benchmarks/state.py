"""Memories, the knowledge base and the database, beside the libraries under them."""

import json
import sqlite3
import time
from contextlib import closing

import numpy
from usearch.index import Index

from benchmarks.harness import Row, race
from echo_storage import Database, KnowledgeBase, Layout, MemoryStore


def run(scratch, tree):
    layout = Layout(scratch / "home", scratch / "project").ensure()
    yield memory(layout)
    yield from memory_writes(layout, scratch)
    yield search(layout)
    yield messages(layout)


def memory(layout):
    file = layout.long_term_memory_file
    file.write_text(json.dumps({"version": 1, "items": {str(n): "x" * 1040 for n in range(100_000)}}))
    times = race(lambda: MemoryStore(layout).get("7"), lambda: json.loads(file.read_bytes()))
    return Row("one key of an unchanged 100 MB memory file", "parsing it", *times, 0.02)


def memory_writes(layout, scratch):
    """The peer only encodes and writes: it neither reads the old file nor syncs the new one."""
    for label, value in (
        ("1 KB of text", "x" * 1040),
        ("a small object", {"note": "喜欢简短的回答", "tags": ["a", 1]}),
    ):
        record = {"version": 1, "items": {str(n): value for n in range(100_000)}}
        layout.long_term_memory_file.write_text(json.dumps(record))
        keys = iter(key for n in range(100) for key in (str(n * 997), f"new {n}"))
        times = race(
            lambda keys=keys, value=value: MemoryStore(layout).set(next(keys), [value]),
            lambda record=record: (scratch / "bare.json").write_text(json.dumps(record)),
        )
        yield Row(f"a set among 100,000 memories, each {label}", "writing that JSON bare", *times, 1.5)


def search(layout):
    """384 dimensions, as small models have, and near a space of few, as real vectors are."""
    random = numpy.random.default_rng(0)
    vectors = (random.normal(size=(101_000, 24)) @ random.normal(size=(24, 384))).astype("f")
    for number in range(100):
        text = "".join(f"# {n}\nA passage.\n" for n in range(number * 1000, number * 1000 + 1000))
        (layout.documents_dir / f"{number}.md").write_text(text)

    def embed(texts):
        return vectors[[int(text.split()[1]) if text[0] == "#" else 0 for text in texts]]

    base, bare = KnowledgeBase(layout, embed=embed), Index(ndim=384, metric="cos", dtype="f32")
    base.refresh()
    bare.add(numpy.arange(100_000), vectors[:100_000])
    time.sleep(0.1)
    assert base.search("# 123")[0].text.startswith("# 123\n")
    ours, theirs = (iter(f"# {n}" for n in range(100_000, 101_000)) for _ in range(2))
    times = race(lambda: base.search(next(ours)), lambda: bare.search(embed([next(theirs)])[0], 5), 999)
    return Row("search of 100,000 passages", "bare usearch", *times, 2)


def messages(layout):
    rows = [("user", f"第 {n} 条消息 " * 10) for n in range(10_000)]
    with Database(layout) as database:
        database.save_session("chat")
        with closing(sqlite3.connect(layout.database_file)) as bare:
            bare.execute("PRAGMA foreign_keys=ON")

            def insert():
                with bare:
                    bare.executemany("INSERT INTO messages VALUES (NULL, 'chat', ?, ?, NULL, 0)", rows)

            times = race(lambda: database.add_messages("chat", rows), insert)
    return Row("10,000 messages in one transaction", "bare sqlite3", *times, 2)
