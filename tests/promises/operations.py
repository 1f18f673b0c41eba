"""Every writing operation, with what there is to see before and after it.

`see` opens the stores as a new process would. It asserts what must hold at any moment, and returns facts, each of
which may only ever be as it was before or as it is after.
"""

import io
import tarfile
from collections.abc import Callable
from typing import NamedTuple

from echo_storage import (
    AgentSpace,
    ArtifactStore,
    AuditLog,
    CheckpointStore,
    CredentialStore,
    Layout,
    MemoryStore,
    PersonalSpace,
    SpaceRouter,
    SpillStore,
    Sweeper,
    Toolbox,
    Usage,
    Users,
)
from tests.support import DEEP, days_on, link_if_possible, plant, possible, snapshot


class Operation(NamedTuple):
    prepare: Callable
    run: Callable
    see: Callable
    all_or_nothing: bool = True  # A call that raised changed nothing.
    may_be_undone: bool = False  # A power cut may bring back what it deleted.
    finish: Callable | None = None  # What completes it, if that is not running it again.

    def again(self, layout):
        (self.finish or self.run)(layout)


def layout_at(root):
    return Layout(root / "home", root / "project", overrides={"checkpoint": {"max_snapshots_per_workspace": None}})


def files(layout):
    return SpaceRouter(layout, user="u", spaces=[AgentSpace(directory=layout.workspace), PersonalSpace()])


def with_files(layout):
    for path in ("/User/a", "/User/d/b", "/Workspace/m"):
        files(layout).write(path, f"old {path}")
    files(layout).mkdir("/User/empty")


def see_files(layout):
    live = {path: files(layout).read_bytes(path) for path in files(layout).glob("*")}
    kept = set(live.values())
    for version in (*files(layout).history("/User"), *files(layout).history("/Workspace")):
        with files(layout).open(version.path, version=version) as stream:
            kept.add(stream.read())
    return {"files": live, "contents": kept, "folder": files(layout).exists("/User/empty")}


def see_each_file(layout):
    seen = see_files(layout)
    return seen | {"files": None} | seen["files"]


def on_files(run, see=see_files, **options):
    return Operation(with_files, lambda layout: run(files(layout)), see, **options)


def proposal(layout):
    return files(layout).draft("proposal")


def with_proposal(layout):
    files(layout).write("/User/a", "old a")
    proposal(layout).write("/User/a", "new a")
    proposal(layout).write("/User/b", "new b")
    if DEEP:  # The states that a cut can leave multiply with each step.
        files(layout).write("/Workspace/m", "old m")
        proposal(layout).move("/Workspace/m", "/Workspace/e/m")


def with_commit(layout):
    with_proposal(layout)
    proposal(layout).commit()


def see_set(layout):
    """One fact, since the next use of a set rolls back whatever was left half done."""
    chosen = proposal(layout)
    live, shown = ({path: each.read_bytes(path) for path in each.glob("*")} for each in (files(layout), chosen))
    return {"set": (chosen.state, live, shown, chosen.exists("/Workspace/e"))}


def with_archive(layout):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name in "ab":
            archive.addfile(tarfile.TarInfo(name))
    files(layout).write("/User/a.tar", packed.getvalue())


def see_extracted(layout):
    files(layout).change_sets()  # Opening the sets rolls back whatever was left half done.
    return {"files": files(layout).glob("*")}


def with_turn(layout):
    with_files(layout)
    files(layout).record("turn")


def see_turn(layout):
    """A change is noted before it is made, so no change is ever there that an undo would miss."""
    changed = [change.path for change in files(layout).record("turn").changes()]
    assert files(layout).read_text("/User/a") == "old /User/a" or changed == ["/User/a"]
    return {"files": see_files(layout)["files"]}


def draft(layout):
    return ArtifactStore(layout).list("chat")[0].id


def with_draft(layout):
    ArtifactStore(layout).create("chat", "a.md")
    for text in ("one ", "two "):
        ArtifactStore(layout).append("chat", draft(layout), text)


def see_artifacts(layout):
    seen = {}
    for each in ArtifactStore(layout).list("chat"):
        with ArtifactStore(layout).open("chat", each.id) as stream:
            seen[each.filename] = each.state, stream.read()
    return seen


def tree(layout):
    return snapshot(layout.workspace)


def with_checkpoints(layout):
    plant(layout.workspace, {"a": "1", "d/b": "1", "x": "1"})
    link_if_possible(layout.workspace / "link", "a")
    CheckpointStore(layout).create(1)
    plant(layout.workspace, {"a": "22", "new/c": "2"})
    for name in possible("d/b", "link"):
        (layout.workspace / name).unlink()
    (layout.workspace / "x").chmod(0o700)


def see_checkpoints(layout):
    store = CheckpointStore(layout)
    assert store.verify() == []
    # What each differs in from the workspace, which these operations leave alone, tells all that it holds.
    return {store.state(each): store.diff(each) for each in store.list()}


def restore(layout):
    return (store := CheckpointStore(layout)).restore(store.list()[-1])


def see_restore(layout):
    store = CheckpointStore(layout)
    assert store.verify() == []
    now = {path: each for path, each in tree(layout).items() if ".echo-tmp-" not in path}
    held = [change.patch for each in store.list()[:-1] for change in store.diff(store.list()[-1], each)]
    for path, text in (("a", "22"), ("new/c", "2")):  # What a restore takes away, an undo checkpoint holds.
        assert now.get(path, "..")[1] == text.encode() or any(f"\n+{text}\n" in patch for patch in held)
    return now


