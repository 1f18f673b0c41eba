"""What every volume must do."""

import contextlib
import uuid

import pytest

from echo_storage import (
    AgentSpace,
    BusyError,
    ConflictError,
    InvalidPathError,
    IsAFolderError,
    Layout,
    NotAFolderError,
    NotFoundError,
    SpaceRouter,
)
from echo_storage.volume import LocalVolume
from echo_storage.volume.bucket import ObjectVolume, connect
from tests import bucket
from tests.support import in_threads, nameable, needs_dir_fd


@pytest.fixture(params=[pytest.param("descriptor", marks=needs_dir_fd), "portable", "bucket", "draft"])
def volume(request, tmp_path):
    if request.param == "draft":
        layout = Layout(tmp_path / "home", None, overrides={"storage": {"fsync": False}})
        return SpaceRouter(layout, spaces=[AgentSpace("V")]).draft("draft")._routes.default.files
    if request.param == "bucket":
        options = bucket.storage(request.getfixturevalue("s3").port, "")["options"]
        return ObjectVolume(connect(bucket.BUCKET, options), uuid.uuid4().hex, label="/V").child("", tree=True)
    return LocalVolume(tmp_path / "root", locks=tmp_path / "locks", label="/V", portable=request.param == "portable")


def keys(volume, key=""):
    return [node.key for node in volume.walk(key)]


def test_an_untouched_volume_is_an_empty_folder(volume):
    assert (volume.stat("").kind, volume.list(), keys(volume), volume.stat("a")) == ("folder", [], [], None)


@pytest.mark.parametrize(
    "key",
    ["a", "a/b/c.txt", "有 空格/100% #1?.txt", "%41/a+b&c=d", "a.versions/.uploads/\uffff", "a*b/[x]{y}^`~|<>\"'"],
)
def test_what_is_put_is_read_and_listed_under_its_own_name(volume, key):
    if not nameable([key]) and not isinstance(volume, ObjectVolume):
        with pytest.raises(InvalidPathError):
            volume.put(key, b"hello")
        assert keys(volume) == []
        return
    assert volume.put(key, b"hello").size == 5
    assert volume.read(key) == b"hello"
    assert volume.stat(key)[:3] == (key, "file", 5)
    assert keys(volume)[-1] == key
    assert [entry.key for entry in volume.list(key.rpartition("/")[0])] == [key]


def test_an_empty_file(volume):
    volume.put("a", b"")
    assert (volume.read("a"), volume.read("a", 0, 5), volume.stat("a").kind) == (b"", b"", "file")


@pytest.mark.parametrize(
    ("start", "size", "expected"),
    [(2, 3, b"234"), (8, None, b"89"), (8, 2**50, b"89"), (10, 1, b""), (2**52, 1, b""), (3, 0, b"")],
)
def test_ranges(volume, start, size, expected):
    volume.put("a", iter([b"01234", b"", b"56789"]))
    assert volume.read("a", start, size) == expected


def test_an_open_stream_seeks_and_keeps_its_content(volume):
    volume.put("a", b"old content")
    with volume.open("a") as stream:
        volume.put("a", b"new")
        assert (stream.seek(0, 2), stream.seek(4), stream.read()) == (11, 4, b"content")


@pytest.mark.parametrize("key", ["../x", "/x", "a//b", "a/./b", "a/", "a\0"])
def test_only_plain_keys_are_taken(volume, key):
    with pytest.raises(InvalidPathError):
        volume.put(key, b"")


@pytest.mark.parametrize("call", ["read", "open", "delete", "list", "move", "walk"])
def test_what_is_missing_is_named_by_its_label(volume, call):
    with pytest.raises(NotFoundError, match=r"^/V/a/b does not exist"):
        list(getattr(volume, call)("a/b", *["c"] * (call == "move")))


