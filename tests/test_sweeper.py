import os
import shutil
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_storage import (
    AgentSpace,
    ArtifactStore,
    CheckpointStore,
    ConfigError,
    OrgSpace,
    PersonalSpace,
    SpaceRouter,
    SpillStore,
    Sweeper,
)
from echo_storage.layout import home_volume
from echo_storage.volume import LocalVolume
from tests.eviction import taken_at_a_cap
from tests.support import MB, days_on, disk_only, killed, link_if_possible, plant, possible, router, snapshot

HOUR = 3600


def checked_sweep(layout, sweeper, now=None):
    """Sweep, checking that a dry run tells the same and a second run does nothing. Returns the files that went."""
    before, dry = snapshot(layout.home), sweeper.run_once(now, dry_run=True)
    assert snapshot(layout.home) == before
    assert sweeper.run_once(now) == dry
    after = snapshot(layout.home)
    assert sweeper.run_once(now).deleted == ()
    return dry, {key for key, (_, content) in before.items() - after.items() if content is not None}


def spoil(folder, how, outside):
    """Make an artifact's folder into something that a sweep must leave."""
    manifest = folder / "manifest.json"
    if how in ("near miss", "mismatch", "link"):
        moved = (
            outside / folder.name
            if how == "link"
            else folder.with_name(folder.name[::-1] if how == "mismatch" else folder.name + "0")
        )
        folder.rename(moved)
        return folder.symlink_to(moved) if how == "link" else None
    return {
        "foreign file": lambda: plant(folder, {"notes.txt": "mine"}),
        "foreign folder": (folder / "sub").mkdir,
        "inner link": lambda: (folder / "999999999.chunk").symlink_to(outside),
        "damaged": lambda: manifest.write_text("{"),
        "no manifest": manifest.unlink,
    }[how]()


SPOILS = ["near miss", "mismatch", "link", "foreign file", "foreign folder", "inner link", "damaged", "no manifest"]


@disk_only
@given(
    st.lists(
        st.tuples(st.sampled_from([None] * 6 + possible(*SPOILS)), st.booleans(), st.sampled_from([0, 2, 100, 800])),
        max_size=8,
    ),
    st.integers(1, 3000),
)
def test_artifacts_only_owned_ones_go_in_order_and_fresh_drafts_survive_the_cap(fresh, planned, cap):
    layout, own = fresh(artifacts={"max_total_mb": cap / MB}), []
    artifacts, outside = ArtifactStore(layout), plant(layout.home / "outside", {"x": ""})
    for index, (how, final, hours) in enumerate(planned):
        made = artifacts.append(f"chat{index % 2}", artifacts.create(f"chat{index % 2}", "a.md").id, "x" * 100)
        if final:
            artifacts.finalize(f"chat{index % 2}", made.id)
        (folder,) = layout.artifacts_dir.glob(f"*/{made.id}")
        files = list(folder.iterdir())
        for file in files:
            os.utime(file, (0, time.time() - hours * HOUR - 100 + index))
        if how:
            spoil(folder, how, outside)
        else:
            own.append(
                (
                    -hours,
                    index,
                    not final and not hours,
                    {file.relative_to(layout.home).as_posix(): file.stat().st_size for file in files},
                )
            )
    sizes = {index: files for _, index, _, files in own}
    staying = {index: (index % 2, sum(files.values())) for age, index, _, files in sorted(own) if -age <= 30 * 24}
    kept = staying.keys() - taken_at_a_cap(staying, cap, spared={index for _, index, spared, _ in own if spared})
    expected = {name for index in sizes.keys() - kept for name in sizes[index]}
    total = sum(sum(sizes[index].values()) for index in kept)
    reports, gone = checked_sweep(layout, Sweeper(layout))
    assert (gone, reports["artifacts"].kept_bytes) == (expected, total)
    assert len(reports.problems) == sum(how not in (None, "near miss", "link") for how, *_ in planned)


