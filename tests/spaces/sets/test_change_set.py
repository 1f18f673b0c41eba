import threading
import time

import attrs
import pytest

from echo_storage import (
    AccessDeniedError,
    AgentSpace,
    ConflictError,
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    OrgSpace,
    PersonalSpace,
    SpaceRouter,
    Toolbox,
)
from echo_storage.volume import Volume
from tests import documents
from tests.support import (
    HAS_MODES,
    NativeFolder,
    disk_only,
    in_processes,
    mounted,
    needs_links,
    plant,
    router,
    snapshot,
)

LINES = "one\ntwo\nthree\nfour\nfive\n"
NOTHING = ([], [], [])


def held(files):
    return {path: files.read_text(path) for path in files.glob("*")}


def statuses(chosen):
    return [(change.path, change.status) for change in chosen.changes()]


def work(files):
    files.edit("plan", "two", "2")
    files.write("/User/new/deep/file", "new")
    files.delete("gone")
    files.move("old", "renamed")
    files.delete(files.write("passing", "").path)


@pytest.fixture
def start(files):
    for path, text in {"plan": LINES, "gone": "gone", "old/a": "a"}.items():
        files.write(path, text)
    return held(files)


CHANGES = [
    ("/User/new/deep/file", "added"),
    ("/Workspace/gone", "removed"),
    ("/Workspace/old/a", "removed"),
    ("/Workspace/plan", "modified"),
    ("/Workspace/renamed/a", "added"),
]


def test_a_recording_is_undone_and_redone_from_another_router(layout, files, start):
    work(files.record("第 17 轮/.."))
    done = held(files)
    turn = router(layout).record("第 17 轮/..")
    assert (turn.name, turn.state, statuses(turn)) == ("第 17 轮/..", "recording", CHANGES)
    assert "-two\n+2\n" in turn.changes()[3].patch and "#2ea043" in turn.changes()._repr_html_()
    applied = turn.undo()
    assert applied.written == ["/Workspace/gone", "/Workspace/old/a", "/Workspace/plan"]
    assert applied.removed == ["/User/new/deep/file", "/Workspace/renamed/a"]
    assert (turn.state, held(files), files.ls("/User"), files.exists("renamed")) == ("undone", start, [], False)
    with pytest.raises(AccessDeniedError, match="undone"):
        turn.write("late", "")
    assert attrs.astuple(turn.undo()) == NOTHING
    turn.redo()
    assert (turn.state, held(files), statuses(turn)) == ("recording", done, CHANGES)
    assert attrs.astuple(turn.redo()) == NOTHING


def test_a_draft_is_seen_only_through_itself_until_it_is_committed(layout, files, start):
    events = []
    watched = SpaceRouter(layout, "analyst", "u1", spaces=files.spaces, on_change=events.append)
    draft = watched.draft("proposal")
    work(draft)
    shown = held(draft)
    files.write("later", "live")
    assert (held(files), statuses(draft), events) == (start | {"/Workspace/later": "live"}, CHANGES, [])
    assert [match.path for match in draft.grep("^(2|live|gone)$").matches] == ["/Workspace/later", "/Workspace/plan"]
    draft.commit()
    assert (draft.state, held(files)) == ("committed", shown | {"/Workspace/later": "live"})
    assert sorted((event.path, event.status) for event in events) == statuses(draft) == CHANGES
    assert attrs.astuple(draft.commit()) == NOTHING
    assert Toolbox("chat", files=draft).call("write_file", {"path": "late", "content": ""}).code == "access_denied"
    draft.undo()
    assert held(files) == start | {"/Workspace/later": "live"}
    draft.redo()
    assert draft.state == "committed"


