import os
import shutil

import pytest

from echo_storage import CheckpointStore, Layout, LimitError
from tests.support import HAS_LINKS, MB, plant, snapshot


def used(layout):
    return sum(path.stat().st_size for path in layout.checkpoints_dir.rglob("*") if path.is_file())


def take(store, project, size=10):
    plant(project, {"data": os.urandom(size)})
    return store.create()


def test_restoring_the_oldest_at_the_count_limit(on_disk, project):
    store = CheckpointStore(on_disk(checkpoint={"max_snapshots_per_workspace": 3}))
    oldest, before = take(store, project), snapshot(project)
    take(store, project), take(store, project)
    undo = store.restore(oldest).undo
    assert snapshot(project) == before and {oldest, undo} <= set(store.list())
    dry = store.prune(dry_run=True)
    assert len(store.list()) == 4 and store.prune().deleted == dry.deleted == (oldest.id,)


def test_garbage_and_small_packs_do_not_pile_up(on_disk, project):
    layout = on_disk(checkpoint={"max_snapshots_per_workspace": 3}, storage={"fsync": False})
    store = CheckpointStore(layout)
    for size in [MB // 4] * 30 + [10] * 60:
        newest = take(store, project, size)
        assert used(layout) < 3 * MB and len(os.listdir(layout.checkpoints_dir / "store/packs")) <= 49
    assert (len(store.list()), store.list()[0], store.verify()) == (3, newest, [])
    assert store.prune().kept_bytes >= used(layout) < 10_000


def test_the_size_cap_drops_the_oldest_but_never_a_workspace_s_newest(on_disk, project, tmp_path):
    layout = on_disk(checkpoint={"max_total_size_mb": 1})
    store, other = CheckpointStore(layout), CheckpointStore(Layout(layout.home, tmp_path / "other"))
    theirs = take(other, tmp_path / "other", 300_000)
    made = [take(store, project, 300_000) for _ in range(5)]
    assert store.list(all_workspaces=True) == [made[4], made[3], theirs] and used(layout) <= MB
    huge = take(store, project, 2 * MB)
    assert (store.list(), other.list(), store.verify(), other.verify()) == ([huge], [theirs], [], [])


def test_a_first_checkpoint_over_the_cap_is_refused_and_leaves_nothing(on_disk, project):
    layout = on_disk(checkpoint={"max_total_size_mb": 17, "max_file_size_mb": None})
    with pytest.raises(LimitError, match="exclude"):
        take(CheckpointStore(layout), project, 19 * MB)
    assert used(layout) < 100


def test_deleting_erases_what_only_that_checkpoint_held(store, layout, project):
    secret = os.urandom(1000)
    plant(project, {"secret": secret, "shared": "kept"})
    first = store.create()
    (project / "secret").unlink()
    second = store.create()
    assert any(secret in (content or b"") for _, content in snapshot(layout.home).values())
    store.delete(first)
    assert not any(secret in (content or b"") for _, content in snapshot(layout.home).values())
    assert (store.list(), store.verify()) == ([second], [])


def test_what_is_not_ours_is_left(on_disk, layout, project, tmp_path):
    made = [take(CheckpointStore(layout), project) for _ in range(3)]
    foreign = [
        f"{made[0].id}/notes.txt",
        "chk_20200101_000000/mine",
        "store/packs/notes",
        f"store/packs/{'0' * 32}.pack",
        "README",
    ]
    plant(layout.checkpoints_dir, dict.fromkeys(foreign, "mine"))
    if HAS_LINKS:
        (layout.checkpoints_dir / "chk_20200101_000001").symlink_to(
            plant(tmp_path / "outside", {"manifest.json": "{}"})
        )
        foreign.append("chk_20200101_000001/manifest.json")
    store = CheckpointStore(on_disk(checkpoint={"max_snapshots_per_workspace": 1}))
    report = store.prune()
    assert report.deleted == (made[1].id,) and "notes.txt" in report.problems[0]
    assert all((layout.checkpoints_dir / name).exists() for name in foreign)
    assert store.restore(made[0]).written == ["data"]


def test_undo_checkpoints_never_push_out_the_hosts_newest(on_disk):
    store = CheckpointStore(on_disk(checkpoint={"max_snapshots_per_workspace": 2}))
    good = store.create(state=1)
    for _ in range(3):
        store.restore(good)
    store.prune()
    assert [each.kind for each in store.list()] == ["undo", "host"]


def test_a_foreign_file_among_the_scratch_files_stays(layout, store):
    store.create()
    (notes := layout.checkpoints_dir / "store/scratch/notes.txt").write_text("mine")
    store.prune()
    assert notes.exists()


def test_many_files_in_many_packs_are_stored_once_and_survive_a_repack(store, layout, project, monkeypatch):
    for module in ("objects", "repacking"):
        monkeypatch.setattr(f"echo_storage.checkpoints.{module}.PACK_BYTES", 20_000)
    tree = {f"{index}": os.urandom(16 if index < 300 else 10_000) for index in range(400)}
    plant(project, {f"{copy}/{name}": data for copy in "ab" for name, data in tree.items()})
    first = store.create()
    packs = list(layout.checkpoints_dir.rglob("*.pack"))
    assert len(packs) > 40 and sum(pack.stat().st_size for pack in packs) < 1_100_000
    for name in list(tree)[::2]:
        for copy in "ab":
            (project / copy / name).unlink()
    before, second = snapshot(project), store.create()
    store.delete(first)
    assert sum(pack.stat().st_size for pack in layout.checkpoints_dir.rglob("*.pack")) < 600_000
    shutil.rmtree(project)
    store.restore(second)
    assert snapshot(project) == before and store.verify() == []


def test_restores_keep_to_the_count_with_their_target_on_top(on_disk, project):
    store = CheckpointStore(on_disk(checkpoint={"max_snapshots_per_workspace": 2}))
    target = take(store, project)
    latest = take(store, project)
    undos = [store.restore(target).undo for _ in range(3)]
    assert store.list() == [undos[-1], latest, target]


def test_a_missing_workspace_s_checkpoints_go_first_but_only_at_the_size_cap(on_disk, project, tmp_path):
    layout = on_disk(checkpoint={"max_total_size_mb": 1})
    store = CheckpointStore(layout)
    other = CheckpointStore(Layout(layout.home, tmp_path / "other"))
    oldest = take(store, project, 200_000)
    theirs = [take(other, tmp_path / "other", 300_000) for _ in range(2)]
    shutil.rmtree(tmp_path / "other")
    assert store.prune().deleted == ()
    second = take(store, project, 300_000)
    assert other.list() == [theirs[1]]
    third = take(store, project, 300_000)
    assert store.list(all_workspaces=True) == [third, second, oldest]


def test_checkpoints_of_an_unmounted_workspace_do_not_push_out_the_real_ones(on_disk, project):
    store = CheckpointStore(on_disk(checkpoint={"max_snapshots_per_workspace": 1}))
    real = take(store, project)
    shutil.rmtree(project)
    store.create()
    assert store.restore(real).written == ["data"]