FOREIGN = [
    "notes.txt",
    "a.1700000000000000000-xyz",
    ".1700000000000000000-00000000",
    "sub/a.1700000000000000000-00000000.bak",
    ".echo-tmp-mine",
]


@disk_only
@given(
    st.lists(st.tuples(st.sampled_from("uv"), st.sampled_from(["a", "d/b"]), st.integers(0, 60)), max_size=12),
    st.sets(st.sampled_from(FOREIGN)),
    st.integers(1, 150),
    st.sampled_from([6, 8]),
)
def test_history_only_versions_go_and_each_owner_has_a_cap(fresh, writes, foreign, cap, days):
    layout, kept = fresh(spaces={"history_max_mb": cap / MB}), {}
    outside = plant(layout.home / "outside", {"a.1700000000000000000-00000000": "theirs"})
    for user, name, size in writes:
        router(layout, user).write(f"/User/{name}", b"x" * size)
    for folder in list(layout.spaces_dir.glob("*/*/history")):
        plant(folder, dict.fromkeys(foreign, "mine"))
        link_if_possible(folder / "link.1700000000000000000-00000000", outside)
        shutil.copytree(outside, folder.parent.parent / "stranger/history", dirs_exist_ok=True)
    everything = {user: router(layout, user).history("/User") for user in "uv"}
    for user, versions in everything.items():
        newest = {each.path: each for each in reversed(versions)}.values()
        # First to go is what could never fit, then the surplus versions of a file, each the oldest first.
        in_line = sorted(versions, key=lambda each: (each.size <= cap, each in newest and each.size <= cap, each.id))
        while in_line and (days > 7 or sum(each.size for each in in_line) > cap):
            del in_line[0]
        kept[user] = [each for each in versions if each in in_line]
    reports, gone = checked_sweep(layout, Sweeper(layout), days_on(days))
    assert {user: router(layout, user).history("/User") for user in "uv"} == kept
    assert len(gone) == len(reports.deleted) == sum(len(everything[user]) - len(kept[user]) for user in "uv")


retentions = st.sampled_from([None, 1, 10])


@given(retentions, retentions, retentions, st.booleans())
def test_live_files_go_only_where_a_retention_says_so(fresh, agent_days, personal_days, other_days, per_user):
    layout = fresh()
    folder = plant(layout.home.with_name(layout.home.name + "-mount"), {"a": "live"})
    spaces = {
        "one": [
            AgentSpace(per_user=per_user, retention_days=agent_days),
            PersonalSpace(retention_days=personal_days),
            OrgSpace("Org", writable=True),
        ],
        "two": [AgentSpace(directory=folder, retention_days=1), PersonalSpace(retention_days=other_days)],
    }
    routers = [SpaceRouter(layout, agent, "u", spaces=declared) for agent, declared in spaces.items()]
    routers += [
        SpaceRouter(layout, "one", "u", spaces=[AgentSpace(per_user=not per_user)]),
        SpaceRouter(layout, "undeclared"),
    ]
    for files in routers:
        for space in files.spaces:
            files.write(f"/{space.name}/a", "live")
    for own in layout.spaces_dir.glob("*/*/files"):
        link_if_possible(own / "link", folder)
    checked_sweep(layout, Sweeper(layout, spaces=spaces), days_on(5))
    expected = ["/Org/a"] + ["/User/a"] * (not personal_days == other_days == 1) + ["/Workspace/a"] * (agent_days != 1)
    assert routers[0].glob("a") == expected and all(files.exists("a") for files in routers[1:])


def test_a_file_rewritten_after_the_plan_is_not_swept(on_disk, monkeypatch):
    layout, real = on_disk(), LocalVolume.delete
    files = SpaceRouter(layout, "a")
    files.write("a", "old")
    os.utime(next(layout.spaces_dir.rglob("a")), (0, 0))
    monkeypatch.setattr(
        LocalVolume, "delete", lambda *args, **options: files.write("a", "new") and real(*args, **options)
    )
    assert Sweeper(layout, spaces={"a": [AgentSpace(retention_days=1)]}).run_once().deleted == ()
    assert files.read_text("a") == "new"


