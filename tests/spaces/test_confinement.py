"""Nothing that a caller can say reaches outside its space, and no answer shows a host path."""

import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from echo_storage import (
    AgentSpace,
    ArtifactStore,
    ChangeSet,
    Layout,
    OrgSpace,
    PersonalSpace,
    SpaceRouter,
    SpillStore,
    StorageError,
    Toolbox,
)
from tests.support import HAS_FIFOS, PROCESSES, link_if_possible, mounted, needs_dir_fd, plant, router, snapshot

PIECES = [
    *(
        "..",
        ".",
        "...",
        "/",
        "/",
        "/",
        "\\",
        "C:",
        "\0",
        "~",
        "%2e%2e",
        "．．",
        "／",
        "∕",
        "\u202e",
        " ",
        "*",
        "**",
        "{..,a}",
    ),
    *(
        "User",
        "Project",
        "Workspace",
        "dirlink",
        "filelink",
        "up",
        "pipe",
        "sub",
        "a.txt",
        "outside",
        "files",
        "key.pem",
    ),
]
words = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
likely = st.lists(st.sampled_from([*PIECES[-12:], ".."]), min_size=1, max_size=4).map("/".join)
paths = words | likely | st.text(st.characters(exclude_categories=()), max_size=8)


def lay_traps(folder, outside):
    plant(folder, {"a.txt": "inside", "sub/a.txt": "inside"})
    for place in (folder, folder / "sub"):
        link_if_possible(place / "dirlink", outside)
        link_if_possible(place / "filelink", outside / "key.pem")
        link_if_possible(place / "up", "..")
        if HAS_FIFOS:
            os.mkfifo(place / "pipe")


def every_call(files, tools, one, other):
    yield from (
        lambda call=call: getattr(files, call)(one)
        for call in ("ls", "stat", "read_bytes", "read_text", "glob", "history", "revert", "mkdir")
    )
    yield lambda: files.download(one).open().read()
    yield lambda: files.glob(other, one)
    yield lambda: files.grep(".", one, glob=other)
    yield lambda: files.grep(".", one)
    yield lambda: files.edit(one, "SECRET", "changed")
    yield lambda: files.copy(one, other)
    yield lambda: files.read_text(other)
    yield lambda: files.move(one, other, overwrite=True)
    yield lambda: files.write(one, b"changed")
    yield lambda: files.write(other, "changed")
    yield lambda: files.upload(one, b"changed")
    for spec in tools.specs:
        yield lambda spec=spec: tools.call(
            spec.name, dict(zip(spec.parameters["required"], (one, other, other), strict=False))
        )
    yield lambda: tools.offload(one, "x" * 7000)
    yield lambda: files.delete(one, recursive=True)
    yield lambda: files.revert(one, other)
    yield lambda: files.purge(other)
    if isinstance(files, ChangeSet):
        yield from (files.changes, lambda: files.commit([one]), files.commit, files.undo, files.redo)


@settings(max_examples=settings.default.max_examples * 2)
@given(paths, paths, paths.filter(bool), st.sampled_from([None, "draft", "record"]))
def test_no_path_id_name_or_pattern_leaves_its_space(tmp_path, one, other, user, in_a_set):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    layout = Layout(root / "home", None, overrides={"storage": {"fsync": False}})
    outside = plant(root / "outside", {"key.pem": "SECRET", "UNLISTED": "SECRET"})
    lay_traps(root / "project", outside)
    router(layout, "victim").write("/User/UNLISTED", "SECRET")
    (victim,) = layout.spaces_dir.glob("personal-*/*")
    files = router(layout, user, agent=user, extra=[OrgSpace("Project", directory=root / "project", writable=True)])
    for space in ("/User", "/Workspace"):
        files.write(f"{space}/mine", "")
    for mine in list(layout.spaces_dir.rglob("mine")):
        lay_traps(mine.parent, outside)
    router(layout, "victim").draft(user).write("/Workspace/UNLISTED", "SECRET")
    if in_a_set:
        files = getattr(files, in_a_set)(user)
    before = snapshot(outside), snapshot(victim)
    for call in every_call(
        files, Toolbox(user, files=files, spill=SpillStore(layout), artifacts=ArtifactStore(layout)), one, other
    ):
        try:
            answer = repr(call())
        except StorageError as error:
            answer = f"{error} {error!r}"
        assert not any(word in answer for word in ("SECRET", "UNLISTED", root.name, victim.parent.name))
    assert (snapshot(outside), snapshot(victim)) == before
    assert sorted(os.listdir(root)) == ["home", "outside", "project"]
    shutil.rmtree(root)


