"""An index changes nothing but the time that a search takes."""

import contextlib
import os
import random
import shutil
import sqlite3
import time

import pytest

from echo_storage import AgentSpace, Layout, SpaceRouter
from echo_storage.spaces.passages import database, updating
from tests.support import HAS_MODES, in_threads, mounted, plant, router

WORDS = ["leave", "travel", "budget", "年假", "报销", "发票"]


def settle():
    """Wait until the files are old enough to be indexed."""
    time.sleep(0.03)


def index_files(layout):
    return sorted(layout.data_dir.rglob("passages-*.sqlite"))


def indexed_bytes(layout):
    return b"".join(path.read_bytes() for path in layout.data_dir.rglob("passages-*"))


def without_index(files, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(updating, "_needs_index", lambda scope: False)
        return files.search(*arguments, **options)


@pytest.fixture
def reads(monkeypatch):
    keys = []
    cut_file = updating.cut_file
    monkeypatch.setattr(updating, "cut_file", lambda space, key: keys.append(key) or cut_file(space, key))
    return keys


def test_only_what_has_changed_is_read_again(files, reads):
    files.write("a.txt", "leave")
    files.write("b.txt", "travel")
    settle()
    files.search("leave")
    files.write("b.txt", "budget")
    settle()
    assert [hit.text for hit in files.search("travel budget")] == ["budget"]
    assert len(files.search("leave", "a.txt")) == len(files.search("leave", glob="*.txt")) == 1
    assert sorted(reads) == ["a.txt", "b.txt", "b.txt"]
    assert b"budget" in indexed_bytes(files.layout)


@pytest.mark.parametrize("watched", [False, True])
def test_random_changes_give_the_same_with_an_index_as_without(on_disk, project, watched):
    chance = random.Random(watched)
    layout = on_disk(storage={"fsync": False})
    files = mounted(layout, project)
    plant(project, {"a/0.md": "leave", "b/0.md": "年假"})

    def write():
        name = f"{chance.choice('ab')}/{chance.randrange(3)}.md"
        files.write(name, "\n# ".join(chance.choices(WORDS, k=4)))

    def edit_keeping_size_and_time():
        for path in sorted(project.rglob("*.md"))[:2]:
            before = path.stat()
            path.write_bytes(path.read_bytes().replace(b"travel", b"budget").replace("年假".encode(), b"travel"))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def swap_folders():
        for old, new in ("ac", "ba", "cb"):
            (project / old).rename(project / new)

    def delete():
        (project / f"{chance.choice('ab')}/{chance.randrange(3)}.md").unlink(missing_ok=True)

    def ignore():
        (project / ".gitignore").write_text(chance.choice(["", "1.md", "b/"]))

    with layout.watching() if watched else contextlib.nullcontext():
        for change in chance.sample([write, write, edit_keeping_size_and_time, swap_folders, delete, ignore] * 3, 18):
            change()
            if chance.random() < 0.7:
                settle()
            for path in ("/", "a"):
                hits = files.search(" ".join(WORDS), path, limit=100)
                assert hits == without_index(files, " ".join(WORDS), path, limit=100)
                assert hits[:2] == files.search(" ".join(WORDS), path, limit=2)
                assert {hit.path for hit in hits} == {each.path for each in files.grep("|".join(WORDS), path).matches}


def test_a_missing_damaged_or_locked_index_costs_only_time(on_disk, project, monkeypatch, reads):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0.01)
    layout = on_disk(storage={"fsync": False})
    plant(project, {f"{number}.txt": f"leave of {number} days" for number in range(5)})
    files = mounted(layout, project)
    settle()
    expected = files.search("leave 3")
    [index] = index_files(layout)
    whole = index.read_bytes()
    if HAS_MODES:
        assert index.stat().st_mode & 0o077 == 0

    damaged = [b"", b"rubbish" * 999, whole[:5000], whole.replace(b"of 3 days", b"of 8 days")]
    damaged += [whole[:start] + bytes(4096) + whole[start + 4096 :] for start in range(0, len(whole), 4096)]
    for data in damaged:
        index.write_bytes(data)
        assert files.search("leave 3") == expected
    shutil.rmtree(index.parent)
    assert files.search("leave 3") == expected
    reads.clear()
    assert files.search("leave 3") == expected and not reads

    for lock in ("IMMEDIATE", "EXCLUSIVE"):
        with contextlib.closing(sqlite3.connect(index)) as other:
            other.execute(f"BEGIN {lock}")
            files.write("3.txt", f"leave {lock}")
            settle()
            hits = files.search(f"leave {lock}")
        assert hits == without_index(files, f"leave {lock}") and hits[0].text == f"leave {lock}"


