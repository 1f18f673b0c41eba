import hashlib

import attrs
import pytest

from echo_storage import AgentSpace, ConflictError, LimitError, PersonalSpace, SpaceRouter
from echo_storage.spaces.applying import apply
from echo_storage.spaces.steps import Expect, Put, Remove


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def watched(layout, on_change):
    return SpaceRouter(layout, user="u", spaces=[AgentSpace(), PersonalSpace()], on_change=on_change)


def test_on_change_tells_of_every_file_that_changed(layout):
    events = []
    files = watched(layout, lambda event: events.append(attrs.astuple(event)))

    def added(path, text):
        return path, "added", len(text), sha(text)

    def modified(path, text):
        return path, "modified", len(text), sha(text)

    def removed(path):
        return path, "removed", 0, None

    for call, expected in [
        (lambda: files.write("d/a", "1"), [added("/Workspace/d/a", "1")]),
        (lambda: files.edit("d/a", "1", "22"), [modified("/Workspace/d/a", "22")]),
        (lambda: files.mkdir("d/empty"), []),
        (lambda: files.revert("d/a"), [modified("/Workspace/d/a", "1")]),
        (lambda: files.move("d", "e"), [removed("/Workspace/d/a"), added("/Workspace/e/a", "1")]),
        (lambda: files.copy("e/a", "b"), [added("/Workspace/b", "1")]),
        (lambda: files.move("b", "e/a", overwrite=True), [removed("/Workspace/b"), modified("/Workspace/e/a", "1")]),
        (lambda: files.move("e", "/User/e"), [added("/User/e/a", "1"), removed("/Workspace/e/a")]),
        (lambda: files.upload("u", b"up"), [added("/User/uploads/u", "up")]),
        (lambda: files.delete("/User/e", recursive=True), [removed("/User/e/a")]),
        (lambda: files.purge("/User"), [removed("/User/uploads/u")]),
    ]:
        events.clear()
        call()
        assert events == expected


def test_on_change_runs_after_the_last_step_may_write_and_cannot_undo_the_change(layout, caplog):
    seen = []

    def on_change(event):
        seen.append(list(files.glob("*", "/User")))
        watched(layout, None).write("log", "written from the callback")
        raise RuntimeError("the host's own fault")

    for name in ("d/a", "d/b"):
        watched(layout, None).write(name, name)
    files = watched(layout, on_change)
    files.copy("d", "/User/d")
    with pytest.raises(ConflictError):
        files.write("d/a", "refused", overwrite=False)
    assert seen == [["/User/d/a", "/User/d/b"]] * 2
    assert "on_change failed for /User/d/a" in caplog.text


def test_a_conditional_delete(files):
    first = files.write("d/a", "1")
    second = files.write("d/a", "2")
    for path in ("d/a", "d"):
        with pytest.raises(ConflictError) as caught:
            files.delete(path, recursive=True, if_sha256=first.sha256)
        assert caught.value.paths == [f"/Workspace/{path}"]
    files.delete("d/a", if_sha256=second.sha256.upper())
    assert not files.exists("d/a")


def test_a_list_of_steps_is_refused_before_its_first(layout):
    files = SpaceRouter(layout, spaces=[AgentSpace(quota_mb=1 / 1024)])
    space = files._routes.default
    for name in "ab":
        files.write(name, "now")
    first = Put(space, "new", b"1", Expect.NO_FILE)
    with pytest.raises(ConflictError) as caught:
        apply([first, Put(space, "a", b"2", sha("then")), Remove(space, "b", sha("then"))])
    assert caught.value.paths == ["/Workspace/a", "/Workspace/b"]
    with pytest.raises(LimitError):
        apply([first, Put(space, "big", bytes(2000), growth=2000)])
    assert files.glob("*") == ["/Workspace/a", "/Workspace/b"]