@disk_only
def test_calls_that_do_not_fit(files):
    turn, draft, dropped = files.record("turn"), files.draft("draft"), files.draft("dropped")
    dropped.discard()
    dropped.discard()
    for call in (
        *(turn.commit, turn.discard, draft.undo, draft.redo, dropped.commit, dropped.undo, dropped.redo),
        *(lambda: files.draft("turn"), lambda: files.record("draft")),
    ):
        with pytest.raises(ConflictError):
            call()
    with pytest.raises(InvalidArgumentError):
        files.draft("")
    with pytest.raises(NotFoundError, match="/Workspace/typo"):
        draft.commit(["typo"])
    with pytest.raises(AccessDeniedError, match="cannot purge"):
        draft.record("inner").purge("a")
    with pytest.raises(AccessDeniedError, match="read-only"):
        draft.write("/OrgDocs/a", "")
    assert [each.name for each in files.change_sets()] == ["dropped", "draft", "turn"]


def test_an_undo_takes_back_only_its_own_lines(files, start):
    turn = files.record("turn")
    turn.edit("plan", "one", "1")
    files.edit("plan", "three", "3")
    turn.edit("plan", "five", "5")
    assert "+3" not in turn.changes()[0].patch
    assert turn.undo().merged == ["/Workspace/plan"]
    assert files.read_text("plan") == LINES.replace("three", "3")


def test_every_conflict_is_named_before_anything_changes_and_force_keeps_what_it_replaces(files, start):
    files.write("a.pdf", documents.pdf("first"))
    draft = files.draft("draft")
    for each, word in ((draft, "ours"), (files, "theirs")):
        each.edit("plan", "two", word)
        each.write("a.pdf", documents.pdf(word))
        each.write("both", word)
    draft.write("alone", "")
    draft.delete("gone")
    files.write("gone", "changed")
    assert "-first\n+ours\n" in draft.changes()[0].patch
    with pytest.raises(ConflictError) as caught:
        draft.commit()
    assert caught.value.paths == ["/Workspace/a.pdf", "/Workspace/both", "/Workspace/gone", "/Workspace/plan"]
    assert (draft.state, files.exists("alone")) == ("draft", False)
    draft.commit(force=True)
    assert (files.read_text("both"), files.open("both", version=files.history("both")[0]).read()) == ("ours", b"theirs")


@disk_only
def test_what_was_approved_is_what_lands(layout, files):
    draft = files.draft("draft")
    draft.write("a", "approved")
    approved = draft.changes().revision
    router(layout).draft("draft").write("a", "slipped in")
    with pytest.raises(ConflictError, match="has changed since"):
        draft.commit(if_revision=approved)
    assert draft.commit(if_revision=draft.changes().revision).written == ["/Workspace/a"]


@disk_only
def test_some_paths_are_taken_and_the_rest_stay(files, start):
    draft = files.draft("draft")
    work(draft)
    assert draft.commit(["/User/new/deep", "plan"]).written == ["/User/new/deep/file", "/Workspace/plan"]
    assert (draft.state, len(draft.changes()), files.exists("gone")) == ("draft", 3, True)
    assert attrs.astuple(draft.commit("plan")) == NOTHING
    draft.discard()
    draft.undo("/User/new/deep/file")
    assert (draft.state, files.ls("/User")) == ("discarded", [])
    draft.undo("plan")
    assert (draft.state, held(files)) == ("undone", start)


@disk_only
def test_a_folder_that_someone_has_filled_stays(files, start):
    draft, turn = files.draft("draft"), files.record("turn")
    draft.delete("old", recursive=True)
    turn.write("made/ours", "")
    for folder in ("old", "made"):
        files.write(f"{folder}/theirs", "")
    assert [each.path for each in draft.ls("old")] == ["/Workspace/old/theirs"]
    draft.commit()
    turn.undo()
    assert files.glob("/Workspace/*/*") == ["/Workspace/made/theirs", "/Workspace/old/theirs"]


def test_a_file_and_a_folder_change_places(files, start):
    draft = files.draft("draft")
    draft.move("old/a", "a")
    draft.delete("old")
    draft.move("a", "old")
    draft.move("gone", "b")
    draft.move("b", "gone/inside")
    shown = held(draft)
    draft.commit()
    assert held(files) == shown
    draft.undo()
    assert held(files) == start


