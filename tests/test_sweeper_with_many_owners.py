"""What a sweep costs, whom a cap takes from, and what happens when a sweep is cut short."""

import os
import threading
import uuid

import pytest

from echo_storage import (
    AgentSpace,
    ArtifactStore,
    BackendError,
    Layout,
    PersonalSpace,
    SpaceRouter,
    SpillStore,
    Sweeper,
    Usage,
)
from echo_storage.artifacts.stored import StoredArtifact
from echo_storage.layout import shared_volume
from echo_storage.layout.owners import session_key
from echo_storage.spaces import folders
from echo_storage.spaces.sweeping import HistoryJob, RetentionJob
from echo_storage.volume import LocalVolume
from echo_storage.volume.bucket import lease
from tests import bucket
from tests.spaces.sets.test_landing import Killed, cut_short
from tests.support import MB, days_on, mounted, plant, router

TEXT = f"text/1-{'0' * 64}.text"


@pytest.fixture
def proxy(s3):
    with bucket.Proxy(s3.port) as running:
        yield running


@pytest.fixture
def counted(tmp_path, proxy):
    return Layout(tmp_path / "home", None, overrides={"storage": bucket.storage(proxy.port, uuid.uuid4().hex)})


def reads(proxy):
    """The requests that are neither listings nor the look at a format's version."""
    return [(method, path) for method, path in proxy.requests if "list-type" not in path and "format.json" not in path]


def personal_folder(user):
    return folders.owner_folder(PersonalSpace(), "analyst", user)


def report(layout, session, text):
    artifacts = ArtifactStore(layout)
    made = artifacts.append(session, artifacts.create(session, "a.md").id, text)
    return artifacts.finalize(session, made.id).id


def test_a_bucket_is_only_listed_until_something_is_due_and_then_deleted_from_in_bulk(counted, proxy):
    for user in "uv":
        files = router(counted, user)
        files.write("/User/empty", "")
        for text in "12":
            files.write("/User/a", text)
        shared_volume(counted, counted.spaces_dir).put(f"{personal_folder(user)}/{TEXT}", b"text")
        SpillStore(counted).save(user, "exec", "")
        ArtifactStore(counted).append(user, ArtifactStore(counted).create(user, "a.md").id, "text")
    report(counted, "chat", "text")
    draft = files.draft("draft")
    draft.write("b", "proposed")
    draft.commit()
    sweeper = Sweeper(counted, spaces={"analyst": [PersonalSpace(retention_days=99)]})

    proxy.requests.clear()
    assert sweeper.run_once().problems == ()
    listed = [path for _, path in proxy.requests if "list-type" in path]
    assert reads(proxy) == []
    assert [sum(store in path for path in listed) for store in ("spaces", "spill", "artifacts")] == [1, 1, 1]

    proxy.requests.clear()
    reports = sweeper.run_once(days_on(8))
    assert [len(reports[store].deleted) for store in ("spill", "history", "documents")] == [2, 2, 2]
    assert sum(method != "GET" for method, path in reads(proxy) if "/sets" not in path) == 3 + 1  # And the set's file.


def test_a_killed_commit_in_a_bucket_is_rolled_back_once_and_before_its_versions_expire(counted, proxy, monkeypatch):
    files = router(counted)
    draft = files.draft("draft")
    for name in "abc":
        files.write(name, "old")
        draft.write(name, name)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
    with monkeypatch.context() as patch:
        patch.setattr(lease._Lease, "give_up", lambda *args: None)
        cut_short(monkeypatch, draft.commit)
    monkeypatch.setattr("echo_storage.retention._BATCH", 1)
    assert files.read_text("a") == "a"
    assert Sweeper(counted).run_once(days_on(8)).problems == ()
    assert [files.read_text(name) for name in "abc"] == ["old"] * 3
    proxy.requests.clear()
    Sweeper(counted).run_once()
    assert reads(proxy) == []


def test_a_live_file_that_is_written_after_the_listing_stays(layout, files, monkeypatch):
    for name in "ab":
        files.write(name, "old")
    real = RetentionJob._remove
    monkeypatch.setattr(RetentionJob, "_remove", lambda *args: files.write("a", "new") and real(*args))
    reports = Sweeper(layout, spaces={"analyst": [AgentSpace(retention_days=1)]}).run_once(days_on(2))
    assert (len(reports["spaces"].deleted), files.glob("*"), files.read_text("a")) == (1, ["/Workspace/a"], "new")


def test_an_artifact_whose_removal_from_a_bucket_was_cut_short_goes_in_the_next_sweep(counted, monkeypatch):
    def die(self):
        raise Killed

    artifacts = ArtifactStore(counted)
    report(counted, "chat", "final")
    artifacts.append("chat", artifacts.create("chat", "a.md").id, "draft")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(StoredArtifact, "_delete_files", die)
        artifacts.sweep(days_on(31))
    assert len(artifacts.sweep(days_on(31)).deleted) == 2 and counted.usage()["artifacts"].files == 0