def test_everything_expires_wherever_it_is_stored(layout, files):
    SpillStore(layout).save("chat", "exec", "x")
    ArtifactStore(layout).create("chat", "a.md")
    for text in "12":
        files.write("a", text)
    reports = Sweeper(layout, spaces={"analyst": [AgentSpace(retention_days=1)]}).run_once(days_on(99))
    assert {name for name, report in reports.items() if report.deleted} == {"spill", "artifacts", "history", "spaces"}
    assert (reports.problems, reports.kept_bytes, files.glob("*"), files.history("a")) == ((), 0, [], [])


def test_abandoned_temporary_files_go_after_an_hour(on_disk, project):
    layout, spaces = on_disk(), [AgentSpace(directory=project)]
    SpaceRouter(layout, spaces=spaces).write("first", "")
    assert killed("replace", 0, SpaceRouter(layout, spaces=spaces).write, "a", "x")
    assert killed("replace", 0, SpillStore(layout).save, "chat", "exec", "x")
    sweeper = Sweeper(layout, spaces={"a": spaces})
    assert [len(sweeper.run_once(now)["temporary"].deleted) for now in (None, days_on(0.05))] == [0, 2]
    assert os.listdir(project) == ["first"]


def test_one_failure_does_not_stop_the_others(on_disk):
    for _ in range(2):
        CheckpointStore(on_disk()).create()
    layout = on_disk(checkpoint={"max_snapshots_per_workspace": 1})
    plant(layout.home, {"data/spaces/format.json": '{"version": 9}'})
    reports = Sweeper(layout).run_once()
    assert "Upgrade" in reports["history"].problems[0] and len(reports["checkpoints"].deleted) == 1


def test_of_many_one_sweeps(on_disk):
    layout = on_disk()
    with home_volume(layout, layout.data_dir).lock("sweeper/lock"):
        assert Sweeper(layout).run_once() == {}
    assert Sweeper(layout).run_once()


def test_the_thread_keeps_each_interval_across_restarts(on_disk, monkeypatch):
    swept, threads = {"spill": threading.Semaphore(0), "artifacts": threading.Semaphore(0)}, threading.active_count()
    for name, store in (("spill", SpillStore), ("artifacts", ArtifactStore)):
        monkeypatch.setattr(store, "sweep", lambda *args, name=name, **options: swept[name].release() or 1 / 0)
    for _ in range(2):
        with Sweeper(on_disk(spill={"sweep_interval_hours": 0.02 / HOUR})) as sweeper:
            assert all(swept["spill"].acquire(timeout=30) for _ in range(3))
            with pytest.raises(ConfigError), sweeper:
                pass
    assert [swept["artifacts"].acquire(blocking=False) for _ in range(2)] == [True, False]
    assert threading.active_count() == threads


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def test_another_sweepers_run_does_not_put_off_our_spaces_retention(on_disk):
    layout = on_disk()
    files = SpaceRouter(layout, "a")
    files.write("old.txt", "expired")
    os.utime(next(layout.spaces_dir.rglob("old.txt")), (0, 0))
    Sweeper(layout, spaces={"b": [AgentSpace(retention_days=1)]}).run_once()
    with Sweeper(layout, spaces={"a": [AgentSpace(retention_days=1)]}):
        assert eventually(lambda: not files.exists("old.txt"))


def test_another_sweepers_run_does_not_put_off_our_settings(on_disk):
    layout = on_disk()
    saved = SpillStore(layout).save("chat", "exec", "expired")
    file = next(layout.spill_dir.rglob(saved.ref))
    os.utime(file, (0, 0))
    Sweeper(on_disk(spill={"retention_days": None})).run_once()
    with Sweeper(layout):
        assert eventually(lambda: not file.exists())
