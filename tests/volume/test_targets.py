"""What another program saves in a host's folder during a change is not lost."""

import contextlib
import itertools
import os

import pytest

from echo_storage import ConflictError
from echo_storage.volume import LocalVolume, folder, targets
from tests.support import WINDOWS, plant

CHANGES = {
    "put": lambda volume, guard: volume.put("a", b"ours", guard=guard),
    "update": lambda volume, guard: volume.update("a", lambda old: b"ours", guard=guard),
    "move": lambda volume, guard: volume.move("b", "a", overwrite=True, guard=guard),
    "delete": lambda volume, guard: volume.delete("a", guard=guard),
}


def save_in_place(path):
    path.write_text("saved")


def save_by_rename(path):
    path.with_suffix(".new").write_text("saved")
    path.with_suffix(".new").replace(path)


def keeping_in(history):
    numbers = itertools.count()

    @contextlib.contextmanager
    def guard(old, size):
        key = str(next(numbers))
        old.preserve(history, key)
        try:
            yield
        except ConflictError:
            history.delete(key)
            raise

    return guard


@pytest.mark.parametrize("save", [save_in_place, save_by_rename])
@pytest.mark.parametrize("change", CHANGES)
def test_a_save_at_any_sync_ends_up_in_the_file_or_in_history(make, tmp_path, monkeypatch, change, save):
    path = tmp_path / "root/a"
    for number in itertools.count():
        plant(tmp_path / "root", {"a": "draft", "b": "ours"})
        history = LocalVolume(tmp_path / f"history-{number}", locks=tmp_path / "locks")
        syncs = itertools.count()
        monkeypatch.setattr(os, "fsync", lambda fd, n=number, syncs=syncs: next(syncs) == n and save(path))
        CHANGES[change](make(private=False), keeping_in(history))
        if next(syncs) <= number:
            break
        [kept] = [node.read() for node in history.walk()]
        assert kept == b"saved" or path.read_bytes() == b"saved"
        assert make().leftovers() == []
    assert number > (0 if WINDOWS else 2)  # There, a folder is not synced by `os.fsync`.


def test_a_save_that_leaves_the_size_and_times_alone_is_seen(make, tmp_path, monkeypatch):
    path = plant(tmp_path / "root", {"a": "draft"}) / "a"
    frozen = folder.row_of("a", path.stat())
    for module in (folder, targets):
        monkeypatch.setattr(module, "row_of", lambda name, status: frozen)
    monkeypatch.setattr(targets.time, "time_ns", lambda: folder.NamedRow._make(frozen).ctime_ns)

    def change(old):
        content = old.read()
        save_in_place(path)
        return content + b"!"

    make(private=False).update("a", change)
    assert path.read_text() == "saved!"


def test_a_file_that_appears_meanwhile_is_not_overwritten(make, tmp_path):
    def guard(old, size):
        return contextlib.nullcontext(save_in_place(tmp_path / "root/a"))

    with pytest.raises(ConflictError, match="already exists"):
        make(private=False).put("a", b"ours", if_absent=True, guard=guard)
    assert make().read("a") == b"saved"


@pytest.mark.parametrize("change", CHANGES)
def test_a_file_that_never_rests_is_left_alone(make, tmp_path, change):
    path = plant(tmp_path / "root", {"a": "", "b": "ours"}) / "a"

    def guard(old, size):
        return contextlib.nullcontext(path.write_text(path.read_text() + "."))

    with pytest.raises(ConflictError, match="Another program keeps changing a"):
        CHANGES[change](make(private=False), guard)
    assert (set(path.read_text()), make().leftovers()) == ({"."}, [])
