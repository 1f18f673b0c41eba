"""Release 0.1 and this checkout on one home. Each step runs in a process of its own, with one or the other.

It checks what docs/upgrading.md says: both what holds, and what does not hold until every process is upgraded.
It needs git, this repository's history, and the tests' SeaweedFS.

python -m benchmarks.side_by_side [WRITES]
"""

import io
import itertools
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests import bucket

RELEASE_COMMIT = "2400a67"
REPOSITORY = Path(__file__).resolve().parent.parent
NEW_SETTINGS = """
spaces: {draft_days: 30, draft_max_mb: 64, checkout_max_mb: 64, index_max_mb: 64, staging_max_mb: 64}
text: {ocr: false}
observability: {audit_max_mb: 0.01, audit_retention_days: 30}
checkpoint: {max_snapshots_per_workspace: 5}
"""


class Version:
    """`version.step(...)` runs that function of `side_by_side_steps.py`, and returns its result."""

    def __init__(self, code, root):
        self._code, self._root = code, root

    def start(self, step, *arguments):
        script = Path(__file__).with_name("side_by_side_steps.py")
        command = [sys.executable, "-P", script, self._code, self._root, step, json.dumps(arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": str(self._code)})

    def __getattr__(self, step):
        return lambda *arguments: result_of(self.start(step, *arguments))


def result_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(output)


def stored_by_the_new(root):
    patterns = ["spaces/sets-*/**/*", "spaces/*/*/sets/**/*", "indexes/**/*", "users/**/*"]
    paths = [path for pattern in patterns for path in (root / "home/data").glob(pattern)]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def settings(old, new, root, writes):
    """The old release takes a config with the new settings, without a warning."""
    assert old.warnings() == new.warnings() == []


def writers(old, new, root, writes):
    """Two writers of each release lose nothing in any store, and both releases read all of it."""
    report = old.prepare()
    names = {"old1": old, "old2": old, "new1": new, "new2": new}
    processes = [version.start("write", name, report, writes) for name, version in names.items()]
    spills = {token: ref for process in processes for token, ref in result_of(process).items()}
    assert len(spills) == 4 * writes
    for version in (old, new):
        assert version.check(report, spills) == []
    order = [token[:3] for token in new.read("shared.txt").split()[:-1]]
    turns = sum(first != second for first, second in itertools.pairwise(order))
    assert turns > 10, "The two releases did not really run side by side."
    print(f"    {len(spills):,} rounds, in which the releases took turns at the shared file {turns:,} times.")


def writers_in_a_bucket(old, new, root, writes):
    """The same holds in a bucket, where commit and undo also keep the old release's change."""
    with bucket.Server(root) as server:
        with (root / "home/config.yaml").open("a") as config:
            config.write(f"storage: {json.dumps(bucket.storage(server.port, 'shared'))}\n")
        writers(old, new, root, max(writes // 4, 25))
        sets_and_indexes(old, new, root, writes)


def checkpoints(old, new, root, writes):
    """Each restores the other's checkpoints. The old release's sweeper prunes a pinned one."""
    for taker, restorer in ((old, new), (new, old)):
        assert restorer.restore(taker.checkpoint("sound", {})) == "sound"
    pinned = new.checkpoint("pinned", {"pin": True})
    assert old.restore(pinned) == "pinned"
    assert pinned in new.many_checkpoints()
    assert old.sweep(0) == [] and pinned not in new.many_checkpoints()


def sets_and_indexes(old, new, root, writes):
    """Indexes, drafts and undo see the old release's writes, and its sweeper leaves what is new alone."""
    new.open_sets()
    old.edit("plan.txt", "last", "changed by the old release")
    assert new.find("changed by the old release") == {"grep": ["/Workspace/plan.txt"], "search": "/Workspace/plan.txt"}
    before = stored_by_the_new(root)
    assert old.sweep(1) == [] and stored_by_the_new(root) == before
    assert new.finish_sets() == "first\n\ncommitted\n\nchanged by the old release\n"


def purge(old, new, root, writes):
    """The old release's purge misses drafts and indexes. Running it again in the new one reaches them."""
    new.keep_a_secret()
    old.purge("secret.txt")
    assert holders(root, b"swordfish") and new.find("swordfish") == {"grep": [], "search": None}
    new.purge("secret.txt")
    assert not holders(root, b"swordfish")


def erase(old, new, root, writes):
    """A user of the old release is erased by id, but for spill of a chat that no database or audit log knows."""
    old.be_a_user()
    assert new.erase() == {"listed": ["known"]}
    assert not holders(root, b"words-of-known") and not holders(root, b"file-of-unlisted")
    assert [path.parts[-3] for path in holders(root, b"spill-of-unlisted")] == ["spill"]


def expiry(old, new, root, writes):
    """Each sweeper expires what the other release stored, and neither takes a live file."""
    for writer, sweeper in ((old, new), (new, old)):
        writer.leave_what_expires()
        assert holders(root, b"perishable")
        assert sweeper.sweep(40) == []
        assert not holders(root, b"perishable") and sweeper.read("kept.txt") == "lasting"
    new.open_sets()
    before = stored_by_the_new(root)
    assert old.sweep(400) == [] and stored_by_the_new(root) == before


CASES = [settings, writers, writers_in_a_bucket, checkpoints, sets_and_indexes, purge, erase, expiry]


def holders(root, words):
    return [path for path in (root / "home").rglob("*") if path.is_file() and words in path.read_bytes()]


def main(writes=200):
    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT, "echo_storage"], cwd=REPOSITORY)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(release := Path(scratch, "release"), filter="data")
        for case in CASES:
            root = Path(scratch, case.__name__)
            (root / "project").mkdir(parents=True)
            (root / "home").mkdir(mode=0o700)
            (root / "home/config.yaml").write_text(NEW_SETTINGS)
            print(case.__doc__, flush=True)
            case(Version(release, root), Version(REPOSITORY, root), root, writes)
    print("All of that holds.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
