"""Staged copies are private, counted, swept and purged."""

import os
import stat

import echo_storage as es
from tests import bucket
from tests.running.support import execute, output, processes_with, wait_for
from tests.support import PROCESSES, days_on, plant, router, snapshot


def staged(layout):
    return [data for _, data in snapshot(layout.data_dir / "staging").values() if data]


def _host(home, marker):
    execute(router(es.Layout(home, None)), f"echo half-done > a.txt; sleep {marker}")


def test_a_killed_host_leaves_only_what_the_sweeper_removes(on_disk):
    layout = on_disk()
    files = router(layout)
    files.write("a.txt", "before")
    marker = f"50.{os.getpid()}"
    host = PROCESSES.Process(target=_host, args=(layout.home, marker))
    host.start()
    try:
        wait_for(lambda: list(layout.data_dir.glob("staging/runs/*/*/a.txt")) and processes_with(f"sleep\0{marker}"))
        assert es.Sweeper(layout).run_once(days_on(400))["staging"].deleted == ()
    finally:
        host.kill()
        host.join()
    wait_for(lambda: not processes_with(marker))

    staging = layout.data_dir / "staging"
    plant(staging, {"runs/foreign/notes": "not ours"})
    assert stat.S_IMODE(staging.stat().st_mode) == 0o700
    assert layout.usage()["staging"].bytes >= len("half-done")
    assert len(es.Sweeper(layout).run_once(dry_run=True)["staging"].deleted) == 1
    assert b"half-done\n" in staged(layout)
    es.Sweeper(layout).run_once()
    assert os.listdir(staging / "runs") == ["foreign"]
    assert files.read_text("a.txt") == "before"


def test_the_copy_of_a_bucket_is_purged_capped_and_swept(s3, on_disk, tmp_path):
    storage = bucket.storage(s3.port, tmp_path.name)
    layout = on_disk(storage=storage)
    files = router(layout)
    files.write("/User/secret.txt", "secret")
    files.write("/User/other.txt", "other" * 1000)
    output(files, "true")
    assert b"secret" in staged(layout)
    files.purge("/User/secret.txt")
    assert not any(b"secret" in data for data in staged(layout))

    output(files, "true")
    assert es.Sweeper(layout).run_once()["staging"].deleted == ()
    assert len(es.Sweeper(layout).run_once(days_on(8), dry_run=True)["staging"].deleted) == 3
    small = on_disk(storage=storage, spaces={"staging_max_mb": 0.001})
    assert "staging_max_mb" in execute(router(small), "true").text
    es.Sweeper(small).run_once()
    assert not any(b"other" in data for data in staged(layout))
