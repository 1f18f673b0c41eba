"""Requests and their cost, on a SeaweedFS on loopback."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import Row, race, timed
from echo_storage import ArtifactStore, Layout, SpaceRouter, SpillStore
from tests import bucket


def run(scratch, tree):
    with bucket.Server(scratch) as server, bucket.Proxy(server.port) as proxy:
        direct, counted = (
            Layout(scratch / "home", None, overrides={"storage": bucket.storage(port, "bench")})
            for port in (server.port, proxy.port)
        )
        yield from requests(counted, proxy)
        files, bare = SpaceRouter(direct), server.client()
        files.write("4k.txt", "x" * 4096)
        key = next(each["path"] for each in bare.list("bench").collect() if each["path"].endswith("/4k.txt"))
        times = race(lambda: files.read_text("4k.txt"), lambda: bare.get(key).bytes(), 1001)
        yield Row("read 4 KB from a bucket", "bare obstore get", *times, 1.5)

        with ThreadPoolExecutor(8) as pool:
            paths = [info.path for info in pool.map(lambda n: files.write(f"many/{n}", f"line {n}\n"), range(1000))]
        far, proxy.delay = SpaceRouter(counted), 0.02
        assert len(far.grep("line", "many").matches) == 1000
        times = timed(lambda: far.grep("line 999", "many")), timed(lambda: list(map(far.read_bytes, paths)))
        yield Row("grep over 1,000 files, 20 ms away", "one by one", *times, 1 / 8)


def requests(layout, proxy):
    """Each from a new store object, as in a web request."""
    SpaceRouter(layout).write("a.txt", "x")
    SpaceRouter(layout).read_text("a.txt")
    ref = SpillStore(layout).save("chat", "exec", "x" * 20_000).ref
    draft = ArtifactStore(layout).append("chat", ArtifactStore(layout).create("chat", "a.md").id, "x").id
    for work, call, most in (
        ("a read", lambda: SpaceRouter(layout).read_text("a.txt"), 1),
        ("a spill page", lambda: SpillStore(layout).read("chat", ref, 6000), 2),
        ("an append", lambda: ArtifactStore(layout).append("chat", draft, "x", 1), 4),
    ):
        yield Row(f"requests for {work}", "", proxy.count(call), None, most, "")
