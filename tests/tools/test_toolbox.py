import asyncio
import json
import os
import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_storage import (
    ArtifactStore,
    AuditLog,
    ConfigError,
    InvalidArgumentError,
    NewerFormatError,
    NotFoundError,
    SpillStore,
    Toolbox,
)
from echo_storage.tools.catalog import TOOLS
from tests.support import MB, WINDOWS, in_threads, mounted, needs_posix_names, pages, peak_memory, plant, router


def ok(tools, name, **arguments):
    result = tools.call(name, arguments)
    assert not result.is_error, result.text
    return result


def test_only_the_tools_of_the_given_stores_are_offered(on_disk):
    layout = on_disk()
    assert [spec.name for spec in Toolbox("c", spill=SpillStore(layout)).specs] == ["read_spill"]
    tools = Toolbox("c", files=router(layout), exclude=["delete_file", "read_spill"])
    assert {spec.name for spec in tools.specs if not spec.read_only} == {"write_file", "edit_file", "move_file"}
    assert "no tool 'delete_file'" in tools.call("delete_file", {"path": "a"}).text
    for options in ({"exclude": ["delete"]}, {"max_result_bytes": 10}):
        with pytest.raises(ConfigError):
            Toolbox("c", **options)


@pytest.mark.parametrize("left_out", [tool.name for tool in TOOLS])
def test_no_text_names_a_tool_that_is_left_out(on_disk, left_out):
    layout = on_disk(storage={"fsync": False})
    files = router(layout)
    files.write("a", "hit\n" + "x" * 200)
    stores = {"files": files, "spill": SpillStore(layout), "artifacts": ArtifactStore(layout)}
    tools = Toolbox("c", **stores, include="all", exclude=[left_out], max_result_bytes=400)
    preview = tools.offload("exec", "line\n" * 900)
    texts = [preview, tools.system_prompt(), tools.system_prompt("zh"), tools.call("unknown").text]
    for spec in tools.specs:
        texts += [spec.description, *(field["description"] for field in spec.parameters["properties"].values())]
    ref = re.search(r"\w+-exec.txt", preview)[0]
    for name, arguments in (
        ("grep", {"pattern": "hit", "context": 1}),
        ("grep", {"pattern": "("}),
        ("read_spill", {"ref": ref, "pattern": "("}),
    ):
        if name != left_out:
            texts.append(tools.call(name, arguments).text)
    assert [text for text in texts if re.search(rf"\b{left_out}\b", text, re.ASCII)] == []


def test_texts_point_to_the_tools_that_are_offered(on_disk):
    layout = on_disk()
    files = router(layout)
    files.write("a", "hit\n" + "x" * 200)
    tools = Toolbox("c", files=files, artifacts=ArtifactStore(layout), max_result_bytes=400)
    assert "use edit_file" in next(spec.description for spec in tools.specs if spec.name == "write_file")
    assert "use read_file" in ok(tools, "grep", pattern="hit", context=1).text
    assert "then artifact_finalize. After an interruption, artifact_status" in tools.system_prompt()


def test_an_audit_record_has_the_chat_s_id_and_the_stores_key(on_disk):
    layout = on_disk()
    tools = Toolbox("chat-1", files=router(layout), audit=AuditLog(layout))
    tools.call("ls")
    (record,) = AuditLog(layout).read(session_key=tools.session)
    assert record["session"] == "chat-1" != tools.session


def test_schemas_suit_strict_function_calling(tools):
    for spec in tools.specs:
        jsonschema.Draft202012Validator.check_schema(schema := spec.parameters)
        assert schema["additionalProperties"] is False
        for name, field in schema["properties"].items():
            assert ("null" in field["type"]) == (name not in schema["required"])
            assert field["description"] and "object" not in field["type"]


