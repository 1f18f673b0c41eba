"""Eight processes and many users on one home, under random SIGKILLs, checked against what was acknowledged.

Backups are taken meanwhile, and the last is checked in the same way against what was acknowledged before it began.

python -m benchmarks.soak [OPERATIONS]
"""

import collections
import contextlib
import json
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import echo_storage as es

WORKERS, USERS, SHARED = 8, 40, 60
FRAME = [*(f"[{number}]" for number in range(WORKERS + 1)), "END"]  # Each worker's own line, and one for all.


def layout_of(root, worker=0, home="home"):
    return es.Layout(root / home, root / f"project{worker}")


def router(root, user, home="home"):
    return es.SpaceRouter(layout_of(root, home=home), user=user, spaces=[es.AgentSpace(), es.PersonalSpace()])


def body(user, token):
    """Text that tells whose it is, and whether it is whole."""
    return f"{user} {token}\n" * 30


def pair(token):
    """Two files that a change set makes, or takes back, together."""
    return [f"/User/sets/{token}.{half}" for half in "ab"]


class Worker:
    """It logs what it is about to do, and then that it was acknowledged. Each token is used once."""

    def __init__(self, root, number, life):
        self.root, self.number, self.life, self.chance = root, number, life, random.Random(life)
        self.log = os.open(root / f"log-{life:06}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.drafts, self.known = json.loads((root / "drafts").read_text()), {}

    def run(self):
        kinds = {"write": 250, "read": 250, "delete": 50, "search": 40, "edit": 150, "append": 150, "upload": 40}
        kinds |= {"spill": 60, "checkpoint": 9, "commit": 30, "undo": 30, "sweep": 0.3}
        for count in range(10**9):
            self.user, token = f"u{self.chance.randrange(USERS)}", f"{self.life}.{count}"
            self.files = router(self.root, self.user)
            self.tools = es.Toolbox("chat", files=self.files, spill=es.SpillStore(self.files.layout))
            [kind] = self.chance.choices(list(kinds), list(kinds.values()))
            place = self.chance.randrange(SHARED) if kind in ("edit", "append") else self.own_path()
            started = time.monotonic()
            os.write(self.log, json.dumps([kind, self.user, place, token]).encode())
            os.write(self.log, b"\t" + json.dumps(getattr(self, kind)(place, token)).encode() + b"\n")
            if (self.root / "backing up").exists():  # Flat out, eight writers would leave it a ninth of the CPU.
                time.sleep((WORKERS - 1) * (time.monotonic() - started))

    def own_path(self):
        return f"/User/w{self.number}/{self.chance.randrange(4)}.txt"

    def call(self, name, **arguments):
        result = self.tools.call(name, arguments)
        assert not result.is_error or (result.code == "not_found" and name != "edit_file"), result.text
        return result

    def write(self, path, token):
        assert self.call("write_file", path=path, content=body(self.user, token)).cards
        self.known[self.user, path] = token

    def delete(self, path, token):
        self.call("delete_file", path=path)
        self.known[self.user, path] = None

    def read(self, path, token):
        text = self.files.read_text(path) if self.files.exists(path) else None
        found = text and text.split()[1]
        assert text in (None, body(self.user, found)) and self.known.get((self.user, path), found) == found

    def search(self, path, token):
        assert all(each.text.split()[0] == self.user for each in self.files.grep(r"^u\d", "/User", limit=200).matches)

    def edit(self, index, token):
        self.call("edit_file", path=f"shared/{index}.txt", old_string="END", new_string=f"{token} END")

    def append(self, index, token):
        es.ArtifactStore(self.files.layout).append("shared", self.drafts[index], f"{token} ")

    def upload(self, path, token):
        return self.files.upload("同名.txt", body(self.user, token)).path

    def spill(self, path, token):
        return re.search(r'ref="(.+?)"', self.tools.offload("exec", body(self.user, token) * 40))[1]

    def checkpoint(self, path, token):
        store, file = es.CheckpointStore(layout := layout_of(self.root, self.number)), layout.workspace / "work.txt"
        file.write_text(token)
        taken = store.create(token)
        file.write_text("ruined")
        assert store.restore(taken).state == file.read_text() == token

    def commit(self, path, token):
        draft = self.files.draft(token)
        for each in pair(token):
            draft.write(each, body(self.user, token))
        assert draft.commit().written == pair(token)

    def undo(self, path, token):
        """Others may edit the shared file in between, and the undo must take back only its own line."""
        turn = self.files.record(token)
        for each in pair(token):
            turn.write(each, body(self.user, token))
        turn.edit(f"shared/{self.chance.randrange(SHARED)}.txt", f"[{self.number}]\n", f"[{self.number}]\n~{token}\n")
        while True:
            with contextlib.suppress(es.ConflictError):  # An edit came in midway, and the undo was rolled back.
                assert turn.undo().removed == pair(token)
                return

    def sweep(self, path, token):
        assert all("was interrupted" in each for each in es.Sweeper(self.files.layout).run_once().problems)


def work(root, number, life):
    Worker(root, number, life).run()


def acknowledged(root):
    """How many operations each log has seen through."""
    return {path: path.read_bytes().count(b"\n") for path in root.glob("log-*")}


def soak(root, operations, kill_every=1.0, backups_at=(0.1, 0.3, 0.6)):
    """Returns how many operations were acknowledged, and how many processes were killed.

    `backups_at` are the shares of the operations after which a backup is taken, each into the same folder.
    """
    backups_due = [share * operations for share in backups_at]
    for index in range(SHARED):
        router(root, "u0").write(f"shared/{index}.txt", "".join(f"{line}\n" for line in FRAME))
    drafts = [es.ArtifactStore(layout_of(root)).create("shared", "a.md").id for _ in range(SHARED)]
    (root / "drafts").write_text(json.dumps(drafts))
    context, chance, running, lives = multiprocessing.get_context("forkserver"), random.Random(0), {}, 0
    try:
        while backups_due or sum(acknowledged(root).values()) < operations:
            for number in set(range(WORKERS)) - running.keys():
                (root / f"project{number}").mkdir(exist_ok=True)
                running[number] = context.Process(target=work, args=(root, number, lives := lives + 1))
                running[number].start()
            time.sleep(chance.uniform(0, 2 * kill_every))
            if backups_due and sum(acknowledged(root).values()) >= backups_due[0]:
                del backups_due[0]
                before_backup = acknowledged(root)
                (root / "backing up").touch()
                assert es.backup(layout_of(root), root / "backup").kept == {}
                (root / "backing up").unlink()
            assert all(each.is_alive() for each in running.values()), "A worker failed."
            (victim := running.pop(chance.randrange(WORKERS))).kill()
            victim.join()
    finally:
        for each in running.values():
            each.kill()
            each.join()
    check(root, drafts, "backup", before_backup)
    assert all("was interrupted" in each for each in es.Sweeper(layout_of(root, home="backup")).run_once().problems)
    return check(root, drafts, "home", acknowledged(root)), lives


def entries(root, counts):
    """Each operation in its worker's order, with its result; `...` unless it is among the acknowledged `counts`."""
    for path in sorted(root.glob("log-*")):
        for number, line in enumerate(path.read_text().splitlines()):
            asked, _, result = line.partition("\t")
            yield *json.loads(asked), json.loads(result) if number < counts.get(path, 0) else ...


def check_set(files, kind, token, sure):
    chosen = files.draft(token) if kind == "commit" else files.record(token)  # This rolls back what a kill left.
    assert not sure or chosen.state == {"commit": "committed", "undo": "undone"}[kind]
    present = [each for each in pair(token) if files.exists(each)]
    if chosen.state == "recording":
        assert set(present) <= {change.path for change in chosen.changes()}
    else:
        assert present == (pair(token) if chosen.state == "committed" else [])


def check(root, drafts, home, acknowledged_counts):
    layout, done = layout_of(root, home=home), 0
    artifacts, routers = es.ArtifactStore(layout), {f"u{n}": router(root, f"u{n}", home) for n in range(USERS)}
    landed = {
        "edit": [routers["u0"].read_text(f"shared/{index}.txt") for index in range(SHARED)],
        "append": [artifacts.open("shared", artifacts.finalize("shared", each).id).read().decode() for each in drafts],
    }
    landed = {kind: [collections.Counter(text.split()) for text in texts] for kind, texts in landed.items()}
    written, may_hold = collections.defaultdict(set), collections.defaultdict(lambda: {None})
    for kind, user, place, token, result in entries(root, acknowledged_counts):
        done += (sure := result is not ...)
        if kind in landed:
            assert landed[kind][place].pop(token, 0) in ((1,) if sure else (0, 1)), (kind, token)
        elif kind in ("write", "delete"):
            text = body(user, token) if kind == "write" else None
            may_hold[user, place] = {text} | (set() if sure else may_hold[user, place])
            written[user, place].update([text] * (sure and kind == "write"))
        elif kind in ("commit", "undo"):
            check_set(routers[user], kind, token, sure)
            for counts in landed["edit"] if not sure else ():
                counts.pop(f"~{token}", None)
        elif kind == "upload" and sure:
            assert routers[user].read_text(result) == body(user, token)
        elif kind == "spill" and sure:
            session = es.Toolbox("chat", files=routers[user]).session
            assert es.SpillStore(layout).read(session, result, max_bytes=10**6).text == body(user, token) * 40
    assert all(left.keys() <= set(FRAME) for counts in landed.values() for left in counts), (
        "Something came from nowhere."
    )
    for (user, path), possible in may_hold.items():
        now = routers[user].read_text(path) if routers[user].exists(path) else None
        old = {routers[user].open(path, version=each).read().decode() for each in routers[user].history(path)}
        assert now in possible and written[user, path] <= {now, *old}, (user, path)
    assert all(es.CheckpointStore(layout_of(root, number, home)).verify() == [] for number in range(WORKERS))
    return done


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        started, counts = time.monotonic(), soak(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100_000)
        print("{:,} operations checked, with {} kills, in {:.0f} s.".format(*counts, time.monotonic() - started))
