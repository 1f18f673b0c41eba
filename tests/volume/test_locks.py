import contextlib
import errno
import itertools
import os
import subprocess
import sys
import threading
import time

import pytest

from echo_storage import BusyError
from echo_storage.volume import LocalVolume, claims, locks
from tests.support import in_threads, killed, needs_fork

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has claims.")

FORK_AND_DIE = """
import os, pathlib, sys
from echo_storage.volume import LocalVolume
place = pathlib.Path(sys.argv[1])
with LocalVolume(place / "root", locks=place / "locks", portable=sys.argv[2] == "True").lock("a"):
    if os.fork() == 0:
        print(flush=True)
        sys.stdin.read()
    os._exit(0)
"""


def assert_busy(volume, key):
    def wait(index):
        with pytest.raises(BusyError), volume.lock(key, timeout=0.02):
            pass

    in_threads(wait, 1)


def test_a_wait_for_a_lock_ends(make):
    with make().lock("a"):
        assert_busy(make(), "a")
    with make().lock("a", timeout=0):
        pass


def test_an_error_of_the_block_comes_through_unchanged(make):
    own = OSError(errno.ENOENT, "The caller's own")
    with pytest.raises(OSError) as caught, make().lock("a"):
        raise own
    assert caught.value is own


def _die_holding(place):
    with LocalVolume(place / "root", locks=place / "locks").lock("a"):
        os.getlogin()


def test_a_lock_ends_with_its_process(make, tmp_path):
    assert killed("getlogin", 0, _die_holding, tmp_path)
    with make().lock("a", timeout=10):
        assert_busy(make(), "a")


@needs_fork
@pytest.mark.parametrize("portable", [False, True])
def test_a_lock_ends_with_its_process_although_a_forked_child_lives_on(tmp_path, portable):
    volume = LocalVolume(tmp_path / "root", locks=tmp_path / "locks", portable=portable)
    command = [sys.executable, "-c", FORK_AND_DIE, tmp_path, str(portable)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        assert (host.stdout.readline(), host.wait()) == (b"\n", 0)
        with volume.lock("a", timeout=0):
            pass


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_that_leaves_the_block_does_not_unlock_its_parent(make):
    with contextlib.ExitStack() as held:
        held.enter_context(make().lock("a"))
        if (child := os.fork()) == 0:
            try:
                held.close()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert_busy(make(), "a")


@linux_only
def test_whoever_has_waited_long_goes_first(tmp_path, monkeypatch):
    volume = LocalVolume(tmp_path, locks=tmp_path / "locks")
    monkeypatch.setattr(locks, "_WAITER_CLAIM_MILLISECONDS", 60_000)
    order = []

    def take(name):
        with volume.lock():
            order.append(name)

    waiter = threading.Thread(target=take, args=("waiter",))
    with volume.folder("") as folder, volume.lock():
        waiter.start()
        deadline = time.monotonic() + 10
        while not claims.is_claimed(folder.fd) and time.monotonic() < deadline:
            time.sleep(0.005)
        monkeypatch.setattr(locks.Wait, "has_been_long", lambda wait: threading.current_thread() is waiter)
    take("busy writer")
    waiter.join()
    assert order == ["waiter", "busy writer"]


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64k,nr_inodes=16", "none", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("This user cannot mount a disk.")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@linux_only
def test_a_full_disk_is_locked_and_freed(small_disk, make):
    make().put("d/a", bytes(64 * 1024))
    with pytest.raises(OSError) as caught:
        for number in itertools.count():
            make().put(f"d/{number}", b"")
    assert caught.value.errno == errno.ENOSPC
    with make().lock("never/made"), make().lock("another"):
        assert_busy(make(), "never/made")
        make().erase("d")
        assert_busy(make().child("never"), "made")  # Now there is room for the folder.
    with make().lock("never/made", timeout=0):
        assert make().stat("d") is None
