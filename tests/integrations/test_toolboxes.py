"""Each framework's own loop, with a scripted model: calls that fail, then one that gives a card."""

import asyncio
import importlib
import json
import sys

import jsonschema
import pytest

from echo_storage import MissingExtraError
from echo_storage.integrations.definitions import anthropic_tools, openai_tools
from tests import documents
from tests.support import plant

SCRIPT = [
    ("read_file", {"path": "missing.md", "offset": None}),
    ("read_file", {"path": "a.md", "offset": "x", "colour": 1}),
    ("write_file", {"path": "报告.md", "content": "你好"}),
]


def check(answers, cards):
    assert "does not exist" in answers[0] and "no argument 'colour'" in answers[1]
    assert answers[2] == "Created /Workspace/报告.md (6 B)."
    assert [card.open().read().decode() for card in cards] == ["你好"]


def scripted(calls):
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    turns = [
        AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"c{n}"}]) for n, (name, args) in enumerate(calls)
    ]
    return Model(messages=iter([*turns, AIMessage("done")]))


def tool_messages(agent, how):
    asked = {"messages": [("user", "go")]}
    *messages, last = (agent.invoke(asked) if how == "sync" else asyncio.run(agent.ainvoke(asked)))["messages"]
    assert last.content == "done"
    return [each for each in messages if each.type == "tool"]


@pytest.mark.parametrize("how", ["sync", "async"])
def test_langchain(tools, cards, how):
    from langchain.agents import create_agent

    from echo_storage.integrations.langchain import as_tools

    answers = tool_messages(create_agent(scripted(SCRIPT), as_tools(tools)), how)
    check([each.content for each in answers], cards)
    assert [each.status for each in answers] == ["error", "error", "success"]
    assert answers[2].artifact == [cards[0].to_dict()]


def test_openai_agents(tools, cards):
    from agents import Agent, Runner, set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    from echo_storage.integrations.openai_agents import as_tools

    set_tracing_disabled(True)
    turns = [[function_call(name, args, call_id=f"c{n}")] for n, (name, args) in enumerate(SCRIPT)]
    agent = Agent("analyst", model=ScriptedModel([*turns, [assistant_message("done")]]), tools=as_tools(tools))
    run = asyncio.run(Runner.run(agent, "go"))
    check([each.output for each in run.new_items if each.type == "tool_call_output_item"], cards)
    assert run.final_output == "done" and all(tool.strict_json_schema for tool in agent.tools)


def test_pydantic_ai(tools, cards):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from echo_storage.integrations.pydantic_ai import as_toolset

    malformed = [("ls", text) for text in ('{"path": "a', '{"path": "a', "[]")]
    turns = iter([*(ToolCallPart(*each) for each in SCRIPT + malformed), TextPart("done")])
    agent = Agent(FunctionModel(lambda messages, info: ModelResponse([next(turns)])), toolsets=[as_toolset(tools)])
    run = asyncio.run(agent.run("go"))
    answers = [part for message in run.all_messages() for part in message.parts if part.part_kind == "tool-return"]
    check([each.content for each in answers], cards)
    assert (run.output, answers[2].metadata) == ("done", [cards[0].to_dict()])


def test_plain_definitions(tools):
    from anthropic.types import ToolParam
    from openai.types.chat import ChatCompletionFunctionTool
    from openai.types.responses import FunctionTool

    assert len(json.loads(json.dumps(anthropic_tools(tools)))) == 14
    assert all(each.keys() <= ToolParam.__annotations__.keys() for each in anthropic_tools(tools))
    assert all(FunctionTool.model_validate(each).strict for each in openai_tools(tools, api="responses"))
    strict = {
        each.name: each.parameters
        for each in (ChatCompletionFunctionTool.model_validate(t).function for t in openai_tools(tools))
    }
    nulls = dict.fromkeys(strict["ls"]["required"])
    jsonschema.validate(nulls, strict["ls"])
    assert nulls.keys() == {"path", "offset"} and not tools.call("ls", nulls).is_error


def test_mcp_over_stdio_with_the_official_client(layout, files, project):
    from mcp import Client, StdioServerParameters

    plant(project, {"图.png": documents.picture("PNG")})
    command = ["-m", "echo_storage", "--home", str(layout.home), "mcp", "--agent", "analyst", "--user", "u1"]

    async def chat():
        server = StdioServerParameters(command=sys.executable, args=[*command, "--mount", f"Project={project}"])
        async with Client(server) as client:
            calls = [*SCRIPT, ("ls", None), ("read_file", {"path": "/Project/图.png"})]
            return (await client.list_tools()).tools, [await client.call_tool(*each) for each in calls]

    listed, results = asyncio.run(chat())
    hints = {each.name: (each.annotations.read_only_hint, each.annotations.destructive_hint) for each in listed}
    assert (hints["grep"], hints["delete_file"], hints["artifact_append"]) == (
        (True, False),
        (False, True),
        (False, False),
    )
    check(
        [each.content[0].text for each in results],
        [files.open_card(results[2].meta["echo_storage/cards"][0]["ref"]).card],
    )
    assert [each.is_error for each in results] == [True, True, False, False, False]
    assert (results[3].content[0].text, results[4].content[1].mime_type) == (
        "/Project/\n/User/\n/Workspace/",
        "image/png",
    )


@pytest.mark.parametrize(
    ("module", "needed"),
    [
        ("anthropic", "anthropic.lib.tools"),
        ("deepagents", "deepagents.backends"),
        ("fsspec", "fsspec.spec"),
        ("langchain", "langchain_core.tools"),
        ("mcp", "mcp"),
        ("openai_agents", "agents"),
        ("pydantic_ai", "pydantic_ai"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, module, needed):
    monkeypatch.delitem(sys.modules, f"echo_storage.integrations.{module}", raising=False)
    monkeypatch.setitem(sys.modules, needed, None)
    with pytest.raises(MissingExtraError, match=rf"\[{module.replace('_', '-')}\]"):
        importlib.import_module(f"echo_storage.integrations.{module}")
