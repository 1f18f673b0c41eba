"""Eight processes and many users on one home, under random SIGKILLs, checked against what was acknowledged.

Backups are taken meanwhile, and the last is checked in the same way against what was acknowledged before it began.

A long soak runs in rounds, each with a fresh home and its own check. SIGTERM ends it early, with the check and the
true count. The folder of a round that fails is kept.

python -m benchmarks.soak [OPERATIONS [OPERATIONS_IN_A_ROUND]]
"""

import collections
import contextlib
import json
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

import echo_storage as es
from tests.support import KILL, PROCESSES, WINDOWS

WORKERS, USERS, SHARED = 8, 40, 60
FRAME = [*(f"[{number}]" for number in range(WORKERS + 1)), "END"]  # Each worker's own line, and one for all.
WEIGHTS = {"write": 250, "read": 300, "delete": 50, "edit": 150, "append": 150, "upload": 20, "spill": 50}
WEIGHTS |= {"commit": 10, "undo": 10, "execute": 5, "checkout": 5, "checkpoint": 3, "sweep": 0.1}
WEIGHTS |= {"grep": 10, "indexed_grep": 20, "search": 5, "index": 2}
if sys.platform != "linux" or not shutil.which("bwrap"):
    del WEIGHTS["execute"]
PRELOADED = ["tools", "running", "artifacts", "checkpoints", "sweeper"]  # So that a new worker starts at once.
ENDING = threading.Event()
KILLED = -KILL  # The exit code after `Process.kill`, on Windows too.


def layout_of(root, worker=0, home="home"):
    return es.Layout(root / home, root / f"project{worker}")


def router(root, user, home="home"):
    return es.SpaceRouter(layout_of(root, home=home), user=user, spaces=[es.AgentSpace(), es.PersonalSpace()])


def body(user, token):
    """Text that tells whose it is, and whether it is whole."""
    return f"{user} {token}\n" * 30


def pair(token):
    """Two files that a change set, a command or a checkout makes together."""
    return [f"/User/sets/{token}.{half}" for half in "ab"]


