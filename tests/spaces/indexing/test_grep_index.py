import itertools
import stat
import time

import pytest

from echo_storage import Layout, NotFoundError, SpaceRouter
from echo_storage.spaces import finding
from echo_storage.spaces.indexing import grep_index, sifting, signing
from echo_storage.spaces.indexing.cleaning import erase_indexes, sweep_indexes
from echo_storage.spaces.indexing.folder import index_volume
from echo_storage.text.needs import needs_of
from echo_storage.text.patterns import compile_pattern
from echo_storage.volume.nodes import LocalNode
from tests import bucket, documents
from tests.support import HAS_MODES, days_on, mounted, plant, router

pytest.importorskip("numpy")

TREE = {
    "a/hit.txt": "the annual leave\n",
    "a/miss.txt": "nothing of the kind\n",
    "b/chinese.txt": "员工每年享有五天带薪年假，须提前申请。\n".encode("gb18030"),
    "b/picture.png": b"\x89PNG\r\n\x1a\n\0\0\0\0",
    "c/windows.txt": "\ufeffAnnual Leave\r\n".encode("utf-16-le"),
}


@pytest.fixture
def reads(monkeypatch):
    """The keys of the local files that are read."""
    keys = []
    head = LocalNode.head

    def noting(node, size):
        keys.append(node.key)
        return head(node, size)

    monkeypatch.setattr(LocalNode, "head", noting)
    return keys


@pytest.fixture
def indexed(on_disk, project):
    plant(project, TREE)
    files = mounted(on_disk(), project)
    files.index()
    return files


def index_files(layout):
    return list((layout.data_dir / "indexes").rglob("grep-*"))


def paths(result):
    return [match.path.split("/", 2)[2] for match in result.matches]


def as_in_a_new_process(layout):
    for path in index_files(layout):
        grep_index.loaded.forget(path.parent)


@pytest.mark.parametrize("glob", [None, "*.*"])
def test_only_the_files_that_may_match_are_read(indexed, project, tmp_path, reads, glob):
    plain = mounted(Layout(tmp_path / "other", None), project)
    as_in_a_new_process(indexed.layout)
    for pattern, keys in {"annual leave": ["a/hit.txt", "c/windows.txt"], "年假": ["b/chinese.txt"]}.items():
        expected = plain.grep(pattern, glob=glob, ignore_case=True)
        reads.clear()
        found = indexed.grep(pattern, glob=glob, ignore_case=True)
        assert reads == keys == paths(found)
        assert found == expected
        assert list(found.skipped) == ["/Project/b/picture.png"]


def test_a_document_is_indexed_by_its_text_and_a_source_is_always_read(on_disk, project, reads):
    mail = "From: a@example.org\nSubject: x\nContent-Transfer-Encoding: base64\n\nc2FiYmF0aWNhbA==\n"
    plant(project, {"rules.pdf": documents.pdf("overtime is paid"), "note.eml": mail})
    files = mounted(on_disk(), project)
    files.index()
    assert paths(files.grep("overtime")) == ["rules.pdf"]
    reads.clear()
    assert paths(files.grep("sabbatical", rendered=True)) == ["note.eml"]
    assert reads == ["note.eml"]


def test_a_given_encoding_does_without_the_index(indexed):
    garbled = "年假".encode("gb18030").decode("cp1252")
    assert paths(indexed.grep(garbled, encoding="cp1252")) == ["b/chinese.txt"]


def test_searches_build_the_index_bit_by_bit_but_not_for_a_few_files(on_disk, project, reads, monkeypatch):
    plant(project, {f"{number}.txt": "x" * 100 for number in range(9)})
    time.sleep(0.03)
    files = mounted(on_disk(), project)
    files.grep("leave")
    assert not files.layout.home.exists()

    monkeypatch.setattr(sifting, "LOCAL_PATIENCE", 3)
    monkeypatch.setattr(sifting, "LOCAL_BUDGET", 300)
    counts = []
    for _ in range(4):
        reads.clear()
        files.grep("leave")
        counts.append(len(set(reads)))
    assert counts == [9, 6, 3, 0]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-64] + bytes(64)])
def test_a_damaged_index_is_made_again(indexed, reads, damage):
    [path] = index_files(indexed.layout)
    path.write_bytes(damage(path.read_bytes()))
    assert paths(indexed.grep("(?i)annual")) == ["a/hit.txt", "c/windows.txt"]
    reads.clear()
    assert not indexed.grep("sabbatical").matches
    assert reads == []


def test_an_index_that_is_locked_or_cannot_be_written_changes_nothing(indexed, project):
    [space] = indexed._routes.spaces
    plant(project, {"new.txt": "annual"})
    with index_volume(space).lock():
        indexed.index()
        assert paths(indexed.grep("annual")) == ["a/hit.txt", "new.txt"]

    erase_indexes(indexed.layout, space.address)
    (indexed.layout.data_dir / "indexes" / space.address).write_text("in the way")
    indexed.index()
    assert paths(indexed.grep("annual")) == ["a/hit.txt", "new.txt"]