@pytest.mark.parametrize("cap", [0.01, 0.1])
def test_what_does_not_fit_the_cap_is_still_found(on_disk, project, cap):
    layout = on_disk(spaces={"index_max_mb": cap})
    plant(project, {"a.txt": "some words\n" * 20_000 + "leave"})
    settle()
    assert len(mounted(layout, project).search("leave")) == 1
    assert len(indexed_bytes(layout)) <= cap * 2**20


def test_after_indexing_ahead_a_search_reads_no_file(on_disk, reads):
    files = router(on_disk())
    files.write("a.txt", "leave")
    files.index()
    assert reads == ["a.txt"]
    assert len(files.search("leave")) == 1 and reads == ["a.txt"]


def test_searches_at_once_agree(on_disk, project):
    plant(project, {f"{number}.txt": f"leave {number}" for number in range(20)})
    settle()
    first, *others = in_threads(lambda _: mounted(on_disk(), project).search("leave 7"), 4)
    assert first[0].text == "leave 7" and others == [first] * 3


def test_another_users_files_and_drafts_shape_nothing(layout):
    mine = router(layout, "u1")
    theirs = router(layout, "u2")
    mine.write("/User/a.txt", "leave policy")
    mine.write("shared.txt", "leave travel")
    mine.write("kept.txt", "travel")
    settle()
    before = mine.search("leave travel")

    theirs.write("/User/a.txt", "leave leave")
    draft = theirs.draft("plan")
    draft.write("shared.txt", "unannounced leave")
    draft.delete("kept.txt")
    settle()
    hits = draft.search("leave travel")
    assert [hit.text for hit in hits] == ["leave leave", "unannounced leave"]
    assert hits == without_index(draft, "leave travel")
    assert mine.search("leave travel") == before
    assert b"unannounced" not in indexed_bytes(layout)


def test_what_another_host_removes_from_a_bucket_is_not_served(tmp_path, s3):
    from tests import bucket

    overrides = {"storage": bucket.storage(s3.port, "ranked-search-hosts")}
    here, there = (router(Layout(tmp_path / name, None, overrides=overrides)) for name in "ab")
    for name in ("purged", "deleted", "changed"):
        there.write(f"/User/{name}.txt", f"salary {name} here")
    assert len(here.search("salary")) == 3
    there.purge("/User/purged.txt")
    there.delete("/User/deleted.txt")
    there.write("/User/changed.txt", "salary altered here")
    assert [hit.text for hit in here.search("salary")] == ["salary altered here"]
    assert b"salary purged" not in indexed_bytes(here.layout)


def test_vectors_outlast_the_process_and_their_loss_costs_only_time(on_disk):
    from echo_storage.spaces.passages import meaning

    seen = []

    def embed(texts):
        seen.extend(texts)
        return [[1, len(text)] for text in texts]

    def search_as_a_new_process():
        meaning._remembered.forget(index_files(files.layout)[0].parent)
        return files.search("holiday")

    files = SpaceRouter(on_disk(), spaces=[AgentSpace()], embed=embed)
    files.write("a.txt", "leave")
    settle()
    [hit] = files.search("holiday")
    assert search_as_a_new_process() == [hit] and seen.count("a\nleave") == 1
    index_files(files.layout)[0].write_bytes(b"rubbish" * 999)
    assert search_as_a_new_process() == [hit] and seen.count("a\nleave") == 2


def test_a_purge_takes_the_text_out_of_the_index(on_disk):
    files = router(on_disk())
    files.write("a.txt", "salary")
    settle()
    assert files.search("salary") and b"salary" in indexed_bytes(files.layout)
    files.purge("a.txt")
    assert b"salary" not in indexed_bytes(files.layout)
    assert files.search("salary") == []


def test_damage_that_sqlite_reads_without_complaint_changes_no_result(on_disk, project, reads):
    layout = on_disk(storage={"fsync": False})
    plant(project, {"a.txt": "The LEAVE is long", "b.txt": "other words"})
    files = mounted(layout, project)
    settle()
    expected = files.search("leave")
    [index] = index_files(layout)
    whole = index.read_bytes()
    assert len(expected) == 1 and b"leav" in whole  # Only the postings have it in small letters.

    settle()
    index.write_bytes(whole.replace(b"leav", b"leaf"))
    assert files.search("leave") == expected
    reads.clear()
    assert files.search("leave") == expected and not reads
