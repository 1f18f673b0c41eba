"""Building a 50 MB report from 3,000-character chunks."""

import itertools
import statistics

from benchmarks.harness import MB, Row, durable_writer, memory_of, timed
from echo_storage import ArtifactStore, Layout


def run(scratch, tree):
    artifacts, bare = ArtifactStore(Layout(scratch / "home", None)), durable_writer(scratch / "bare")
    draft, text, names = artifacts.create("chat", "report.json"), '"' + "x" * 2997 + '",', map(str, itertools.count())
    artifacts.append("chat", draft.id, "[")
    # A bare write follows each append, so that the disk's moods cancel out.
    pairs = [
        (timed(lambda: artifacts.append("chat", draft.id, text)), timed(lambda: bare(next(names), b"x" * 3000)))
        for _ in range(50 * MB // 3000 - 1)
    ]
    artifacts.append("chat", draft.id, "0]")

    def medians(some):
        return tuple(statistics.median(times) for times in zip(*some, strict=True))

    (first, bare_first), (last, bare_last) = medians(pairs[:1000]), medians(pairs[-1000:])
    yield Row(
        "the last thousand appends to a 50 MB report", "the first thousand", last * bare_first / bare_last, first, 1.2
    )
    yield Row("one append", "bare durable write", *medians(pairs), 1.5)
    added, _ = memory_of(
        f"store = ArtifactStore(Layout({str(scratch / 'home')!r}, None))", f"store.finalize('chat', {draft.id!r})"
    )
    yield Row("memory added by finalizing it, as JSON", "", added, None, 64 * MB, "B")