def test_a_name_is_a_file_or_a_folder_but_never_both(volume):
    volume.put("file", b"1")
    volume.put("folder/x", b"2")
    for call in (
        lambda: volume.put("file/x/y", b""),
        lambda: volume.mkdir("file"),
        lambda: volume.list("file"),
        lambda: volume.move("folder/x", "file/x"),
    ):
        with pytest.raises(NotAFolderError, match="/V/file is a file"):
            call()
    for call in (
        lambda: volume.put("folder", b""),
        lambda: volume.read("folder"),
        lambda: volume.update("folder", lambda old: b""),
    ):
        with pytest.raises(IsAFolderError):
            call()
    assert keys(volume) == ["file", "folder", "folder/x"]
    assert volume.stat("file/x") is None


def test_folders_outlast_their_files(volume):
    volume.mkdir("empty/inner")
    volume.put("deleted/x", b"")
    volume.put("moved/x", b"")
    volume.delete("deleted/x")
    volume.move("moved/x", "x")
    assert keys(volume) == ["deleted", "empty", "empty/inner", "moved", "x"]
    with pytest.raises(ConflictError):
        volume.delete("empty")
    volume.delete("empty/inner")
    assert volume.list("empty") == []


def test_a_file_may_take_the_name_of_a_folder_that_is_gone(volume):
    volume.put("a/b/c", b"")
    volume.erase("a")
    assert volume.list() == []
    volume.put("a", b"1", if_absent=True)
    volume.update("a", lambda old: old.read() + b"2")
    assert (volume.read("a"), [entry[:3] for entry in volume.list()]) == (b"12", [("a", "file", 2)])
    volume.delete("a")
    assert volume.stat("a") is None


def test_a_failing_stream_changes_nothing_and_keeps_its_own_error(volume):
    def broken():
        yield b"half"
        raise ConnectionResetError

    volume.put("a", b"old")
    for key in ("a", "new/folder/b"):
        with pytest.raises(ConnectionResetError):
            volume.put(key, broken())
    assert (keys(volume), volume.read("a"), volume.leftovers()) == (["a"], b"old", [])


def test_one_of_many_racing_creates_wins(volume):
    def create(index):
        with contextlib.suppress(ConflictError):
            return volume.put("race/a", b"%d" % index, if_absent=True) and b"%d" % index

    assert [each for each in in_threads(create, 16) if each] == [volume.read("race/a")]


def test_no_update_is_lost(volume):
    def count(index):
        for _ in range(10):
            volume.update("a/n", lambda old: b"%d" % (int(old.read()) + 1 if old else 1))

    in_threads(count, 8)
    assert volume.read("a/n") == b"80"


def test_an_update_may_decline(volume):
    assert volume.update("a", lambda old: None) is None
    assert keys(volume) == []


def test_moves(volume):
    for key in ("a", "b", "d/x", "d/e/y"):
        volume.put(key, key.encode())
    volume.mkdir("d/empty")
    for source, target, overwrite in (("a", "b", False), ("d", "b", True), ("a", "d", False)):
        with pytest.raises(ConflictError):
            volume.move(source, target, overwrite=overwrite)
    for target in ("d", "d/e/z", ""):
        with pytest.raises(InvalidPathError):
            volume.move("d", target)
    volume.move("a", "b", overwrite=True)
    volume.move("d", "p/q")
    assert keys(volume) == ["b", "p", "p/q", "p/q/e", "p/q/e/y", "p/q/empty", "p/q/x"]
    assert (volume.read("b"), volume.read("p/q/e/y")) == (b"a", b"d/e/y")