class Worker:
    """It logs what it is about to do, and then that it was acknowledged. Each token is used once."""

    def __init__(self, root, number, life):
        self.root, self.number, self.life, self.chance = root, number, life, random.Random(life)
        self.log = os.open(root / f"log-{life:06}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.drafts, self.known = json.loads((root / "drafts").read_text()), {}

    def run(self):
        for count in range(10**9):
            self.user, token = f"u{self.chance.randrange(USERS)}", f"t{self.life}x{count}"
            self.files = router(self.root, self.user)
            [kind] = self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
            place = self.chance.randrange(SHARED) if kind in ("edit", "append", "checkout") else self.own_path()
            started = time.monotonic()
            os.write(self.log, json.dumps([kind, self.user, place, token]).encode())
            os.write(self.log, b"\t" + json.dumps(getattr(self, kind)(place, token)).encode() + b"\n")
            if (self.root / "backing up").exists():  # Flat out, eight writers would leave it a ninth of the CPU.
                time.sleep((WORKERS - 1) * (time.monotonic() - started))

    def own_path(self):
        return f"/User/w{self.number}/{self.chance.randrange(4)}.txt"

    def tools(self, **options):
        return es.Toolbox("chat", files=self.files, spill=es.SpillStore(self.files.layout), **options)

    def call(self, name, **arguments):
        result = self.tools().call(name, arguments)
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

    def held_token(self, path):
        """The token in one of this worker's own files, which no one else writes."""
        return self.files.read_text(path).split()[1] if self.files.exists(path) else None

    def grep(self, path, token):
        assert all(each.text.split()[0] == self.user for each in self.files.grep(r"^u\d", "/User", limit=200).matches)

    def index(self, path, token):
        self.files.index("/User")

    def indexed_grep(self, path, token):
        """All workers share the index, and it is mostly older than the file."""
        held = self.held_token(path)
        found = self.files.grep(f" {held or token}$", "/User", limit=200)
        assert [each.path for each in found.matches] == [path] * (30 if held else 0) or found.timed_out, found

    def search(self, path, token):
        held = self.held_token(path)
        hits = self.files.search(f"{self.user} {held or token}", "/User")
        assert not held or hits[0].path == path, (held, hits)
        for hit in hits:
            owner, shown = hit.text.split()[:2]
            assert owner == self.user
            if hit.path.startswith(f"/User/w{self.number}/"):
                assert shown == self.held_token(hit.path)

    def edit(self, index, token):
        self.call("edit_file", path=f"shared/{index}.txt", old_string="END", new_string=f"{token} END")

    def append(self, index, token):
        es.ArtifactStore(self.files.layout).append("shared", self.drafts[index], f"{token} ")

    def upload(self, path, token):
        return self.files.upload("同名.txt", body(self.user, token)).path

    def spill(self, path, token):
        return re.search(r'ref="(.+?)"', self.tools().offload("exec", body(self.user, token) * 40))[1]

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

    def execute(self, path, token):
        """The command must see this worker's last write, and its two files come back together."""
        made = f"yes {self.user} {token} | head -30 | tee {' '.join(pair(token))} > /dev/null"
        command = f"mkdir -p /User/sets && {made} && (head -1 {path} || echo absent)"
        result = self.tools(runner=es.Sandbox(timeout=3600)).call("execute", {"command": command})
        held = self.held_token(path)
        assert not result.is_error and (f"{self.user} {held}" if held else "absent") in result.text, result.text
        return True

    def checkout(self, index, token):
        """Its line in the shared file is merged with what others wrote meanwhile. False if it was refused."""
        own_line = f"[{self.number}]\n"
        try:
            with self.files.checkout(f"shared/{index}.txt") as box:
                shared = box.path(f"shared/{index}.txt")
                shared.write_text(shared.read_text().replace(own_line, f"{own_line}{token}\n"), newline="\n")
                box.path("/User/sets").mkdir(parents=True, exist_ok=True)
                for each in pair(token):
                    box.path(each).write_text(body(self.user, token), newline="\n")
        except es.ConflictError:
            return False
        return True

    def sweep(self, path, token):
        assert all("was interrupted" in each for each in es.Sweeper(self.files.layout).run_once().problems)


def work(root, number, life):
    Worker(root, number, life).run()


class Logs:
    """How many operations each log has seen through. Each byte is read once."""

    def __init__(self):
        self.counts, self.offsets = collections.Counter(), collections.Counter()

    def catch_up(self, paths):
        for path in paths:
            with contextlib.suppress(FileNotFoundError), path.open("rb") as stream:
                stream.seek(self.offsets[path])
                self.counts[path] += stream.read().count(b"\n")
                self.offsets[path] = stream.tell()
        return self.counts.total()


def soak(root, operations, kill_every=400, backups_at=(0.1, 0.3, 0.6)):
    """Returns how many operations of each kind were acknowledged, and how many processes were killed.

    `kill_every` is the mean number of operations between two kills, so a busy machine does the same work.
    `backups_at` are the shares of the operations after which a backup is taken, each into the same folder.
    """
    backups_due = [share * operations for share in backups_at]
    for index in range(SHARED):
        router(root, "u0").write(f"shared/{index}.txt", "".join(f"{line}\n" for line in FRAME))
    drafts = [es.ArtifactStore(layout_of(root)).create("shared", "a.md").id for _ in range(SHARED)]
    (root / "drafts").write_text(json.dumps(drafts))
    chance, running, lives = random.Random(0), {}, 0
    if not WINDOWS:
        PROCESSES.set_forkserver_preload([*(f"echo_storage.{each}" for each in PRELOADED), "numpy", "tests.support"])
    logs, live_logs, done, before_backup = Logs(), {}, 0, None
    try:
        while (backups_due or done < operations) and not ENDING.is_set():
            for number in set(range(WORKERS)) - running.keys():
                (root / f"project{number}").mkdir(exist_ok=True)
                running[number] = PROCESSES.Process(target=work, args=(root, number, lives := lives + 1))
                running[number].start()
                live_logs[number] = root / f"log-{lives:06}"
            next_kill = min(done + chance.uniform(0, 2 * kill_every), operations)
            while not ENDING.wait(0.05):
                assert all(each.is_alive() for each in running.values()), "A worker failed."
                if (done := logs.catch_up(live_logs.values())) >= next_kill:
                    break
            if backups_due and done >= backups_due[0]:
                del backups_due[0]
                before_backup = dict(logs.counts)
                (root / "backing up").touch()
                assert es.backup(layout_of(root), root / "backup").kept == {}
                (root / "backing up").unlink()
            (victim := running.pop(chance.randrange(WORKERS))).kill()
            victim.join()
            assert victim.exitcode == KILLED, "A worker failed."
            done = logs.catch_up(live_logs.values())
    finally:
        for each in running.values():
            each.kill()
            each.join()
    assert all(each.exitcode == KILLED for each in running.values()), "A worker failed."
    logs.catch_up(live_logs.values())
    if before_backup is not None:
        check(root, drafts, "backup", before_backup)
    return check(root, drafts, "home", logs.counts), lives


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


def made_by(files, token):
    return [files.read_text(each) for each in pair(token) if files.exists(each)]


def check(root, drafts, home, acknowledged_counts):
    layout, done, cut_short = layout_of(root, home=home), collections.Counter(), []
    artifacts, routers = es.ArtifactStore(layout), {f"u{n}": router(root, f"u{n}", home) for n in range(USERS)}
    landed = {
        "edit": [routers["u0"].read_text(f"shared/{index}.txt") for index in range(SHARED)],
        "append": [artifacts.open("shared", artifacts.finalize("shared", each).id).read().decode() for each in drafts],
    }
    landed = {kind: [collections.Counter(text.split()) for text in texts] for kind, texts in landed.items()}
    written, may_hold = collections.defaultdict(set), collections.defaultdict(lambda: {None})
    for kind, user, place, token, result in entries(root, acknowledged_counts):
        done[kind] += (sure := result is not ...)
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
        elif kind in ("execute", "checkout"):
            if kind == "checkout":
                assert landed["edit"][place].pop(token, 0) in ((int(result),) if sure else (0, 1)), (kind, token)
            if sure:
                assert made_by(routers[user], token) == [body(user, token)] * (2 if result else 0), (kind, token)
            else:
                cut_short.append((user, token))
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
    assert all("was interrupted" in each for each in es.Sweeper(layout).run_once().problems)
    for user, token in cut_short if home == "home" else ():  # The sweep has rolled back what a kill left half done.
        assert made_by(routers[user], token) in ([], [body(user, token)] * 2), token
    return done


def main(operations=100_000, in_a_round=50_000):
    signal.signal(signal.SIGTERM, lambda *_: ENDING.set())
    done, kills, passed, failed, started = collections.Counter(), 0, 0, 0, time.monotonic()
    while done.total() < operations and failed < 5 and not ENDING.is_set():
        root = Path(tempfile.mkdtemp(prefix="soak-"))
        # Late backups take longer than the rest of a round, so only the first round has them.
        backups_at = (0.1,) if passed else (0.1, 0.3, 0.6)
        try:
            counts, killed = soak(root, min(in_a_round, operations - done.total()), backups_at=backups_at)
        except Exception:  # noqa: BLE001 - the next round may show more.
            traceback.print_exc()
            print(f"A round FAILED, and is not counted. Its files are in {root}.", flush=True)
            failed += 1
            continue
        shutil.rmtree(root)
        done, kills, passed = done + counts, kills + killed, passed + 1
        seconds = time.monotonic() - started
        print(f"{done.total():,} operations checked in {passed} rounds, with {kills:,} kills, in {seconds:.0f} s.")
        print("  " + ", ".join(f"{kind} {count:,}" for kind, count in done.most_common()), flush=True)
    print(f"Finished. Rounds that failed: {failed}.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
