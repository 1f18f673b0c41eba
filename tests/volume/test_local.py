import contextlib
import errno
import os
import sqlite3
import stat
import subprocess
import sys
import time

import pytest

from echo_storage import AccessDeniedError, BackendError, ConflictError, InvalidPathError
from echo_storage.volume import LocalVolume
from echo_storage.volume.folder import Folder
from tests.support import (
    in_threads,
    needs_dir_fd,
    needs_fifos,
    needs_links,
    needs_modes,
    needs_resource_limits,
    needs_root,
    open_descriptors,
    plant,
    snapshot,
)

LEFTOVER = ".echo-tmp-0123456789abcdef"


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def can_write(database):
    """Whether another process gets the database's write lock."""
    code = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
    return subprocess.run([sys.executable, "-c", code, database], capture_output=True).returncode == 0


@needs_dir_fd
@pytest.mark.parametrize("durable", [True, False])
def test_an_unsynced_child_makes_folders_that_durable_writes_can_rely_on(tmp_path, monkeypatch, durable):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda fd: synced.add(os.fstat(fd).st_ino))
    unsynced = LocalVolume(tmp_path / "root", locks=tmp_path / "locks", durable=durable).child("", durable=False)
    unsynced.put("a/b/file", b"x")
    unsynced.mkdir("a/b/c/d", mode=0o700)
    parents = ["", "root", "root/a", "root/a/b", "root/a/b/c"] if durable else []
    assert synced == {(tmp_path / parent).stat().st_ino for parent in parents}


@needs_modes
@pytest.mark.parametrize("mask", [0o000, 0o022, 0o277])
def test_private_modes_ignore_the_umask(make, tmp_path, umask, mask):
    (tmp_path / "locks").mkdir()
    umask(mask)
    make().put("a/b", b"")
    assert [mode(tmp_path / name) for name in ("root", "root/a", "root/a/b")] == [0o700, 0o700, 0o600]


@needs_modes
def test_host_files_follow_the_umask_and_keep_their_mode(make, tmp_path, umask):
    volume = make(private=False)
    volume.put("a/b", b"")
    assert (mode(tmp_path / "root/a"), mode(tmp_path / "root/a/b")) == (0o755, 0o644)
    (tmp_path / "root/a/b").chmod(0o751)
    volume.put("a/b", b"1")
    volume.update("a/b", lambda old: b"2")
    assert mode(tmp_path / "root/a/b") == 0o751


@needs_links
@needs_fifos
def test_links_and_fifos_are_listed_but_never_followed_or_opened(make, tmp_path):
    outside, volume = plant(tmp_path / "outside", {"secret": "s"}), make()
    volume.mkdir("")
    (tmp_path / "root/dir").symlink_to(outside)
    (tmp_path / "root/file").symlink_to(outside / "secret")
    os.mkfifo(tmp_path / "root/pipe")
    before = snapshot(outside)
    assert [(node.key, node.kind) for node in volume.walk()] == [("dir", "link"), ("file", "link"), ("pipe", "other")]
    for key in ("dir/secret", "file", "pipe"):
        for call in (volume.read, lambda key: volume.put(key, b"x"), lambda key: volume.update(key, lambda old: b"x")):
            with pytest.raises(AccessDeniedError):
                call(key)
    volume.erase()
    assert (volume.list(), snapshot(outside)) == ([], before)


def test_temporary_files_are_never_listed(make):
    volume = make()

    def peeking():
        yield b"half"
        assert (volume.list(), list(volume.walk()), len(volume.leftovers())) == ([], [], 1)

    volume.put("a", peeking())
    assert volume.leftovers() == []


def test_a_write_survives_its_folder_being_swept_away(tmp_path):
    volume = LocalVolume(tmp_path, locks=tmp_path / "locks", durable=False)

    def work(index):
        for n in range(300):
            volume.put(f"d/{index}", b"x") if n % 2 else volume.update(f"d/{index}", lambda old: b"x")
            assert volume.read(f"d/{index}") == b"x"
            volume.delete(f"d/{index}")
            try:
                volume.delete("d")
            except OSError:
                continue

    in_threads(work, 2)


