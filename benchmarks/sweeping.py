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
LATENCY = 0.02


def run(scratch, tree):
    log = a_drafts_log(scratch)
    with bucket.Server(scratch) as server, bucket.Proxy(server.port) as proxy:
        proxy.delay = LATENCY
        planted = 0
        for owners in SIZES:
            plant(server.port, range(planted, owners), log)
            planted = owners
            yield from with_nothing_due(scratch, proxy, owners)
        yield from a_week_later(scratch, proxy, planted)


def with_nothing_due(scratch, proxy, owners):
    store = client_of(proxy.port)
    pages = []
    bare_seconds = timed(lambda: store.once(lambda s3: pages.extend(map(len, s3.list("bench", chunk_size=1000)))))
    keys = sum(pages)

    proxy.requests.clear()
    started = time.perf_counter()
    cpu_before = time.process_time()
    reports = sweeper_of(scratch, proxy).run_once()
    own_seconds = time.process_time() - cpu_before + LATENCY * len(proxy.requests)
    seconds = time.perf_counter() - started
    assert (reports.deleted, reports.problems) == ((), ())
    assert reports["history"].kept_bytes == owners * len(b"text")

    what = f"{owners:,} owners ({keys:,} keys), nothing due"
    yield Row(f"requests for each 1,000 keys: {what}", "", len(proxy.requests) * 1000 / keys, None, 2, "")
    yield Row(f"sweep: {what}", "bare obstore listing", seconds, bare_seconds, 1.5)
    yield Row(f"CPU and 20 ms a request, scaled to a million: {what}", "", own_seconds * MILLION / owners, None, HOUR)
    yield Row(f"memory added by a sweep: {what}", "", memory_added(scratch, settings_of(proxy)), None, 16 * MB, "B")


def a_week_later(scratch, proxy, owners):
    """Every version, output and converted text is due."""
    proxy.requests.clear()
    deleted = sweeper_of(scratch, proxy).run_once(datetime.now(UTC) + timedelta(days=8)).deleted
    assert len(deleted) == owners + 2 * owners // 10
    deletes = sum(method != "GET" for method, _ in proxy.requests)
    what = f"{owners:,} owners, {len(deleted):,} files due"
    yield Row(f"requests that delete, for each 1,000 files: {what}", "", deletes * 1000 / len(deleted), None, 2, "")


def client_of(port):
    return connect(bucket.BUCKET, bucket.storage(port, "")["options"])


def settings_of(proxy):
    return {"storage": bucket.storage(proxy.port, "bench")}


def sweeper_of(scratch, proxy):
    return Sweeper(Layout(scratch / "home", None, overrides=settings_of(proxy)), spaces=SPACES)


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
    """Put the owners' keys directly."""
    client = client_of(port)
    objects = {key: data for number in numbers for key, data in objects_of(number, log).items()}

    def put(key):
        client.retried(lambda store: store.put(f"bench/data/{key}", objects[key]))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(put, objects))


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
