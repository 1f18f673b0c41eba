import itertools
import os

import pytest

from echo_storage import AgentSpace, BackendError, ConflictError, PersonalSpace, SpaceRouter, Sweeper
from echo_storage.spaces import applying
from tests.support import days_on, needs_modes, plant

TREE = {"a": b"1", "e/b": b"2"}


def fails_at(patch, count):
    real, calls = applying._take, itertools.count()

    def take(step, job):
        if next(calls) == count:
            raise BackendError("The disk failed.")
        return real(step, job)

    patch.setattr(applying, "_take", take)


def interrupted(files, monkeypatch, call, folder, count):
    for name, content in TREE.items():
        files.write(f"{folder}/{name}", content)
    with monkeypatch.context() as patch, pytest.raises(BackendError):
        fails_at(patch, count)
        getattr(files, call)(folder, f"/User/{folder}")


@pytest.mark.parametrize(("call", "steps"), [("copy", 4), ("move", 8)])
def test_the_same_call_finishes_a_transfer_that_was_cut_short(files, monkeypatch, call, steps):
    for count in range(steps):
        interrupted(files, monkeypatch, call, f"d{count}", count)
        getattr(files, call)(f"d{count}", f"/User/d{count}")
        assert {name: files.read_bytes(f"/User/d{count}/{name}") for name in TREE} == TREE
        assert files.exists(f"d{count}") == (call == "copy")


def test_only_an_unfinished_transfer_goes_into_a_folder_that_exists(layout, files, monkeypatch):
    interrupted(files, monkeypatch, "copy", "d", 2)
    files.write("/User/d/a", "someone's work")
    with pytest.raises(ConflictError) as caught:
        files.copy("d", "/User/d")
    assert (caught.value.paths, files.read_text("/User/d/a")) == (["/User/d/a"], "someone's work")
    files.delete("/User/d/a")
    files.copy("d", "/User/d")
    with pytest.raises(ConflictError, match="already exists"):
        files.copy("d", "/User/d")
    interrupted(files, monkeypatch, "copy", "forgotten", 2)
    Sweeper(layout).run_once(days_on(8))
    with pytest.raises(ConflictError, match="already exists"):
        files.copy("forgotten", "/User/forgotten")


@needs_modes
def test_a_copy_in_a_mount_keeps_execute_bits_and_privacy(on_disk, project, request):
    umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(umask))
    plant(project, {"d/run": "", "d/private": ""})
    for name, mode in {"d": 0o700, "d/run": 0o777, "d/private": 0o600}.items():
        (project / name).chmod(mode)
    layout = on_disk()
    files = SpaceRouter(layout, user="u", spaces=[AgentSpace(directory=project), PersonalSpace()])
    files.copy("d", "e")
    files.copy("d", "/User/e")
    assert [(project / name).stat().st_mode & 0o777 for name in ("e", "e/run", "e/private")] == [0o700, 0o755, 0o600]
    assert layout.check() == []