def test_without_numpy_or_room_there_is_no_index(on_disk, project, monkeypatch):
    plant(project, TREE)
    mounted(on_disk(spaces={"index_max_mb": 0.00001}), project).index()
    monkeypatch.setattr(signing, "can_sign", lambda: False)
    files = mounted(on_disk(), project)
    files.index()
    assert not index_files(files.layout)
    assert paths(files.grep("annual")) == ["a/hit.txt"]


def test_each_user_has_a_private_index_and_a_draft_leaves_nothing_in_it(layout):
    ann = router(layout, user="ann")
    bob = router(layout, user="bob")
    ann.write("/User/note.txt", "annual leave")
    bob.write("/User/note.txt", "sick leave")
    ann.index("/User")
    bob.index("/User")
    assert len(index_files(layout)) == 2
    if HAS_MODES:
        assert {stat.S_IMODE(path.stat().st_mode) for path in index_files(layout)} == {0o600}
    assert (paths(ann.grep("annual")), paths(bob.grep("annual"))) == (["note.txt"], [])

    draft = bob.draft("edits")
    draft.write("/User/note.txt", "annual leave")
    draft.write("/User/unpublished.txt", "annual leave")
    draft.index()
    assert paths(draft.grep("annual")) == ["note.txt", "unpublished.txt"]
    assert (paths(draft.grep("sick")), paths(bob.grep("sick"))) == ([], ["note.txt"])
    assert not any(b"unpublished" in path.read_bytes() for path in index_files(layout))


def test_a_repeated_grep_in_a_bucket_downloads_only_what_may_match(s3, tmp_path):
    with bucket.Proxy(s3.port) as proxy:
        files = SpaceRouter(Layout(tmp_path, None, overrides={"storage": bucket.storage(proxy.port, tmp_path.name)}))
        for key, content in TREE.items():
            files.write(key, content)
        first = files.grep("年假")
        listing = proxy.count(lambda: files.glob("*"))
        assert proxy.count(lambda: files.grep("sabbatical")) == listing
        assert proxy.count(lambda: files.grep("年假")) == listing + 1
        assert files.grep("年假") == first
        files.write("a/miss.txt", "sabbatical, if kind\n")
        assert paths(files.grep("sabbatical")) == ["a/miss.txt"]


@pytest.mark.parametrize(("glob", "skip_files"), list(itertools.product([None, "*.*"], [0, 1])))
def test_files_that_are_ruled_out_count_as_searched(indexed, glob, skip_files):
    finder = finding.Finder(indexed._routes, "/", glob, until=time.monotonic() + 60, skip_files=skip_files)
    counts = finder.counts(compile_pattern("年假"), encoding=None, rendered=False, most=1, needs=needs_of("年假"))
    assert next(counts) == ("/Project/b/chinese.txt", 1)
    assert finder.searched == 2
    assert list(counts) == []
    assert finder.searched == len(TREE)


def test_an_index_that_is_erased_while_it_grows_is_not_written_back(indexed, project, monkeypatch):
    [space] = indexed._routes.spaces
    plant(project, {"secret.txt": "salary"})
    signature_of = signing.signature_of

    def erasing(text):
        erase_indexes(indexed.layout, space.address)
        return signature_of(text)

    monkeypatch.setattr(signing, "signature_of", erasing)
    indexed.index()
    assert not index_files(indexed.layout)


def test_deleted_files_leave_the_index(indexed, project):
    (project / "a/miss.txt").unlink()
    indexed.index()
    [path] = index_files(indexed.layout)
    assert b"hit.txt" in path.read_bytes()
    assert b"miss.txt" not in path.read_bytes()


def test_a_sweep_takes_old_indexes_and_those_over_the_cap_and_nothing_else(indexed, on_disk):
    layout = indexed.layout
    [space] = indexed._routes.spaces
    plant(layout.data_dir / "indexes", {"notes/mine.txt": "x"})
    assert sweep_indexes(layout, days_on(29).timestamp(), False).deleted == ()
    assert sweep_indexes(layout, days_on(31).timestamp(), True).deleted == (space.address,)
    assert index_files(layout)
    assert sweep_indexes(on_disk(spaces={"index_max_mb": 0.0001}), time.time(), False).deleted == (space.address,)
    assert not index_files(layout)
    assert (layout.data_dir / "indexes/notes/mine.txt").exists()


def test_index_takes_a_path_and_shows_progress(on_disk, project, reads, capsys):
    plant(project, TREE)
    files = mounted(on_disk(), project)
    files.index("a", progress=True)
    assert set(reads) == {"a/hit.txt", "a/miss.txt"}
    assert "2 files" in capsys.readouterr().err
    files.index("a/hit.txt")
    with pytest.raises(NotFoundError):
        files.index("nowhere")
