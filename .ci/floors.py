"""Test with each dependency at the lowest version that pyproject.toml allows. uv must be on the PATH."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
DEVELOPMENT_EXTRAS = {"docs", "lint", "test"}
TEST_TOOLS = ["hypothesis", "jsonschema", "openpyxl", "pypdf", "pytest", "pytest-xdist", "xlwt"]
# No model is installed, and the conformance suite is enough for the bucket.
SELECTION = "not real_model and not onnxruntime and not test_pictures and (not bucket or test_conformance)"
# Slow tests that say nothing about a library.
OUR_OWN_CODE = ["test_merging", "test_matching", "test_needs", "test_same_results", "no_page_limit"]


class Environment(NamedTuple):
    requirements: list[str]  # Installed at their floors.
    others: list[str]  # What only these tests need, at the newest versions that fit.
    tests: list[str]  # Those that exercise the libraries.


def requirements_of(extras: set[str]) -> list[str]:
    """Without the extras that they include, which must be named too."""
    listed = [requirement for extra in sorted(extras) for requirement in EXTRAS[extra]]
    return [requirement for requirement in listed if not requirement.startswith(PROJECT["name"])]


ENVIRONMENTS = [
    Environment(
        requirements=PROJECT["dependencies"]
        + requirements_of(EXTRAS.keys() - DEVELOPMENT_EXTRAS - {"deepagents", "ocr"}),
        # The oldest langchain and openai-agents allow newer versions of the last three than they work with.
        others=["langchain", "pandas", "langgraph-checkpoint<4", "langgraph-prebuilt<1.0.2", "openai<2.7"],
        tests=[
            "tests/artifacts/test_store.py",  # ijson
            "tests/checkpoints/test_damage.py",  # zstandard
            "tests/integrations/test_anthropic.py",
            "tests/integrations/test_fsspec.py",
            "tests/integrations/test_mcp.py",
            "tests/integrations/test_toolboxes.py",
            "tests/layout/test_layout.py",  # platformdirs
            "tests/making",  # markdown-it-py, pillow, python-docx, xlsxwriter
            "tests/spaces/indexing",  # inotify-simple, numpy
            "tests/spaces/test_querying.py",  # duckdb
            "tests/state/test_credentials.py",  # cryptography
            "tests/state/test_search.py",  # numpy, usearch
            "tests/test_config.py",  # attrs, pyyaml
            "tests/test_display.py",  # tqdm
            "tests/text",  # bracex, chardet, google-re2 and the readers of documents
            "tests/volume/test_conformance.py",  # obstore
        ],
    ),
    # deepagents needs newer versions of langchain-core, anthropic and bracex than we do.
    # langchain-mcp-adapters needs mcp 1, so it is not in the `test` extra.
    Environment(
        requirements=requirements_of({"deepagents", "documents", "s3"}),
        others=["langchain-mcp-adapters"],
        tests=["tests/integrations/test_deepagents.py", "tests/integrations/test_mcp.py"],
    ),
]


def at_floor(requirement: str) -> str:
    """An exact pin, so that a floor which cannot be installed fails instead of giving way to a newer version."""
    found = re.fullmatch(r"([^<>=;]+)>=([^,;]+)[^;]*(;.*)?", requirement)
    if found is None:
        sys.exit(f"pyproject.toml gives no floor for {requirement}.")
    name, floor, marker = found.groups(default="")
    return f"{name}=={floor}{marker}"


def check(environment: Environment, folder: str) -> None:
    packages = [*map(at_floor, environment.requirements), *environment.others, *TEST_TOOLS]
    oldest_python = PROJECT["requires-python"].removeprefix(">=")
    python = os.path.join(folder, "bin", "python")
    run("uv", "venv", "-q", "--python", oldest_python, folder)
    run("uv", "pip", "install", "-q", "--python", python, "-e", ".", *packages)
    selection = " and ".join([SELECTION, *(f"not {name}" for name in OUR_OWN_CODE)])
    run(python, "-m", "pytest", "-q", "-n", "auto", "--dist", "loadfile", "-k", selection, *environment.tests)


def run(*command: str) -> None:
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)


if __name__ == "__main__":
    # uv compiles nothing, so without this every process that a test starts would compile its imports again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for each in ENVIRONMENTS:
        with tempfile.TemporaryDirectory() as scratch:
            check(each, scratch)