def _swap(project, stop):
    while not stop.is_set():
        for there, back in (("real", "d"), ("link", "d")):
            with contextlib.suppress(OSError):
                os.rename(project / there, project / back)
                time.sleep(0)
                os.rename(project / back, project / there)
            if not (project / there).exists():  # A write made a new folder in the gap.
                continue
            shutil.rmtree(project / back, ignore_errors=True)


@needs_dir_fd
def test_a_folder_swapped_for_a_link_in_mid_call(on_disk, project, tmp_path):
    outside = plant(tmp_path / "outside", {"a": "SECRET", "UNLISTED": "SECRET"})
    plant(project, {"real/a": "inside"})
    (project / "link").symlink_to(outside)
    files, before, stop = mounted(on_disk(storage={"fsync": False}), project), snapshot(outside), PROCESSES.Event()
    calls = [
        lambda: files.read_text("d/a"),
        lambda: files.ls("d"),
        lambda: files.grep("."),
        lambda: files.edit("d/a", "SECRET", "x"),
        lambda: files.write("d/b", b""),
        lambda: files.delete("d/UNLISTED"),
    ]
    swapper, answers, until = PROCESSES.Process(target=_swap, args=(project, stop)), [], time.monotonic() + 60
    swapper.start()
    try:
        while (
            answers.count("'inside'") < 30 or sum("is a link" in each for each in answers) < 200
        ) and time.monotonic() < until:
            for call in calls * 50:
                try:
                    answers.append(repr(call()))
                except StorageError as error:
                    answers.append(str(error))
    finally:
        stop.set()
        swapper.join()
    assert "'inside'" in answers and any("is a link" in each for each in answers)
    assert not any("SECRET" in each or "path='/Project/d/UNLISTED" in each for each in answers)
    assert snapshot(outside) == before


CALLERS = [(agent, user) for agent in ("a", "a/b") for user in ("b/c", "c", "C")]
callers = st.sampled_from(CALLERS)
places = st.tuples(st.sampled_from(["Workspace", "User", "Org"]), st.sampled_from(["x", "y.txt", "d/x", "d/中"]))


class Spaces(RuleBasedStateMachine):
    """Several agents and users, against a dictionary from owner and name to content."""

    def __init__(self, layout):
        super().__init__()
        self.model = {}
        self.routers = {
            (agent, user): SpaceRouter(
                layout,
                agent,
                user,
                spaces=[AgentSpace(per_user=agent != "a"), PersonalSpace(), OrgSpace("Org", writable=True)],
            )
            for agent, user in CALLERS
        }

    @staticmethod
    def slot(caller, place):
        (agent, user), (space, name) = caller, place
        return space, {"Workspace": agent if agent == "a" else caller, "User": user, "Org": None}[space], name

    def attempt(self, caller, works, call, *arguments):
        paths = ["/{}/{}".format(*each) if isinstance(each, tuple) else each for each in arguments]
        with contextlib.nullcontext() if works else pytest.raises(StorageError):
            getattr(self.routers[caller], call)(*paths)
        return works

    @rule(caller=callers, place=places, number=st.integers(0, 99))
    def write(self, caller, place, number):
        self.attempt(caller, True, "write", place, f"<{number}>")
        self.model[self.slot(caller, place)] = f"<{number}>"

    @rule(caller=callers, place=places)
    def edit(self, caller, place):
        if self.attempt(caller, (slot := self.slot(caller, place)) in self.model, "edit", place, ">", "+>"):
            self.model[slot] = self.model[slot].replace(">", "+>")

    @rule(caller=callers, place=places)
    def delete(self, caller, place):
        if self.attempt(caller, self.slot(caller, place) in self.model, "delete", place):
            del self.model[self.slot(caller, place)]

    @rule(caller=callers, call=st.sampled_from(["move", "copy"]), source=places, to=places)
    def transfer(self, caller, call, source, to):
        old, new = self.slot(caller, source), self.slot(caller, to)
        if self.attempt(caller, old in self.model and new not in self.model, call, source, to):
            self.model[new] = self.model.pop(old) if call == "move" else self.model[old]

    @invariant()
    def everyone_sees_exactly_their_own(self):
        for caller, files in self.routers.items():
            mine = {
                f"/{slot[0]}/{slot[2]}": text
                for slot, text in self.model.items()
                if self.slot(caller, slot[::2]) == slot
            }
            assert {each.path: each.text for each in files.grep("<").matches} == mine
            assert files.glob("*") == sorted(mine)


def test_users_and_agents_against_a_model(fresh):
    options = settings(max_examples=settings.default.max_examples // 6, stateful_step_count=25)
    run_state_machine_as_test(lambda: Spaces(fresh()), settings=options)
