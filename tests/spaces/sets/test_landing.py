"""All or nothing: rivals midway, kills, and what has been damaged or is gone."""

import contextlib
import errno
import hashlib
import io
import itertools

import pytest

from echo_storage import (
    AgentSpace,
    ConflictError,
    CorruptError,
    InvalidPathError,
    Layout,
    LimitError,
    NewerFormatError,
    NotFoundError,
    SpaceRouter,
    Sweeper,
)
from echo_storage.layout import shared_volume
from echo_storage.spaces import applying
from echo_storage.spaces.sets.offering import UNKNOWN, Offer, bring_in
from echo_storage.spaces.states import State
from echo_storage.volume import windows
from echo_storage.volume.bucket import lease
from echo_storage.volume.folder import HAS_DIR_FD, Folder
from echo_storage.volume.system import PathFolder
from tests.spaces.sets.test_change_set import held
from tests.support import days_on, disk_only, killed, mounted, needs_modes, plant, router

OLD = {f"/Workspace/{name}": "old" for name in "abc"}


@pytest.fixture
def draft(files):
    draft = files.draft("draft")
    for path in OLD:
        files.write(path, "old")
        draft.write(path, f"new {path}")
    return draft


def before_step(patch, number, action):
    real, calls = applying._take, itertools.count()

    def take(step, job):
        if next(calls) == number:
            action()
        return real(step, job)

    patch.setattr(applying, "_take", take)


class Killed(BaseException):
    pass


def cut_short(monkeypatch, call):
    def die():
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        before_step(patch, 2, die)
        call()


def test_a_rival_midway_rolls_the_commit_back(layout, files, draft, monkeypatch):
    before_step(monkeypatch, 2, lambda: router(layout).write("c", "theirs"))
    with pytest.raises(ConflictError) as caught:
        draft.commit()
    assert (caught.value.paths, held(files)) == (["/Workspace/c"], OLD | {"/Workspace/c": "theirs"})
    assert (draft.state, len(draft.changes())) == ("draft", 3)


@disk_only
def test_after_a_rival_whose_lines_can_be_merged_the_commit_starts_again(layout, files, monkeypatch):
    draft = files.draft("draft")
    for name in "ab":
        files.write(name, "1\n2\n3\n")
        draft.edit(name, "1", "ours")
    before_step(monkeypatch, 1, lambda: [router(layout).edit(name, "3", "theirs") for name in "ab"])
    assert draft.commit().merged == ["/Workspace/a", "/Workspace/b"]
    assert set(held(files).values()) == {"ours\n2\ntheirs\n"}


@disk_only
def test_what_a_rollback_must_leave_is_named(layout, files, draft, monkeypatch):
    before_step(monkeypatch, 2, lambda: [router(layout).write(name, "theirs") for name in "ac"])
    with pytest.raises(ConflictError, match="rolled back but /Workspace/a,") as caught:
        draft.commit()
    assert (caught.value.paths, files.read_text("b")) == (["/Workspace/a", "/Workspace/c"], "old")


def test_a_nested_commit_that_meets_its_parent_s_cap_is_rolled_back(on_disk):
    files = router(on_disk(spaces={"draft_max_mb": 1 / 1024}))
    files.write("a", "live" * 100)
    parent = files.draft("parent")
    parent.write("own", "o" * 500)
    helper = parent.draft("helper")
    for name in "ab":
        helper.write(name, name * 400)
    with pytest.raises(LimitError):
        helper.commit()
    assert (helper.state, parent.commit().written) == ("draft", ["/Workspace/own"])


@disk_only
def test_recovery_leaves_a_later_write_that_equals_the_plan(files, draft, monkeypatch, caplog):
    cut_short(monkeypatch, draft.commit)
    files.write("c", "new /Workspace/c")
    assert (draft.state, held(files), caplog.text) == ("draft", OLD | {"/Workspace/c": "new /Workspace/c"}, "")


