"""The `users` commands."""

import io
import json
import zipfile

import pytest

from echo_storage.commands import main
from tests.support import router


@pytest.fixture
def run(on_disk, capsys, monkeypatch):
    layout = on_disk()
    router(layout, "张三").write("/User/a", "abc")

    def run(*arguments, typed="", code=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert main(["--home", str(layout.home), "users", *map(str, arguments)]) == code
        return capsys.readouterr()

    return run


def test_list_usage_and_export(run, tmp_path):
    assert run("list").out == "张三\n"
    assert json.loads(run("usage", "张三", "--json").out)["spaces"]["bytes"] == 3
    assert run("usage", "张三").out.splitlines()[0].split() == ["Component", "Files", "Size"]
    run("export", "张三", tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert archive.read("User/a") == b"abc"


@pytest.mark.parametrize("typed", ["", "\n", "no\n"])
def test_erase_shows_what_it_will_take_and_needs_a_yes(run, typed):
    shown = run("erase", "张三", typed=typed, code=1).err
    assert "spaces" in shown and "Nothing was erased" in shown
    assert "dry run" in run("erase", "张三", "--dry-run", "--yes").out
    assert run("list").out == "张三\n"


def test_erase_says_that_it_has_erased(run):
    assert run("erase", "张三", "--yes").out.startswith("Erased for the user '张三':\nComponent")


@pytest.mark.parametrize(("flags", "typed"), [(["--yes"], ""), ([], "y\n")])
def test_erase(run, flags, typed):
    assert json.loads(run("erase", "张三", "--json", *flags, typed=typed).out)["erased"]["spaces"]["files"] == 1
    assert json.loads(run("list", "--json").out) == []
