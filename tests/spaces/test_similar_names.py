import unicodedata

import pytest

from echo_storage import InvalidArgumentError, NotFoundError
from tests.support import mounted, plant


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("报告2026.txt", "报告 2026.txt"),
        ("第 3 季度/报告.txt", "第3季度/报告.txt"),
        ("Shot 9.41\u202fAM.txt", "Shot 9.41 AM.txt"),
        ("九月\u3000报表（终）.txt", "九月 报表(终).txt"),
        ("it’s.txt", "it's.txt"),
    ],
)
def test_f6_a_read_takes_the_single_near_match_and_a_change_never_guesses(files, tools, stored, asked):
    full = files.write(stored, "text").path
    assert files.read_text(asked) == "text"
    assert files.download(asked).path == files.ls(asked)[0].path == files.grep("t", asked).matches[0].path == full
    assert tools.call("read_file", {"path": asked}).text.startswith(full)
    for change in (lambda: files.edit(asked, "text", "x"), lambda: files.move(asked, "b"), lambda: files.delete(asked)):
        with pytest.raises(NotFoundError, match="Did you mean"):
            change()
    assert not files.exists(asked)
    files.write(asked, "other")
    assert (files.read_text(stored), files.read_text(asked)) == ("text", "other")


def test_f6_several_near_matches_are_listed(files):
    files.write("报告2026 年.txt", "")
    files.write("报告 2026年.txt", "")
    with pytest.raises(NotFoundError, match=r"mean /Workspace/报告 2026年.txt or /Workspace/报告2026 年.txt\?"):
        files.read_text("报告 2026 年.txt")


def test_f7_unicode_forms_are_one_file(files):
    files.write(unicodedata.normalize("NFD", "café.txt"), "a")
    files.edit("café.txt", "a", "b")
    assert (files.read_text("café.txt"), len(files.ls("/Workspace"))) == ("b", 1)


@pytest.mark.parametrize(
    ("asked", "hint"),
    [
        ("reprot.md", " Did you mean /Workspace/Report.md?"),
        ("report.txt", " Did you mean /Workspace/Report.md?"),
        ("销售 1.csv", " Did you mean /User/uploads/销售1.csv?"),
        ("b.md", ""),
    ],
)
def test_a_miss_suggests_close_names(files, asked, hint):
    files.write("Report.md", "")
    files.write("a.md", "")
    files.upload("销售1.csv", b"")
    with pytest.raises(NotFoundError) as error:
        files.read_text(asked)
    assert str(error.value) == f"/Workspace/{asked} does not exist.{hint}"


@pytest.mark.parametrize("asked", ["．echo-agent/config.yaml", ".echo-agen/config.yaml"])
def test_what_is_hidden_is_neither_taken_nor_suggested(on_disk, project, asked):
    plant(project, {".echo-agent/config.yaml": ""})
    with pytest.raises(NotFoundError, match=r"exist\.$"):
        mounted(on_disk(), project).read_text(asked)


@pytest.mark.parametrize(
    ("old", "shown"),
    [
        ("def total(rows):\n  return sum(row)", "2\tdef total(rows):\n3\t    return sum(rows)"),
        ("合同金额: 100 万", "4\t合同金额：100万"),
    ],
)
def test_a_failed_edit_shows_the_closest_lines(files, old, shown):
    files.write("a.py", "import os\r\ndef total(rows):\r\n    return sum(rows)\r\n合同金额：100万\r\n")
    with pytest.raises(InvalidArgumentError) as error:
        files.edit("a.py", old, "x")
    assert str(error.value).endswith("The closest lines are:\n" + shown)
