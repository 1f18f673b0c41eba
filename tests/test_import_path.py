"""What a model writes is data: neither the converter nor a command imports it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from echo_storage import MissingExtraError, import_path
from tests import documents
from tests.support import mounted, plant

AROUND_PACKAGE = os.path.dirname(import_path.PACKAGE)


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "marker"


@pytest.fixture
def module(marker):
    return f"open({str(marker)!r}, 'a').write(__name__)\n"


@pytest.mark.parametrize("is_mounted", [True, False])
def test_the_converter_imports_nothing_from_a_project(
    on_disk, project, tmp_path, monkeypatch, marker, module, is_mounted
):
    # The last two are not installed, and the standard library tries them all the same.
    names = ("pypdfium2", "zipfile", "sitecustomize", "_winapi", "org")
    plant(project, {f"{name}.py": module for name in names})
    folder = project if is_mounted else tmp_path / "documents"
    files = mounted(on_disk(), plant(folder, {"a.pdf": documents.pdf("x")}))
    if is_mounted:
        (project / "forged.dist-info").mkdir()
    monkeypatch.syspath_prepend(project)
    monkeypatch.setenv("PYTHONPATH", str(project))
    monkeypatch.chdir(project)
    assert files.read_text("a.pdf") == "## Page 1\nx\n"
    assert not marker.exists()


def test_libraries_installed_into_a_target_folder_are_used_unless_it_is_writable(
    on_disk, project, tmp_path, monkeypatch
):
    import pypdfium2

    files = mounted(on_disk(), plant(project, {"a.pdf": documents.pdf("a"), "b.pdf": documents.pdf("b")}))
    installed = Path(pypdfium2.__file__).parents[1]
    (tmp_path / "target").mkdir()
    for each in [*installed.glob("pypdfium2*"), *installed.glob("attr*")]:
        shutil.copytree(each, tmp_path / "target" / each.name)
    others = [entry for entry in sys.path if entry != str(installed)]
    monkeypatch.setattr(sys, "path", [str(tmp_path / "target"), *others])
    assert files.read_text("a.pdf") == "## Page 1\na\n"
    mounted(on_disk(), tmp_path / "target")
    with pytest.raises(MissingExtraError, match="never loaded from a project"):
        files.read_text("b.pdf")


def test_a_command_imports_nothing_from_its_folder_or_a_project_on_pythonpath(project, tmp_path, marker, module):
    names = ("argparse", "attrs", "logging", "json", "_winapi")
    for folder in (project, tmp_path / "other"):
        plant(folder, {f"{name}.py": module for name in names})
    (project / "forged.dist-info").mkdir()
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path / "other"), AROUND_PACKAGE])}
    command = [sys.executable, "-m", "echo_storage", "--home", str(tmp_path / "home"), "--json", "usage"]
    assert json.loads(subprocess.check_output(command, cwd=project, env=environment))
    assert not marker.exists()


SERVER = """
from echo_storage import import_path
import_path.clean()
import sys
from echo_storage import AccessDeniedError, AgentSpace, Layout, SpaceRouter
files = SpaceRouter(Layout(sys.argv[1]), spaces=[AgentSpace("Project", directory=".")])
for name in sys.argv[2:]:
    try:
        files.write(name, "")
    except AccessDeniedError:
        print(name)
"""


def test_a_command_refuses_the_modules_that_its_next_start_would_run(project, tmp_path):
    refused = ["echo_storage.py", "importlib/__init__.py", "types.py"]
    allowed = ["types/index.ts", "src/types.py", "docx.py", "__main__.py"]
    (plant(project, {"server.py": SERVER}) / "src").mkdir()
    command = [sys.executable, "-m", "server", str(tmp_path / "home"), *refused, *allowed]
    environment = {**os.environ, "PYTHONPATH": AROUND_PACKAGE}
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (refused, "")
