import pytest

from echo_storage import ConflictError
from echo_storage.tools import insides
from tests.support import HAS_MODES, mounted, plant


def test_a_file_s_versions_are_listed_compared_and_brought_back(new_model, files):
    model = new_model(files)
    for text in ("one\n", "two\n", "three\n"):
        files.write("a", text)
    last, first = files.history("a")
    diff = model.does("diff_file", path="a")
    assert diff.index(last.id) < diff.index(first.id)
    assert diff.endswith("-two\n+three")
    assert model.does("diff_file", path="a", version=first.id).endswith("-one\n+three")
    assert first.id in model.fails("revert_file", path="a", version="1")
    assert model.call("revert_file", path="a", version=first.id).cards[0].open().read() == b"one\n"
    model.does("delete_file", path="a")
    assert model.does("diff_file", path="a").endswith("-one")
    model.does("revert_file", path="a")
    assert files.read_text("a") == "one\n"


def test_a_long_diff_is_kept_whole(new_model, disk):
    disk.write("a", "old\n" * 300)
    disk.write("a", "new\n" * 300)
    assert "call read_spill" in new_model(max_result_bytes=1000).does("diff_file", path="a")


def test_a_file_without_versions_is_told_from_a_wrong_name(model, disk):
    disk.write("notes.md", "")
    assert "no earlier version" in model.does("diff_file", path="notes.md")
    assert "Did you mean /Workspace/notes.md" in model.fails("revert_file", path="note.md")


def test_a_deleted_folder_comes_back_as_it_was(new_model, files):
    model = new_model(files)
    for path in ("d/a", "d/a", "d/sub/报告", "d/z"):
        files.write(path, f"{path} {len(files.history(path)) + files.exists(path)}")
    files.delete("d/z")
    assert "delete_folder" in model.fails("delete_file", path="d")
    assert "with 2 files" in model.does("delete_folder", path="d")
    assert not files.exists("d")
    text = model.does("revert_file", path="d")
    assert text == "Brought back 2 files in /Workspace/d/: a, sub/报告. Not brought back, since they went earlier: z."
    assert [files.read_text(path) for path in files.glob("*")] == ["d/a 1", "d/sub/报告 0"]


def test_a_folder_s_revert_overwrites_nothing(new_model, quick, project):
    files = mounted(quick, plant(project, {"d/a": "old", "d/run": "old"}))
    (project / "d/run").chmod(0o755)
    files.delete("d", recursive=True)
    files.write("d/a", "theirs")
    with pytest.raises(ConflictError):
        insides.bring_back(files, files.history("d"))
    new_model(files).does("revert_file", path="d")
    assert (project / "d/a").read_text() == "theirs"
    if HAS_MODES:
        assert (project / "d/run").stat().st_mode & 0o777 == 0o755


def test_a_copy_never_replaces_and_a_folder_s_delete_takes_only_a_folder(model, disk):
    disk.write("d/a", "x")
    assert model.call("copy_file", source="d/a", destination="/User/a").cards[0].path == "/User/a"
    model.fails("copy_file", source="d/a", destination="/User/a")
    model.does("copy_file", source="d", destination="e")
    assert "not a folder" in model.fails("delete_folder", path="d/a")
    assert "is a space" in model.fails("delete_folder", path=".")
    assert disk.glob("*") == ["/User/a", "/Workspace/d/a", "/Workspace/e/a"]