def with_two_checkpoints(layout):
    with_checkpoints(layout)
    CheckpointStore(layout).create(2)


def prune(layout):
    one = Layout(layout.home, layout.workspace, overrides={"checkpoint": {"max_snapshots_per_workspace": 1}})
    return CheckpointStore(one).prune()


def with_old_things(layout):
    with_draft(layout)
    with_files(layout)
    files(layout).write("/User/a", "new")
    SpillStore(layout).save("chat", "exec", "output")


def see_swept(layout):
    spilled = [path.read_bytes() for path in layout.spill_dir.glob("*/*.txt")]
    return see_files(layout) | see_artifacts(layout) | {"spill": spilled}


def with_secrets(layout):
    CredentialStore(layout).set("a", "old")


def see_secrets(layout):
    return {name: CredentialStore(layout).get(name) for name in CredentialStore(layout).names()}


def with_memory(layout):
    MemoryStore(layout, user="u").set("k", 1)


def see_user(layout):
    return {"memory": Users(layout).usage("u").get("memory", Usage(0, 0)).files, "users": Users(layout).list()}


def toolbox(layout):
    return Toolbox("chat", files=files(layout), persist_state=True)


def with_toolbox_state(layout):
    toolbox(layout).call("write_file", {"path": "/User/a", "content": "the model's"})
    files(layout).write("/User/b", "the user's")


def nothing(layout):
    pass


OPERATIONS = {
    "first write": Operation(nothing, lambda layout: files(layout).write("/User/d/a", "new"), see_files),
    "overwrite": on_files(lambda files: files.write("/User/a", b"new")),
    "edit": on_files(lambda files: files.edit("/User/a", "old", "new")),
    "edit in a mount": on_files(lambda files: files.edit("/Workspace/m", "old", "new")),
    "move": on_files(lambda files: files.move("/User/a", "/User/d/b", overwrite=True)),
    "move to another space": on_files(
        lambda files: files.move("/User/a", "/Workspace/a"),
        see_each_file,
        all_or_nothing=False,
        finish=lambda layout: files(layout).move("/User/a", "/Workspace/a", overwrite=True),
    ),
    "delete": on_files(lambda files: files.delete("/User/a")),
    "delete a folder": on_files(lambda files: files.delete("/User/empty"), all_or_nothing=False),
    "upload": on_files(lambda files: files.upload("报告.txt", b"new")),
    "recorded write": Operation(with_turn, lambda layout: files(layout).record("turn").write("/User/a", "1"), see_turn),
    "drafted write": Operation(with_proposal, lambda layout: proposal(layout).write("/User/a", "newer"), see_set),
    "commit": Operation(with_proposal, lambda layout: proposal(layout).commit(), see_set),
    "undo": Operation(with_commit, lambda layout: proposal(layout).undo(), see_set),
    "extract": Operation(with_archive, lambda layout: files(layout).extract("/User/a.tar"), see_extracted),
    "append": Operation(
        with_draft, lambda layout: ArtifactStore(layout).append("chat", draft(layout), "three", 2), see_artifacts, False
    ),
    "finalize": Operation(
        with_draft, lambda layout: ArtifactStore(layout).finalize("chat", draft(layout)), see_artifacts, False
    ),
    "checkpoint": Operation(with_checkpoints, lambda layout: CheckpointStore(layout).create(2), see_checkpoints, False),
    "restore": Operation(with_checkpoints, restore, see_restore, False),
    "prune": Operation(with_two_checkpoints, prune, see_checkpoints, False),
    "sweep": Operation(with_old_things, lambda layout: Sweeper(layout).run_once(days_on(40)), see_swept, False, True),
    "first credential": Operation(nothing, with_secrets, see_secrets),
    "credential": Operation(with_secrets, lambda layout: CredentialStore(layout).set("a", "new"), see_secrets),
    "rotation": Operation(with_secrets, lambda layout: CredentialStore(layout).rotate(), see_secrets, False),
    "memory": Operation(
        nothing, lambda layout: MemoryStore(layout).set("k", 1), lambda layout: dict(MemoryStore(layout).items())
    ),
    "user's memory": Operation(
        nothing,
        with_memory,
        lambda layout: dict(MemoryStore(layout, user="u").items()),
    ),
    "toolbox's state": Operation(
        with_toolbox_state,
        lambda layout: toolbox(layout).call("read_file", {"path": "/User/b"}),
        lambda layout: {"state": toolbox(layout).state},
        all_or_nothing=False,
        may_be_undone=True,  # A save that fails is only logged.
    ),
    "erase": Operation(with_memory, lambda layout: Users(layout).erase("u"), see_user, False),
    "audit": Operation(
        nothing,
        lambda layout: AuditLog(layout).append(n=1),
        lambda layout: {each["n"]: 1 for each in AuditLog(layout).read()},
    ),
}


if not DEEP:  # It is a commit like the one above, and takes as long.
    del OPERATIONS["extract"]


def prepared(name, root):
    (root / "project").mkdir(parents=True)
    OPERATIONS[name].prepare(layout_at(root))
    return OPERATIONS[name]


def is_between(seen, before, after):
    return all(seen.get(fact) in (before.get(fact), after.get(fact)) for fact in {*seen, *before, *after})
