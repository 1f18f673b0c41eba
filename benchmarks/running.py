"""The cost of a command, and of bringing files back."""

import itertools
import statistics
import subprocess
import time

from benchmarks.harness import Row, race, timed
from echo_storage import AgentSpace, Layout, Sandbox, SpaceRouter, Toolbox
from tests import bucket

BARE = """
bwrap --unshare-all --die-with-parent --new-session --clearenv --cap-drop ALL --ro-bind /usr /usr
--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp
/bin/sh -c true
"""


def run(scratch, tree):
    layout = Layout(scratch / "home", None)
    one = SpaceRouter(layout, "one")
    one.write("a.txt", "a")
    ours, bare = race(command(one), lambda: subprocess.run(BARE.split(), check=True), 31)
    yield Row("execute true, more than bare bubblewrap", "", ours - bare, None, 0.05)

    many = SpaceRouter(Layout(layout.home, None, overrides={"storage": {"fsync": False}}), "many")
    for path in tree.rglob("*.py"):
        many.write(path.relative_to(tree), path.read_bytes())
    subprocess.run("sync", check=True)
    many = SpaceRouter(layout, "many")
    yield Row("execute true over 10,000 files", "over one file", *race(command(many), command(one), 31), 1.2)
    mount = SpaceRouter(layout, spaces=[AgentSpace(directory=tree)])
    yield Row(
        "execute true over a mount of 10,000 files", "over one file", *race(command(mount), command(one), 31), 1.2
    )

    yield Row("bring back 1,000 new files", "writing them", *bringing_back(layout), 1.2)
    yield from in_a_bucket(scratch)


def command(files):
    tools = Toolbox("chat", files=files, runner=Sandbox())

    def execute():
        result = tools.call("execute", {"command": "true"})
        assert not result.is_error, result.text

    return execute


def bringing_back(layout):
    contents = {f"out/{number}.txt": f"{number:4096}".encode() for number in range(1000)}
    agents = map(str, itertools.count())

    def check_out():
        with SpaceRouter(layout, next(agents)).checkout() as box:
            box.path("out").mkdir()
            for path, data in contents.items():
                box.path(path).write_bytes(data)
            start = time.perf_counter()
        return time.perf_counter() - start

    def write():
        files = SpaceRouter(layout, next(agents))
        for path, data in contents.items():
            files.write(path, data)

    rounds = [(check_out(), timed(write)) for _ in range(5)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def in_a_bucket(scratch):
    with bucket.Server(scratch) as server, bucket.Proxy(server.port) as proxy:
        files = SpaceRouter(Layout(scratch / "home", None, overrides={"storage": bucket.storage(proxy.port, "bench")}))
        for number in range(100):
            files.write(f"{number}.txt", "old")
        execute = command(files)
        execute()
        files.write("0.txt", "new")
        yield Row("requests for a second command over 100 files, one changed", "", proxy.count(execute), None, 2, "")
