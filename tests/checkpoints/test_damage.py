"""Damaged and hand-edited stores, killed processes and busy neighbours."""

import contextlib
import json
import os
import random

import attrs
import pytest

from echo_storage import CheckpointStore, CorruptError, Layout, NewerFormatError, NotFoundError
from echo_storage.checkpoints.applying import Applier
from echo_storage.checkpoints.repository import open_repository
from echo_storage.layout import home_volume
from tests.support import in_processes, killed, mounted, plant, snapshot


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0xFF
    path.write_bytes(data)


def only_pack(layout):
    (pack,) = layout.checkpoints_dir.glob("store/packs/*.pack")
    return pack


@pytest.mark.parametrize(
    "damage", [lambda pack: flip(pack, 2500), lambda pack: flip(pack, -200), lambda pack: flip(pack, -35), os.unlink]
)
def test_damage_stops_a_restore_before_anything_changes(store, layout, project, damage):
    plant(project, {"a": "first", "b": random.Random(0).randbytes(5000), "c": "last"})
    made = store.create()
    damage(only_pack(layout))
    before = snapshot(plant(project, {"a": "edited", "b": "edited", "new": ""}))
    with pytest.raises(CorruptError):
        store.restore(made)
    assert snapshot(project) == before and store.verify() and len(store.list()) == 1


def test_an_undo_checkpoint_does_not_lean_on_a_damaged_copy(store, layout, project):
    plant(project, {"precious": (data := os.urandom(5000))})
    store.create()
    pack = only_pack(layout)
    (project / "precious").unlink()
    empty = store.create()
    plant(project, {"precious": data})
    store.create()
    flip(pack, 2500)
    store.restore(store.restore(empty).undo)
    assert (project / "precious").read_bytes() == data


def test_after_verify_a_new_checkpoint_heals_what_is_still_on_disk(store, layout, project):
    plant(project, {"a": os.urandom(5000)})
    store.create()
    flip(only_pack(layout), 2500)
    assert any("'a'" in problem for problem in store.verify())
    store.create()
    assert (store.prune().problems, store.verify()) == ((), [])


@pytest.mark.parametrize(
    "name", ["..", "../escaped", "{outside}/escaped", "", ".git", ".GIT", ".echo-agent", "a\0", "link/escaped"]
)
def test_a_forged_tree_cannot_write_outside_the_workspace(store, layout, project, tmp_path, name):
    outside, made = plant(tmp_path / "outside", {"x": ""}), store.create()
    with open_repository(home_volume(layout, layout.checkpoints_dir), change=True) as repository:
        inner = repository.objects.put(
            json.dumps({"escaped": ["file", 0o644, 0, repository.objects.put(b"").hex()]}).encode()
        )
        tree = {"link": ["link", 0, 0, str(outside)], name.format(outside=outside): ["folder", 0o755, 0, inner.hex()]}
        ref = repository.objects.put(json.dumps(tree).encode()).hex()
        repository.objects.commit()
        repository.catalog.amend(attrs.evolve(repository.catalog.read(made.id), files=ref))
    before = snapshot(tmp_path, skip=["home"])
    for call in (lambda: store.restore(made), lambda: store.export(made, tmp_path / "out")):
        with pytest.raises(CorruptError):
            call()
    assert snapshot(tmp_path, skip=["home"]) == before


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"workspace": "/etc"}, NotFoundError),
        ({"version": 2}, NewerFormatError),
        *(
            (change, CorruptError)
            for change in ({"files": "../x"}, {"id": "../x"}, {"created": "then"}, {"label": 1}, {"state_sha256": ""})
        ),
    ],
)
def test_a_hand_edited_manifest(store, layout, project, change, error):
    made = store.create()
    manifest = layout.checkpoints_dir / made.id / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(error):
        store.restore(made)


