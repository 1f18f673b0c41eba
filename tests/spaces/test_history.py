import contextlib
import errno
import os
import time

import pytest

from echo_storage import (
    AgentSpace,
    BackendError,
    ConfigError,
    ConflictError,
    LimitError,
    NotFoundError,
    PersonalSpace,
    SpaceRouter,
    Sweeper,
)
from echo_storage.layout import shared_volume
from echo_storage.spaces.history import History
from echo_storage.volume import Volume
from tests.support import (
    HAS_LINKS,
    WINDOWS,
    NativeFolder,
    disk_only,
    in_processes,
    link_if_possible,
    mounted,
    plant,
    router,
    snapshot,
)


def contents(files, path):
    return [files.open(each.path, version=each).read() for each in files.history(path)]


@pytest.mark.parametrize("name", ["d/a.txt", "中" * 85, "cafe\u0301"], ids=range(3))
def test_every_change_keeps_what_it_replaced(files, name):
    files.write(name, "1")
    files.write(name, b"2")
    files.edit(name, "2", "3")
    files.move(files.write("other", "4").path, name, overwrite=True)
    files.delete(name)
    assert contents(files, name) == [b"4", b"3", b"2", b"1"]
    assert files.glob("*") == files.grep(".").matches == []
    assert files.read_text(files.revert(name).path) == "4"
    files.revert(name, files.history(name)[-1].id)
    assert (files.read_text(name), contents(files, name)[0]) == ("1", b"4")


def test_a_deleted_folder_can_be_brought_back(files):
    for name in ("d", "d2"):
        files.delete(files.write(name, "was a file").path)
    for name in ("d/a", "d/e/b"):
        files.write(name, name)
    files.delete("d", recursive=True)
    assert sorted(each.path for each in files.history("d")) == ["/Workspace/d", "/Workspace/d/a", "/Workspace/d/e/b"]
    assert files.read_text(files.revert("d/e/b").path) == "d/e/b"


def test_a_change_that_fails_makes_no_version(files):
    files.write("a", "1")
    with pytest.raises(ConflictError):
        files.write("a", "2", if_sha256="0" * 64)
    for version in (None, "../../files/a", "0" * 19 + "-00000000"):
        with pytest.raises(NotFoundError, match="See its history"):
            files.revert("a", version)
    assert files.history("a") == []


def test_history_is_private_to_the_owner(layout, files):
    files.delete(files.write("/User/a", "private").path)
    assert router(layout, "u2").history("/User") == []
    with pytest.raises(NotFoundError):
        router(layout, "u2").revert("/User/a", files.history("/User/a")[0])


@pytest.mark.parametrize("path", ["/User/d/secret", "/User/d", "/User"])
def test_purge_leaves_no_trace(layout, files, path):
    router(layout, "u2").write("/User/d/kept", "theirs")
    for text in ("secret 1", "secret 2"):
        files.write("/User/d/secret", text)
    files.purge(path)
    files.purge(path)
    left = [(node.key, node.read()) for node in shared_volume(layout, layout.spaces_dir).walk() if node.kind == "file"]
    assert "secret" not in str(left) and "theirs" in str(left)


def test_a_mount_s_history_is_kept_outside_it_by_its_real_path(on_disk, project, tmp_path):
    files = mounted(on_disk(), plant(project, {"a": "1"}))
    with open(project / "a", "r+") as editor:
        if WINDOWS:  # A file that Python holds open cannot be replaced there.
            editor.close()
        files.write("a", "2")
        if not editor.closed:
            editor.write("scribbled on the old inode")
    link_if_possible(tmp_path / "alias", project)
    alias = tmp_path / "alias" if HAS_LINKS else project / "../project"
    assert contents(mounted(on_disk(), alias), "a") == [b"1"] and list(snapshot(project)) == ["a"]
    files.purge("/Project")
    assert (files.history("a"), files.read_text("a")) == ([], "2")


def limited(layout, user="u"):
    return SpaceRouter(layout, user=user, spaces=[AgentSpace(), PersonalSpace(quota_mb=1 / 1024)])


def test_a_write_past_the_quota_changes_nothing(layout):
    files = limited(layout)
    files.write("/User/a", "x" * 1000)
    for name in "bc":
        files.write(f"d/{name}", "x" * 20)
    for call in (
        lambda: limited(layout).write("/User/new/b", "x" * 25),
        lambda: files.write("/User/a", b"x" * 1025),
        lambda: files.edit("/User/a", "x", "yy", replace_all=True),
        lambda: files.move("d", "/User/d"),
        lambda: files.upload("big", b"x" * 25),
    ):
        with pytest.raises(LimitError, match="quota of 1 KB"):
            call()
    assert ([each.path for each in files.ls("/User")], files.history("/User")) == (["/User/a"], [])
    files.write("/User/a", "y" * 1024)
    limited(layout, "another").write("/User/a", "x" * 1024)
    files.delete("/User/a")
    files.move("d", "/User/d")


