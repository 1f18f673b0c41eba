"""Each framework's own loop, with a scripted model: calls that fail, then one that gives a card."""

import asyncio
import base64
import importlib
import json
import sys

import jsonschema
import pytest

from echo_storage import MissingExtraError
from echo_storage.integrations.definitions import anthropic_tools, openai_tools

SCRIPT = [
    ("read_file", {"path": "missing.md", "offset": None}),
    ("read_file", {"path": "a.md", "offset": "x", "colour": 1}),
    ("write_file", {"path": "报告.md", "content": "你好"}),
]
READ_PICTURE = ("read_file", {"path": "图.png"})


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


def test_langchain_shows_the_model_a_picture(tools, picture):
    from langchain.agents import create_agent

    from echo_storage.integrations.langchain import as_tools

    [shown] = tool_messages(create_agent(scripted([READ_PICTURE]), as_tools(tools)), "sync")
    text, image = shown.content_blocks
    assert (image["type"], image["mime_type"], base64.b64decode(image["base64"])) == ("image", "image/png", picture)
    [plain] = tool_messages(create_agent(scripted([READ_PICTURE]), as_tools(tools, pictures=False)), "sync")
    assert plain.content == text["text"]


def openai_outputs(tools, calls):
    """The tools' outputs, as the SDK sends them to the model."""
    from agents import Agent, Model, ModelResponse, RunConfig, Runner, Usage
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

    turns = [
        ResponseFunctionToolCall(type="function_call", name=name, arguments=json.dumps(args), call_id=f"c{n}")
        for n, (name, args) in enumerate(calls)
    ]
    done = ResponseOutputText(type="output_text", text="done", annotations=[])
    turns.append(ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=[done]))
    inputs = []

    class Scripted(Model):
        stream_response = None

        async def get_response(self, system_instructions, input, *others, **options):
            inputs.append(input)
            return ModelResponse([turns.pop(0)], Usage(), None)

    agent = Agent("analyst", model=Scripted(), tools=tools)
    run = asyncio.run(Runner.run(agent, "go", run_config=RunConfig(tracing_disabled=True)))
    assert run.final_output == "done" and all(tool.strict_json_schema for tool in tools)
    return [item["output"] for item in inputs[-1] if item.get("type") == "function_call_output"]


def test_openai_agents(tools, cards):
    from echo_storage.integrations.openai_agents import as_tools

    check(openai_outputs(as_tools(tools), SCRIPT), cards)


def test_openai_agents_shows_the_model_a_picture(tools, picture):
    from echo_storage.integrations.openai_agents import as_tools

    [[text, image]] = openai_outputs(as_tools(tools), [READ_PICTURE])
    assert image == {"type": "input_image", "image_url": f"data:image/png;base64,{base64.b64encode(picture).decode()}"}
    assert openai_outputs(as_tools(tools, pictures=False), [READ_PICTURE]) == [text["text"]]


def pydantic_ai_returns(toolset, calls):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    turns = iter([*(ToolCallPart(*each) for each in calls), TextPart("done")])
    agent = Agent(FunctionModel(lambda messages, info: ModelResponse([next(turns)])), toolsets=[toolset])
    run = asyncio.run(agent.run("go"))
    assert run.output == "done"
    return [part for message in run.all_messages() for part in message.parts if part.part_kind == "tool-return"]


def test_pydantic_ai(tools, cards):
    from echo_storage.integrations.pydantic_ai import as_toolset

    malformed = [("ls", text) for text in ('{"path": "a', '{"path": "a', "[]")]
    answers = pydantic_ai_returns(as_toolset(tools), SCRIPT + malformed)
    check([each.content for each in answers], cards)
    assert answers[2].metadata == [cards[0].to_dict()]


def test_pydantic_ai_shows_the_model_a_picture(tools, picture):
    from echo_storage.integrations.pydantic_ai import as_toolset

    [shown] = pydantic_ai_returns(as_toolset(tools), [READ_PICTURE])
    assert [(each.media_type, each.data) for each in shown.files] == [("image/png", picture)]
    [plain] = pydantic_ai_returns(as_toolset(tools, pictures=False), [READ_PICTURE])
    assert plain.content == shown.model_response_str()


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


@pytest.mark.parametrize(
    ("module", "needed"),
    [
        ("anthropic", "anthropic.lib.tools"),
        ("deepagents", "deepagents.backends"),
        ("fsspec", "fsspec.callbacks"),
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
