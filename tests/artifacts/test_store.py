import contextlib
import hashlib
import itertools
import json
import re
import time

import pytest

from echo_storage import (
    ArtifactStore,
    ConflictError,
    CorruptError,
    EncodingError,
    InvalidArgumentError,
    LimitError,
    NewerFormatError,
    NotFoundError,
    StorageError,
    Toolbox,
)
from echo_storage.artifacts.journal import Journal
from echo_storage.layout import shared_volume
from tests.support import before_next, days_on, in_processes, in_threads, killed, router


@pytest.fixture
def artifacts(layout):
    return ArtifactStore(layout)


def draft(artifacts, *parts, name="report.md"):
    made = artifacts.create("chat", name)
    for part in parts:
        artifacts.append("chat", made.id, part)
    return made.id


def text_of(artifacts, artifact_id):
    with artifacts.open("chat", artifact_id) as stream:
        return stream.read().decode()


def stored(layout):
    volume = shared_volume(layout, layout.artifacts_dir)
    return volume, [node.key for node in volume.walk() if node.kind == "file"]


def test_a_report_keeps_its_name_and_text_byte_for_byte(artifacts, layout):
    parts = ["\ufeff# 年报\r\n", "", "ECHOCHUNK 1 text\n\0", "😀\r"]
    made = draft(artifacts, *parts, name="../年报 (终).md")
    assert text_of(artifacts, made) == "".join(parts)
    final = artifacts.finalize("chat", made)
    assert (final.filename, final.state, final.next_sequence) == ("年报 (终).md", "final", 4)
    assert (final.size, final.sha256) == (len(data := "".join(parts).encode()), hashlib.sha256(data).hexdigest())
    assert artifacts.finalize("chat", made) == artifacts.get("chat", made) == artifacts.list("chat")[0] == final
    assert text_of(artifacts, made) == "".join(parts)
    assert [key.rpartition("/")[2] for key in stored(layout)[1]] == ["content", "manifest.json"]


def test_a_retry_is_a_no_op_and_anything_else_a_conflict(artifacts):
    made = draft(artifacts, "a", "b")
    assert artifacts.append("chat", made, "a", 0).next_sequence == 2
    for text, sequence in (("other", 1), ("gap", 3), ("far", 2**50)):
        with pytest.raises(ConflictError, match="next sequence is 2"):
            artifacts.append("chat", made, text, sequence)
    artifacts.finalize("chat", made)
    assert artifacts.append("chat", made, "b", 1).state == "final"
    for text, sequence in (("other", 1), ("c", 2), ("b", None)):
        with pytest.raises(ConflictError, match="is final"):
            artifacts.append("chat", made, text, sequence)
    assert text_of(artifacts, made) == "ab"


def test_a_new_store_finds_the_end(layout):
    made = draft(ArtifactStore(layout))
    for count in range(1, 20):
        assert (
            ArtifactStore(layout).append("chat", made, "x").next_sequence
            == ArtifactStore(layout).get("chat", made).size
            == count
        )


def test_what_is_refused_leaves_the_draft_whole(configured):
    artifacts = ArtifactStore(configured(artifacts={"max_chunk_chars": 400, "max_artifact_mb": 1.5 / 1024}))
    made = draft(artifacts, "中" * 400)
    for text, error, advice in (
        ("x" * 401, LimitError, "split it"),
        ("x" * 337, LimitError, "Finalize"),
        ("\ud800", EncodingError, "whole"),
    ):
        with pytest.raises(error, match=advice):
            artifacts.append("chat", made, text)
    assert artifacts.append("chat", made, "x" * 336, 1).size == 1536
    with pytest.raises(LimitError):
        artifacts.create("chat", "a", title="x" * 501)


@pytest.mark.parametrize(
    ("name", "start", "rest"),
    [
        ("a.JSON", '\ufeff{"名": [1e400, 1', "2345678901234567890123]}\r\n"),
        ("a.json", "", "1"),
        ("a.jsonl", '{}\r\n\n{"a"', ": 1}"),
    ],
)
def test_json_that_does_not_parse_stays_a_draft_until_it_does(artifacts, name, start, rest):
    made = draft(artifacts, start, name=name)
    with pytest.raises(InvalidArgumentError, match="still a draft"):
        artifacts.finalize("chat", made)
    assert artifacts.append("chat", made, rest, 1).state == "draft"
    assert artifacts.finalize("chat", made).state == "final"


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("text", ["{}{}", "NaN", "[1,]", "```json\n{}\n```"])
def test_what_is_not_json(artifacts, name, text):
    with pytest.raises(InvalidArgumentError):
        artifacts.finalize("chat", draft(artifacts, text, name=name))


