import json

import pytest

from echo_storage import BackendError, CheckpointStore, ConfigError, ConflictError, Layout, NotFoundError
from echo_storage.checkpoints.catalog import Catalog
from echo_storage.commands import main
from tests.support import mounted, needs_links, plant


def versions(files, path):
    return [files.open(path, version=version).read().decode() for version in files.history(path)]


@pytest.fixture
def taken(store, layout, project):
    plant(project, {"计划.md": "one", "文档/a.md": "inner"})
    checkpoints = [store.create("first", pin=True), store.create("second")]
    mounted(layout, project).write("计划.md", "two")
    mounted(layout, project / "文档").write("a.md", "changed")
    return [checkpoint.id for checkpoint in reversed(checkpoints)]


@pytest.fixture
def renamed(taken, layout, project):
    return Layout(layout.home, project.rename(project.with_name("新项目")))


def test_a_renamed_project_gets_its_checkpoints_and_history(taken, renamed, project):
    store = CheckpointStore(renamed)
    files = mounted(renamed, renamed.workspace)
    files.write("计划.md", "three")
    own = store.create()

    assert [checkpoint.id for checkpoint in store.adopt(project)] == taken
    assert [(each.id, each.pinned) for each in store.list()] == [(own.id, False), (taken[0], False), (taken[1], True)]
    assert versions(files, "计划.md") == ["two", "one"]
    assert versions(mounted(renamed, renamed.workspace / "文档"), "a.md") == ["inner"]
    assert store.restore(taken[1]).state == "first"
    assert files.read_text("计划.md") == "one"
    assert store.adopt(project) == store.adopt(renamed.workspace) == store.adopt("never there") == []


@needs_links
def test_a_link_may_be_left_at_the_old_path(taken, renamed, project):
    project.symlink_to(renamed.workspace)
    assert len(CheckpointStore(renamed).adopt(f"{project}/")) == 2


def test_running_it_again_finishes_it(taken, renamed, project, monkeypatch):
    amend = Catalog.amend

    def failing(catalog, manifest):
        if manifest.id == taken[1]:
            raise BackendError("The disk failed.")
        amend(catalog, manifest)

    store = CheckpointStore(renamed)
    with monkeypatch.context() as patch, pytest.raises(BackendError):
        patch.setattr(Catalog, "amend", failing)
        store.adopt(project)
    store.adopt(project)
    assert [checkpoint.id for checkpoint in store.list()] == taken
    assert versions(mounted(renamed, renamed.workspace), "计划.md") == ["one"]


def test_a_project_that_is_still_there_keeps_its_checkpoints(taken, store, layout, project, tmp_path):
    other = plant(tmp_path / "other", {"a": ""})
    with pytest.raises(ConflictError, match="still a project"):
        CheckpointStore(Layout(layout.home, other)).adopt(project)
    with pytest.raises(NotFoundError):
        CheckpointStore(Layout(layout.home, tmp_path / "mistyped")).adopt(project)
    with pytest.raises(ConfigError):
        CheckpointStore(Layout(layout.home, None)).adopt(project)
    assert len(store.list()) == 2


def test_the_commands_adopt_pin_and_unpin(taken, renamed, project, capsys):
    def run(*arguments):
        places = ["--home", str(renamed.home), "--workspace", str(renamed.workspace)]
        assert main([*places, "--json", "checkpoint", *arguments]) == 0
        return json.loads(capsys.readouterr().out)

    assert [checkpoint["id"] for checkpoint in run("adopt", str(project))] == taken
    assert run("pin", taken[0])["pinned"]
    assert not run("unpin", taken[0])["pinned"]
    assert run("create", "--pin")["pinned"]
