"""The quickstart, the web host and the notebook work, and so do the parts of the guides that need more to run."""

import json
import os
import re
import runpy
import subprocess
import sys
import sysconfig
import uuid
import venv
from pathlib import Path
from urllib.parse import unquote

import pytest

import echo_storage as es
from tests import bucket
from tests.support import plant

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"


def quickstart(*arguments, python=sys.executable, **variables):
    """Its output, when it is run from the clone's root as the README says."""
    command = [python, "docs/examples/quickstart.py", *arguments]
    run = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, encoding="utf-8")
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


def test_the_quickstart_is_short_and_needs_no_other_program():
    shown = quickstart(PATH="")
    for expected in (
        "华东\t1200",
        "Left out as totals: row 7",
        "Created /User/报告.docx",
        "/User/报告.docx does not exist",
        ".md, line ",
        "Removed: /User/报告.docx",
        "Kept: /User/uploads/销售.xlsx",
    ):
        assert expected in shown
    assert len(shown.splitlines()) <= 25
    for unwanted in ("Skipped", "plain text", str(ROOT)):
        assert unwanted not in shown


def test_the_quickstart_searches_a_given_folder_and_prints_chinese_to_a_cp1252_stream(project):
    """That is the encoding of redirected output on a Western Windows."""
    plant(project, {"手册.md": "# 年假\n每年二十天。\n", "other.md": "# Travel\n"})
    assert "/Docs/手册.md, line 1" in quickstart(project, "年假有几天", PYTHONIOENCODING="cp1252")


@pytest.mark.skipif(sys.platform == "win32", reason="it builds an environment of symbolic links")
def test_the_quickstart_says_which_extras_are_missing(tmp_path):
    venv.create(tmp_path, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.name not in ("duckdb", "python_calamine", "docx", "xlsxwriter", "lxml", "numpy"):
            (packages / entry.name).symlink_to(entry)
    shown = quickstart(python=tmp_path / "bin/python", PYTHONPATH=str(ROOT))
    assert "pip install '.[documents,tables]'" in shown
    assert "Removed: /User/报告.md" in shown


def test_the_web_host_with_two_users():
    from fastapi.testclient import TestClient

    app = runpy.run_path(DOCS / "examples/web_host.py")["app"]
    first, second = (TestClient(app, headers={"X-User": user}) for user in ("u1", "u2"))
    [upload] = es.parse_attachments(first.post("/uploads", files={"file": ("销售 数据.csv", b"a,b")}).json()["message"])
    [card] = first.post("/chats/1/turns/1/tools/download_file", json={"path": upload.path}).json()["cards"]
    first.post("/chats/1/turns/1/tools/write_file", json={"path": upload.path, "content": "changed since"})
    response = first.get(f"/chats/1/cards/{card['ref']}")
    assert response.content == b"a,b"
    assert unquote(response.headers["Content-Disposition"]).endswith("UTF-8''销售 数据.csv")
    assert second.get(f"/chats/1/cards/{card['ref']}").status_code == 404
    assert second.post("/chats/1/turns/1/tools/read_file", json={"path": upload.path}).json()["is_error"]
    assert second.get("/chats/1/turns/1/diff").json() == []
    [change] = first.get("/chats/1/turns/1/diff").json()
    assert (change["path"], change["status"]) == (upload.path, "modified") and "+changed since" in change["patch"]
    first.post("/chats/1/turns/2/tools/write_file", json={"path": upload.path, "content": "and again"})
    refused = first.post("/chats/1/turns/1/undo")
    assert (refused.status_code, refused.json()["paths"]) == (409, [upload.path])
    for turn in (2, 1):
        assert first.post(f"/chats/1/turns/{turn}/undo").json()["written"] == [upload.path]
    assert "a,b" in first.post("/chats/1/turns/3/tools/read_file", json={"path": upload.path}).json()["text"]


def test_the_tutorial_runs_and_shows_tables():
    import nbclient
    import nbformat

    notebook = nbclient.execute(nbformat.read(DOCS / "tutorial.ipynb", 4), cwd=DOCS)
    shown = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    tables = [output["data"]["text/html"] for output in shown if "text/html" in output.get("data", ())]
    assert len(tables) == 12
    assert any(re.search(r'background:#\w+">\+华东的目标是 1200', table) for table in tables)
    assert "1500 元。\r\n华北新开了一家门店。\r\n十一月复盘" in "".join(output.get("text", "") for output in shown)


def code_of(guide):
    """All of its Python, with the blocks marked `py`, which tests/test_docs.py does not run."""
    text = (DOCS / "guides" / guide).read_text(encoding="utf-8")
    return "\n\n".join(re.findall(r"(?ms)^```(?:python|py)\n(.*?)^```$", text))


def test_the_service_guide_moves_to_a_bucket(s3, monkeypatch):
    storage = bucket.storage(s3.port, uuid.uuid4().hex)
    monkeypatch.setenv("S3_URL", storage["url"])
    monkeypatch.setenv("S3_ENDPOINT", storage["options"]["endpoint"])
    monkeypatch.setenv("S3_KEY_ID", bucket.KEYS["access_key_id"])
    monkeypatch.setenv("S3_SECRET", bucket.KEYS["secret_access_key"])
    exec(code_of("multi-user-service.md"), {})
    elsewhere = es.Layout("third-home", None, overrides={"storage": storage})
    files = es.SpaceRouter(elsewhere, user="u1", spaces=[es.PersonalSpace()])
    assert files.read_text("/User/notes.md") == "Renew the lease"


def test_the_upload_guides_loop_works_with_openais_client():
    import httpx
    import openai

    guide = {}
    exec(code_of("analyse-an-upload.md"), guide)
    replies = iter([guide["tool_call"]("read_file", path=guide["upload"].path), guide["script"][-1]])
    requests = []

    def answer(request):
        requests.append(json.loads(request.content))
        return httpx.Response(200, json={"choices": [{"message": next(replies)}]})

    http_client = httpx.Client(transport=httpx.MockTransport(answer))
    with openai.OpenAI(api_key="unused", base_url="http://model.invalid", http_client=http_client) as client:
        model = guide["openai_model"](client, "any")
        tools = es.Toolbox("chat-2", files=guide["files"], include="all")
        assert guide["run_turn"](model, tools, guide["messages"][:2]) == guide["script"][-1]["content"]
    assert "query_table" in [tool["function"]["name"] for tool in requests[0]["tools"]]
    *_, asked, answered = requests[1]["messages"]
    assert answered["tool_call_id"] == asked["tool_calls"][0]["id"]
    assert "九月销售明细" in answered["content"]


def test_the_testing_guide_passes_under_pytest_and_catches_what_it_says(project):
    code = code_of("testing-your-agent.md")
    plant(project, {"test_agent.py": code, "test_shared.py": code.replace("per_user=True", "")})
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "echo_storage.testing", "--basetemp=temp"]
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # The frameworks' plugins take seconds to load.
    shown = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True).stdout
    assert "1 failed, 15 passed" in shown
    assert "FAILED test_shared.py::test_one_user_cannot_read_what_another_wrote[/Workspace/secret.md]" in shown
