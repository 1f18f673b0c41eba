import base64

import pytest
from deepagents import create_deep_agent

from echo_storage import BackendError, SpaceRouter, Sweeper
from echo_storage.integrations.deepagents import SpaceBackend, private_space
from tests import documents
from tests.integrations.test_toolboxes import scripted, tool_messages
from tests.support import days_on, router

HISTORY = "/conversation_history/chat.md"


@pytest.fixture
def backend(files, cards):
    return SpaceBackend(files, on_card=cards.append)


@pytest.mark.parametrize("how", ["sync", "async"])
def test_a_real_loop(backend, files, layout, cards, how):
    def long_output() -> str:
        """Prints a lot."""
        return "秘密 line\n" * 20_000

    files.upload("销售.xlsx", documents.xlsx([["华东", 12]]))
    calls = [
        ("write_file", {"file_path": "/OrgDocs/a.md", "content": "x"}),
        ("read_file", {"file_path": "/User/uploads/销售.xlsx"}),
        ("write_file", {"file_path": "/报告.md", "content": "print(1)"}),
        ("edit_file", {"file_path": "/报告.md", "old_string": "1", "new_string": "2"}),
        ("grep", {"pattern": "print("}),
        ("long_output", {}),
        ("read_file", {"file_path": "/large_tool_results/c5", "limit": 1}),
    ]
    answers = tool_messages(create_deep_agent(scripted(calls), [long_output], backend=backend), how)
    assert [each.status for each in answers] == ["error", *["success"] * 6]
    assert (
        "华东\t12" in answers[1].content and "/Workspace/报告.md" in answers[4].content and "秘密" in answers[6].content
    )
    assert [card.open().read() for card in cards] == [b"print(1)", b"print(2)"]
    other = SpaceBackend(router(layout, "u2"))
    assert other.read("/large_tool_results/c5").error == "/large_tool_results/c5 does not exist."
    assert other.grep("秘密").matches == router(layout, "u2").grep("秘密").matches == []


def test_reading_by_lines(backend, files):
    files.write("a.txt", "a\r\nb\r\nc")
    files.write("a.png", data := documents.picture("PNG"))
    page = backend.read("/a.txt", 1, 1)
    assert (page.file_data["content"], page.start_line, page.next_offset, page.total_lines) == ("b\n", 2, 2, 3)
    assert backend.read("/a.txt", -1).next_offset is None and backend.read("/a.txt", 0, 0).no_lines_requested
    assert "only 3 lines" in backend.read("/a.txt", 3).error
    assert base64.b64decode(backend.read("/a.png").file_data["content"]) == data


def test_listing_searching_and_deleting(backend, files):
    assert [
        each.error for each in backend.upload_files([("/d/a.py", b"x x\nx"), ("/d/e/b.py", b""), ("/OrgDocs/a", b"")])
    ] == [None, None, "permission_denied"]
    assert [each["path"] for each in backend.ls("/Workspace/d").entries] == ["/Workspace/d/a.py", "/Workspace/d/e/"]
    assert [each["path"] for each in backend.glob("/*.py", "/d").matches] == ["/Workspace/d/a.py"]
    assert (len(backend.glob("*.py").matches), backend.grep("x", max_count=1).truncated) == (2, True)
    assert backend.edit("/d/a.py", "x", "y", replace_all=True).occurrences == 3
    assert [each.error for each in backend.download_files(["/d", "/no", "/../x"])] == [
        "is_directory",
        "file_not_found",
        "invalid_path",
    ]
    files.write("scan.pdf", documents.picture("PDF"))
    assert "scanned" in backend.grep("z").error
    assert not backend.delete("/d").error and backend.delete("/d").error


@pytest.mark.parametrize("path", ["/Workspace/d/报告1.txt", "/d/报告1.txt", "/d/报告 1.txt", HISTORY])
def test_a_file_is_not_listed_as_a_folder(backend, path):
    backend.upload_files([("/d/报告1.txt", b"x"), (HISTORY, b"x")])
    listed = backend.ls(path)
    assert listed.error and not listed.entries
    assert [each["path"] for each in backend.ls("/d").entries] == ["/Workspace/d/报告1.txt"]


def test_a_history_that_could_not_be_fetched_is_not_overwritten(backend, monkeypatch):
    def failing(self, path):
        raise BackendError("The disk failed.")

    backend.write(HISTORY, "first\n")
    with monkeypatch.context() as patch:
        patch.setattr(SpaceRouter, "read_bytes", failing)
        assert backend.download_files([HISTORY])[0].error
    assert backend.write(HISTORY, "second\n").path == HISTORY
    assert backend.download_files([HISTORY])[0].content == b"first\nsecond\n"


def test_what_is_private_can_be_expired(backend, layout):
    backend.write(HISTORY, "x")
    Sweeper(layout, spaces={"analyst": [private_space(retention_days=7)]}).run_once(days_on(8))
    assert backend.read(HISTORY).error


@pytest.mark.parametrize("path", [HISTORY, "/root/large_tool_results/c0"])
def test_any_output_is_kept_and_private(backend, files, path):
    assert not backend.write(path, "a\0\ud83d").error and not backend.edit(path, "a", "b\ud83d").error
    assert (backend.read(path).file_data["content"], files.glob("*")) == ("b\ufffd\0\ufffd", [])


def test_exact_paths_leave_a_file_one_spelling(files):
    backend, full = SpaceBackend(files, exact_paths=True), files.write("机密1.txt", "x").path
    for other in ("/机密1.txt", "/workspace/机密1.txt", "/Workspace/机密 1.txt"):
        assert backend.read(other).error == f"Give the exact, full path: {full}"
    assert not (backend.read(full).error or backend.write("/Workspace/new", "").error or backend.ls("/").error)


def test_a_huge_picture_is_not_sent_to_the_model(backend, files):
    path = files.write("a.png", documents.picture("PNG") + bytes(21 * 2**20)).path
    assert "over 20 MB" in backend.read(path).error
