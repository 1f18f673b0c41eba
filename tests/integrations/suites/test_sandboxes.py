"""The frameworks' own conformance suites, from their installed packages, and what they leave untested."""

import asyncio

import anyio
import pytest
from deepagents import create_deep_agent
from langchain_tests.integration_tests import SandboxIntegrationTests
from pydantic_ai import Agent, RunContext
from pydantic_ai.workspaces import SupportsCommands, Workspace, WorkspaceError
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

import echo_storage as es
from echo_storage.integrations.deepagents import SandboxBackend
from echo_storage.integrations.pydantic_ai import SpaceWorkspace
from tests.integrations.test_toolboxes import scripted, tool_messages
from tests.running.support import processes_with, wait_for
from tests.support import require_bubblewrap, router

pytestmark = pytest.mark.anyio

RELATIVE_GLOB = "It wants relative paths from glob. deepagents 0.7 needs full ones, to apply its permissions."
NO_LINKS = "Links are not stored."
EXPECTED_FAILURES = {
    "test_glob": RELATIVE_GLOB,
    "test_glob_basic_pattern": RELATIVE_GLOB,
    "test_glob_hidden_files_explicitly": RELATIVE_GLOB,
    "test_glob_with_character_class": RELATIVE_GLOB,
    "test_glob_with_question_mark": RELATIVE_GLOB,
    "test_glob_with_directories": "It wants folders from glob. In deepagents 0.7, glob finds files.",
    "test_write_existing_file_fails": "In deepagents 0.7, write replaces a file.",
    "test_permission_denied_uses_builtin_error": "A space stores no modes.",
    "test_symlink_loop_does_not_break_listing": NO_LINKS,
    "test_cancellation_stops_foreground_work": "It waits for a file of a command that is still running.",
    "test_a_backend_attached_by_ref_reaches_a_detached_process": "Nothing outlives its command.",
}
# These wait for half a minute or more for something that never comes here.
IMPATIENT = {
    "test_cancellation_stops_foreground_work": "fail_after",
    "test_a_backend_attached_by_ref_reaches_a_detached_process": "fail_after",
    "test_background_child_does_not_hold_up_completed_command": "move_on_after",
}


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def runner():
    require_bubblewrap()
    return es.Sandbox()


@pytest.fixture(autouse=True)
def _expectations(request, monkeypatch):
    name = request.node.originalname
    if reason := EXPECTED_FAILURES.get(name):
        request.applymarker(pytest.mark.xfail(reason=reason))
    if waiting := IMPATIENT.get(name):
        real = getattr(anyio, waiting)
        monkeypatch.setattr(anyio, waiting, lambda seconds, **options: real(1, **options))


class TestSandboxBackend(SandboxIntegrationTests):
    sandbox_root_dir = "/Workspace/suite/"

    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, tmp_path_factory, runner):
        return SandboxBackend(router(es.Layout(tmp_path_factory.mktemp("home"), None)), runner)


class TestSpaceWorkspace(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, files, runner):
        return SpaceWorkspace(files, runner)

    @pytest.fixture
    def attach_backend(self, layout, runner):
        return lambda ref: SpaceWorkspace(router(layout), runner)


def test_a_deep_agent_runs_a_command_and_hands_back_a_card(files, runner, cards):
    backend = SandboxBackend(files, runner, on_card=cards.append)
    calls = [("execute", {"command": "echo 你好 | tee /User/a.txt; ln -s a.txt /User/link"})]
    [answer] = tool_messages(create_deep_agent(scripted(calls), backend=backend), "sync")
    assert answer.content.startswith("你好\n\nNot kept: /User/link.")
    assert [card.path for card in cards] == ["/User/a.txt"]
    assert SandboxBackend(files, es.Sandbox(timeout=0.1)).execute("sleep 20").exit_code == 124


async def test_cancelling_stops_the_command_and_keeps_nothing(files, runner):
    task = asyncio.create_task(SpaceWorkspace(files, runner).run("touch a; sleep 40.321; true", shell=True))
    await asyncio.to_thread(wait_for, lambda: processes_with("sleep\x0040.321"))
    task.cancel()
    await asyncio.to_thread(wait_for, lambda: not list(files.layout.data_dir.glob("staging/runs/*")))
    assert processes_with("40.321") == []
    assert not files.exists("a")


async def test_a_workspace_has_the_paths_that_its_commands_have(files):
    backend = SpaceWorkspace(files)
    assert not isinstance(backend, SupportsCommands)
    workspace = Workspace(backend)
    await workspace.write_text("a.txt", "a")
    assert files.read_text("/Workspace/a.txt") == "a"
    assert not await workspace.exists("/a.txt")
    with pytest.raises(PermissionError):
        await workspace.write_text("/tmp/a.txt", "a")


async def test_a_full_quota_is_an_error_that_names_the_draft(layout, runner):
    files = es.SpaceRouter(layout, spaces=[es.AgentSpace(quota_mb=0.001)])
    with pytest.raises(WorkspaceError, match="kept in the draft"):
        await SpaceWorkspace(files, runner).run("seq 1000 > a", shell=True)


async def test_a_pydantic_agents_tool_runs_a_command_in_the_workspace(files, runner):
    async def count(ctx: RunContext) -> str:
        return (await ctx.workspace.run("seq 2 | tee a.txt", shell=True)).stdout

    await Agent("test", tools=[count]).run("Count.", workspace=SpaceWorkspace(files, runner))
    assert files.read_text("a.txt") == "1\n2\n"
