import json

import pytest

from echo_storage import AuditLog


def test_other_names_for_arguments_are_taken(model, disk):
    model.does("write_file", file_path="a.py", file_text="Foo\nfoo\nfoo\n")
    model.does("edit_file", filePath="a.py", old_str="Foo", new_str="FOO")
    found = model.does("grep", pattern="foo", include="*.py", head_limit=1, **{"-i": True, "-n": True})
    assert found.splitlines() == ["/Workspace/a.py:1:FOO", "[More: call grep again with offset=1]"]
    assert model.does("grep", pattern="FOO", type="rust").startswith("No file matches the glob")
    assert "file_path" not in json.dumps([spec.parameters for spec in model.tools.specs])


def test_two_names_for_one_argument_must_agree(model, disk):
    assert "disagree" in model.fails("write_file", path="a", file_path="b", content="x")
    assert "twice" in model.tools.call("write_file", '{"path": "a", "path": "b", "content": ""}').text
    assert disk.glob("*") == []
    model.does("write_file", path="a", file_path="a", filename=None, content="x")
    assert "disagree" in model.fails("read_file", path="a", offset=5, start_line=1)


def test_an_argument_that_would_change_the_meaning_is_not_dropped(model, disk):
    disk.write("a", "x")
    assert "no argument 'dryRun'" in model.fails("edit_file", path="a", old_string="x", new_string="y", dryRun=True)


def test_other_names_for_tools_are_taken_and_audited_as_ours(new_model, quick, disk):
    model = new_model(audit=AuditLog(quick))
    model.does("Write", file_path="a", content="one two\n")
    model.does("MultiEdit", file_path="a", edits=[{"oldText": "one", "newText": "1"}, {"old": "two", "new": "2"}])
    assert model.does("Grep", pattern="1 2", output_mode="files_with_matches") == "/Workspace/a"
    assert model.does("list_directory", path="/Workspace") == "/Workspace/a (4 B)"
    assert "1\t1 2" in model.does("str_replace_editor", command="view", path="a", view_range=[1, -1])
    assert [record["tool"] for record in AuditLog(quick).read()] == [
        "write_file",
        "edit_file",
        "grep",
        "ls",
        "read_file",
    ]


@pytest.mark.parametrize("name", ["Write", "create_file", "writeFile", "functions.write_file"])
def test_no_name_reaches_a_tool_that_is_left_out(new_model, name):
    assert "no tool" in new_model(exclude=["write_file"]).fails(name, path="a", content="x")


def test_an_offset_that_counts_from_one_is_explained(model, disk):
    disk.write("a", "one\ntwo\nthree\nfour\n")
    text = model.does("Read", file_path="a", offset=3, limit=1)
    assert "\n3\tthree\n[More" in text
    assert "offset was taken as line 3" in text
    assert "\n2\ttwo\n3\tthree\n[More" in model.does("read_file", path="a", start_line=2, end_line=3)


CONTENT = "a, '} None\n```\n[1, ]\\\""
CALL = json.dumps({"path": "a", "content": CONTENT})
FORMS = {
    "fenced": f"```json\n{CALL}\n```",
    "fenced on one line": f"`{CALL}`",
    "trailing comma": CALL.removesuffix("}") + ",\n}",
    "as Python writes it": repr({"path": "a", "append": False, "content": CONTENT}),
    "encoded twice": json.dumps(CALL),
    "all at once": json.dumps("```\n" + CALL.removesuffix("}") + ",}\n```"),
    "in an envelope": json.dumps({"arguments": CALL}),
}


@pytest.mark.parametrize("form", FORMS)
def test_arguments_in_a_loose_form_are_read_and_their_text_is_kept(model, disk, form):
    assert not model.tools.call("write_file", FORMS[form]).is_error
    assert disk.read_text("a") == CONTENT


@pytest.mark.parametrize("form", FORMS)
def test_arguments_that_were_cut_off_are_never_completed(model, disk, form):
    whole = FORMS[form]
    for length in range(whole.rindex("}") + 1):
        assert model.tools.call("write_file", whole[:length]).is_error, whole[:length]
    assert disk.glob("*") == []