def test_a_nested_draft_commits_into_its_parent_and_ends_with_it(layout, files, start):
    turn = files.record("turn")
    plan = turn.draft("plan")
    first, second, late = plan.draft("helper"), plan.draft("other"), plan.draft("late")
    first.edit("plan", "one", "1")
    second.edit("plan", "five", "5")
    late.write("late", "")
    first.commit()
    assert second.commit().merged == ["/Workspace/plan"]
    assert (held(files), files.draft("helper").state) == (start, "draft")
    plan.commit()
    assert (files.read_text("plan"), statuses(turn)) == ("1\ntwo\nthree\nfour\n5\n", [("/Workspace/plan", "modified")])
    assert [each.state for each in router(layout).record("turn").draft("plan").change_sets()][:1] == ["discarded"]
    turn.undo()
    assert held(files) == start


@disk_only
def test_a_set_is_private_and_bound_to_its_spaces_keys(layout, files):
    def with_org(name, key, **options):
        return SpaceRouter(layout, "analyst", "u1", spaces=[OrgSpace(name, key=key, **options)])

    card = with_org("Docs", "acme", writable=True).draft("draft")
    card = card.download(card.write("/Docs/a", "secret"))
    assert with_org("Docs", "acme").open_card(card.ref).read() == b"secret"
    for agent, user in (("analyst", "u2"), ("other", "u1")):
        stranger = SpaceRouter(layout, agent, user, spaces=[OrgSpace("Docs", key="acme")])
        assert (stranger.change_sets(), stranger.draft("draft").glob("*")) == ([], [])
    assert stranger.open_card(card.ref).read() == b"secret"
    with pytest.raises(NotFoundError):
        SpaceRouter(layout, "analyst", "u2", spaces=[OrgSpace("Docs", key="acme")]).open_card(card.ref)
    with pytest.raises(AccessDeniedError, match="/Docs"):
        with_org("Docs", "globex", writable=True).draft("draft")
    assert files.change_sets() == []
    with pytest.raises(AccessDeniedError, match="read-only"):
        with_org("Docs", "acme").draft("draft").commit()
    assert with_org("公司", "acme", writable=True).draft("draft").commit().written == ["/公司/a"]


def test_a_draft_obeys_the_quota_and_its_own_cap(configured):
    layout = configured(spaces={"draft_max_mb": 2 / 1024})
    files = SpaceRouter(layout, user="u", spaces=[AgentSpace(), PersonalSpace(quota_mb=1 / 1024)])
    draft = files.draft("draft")
    draft.write("/User/a", "a" * 600)
    with pytest.raises(LimitError, match="quota"):
        draft.write("/User/b", "b" * 600)
    with pytest.raises(LimitError, match="limit for a draft"):
        draft.write("c", "c" * 1500)
    files.write("/User/live", "l" * 600)
    with pytest.raises(LimitError, match=r"quota.*/User/a"):
        draft.commit()
    draft.delete("/User/live")
    assert draft.commit().written == ["/User/a"]


@disk_only
def test_a_revert_in_a_draft_lands_in_it(files, start):
    files.write("gone", "newer")
    draft = files.draft("draft")
    for text in ("first", "second"):
        draft.write("gone", text)
    assert [draft.open("gone", version=each).read() for each in draft.history("gone")] == [b"first", b"newer", b"gone"]
    assert (draft.read_text(draft.revert("gone").path), files.read_text("gone")) == ("first", "newer")
    draft.delete("plan")
    draft.revert("plan")
    assert statuses(draft) == [("/Workspace/gone", "modified")]


