"""The module for Windows. Its rules for names and paths are pure, and so are tested on every system."""

import contextlib
import os
import sqlite3
import stat
import subprocess
import sys
import threading
import types
from pathlib import PureWindowsPath

import pytest

from echo_storage import AccessDeniedError, BusyError, ConflictError, InvalidPathError
from echo_storage.volume import LocalVolume, windows
from echo_storage.volume.folder import temporary_name
from tests.support import WINDOWS

on_windows = pytest.mark.skipif(not WINDOWS, reason="This system is not Windows.")

JUNCTION, SYMLINK, WSL_LINK, ONEDRIVE, DEDUPLICATED = 0xA0000003, 0xA000000C, 0xA000001D, 0x9000601A, 0x80000013
HOLD_A_LOCK = """
import pathlib, sys
from echo_storage.volume import LocalVolume
place = pathlib.Path(sys.argv[1])
with LocalVolume(place / "root", locks=place / "locks").lock("a"):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def volume(root):
    return LocalVolume(root, locks=root.parent / "locks", label="/V", private=False)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(windows, "CHANGE_SECONDS", 0.05)
    monkeypatch.setattr(windows, "OPEN_SECONDS", 0.05)


@pytest.fixture
def at_the_first_pause(monkeypatch):
    """Runs a function once, when a call has failed and is about to wait."""

    def arrange(act):
        waiting = [act]
        monkeypatch.setattr(windows.Wait, "pause", lambda wait: waiting and waiting.pop()())
        return waiting

    return arrange


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("C:x", "C_x"),
        ("a.txt:stream", "a.txt_stream"),
        ('<a>|"b"*?.md', "_a___b___.md"),
        ("a\\b", "a_b"),
        ("tab\t.txt", "tab_.txt"),
        ("NUL", "_NUL"),
        ("con.tar.gz", "_con.tar.gz"),
        ("Aux .txt", "_Aux .txt"),
        ("COM¹", "_COM¹"),
        ("conout$", "_conout$"),
        ("lpt1. ", "_lpt1"),
        ("报告. .", "报告"),
        (". .", "_"),
    ],
)
def test_a_special_name_has_a_near_one_that_is_not(name, allowed):
    assert windows.is_special(name)
    assert windows.allowed_name(name) == allowed
    assert not windows.is_special(allowed)


@pytest.mark.parametrize("name", ["console.txt", "报告：一.docx", ".gitignore", "COMA", "com10", "a.nul", " a"])
def test_other_names_stay(name):
    assert not windows.is_special(name)
    assert windows.allowed_name(name) == name


@pytest.mark.parametrize(
    ("path", "long"),
    [
        (r"C:\a/b/../c/", r"\\?\C:\a\c"),
        ("C:\\", "\\\\?\\C:\\"),
        (r"C:\a\nul", r"\\?\C:\a\nul"),
        (r"C:\a\b.", r"\\?\C:\a\b."),
        (r"\\server\share\a", r"\\?\UNC\server\share\a"),
        (r"\\?\C:\a/b", r"\\?\C:\a\b"),
    ],
)
def test_the_long_spelling_of_a_path(path, long):
    assert windows.long_path(path) == long


def test_sqlite_is_given_no_host_name_in_a_uri():
    uri = windows.database_uri(PureWindowsPath(r"\\server\share\a b.db"))
    assert uri == "file:%5C%5C%3F%5CUNC%5Cserver%5Cshare%5Ca%20b.db"


@pytest.mark.parametrize(
    ("tag", "is_link"), [(JUNCTION, True), (SYMLINK, True), (WSL_LINK, True), (ONEDRIVE, False), (DEDUPLICATED, False)]
)
def test_only_a_reparse_point_that_stands_for_another_name_is_a_link(tag, is_link):
    """Wine has none, so this entry is what Python lists on Windows: a folder, with the tag."""
    listed = types.SimpleNamespace(
        st_file_attributes=stat.FILE_ATTRIBUTE_DIRECTORY | stat.FILE_ATTRIBUTE_REPARSE_POINT,
        st_reparse_tag=tag,
        st_mode=stat.S_IFDIR,
        st_ino=0,
        st_dev=0,
        st_size=0,
        st_mtime_ns=0,
    )
    python = types.SimpleNamespace(name="a", path="a", stat=lambda **_: listed, is_dir=lambda **_: True)
    entry = windows._entry(python)
    assert entry.is_dir(follow_symlinks=False) != is_link
    assert stat.S_ISLNK(entry.stat(follow_symlinks=False).st_mode) == is_link


@on_windows
def test_a_junction_is_never_followed(volume, root, tmp_path):
    import _winapi

    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_bytes(b"secret")
    try:
        _winapi.CreateJunction(str(tmp_path / "outside"), str(root / "door"))
    except OSError:
        pytest.skip("This system has no junctions.")
    assert [(node.key, node.kind) for node in volume.walk()] == [("door", "link")]
    with pytest.raises(AccessDeniedError):
        volume.read("door/secret")
    volume.erase("door")
    assert (os.listdir(root), os.listdir(tmp_path / "outside")) == ([], ["secret"])


@on_windows
@pytest.mark.parametrize("key", ["a.txt:stream", "a.txt::$DATA", "C:x", "d./b", "NUL", "a.txt.", "..\\x", "n" * 256])
def test_no_stream_device_or_alias_is_written(volume, root, key):
    volume.put("a.txt", b"plain")
    with pytest.raises(InvalidPathError):
        volume.put(key, b"hidden")
    assert (os.listdir(root), volume.read("a.txt")) == (["a.txt"], b"plain")


@on_windows
@pytest.mark.parametrize("name", ["nul", "notes."])
def test_an_odd_name_that_another_program_has_made_can_be_read_and_deleted(volume, root, name):
    with open(windows.long_path(root / name), "wb") as file:
        file.write(b"odd")
    assert volume.read(name) == b"odd"
    volume.delete(name)
    assert volume.list() == []


def test_bytes_pass_unchanged(volume):
    volume.put("a", b"\r\n\n\x1a")
    volume.append_line("a", b"\x1a")
    assert volume.read("a") == b"\r\n\n\x1a\n\x1a\n"


def test_a_path_may_be_longer_than_260_characters(volume):
    folder = "/".join(["d" * 100] * 4)
    volume.put(f"{folder}/a", b"deep")
    volume.move(f"{folder}/a", f"{folder}/b.db")
    assert volume.read(f"{folder}/b.db") == b"deep"
    volume.put(f"{folder}/b.db", b"")
    if WINDOWS:
        uri = windows.database_uri(volume.host_path(f"{folder}/b.db"))
        with contextlib.closing(sqlite3.connect(f"{uri}?mode=rw", uri=True)) as connection:
            connection.execute("CREATE TABLE t(x)")
        assert volume.read(f"{folder}/b.db", size=6) == b"SQLite"
    volume.erase("d" * 100)
    assert volume.list() == []


def test_a_read_only_file_is_replaced_and_deleted_and_stays_read_only(volume, root):
    volume.put("a", b"old", mode=0o444)
    volume.put("a", b"new")
    assert (volume.read("a"), volume.mode("a")) == (b"new", 0o444)
    volume.delete("a")
    assert os.listdir(root) == []


def test_a_rename_may_change_only_the_case(volume, root):
    volume.put("plan.md", b"plan")
    volume.move("plan.md", "Plan.md")
    assert os.listdir(root) == ["Plan.md"]


@on_windows
def test_a_status_is_pythons_own_but_for_the_time_of_change(root):
    (root / "a").write_bytes(b"abc")
    os.utime(root / "a", (1e9, 1e9 + 0.1234567))
    ours, pythons = windows.lstat(root / "a"), os.lstat(root / "a")
    for field in ("st_mode", "st_ino", "st_nlink", "st_size", "st_mtime", "st_mtime_ns"):
        assert getattr(ours, field) == getattr(pythons, field)
    assert ours.st_ctime > 1.5e9


@on_windows
@pytest.mark.parametrize("change", [lambda v: v.put("a", b"new"), lambda v: v.delete("a"), lambda v: v.move("a", "b")])
def test_a_file_that_another_program_keeps_open_is_busy_and_stays(volume, root, impatient, change):
    volume.put("a", b"old")
    with open(root / "a", "rb"), pytest.raises(BusyError, match="in use by another program"):
        change(volume)
    assert (os.listdir(root), volume.read("a")) == (["a"], b"old")


@on_windows
def test_a_change_waits_for_a_scanner(volume, root, at_the_first_pause):
    volume.put("a", b"old")
    with open(root / "a", "rb") as scanner:
        waiting = at_the_first_pause(scanner.close)
        volume.put("a", b"new")
    assert (waiting, volume.read("a")) == ([], b"new")


@on_windows
def test_what_an_editor_saves_during_that_wait_is_not_lost(volume, root, at_the_first_pause):
    volume.put("a", b"old")
    with open(root / "a", "ab") as editor:
        at_the_first_pause(lambda: (editor.write(b" saved"), editor.close()))
        volume.update("a", lambda old: old.read() + b" ours")
    assert volume.read("a") == b"old saved ours"


@on_windows
def test_a_file_that_is_shared_with_no_one_cannot_be_read(volume, root, impatient):
    import _winapi

    volume.put("a", b"old")
    handle = _winapi.CreateFile(str(root / "a"), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        assert volume.stat("a").size == 3
        with pytest.raises(AccessDeniedError, match="in use by another program"):
            volume.read("a")
    finally:
        _winapi.CloseHandle(handle)


@on_windows
def test_a_file_that_is_too_large_to_copy_can_be_moved_and_deleted_while_it_is_read(volume, root, monkeypatch):
    monkeypatch.setattr(windows, "COPIED_BYTES", 0)
    monkeypatch.setattr(windows, "COPIED_BYTES_WITHOUT_POSIX_RENAME", 0)
    volume.put("a", b"old")
    with volume.open("a") as stream:
        assert not isinstance(stream, windows.Snapshot)
        volume.move("a", "b")
        volume.delete("b")
        volume.put("b", b"new")
        assert stream.read() == b"old"
    assert (os.listdir(root), volume.read("b")) == (["b"], b"new")


@on_windows
def test_the_orders_for_a_posix_rename_and_delete_are_well_formed(volume, root, monkeypatch):
    """Wine knows only their forerunners, which have the same layouts and take the flags for one boolean."""

    def refuse(*paths):
        raise PermissionError

    monkeypatch.setattr(windows, "_FILE_RENAME_INFO_EX", 3)
    monkeypatch.setattr(windows, "_FILE_DISPOSITION_INFO_EX", 4)
    volume.put("报告 😀", b"old")
    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, refuse)
    volume.put("报告 😀", b"new")
    assert (os.listdir(root), volume.read("报告 😀")) == (["报告 😀"], b"new")
    volume.delete("报告 😀")
    assert os.listdir(root) == []


@on_windows
def test_a_hidden_file_stays_hidden(volume, root):
    volume.put("env", b"old")
    assert windows._kernel32.SetFileAttributesW(str(root / "env"), stat.FILE_ATTRIBUTE_HIDDEN)
    volume.put("env", b"new")
    assert os.stat(root / "env").st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN


@pytest.mark.skipif(WINDOWS, reason="Windows can write any text as a name.")
def test_a_name_that_cannot_be_encoded_is_an_invalid_path(volume):
    with pytest.raises(InvalidPathError, match="encoding for file names"):
        volume.put("\ud800", b"")


def test_readers_share_a_lock_and_keep_a_writer_out(volume):
    with volume.lock("a", shared=True):
        with volume.lock("a", shared=True, timeout=0), volume.lock("b", timeout=0):
            pass
        with pytest.raises(BusyError), volume.lock("a", timeout=0):
            pass
    with volume.lock("a", timeout=0):
        pass


@on_windows
def test_a_lock_holds_for_every_spelling_and_ends_with_its_process(volume, tmp_path):
    command = [sys.executable, "-c", HOLD_A_LOCK, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        with pytest.raises(BusyError), volume.lock("A", timeout=0):
            pass
        holder.kill()
    with volume.lock("a", timeout=10):
        assert len(os.listdir(tmp_path / "locks")) == 1


@on_windows
def test_a_temporary_file_keeps_its_folder_only_while_its_writer_lives(volume, root):
    def slowly():
        with pytest.raises(ConflictError, match="being written"):
            volume.delete("d")
        yield b"whole"

    volume.put("d/a", slowly())
    (root / "d/a").rename(root / "d" / temporary_name())  # As a kill leaves it.
    volume.delete("d")
    assert os.listdir(root) == []


def test_a_name_is_never_missing_while_it_is_replaced(volume):
    volume = volume.child("", durable=False)
    volume.put("a", b"0" * 100)
    done = threading.Event()
    seen = []

    def read():
        while not done.is_set():
            try:
                seen.append(volume.read("a"))
            except OSError as error:
                seen.append(error)

    readers = [threading.Thread(target=read) for _ in range(3)]
    for reader in readers:
        reader.start()
    try:
        for digit in b"123456789":
            volume.put("a", bytes([digit]) * 100)
    finally:
        done.set()
        for reader in readers:
            reader.join()
    assert seen
    assert set(seen) <= {bytes([digit]) * 100 for digit in b"0123456789"}
