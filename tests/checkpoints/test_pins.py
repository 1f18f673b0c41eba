import json
import os
import shutil

import pytest

from echo_storage import CheckpointStore, Layout, NotFoundError


def ids(store, **options):
    return [checkpoint.id for checkpoint in store.list(**options)]


def test_pinned_checkpoints_stay_on_top_of_the_count(on_disk):
    store = CheckpointStore(on_disk(checkpoint={"max_snapshots_per_workspace": 2}))
    first = store.create(pin=True)
    second = store.pin(store.create())
    later = [store.create() for _ in range(3)]
    assert ids(store) == [later[2].id, later[1].id, second.id, first.id]
    assert [checkpoint.pinned for checkpoint in store.list()] == [False, False, True, True]
    assert "Pinned" in store.list()._table().text()

    assert not store.unpin(first.id).pinned
    assert store.prune().deleted == (first.id,)
    store.delete(second)
    assert ids(store) == [later[2].id, later[1].id]


def test_a_pin_outlasts_the_size_cap_and_its_workspace(store, project, tmp_path):
    (project / "big").write_bytes(os.urandom(200_000))
    pinned = store.create(pin=True)
    store.create()
    shutil.rmtree(project)
    other = CheckpointStore(Layout(tmp_path / "home", None, overrides={"checkpoint": {"max_total_size_mb": 0.1}}))
    other.prune()
    assert ids(other, all_workspaces=True) == [pinned.id]
    assert store.verify() == []


def test_a_pin_is_only_one_more_field_of_the_manifest(store, layout):
    manifest = layout.checkpoints_dir / store.create(pin=True).id / "manifest.json"
    record = json.loads(manifest.read_text())
    assert record["version"] == 1
    del record["pinned"]
    manifest.write_text(json.dumps(record))
    assert not store.list()[0].pinned


def test_only_a_workspaces_own_checkpoint_can_be_pinned(store, layout):
    others = CheckpointStore(Layout(layout.home, None)).create()
    for unknown in (others, "chk_20200101_000000", "../x", None):
        with pytest.raises(NotFoundError):
            store.pin(unknown)
