"""The command, with real clients. These tests hold on versions 1 and 2 of mcp, so they read the protocol's names."""

import asyncio
import base64
import json
import os
import sys

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.integrations.test_toolboxes import READ_PICTURE, SCRIPT, check


@pytest.fixture
def command(layout, project):
    arguments = ["-m", "echo_storage", "--home", str(layout.home), "mcp", "--agent", "analyst", "--user", "u1"]
    return {"command": sys.executable, "args": [*arguments, "--mount", f"Project={project}"], "env": dict(os.environ)}


def test_the_official_client(command, files, picture):
    calls = [*SCRIPT, ("ls", None), READ_PICTURE, ("ls", {"path": None, "offset": "0"})]

    async def chat():
        async with stdio_client(StdioServerParameters(**command)) as streams, ClientSession(*streams) as client:
            await client.initialize()
            answers = [await client.list_tools(), *[await client.call_tool(*each) for each in calls]]
            return [each.model_dump(by_alias=True) for each in answers]

    listed, *results = asyncio.run(chat())
    tools = {tool["name"]: tool for tool in listed["tools"]}
    for name, expected in {
        "grep": (True, False),
        "delete_file": (False, True),
        "artifact_append": (False, False),
    }.items():
        hints = tools[name]["annotations"]
        assert (hints["readOnlyHint"], hints["destructiveHint"]) == expected
    schemas = json.dumps([tool["inputSchema"] for tool in tools.values()])
    assert '"type": [' not in schemas and "additionalProperties" not in schemas

    texts = [result["content"][0]["text"] for result in results]
    [card] = results[2]["_meta"]["echo_storage/cards"]
    check(texts, [files.open_card(card["ref"]).card])
    assert [result["isError"] for result in results] == [True, True, False, False, False, False]
    assert texts[3] == texts[5] == "/Project/\n/User/\n/Workspace/"
    image = results[4]["content"][1]
    assert (image["mimeType"], base64.b64decode(image["data"])) == ("image/png", picture)


def test_langchains_client(command, picture):
    client = pytest.importorskip("langchain_mcp_adapters.client", reason="It needs mcp 1: .ci/floors.py runs this.")

    async def read():
        async with client.MultiServerMCPClient({"files": {"transport": "stdio", **command}}).session(
            "files"
        ) as session:
            tools = {tool.name: tool for tool in await client.load_mcp_tools(session)}
            name, arguments = READ_PICTURE
            return await tools[name].ainvoke(arguments)

    _, image = asyncio.run(read())
    assert base64.b64decode(image["base64"]) == picture


def test_the_command_offers_optional_tools_on_a_draft(on_disk, monkeypatch):
    from echo_storage import SpaceRouter
    from echo_storage.commands import main

    layout = on_disk()

    async def serve(tools):
        assert not tools.call("write_file", {"path": "a", "content": "x"}).is_error
        assert not tools.call("copy_file", {"source": "a", "destination": "b"}).is_error

    monkeypatch.setattr("echo_storage.integrations.mcp.serve", serve)
    command = ["mcp", "--home", str(layout.home), "--agent", "a", "--include", "diff_file,copy_file", "--draft", "d"]
    assert main([*command, "--record", "r"]) != 0
    assert main(command) == 0
    files = SpaceRouter(layout, "a")
    assert files.glob("*") == []
    assert files.draft("d").glob("*") == ["/Workspace/a", "/Workspace/b"]
