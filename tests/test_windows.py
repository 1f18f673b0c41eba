"""What Windows makes hard, through the public calls. Most of it must hold on every system, and runs on each."""

import contextlib
import io
import os
import sqlite3
import subprocess
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import echo_storage as es
from echo_storage.spaces.passages.database import DatabaseFile
from echo_storage.volume import folder, windows
from tests import bucket
from tests.support import MB, WINDOWS, router

on_windows = pytest.mark.skipif(not WINDOWS, reason="This system is not Windows.")

LONG_AGO = (1_600_000_000, 1_600_000_000)
CHANGES = {
    "write": (lambda files: files.write("notes/a.txt", "new"), {"notes/a.txt"}),
    "edit": (lambda files: files.edit("notes/a.txt", "secret", "public"), {"notes/a.txt"}),
    "delete": (lambda files: files.delete("notes/a.txt"), set()),
    "delete the folder": (lambda files: files.delete("notes", recursive=True), set()),
    "move": (lambda files: files.move("notes/a.txt", "b.txt"), {"b.txt"}),
    "move the folder": (lambda files: files.move("notes", "other"), {"other/a.txt"}),
    "purge": (lambda files: files.purge("notes/a.txt"), set()),
}


@pytest.fixture
def layout(on_disk):
    return on_disk(storage={"fsync": False})


@pytest.fixture
def mounted(layout, project):
    return es.SpaceRouter(layout, spaces=[es.AgentSpace(directory=project)])


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(windows, "CHANGE_SECONDS", 0.05)


def holders(top, content):
    return [path for path in top.rglob("*") if path.is_file() and content in path.read_bytes()]


def keys(files):
    return {path.removeprefix("/Workspace/") for path in files.glob("*")}


def rewrite_unseen(path, content):
    """Write in place, with the same size and time of modification, and wait until the file's times are trusted."""
    with open(path, "r+b" if path.exists() else "wb") as file:
        file.write(content)
    os.utime(path, LONG_AGO)
    while not folder.is_settled(folder.row_of("", (windows if WINDOWS else os).lstat(path)), time.time_ns()):
        time.sleep(0.01)


# Files that are being read


@pytest.mark.parametrize("size", [0, MB])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_lands_while_the_file_is_read_and_the_reader_keeps_the_old_bytes(files, change, size):
    old = b"secret\n" + b"." * size
    act, left = CHANGES[change]
    files.write("notes/a.txt", old)
    with files.open("notes/a.txt") as stream:
        act(files)
        assert keys(files) == left
        assert stream.read() == old


def test_a_purge_leaves_no_bytes_even_before_the_readers_have_finished(files, layout):
    files.write("pay.txt", "salary 1")
    with files.open("pay.txt"):
        files.write("pay.txt", "salary 2")
        with files.open("pay.txt"):
            files.purge("pay.txt")
            assert holders(layout.home, b"salary") == []


def test_a_purge_gets_its_turn_among_searches_that_overlap(files, layout, monkeypatch):
    files.write("a.txt", "apple")
    files.write("pay.txt", "salary")
    files.search("salary")
    close = DatabaseFile.close
    turns = threading.Condition()
    searching = threading.Event()
    purged = threading.Event()

    def close_once_the_other_has_it_open(database):
        with turns:
            turns.notify()
            if turns.wait(0.3):
                searching.set()
        close(database)

    def search():
        while not purged.is_set():
            assert len(files.search("apple")) == 1

    monkeypatch.setattr(DatabaseFile, "close", close_once_the_other_has_it_open)
    with ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(search) for _ in range(2)]
        try:
            assert searching.wait(30)
            files.purge("pay.txt")
        finally:
            purged.set()
    assert [each.exception() for each in searches] == [None, None]
    assert holders(layout.home, b"salar") == []


def test_a_set_is_committed_and_undone_while_its_file_is_read(files):
    files.write("a.txt", "old")
    draft = files.draft("job")
    draft.write("a.txt", "first")
    with files.open("a.txt") as live, draft.open("a.txt") as drafted:
        draft.write("a.txt", "second")
        draft.commit()
        with files.open("a.txt") as committed:
            draft.undo()
            assert (live.read(), drafted.read(), committed.read()) == (b"old", b"first", b"second")
    assert files.read_text("a.txt") == "old"


def test_a_restore_replaces_a_file_that_is_read(layout, mounted):
    store = es.CheckpointStore(layout)
    mounted.write("a.txt", "old")
    checkpoint = store.create()
    mounted.write("a.txt", "new")
    with mounted.open("a.txt") as stream:
        store.restore(checkpoint.id)
        assert (stream.read(), mounted.read_text("a.txt")) == (b"new", "old")


@on_windows
def test_a_write_that_another_program_bars_leaves_no_name_behind(on_disk, impatient):
    layout = on_disk()  # Only a write that is synced would make a spare name.
    files = router(layout)
    files.write("pay.txt", "salary")
    [path] = holders(layout.home, b"salary")
    with open(path, "rb"), pytest.raises(es.BusyError, match=r"/Workspace/pay\.txt is in use"):
        files.write("pay.txt", "redacted")
    assert files.read_text("pay.txt") == "salary"
    assert os.listdir(path.parent) == ["pay.txt"]
    files.purge("pay.txt")
    assert holders(layout.home, b"salary") == []


