import pytest

from tests.support import nameable


@pytest.mark.parametrize(
    "path",
    [
        "sandbox:/User/笔记.md",
        "sandbox:User/笔记.md",
        "file:///User/笔记.md",
        "FILE://localhost/User/%E7%AC%94%E8%AE%B0.md",
        "./User/笔记.md",
        '"/User/笔记.md"',
        "`/User/笔记.md`",
        "@/User/笔记.md",
        "[笔记](sandbox:/User/笔记.md)",
        "\u200b/User/笔记.md\n",
        "／User／笔记.md",
    ],
)
def test_a_private_path_in_any_dress_stays_private(model, disk, path):
    model.does("write_file", path=path, content="x")
    assert disk.glob("*") == ["/User/笔记.md"]


@pytest.mark.parametrize(
    "path",
    [
        "~/n.md",
        "～/n.md",
        "./~/n.md",
        "~alice/n.md",
        "/Workspace/~/n.md",
        "$HOME/n.md",
        "%USERPROFILE%\\n.md",
        "C:\\Users\\x\\n.md",
        "c:n.md",
        "/C:/n.md",
        "\\\\server\\share\\n.md",
        "/home/x/n.md",
        "/Users/n.md",
        "User:n.md",
        "sandbox:/mnt/data/n.md",
        "s3://bucket/User/n.md",
    ],
)
def test_a_path_of_a_computer_is_refused_with_the_spaces_to_use(model, disk, path):
    disk.write("/User/a", "x")
    assert "/Workspace/, /User/" in model.fails("write_file", path=path, content="x")
    assert "/Workspace/, /User/" in model.fails("move_file", source="/User/a", destination=path)
    assert disk.ls("/Workspace") == []


@pytest.mark.parametrize("name", ["~$a.txt", "10:30.md", "Q: why.md", "100%.md", "a%20b.md", '"a"', "home/a", "@a/b"])
def test_an_odd_name_is_still_a_name(model, name):
    if not nameable([name]):
        assert f"does not accept the name /Workspace/{name}." in model.fails("write_file", path=name, content="")
    else:
        assert model.does("write_file", path=name, content="") == f"Created /Workspace/{name} (0 B)."


def test_a_folder_that_already_has_such_a_name_can_be_used(model, disk):
    disk.write("~/n.md", "x")
    model.does("move_file", source="~/n.md", destination="n.md")


def test_escapes_are_decoded_for_a_read_and_never_guessed_for_a_change(model, disk):
    disk.write("/User/报告.md", "x")
    escaped = "/User/%E6%8A%A5%E5%91%8A.md"
    assert model.does("read_file", path=escaped).startswith("/User/报告.md, lines 1-1")
    assert "/User/报告.md" in model.fails("write_file", path=escaped, content="y")
    assert "/User/报告.md" in model.fails("delete_file", path=escaped)
    assert "/User/n.md" in model.fails("write_file", path="%2FUser%2Fn.md", content="y")
    assert disk.glob("*") == ["/User/报告.md"]


def test_a_path_through_a_parent_is_answered_with_the_place(model):
    assert "/Workspace/a.py" in model.fails("read_file", path="src/../a.py")
    assert "/User/a" in model.fails("write_file", path="..\\User\\a", content="")
    assert "passwd" not in model.fails("read_file", path="../../etc/passwd")


def test_a_dot_is_the_agent_s_space(model, disk):
    disk.write("/User/b.md", "")
    model.does("write_file", path="./a.md", content="")
    assert model.does("ls", path=".") == model.does("ls", path="./") == "/Workspace/a.md (0 B)"
    assert model.does("glob", pattern="*", path=".") == "/Workspace/a.md"


def test_a_relative_path_with_two_meanings_names_both(model, disk):
    disk.write("/Workspace/User/model.py", "")
    assert "/User/a.py or /Workspace/User/a.py" in model.fails("write_file", path="./User/a.py", content="")


@pytest.mark.parametrize("suffix", [":3", ":3:7", "#L3", ":3:three", ":3-4", "#L3-L4"])
def test_a_line_after_a_name_is_where_reading_starts(model, disk, suffix):
    disk.write("a.py", "one\ntwo\nthree\nfour\n")
    assert model.does("read_file", path="a.py" + suffix).endswith("lines 3-4 of 4\n3\tthree\n4\tfour")
    assert "/Workspace/a.py" in model.fails("write_file", path="a.py" + suffix, content="")
    if nameable([suffix]):
        disk.write("a.py" + suffix, "its own")
        assert model.does("read_file", path="a.py" + suffix).endswith("1\tits own")


def test_stray_marks_never_put_a_private_file_in_the_shared_space(model, disk):
    for path in ('"/User/a.md', "**/User/a.md**", "(/User/a.md)", "path=/User/a.md"):
        assert "before its space" in model.fails("write_file", path=path, content="x")
    assert "/User/b.md" in model.does("write_file", path="/User／b.md", content="x")
    assert not disk.glob("*", "/Workspace")
    assert "/Workspace/(auth)/user/a.md" in model.does("write_file", path="(auth)/user/a.md", content="x")
    assert "/Workspace/甲／乙.md" in model.does("write_file", path="甲／乙.md", content="x")
