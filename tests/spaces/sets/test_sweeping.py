"""How long sets last, and what a purge and the copy to a bucket do with them."""

import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echo_storage import AccessDeniedError, NotFoundError, Sweeper, copy_to_bucket
from echo_storage.layout import shared_volume
from tests import bucket
from tests.support import days_on, disk_only, link_if_possible, needs_links, plant, router, snapshot


def stored_bytes(layout):
    return b"".join(node.read() for node in shared_volume(layout, layout.spaces_dir).walk() if node.kind == "file")


def test_an_expired_version_is_named_and_an_untouched_draft_goes_later(layout, files):
    files.write("a", "old")
    turn, draft = files.record("turn"), files.draft("draft")
    turn.write("a", "new")
    turn.write("b", "new")
    draft.write("c", "proposed")
    Sweeper(layout).run_once(days_on(8))
    with pytest.raises(NotFoundError, match="/Workspace/a is no longer kept"):
        turn.undo()
    assert (files.glob("*"), draft.read_text("c")) == (["/Workspace/a", "/Workspace/b"], "proposed")
    assert Sweeper(layout).run_once(days_on(31), dry_run=True)["sets"].freed_bytes == len("proposed")
    assert len(Sweeper(layout).run_once(days_on(31))["sets"].deleted) == 2
    assert (files.change_sets(), b"proposed" in stored_bytes(layout)) == ([], False)
    with pytest.raises(AccessDeniedError):
        draft.write("c", "too late")
    with pytest.raises(NotFoundError, match="expired"):
        turn.undo()
    assert files.draft("turn").changes() == []
    with pytest.raises(AccessDeniedError):
        turn.write("c", "into a later set of the same name")


def test_the_cap_takes_a_set_s_versions_last(on_disk):
    files = router(on_disk(spaces={"history_max_mb": 1 / 1024}))
    files.write("a", "a" * 400)
    turn = files.record("turn")
    turn.delete("a")
    for name in "bcd":
        files.delete(files.write(name, name * 400).path)
    assert turn.undo().written == ["/Workspace/a"]


@pytest.mark.parametrize("path", ["d/secret", "d", "/Workspace"])
def test_purge_reaches_everyone_s_sets(layout, files, path):
    files.write("d/secret", "secret 0")
    committed, other = files.draft("committed"), router(layout, "u2").draft("other")
    committed.write("d/secret", "secret 1")
    committed.commit()
    for text in ("secret 2", "secret 3"):
        other.write("d/secret", text)
    other.write("kept", "kept")
    files.purge(path)
    assert b"secret " not in stored_bytes(layout)
    assert other.commit().written == ([] if path == "/Workspace" else ["/Workspace/kept"])


def test_a_discarded_draft_leaves_no_content_and_usage_counts_an_open_one(layout, files):
    draft = files.draft("draft")
    draft.write("a", "x" * 10_000)
    assert layout.usage()["spaces"].bytes > 10_000
    draft.discard()
    assert layout.usage()["spaces"].bytes < 1000


def test_sets_go_with_the_copy_to_a_bucket(on_disk, s3):
    router(on_disk()).draft("draft").write("a", "proposed")
    router(on_disk()).record("turn").write("b", "done")
    moved = on_disk(storage=bucket.storage(s3.port, uuid.uuid4().hex))
    assert copy_to_bucket(moved).kept == {}
    router(moved).draft("draft").commit()
    router(moved).record("turn").undo()
    assert router(moved).glob("*") == ["/Workspace/a"]


FOREIGN = ["notes.txt", "0" * 63, "stranger/log", "stranger/" + "0" * 64, "0" * 16 + "/other"]


@disk_only
@settings(max_examples=12)
@given(st.sets(st.sampled_from(FOREIGN), min_size=1), st.sampled_from([0, 8, 31]), st.booleans())
def test_only_what_sets_wrote_is_swept(fresh, foreign, days, commit):
    layout = fresh()
    outside = plant(layout.home / "outside", {"log": "mine", "0" * 64: "mine"})
    draft = router(layout).draft("draft")
    draft.write("a", "proposed")
    if commit:
        draft.commit()
    patterns = ("sets-*/*", "sets-*/*/*", "*/*/sets", "*/*/sets/*")
    for folder in [each for pattern in patterns for each in layout.spaces_dir.glob(pattern)]:
        plant(folder, dict.fromkeys(foreign, "mine"))
        for name in ("1" * 16, "1" * 64):
            link_if_possible(folder / name, outside)

    def theirs():
        return {path for path, (_, content) in snapshot(layout.home).items() if content in (b"mine", str(outside))}

    before = theirs()
    Sweeper(layout).run_once(days_on(days))
    assert theirs() == before
    kept = [
        path
        for path in layout.spaces_dir.glob("*/*/sets/sets-*/*")
        if path.is_file() and path.read_text() == "proposed"
    ]
    assert len(kept) == (days < (7 if commit else 30))


@needs_links
@pytest.mark.parametrize("folder", ["*/*/sets", "*/*/sets/*", "sets-*/*/*"])
def test_a_link_in_place_of_a_set_s_folder_is_not_followed(on_disk, tmp_path, folder):
    layout = on_disk()
    router(layout).draft("draft").write("a", "proposed")
    [place] = layout.spaces_dir.glob(folder)
    place.symlink_to(outside := place.rename(tmp_path / "outside"))
    before = snapshot(outside)
    for call in (lambda draft: draft.read_text("a"), lambda draft: draft.write("b", ""), lambda draft: draft.commit()):
        with pytest.raises(AccessDeniedError):
            call(router(layout).draft("draft"))
    Sweeper(layout).run_once(days_on(31))
    assert snapshot(outside) == before
