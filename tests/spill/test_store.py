import hashlib
import itertools
import os
import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_storage import InvalidArgumentError, Layout, NotFoundError, SpillStore
from echo_storage.spill.preview import preview
from echo_storage.spill.store import offload_without_reader
from tests.eviction import taken_at_a_cap
from tests.support import HAS_LINKS, MB, link_if_possible, nameable, peak_memory, plant, possible, snapshot


@pytest.fixture
def spill(layout):
    return SpillStore(layout)


def read_all(spill, ref, **options):
    parts, offset = [], 0
    while offset is not None:
        page = spill.read("chat", ref, offset, **options)
        parts.append(page.text)
        offset = page.next_offset
    return parts


def test_short_text_stays_inline(spill, layout):
    assert spill.offload("chat", "exec", "x" * 6000) == "x" * 6000
    assert layout.usage()["spill"].files == 0


def test_long_text_becomes_a_preview_that_favours_the_tail(spill):
    text = "HEAD\r\n" + "中" * 20_000 + "\nFAILED"
    shown = spill.offload("chat", "exec", text)
    head, ref, tail = re.fullmatch(r'(?s)(.*)\n\[\.\.\. .*ref="(.*)" \.\.\.\]\n(.*)', shown).groups()
    assert len(shown) <= 6000 and len(tail) > len(head) > 1000
    assert text.startswith(head) and text.endswith(tail)
    assert "".join(read_all(spill, ref)) == text


@given(
    st.text("a😀中\ud83d\n", min_size=1, max_size=5),
    st.integers(100, 700),
    st.integers(100, 2000),
    st.sampled_from([None, "0" * 77]),
)
def test_a_preview_fits_and_is_strict_utf8(unit, max_chars, max_bytes, ref):
    shown = preview(unit * 800, max_chars, max_bytes, ref=ref)
    assert len(shown) <= max_chars and len(shown.encode()) <= max_bytes
    assert (ref or "not kept") in shown


def test_a_lone_surrogate_is_replaced(spill):
    assert (
        spill.offload("chat", "t", "a\ud83d")
        == spill.read("chat", spill.save("chat", "t", "a\ud83d").ref).text
        == "a\ufffd"
    )


def test_a_failed_save_still_gives_a_bounded_preview(on_disk):
    layout = on_disk()
    plant(layout.home, {"data/spill": "in the way"})
    shown = SpillStore(layout).offload("chat", "exec", "x" * 50_000)
    assert len(shown) <= 6000 and "was not kept" in shown and str(layout.home) not in shown


def test_the_files_have_the_shape_that_echo_agent_shares(on_disk):
    layout = on_disk()
    spill, folder = SpillStore(layout), layout.spill_dir / f"session-{hashlib.sha256(b'chat').hexdigest()[:12]}"
    assert (folder / spill.save("chat", "exec", "ours\r\n").ref).read_bytes() == b"ours\r\n"
    plant(folder, {"0123abcd-web_fetch.txt": b"theirs \xff"})
    assert spill.read("chat", "0123abcd-web_fetch.txt").text == "theirs ?"


@pytest.mark.parametrize("tool", ["", "../../a/b", "x" * 2000, "执行", "a\0\n"], ids=range(5))
def test_any_tool_name_is_saved_and_readable(spill, tool):
    ref = spill.save("chat", tool, "text").ref
    assert re.fullmatch(r"[0-9a-f]{8}-[A-Za-z0-9._-]{1,64}\.txt", ref)
    assert spill.read("chat", ref).text == "text"


