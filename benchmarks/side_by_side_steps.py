"""The steps of `side_by_side.py`. This script runs with either release, so it imports nothing else of ours."""

import collections
import json
import logging.handlers
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import echo_storage as es


class Steps:
    def __init__(self, root):
        self._root = root
        logging.getLogger("echo_storage").addHandler(log := logging.handlers.BufferingHandler(10**6))
        self._logged = log.buffer
        self.layout = es.Layout(root / "home", root / "project")
        self.files = self._router("u")

    def _router(self, user):
        return es.SpaceRouter(self.layout, user=user, spaces=[es.AgentSpace(), es.PersonalSpace()])

    def warnings(self):
        return [record.getMessage().rpartition("config.yaml: ")[2] for record in self._logged]

    def read(self, path):
        return self.files.read_text(path)

    def edit(self, path, old, new):
        self.files.edit(path, old, new)

    def purge(self, path):
        self.files.purge(path)

    def sweep(self, days):
        return list(es.Sweeper(self.layout).run_once(datetime.now(UTC) + timedelta(days)).problems)

    def prepare(self):
        self.files.write("shared.txt", "END")
        return es.ArtifactStore(self.layout).create("chat", "a.md").id

    def write(self, name, report, count):
        (self._root / f"ready-{name}").touch()
        while len(list(self._root.glob("ready-*"))) < 4:
            time.sleep(0.01)
        layout, spills = self.layout, {}
        for token in (f"{name}.{number}" for number in range(count)):
            self.files.edit("shared.txt", "END", f"{token} END")
            self.files.write("/User/replaced.txt", token)
            self.files.upload("同名.txt", token)
            es.ArtifactStore(layout).append("chat", report, f"{token} ")
            es.MemoryStore(layout).set(token, token)
            es.SessionStore(layout).update("chat", lambda tokens, token=token: [*(tokens or []), token])
            es.TaskList(layout).add(token)
            es.Database(layout).add_message("chat", "user", token)
            es.AuditLog(layout).append(tool=token)
            spills[token] = es.SpillStore(layout).save("chat", "exec", token).ref
            if len(spills) % 25 == 0:
                es.CheckpointStore(layout).create(token)
                assert self.sweep(0) == []
        return spills

    def check(self, report, spills):
        """The names of the stores that do not hold each token exactly once."""
        layout, files, artifacts = self.layout, self.files, es.ArtifactStore(self.layout)
        versions = [None, *files.history("/User/replaced.txt")]
        logs = [path.read_text() for path in layout.logs_dir.glob("tool_audit*.jsonl")]
        found = {
            "edits": files.read_text("shared.txt").split()[:-1],
            "history": [files.open("/User/replaced.txt", version=each).read().decode() for each in versions],
            "uploads": [files.read_text(each.path) for each in files.ls("/User/uploads")],
            "report": artifacts.open("chat", artifacts.finalize("chat", report).id).read().decode().split(),
            "memory": list(dict(es.MemoryStore(layout).items()).values()),
            "session": es.SessionStore(layout).get("chat"),
            "tasks": [task.title for task in es.TaskList(layout).list()],
            "database": [message.content for message in es.Database(layout).messages("chat")],
            "audit": [json.loads(line)["tool"] for log in logs for line in log.splitlines()],
            "spill": [es.SpillStore(layout).read("chat", ref).text for ref in spills.values()],
        }
        wrong = [name for name, tokens in found.items() if collections.Counter(tokens) != dict.fromkeys(spills, 1)]
        return wrong + list(map(str, es.CheckpointStore(layout).verify()))

    def checkpoint(self, text, options):
        (work := self.layout.workspace / "work.txt").write_text(text)
        es.MemoryStore(self.layout).set("state", text)
        es.Database(self.layout).add_message("chat", "user", text)
        taken = es.CheckpointStore(self.layout).create(text, **options)
        work.write_text("ruined")
        es.MemoryStore(self.layout).set("state", "ruined")
        return taken.id

    def restore(self, checkpoint):
        state = es.CheckpointStore(self.layout).restore(checkpoint, memory=True, database=True).state
        assert (self.layout.workspace / "work.txt").read_text() == es.MemoryStore(self.layout).get("state") == state
        assert es.Database(self.layout).messages("chat")[-1].content == state
        return state

    def many_checkpoints(self):
        for number in range(8):
            self.checkpoint(str(number), {})
        return [each.id for each in es.CheckpointStore(self.layout).list()]

    def open_sets(self):
        self.files.write("plan.txt", "first\n\nmiddle\n\nlast\n")
        self.files.record("turn").edit("plan.txt", "first", "recorded")
        self.files.draft("proposal").edit("plan.txt", "middle", "committed")
        self.files.index()

    def finish_sets(self):
        self.files.draft("proposal").commit()
        self.files.record("turn").undo()
        return self.files.read_text("plan.txt")

    def find(self, words):
        hits = self.files.search(words)
        return {
            "grep": [each.path for each in self.files.grep(words).matches],
            "search": hits[0].path if hits else None,
        }

    def keep_a_secret(self):
        self.files.write("secret.txt", "swordfish\n")
        self.files.index()
        self.files.draft("proposal").write("secret.txt", "swordfish again\n")

    def be_a_user(self):
        layout = self.layout
        for user, words in (("known", "words-of-known"), ("unlisted", "file-of-unlisted")):
            for _ in range(2):
                self._router(user).write("/User/notes.txt", f"{words} {time.time()}")
        chat = es.Toolbox("chat-1", files=self._router("known")).session
        es.SpillStore(layout).save(chat, "exec", "words-of-known")
        es.ArtifactStore(layout).append(chat, es.ArtifactStore(layout).create(chat, "a.md").id, "words-of-known")
        es.Database(layout).save_session("chat-1", user="known")
        es.Database(layout).add_message("chat-1", "user", "words-of-known")
        audited = es.Toolbox("chat-2", files=self._router("known"), audit=es.AuditLog(layout))
        audited.call("write_file", {"path": "/User/words-of-known", "content": "words-of-known"})
        es.SpillStore(layout).save(audited.session, "exec", "words-of-known")
        es.SpillStore(layout).save(es.Toolbox("chat", files=self._router("unlisted")).session, "x", "spill-of-unlisted")

    def erase(self):
        users = es.Users(self.layout)
        listed = list(users.list())
        users.erase("known")
        users.erase("unlisted")
        return {"listed": listed}

    def leave_what_expires(self):
        self.files.write("kept.txt", "perishable")
        self.files.write("kept.txt", "lasting")
        chat = es.Toolbox("chat", files=self.files).session
        es.SpillStore(self.layout).save(chat, "exec", "perishable")
        artifacts = es.ArtifactStore(self.layout)
        artifacts.finalize(chat, artifacts.append(chat, artifacts.create(chat, "a.md").id, "perishable").id)


if __name__ == "__main__":
    code, root, step, arguments = sys.argv[1:]
    assert Path(es.__file__).is_relative_to(code), "This is the wrong release."
    print(json.dumps(getattr(Steps(Path(root)), step)(*json.loads(arguments))))
