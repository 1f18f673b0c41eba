"""The documentation's examples run, its links lead somewhere, and its reference lists what is public."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.surface import public_names

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/guides/*.md")])


def read(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """A block that is marked `py`, and not `python`, needs a service or a model, and is not run."""
    return re.findall(r"(?ms)^```python\n(.*?)^```$", read(page))


def without_blocks(page):
    return re.sub(r"(?ms)^(```+).*?^\1$", "", read(page))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", without_blocks(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", without_blocks(page))
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose):
        target, _, anchor = unquote(link).partition("#")
        linked = page.parent / (target or page.name)
        if not linked.exists() or (anchor and anchor not in anchors(linked)):
            yield link


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page):
    exec(compile("\n".join(examples(page)), str(page), "exec"), {"__name__": "example"})


def test_the_links_lead_somewhere():
    assert [f"{page.name}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_what_counts_as_a_broken_link(tmp_path):
    lines = ["# The `a.b` call", "[1](#the-ab-call) [2](b.md) [3](a.md#no) `[4](c.md)`", "```", "# no [5](d.md)", "```"]
    (tmp_path / "a.md").write_text("\n".join(lines), encoding="utf-8")
    assert list(broken_links(tmp_path / "a.md")) == ["b.md", "a.md#no"]


def test_every_public_name_is_in_the_reference():
    sections = re.split(r"(?m)^(?=\| `)", read(ROOT / "docs/reference.md"))
    for name, members in public_names().items():
        short = name.rpartition(".")[2]
        rows = "".join(row for row in sections if re.search(rf"[`.]{short}\b", row.partition(" | ")[0]))
        assert rows, f"{name} is missing"
        assert [member for member in members if not re.search(rf"`{member}\b", rows)] == [], name
