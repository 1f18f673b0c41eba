import json
import zipfile

import pytest

from tests.support import in_threads, mounted, plant

# The file, old_string, new_string, and the file afterwards.
NEARLY_RIGHT = {
    "dedented": (
        "class A:\n    def f():\n        return 1\n",
        "def f():\n    return 1",
        "def f():\n    if x:\n        return 2\n    return 1",
        "class A:\n    def f():\n        if x:\n            return 2\n        return 1\n",
    ),
    "spaces for tabs": (
        "f {\n\tif a {\n\t\tb\n\t}\n}\n",
        "    if a {\n        b\n    }",
        "    if a {\n        if c {\n            b\n        }\n    }",
        "f {\n\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n}\n",
    ),
    "tabs for spaces": ("a:\n  b: 1\n", "\tb: 1", "\tb:\n\t\tc: 1", "a:\n  b:\n    c: 1\n"),
    "too deep": ("if a:\n    b\n    c\n", "        b\n        c\n", "        c\n        d\n", "if a:\n    c\n    d\n"),
    "quoted from its first word": ("\tif a:\n\t\tb\n", "if a:\n        b", "if c:\n        d", "\tif c:\n\t\td\n"),
    "trailing spaces in the file": ("a  \r\nb \r\nc\r\n", "a\nb\nc", "a\nB\nc\nd", "a  \r\nB \r\nc\r\nd\r\n"),
    "trailing spaces in the edit": ("a\nb\nc\n", "a  \nb ", "a  \nB ", "a\nB\nc\n"),
    "whole lines removed": ("a\n    b  \n    c\n", "b\n", "", "a\n    c\n"),
    "curly quotes": ("He said “it’s fine”.\n", 'said "it\'s fine"', 'said "it\'s good"', "He said “it’s good”.\n"),
    "a long text that repeats": ("“a” " * 900, '"a" ' * 900, '"b" ' * 900, "“b” " * 900),
    "no-break spaces": ("a\u00a0b\u00a0c\n", "a b c", "a b d", "a\u00a0b\u00a0d\n"),
    "full width": ("\ufeff金额：１２００，已付\n", "金额:1200,已付", "金额:1200,未付", "\ufeff金额：１２００，未付\n"),
    "a full-width number changed": ("金额：１２００\n", "金额:1200", "金额:1500", "金额：１５００\n"),
    "full width in the edit": ("f(a, b)\n", "f（a, b）", "f（a, c）", "f(a, c)\n"),
    "a Chinese indent": (
        "　　第一段\n　　第二段\n",
        "第一段\n第二段",
        "第一段\n新段\n第二段",
        "　　第一段\n　　新段\n　　第二段\n",
    ),
    "line numbers": ("a\nb\n\nc\n", "2\tb\n3\t\n4\tc", "2\tB\nnew\n3\n4\tc", "a\nB\nnew\n\nc\n"),
    "padded and stale numbers": ("a\n  b\n", "     7→  b", "     7→  c\n     8→  d", "a\n  c\n  d\n"),
    "numbers before rows of numbers": ("x\n70\ty\n", "2\t70\ty", "2\t70\tz\n80\tw", "x\n70\tz\n80\tw\n"),
    "an exact match beside a near one": ('“a”\n"a"\n', '"a"', "b", "“a”\nb\n"),
}


@pytest.mark.parametrize("case", NEARLY_RIGHT)
def test_an_edit_that_nearly_fits_one_place_is_made_in_the_file_s_style(model, disk, case):
    before, old, new, after = NEARLY_RIGHT[case]
    disk.write("a", before.encode())
    model.does("edit_file", path="a", old_string=old, new_string=new)
    assert disk.read_bytes("a").decode() == after


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        ("“a”\n＂a＂\n", '"a"', "b", "lines 1, 2"),
        ("  a\n  b\n\ta\n\tb\n", "a\nb", "c", "lines 1, 3"),
        ("a\na\n", "1\ta", "1\tb", "lines 1, 2"),
        ("1\tx\n2\tfoo\n", "1\tfoo", "1\tbar", "is not in"),
        ("a\nx = 10\n", "7\tx = 1", "7\tx = 2", "is not in"),
        ("prefix\n", " fix", " y", "is not in"),
        ("if a:\n    b\n", "if a:\nb", "if a:\nb\nc", "is not in"),
    ],
)
def test_an_edit_whose_place_or_indentation_would_be_a_guess_is_refused(model, disk, text, old, new, message):
    disk.write("a", text)
    assert message in model.fails("edit_file", path="a", old_string=old, new_string=new, replace_all=True)
    assert disk.read_text("a") == text


