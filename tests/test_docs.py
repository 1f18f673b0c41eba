"""The documentation's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import plant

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
        "华东",
        "/Code/a.py:1:# TODO: 写文档",
        ": exit status 0",
        "合计 2150",
        "# 年报\n华东领先",
        "to 'good'",
        "Undone: 'ruined'",
        "总结.md does not exist",
    ):
        assert expected in shown
    assert str(project) not in shown