@pytest.mark.parametrize("change", ["put", "update", "move", "delete"])
def test_a_guard_sees_what_is_replaced_and_can_keep_it_or_veto(volume, change):
    calls = {
        "put": lambda guard: volume.put("a", b"new", guard=guard),
        "update": lambda guard: volume.update("a", lambda old: b"new", guard=guard),
        "move": lambda guard: volume.move("b", "a", overwrite=True, guard=guard),
        "delete": lambda guard: volume.delete("a", guard=guard),
    }
    volume.put("a", b"old")
    volume.put("b", b"new")

    def veto(old, size):
        raise ConflictError(old.read().decode())

    with pytest.raises(ConflictError, match="old"):
        calls[change](veto)
    assert volume.read("a") == b"old"
    calls[change](lambda old, size: contextlib.nullcontext(old.preserve(volume.child("kept"), "x/a")))
    assert volume.read("kept/x/a") == b"old"
    assert volume.stat("a") is None if change == "delete" else volume.read("a") == b"new"


def test_a_walk_is_sorted_can_be_pruned_and_reads_its_nodes(volume):
    for key in ("a/x", "a.txt", "a-b/y", "b", "skip/z"):
        volume.put(key, key.encode())
    nodes = volume.walk(select=lambda folder, nodes: [node for node in nodes if node.name != "skip"])
    seen = [
        (node.key, node.head(3), node.read(), node.stat().size)
        for node in volume.prefetch(each for each in nodes if each.kind == "file")
    ]
    assert seen == [(key, key[:3].encode(), key.encode(), len(key)) for key in sorted(["a/x", "a.txt", "a-b/y", "b"])]


def test_a_listing_has_no_page_limit(volume):
    hasty = volume.child("many", durable=False)
    in_threads(lambda index: [hasty.put(f"{index}-{n}", b"") for n in range(130)], 8)
    assert len(volume.list("many")) == len(keys(volume, "many")) == 1040


def test_a_child_sees_only_its_own_folder(volume):
    volume.put("acme/a", b"")
    volume.put("acme-corp/b", b"")
    assert keys(volume.child("acme")) == ["a"]


def test_erase(volume):
    for key in ("d/a", "d/e/b", "keep"):
        volume.put(key, b"")
    volume.erase("d")
    volume.erase("never")
    assert keys(volume) == ["keep"]


@pytest.mark.parametrize("place", ["change", "data", "guard", "guard's end", "select", "select below"])
@pytest.mark.parametrize("own", [FileNotFoundError(2, "No such model"), TimeoutError()], ids=["missing", "timeout"])
def test_a_callback_s_own_error_comes_through_unchanged(volume, place, own):
    def fail(*arguments):
        raise own

    @contextlib.contextmanager
    def failing_afterwards(old, size):
        yield
        raise own

    def failing_below(folder, nodes):
        return fail() if folder else nodes

    calls = {
        "change": lambda: volume.update("d/a", fail),
        "data": lambda: volume.update("d/a", lambda old: map(fail, [1])),
        "guard": lambda: volume.delete("d/a", guard=fail),
        "guard's end": lambda: volume.put("d/a", b"new", guard=failing_afterwards),
        "select": lambda: list(volume.walk(select=fail)),
        "select below": lambda: list(volume.walk(select=failing_below, on_error=lambda key, error: None)),
    }
    volume.put("d/a", b"old")
    with pytest.raises(OSError) as caught:
        calls[place]()
    assert caught.value is own


def test_a_log_is_extended_only_from_its_end(volume):
    volume.put("log", b"one\ncut sho")
    stamp = volume.extend_log("log", b"two\n", after=b"one\n", size=4)
    assert stamp == volume.log_stamp("log")
    for key, after, size in (("log", b"one\n", 4), ("log", b"owt\n", 8), ("log", b"two\n", 12), ("gone", b"a\n", 2)):
        with pytest.raises(ConflictError):
            volume.extend_log(key, b"three\n", after=after, size=size)
    assert (volume.read("log"), volume.stat("gone")) == (b"one\ntwo\n", None)


def test_a_lease_has_one_holder(volume):
    with volume.lease("lease") as check:
        with pytest.raises(BusyError), volume.lease("lease", timeout=0.05):
            pass
        check()
    with volume.lease("lease", timeout=0.05):
        pass
