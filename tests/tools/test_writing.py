import json

import pytest

from tests.support import pages


def test_copied_line_numbers_are_written_with_a_warning(model, disk):
    numbered = "11\tone\n12\t\n13\tthree\n"
    assert "line number" in model.does("write_file", path="a.py", content=numbered)
    assert disk.read_text("a.py") == numbered
    assert "line number" not in model.does("write_file", path="a.TSV", content=numbered)
    assert "line number" not in model.does("write_file", path="b.py", content="1\tone\n5\tfive\n")


def test_overwriting_what_was_not_read_says_how_much_and_how_to_get_it_back(model, new_model, disk):
    disk.write("a", "x\n" * 9000)
    model.does("read_file", path="a", limit=3)
    text = model.does("write_file", path="a", content="x\n" * 3)
    assert "replaced 9,000 lines" in text
    assert "had read 3. If that was a mistake, call revert_file" in text
    model.does("revert_file", path="a")
    text = new_model(include=()).does("write_file", path="a", content="")
    assert "9,000 lines" in text
    assert "had not read" in text
    assert "history" in text
    assert "revert_file" not in text


def test_require_read_wants_every_page_also_across_requests(new_model, disk):
    disk.write("a", "x\n" * 30 + "y" * 900 + "\nz")
    model = new_model(require_read=True, max_result_bytes=400)
    assert "had not read" in model.fails("write_file", path="a", content="")
    first = model.call("read_file", path="a")
    model.does("read_file", path="a", tail=1)
    model = new_model(require_read=True, max_result_bytes=400, state=json.dumps(model.tools.state))
    assert "Read all of it" in model.fails("write_file", path="a", content="")
    pages(model.tools, "read_file", **first.next)
    model.does("edit_file", path="a", old_string="z", new_string="Z")
    assert model.does("write_file", path="a", content="") == "Replaced /Workspace/a (0 B)."


def test_an_edit_or_an_append_is_no_read(new_model, disk):
    disk.write("a", "one\ntwo\n")
    model = new_model(require_read=True)
    model.does("read_file", path="a", limit=1)
    model.does("edit_file", path="a", old_string="two", new_string="2")
    model.does("write_file", path="a", content="3\n", append=True)
    model.fails("write_file", path="a", content="")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_an_append_takes_the_file_s_encoding_and_line_ends(model, disk, encoding):
    text = "今天的会议记录如下，请大家查阅。\r\n"
    disk.write("a", text.encode(encoding))
    assert model.does("write_file", path="a", content="第二行\n", append=True).startswith("Appended")
    assert disk.read_bytes("a") == (text + "第二行\r\n").encode(encoding)


def test_an_append_makes_a_file_and_spares_one_that_is_not_text(model, disk):
    model.does("write_file", path="log", content="a", append=True)
    assert model.tools.created == ["/Workspace/log"]
    disk.write("a.png", b"\x89PNG\r\n\x1a\n\0\0")
    assert "not a text file" in model.fails("write_file", path="a.png", content="a", append=True)