def test_arguments_as_models_send_them(tools, files):
    files.write("n", "".join(f"row {n}\n" for n in range(1, 61)))
    assert (
        ok(tools, "read_file", path="n", offset="50", limit=1.0, column=None, encoding="").text.split("\n")[1]
        == "51\trow 51"
    )
    assert (
        "more than once"
        in tools.call("edit_file", {"path": "n", "old_string": "row", "new_string": "", "replace_all": "false"}).text
    )
    ok(tools, "write_file", path="a.json", content={"名": [1, None]})
    assert files.read_text("a.json") == '{"名": [1, null]}'
    assert not tools.call("write_file", '{"path": "b", "content": "raw\nnewline"}').is_error
    assert tools.call("ls", "").text == tools.call("ls").text == "/OrgDocs/\n/User/\n/Workspace/"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('{"path": "a', "not valid JSON"),
        ("[1]", "JSON object"),
        ({}, "path is missing"),
        ({"where": "a"}, "takes: path, offset"),
        *(
            ({"path": "a", "offset": value}, "offset must be a whole number")
            for value in (-1, "ten", 1.5, True, [], 10**5000, "nan")
        ),
        ({"path": "a", "encoding": "rot13"}, "not a text encoding"),
        ({"path": "a", "offset": 9}, "only 1 lines"),
    ],
    ids=range(13),
)
def test_a_bad_call_says_what_to_do(tools, files, arguments, message):
    files.write("a", "x")
    result = tools.call("read_file", arguments)
    assert (result.is_error, result.code) == (True, "invalid_argument") and message in result.text


anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(exclude_categories=()))
    | st.sampled_from(["a", "/", "x" * 300]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


@given(st.data())
def test_no_call_raises_or_outgrows_the_budget(on_disk, data):
    layout = on_disk(storage={"fsync": False})
    tools = Toolbox(
        "c",
        files=router(layout),
        spill=SpillStore(layout),
        artifacts=ArtifactStore(layout),
        include="all",
        max_result_bytes=256,
    )
    for spec in tools.specs:
        arguments = data.draw(
            st.fixed_dictionaries(
                dict.fromkeys(spec.parameters["required"], anything),
                optional={
                    name: anything for name in spec.parameters["properties"] if name not in spec.parameters["required"]
                },
            )
        )
        assert len(tools.call(spec.name, arguments).text.encode()) <= 256


@pytest.mark.parametrize("budget", [256, 1000])
def test_every_listing_pages_through_all_of_it(layout, files, budget):
    tools, names = Toolbox("c", files=files, max_result_bytes=budget), [f"/Workspace/文件{n:02}.txt" for n in range(40)]
    for name in names:
        files.write(name, "hit\nmiss\n")
    for tool, arguments in (("ls", {"path": "/Workspace"}), ("glob", {"pattern": "*"}), ("grep", {"pattern": "hit"})):
        results = pages(tools, tool, **arguments)
        assert len(results) > 1 and all(len(each.text.encode()) <= budget for each in results)
        assert all(each.text.endswith(f"offset={each.next['offset']}]") for each in results[:-1])
        assert re.findall(r"/Workspace/\S+txt", "\n".join(each.text for each in results)) == names


def test_grep_pages_past_its_own_limit(tools, files):
    files.write("a", "x\n" * 450)
    assert sum(each.text.count(":x") for each in pages(tools, "grep", pattern="x")) == 450


def test_grep_shows_each_line_of_context_once(tools, files):
    files.write("a", "1\nhit\nhit\n4\n5\nhit\n7\n8\n9\n")
    lines = ok(tools, "grep", pattern="hit", context=2).text.replace("/Workspace/a", "").split("\n")
    assert lines == ["-1-1", ":2:hit", ":3:hit", "-4-4", "-5-5", ":6:hit", "-7-7", "-8-8"]


def test_grep_names_what_it_skipped(tools, files):
    for n in range(12):
        files.write(f"{n:02}.bin", b"\0\1\2")
    assert ok(tools, "grep", pattern="x").text.startswith(
        "No matches.\n[Skipped 12 that could not be searched, among them:]\n/Workspace/00.bin is not text"
    )


@pytest.mark.parametrize("char", ["x", "中"])
def test_bounded_pages_reach_the_end_of_a_huge_line(tools, files, char):
    files.write("a", f"first\n{char * 200_000}END\nlast")
    results = pages(tools, "read_file", path="a")
    assert all(len(each.text.encode()) <= 24_000 for each in results)
    assert "".join(re.findall(r"(?m)^2\t(.*)$", "\n".join(each.text for each in results))) == char * 200_000 + "END"
    assert results[-1].text.endswith("3\tlast")


def test_only_a_line_feed_ends_a_line(tools, files):
    files.write("a", "a\fb\u2028\rz\nc\nHIT\n")
    assert ok(tools, "grep", pattern="HIT").text == "/Workspace/a:3:HIT"
    assert ok(tools, "read_file", path="a").text.endswith("\n3\tHIT")


@needs_posix_names
def test_a_file_s_name_cannot_pass_for_several_rows(on_disk, project):
    tools = Toolbox("c", files=mounted(on_disk(), plant(project, {"a\nb": "hit", os.fsdecode(b"\xff"): "hit"})))
    assert ok(tools, "glob", pattern="*").text == "/Project/a\\nb\n/Project/\\udcff"


def test_a_touch_is_no_conflict_but_a_change_is(on_disk, project):
    tools = Toolbox("c", files=mounted(on_disk(), plant(project, {"a": "one"})))
    ok(tools, "read_file", path="a")
    os.utime(project / "a", (1, 1))
    ok(tools, "write_file", path="a", content="two")
    ok(tools, "edit_file", path="a", old_string="two", new_string="2")
    ok(tools, "write_file", path="a", content="three")
    (project / "a").write_text("three, and theirs")
    assert "Someone else" in ok(tools, "edit_file", path="a", old_string="three", new_string="3").text
    assert tools.call("write_file", {"path": "/project/a", "content": "four"}).code == "conflict"
    assert (project / "a").read_text() == "3, and theirs"
    ok(tools, "read_file", path="a")
    ok(tools, "write_file", path="a", content="four")
    (project / "a").unlink()
    ok(tools, "write_file", path="a", content="five")


def test_a_later_page_does_not_hide_a_change_to_an_earlier_one(tools, files):
    files.write("a", "1\n2\n")
    ok(tools, "read_file", path="a", limit=1)
    files.edit("a", "1", "theirs")
    assert "changed since read" in ok(tools, "read_file", path="a", offset=1).text
    assert tools.call("write_file", {"path": "a", "content": ""}).code == "conflict"


def test_of_two_chats_that_make_one_file_only_one_is_told_so(files):
    for name in "abcdefgh":
        results = in_threads(
            lambda index, name: Toolbox("c", files=files).call("write_file", {"path": name, "content": ""}), 2, name
        )
        assert sum(each.text.startswith("Created") for each in results) == 1


def test_writes_that_cannot_do_what_the_model_means(tools):
    ok(tools, "write_file", path="a", content="a\r\n")
    assert "line ends" in tools.call("edit_file", {"path": "a", "old_string": "\r\n", "new_string": "\n"}).text
    assert "NUL" in tools.call("write_file", {"path": "a", "content": "a\0"}).text


def test_every_hit_in_a_spill_of_one_line_is_found(layout, files):
    tools = Toolbox("c", files=files, spill=SpillStore(layout), max_result_bytes=1500)
    ref = SpillStore(layout).save(tools.session, "t", "".join(f"ERROR{n} " + "x" * 40_000 for n in range(20))).ref
    found = "".join(each.text for each in pages(tools, "read_spill", ref=ref, pattern="ERROR"))
    assert re.findall(r"ERROR(\d+)", found) == [str(n) for n in range(20)]


def test_parallel_edits_of_one_turn_are_not_a_stranger_s(tools):
    ok(tools, "write_file", path="a", content="0 1 2 3")
    in_threads(lambda index: ok(tools, "edit_file", path="a", old_string=str(index), new_string="x"), 4)
    assert ok(tools, "write_file", path="a", content="").text == "Replaced /Workspace/a (0 B)."
    assert ok(tools, "read_file", path="a").text == "/Workspace/a is empty."


def test_state_carries_over_to_the_next_request(layout, tools, files):
    files.write("old", "theirs")
    tag, escaped = ("b", "b") if WINDOWS else ("</b>", "\\u003c/b\\u003e")
    for path in ("d/a", "old", "gone", tag):
        ok(tools, "write_file", path=path, content="mine")
    ok(tools, "move_file", source="d", destination="/User/e")
    ok(tools, "delete_file", path="gone")
    files.write("/User/e/a", "changed")
    for state in (tools.state, json.dumps(tools.state)):
        later = Toolbox("chat-1", files=router(layout), state=state)
        assert later.created == ["/User/e/a", f"/Workspace/{tag}"]
        assert later.call("write_file", {"path": "/User/e/a", "content": ""}).code == "conflict"
        assert later.system_prompt().endswith(f'["/User/e/a", "/Workspace/{escaped}"]')
    assert "read_spill" in tools.system_prompt("zh")
    with pytest.raises(NewerFormatError):
        Toolbox("c", state={"version": 2})
    for state in ("[", {"version": 1, "created": [1], "read": {}}):
        with pytest.raises(InvalidArgumentError):
            Toolbox("c", state=state)


def test_cards_reach_the_host_and_open_in_a_later_request(layout, files, caplog):
    cards = []
    tools = Toolbox("c", files=files, on_card=cards.append)
    ok(tools, "write_file", path="a.md", content="one")
    ok(tools, "edit_file", path="a.md", old_string="one", new_string="two")
    assert ok(tools, "download_file", path="a.md").cards == (cards[1],) == (cards[2],)
    with Toolbox("other", files=router(layout)).open_card(cards[2].ref) as stream:
        assert (stream.read(), stream.card.media_type) == (b"two", "text/markdown")
    with pytest.raises(NotFoundError):
        Toolbox("c").open_card(cards[2].ref)
    ok(Toolbox("c", files=files, on_card=lambda card: 1 / 0), "download_file", path="a.md")
    assert "on_card failed" in caplog.text


def test_spilled_output_is_paged_and_searched(layout, files):
    tools, text = (
        Toolbox("c", files=files, spill=SpillStore(layout), max_result_bytes=2000),
        "".join(f"行 {n}\n" for n in range(900)),
    )
    shown = tools.offload("exec", text)
    ref = re.search(r'ref="(.*?)"', shown)[1]
    assert len(shown.encode()) <= 2000
    assert "".join(each.text.partition("\n[More")[0] for each in pages(tools, "read_spill", ref=ref)) == text
    found = "\n".join(each.text for each in pages(tools, "read_spill", ref=ref, pattern="[05]$"))
    assert re.findall(r": 行 (\d+)", found) == [str(n) for n in range(0, 900, 5)]


def test_without_a_spill_store_output_is_still_bounded():
    tools = Toolbox("c", max_result_bytes=500)
    assert tools.offload("exec", "short") == "short"
    assert len((shown := tools.offload("exec", "中" * 400)).encode()) <= 500 and "not kept" in shown


def test_two_users_with_one_chat_id_share_nothing(layout, tools):
    ref = re.search(r'ref="(.*?)"', tools.offload("exec", "x" * 9000))[1]
    for chat, files in (("chat-1", router(layout, "u2")), ("chat-1", None), (tools.session, None)):
        assert Toolbox(chat, files=files, spill=SpillStore(layout)).call("read_spill", {"ref": ref}).code == "not_found"
    assert Toolbox("chat-1").session == "chat-1"


def test_acall(tools):
    async def both():
        return await asyncio.gather(*(tools.acall("write_file", {"path": name, "content": ""}) for name in "ab"))

    assert [each.cards[0].name for each in asyncio.run(both())] == ["a", "b"]


@pytest.mark.parametrize("end", [b"\n", b" "], ids=["lines", "one line"])
def test_a_large_file_is_handled_in_bounded_memory(on_disk, end):
    files = router(on_disk())
    tools = Toolbox("c", files=files)

    def work():
        path = files.upload("big.txt", ((b"x" * 1023 + end) * 1024 if n < 100 else b"NEEDLE" for n in range(101))).path
        assert "NEEDLE" in ok(tools, "grep", pattern="NEEDLE", context=1).text
        assert (
            "NEEDLE"
            in ok(tools, "read_file", path=path, **{"offset": 102_400} if end == b"\n" else {"column": 100 * MB}).text
        )

    assert peak_memory(work) < 32 * MB


def test_the_status_of_an_empty_draft_shows_no_ending(tools, layout):
    report = ArtifactStore(layout).create("chat-1", "报告.md")
    text = tools.call("artifact_status", {"artifact_id": report.id}).text
    assert report.id in text and "ends with" not in text
