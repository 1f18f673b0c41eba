"""Calls into a mounted folder, while one of its folders is swapped for a link that leads outside.

A rival process swaps the two all the time. On a busy machine it seldom lands inside a call, so this process also
swaps them at random just before it opens, lists, renames or removes anything. One round is one call.

python -m benchmarks.link_swap [ROUNDS]
"""

import collections
import logging
import multiprocessing
import random
import sys
import tempfile
import time
from pathlib import Path

import echo_storage as es
from echo_storage.backups.exchange import exchange
from tests.archives import zipped
from tests.support import plant, snapshot

IN_A_HOME = 10_000
OUTSIDE = {"a": "SECRET\n", "b": "SECRET", "UNLISTED": "SECRET", "sub/c": "SECRET"}
EVENTS = {"open", "os.scandir", "os.listdir", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.link", "os.chmod"}
WEIGHTS = {"read": 300, "stat": 150, "ls": 200, "glob": 50, "grep": 50, "edit": 50, "write": 50, "delete": 80}
WEIGHTS |= {"copy": 15, "copy_folder": 10, "move": 15, "delete_folder": 10, "download": 10}
WEIGHTS |= {"draft": 3, "undo": 3, "checkout": 2, "extract": 2, "indexed_grep": 2, "search": 2}


def swap(project):
    assert exchange(project / "d", project / "other"), "This system cannot swap two names in one step."


def rival(project):
    while True:
        swap(project)
        time.sleep(random.uniform(0, 0.01))


class Doors:
    """Each method goes through `d`, and returns all that it was shown."""

    def __init__(self, root):
        self.project = plant(root / "project", {"d/a": "inside\n"})
        (self.project / "other").symlink_to(plant(root / "outside", OUTSIDE))
        layout = es.Layout(root / "home", None, overrides={"storage": {"fsync": False}})
        spaces = [es.AgentSpace("Project", directory=self.project), es.PersonalSpace()]
        self.files = es.SpaceRouter(layout, user="u", spaces=spaces)
        self.files.write("/User/in.zip", zipped({"c": b"new"}))

    def read(self, name):
        return self.files.read_text("d/a")

    def stat(self, name):
        assert not self.files.exists("d/UNLISTED")

    def ls(self, name):
        return [each.path for each in self.files.ls("d")]

    def glob(self, name):
        return list(self.files.glob("**/*", "/Project"))

    def grep(self, name):
        return self.files.grep(".", "/Project").matches

    def indexed_grep(self, name):
        self.files.index("/Project")
        return self.files.grep("SECRET|inside", "/Project").matches

    def search(self, name):
        return list(self.files.search("secret inside", "/Project"))

    def download(self, name):
        with self.files.open_card(self.files.download("d/a").ref) as stream:
            return stream.read()

    def edit(self, name):
        self.files.edit("d/a", "\n", " \n")

    def write(self, name):
        self.files.write("d/b", b"")

    def delete(self, name):
        self.files.delete("d/b")

    def copy(self, name):
        self.files.copy("d/a", "d/b", overwrite=True)
        return self.files.read_text("d/b")

    def copy_folder(self, name):
        self.files.copy("d", f"/User/{name}")
        return self.files.grep(".", f"/User/{name}").matches

    def move(self, name):
        self.files.move("d/b", "/User/b", overwrite=True)
        return self.files.read_text("/User/b")

    def delete_folder(self, name):
        self.files.delete("d/sub", recursive=True)

    def extract(self, name):
        return self.files.extract("/User/in.zip", "d/sub")

    def draft(self, name):
        draft = self.files.draft(name)
        draft.write("d/b", name)
        return [each.patch for each in draft.changes()], draft.commit()

    def undo(self, name):
        turn = self.files.record(name)
        turn.write("d/b", name)
        return [each.patch for each in turn.changes()], turn.undo()

    def checkout(self, name):
        with self.files.checkout("/Project") as box:
            seen = [(path.name, path.read_text()) for path in box.root.rglob("*") if path.is_file()]
            box.path("d").mkdir(parents=True, exist_ok=True)
            box.path("d/b").write_text(name)
        return seen


class Race:
    def __init__(self):
        self.chance, self.project, self.rate = random.Random(0), None, 0
        self.worked, self.refused, self.swaps = collections.Counter(), collections.Counter(), 0
        sys.addaudithook(self._before_system_call)

    def _before_system_call(self, event, arguments):
        if event in EVENTS and self.project and self.chance.random() < self.rate:
            swap(self.project)
            self.swaps += 1

    def run(self, root, rounds):
        doors = Doors(root)
        before = snapshot(root / "outside")
        process = multiprocessing.get_context("fork").Process(target=rival, args=(doors.project,))
        process.start()
        try:
            for number, kind in enumerate(self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=rounds)):
                answer = self._call(doors, kind, str(number))
                assert "SECRET" not in answer and str(root) not in answer, (kind, answer)
                assert "UNLISTED" not in answer or kind == "stat", (kind, answer)
            assert process.is_alive()
        finally:
            process.kill()
            process.join()
        assert snapshot(root / "outside") == before, "Something outside was changed."
        assert not any(b"SECRET" in path.read_bytes() for path in (root / "home").rglob("*") if path.is_file())

    def _call(self, doors, kind, name):
        self.rate = self.chance.choice([0.01, 0.1, 0.3, 0.5])  # A long call seldom gets far at the highest.
        if (doors.project / "d").is_symlink():  # A call that starts at the link is refused at once.
            swap(doors.project)
        self.project = doors.project
        try:
            answer = repr(getattr(doors, kind)(name))
            self.worked[kind] += 1
        except es.StorageError as error:
            answer = str(error)
            self.refused[kind] += 1
        finally:
            self.project = None
        return answer


def main(rounds=100_000):
    logging.disable(logging.WARNING)  # Many sets are rolled back.
    race = Race()
    for done in range(0, rounds, IN_A_HOME):
        with tempfile.TemporaryDirectory() as root:
            race.run(Path(root), min(IN_A_HOME, rounds - done))
        total = race.worked.total() + race.refused.total()
        print(
            f"{total:,} rounds, with {race.swaps:,} swaps inside calls besides the rival's: nothing got out.",
            flush=True,
        )
    for kind in WEIGHTS:
        print(f"  {kind}: {race.worked[kind]:,} worked, {race.refused[kind]:,} refused")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