def test_a_near_edit_keeps_the_file_s_encoding(model, disk):
    text = "合同金额：１２００元，请在月底之前支付。\r\n双方签字之后生效。\r\n"
    disk.write("a", text.encode("gb18030"))
    model.does("edit_file", path="a", old_string="1200元,请", new_string="1200元,务必")
    assert disk.read_bytes("a") == text.replace("请", "务必").encode("gb18030")


def test_the_result_has_the_count_and_the_changed_lines(model, disk):
    disk.write("a", "one\nx\nthree\nx\nfive\n")
    edits = [{"old_string": "one", "new_string": "0\n1"}, {"old_string": "five", "new_string": "5"}]
    text = model.does("edit_file", path="a", old_string="x", new_string="y", replace_all=True, more_edits=edits)
    assert text == "Edited /Workspace/a (16 B). 4 replacements.\n1\t0\n2\t1\n3\ty\n5\ty\n6\t5"


def test_the_result_of_a_large_edit_is_bounded(model, disk):
    disk.write("a", "x" * 9000 + "old" + "x" * 9000 + "\n" + "old\n" * 500)
    text = model.does("edit_file", path="a", old_string="old", new_string="new", replace_all=True)
    assert "501 replacements.\n1\t…" + "x" * 60 + "new" in text
    assert text.endswith("40\tnew\n[More lines changed.]")


def test_several_edits_are_made_all_or_none(model, disk):
    disk.write("a", "one two")
    edits = [{"old_string": "three", "new_string": "3"}]
    assert "Edit 2 of 2" in model.fails("edit_file", path="a", old_string="one", new_string="1", more_edits=edits)
    assert (disk.read_text("a"), disk.history("a")) == ("one two", [])


def test_edits_and_appends_of_several_chats_all_land(new_model, files):
    files.write("a", "a0 a1 a2 b0 b1 b2\n")

    def work(index):
        model = new_model(files)
        more = [{"old_string": f"b{index}", "new_string": "B"}]
        model.does("edit_file", path="a", old_string=f"a{index}", new_string="A", more_edits=more)
        model.does("write_file", path="a", content="+", append=True)

    in_threads(work, 3)
    assert files.read_text("a") == "A A A B B B\n+++"


@pytest.mark.parametrize("mode", [0o444, 0o555])
def test_a_read_only_file_in_a_mount_is_not_changed(new_model, quick, project, mode):
    model = new_model(mounted(quick, plant(project, {"a": "one"})))
    model.does("edit_file", path="a", old_string="one", new_string="two")
    (project / "a").chmod(mode)
    assert "read-only" in model.fails("edit_file", path="a", old_string="two", new_string="3")
    assert "read-only" in model.fails("write_file", path="a", content="3")
    assert "read-only" in model.fails("write_file", path="a", content="3", append=True)
    assert "read-only" in model.fails("revert_file", path="a")
    assert (project / "a").read_text() == "two"


def notebook(source):
    cells = [
        {"cell_type": "markdown", "metadata": {"source": "x = 1"}, "source": "# 标题"},
        {"cell_type": "code", "metadata": {}, "outputs": [{"text": ["x = 1\n"]}], "source": source},
    ]
    return {"cells": cells, "metadata": {"n": 1.50}, "nbformat": 4}


