import json

import anthropic
import pytest
from anthropic.lib.tools import ToolError

from echo_storage import ConfigError, SpaceRouter
from echo_storage.integrations.anthropic import SpaceMemoryTool
from tests.support import in_threads, router

if anthropic.__version__.startswith("0."):
    import httpx
else:
    import httpx2 as httpx

NOTES = "/memories/偏好.md"


@pytest.fixture
def memory(files):
    return SpaceMemoryTool(files)


def test_the_sdks_own_loop(layout, files, cards):
    inputs = iter(
        [
            {"command": "view", "path": "/memories"},
            {"command": "create", "path": "/memories/../x", "file_text": ""},
            {"command": "create", "path": NOTES, "file_text": "中文\n"},
        ]
    )
    results = []

    def model(request):
        results.extend(
            each for each in json.loads(request.content)["messages"][-1]["content"] if isinstance(each, dict)
        )
        use = next(inputs, None)
        block = (
            {"type": "tool_use", "id": "t", "name": "memory", "input": use} if use else {"type": "text", "text": "done"}
        )
        reply = {"id": "m", "type": "message", "role": "assistant", "model": "test", "content": [block]}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return httpx.Response(200, json=reply | {"stop_reason": "tool_use" if use else "end_turn", "usage": usage})

    client = anthropic.Anthropic(api_key="none", http_client=httpx.Client(transport=httpx.MockTransport(model)))
    tool = SpaceMemoryTool(files, on_card=cards.append)
    runner = client.beta.messages.tool_runner(
        model="test", max_tokens=9, messages=[{"role": "user", "content": "go"}], tools=[tool]
    )
    assert runner.until_done().content[0].text == "done"
    assert [each.get("is_error", False) for each in results] == [False, True, False]
    assert (cards[0].path, cards[0].open().read().decode()) == ("/User/memories/偏好.md", "中文\n")
    assert "0 files" in SpaceMemoryTool(router(layout, "u2")).call({"command": "view", "path": "/memories"})


def test_every_command(memory, files):
    def run(command, path=NOTES, **arguments):
        return memory.call({"command": command, "path": path, **arguments})

    run("create", file_text="a\r\nb\r\nc")
    run("str_replace", old_str="b", new_str="B")
    for line, text in ((0, "0"), (4, "end\n")):
        run("insert", insert_line=line, insert_text=text)
    assert run("view", view_range=[2, 3]) == f"{NOTES}, of 5 lines:\n2\ta\n3\tB"
    memory.call({"command": "rename", "old_path": NOTES, "new_path": "/memories/d/b.md"})
    assert files.read_text("/User/memories/d/b.md") == "0\r\na\r\nB\r\nc\r\nend\r\n"
    assert run("view", "/memories/").endswith("\t/memories/d/b.md")
    run("delete", "/memories/d")
    memory.clear_all_memory()
    assert files.history("/User") == []


@pytest.mark.parametrize(
    "call",
    [
        {"command": "create", "path": NOTES, "file_text": "again"},
        {"command": "create", "path": "/User/x", "file_text": ""},
        {"command": "create", "path": "/memories/b"},
        {"command": "delete", "path": "/memories"},
        {"command": "insert", "path": NOTES, "insert_line": 9, "insert_text": ""},
        {"command": "view", "path": NOTES, "view_range": [3]},
        {"command": "view", "path": "/memories/nothing"},
        {"command": "view"},
        {"command": "format"},
    ],
)
def test_a_bad_call_is_a_tool_error_and_changes_nothing(memory, files, call):
    memory.call({"command": "create", "path": NOTES, "file_text": "a"})
    with pytest.raises(ToolError) as error:
        memory.call(call)
    assert "/User/memories" not in str(error.value)
    assert [files.read_text(path) for path in files.glob("*")] == ["a"]


def test_no_insert_is_lost_and_a_long_file_is_paged(memory):
    memory.call({"command": "create", "path": NOTES, "file_text": ""})
    in_threads(
        lambda n: memory.call({"command": "insert", "path": NOTES, "insert_line": 0, "insert_text": "x" * 5000}), 8
    )
    shown = memory.call({"command": "view", "path": NOTES})
    assert "of 8 lines" in shown and shown.endswith("view_range=[5, -1]]")


def test_memories_never_fall_into_a_shared_space(layout):
    with pytest.raises(ConfigError):
        SpaceMemoryTool(SpaceRouter(layout, user="u1"))


def test_inserting_into_a_huge_file_is_refused_and_loses_nothing(memory, files):
    memory.call({"command": "create", "path": NOTES, "file_text": "x"})
    [path] = files.glob("**/偏好.md")
    whole = files.write(path, ("x" * 99 + "\n") * 200_000)
    with pytest.raises(ToolError, match="too large to insert"):
        memory.call({"command": "insert", "path": NOTES, "insert_line": 0, "insert_text": "y"})
    assert files.stat(path).size == whole.size
