import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from echo_storage import AgentSpace, PersonalSpace, SpaceRouter
from echo_storage.commands import main
from echo_storage.layout import home_volume
from tests.support import HAS_MODES, in_threads, link_if_possible, plant, router


@pytest.fixture
def layout(on_disk):
    return on_disk()


@pytest.fixture
def run(layout, capsys):
    def run(*arguments, code=0):
        try:
            found = main(["--home", str(layout.home), "--workspace", str(layout.workspace), *map(str, arguments)])
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == code, err
        assert not err or (err.startswith("error: ") and err.count("\n") == 1 and not out)
        return json.loads(out) if "--json" in arguments else out + err

    return run


def test_init_usage_check_and_sweep(run, layout):
    assert str(layout.home) in run("init") and layout.spill_dir.is_dir()
    assert run("usage", "--json")["spill"] == {"files": 0, "bytes": 0, "cap": 512 * 2**20}
    assert "512 MB  0%" in run("usage")
    if HAS_MODES:
        layout.spill_dir.chmod(0o755)
        assert run("--json", "check", code=1)[0]["code"] == "loose_mode"
        assert "(fixed)" in run("check", "--fix")
    assert run("check") == "No problems.\n"
    old = plant(layout.spill_dir, {"session-0123456789ab/01234567-a.txt": "x"}) / "session-0123456789ab/01234567-a.txt"
    os.utime(old, (0, 0))
    assert "dry run" in run("sweep", "--dry-run") and old.exists()
    assert run("sweep", "--json")["spill"]["freed_bytes"] == 1 and not old.exists()


def test_checkpoints(run, layout, project, tmp_path):
    plant(project, {"计划.md": "good\n", "b": "1"})
    taken = run("checkpoint", "create", "--label", "第一").strip()
    plant(project, {"计划.md": "bad\n", "b": "2"})
    assert "第一" in run("checkpoint", "list") and run("checkpoint", "list", "--all", "--json")[0]["id"] == taken
    assert "-good\n+bad" in run("checkpoint", "diff", taken)
    assert run("checkpoint", "diff", taken, "--names") == "Change    Path\nmodified  b\nmodified  计划.md\n"
    assert "dry run" in run("checkpoint", "restore", taken, "--dry-run")
    assert run("checkpoint", "restore", taken, "--json", "计划.md")["written"] == ["计划.md"]
    assert [(project / name).read_text("utf-8") for name in ("计划.md", "b")] == ["good\n", "2"]
    run("checkpoint", "export", taken, tmp_path / "out")
    assert (tmp_path / "out/files/b").read_text("utf-8") == "1"
    assert "Dropped 0" in run("checkpoint", "prune") and "sound" in run("checkpoint", "verify")
    (layout.checkpoints_dir / taken / "state.json").write_text("{")
    assert "damaged" in run("checkpoint", "verify", code=1)


def test_an_org_space(run, layout, project):
    plant(project, {"制度/请假.md": "二十天", "制度/a/b": "", "手册.md": "1", "制度/.echo-agent/sessions/a.json": ""})
    link_if_possible(project / "制度/link", "../手册.md")
    assert run("org", "OrgDocs", "put", project / "制度") == "/OrgDocs/制度/a/b\n/OrgDocs/制度/请假.md\n"
    assert run("org", "OrgDocs", "put", project / "手册.md", "/OrgDocs/新.md") == "/OrgDocs/新.md\n"
    assert router(layout).read_text("/OrgDocs/制度/请假.md") == "二十天"
    assert [each["path"] for each in run("org", "OrgDocs", "ls", "--json")] == ["/OrgDocs/制度", "/OrgDocs/新.md"]
    run("org", "OrgDocs", "get", "制度")
    assert Path("制度/请假.md").read_text("utf-8") == "二十天"
    assert "already exists" in run("org", "OrgDocs", "get", "新.md", "制度/请假.md", code=1)
    run("org", "OrgDocs", "get", "新.md", "制度/请假.md", "--force")
    assert "not empty" in run("org", "OrgDocs", "rm", "制度", code=1)
    run("org", "OrgDocs", "rm", "-r", "制度")
    assert ("制度" in run("org", "OrgDocs", "ls"), Path("制度/请假.md").read_text("utf-8")) == (False, "1")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([], 2),
        (["checkpoint", "prune", "--older-than", "3"], 2),
        (["mcp", "--agent", "a", "--mount", "x"], 2),
        (["mcp", "--agent", "a", "--mount", "Workspace=missing"], 1),
        (["checkpoint", "restore", "no\nsuch"], 1),
        (["org", "", "ls"], 1),
        (["--workspace", "typo", "checkpoint", "create"], 1),
        (["checkpoint", "verify"], 1),
        (["org", "Docs", "put", "missing"], 1),
    ],
)
def test_a_mistake_is_one_line(run, arguments, code):
    assert run(*arguments, code=code).startswith("error: ")


def test_it_runs_as_a_module_in_an_ascii_terminal(layout, project):
    command = [
        sys.executable,
        "-m",
        "echo_storage",
        "--home",
        layout.home,
        "org",
        "Docs",
        "put",
        plant(project, {"文": ""}) / "文",
    ]
    shown = subprocess.check_output([*command, "--json"], env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert json.loads(shown)[0]["path"] == "/Docs/文"


def test_a_sweep_says_when_another_is_running(run, layout):
    with home_volume(layout, layout.data_dir).child("sweeper").lock("lock"):
        assert "Another process is sweeping" in in_threads(lambda _: run("sweep", code=1), 1)[0]


def test_changes_are_shown_committed_undone_and_discarded(run, layout, project):
    spaces = [AgentSpace("Project", directory=project), PersonalSpace(key="own")]
    files = SpaceRouter(layout, "coder", "u1", spaces=spaces)
    plant(project, {"a.py": "old\n"})
    files.draft("unwanted").write("b.py", "no")
    draft = files.draft("修改")
    draft.write("a.py", "new\n")
    draft.write("/User/note", "why")

    def changes(*arguments, **options):
        return run("changes", *arguments, "--agent", "coder", "--user", "u1", **options)

    assert [each["name"] for each in changes("list", "--json")] == ["修改", "unwanted"]
    assert "modified: /Project/a.py\n--- a/Project/a.py\n+++ b/Project/a.py\n@@ -1 +1 @@\n-old\n+new" in changes(
        "show", "修改"
    )
    assert "has changed since" in changes("commit", "修改", "--revision", "stale", code=1)
    revision = changes("show", "修改", "--json")["revision"]
    assert changes("commit", "修改", "--revision", revision, "--json")["written"] == ["/Project/a.py", "/User/note"]
    assert "removed  /User/note" in changes("undo", "修改", "/User")
    assert (project / "a.py").read_text("utf-8") == "new\n"
    changes("redo", "修改")
    changes("discard", "unwanted")
    assert [each.state for each in files.change_sets()] == ["committed", "discarded"]
    assert "no change set 'typo'" in changes("undo", "typo", code=1)
