"""Sweeping and streaming long outputs."""

import os

from benchmarks.harness import MB, Row, memory_of, race
from echo_storage import Layout, SpillStore


def run(scratch, tree):
    layout = Layout(scratch / "home", None, overrides={"storage": {"fsync": False}})
    spill = SpillStore(layout)
    for index in range(20_000):
        spill.save(f"chat-{index % 200}", "exec", "output")
    os.sync()

    def bare():
        return sum(entry.stat().st_size for folder in os.scandir(layout.spill_dir) for entry in os.scandir(folder))

    assert spill.sweep().kept_bytes == bare()
    yield Row("sweep of 20,000 spill files, nothing due", "bare scandir and stat", *race(spill.sweep, bare, 15), 2)

    work = (
        "ref = spill.save('chat', 'exec', ('x' * 1023 + '\\n' for _ in range(102_400))).ref\n"
        "assert spill.read('chat', ref, 100_000_000).text and not spill.search('chat', ref, 'needle').truncated"
    )
    added, _ = memory_of(f"spill = SpillStore(Layout({str(layout.home)!r}, None))", work)
    yield Row("memory added by spilling, paging and searching 100 MB", "", added, None, 64 * MB, "B")
