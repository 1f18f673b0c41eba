"""Sweeping a disk that is really full: a small tmpfs, mounted in a namespace of the test's own."""

import contextlib
import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from echo_storage import AgentSpace, ArtifactStore, Layout, SpaceRouter, SpillStore, Sweeper
from tests.support import days_on, needs_tmpfs

MOUNT_AND_RUN = 'mount -t tmpfs -o size=512k,nr_inodes=100 tmpfs "$0" && exec "$@"'
SPACES = [AgentSpace(retention_days=1)]


def store_spill(layout):
    SpillStore(layout).save("chat", "exec", "x" * 9000)


def store_draft(layout):
    artifacts = ArtifactStore(layout)
    return artifacts.append("chat", artifacts.create("chat", "a.md").id, "x" * 3000)


def store_report(layout):
    ArtifactStore(layout).finalize("chat", store_draft(layout).id)


def store_file_and_version(layout):
    for text in "xy":
        SpaceRouter(layout, "agent", spaces=SPACES).write("a.txt", text * 9000)


STORES = [store_spill, store_draft, store_report, store_file_and_version]


def fill(folder):
    """Use up every block and every inode, so that not even a folder can be made."""
    folder.mkdir()
    with contextlib.suppress(OSError):
        (folder / "blocks").write_bytes(bytes(1 << 20))
    with contextlib.suppress(OSError):
        for number in itertools.count():
            (folder / str(number)).touch()


def first_sweep(disk, store):
    layout = Layout(disk / "home", None)
    store(layout)
    fill(disk / "filler")
    assert shutil.disk_usage(disk).free == 0
    reports = Sweeper(layout, spaces={"agent": SPACES}).run_once(days_on(99))
    outcome = {"deleted": len(reports.deleted), "problems": reports.problems, "freed": shutil.disk_usage(disk).free > 0}
    for folder in disk.iterdir():
        shutil.rmtree(folder)
    return outcome


@needs_tmpfs
def test_the_first_sweep_frees_space_whichever_store_holds_it(tmp_path):
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT_AND_RUN, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*on_small_disk, "true"], check=False).returncode:
        pytest.skip("This system does not let a test mount a tmpfs.")
    command = [*on_small_disk, sys.executable, "-m", __name__, tmp_path]
    output = subprocess.check_output(command, cwd=Path(__file__).parent.parent)
    assert json.loads(output) == [{"deleted": count, "problems": [], "freed": True} for count in (1, 1, 1, 2)]


if __name__ == "__main__":
    print(json.dumps([first_sweep(Path(sys.argv[1]), store) for store in STORES]))
