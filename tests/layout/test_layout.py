import os
import subprocess
from pathlib import Path

import pytest

from echo_storage import AccessDeniedError, ConfigError, Layout, SpillStore, Usage
from tests.support import HAS_MODES, MB, WINDOWS, needs_git, needs_links, needs_modes, plant, snapshot


def test_defaults():
    layout = Layout()
    assert (layout.home, layout.workspace) == (Path.home() / ".echo-agent", Path.cwd())
    assert layout.database_file == layout.home / "data/echo_agent.db"
    assert layout.tasks_file == Path.cwd() / ".echo-agent/tasks/active.json"


def test_there_is_no_workspace_on_a_server_or_in_the_user_s_home():
    for layout in (Layout(workspace=None), Layout(workspace="~")):
        assert (layout.ensure().workspace, layout.sessions_dir, layout.check()) == (None, None, [])


@pytest.mark.parametrize("home", ["", 3, "a\0"])
def test_a_home_must_be_a_path(home):
    with pytest.raises(ConfigError, match="home must be a path"):
        Layout(home)


def test_path_settings_start_at_the_home(on_disk, tmp_path):
    layout = on_disk(storage={"database_path": "db/main.db"}, artifacts={"root_dir": "reports"})
    assert (layout.database_file, layout.artifacts_dir) == (layout.home / "db/main.db", layout.home / "reports")
    assert on_disk(storage={"database_path": tmp_path / "x.db"}).database_file == tmp_path / "x.db"


def test_for_app_uses_the_system_s_folders(tmp_path, monkeypatch):
    for kind in ("DATA", "CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(tmp_path / "DATA"))
    config, cache = ("DATA/myagent", "DATA/myagent/Cache") if WINDOWS else ("CONFIG/myagent", "CACHE/myagent")
    plant(tmp_path / config, {"config.yaml": "spill: {retention_days: 2}"})
    layout = Layout.for_app("myagent").ensure()
    assert (layout.home, layout.config.spill.retention_days) == (tmp_path / "DATA/myagent", 2)
    assert (tmp_path / cache / "web").is_dir()
    with pytest.raises(ConfigError):
        Layout.for_app("../other")


def test_ensure_makes_private_trees_and_can_be_repeated(on_disk, project):
    layout = on_disk().ensure()
    before = snapshot(layout.home), snapshot(project)
    if HAS_MODES:
        assert {mode & 0o777 for tree in before for mode, _ in tree.values()} == {0o700, 0o600}
    assert all(getattr(layout, name).is_dir() for name in dir(layout) if name.endswith("_dir") and name != "plugin_dir")
    assert (snapshot(layout.ensure().home), snapshot(project)) == before
    assert layout.check() == []


@needs_git
def test_git_ignores_the_private_folders_but_not_the_config(on_disk, project):
    names = [
        "config.yaml",
        "tasks/active.json",
        "memory/m.json",
        "sessions/s.json",
        "knowledge/local_docs/d.md",
        "mine",
    ]
    plant(project / ".echo-agent", {**dict.fromkeys(names, ""), ".gitignore": b"\xef\xbb\xbfmemory/\r\nmine"})
    on_disk().ensure()
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    status = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-standard"], cwd=project / ".echo-agent", text=True
    )
    assert status.split() == [".gitignore", "config.yaml", "tasks/active.json"]


@needs_links
def test_a_workspace_s_data_folder_may_not_be_a_link(on_disk, project, tmp_path):
    (tmp_path / "victim").mkdir()
    (project / ".echo-agent").symlink_to(tmp_path / "victim")
    with pytest.raises(AccessDeniedError):
        on_disk().ensure()
    assert os.listdir(tmp_path / "victim") == []


def test_check_finds_a_secret_and_fixes_what_git_would_see(on_disk, project):
    layout = on_disk().ensure()
    plant(project, {".echo-agent/config.yaml": "apiKey: sk-123", ".echo-agent/.gitignore": "/knowledge/local_docs\n"})
    assert {each.code: each.fixed for each in layout.check(fix=True)} == {
        "plaintext_secret": False,
        "not_ignored": True,
    }
    assert [each.code for each in layout.check()] == ["plaintext_secret"]


@needs_modes
def test_check_finds_and_fixes(on_disk, project, tmp_path):
    layout = on_disk().ensure()
    secrets = "models: [{apiKey: sk-123, max_tokens: 5}]\nbot: {token: '${TOKEN}', password: ''}"
    plant(project, {".echo-agent/config.yaml": secrets, ".echo-agent/.gitignore": "/memory/\n/knowledge/local_docs\n"})
    plant(tmp_path, {"home/credentials.yaml": "", "outside": ""})
    for path in (layout.credentials_file, tmp_path / "outside"):
        path.chmod(0o644)
    layout.sessions_dir.chmod(0o755)
    (layout.home / "link").symlink_to(tmp_path / "outside")
    found = layout.check()
    assert [each.code for each in found] == ["loose_mode", "plaintext_secret", "loose_mode", "not_ignored"]
    assert "models.0.apiKey" in str(found[1]) and "sk-123" not in str(found)
    assert [each.fixed for each in layout.check(fix=True)] == [True, False, True, True]
    assert [each.code for each in layout.check()] == ["plaintext_secret"]
    assert (tmp_path / "outside").stat().st_mode & 0o777 == 0o644


def test_usage(layout):
    assert layout.usage()["spill"] == Usage(0, 0, 512 * MB)
    assert not layout.home.exists()
    SpillStore(layout).save("chat", "exec", "x" * 100)
    plant(layout.home, {"data/echo_agent.db": "12345"})
    assert (layout.usage()["spill"], layout.usage()["database"]) == (Usage(1, 100, 512 * MB), Usage(1, 5, None))
    plant(layout.home, {"data/staging/copy/a.txt": "123"})
    assert layout.usage()["staging"] == Usage(1, 3, 4096 * MB)