@on_windows
def test_a_restore_goes_on_past_a_file_that_another_program_has_open(layout, project, impatient):
    store = es.CheckpointStore(layout)
    for name in "ab":
        (project / name).write_bytes(b"old")
    checkpoint = store.create()
    for name in "ab":
        (project / name).write_bytes(b"newer")
    with open(project / "a", "rb"):
        result = store.restore(checkpoint.id)
    assert [(project / name).read_bytes() for name in "ab"] == [b"newer", b"old"]
    assert ["in use by another program" in why for why in result.kept.values()] == [True]


def test_a_restore_removes_a_newer_database(layout, project):
    store = es.CheckpointStore(layout)
    checkpoint = store.create()
    with contextlib.closing(sqlite3.connect(project / "new.db")) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x)")
    assert not store.restore(checkpoint.id).kept
    assert list(project.glob("new.db*")) == []


# Names from outside


@pytest.mark.parametrize(
    ("given", "on_disk_there"),
    [("12:30?.txt", "12_30_.txt"), ("aux.tar.gz", "_aux.tar.gz"), ("合同.", "合同"), ("a.txt:b", "a.txt_b")],
)
def test_an_upload_gets_the_nearest_name_that_the_system_allows(files, given, on_disk_there):
    first, second = files.upload(given, b"one"), files.upload(given, b"two")
    assert first.file_name == (on_disk_there if WINDOWS else given)
    assert (files.read_bytes(first.path), files.read_bytes(second.path)) == (b"one", b"two")


def test_an_archive_loses_no_file_to_a_forbidden_name(files):
    names = ["why?.txt", "why*.txt", "why_.txt", "nul/12:30.log", "end./a"]
    there = ["why_ (2).txt", "why_ (3).txt", "why_.txt", "_nul/12_30.log", "end/a"]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, name)
    files.write("a.zip", packed.getvalue())
    files.extract("a.zip")
    assert [files.read_text(f"a/{name}") for name in (there if WINDOWS else names)] == names


@on_windows
def test_a_checkout_of_a_bucket_skips_what_the_disk_cannot_name(on_disk, s3):
    files = router(on_disk(storage=bucket.storage(s3.port, os.urandom(8).hex())))
    for key in ("a.txt", "a.txt:b", "C:x/y", "con/z", "Docs/1", "docs/2", "Read.md", "read.md"):
        files.write(key, key)
    before = keys(files)
    with files.checkout("/Workspace") as checkout:
        assert sorted(os.listdir(checkout.path("/Workspace"))) == ["Docs", "Read.md", "a.txt"]
        with pytest.raises(es.InvalidPathError):
            checkout.path("/Workspace/D:x")
    assert sorted(checkout.skipped) == [f"/Workspace/{key}" for key in ("C:x", "a.txt:b", "con", "docs", "read.md")]
    assert keys(files) == before


# Edits that keep a file's size and time


def test_a_checkpoint_sees_such_an_edit(layout, project):
    store = es.CheckpointStore(layout)
    rewrite_unseen(project / "a.txt", b"first")
    store.create()
    rewrite_unseen(project / "a.txt", b"other")
    checkpoint = store.create()
    (project / "a.txt").unlink()
    store.restore(checkpoint.id)
    assert (project / "a.txt").read_bytes() == b"other"


def test_searches_and_pages_see_such_an_edit(mounted, project):
    padding = b"\n" + b"filler line\n" * 30_000  # What is learned of a small file is not remembered.
    hashes = set()
    for word in ("apple", "melon"):
        rewrite_unseen(project / "a.txt", word.encode() + padding)
        assert len(mounted.search(word)) == len(mounted.grep(word).matches) == 1
        hashes.add(mounted.read_page("a.txt").sha256)
    assert len(hashes) == 2


def test_a_checkout_brings_back_such_an_edit(mounted, project):
    rewrite_unseen(project / "a.txt", b"first")
    with mounted.checkout() as checkout:
        rewrite_unseen(checkout.path("a.txt"), b"other")
    assert (project / "a.txt").read_bytes() == b"other"


# Programs and their output


def test_a_checkout_is_removed_with_its_read_only_files(files):
    files.write("a.txt", "old")
    with files.checkout() as checkout:
        checkout.path("b.txt").write_bytes(b"new")
        checkout.path("b.txt").chmod(0o444)
    assert files.read_text("b.txt") == "new"
    assert not checkout.root.exists()


def test_the_sandbox_says_that_it_needs_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(es.ConfigError, match=r"needs Linux.*checkout"):
        es.Sandbox()


def test_git_settings_need_not_be_utf_8(mounted, project):
    (project / ".git").mkdir()
    (project / ".git/HEAD").write_bytes(b"ref: refs/heads/main\n")
    (project / ".git/config").write_bytes("[user]\nname = 张三\n[core]\nexcludesfile = rules\n".encode("gbk"))
    for name in ("rules", "a.log", "a.txt"):
        (project / name).write_bytes(b"*.log\n")
    assert [match.path for match in mounted.grep("log").matches] == ["/Workspace/a.txt", "/Workspace/rules"]


def test_a_command_prints_chinese_to_an_output_that_has_none(layout, project):
    checkpoint = es.CheckpointStore(layout).create()
    (project / "报告.txt").write_bytes("正文\n".encode())
    places = ["--home", layout.home, "--workspace", project]
    run = subprocess.run(
        [sys.executable, "-m", "echo_storage", "checkpoint", "diff", checkpoint.id, *places],
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert (run.returncode, run.stderr) == (0, b"")
    assert rb"\u62a5\u544a.txt" in run.stdout