@pytest.mark.parametrize("layout_of_json", [{"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}])
@pytest.mark.parametrize(
    ("old", "new", "source"),
    [
        ("x = 1", 'x = "一\\n"\ny = 2', ['x = "一\\n"\n', "y = 2\n", 'print("a")']),
        ('1\nprint("a")', '2\nprint("b")\n', ["x = 2\n", 'print("b")\n']),
        ("9\tprint(“a”)", "9\tprint(“b”)", ["x = 1\n", 'print("b")']),
        ('print(\\"a\\")', 'print(\\"b\\")', ["x = 1\n", 'print("b")']),
    ],
)
def test_an_edit_of_a_notebook_changes_only_its_cell(model, disk, layout_of_json, old, new, source):
    def stored(lines):
        return json.dumps(notebook(lines), **layout_of_json).replace("1.5", "1.50").replace("\n", "\r\n").encode()

    disk.write("n.ipynb", stored(["x = 1\n", 'print("a")']))
    assert "1 replacement" in model.does("edit_file", path="n.ipynb", old_string=old, new_string=new)
    assert disk.read_bytes("n.ipynb") == stored(source)


def test_nothing_leaves_a_notebook_invalid(model, disk):
    text = json.dumps(notebook(["a\n", "a"]))
    disk.write("n.ipynb", text)
    assert "cells 2, 2" in model.fails("edit_file", path="n.ipynb", old_string="a", new_string='"')
    assert "valid" in model.fails("edit_file", path="n.ipynb", old_string='"nbformat": 4', new_string='"')
    assert "rendering" in model.fails("write_file", path="n.ipynb", content="# 标题\na\na")
    assert "rendering" in model.fails("write_file", path="n.ipynb", content="b", append=True)
    assert disk.read_text("n.ipynb") == text
    model.does("write_file", path="n.ipynb", content=notebook(["b"]))


def deliver(model, name, text):
    report_id = model.does("artifact_create", filename=name).split()[3].rstrip(".")
    model.does("artifact_append", artifact_id=report_id, sequence=0, content=text)
    return model.call("artifact_finalize", artifact_id=report_id).cards[0]


@pytest.mark.parametrize("name", ["artifact:{}", "{}", "报告.md", "/Workspace/报告.md"])
def test_a_finished_report_is_read_and_revised(new_model, model, name):
    first = deliver(model, "报告.md", "# 标题\n收入 100\n成本 50\n")
    path = name.format(first.path.removeprefix("artifact:"))
    assert "2\t收入 100" in model.does("read_file", path=path)
    assert "2\t收入 120" in model.does("edit_file", path=path, old_string="100", new_string="120")
    later = new_model(state=json.dumps(model.tools.state))
    (card,) = later.call("edit_file", path=path, old_string="50", new_string="60").cards
    assert (card.name, card.open().read().decode()) == ("报告.md", "# 标题\n收入 120\n成本 60\n")
    assert later.call("download_file", path=path).cards == (card,)
    assert "100" in first.open().read().decode()


def test_no_report_is_picked_by_a_guess_or_left_half_revised(model):
    one = deliver(model, "a.json", "[1]")
    two = deliver(model, "a.json", "[1]")
    assert f"{one.path}, {two.path}" in model.fails("edit_file", path="a.json", old_string="1", new_string="2")
    model.fails("edit_file", path=one.path, old_string="]", new_string="")
    assert "edit_file" in model.fails("write_file", path=one.path, content="")
    assert "is a report" in model.fails("copy_file", source="a", destination=one.path)
    assert len(model.does("artifact_status").splitlines()) == 2


@pytest.mark.parametrize("path", ["报告.docx", "报告.md"])
def test_a_revised_report_s_document_is_made_again(model, path):
    deliver(model, "报告.docx", "# 标题\n\n收入 100\n")
    source, document = model.call("edit_file", path=path, old_string="100", new_string="120").cards
    assert (source.name, document.name) == ("报告.md", "报告.docx")
    assert "收入 120" in zipfile.ZipFile(document.open()).read("word/document.xml").decode()


def test_an_edit_of_a_document_that_the_model_made_says_to_write_it_again(model):
    model.does("write_file", path="a.docx", content="one")
    assert "write all of its text again" in model.fails("edit_file", path="a.docx", old_string="one", new_string="1")


@pytest.mark.parametrize(
    ("text", "old"),
    [("金额：１２０００\n", "金额:1200"), ("max = 1\ny = 2\n", "x = 1\n  y = 2"), ("  a\n  b = 20\n", "a\nb = 2")],
)
def test_a_near_match_never_cuts_a_word_or_a_number(model, disk, text, old):
    disk.write("a.txt", text)
    assert "is not in" in model.fails("edit_file", path="a.txt", old_string=old, new_string="z")
    assert disk.read_text("a.txt") == text