@pytest.mark.parametrize("by", ["the next use", "the sweeper"])
def test_recovery_leaves_and_names_what_another_has_written_since(layout, files, draft, monkeypatch, caplog, by):
    cut_short(monkeypatch, draft.commit)
    files.write("a", "theirs")
    if by == "the sweeper":
        [named] = Sweeper(layout).run_once().problems
    else:
        router(layout).draft("draft")
        named = caplog.text
    assert "but for /Workspace/a," in named
    assert held(files) == OLD | {"/Workspace/a": "theirs"}
    assert draft.commit(force=True).written == list(OLD)


@disk_only
def test_the_sweeper_rolls_back_a_nested_commit_in_a_mount(layout, project, monkeypatch):
    turn = mounted(layout, plant(project, dict.fromkeys("abc", "old"))).record("turn")
    nested = turn.draft("helper")
    for name in "abc":
        nested.write(name, name)
    cut_short(monkeypatch, nested.commit)
    assert (project / "a").read_text() == "a"
    assert Sweeper(layout).run_once().problems == ()
    assert (set(held(turn).values()), turn.changes()) == ({"old"}, [])


def _commit(layout):
    router(layout).draft("draft").commit()


@disk_only
def test_a_process_that_is_really_killed(layout, files, draft):
    assert killed("link", 2, _commit, layout)
    assert held(files) != OLD
    assert (draft.state, held(files)) == ("draft", OLD)


