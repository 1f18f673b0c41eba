"""A knowledge base that grows one document at a time."""

import collections
import random
import shutil
import struct
import zlib

import pytest

from echo_storage import KnowledgeBase, Layout, NewerFormatError
from echo_storage.volume import LocalVolume
from tests.support import in_threads


@pytest.fixture
def layout(on_disk):
    return on_disk(storage={"fsync": False})


class Embedder:
    """Gives each text a vector of its own, and notes the passages that it was asked for."""

    def __init__(self, model=""):
        self.model = model
        self.passages = []

    def __call__(self, texts):
        self.passages += [text for text in texts if text.startswith("text")]
        return [list(random.Random(self.model + text).randbytes(32)) for text in texts]


def fill(layout, embed, numbers):
    for number in numbers:
        KnowledgeBase(layout, embed=embed).add(f"{number}.md", f"text {number}")


def batch_files(layout):
    return sorted(layout.index_dir.glob("global.pending/*"))


def copy_of(layout):
    """A home that this process remembers nothing of."""
    return Layout(shutil.copytree(layout.home, layout.home.with_name("copy")), None)


def assert_all_are_found(layout, embed, numbers):
    found = KnowledgeBase(layout, embed=embed).search("query", limit=1000)
    assert sorted(passage.text for passage in found) == sorted(f"text {number}" for number in numbers)
    last = numbers[-1]
    [best] = KnowledgeBase(layout, embed=Embedder(embed.model)).search(f"text {last}", limit=1)
    assert (best.source, best.score) == (f"{last}.md", pytest.approx(1, abs=1e-4))


@pytest.fixture
def work(monkeypatch):
    """Counts the files that are looked at, and the bytes that are read and written."""
    counts = collections.Counter()

    def count(method, unit, amount):
        original = getattr(LocalVolume, method)

        def counting(*args, **kwargs):
            result = original(*args, **kwargs)
            counts[unit] += amount(result)
            return result

        monkeypatch.setattr(LocalVolume, method, counting)

    for method in ("stamp", "stat", "open"):
        count(method, "looks", lambda result: 1)
    count("list", "looks", len)
    count("read", "bytes read", len)
    count("put", "bytes written", lambda entry: entry.size)
    return counts


@pytest.mark.parametrize("embed", [Embedder(), None], ids=["embedded", "not embedded"])
def test_four_times_the_documents_are_about_four_times_the_work(layout, work, embed):
    fill(layout, embed, range(30))
    for_a_quarter = work.copy()
    fill(layout, embed, range(30, 120))
    assert for_a_quarter["looks"] and for_a_quarter["bytes written"]
    for unit, amount in work.items():
        assert amount <= 6 * for_a_quarter[unit], unit


def test_removing_a_document_reads_no_other_and_the_last_takes_the_vectors_along(layout, work):
    fill(layout, Embedder(), range(20))
    base = KnowledgeBase(layout, embed=Embedder())
    work.clear()
    base.remove("0.md")
    assert work["looks"] < 5 and work["bytes read"] == work["bytes written"] == 0
    assert batch_files(layout)
    for number in range(1, 20):
        base.remove(f"{number}.md")
    assert not [path for path in layout.knowledge_dir.rglob("*") if path.is_file()]


def test_a_text_is_embedded_once_whichever_process_adds_or_searches(layout):
    embed = Embedder()
    fill(layout, embed, range(20))
    assert batch_files(layout)
    copy = copy_of(layout)
    KnowledgeBase(copy, embed=embed).add("19.md", "text 19", replace=True)
    assert_all_are_found(copy, embed, range(20))
    assert embed.passages == [f"text {number}" for number in range(20)]
    assert not batch_files(copy)


def test_a_search_follows_adds_and_removals_between_merges(layout):
    embed = Embedder()
    fill(layout, embed, range(12))
    assert_all_are_found(layout, embed, range(12))
    fill(layout, embed, [12, 13])
    KnowledgeBase(layout).remove("0.md")
    (layout.documents_dir / "13.md").unlink()
    assert_all_are_found(layout, embed, range(1, 13))
    fill(layout, embed, [0, 14])
    (layout.documents_dir / "14.md").unlink()
    assert_all_are_found(layout, embed, range(13))
    assert len(list(layout.chunks_dir.glob("global/*"))) == 13


def test_threads_add_and_search_at_once(layout):
    def add_and_search(thread):
        for number in range(thread * 5, thread * 5 + 5):
            fill(layout, Embedder(), [number])
            [best] = KnowledgeBase(layout, embed=Embedder()).search(f"text {number}", limit=1)
            assert best.source == f"{number}.md"

    in_threads(add_and_search, 4)
    assert_all_are_found(layout, Embedder(), range(20))


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:-64] + bytes(64)])
def test_a_damaged_batch_is_embedded_again(layout, spoil):
    fill(layout, Embedder(), range(20))
    spoiled = batch_files(layout)
    for path in spoiled:
        path.write_bytes(spoil(path.read_bytes()))
    embed = Embedder()
    assert_all_are_found(layout, embed, range(20))
    assert len(embed.passages) == len(spoiled) > 0


def test_another_embedders_batches_are_not_used(layout):
    fill(layout, Embedder(), range(20))
    assert batch_files(layout)
    assert_all_are_found(layout, Embedder("another"), range(20))


def test_a_batch_of_a_later_release_is_refused_untouched(layout):
    fill(layout, Embedder(), range(20))
    path = batch_files(layout)[0]
    rest = path.read_bytes()[18:]
    newer = struct.pack("<8sHII", b"ECHOADDS", 2, 32, zlib.crc32(rest, 2 + 32)) + rest
    path.write_bytes(newer)
    with pytest.raises(NewerFormatError):
        KnowledgeBase(layout, embed=Embedder()).search("query")
    assert path.read_bytes() == newer