@pytest.mark.parametrize(
    "damage",
    [lambda volume, key: volume.put(key, volume.read(key)[:-1] + b"!"), lambda volume, key: volume.delete(key)],
)
def test_a_damaged_or_missing_chunk_is_never_finalized(artifacts, layout, damage):
    made = draft(artifacts, *"abcde")
    volume, keys = stored(layout)
    damage(volume, keys[1])
    with pytest.raises(CorruptError, match="Chunk 1"):
        artifacts.finalize("chat", made)
    assert artifacts.get("chat", made).state == "draft"


def test_a_newer_manifest_is_refused_untouched(artifacts, layout):
    made = draft(artifacts, "a")
    volume, keys = stored(layout)
    volume.put(keys[-1], json.dumps(json.loads(volume.read(keys[-1])) | {"version": 2}).encode())
    for call in (lambda *place: artifacts.append(*place, "b"), artifacts.finalize, artifacts.delete):
        with pytest.raises(NewerFormatError):
            call("chat", made)
    assert "Upgrade" in artifacts.sweep(days_on(99)).problems[0] and stored(layout)[1] == keys


def test_sessions_are_private_and_can_be_erased(artifacts, layout):
    mine, theirs = draft(artifacts, "a"), artifacts.create("other", "b.md").id
    for wrong, call in itertools.product(
        (theirs, "../x", None), (artifacts.get, artifacts.open, artifacts.finalize, artifacts.delete)
    ):
        with pytest.raises(NotFoundError):
            call("chat", wrong)
    artifacts.finalize("chat", draft(artifacts, "b"))
    damaged, volume = draft(artifacts), stored(layout)[0]
    volume.put(next(key for key in stored(layout)[1] if damaged in key), b"{")
    assert len(artifacts.list("chat")) == 2
    artifacts.delete_session("chat")
    with pytest.raises(NotFoundError):
        artifacts.append("chat", mine, "late")
    assert (artifacts.list("chat"), len(stored(layout)[1]), len(volume.child("", tree=True).list())) == ([], 1, 1)


def _append_many(index, layout, made):
    artifacts = ArtifactStore(layout)
    return [artifacts.append("chat", made, f"{index}-{n}\n").next_sequence for n in range(15)]


def test_every_chunk_from_four_processes_is_there_once(artifacts, layout):
    made = draft(artifacts)
    assert sorted(itertools.chain(*in_processes(_append_many, 4, layout, made))) == list(range(1, 61))
    artifacts.finalize("chat", made)
    assert sorted(text_of(artifacts, made).split()) == sorted(f"{index}-{n}" for index in range(4) for n in range(15))


def _race(index, layout, drafts):
    artifacts, acknowledged = ArtifactStore(layout), dict.fromkeys(drafts, 0)
    for made in drafts:
        with contextlib.suppress(ConflictError):
            while index < 2:
                artifacts.append("chat", made, "x")
                acknowledged[made] += 1
            if index == 4:
                assert artifacts.sweep().deleted == ()
                continue
            while artifacts.get("chat", made).size < 3:
                time.sleep(0.001)
            while artifacts.get("chat", made).state == "draft":
                with contextlib.suppress(ConflictError):
                    artifacts.finalize("chat", made)
    return acknowledged


def test_append_against_finalize_against_sweep(artifacts, layout):
    drafts = [draft(artifacts) for _ in range(8)]
    counts = in_processes(_race, 5, layout, drafts)
    assert [len(text_of(artifacts, made)) for made in drafts] == [sum(each[made] for each in counts) for made in drafts]
    assert len(stored(layout)[1]) == 2 * len(drafts)


def interrupt(monkeypatch, action):
    """Run `action` just before the next chunk is put."""
    before_next(monkeypatch, Journal, "put", action)


@pytest.mark.parametrize("end", ["finalize", "delete"])
def test_an_append_that_gets_a_freed_key_is_not_acknowledged(artifacts, layout, monkeypatch, end):
    made = draft(artifacts, "a")
    interrupt(monkeypatch, lambda: (artifacts.append("chat", made, "b"), getattr(artifacts, end)("chat", made)))
    with pytest.raises(ConflictError if end == "finalize" else NotFoundError):
        artifacts.append("chat", made, "b")
    assert len(stored(layout)[1]) == (2 if end == "finalize" else 0)


def test_an_append_that_slips_in_before_finalizing_is_checked_and_included(artifacts, monkeypatch):
    made = draft(artifacts, "a")
    interrupt(monkeypatch, lambda: artifacts.append("chat", made, "b"))
    assert artifacts.finalize("chat", made).size == 2 and text_of(artifacts, made) == "ab"