@pytest.mark.parametrize("new_storage", ["bucket"], indirect=True)
def test_a_dead_host_s_lease_runs_out_and_a_stalled_one_stops(layout, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
    volume = shared_volume(layout, layout.spaces_dir)
    stalled = lease._Lease(volume, "lease")
    stalled.take(1)
    with volume.lease("lease"), pytest.raises(TimeoutError, match="taken over"):
        stalled.check()


@pytest.mark.parametrize("damage", [b"", b"\0" * 50, "flip", "newer", "truncated", "last byte"])
def test_a_damaged_record_is_named_and_left_as_it_is(layout, files, draft, damage):
    volume = shared_volume(layout, layout.spaces_dir)
    [key] = [node.key for node in volume.walk() if node.name == "log"]
    log = volume.read(key)
    changed = {"flip": log.replace(b'"b"', b'"x"'), "newer": log.replace(b'"version":1', b'"version":2')}
    changed |= {"truncated": log[: len(log) * 2 // 3], "last byte": log[:-1] + b"x"}
    volume.put(key, damaged := changed.get(damage, damage))
    with pytest.raises(NewerFormatError if damage == "newer" else CorruptError) as caught:
        router(layout).draft("draft")
    assert "'draft'" in str(caught.value) and ("/Workspace/a" in str(caught.value)) == (
        damage in {*changed} - {"newer"}
    )
    assert (files.change_sets(), len(Sweeper(layout).run_once(days_on(31)).problems)) == ([], 1)
    assert (volume.read(key), held(files)) == (damaged, OLD)


@disk_only
def test_damaged_content_is_not_committed(layout, files, draft):
    [content] = layout.spaces_dir.glob(f"*/*/sets/*/{hashlib.sha256(b'new /Workspace/b').hexdigest()}")
    content.write_bytes(b"bit rot")
    with pytest.raises(NotFoundError, match="/Workspace/b is no longer kept"):
        draft.commit()
    assert held(files) == OLD


def offer(files, key, base, new, mode=None):
    def state(data, mode):
        return (
            State("file", len(data), hashlib.sha256(data).hexdigest(), mode=mode) if isinstance(data, bytes) else data
        )

    openers = [(lambda data=data: io.BytesIO(data)) if isinstance(data, bytes) else None for data in (new, base)]
    return Offer(files._routes.default, key, state(base, mode and 0o644), state(new, mode), *openers)


def test_offers_land_as_one_commit_and_leave_no_set(files):
    files.write("a", "1\n2\nthree\n")
    applied = bring_in(files, [offer(files, "a", b"1\n2\n3\n", b"one\n2\n3\n"), offer(files, "d/b", None, b"b")])
    assert (applied.written, applied.merged) == (["/Workspace/a", "/Workspace/d/b"], ["/Workspace/a"])
    assert (files.read_text("a"), files.change_sets()) == ("one\n2\nthree\n", [])


@pytest.mark.parametrize(("base", "size", "error"), [(UNKNOWN, 1, ConflictError), (b"live", 2000, LimitError)])
def test_offers_that_cannot_land_are_kept_in_a_draft(layout, base, size, error):
    files = SpaceRouter(layout, spaces=[AgentSpace(quota_mb=1 / 1024)])
    files.write("a", "live")
    with pytest.raises(error) as caught:
        bring_in(files, [offer(files, "a", base, bytes(size)), offer(files, "b", None, b"b")])
    assert (files.glob("*"), files.draft(caught.value.draft).read_bytes("a")) == (["/Workspace/a"], bytes(size))
    with contextlib.suppress(error):
        bring_in(files, [offer(files, "a", base, bytes(size))], keep_in_draft=False)
    assert len(files.change_sets()) == 1


@needs_modes
@disk_only
def test_a_change_of_mode_alone_goes_through_a_draft_and_is_undone(layout, project):
    (plant(project, {"run": "x"}) / "run").chmod(0o644)
    turn = mounted(layout, project).record("turn")
    draft = turn.draft("draft")
    bring_in(draft, [offer(draft, "run", b"x", b"x", 0o755)])
    assert draft.changes()[0].patch == "Mode 644 became 755.\n"
    draft.commit()
    assert (project / "run").stat().st_mode & 0o777 == 0o755
    turn.undo()
    assert (project / "run").stat().st_mode & 0o777 == 0o644


def test_kept_drafts_do_not_pile_up_but_one_that_is_worked_on_stays(on_disk):
    files = SpaceRouter(on_disk(spaces={"checkout_max_mb": 5 / 1024}), spaces=[AgentSpace(quota_mb=1 / 1024)])
    names = []
    for number in range(5):
        with pytest.raises(LimitError) as caught:
            bring_in(files, [offer(files, "a", None, bytes(2000))])
        names.append(caught.value.draft)
        if number == 0:
            files.draft(caught.value.draft).delete("a")
    assert [each.name for each in files.change_sets()] == [names[4], names[3], names[0]]


def test_a_commit_is_rolled_back_past_a_name_that_the_disk_refuses(tmp_path, monkeypatch):
    def path(folder, name):
        if name == "refused":
            raise OSError(errno.EINVAL, "Invalid argument", name)
        return real_path(folder, name)

    project = plant(tmp_path / "project", {"a.txt": "old"})
    draft = mounted(Layout(tmp_path / "home", None), project).draft("draft")
    draft.write("a.txt", "new")
    draft.write("folder/refused", "content")
    kind = Folder if HAS_DIR_FD else PathFolder
    real_path = kind.path
    monkeypatch.setattr(kind, "path", path)
    with pytest.raises(InvalidPathError):
        draft.commit()
    assert {each.name: each.read_text() for each in project.iterdir()} == {"a.txt": "old"}
    draft.move("folder/refused", "folder/allowed")
    draft.commit()
    assert (project / "folder/allowed").read_text() == "content"


@pytest.mark.parametrize("key", ["new/why?.md", "new/CON/a.md"])
def test_a_draft_refuses_at_once_what_windows_would_refuse_to_commit(tmp_path, monkeypatch, key):
    monkeypatch.setattr("echo_storage.volume.local.check_name", windows.check_name)
    draft = router(Layout(tmp_path / "home", None)).draft("draft")
    draft.write("a.md", "content")
    for call in (lambda: draft.write(key, ""), lambda: draft.mkdir(key), lambda: draft.move("a.md", key)):
        with pytest.raises(InvalidPathError):
            call()
    assert [change.path for change in draft.changes()] == ["/Workspace/a.md"]