def test_nothing_is_reclaimed_while_a_manifest_cannot_be_read(store, layout, project):
    plant(project, {"a": "only in the first"})
    made = store.create()
    good = (manifest := layout.checkpoints_dir / made.id / "manifest.json").read_bytes()
    manifest.write_bytes(good[:50])
    plant(project, {"a": "second"})
    store.create()
    assert "not known what is needed" in store.prune().problems[0] and store.verify()
    manifest.write_bytes(b"\xef\xbb\xbf" + good.replace(b"\n", b"\r\n"))
    assert store.restore(made).written == ["a"]
    manifest.write_bytes(b"")
    store.delete(made.id)
    assert store.verify() == []


def test_damaged_bookkeeping_only_costs_time(store, layout, project):
    plant(project, {"a": "1"})
    made = store.create()
    flip(next(layout.checkpoints_dir.glob("store/caches/*")), 40)
    plant(layout.checkpoints_dir, {"store/ledger.json": "{"})
    assert store.diff(made, store.create()) == []


def test_after_kills_the_next_checkpoint_works_and_leftovers_are_reclaimed(store, layout, project):
    store.create()
    for count in range(6):
        plant(project, {"a": os.urandom(200_000)})
        assert killed("replace", count, store.create)
    made = store.create()
    assert (len(store.list()), store.verify(), store.diff(made)) == (2, [], [])
    assert not [key for key in snapshot(layout.checkpoints_dir) if "tmp" in key or "scratch/" in key]
    assert store.prune().kept_bytes < 210_000


def test_an_interrupted_restore_is_finished_by_running_it_again(on_disk, store, project):
    plant(project, {".gitignore": "", **{f"f{n}": "old" for n in range(6)}})
    made = store.create()
    before = snapshot(plant(project, {".gitignore": "data", "data": "precious", **{f"f{n}": "new" for n in range(6)}}))
    assert killed("replace", 11, store.restore, made)
    assert {(project / f"f{n}").read_text() for n in range(6)} == {"old", "new"}
    undo = store.list()[0]
    assert CheckpointStore(on_disk(checkpoint={"max_snapshots_per_workspace": 1})).prune().deleted == ()
    plant(project, {"f5": "typed since"})
    result = store.restore(made)
    assert (result.undo, list(result.kept), len(store.list())) == (undo, ["data", "f5"], 2)
    plant(project, {"f5": "old"})
    store.restore(undo)
    assert snapshot(project) == before


def test_what_is_written_during_a_restore_is_kept(store, layout, project, monkeypatch):
    plant(project, {"edited": "1", "missing": "1"})
    made = store.create()
    (project / "missing").unlink()
    plant(project, {"edited": "2", "extra": "2", "d/x": "2"})
    real, names = Applier.run, ["d/late", "edited", "extra", "missing"]

    def late(*arguments):
        for name in names:
            mounted(layout, project).write(name, "3")
        real(*arguments)

    monkeypatch.setattr(Applier, "run", late)
    assert list(store.restore(made).kept) == ["d", "edited", "extra", "missing"]
    assert [(project / name).read_text() for name in names] == ["3"] * 4


def _busy(index, home, root):
    workspace, chance = root / f"workspace{index % 2}", random.Random(index)
    store = CheckpointStore(Layout(home, workspace, overrides={"checkpoint": {"max_snapshots_per_workspace": 3}}))
    for turn in range(12):
        with contextlib.suppress(FileNotFoundError):
            plant(workspace, {f"{index}-{turn % 3}": chance.randbytes(20_000)})
        store.create({"workspace": index % 2})
        with contextlib.suppress(NotFoundError):  # A neighbour may have pruned it.
            assert store.restore(chance.choice(store.list())).state in (None, {"workspace": index % 2})
        assert store.prune().problems == ()
    return store.verify()


def test_processes_of_two_workspaces_share_one_home(tmp_path):
    assert in_processes(_busy, 4, tmp_path / "home", tmp_path) == [[]] * 4
    for number in (0, 1):
        assert {int(name[0]) % 2 for name in os.listdir(tmp_path / f"workspace{number}")} == {number}
