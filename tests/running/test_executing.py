"""What the model is told by `execute`."""

import json

import pytest

import echo_storage as es
from tests.support import router


@pytest.fixture
def files(on_disk):
    return router(on_disk())


@pytest.fixture
def tools(files):
    return es.Toolbox("chat", files=files, spill=es.SpillStore(files.layout), runner=es.Sandbox())


def test_the_result_has_the_exit_code_the_changes_and_the_output(tools, files):
    files.write("/User/旧.txt", "旧")
    files.write("gone.txt", "")
    result = tools.call("execute", {"command": "pwd; echo 新 | tee /User/旧.txt > 新.txt; rm gone.txt; ls x; exit 3"})
    assert result.text == (
        "Exit code 3.\nCreated: /Workspace/新.txt\nChanged: /User/旧.txt\nDeleted: /Workspace/gone.txt\n"
        "Output:\n/Workspace\nls: cannot access 'x': No such file or directory\n"
    )
    assert (result.is_error, result.code) == (True, "command_failed")
    assert tools.created == ["/Workspace/新.txt"]
    files.write("新.txt", "later")
    with tools.open_card(result.cards[0].ref) as stream:
        assert stream.read().decode() == "新\n"


def test_many_files_and_long_output_fit_the_budget(tools):
    result = tools.call("execute", {"command": "touch $(seq 100 124); seq 100000"})
    assert len(result.cards) == 20
    assert "and 5 more" in result.text
    assert result.text.endswith("100000\n")
    assert "read_spill" in result.text


def test_the_model_may_overwrite_what_its_own_command_changed(tools):
    tools.call("write_file", {"path": "a.sh", "content": "one"})
    tools.call("execute", {"command": "echo two > a.sh"})
    assert not tools.call("write_file", {"path": "a.sh", "content": "three"}).is_error
    assert "stores no modes" in tools.call("execute", {"command": "chmod +x a.sh"}).text


def test_without_a_writing_tool_commands_cannot_write(files):
    tools = es.Toolbox("chat", files=files, runner=es.Sandbox(), exclude=["delete_file"])
    assert "Read-only file system" in tools.call("execute", {"command": "touch /tmp/a a"}).text
    assert not files.exists("a")


@pytest.mark.parametrize("command", [" ", "a\0b", "#" * 200_000], ids=["empty", "NUL", "long"])
def test_a_command_that_cannot_be_run_is_refused(tools, command):
    assert tools.call("execute", {"command": command}).code in ("invalid_argument", "limit")


def test_the_spec_is_short_and_the_prompt_is_in_both_languages(tools):
    [spec] = [spec for spec in tools.specs if spec.name == "execute"]
    assert len(json.dumps([spec.name, spec.description, spec.parameters])) < 520
    assert "execute runs bash and python" in tools.system_prompt("en")
    assert "execute 可在沙箱中运行" in tools.system_prompt("zh")


def test_a_small_budget_still_has_the_exit_code_and_the_end_of_the_output(files):
    tools = es.Toolbox(
        "chat", files=files, spill=es.SpillStore(files.layout), runner=es.Sandbox(), max_result_bytes=512
    )
    text = tools.call("execute", {"command": "touch $(seq 100 124); seq 10000"}).text
    assert text.startswith("Exit code 0.")
    assert text.endswith("10000\n")