def test_the_check_does_not_walk_on_every_write_yet_sees_other_routers(layout, monkeypatch):
    limited(layout).write("/User/first", "x")
    with monkeypatch.context() as patch:
        patch.delattr(Volume, "measure")
        limited(layout).write("/User/second", "x")
        router(layout, "u").write("/User/unlimited", "x" * 2000)
        limited(layout).write("/User/unlimited", "x" * 1500)
    with pytest.raises(LimitError):
        limited(layout).write("/User/third", "x")


def _fill(index, layout):
    for n in range(8):
        with contextlib.suppress(LimitError):
            limited(layout).write(f"/User/{index}/{n}", "x" * 100)


def test_racing_writers_fill_the_quota_exactly(on_disk):
    in_processes(_fill, 4, on_disk())
    assert len(limited(on_disk()).glob("*")) == 10


@pytest.mark.parametrize("value", [0, -1, "5", True, float("nan")])
def test_limits_must_be_positive(value):
    with pytest.raises(ConfigError):
        AgentSpace(quota_mb=value)


@disk_only
@pytest.mark.parametrize("size", [1000, 1])
def test_a_write_that_fails_leaves_the_quota_as_it_was(layout, monkeypatch, size):
    files, real = limited(layout), NativeFolder.rename
    files.write("/User/a", "x" * 500)

    def rename(folder, name, other, target):
        if target == "a":
            raise OSError(errno.EIO, "Input/output error")
        real(folder, name, other, target)

    monkeypatch.setattr(NativeFolder, "rename", rename)
    with pytest.raises(BackendError):
        files.write("/User/a", "x" * size)
    with pytest.raises(LimitError):
        files.write("/User/b", "x" * 525)
    assert files.write("/User/b", "x" * 524).size == 524


@disk_only
def test_a_damaged_total_is_counted_again(layout):
    limited(layout).write("/User/a", "x" * 1000)
    [total] = layout.home.rglob("used.json")
    total.write_text("{")
    with pytest.raises(LimitError):
        limited(layout).write("/User/b", "x" * 25)
    assert limited(layout).write("/User/b", "x" * 24).size == 24


def test_a_deleted_file_over_the_size_limit_comes_back(on_disk, project):
    layout = on_disk(spaces={"max_file_mb": 1 / 1024, "history_max_mb": 1 / 1024})
    files = mounted(layout, plant(project, {"small": "s", "video": b"v" * 5000}))
    files.delete("small")
    files.delete("video")
    assert (files.revert("video").size, files.revert("small").size) == (5000, 1)


def test_the_cap_holds_without_a_sweep_and_takes_surplus_versions_first(configured):
    layout = configured(spaces={"history_max_mb": 10 / 1024})
    files = router(layout)
    files.delete(files.write("only", "precious").path)
    for number in range(12):
        files.write("big", b"%3000d" % number)
        assert sum(each.size for each in files.history("/Workspace")) <= 10 * 1024
    Sweeper(layout).run_once()
    assert [int(each) for each in contents(files, "big")] == [10, 9, 8]
    assert contents(files, "only") == [b"precious"]


def test_versions_keep_their_order_whatever_the_clock_does(layout, monkeypatch):
    real = time.time_ns
    for number, hours in enumerate([0, 0, -1, -1, -5, 0, 2, 0]):
        monkeypatch.setattr(time, "time_ns", lambda hours=hours: real() + hours * 3600 * 10**9)
        router(layout).write("plan", str(number))
    assert b"".join(contents(router(layout), "/Workspace/plan")) == b"6543210"


@disk_only
def test_a_card_finds_its_version_among_many_without_reading_them(files, monkeypatch):
    cards = [files.download(files.write("a", f"{number:03}")) for number in range(30)]
    real, opened = History.open, []
    monkeypatch.setattr(History, "open", lambda *arguments: opened.append(1) or real(*arguments))
    assert (cards[3].open().read(), len(opened)) == (b"003", 1)


def test_a_card_follows_its_content_to_other_names(files):
    card = files.download(files.write("d/draft", "report"))
    files.move("d", "e")
    files.write("d/draft", "other!")
    assert card.open().read() == b"report"
    files.write("e/draft", "changed")
    assert card.open().read() == b"report"
    files.purge("e")
    with pytest.raises(NotFoundError):
        card.open()


def test_a_forged_card_finds_nothing_that_a_mount_hides(on_disk, project):
    files = mounted(on_disk(), plant(project, {"seen": "secret", ".echo-agent/hidden": "secret"}))
    card = files.download("seen")
    files.purge("seen")
    with pytest.raises(NotFoundError):
        card.open()


@disk_only
def test_a_full_disk_does_not_stop_a_delete_or_a_purge(layout, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    files = limited(layout)
    for name in "ab":
        files.write(f"/User/{name}", "x" * 500)
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", full)
        files.delete("/User/a")
        files.purge("/User/b")
    assert files.revert("/User/a").size == 500
    assert files.write("/User/c", "x" * 524).size == 524
    monkeypatch.setattr(os, "link", full)
    if WINDOWS:  # There, a copy is tried after any failure of a link.
        monkeypatch.setattr(os, "write", full)
    with pytest.raises(BackendError, match="too full to keep the old version of /User/a"):
        files.delete("/User/a")
    files.purge("/User/a")
    assert files.glob("*") == ["/User/c"]