def test_finalizing_that_is_overtaken_changes_nothing(artifacts, monkeypatch):
    made = draft(artifacts, "a")
    interrupt(monkeypatch, lambda: (artifacts.append("chat", made, "b"), artifacts.finalize("chat", made)))
    assert artifacts.finalize("chat", made).size == 2 and text_of(artifacts, made) == "ab"


def test_finalizing_what_is_deleted_meanwhile_leaves_nothing(artifacts, layout, monkeypatch):
    made = draft(artifacts, "a")
    interrupt(monkeypatch, lambda: artifacts.delete("chat", made))
    with pytest.raises(NotFoundError):
        artifacts.finalize("chat", made)
    assert stored(layout)[1] == []


def test_a_sweep_spares_a_draft_that_is_finalized_after_its_plan(artifacts, monkeypatch):
    made = draft(artifacts, "a")
    interrupt(monkeypatch, lambda: artifacts.finalize("chat", made))
    assert artifacts.sweep(days_on(99)).deleted == () and text_of(artifacts, made) == "a"


def test_a_sweep_spares_a_draft_that_is_appended_to_after_its_plan(artifacts, monkeypatch):
    made = draft(artifacts, "a")
    interrupt(monkeypatch, lambda: artifacts.append("chat", made, "b"))
    assert artifacts.sweep(days_on(99)).deleted == () and text_of(artifacts, made) == "ab"


def test_racing_sweeps_are_safe(artifacts, layout):
    for _ in range(6):
        draft(artifacts, "a", "b")
    reports = in_threads(lambda index: artifacts.sweep(days_on(99)), 2)
    assert len({key for report in reports for key in report.deleted}) == 6 and stored(layout)[1] == []


@pytest.mark.parametrize("call", ["replace", "unlink"])
def test_a_killed_sweep_or_finalize_is_finished_by_the_next(on_disk, call):
    layout = on_disk()
    artifacts = ArtifactStore(layout)
    for count in range(4):
        made = draft(artifacts, *"abc")
        killed(call, count, artifacts.finalize, "chat", made)
        assert artifacts.finalize("chat", made).size == 3 and text_of(artifacts, made) == "abc"
        artifacts.delete("chat", made)
        made = draft(artifacts, *"abc")
        assert killed(call, count, ArtifactStore(layout).sweep, days_on(99))
        with contextlib.suppress(StorageError):
            assert artifacts.append("chat", made, "d").size == 4
            artifacts.delete("chat", made)
        assert artifacts.sweep().problems == () and stored(layout)[1] == []


def test_a_model_builds_resumes_and_hands_over_a_report(tools, layout):
    made = re.search(r"draft (\w+)\. .*3000 characters", tools.call("artifact_create", {"filename": "年报.md"}).text)[1]
    assert (
        "next sequence 1"
        in tools.call("artifact_append", {"artifact_id": made, "sequence": "0", "content": "# 一\n"}).text
    )
    later = Toolbox("chat-1", files=router(layout), artifacts=ArtifactStore(layout))
    assert later.call("artifact_status").text == f"{made}: draft, 6 B, next sequence 1, 年报.md"
    assert later.call("artifact_status", {"artifact_id": made}).text.endswith('It ends with: "# 一\\n"')
    (card,) = later.call("artifact_finalize", {"artifact_id": made}).cards
    assert card.open().read() == tools.open_card(card.ref).read() == "# 一\n".encode()
    stranger = Toolbox("chat-1", files=router(layout, "u2"), artifacts=ArtifactStore(layout))
    assert stranger.call("artifact_status").text == "This chat has no artifacts."
    for box, ref in ((stranger, card.ref), (tools, card.ref.replace(card.sha256, "0" * 64))):
        with pytest.raises(NotFoundError):
            box.open_card(ref)


def test_a_long_list_of_artifacts_says_what_it_left_out(layout):
    tools = Toolbox("c", artifacts=ArtifactStore(layout), max_result_bytes=256)
    for n in range(8):
        tools.call("artifact_create", {"filename": f"{n}.md"})
    assert re.search(r"7\.md\n(?s:.*)And 5 older", tools.call("artifact_status").text)


def test_a_number_of_any_length_is_valid_json(layout):
    store = ArtifactStore(layout)
    draft = store.create("chat", "a.json")
    for part in ("[" + "1" * 2900, "1" * 2900 + "]"):
        store.append("chat", draft.id, part)
    assert store.finalize("chat", draft.id).size == 5802


def test_a_damaged_report_is_not_served(on_disk):
    store = ArtifactStore(layout := on_disk())
    report = store.finalize("chat", store.append("chat", store.create("chat", "a.md").id, "hello").id)
    next(layout.artifacts_dir.rglob("content")).write_text("he")
    with pytest.raises(CorruptError):
        store.open("chat", report.id)
