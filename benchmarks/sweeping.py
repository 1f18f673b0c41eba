"""Sweeping a bucket of many owners, on a SeaweedFS behind a proxy that adds 20 ms to each request."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from benchmarks.harness import MB, Row, memory_of, timed
from echo_storage import Layout, PersonalSpace, SpaceRouter, Sweeper
from echo_storage.artifacts.manifest import Manifest
from echo_storage.names import digest
from echo_storage.spaces import folders
from echo_storage.spaces.history import new_version_id
from echo_storage.volume.bucket import connect
from tests import bucket

SIZES = (2_000, 20_000)
SPACES = {"agent": [PersonalSpace(retention_days=365)]}
HASH = hashlib.sha256(b"text").hexdigest()
MILLION = 1_000_000
HOUR = 3600


def run(scratch, tree):
    log = a_drafts_log(scratch)
    with bucket.Server(scratch) as server, bucket.Proxy(server.port) as proxy:
        proxy.delay = 0.02
        overrides = {"storage": bucket.storage(proxy.port, "bench")}
        sweeper = Sweeper(Layout(scratch / "home", None, overrides=overrides), spaces=SPACES)
        planted = keys = 0
        for owners in SIZES:
            keys += plant(server.port, range(planted, owners), log)
            planted = owners
            what = f"{owners:,} owners ({keys:,} keys), nothing due"
            proxy.requests.clear()
            started = time.perf_counter()
            reports = sweeper.run_once()
            seconds = time.perf_counter() - started
            assert (reports.deleted, reports.problems) == ((), ())
            assert reports["history"].kept_bytes == owners * len(b"text")
            yield Row(f"requests for each 1,000 keys: {what}", "", len(proxy.requests) * 1000 / keys, None, 2, "")
            yield Row(f"sweep, scaled to a million: {what}", "", seconds * MILLION / owners, None, HOUR)
            yield Row(f"memory added by a sweep: {what}", "", memory_added(scratch, overrides), None, 64 * MB, "B")

        proxy.requests.clear()
        deleted = []
        seconds = timed(lambda: deleted.extend(sweeper.run_once(datetime.now(UTC) + timedelta(days=8)).deleted))
        assert len(deleted) == planted + 2 * planted // 10
        deletes = sum(method != "GET" for method, _ in proxy.requests)
        what = f"{planted:,} owners, {len(deleted):,} files due"
        yield Row(f"requests that delete, for each 1,000 files: {what}", "", deletes * 1000 / len(deleted), None, 2, "")
        yield Row(f"sweep: {what}", "", seconds, None, HOUR)


def memory_added(scratch, overrides):
    setup = (
        f"layout = Layout({str(scratch / 'home')!r}, None, overrides={overrides!r})\n"
        "SpaceRouter(layout).exists('a')\n"
        "sweeper = Sweeper(layout, spaces={'agent': [PersonalSpace(retention_days=365)]})"
    )
    added, _ = memory_of(setup, "assert sweeper.run_once().kept_bytes")
    return added


def a_drafts_log(scratch):
    layout = Layout(scratch / "model", None)
    SpaceRouter(layout).draft("draft")
    [log] = layout.spaces_dir.rglob("log")
    return log.read_bytes()


def plant(port, numbers, log):
    """Put the owners' keys directly, and say how many."""
    client = connect(bucket.BUCKET, bucket.storage(port, "")["options"])
    objects = {key: data for number in numbers for key, data in objects_of(number, log).items()}

    def put(key):
        client.retried(lambda store: store.put(f"bench/data/{key}", objects[key]))

    with ThreadPoolExecutor(8) as pool:
        return len(list(pool.map(put, objects)))


def objects_of(number, log):
    """Each has a file and an old version. One in ten also has converted text, an output, a report and a set."""
    user = f"user-{number}"
    space = "spaces/" + folders.owner_folder(PersonalSpace(), "agent", user)
    version = new_version_id(time.time_ns(), HASH, None, for_a_set=False)
    objects = {f"{space}/files/a.txt": b"text", f"{space}/history/a.txt.{version}": b"text"}
    if number % 10:
        return objects
    session = digest(user)
    report = Manifest(session[:16], session, "a.md", "", datetime.now(UTC).isoformat(), "final", 4, HASH)
    change_set = f"spaces/{folders.sets_folder('agent', user)}/{session[:16]}"
    return objects | {
        f"{space}/text/1-{HASH}.text": b"text",
        f"spill/session-{session[:12]}/00000000-exec.txt": b"text",
        f"artifacts/{session}/{report.id}/manifest.json": report.encode(),
        f"artifacts/{session}/{report.id}/content": b"text",
        f"{change_set}/log": log,
        f"{change_set}/landing": b"",
    }
