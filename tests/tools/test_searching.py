import re
from types import SimpleNamespace

import pytest

from echo_storage.spaces import finding
from echo_storage.text import search
from tests.support import pages


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"pattern": r"nothing\|Bar"}, 'pattern="nothing|Bar"'),
        ({"pattern": r"\<B\(a\|e\)r\>"}, r'pattern="\bB(a|e)r\b"'),
        ({"pattern": "nothing|Bar", "literal": True}, "literal=false it"),
        ({"pattern": "f(x)"}, "literal=true it"),
        ({"pattern": "bar"}, "With ignore_case=true it"),
        ({"pattern": r"nothing\|bar"}, "and ignore_case=true"),
        ({"pattern": "金额:12"}, 'pattern="金额[:：][1１][2２]"'),
    ],
)
def test_no_match_says_what_would_match(model, disk, arguments, advice):
    disk.write("a", "first\nBar f(x) 金额：１２\n")
    text = model.does("grep", **arguments)
    assert text.startswith("No matches.")
    assert advice in text
    assert "/Workspace/a:2" in text


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("12 euros", "12\u00a0euros"),
        ("Don't book", "Don’t book"),
        ("Don’t book", "Don't book"),
        ("9-5 (UTC)", "9–5\u00a0(UTC)"),
        ("café", "cafe\u0301"),
        ("cafe\u0301", "café"),
    ],
)
def test_no_match_gives_a_pattern_that_finds_text_which_only_looks_the_same(model, disk, typed, stored):
    disk.write("a", f"first\n{stored}\n")
    text = model.does("grep", pattern=typed, literal=True)
    advised = re.fullmatch(r'No matches\. With pattern="(.*)" and literal=false .* at /Workspace/a:2\.', text)[1]
    assert model.does("grep", pattern=advised) == f"/Workspace/a:2:{stored}"


def test_a_glob_that_selects_nothing_names_what_nearly_matches(model, disk):
    disk.write("docs/old/R.PDF", "x")
    disk.write("docs/old/a.md", "x")
    for pattern in ("*.pdf", "/workspace/DOCS/**", "old/*.PDF", "docs/*.PDF", ".PDF", "old", "*.PDF, *.doc"):
        text = model.does("glob", pattern=pattern)
        assert text.startswith("No files match.")
        assert "/Workspace/docs/old/R.PDF" in text, pattern
    text = model.does("grep", pattern="x", glob="*.MD")
    assert "nothing was searched" in text
    assert "a.md" in text
    assert model.does("grep", pattern="absent") == "No matches."


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        (r"\b你好\b", [1, 3, 6]),
        (r"^说\b.*\b(再见|你好)\b \b吧$", [1]),
        (r"\b[一-龥]{4}\b", [2]),
        (r"\bcafé\b", [4]),
        (r"\bcaf\w\b", [4, 7]),
        (r"\bfoo\b", [6]),
    ],
)
def test_a_word_s_boundary_is_found_in_any_script(disk, pattern, lines):
    disk.write("a", "说 你好 吧\r\n说你好吧\n你好，\nun café.\ncafés\nfoo你好\ncafe\ncafes\n")
    assert [match.line for match in disk.grep(pattern).matches] == lines


def test_files_and_counts_are_listed_and_paged(model, disk):
    for name, text in {"a": "x\nx\n", "b": "y\n", "c": "x\n" * 300}.items():
        disk.write(name, text)
    assert model.does("grep", pattern="x", output_mode="count") == "/Workspace/a:2\n/Workspace/c:300"
    results = pages(model.tools, "grep", pattern="x", output_mode="files", limit=1)
    assert [each.text.splitlines()[0] for each in results] == ["/Workspace/a", "/Workspace/c"]


@pytest.mark.parametrize("mode", ["content", "files", "count"])
@pytest.mark.parametrize("limit", [1, None])
def test_a_search_that_runs_out_of_time_goes_on_where_it_stopped(model, disk, monkeypatch, mode, limit):
    hits = [17, 18, 19, 38]
    for number in range(40):
        disk.write(f"{number:02}", "hit\nhit\n" if number in hits else "miss")
    seconds = iter(range(10**6))
    clock = SimpleNamespace(monotonic=lambda: next(seconds))  # Each look at it takes a second.
    monkeypatch.setattr(finding, "time", clock)
    monkeypatch.setattr(search, "time", clock)
    arguments = {"pattern": "hit", "output_mode": mode, "limit": limit}
    texts = []
    while arguments and len(texts) < 30:
        result = model.call("grep", **arguments)
        texts.append(result.text)
        arguments = result.next
    assert re.search(r"after [1-9] files were searched", texts[0])
    assert not any("No matches" in text for text in texts)
    found = [int(name) for name in re.findall(r"/Workspace/(\d+)", "\n".join(texts))]
    assert found == (sorted(hits * 2) if mode == "content" else hits)


def test_a_hit_names_its_section(model, disk):
    disk.write("a.md", "# 第一章\nintro\n# 第二章\nhit\n")
    assert model.does("grep", pattern="hit") == '/Workspace/a.md:4:hit  [in "第二章"]'


def test_code_that_is_no_regular_expression_is_found_as_it_is(model, disk):
    disk.write("a.py", "def total(self):\n")
    found = model.does("grep", pattern="def total(")
    assert "a.py:1:def total(self):" in found
    assert "taken as plain text" in found
    assert "not a valid regular expression" in model.fails("grep", pattern="total(?=x)")
