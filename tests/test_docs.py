"""The documentation's examples run, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

import echo_storage as es
from tests.support import plant
from tests.surface import public_names

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])


def examples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```$", page.read_text())


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page):
    exec(compile("\n".join(examples(page)), str(page), "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        assert not anchor or anchor in re.findall(r"(?m)^#+-(.*)$", linked.read_text().lower().replace(" ", "-"))


def test_the_quickstart(project):
    plant(project, {"a.py": "# TODO: 写文档\n"})
    shown = subprocess.check_output([sys.executable, ROOT / "docs/examples/quickstart.py", project], text=True)
    for expected in (
        "华东\t1200",
        "Created /User/汇总.xlsx",
        "Card: 报告.docx",
        "/Code/a.py:1:# TODO: 写文档",
        ": exit status 0",
        "2,150 元",
        "to 'good'",
        "Undone: 'ruined'",
        "报告.docx does not exist",
    ):
        assert expected in shown
    assert str(project) not in shown
    assert "plain text" not in shown


def test_the_web_host_with_two_users():
    from fastapi.testclient import TestClient

    app = runpy.run_path(ROOT / "docs/examples/web_host.py")["app"]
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

    notebook = nbclient.execute(nbformat.read(ROOT / "docs/tutorial.ipynb", 4), cwd=ROOT / "docs")
    shown = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("text/html" in output.get("data", ()) for output in shown) == 8


def test_every_public_name_is_in_the_reference():
    sections = re.split(r"(?m)^(?=\| `)", (ROOT / "docs/reference.md").read_text())
    for name, members in public_names().items():
        short = name.rpartition(".")[2]
        rows = "".join(row for row in sections if re.search(rf"[`.]{short}\b", row.partition(" | ")[0]))
        assert rows, f"{name} is missing"
        assert [member for member in members if not re.search(rf"`{member}\b", rows)] == [], name
