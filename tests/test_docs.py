"""The documentation's examples run, its links lead somewhere, and its reference lists what is public."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from echo_storage import ConfigError
from echo_storage.layout import Places
from tests.support import require_bubblewrap
from tests.surface import members, public_names, public_objects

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
    try:
        exec(compile("\n".join(examples(page)), str(page), "exec"), {"__name__": "example"})
    except ConfigError as error:
        if "bubblewrap" in str(error):
            require_bubblewrap()
        raise


def test_the_links_lead_somewhere():
    assert [f"{page.name}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_what_counts_as_a_broken_link(tmp_path):
    lines = ["# The `a.b` call", "[1](#the-ab-call) [2](b.md) [3](a.md#no) `[4](c.md)`", "```", "# no [5](d.md)", "```"]
    (tmp_path / "a.md").write_text("\n".join(lines), encoding="utf-8")
    assert list(broken_links(tmp_path / "a.md")) == ["b.md", "a.md#no"]


def reference():
    """The text of each row, by the name in its first column."""
    return dict(re.findall(r"(?m)^\| `([\w.()]+)` \|(.*)$", read(ROOT / "docs/reference.md")))


def test_the_reference_lists_exactly_the_public_names():
    """The site shows the signature of what has parentheses."""
    expected = set()
    for name, value in public_objects().items():
        is_called = "Args:" in value.__doc__ and not name.startswith("testing.")
        expected.add(f"{name}()" if is_called else name)
    assert set(reference()) == expected


def test_the_reference_lists_exactly_the_public_members():
    rows = {name.removesuffix("()"): row for name, row in reference().items()}
    objects = public_objects()
    for name, wanted in public_names().items():
        listed = set(re.findall(r"`([\w()]+)`", rows[name]))
        methods = {f"{member}()" for member in wanted if callable(getattr(objects[name], member))}
        fields = {member for member in wanted if f"{member}()" not in methods}
        assert methods | fields <= listed, name
        # What only a constructor sets is not among the members, but the class's docstring describes it.
        assert {each for each in listed - methods - fields if f" {each}: " not in objects[name].__doc__} == set(), name


def test_the_layouts_page_lists_every_path():
    page = read(ROOT / "docs/layout.md")
    assert [name for name in members(Places) if f"`{name}`" not in page] == []