@pytest.mark.parametrize("setup", ["", "CREATE TABLE t(x)", "PRAGMA journal_mode=WAL; CREATE TABLE t(x)"])
def test_reading_a_database_keeps_this_process_s_locks_and_leaks_nothing(make, tmp_path, setup):
    volume = make()
    volume.put("empty", b"")
    open_before = open_descriptors()
    connection = sqlite3.connect(database := tmp_path / "root/data")
    connection.executescript(setup + "; BEGIN IMMEDIATE")
    for _ in range(20):
        for node in volume.walk():
            assert node.head(100) == volume.read(node.key)[:100]
    assert not can_write(database)
    assert open_descriptors() <= open_before + 6
    connection.close()
    volume.read("empty")
    assert can_write(database)
    assert open_descriptors() <= open_before


@needs_root
def test_an_overwrite_by_root_keeps_the_owner(make, tmp_path):
    path = plant(tmp_path / "root", {"a": "old"}) / "a"
    os.chown(path, 1234, 5678)
    make().put("a", b"new")
    assert (path.stat().st_uid, path.stat().st_gid, path.read_text()) == (1234, 5678, "new")


@needs_modes
@pytest.mark.parametrize(("original", "copy"), [(0o600, 0o600), (0o4777, 0o755), (0o640, 0o640)])
def test_a_copy_s_mode_keeps_the_execute_bits_and_follows_the_umask(make, tmp_path, umask, original, copy):
    (plant(tmp_path / "root", {"a": ""}) / "a").chmod(original)
    assert (make(private=False).copy_mode("a"), make().copy_mode("a")) == (copy, None)


@needs_modes
def test_a_folder_gets_its_mode_only_when_it_is_made(make, tmp_path, umask):
    volume = make(private=False)
    volume.mkdir("a/b", mode=0o570)
    volume.mkdir("a", mode=0o700)
    assert (mode(tmp_path / "root/a"), mode(tmp_path / "root/a/b")) == (0o755, 0o570)
    assert volume.copy_mode("a/b") == 0o750