@pytest.mark.parametrize("kind", ["record", "draft"])
def test_in_a_mount_an_editor_s_save_in_place_is_merged_and_modes_come_back(layout, project, kind):
    plant(project, {"plan": LINES, "run": "#!/bin/sh", "d/tool": "x", ".gitignore": "*.log"})
    for name in ("run", "d/tool", "d"):
        (project / name).chmod(0o700)
    before = snapshot(project)
    chosen = getattr(mounted(layout, project), kind)("set")
    chosen.edit("plan", "one", "1")
    chosen.delete("run")
    chosen.move("d", "e")
    chosen.write("new.log", "")
    assert chosen.glob("*") == ["/Project/.gitignore", "/Project/e/tool", "/Project/plan"]
    (project / "plan").write_bytes((project / "plan").read_bytes().replace(b"three", b"3"))
    if kind == "draft":
        chosen.commit()
    if HAS_MODES:
        assert (project / "e/tool").stat().st_mode & 0o777 == (project / "e").stat().st_mode & 0o777 == 0o700
    (project / "plan").write_bytes((project / "plan").read_bytes().replace(b"five", b"5"))
    chosen.undo()
    assert snapshot(project) == before | {"plan": (before["plan"][0], b"one\ntwo\n3\nfour\n5\n")}


@needs_links
@disk_only
def test_links_are_never_followed_and_a_moved_one_comes_back(layout, project, tmp_path):
    outside = plant(tmp_path / "outside", {"secret": "theirs"})
    plant(project, {"d/a": "a"})
    (project / "d/link").symlink_to(outside)
    before = snapshot(project)
    files = mounted(layout, project)
    turn, draft = files.record("turn"), files.draft("draft")
    turn.move("d", "e")
    turn.undo()
    assert snapshot(project) == before
    for call in (
        lambda: draft.read_text("d/link/secret"),
        lambda: draft.write("d/link/x", ""),
        lambda: draft.move("d", "e"),
    ):
        with pytest.raises(AccessDeniedError):
            call()
    draft.write("later/secret", "ours")
    (project / "later").symlink_to(outside)
    with pytest.raises(ConflictError):
        draft.commit(force=True)
    assert snapshot(outside)["secret"][1] == b"theirs"


def _edit_in_the_draft(index, layout):
    router(layout).draft("shared").edit("list", f"line {index}\n", f"done {index}\n")
    router(layout).record("turn").write(f"d/{index}", "")


def test_processes_share_a_set_and_lose_no_edit(layout, files):
    files.write("list", "".join(f"line {index}\n" for index in range(4)))
    in_processes(_edit_in_the_draft, 4, layout)
    files.draft("shared").commit()
    assert files.read_text("list") == "".join(f"done {index}\n" for index in range(4))
    assert len(files.record("turn").undo().removed) == 4


@disk_only
def test_a_redo_leaves_out_what_was_undone_and_then_written_anew(files, start):
    turn = files.record("turn")
    turn.edit("plan", "one", "rejected")
    turn.write("other", "")
    turn.undo("plan")
    turn.edit("plan", "five", "wanted")
    turn.undo()
    turn.redo()
    assert files.read_text("plan") == LINES.replace("five", "wanted")


@disk_only
def test_an_undo_waits_for_a_write_that_is_under_way(layout, files, monkeypatch):
    turn = files.record("turn")
    undoing = threading.Thread(target=router(layout).record("turn").undo)

    def noted(folder, name, other, target):
        if target == "a":
            undoing.start()
            time.sleep(0.2)
        real(folder, name, other, target)

    real = NativeFolder.rename
    monkeypatch.setattr(NativeFolder, "rename", noted)
    turn.write("a", "in flight")
    undoing.join()
    assert (turn.state, files.exists("a")) == ("undone", False)


@disk_only
def test_unicode_forms_of_a_name_are_one_file(files):
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    draft, turn = files.draft("draft"), files.record("turn")
    draft.write(decomposed, "ours")
    files.write(composed, "theirs")
    with pytest.raises(ConflictError):
        draft.commit()
    turn.delete(decomposed)
    assert turn.undo([decomposed]).written == [f"/Workspace/{composed}"]
    files.purge(composed)
    assert draft.changes() == []


@disk_only
def test_a_draft_counts_a_space_for_its_quota_only_once(layout, monkeypatch):
    draft = SpaceRouter(layout, spaces=[AgentSpace(quota_mb=1)]).draft("draft")
    draft.write("a", "a")
    monkeypatch.delattr(Volume, "measure")
    assert draft.write("b", "b").size == 1
