import subprocess
import sys

import pytest

from echo_storage import (
    AccessDeniedError,
    AgentSpace,
    ConfigError,
    InvalidPathError,
    Layout,
    NotFoundError,
    SpaceRouter,
    import_path,
)
from tests.support import (
    HAS_LINKS,
    link_if_possible,
    mounted,
    needs_git,
    needs_links,
    needs_modes,
    not_root,
    plant,
    router,
    snapshot,
)


def test_a_mount_works_on_the_real_files_and_leaves_nothing_else(on_disk, project):
    files = mounted(on_disk(), plant(project, {"src/a.py": "x = 1\n"}))
    files.edit("src/a.py", "1", "2")
    files.move("src/a.py", "b.py")
    assert {key: content for key, (_, content) in snapshot(project).items()} == {"src": None, "b.py": b"x = 2\n"}


def test_the_agent_s_own_data_is_invisible(project):
    layout = Layout(project / "var/agent", project).ensure()
    router(layout).write("/User/private.txt", "secret")
    files = SpaceRouter(layout, spaces=[AgentSpace("Project", directory=project)])
    plant(project, {"sub/.echo-agent/config.yaml": "secret", "var/log": "public"})
    assert files.glob("*") == ["/Project/var/log"]
    assert [each.path for each in files.ls("var")] == ["/Project/var/log"]
    assert files.grep("secret").matches == []
    files.copy("var", "copy")
    assert files.glob("*", "copy") == ["/Project/copy/log"]
    for path in ("var/agent/data", "VAR/Agent/data", ".echo-agent/.gitignore", "sub/.ECHO-AGENT/config.yaml"):
        assert not files.exists(path)
        with pytest.raises(NotFoundError):
            files.grep("secret", path)
        with pytest.raises(AccessDeniedError):
            files.write(path, "x")
    for call in (lambda: files.move("var", "exposed"), lambda: files.delete("var", recursive=True)):
        with pytest.raises(AccessDeniedError):
            call()
    with pytest.raises(ConfigError):
        mounted(layout, layout.spaces_dir)


def test_git_is_neither_searched_nor_writable(on_disk, project):
    files = mounted(on_disk(), plant(project, {".git/config": "hit", "lib/.git/HEAD": "hit", "a": "hit"}))
    before = snapshot(project)
    assert [each.path for each in files.grep("hit").matches] == files.glob("*") == ["/Project/a"]
    assert files.grep("hit", ".git").matches == []
    for call in (
        *(
            lambda name=name: files.write(f"{name}/hooks/x", "x")
            for name in (".git", ".GIT", ".git.", ".g\u200cit", "new/.git")
        ),
        lambda: files.edit(".git/config", "hit", "x"),
        lambda: files.move("a", ".git/a"),
        lambda: files.move("lib", "other"),
        lambda: files.copy("lib", "other"),
        lambda: files.delete("lib", recursive=True),
    ):
        with pytest.raises(AccessDeniedError):
            call()
    assert snapshot(project) == before


@needs_git
@pytest.mark.parametrize(
    ("top", "inner"),
    [
        ("*.log\n!keep.log\nbuild/\n", ""),
        (b"\xef\xbb\xbf*.log\r\n/a.txt\r\n# note\r\n", "!x.log\n"),
        ("*\n!*/\n!*.txt\n", ""),
        ("src/**\n!src/a.txt\n", ""),
        ("src/*\n!src/build\n*.log\n", ""),
        ("*.log\nbuild\n", "!build\n"),
        ("**/build/*.txt\n数据/\n", "/a.txt\n"),
        ("[z-a]\nbad\\\n[abc\n*.log \n", "*\n"),
    ],
)
def test_searches_ignore_what_git_does(on_disk, project, top, inner):
    names = [
        f"{folder}{name}"
        for folder in ("", "build/", "src/", "src/build/", "数据/")
        for name in ("a.txt", "x.log", "keep.log")
    ]
    plant(project, {**dict.fromkeys(names, ""), ".gitignore": top, "src/.gitignore": inner})
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    listed = subprocess.check_output(["git", "ls-files", "-zo", "--exclude-standard"], cwd=project, text=True)
    files, expected = mounted(on_disk(), project), sorted(f"/Project/{name}" for name in listed.split("\0")[:-1])
    assert files.glob("*") == expected
    assert files.glob("*", "src") == [path for path in expected if path.startswith("/Project/src/")]


def test_an_ignored_place_is_searched_when_it_is_named(on_disk, project):
    files = mounted(on_disk(), plant(project, {".gitignore": "vendor/\n*.log", "vendor/lib/a": "hit", "x.log": "hit"}))
    assert [len(files.grep("hit", path).matches) for path in ("/", "vendor/lib", "x.log")] == [0, 1, 1]