def fail_with(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


@contextlib.contextmanager
def few_descriptors(spare):
    """A block in which only this many more descriptors can be opened."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(map(int, os.listdir("/dev/fd"))) + 20, limits[1]))
    taken = []
    with contextlib.suppress(OSError):
        while True:
            taken.append(os.open(os.devnull, os.O_RDONLY))
    for _ in range(spare):
        os.close(taken.pop())
    try:
        yield
    finally:
        for fd in taken:
            os.close(fd)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@needs_resource_limits
@pytest.mark.parametrize("spare", range(6))
def test_short_of_descriptors_a_count_is_right_or_fails_and_a_database_stays_locked(tmp_path, spare):
    volume = LocalVolume(plant(tmp_path, {"a/b/c/d": "1"}), locks=tmp_path / "locks")
    with contextlib.closing(sqlite3.connect(tmp_path / "data")) as connection:
        connection.executescript("CREATE TABLE t(x); BEGIN IMMEDIATE")
        expected = volume.measure()
        with few_descriptors(spare):
            with contextlib.suppress(BackendError):
                volume.read("data")
            try:
                assert volume.measure() == expected
            except BackendError as error:
                assert error.errno == errno.EMFILE
        assert not can_write(tmp_path / "data")


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a process cannot see its own locks.")
def test_empty_files_cost_no_search_of_the_descriptors(make, tmp_path, monkeypatch):
    volume = make()
    plant(tmp_path / "root", {"a": "", "b": ""})
    with contextlib.closing(sqlite3.connect(tmp_path / "root/data")) as connection:
        connection.execute("CREATE TABLE t(x)")
        volume.read("data")
        searches = []
        monkeypatch.setattr(os, "listdir", lambda path: searches.append(path) or [])
        assert [node.head(16) for node in volume.walk()] == [b"", b"", b"SQLite format 3\0"]
        assert searches == []


def test_a_folder_that_cannot_be_synced_fails_no_write_but_a_file_does(make, monkeypatch):
    def sync_files_only(fd):
        if stat.S_ISDIR(os.fstat(fd).st_mode):
            fail_with(errno.EINVAL)()

    monkeypatch.setattr(os, "fsync", sync_files_only)
    make().put("a/b", b"1")
    monkeypatch.setattr(os, "fsync", fail_with(errno.EINVAL))
    with pytest.raises(BackendError, match="Invalid argument"):
        make().put("a/b", b"2")
    assert make().read("a/b") == b"1"


def test_a_name_that_is_refused_is_the_one_that_is_blamed(make):
    make().put("a", b"")
    with pytest.raises(InvalidPathError, match="the name bbb"):
        make().move("a", "b" * 300)


def test_errors_name_no_temporary_file_and_no_key_of_the_history(make, tmp_path, monkeypatch):
    volume = make(private=False, label="/V")
    plant(tmp_path / "root", {"a": "old", f"d/{LEFTOVER}": ""})
    monkeypatch.setattr(os, "fsync", fail_with(errno.EIO))
    with monkeypatch.context() as patch, pytest.raises(BackendError, match="on a temporary file in /V/d: "):
        patch.setattr(os, "unlink", fail_with(errno.EIO))
        volume.delete(f"d/{LEFTOVER}")
    with pytest.raises(BackendError, match="on the history of /V/a: "):
        volume.delete("a", guard=lambda old, size: old.preserve(volume, "a.versions/1"))


def test_what_an_interrupted_write_left_does_not_keep_a_folder(make, tmp_path, monkeypatch):
    plant(tmp_path / "root", {f"ours/{LEFTOVER}": "", "theirs/.echo-tmp-notes": ""})
    with make().folder("") as folder:
        only_age_tells = folder.fd is None or sys.platform != "linux"
    if only_age_tells:
        later = time.time() + 61
        monkeypatch.setattr(time, "time", lambda: later)
    make().delete("ours")
    with pytest.raises(ConflictError, match="hidden file of another program"):
        make().delete("theirs")
    assert os.listdir(tmp_path / "root") == ["theirs"]


def test_a_folder_is_not_deleted_under_a_write(make):
    def slowly():
        yield b"half"
        with pytest.raises(ConflictError, match="is being written in d"):
            make().delete("d")

    make().put("d/a", slowly())
    assert make().read("d/a") == b"half"


def test_a_file_is_deleted_where_there_is_no_room_for_another_name(make, monkeypatch):
    make().put("d/a", b"")
    monkeypatch.setattr(os, "replace", fail_with(errno.ENOSPC))
    make().erase("d")
    assert make().list() == []


@pytest.mark.parametrize("length", [0, (1 << 16) - 1, 1 << 16, (1 << 16) + 1, 300_000])
def test_the_head_of_a_file_is_whole_on_either_side_of_the_first_read(make, length):
    volume = make()
    data = (bytes(range(251)) * 1200)[:length]
    volume.put("file", data)
    for node in volume.walk():
        for size in (1 << 16, (1 << 16) + 1, 1 << 18):
            assert node.head(size) == data[:size]


def test_a_move_reaches_its_folder_on_a_drive_that_numbers_none(tmp_path, monkeypatch):
    root = plant(tmp_path / "root", {"a/x": "moved", "a/y": "stays", "b/y": "replaced"})
    monkeypatch.setattr(Folder, "identity", lambda folder: (1, 0))
    LocalVolume(root, locks=tmp_path / "locks", portable=True).move("a/x", "b/y", overwrite=True)
    assert [(root / key).read_text() for key in ("a/y", "b/y")] == ["stays", "moved"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows can write any text as a name.")
def test_a_folder_whose_name_cannot_be_encoded_is_an_invalid_path(make, tmp_path):
    (tmp_path / "root").mkdir()
    with pytest.raises(InvalidPathError, match="encoding for file names"):
        make(private=False).real_key("\ud800/a.txt")