def test_a_refused_bulk_delete_is_a_problem_and_frees_nothing(counted, proxy):
    SpillStore(counted).save("chat", "exec", "12345")
    proxy.fault = lambda method, path, headers: bucket.refusal(403, "AccessDenied") if method != "GET" else None
    swept = SpillStore(counted).sweep(days_on(8))
    assert (swept.deleted, swept.kept_bytes, len(swept.problems)) == ((), 5, 1)


def test_a_user_with_many_chats_does_not_evict_anothers_outputs_or_reports(configured):
    layout = configured(spill={"max_total_mb": 5000 / MB}, artifacts={"max_total_mb": 6000 / MB})
    spill, artifacts, modest = SpillStore(layout), ArtifactStore(layout), session_key("chat", "modest")
    # The oldest, and in the fullest chat.
    ref, made = spill.save(modest, "exec", "x" * 2000).ref, report(layout, modest, "x" * 2000)
    for chat in "abcd":
        spill.save(session_key(chat, "greedy"), "exec", "x" * 1000)
        report(layout, session_key(chat, "greedy"), "x" * 1000)
    assert (len(spill.sweep().deleted), len(artifacts.sweep().deleted)) == (1, 2)
    assert len(spill.read(modest, ref).text) == artifacts.get(modest, made).size == 2000


def test_drafts_that_are_being_written_do_not_evict_anothers_report(on_disk):
    layout = on_disk(artifacts={"max_total_mb": 2000 / MB})
    artifacts = ArtifactStore(layout)
    report(layout, "modest", "small")
    artifacts.append("greedy", artifacts.create("greedy", "a.md").id, "x" * 3000)
    assert artifacts.sweep().deleted == ()
    assert len(artifacts.sweep(days_on(1)).deleted) == 1
    assert (len(artifacts.list("modest")), artifacts.list("greedy")) == (1, [])


def test_converted_text_is_taken_from_the_user_who_holds_most_in_all_spaces(on_disk):
    layout = on_disk(text={"cache_max_mb": 50 / MB})
    modest = f"{personal_folder('modest')}/{TEXT}"
    greedy = [f"{folders.owner_folder(PersonalSpace(key=key), 'a', 'greedy')}/{TEXT}" for key in "abcd"]
    plant(layout.spaces_dir, {modest: "x" * 20} | dict.fromkeys(greedy, "x" * 10))
    os.utime(layout.spaces_dir / modest, (0, days_on(-1).timestamp()))
    [gone] = Sweeper(layout).run_once()["documents"].deleted
    assert gone in greedy


@pytest.fixture
def old_versions(on_disk):
    layout = on_disk()
    for user in "uvw":
        plant(layout.spaces_dir, {f"{personal_folder(user)}/history/a.1700000000000000000-00000000": "old"})
    return layout


def test_a_listing_that_fails_keeps_what_was_done_and_the_next_sweep_goes_on(old_versions, monkeypatch):
    real = LocalVolume.scan

    def scan(volume, **options):
        versions = 0
        for entry in real(volume, **options):
            versions += entry.kind == "file"
            if versions == 2:
                raise BackendError("The listing broke.")
            yield entry

    with monkeypatch.context() as patch:
        patch.setattr(LocalVolume, "scan", scan)
        reports = Sweeper(old_versions).run_once()
    assert len(reports["history"].deleted) == 1
    assert [reports[name].problems for name in ("history", "sets")] == [
        ("history: The listing broke.",),
        ("sets: The listing broke.",),
    ]
    assert len(Sweeper(old_versions).run_once()["history"].deleted) == 2


def test_the_thread_stops_between_owners_and_the_next_one_goes_on(old_versions, monkeypatch):
    real, begun = HistoryJob.take, threading.Event()

    def take(*args):
        real(*args)
        begun.set()
        assert sweeper._stop.wait(30)

    monkeypatch.setattr(HistoryJob, "take", take)
    for left in (2, 1):
        begun.clear()
        sweeper = Sweeper(old_versions)
        with sweeper:
            assert begun.wait(30)
        assert old_versions.usage()["history"].files == left


def test_usage_shows_the_parts_of_the_spaces(layout, project):
    files = SpaceRouter(layout, "analyst", "u")
    for text in ("1", "22"):
        files.write("history/a", text)
    mounted(layout, plant(project, {"a": "4444"})).write("a", "new")
    files.draft("draft").write("b", "x" * 10_000)
    plant(layout.data_dir, {"indexes/a": "123"})
    usage = layout.usage()
    assert (usage["files"], usage["history"], usage["indexes"].bytes) == (Usage(1, 2), Usage(2, 5), 3)
    assert 10_002 < usage["drafts"].bytes + usage["files"].bytes < usage["spaces"].bytes
