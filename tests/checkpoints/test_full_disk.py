"""Freeing space on a small file system that is really full."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from echo_storage import CheckpointStore, Layout
from tests.support import needs_tmpfs, plant

KB = 1024


def fill(disk):
    with open(disk / "filler", "ab", buffering=0) as filler, contextlib.suppress(OSError):
        while True:
            filler.write(bytes(4 * KB))
    assert free(disk) == 0


def free(disk):
    status = os.statvfs(disk)
    return status.f_bavail * status.f_frsize


def free_space_on(disk, project):
    def store_keeping(count):
        overrides = {"checkpoint": {"max_snapshots_per_workspace": count}}
        return CheckpointStore(Layout(disk / "home", project, overrides=overrides))

    store = store_keeping(10)
    plant(project, {"shared": os.urandom(150 * KB)})  # So the first pack cannot simply be deleted.
    made = []
    for _ in range(4):
        plant(project, {"own": os.urandom(200 * KB)})
        made.append(store.create())

    fill(disk)
    store.delete(made[3])
    assert free(disk) >= 200 * KB
    assert made[3].id in (disk / "home/data/checkpoints/store/ledger.json").read_text()

    fill(disk)
    store.delete(made[0])
    assert "too full" in store.prune().problems[0]
    assert (store.list(), store.verify()) == ([made[2], made[1]], [])

    fill(disk)
    report = store_keeping(1).prune()
    assert (report.deleted, report.problems) == ((made[1].id,), ())
    assert free(disk) >= 400 * KB
    assert (store.list(), store.verify()) == ([made[2]], [])


@needs_tmpfs
def test_delete_and_prune_free_space_on_a_full_disk(tmp_path, project):
    disk = tmp_path / "disk"
    disk.mkdir()
    # The mount is private to the child process, and goes with it.
    script = 'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk]
    try:
        subprocess.run([*on_small_disk, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("This needs to mount a tmpfs in a namespace of its own.")
    root = Path(__file__).parents[2]
    subprocess.run([*on_small_disk, sys.executable, "-m", __name__, disk, project], check=True, cwd=root)


if __name__ == "__main__":
    free_space_on(*map(Path, sys.argv[1:]))