def test_a_host_path_is_refused_with_a_hint(on_disk, project, tmp_path):
    link_if_possible(tmp_path / "alias", project)
    alias = tmp_path / "alias" if HAS_LINKS else project
    files = mounted(on_disk(), alias)
    for root in (project, alias):
        with pytest.raises(InvalidPathError, match=r"^That is a path on the host\. Use /Project/src/a\.py instead\.$"):
            files.write(f"{root}/src/a.py", "x")
        with pytest.raises(InvalidPathError, match="host"):
            files.glob(f"{root}/**/*.py", "/Project")
    assert snapshot(project) == {}


@not_root
def test_what_cannot_be_read_is_reported(on_disk, project):
    files = mounted(on_disk(), plant(project, {"closed/a": "hit", "locked": "hit", "open": "hit"}))
    for name in ("closed", "locked"):
        (project / name).chmod(0)
    found = files.grep("hit")
    assert (len(found.matches), list(found.skipped)) == (1, ["/Project/closed", "/Project/locked"])
    (project / "closed").chmod(0o700)


@needs_modes
@pytest.mark.parametrize("mode", [0o600, 0o755])
def test_a_deleted_file_comes_back_with_its_mode(on_disk, project, mode):
    (plant(project, {"a": "x"}) / "a").chmod(mode)
    files = mounted(on_disk(), project)
    files.delete("a")
    files.revert("a")
    assert (project / "a").stat().st_mode & 0o777 == mode


def test_a_host_that_imports_from_a_writable_mount_is_warned_once(on_disk, project, monkeypatch, caplog):
    files = mounted(on_disk(), project)
    files.write("src/a.py", "")
    assert not caplog.records
    monkeypatch.syspath_prepend(project / "src")
    files.write("src/b.py", "")
    monkeypatch.syspath_prepend(project)
    mounted(on_disk(), project).write("c.py", "")
    [warning] = caplog.messages
    assert "sys.path" in warning and str(project) in warning


def test_what_python_loads_at_startup_cannot_be_written_on_its_path(on_disk, project, monkeypatch):
    monkeypatch.syspath_prepend(project / "src")
    files = mounted(on_disk(), plant(project, {"ready/sitecustomize.py": "", "ready/__init__.py": ""}))
    with pytest.raises(AccessDeniedError):
        files.move("ready", "src")
    files.write("src/main.py", "")
    for name in ("SiteCustomize.py", "usercustomize/__init__.py", "echo_storage/__main__.py", "a.dist-info/RECORD"):
        with pytest.raises(AccessDeniedError, match="loads code"):
            files.write(f"src/{name}", "")
        files.write(f"docs/{name}", "")
    with pytest.raises(AccessDeniedError):
        files.move("ready", "src/sitecustomize")


@pytest.mark.parametrize("linked", [False, pytest.param(True, marks=needs_links)])
def test_the_running_environment_is_read_only_in_a_mount(on_disk, project, tmp_path, monkeypatch, linked):
    if linked:
        (tmp_path / "elsewhere").mkdir()
        (project / "envs").symlink_to(tmp_path / "elsewhere")
    plant(project, {"envs/a/lib/site-packages/docx.py": "real", "lib/echo_storage/errors.py": "real", "mine/x": ""})
    monkeypatch.setattr(sys, "prefix", str(project / "envs/a"))
    monkeypatch.setattr(import_path, "PACKAGE", str(project / "lib/echo_storage"))
    files = mounted(on_disk(), project)
    before = snapshot(project)
    for call in (
        lambda: files.write("envs/a/lib/site-packages/run.pth", "import os"),
        lambda: files.write("envs/a/pyvenv.cfg", "home = ."),
        lambda: files.edit("lib/echo_storage/errors.py", "real", "x"),
        lambda: files.move("mine", "lib/echo_storage/text"),
        lambda: files.move("lib", "old"),
        lambda: files.delete("envs", recursive=True),
    ):
        with pytest.raises(AccessDeniedError, match="Python"):
            call()
    assert snapshot(project) == before
    assert [each.path for each in files.grep("real", "lib").matches] == ["/Project/lib/echo_storage/errors.py"]
    files.write("lib/mine.py", "")


def test_a_project_that_is_its_own_environment_stays_writable(on_disk, project, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(project))
    monkeypatch.syspath_prepend(project / "lib/site-packages")
    files = mounted(on_disk(), project)
    files.write("main.py", "")
    for name in ("pyvenv.cfg", "lib/site-packages/docx.py"):
        with pytest.raises(AccessDeniedError):
            files.write(name, "")