def test_the_pages_of_one_huge_line_join_to_it(spill):
    text = "a中😀" * (5 * MB // 8)
    parts = read_all(spill, spill.save("chat", "t", text).ref, max_bytes=24_001)
    assert "".join(parts) == text and all(0 < len(part.encode()) <= 24_001 for part in parts)


def test_bytes_are_decoded_across_parts_and_offsets_snap_to_characters(spill):
    ref = spill.save("chat", "t", [b"\xe4\xb8", b"\xad", "文", b"\xff"]).ref
    assert [spill.read("chat", ref, offset).text for offset in (0, 1, 99)] == ["中文\ufffd", "文\ufffd", ""]
    for output in (None, [1]):
        with pytest.raises(InvalidArgumentError):
            spill.save("chat", "t", output)


def test_an_endless_generator_stops_at_the_cap_in_flat_memory(configured):
    spill, saved = SpillStore(configured(spill={"max_file_mb": 40})), []
    assert peak_memory(lambda: saved.append(spill.save("chat", "t", itertools.repeat("中" * 1000)))) < 32 * MB
    assert (saved[0].truncated, saved[0].size) == (True, 40 * MB // 3 * 3)


def test_a_preview_says_when_only_the_start_was_kept(configured):
    assert "Only its start" in SpillStore(configured(spill={"max_file_mb": 0.01})).offload("chat", "t", "x" * 20_000)


def test_search(spill):
    ref = spill.save("chat", "t", (f"第 {n} 行\r\n" for n in range(100_000))).ref
    (match,) = spill.search("chat", ref, "^第 99999 行$").matches
    assert (match.line, spill.read("chat", ref, match.offset).text) == (100_000, "第 99999 行\r\n")
    assert spill.search("chat", ref, "行", limit=5).truncated


def test_sessions_are_private_and_can_be_erased(spill):
    ref, kept = spill.save("chat", "t", "mine").ref, spill.save("other", "t", "theirs").ref
    for wrong in (kept, f"../x/{ref}", "", None):
        for call in (lambda ref: spill.read("chat", ref), lambda ref: spill.search("chat", ref, ".")):
            with pytest.raises(NotFoundError):
                call(wrong)
    spill.delete_session("chat")
    spill.delete_session("chat")
    with pytest.raises(NotFoundError):
        spill.read("chat", ref)
    assert spill.read("other", kept).text == "theirs"


def test_a_sweep_follows_retention(spill):
    spill.save("chat", "t", "12345")
    assert spill.sweep(datetime.now(UTC) + timedelta(days=6)).kept_bytes == 5
    assert spill.sweep(datetime.now(UTC) + timedelta(days=8)).freed_bytes == 5
    assert spill.sweep().kept_bytes == 0
    with pytest.raises(InvalidArgumentError, match="aware"):
        spill.sweep(datetime(2030, 1, 1))  # noqa: DTZ001


OWN_FOLDERS = ["session-0123456789ab", "session-ffffffffffff"]
FOLDERS = [
    *OWN_FOLDERS * 3,
    ".",
    "session-ABCDEF012345",
    "session-0123",
    "session-0123456789ab\n",
    "session-0123456789ab/sub",
]
if HAS_LINKS:
    FOLDERS.append("session-aaaaaaaaaaaa")  # A link that leads outside.
NAMES = [
    *["{:08x}-exec.txt"] * 5,
    "{:08x}-.txt",
    "{:07x}-a.txt",
    "{:08x}-a.txt.bak",
    "{:08x}-a b.txt",
    "{:08x}-a.txt\n",
    "notes{}.txt",
]
entries = st.tuples(
    st.sampled_from(nameable(FOLDERS)),
    st.sampled_from([name for name in NAMES if nameable([name.format(0)])]),
    st.sampled_from(["file"] * 4 + possible("folder", "link", "fifo")),
    st.integers(0, 50),
    st.integers(0, 14),
)


@given(st.lists(entries, max_size=25), st.integers(1, 200))
def test_a_sweep_deletes_only_its_own_the_expired_and_then_the_oldest_of_the_fullest_chat(tmp_path, planned, cap):
    root, now, own = Path(tempfile.mkdtemp(dir=tmp_path)), datetime.now(UTC), {}
    layout = Layout(root, None, overrides={"spill": {"max_total_mb": cap / MB}})
    plant(root, {"outside/00000000-a.txt": "target", "data/spill/README": ""})
    link_if_possible(layout.spill_dir / "session-aaaaaaaaaaaa", root / "outside")
    (layout.spill_dir / "session-eeeeeeeeeeee").mkdir()
    for index, (folder, name, kind, size, days) in enumerate(planned, 1):
        path = layout.spill_dir / folder / name.format(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        make = {
            "file": lambda path, size=size: path.write_bytes(b"x" * size),
            "folder": Path.mkdir,
            "link": lambda path: path.symlink_to(root / "outside/00000000-a.txt"),
            "fifo": lambda path: os.mkfifo(path),
        }
        make[kind](path)
        modified = now - timedelta(days=days, hours=1, seconds=index)
        os.utime(path, (0, modified.timestamp()), follow_symlinks=kind != "link")
        if folder in OWN_FOLDERS and name == NAMES[0] and kind == "file":
            own[f"{folder}/{path.name}"] = (-days, -index, size)
    expected = sorted((key for key in own if own[key][0] <= -7), key=own.get)
    staying = {key: (key.partition("/")[0], own[key][2]) for key in sorted(own, key=own.get) if key not in expected}
    expected += taken_at_a_cap(staying, cap)
    total = sum(size for key, (_, size) in staying.items() if key not in expected)
    before, spill = snapshot(root), SpillStore(layout)
    dry = spill.sweep(now, dry_run=True)
    assert snapshot(root) == before
    assert spill.sweep(now) == dry
    assert (list(dry.deleted), dry.kept_bytes, dry.problems) == (expected, total, ())
    gone = {key.removeprefix("data/spill/") for key, _ in before.items() - snapshot(root).items()}
    assert gone - {key.partition("/")[0] for key in expected} == set(expected)
    assert spill.sweep(now).deleted == ()


@pytest.mark.parametrize("max_bytes", [100, 6000])
@pytest.mark.parametrize("max_file_mb", [0.001, 1])
def test_without_a_reader_the_notice_gives_the_ref_and_names_no_tool(on_disk, max_bytes, max_file_mb):
    layout = on_disk(spill={"max_file_mb": max_file_mb})
    shown = offload_without_reader(SpillStore(layout), "chat", "exec", "line\n" * 2000, max_bytes=max_bytes)
    (file,) = layout.spill_dir.glob("*/*")
    assert file.name in shown and "read_spill" not in shown and "None" not in shown
    assert len(shown) <= max_bytes
