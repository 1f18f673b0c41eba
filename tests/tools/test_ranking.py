from echo_storage import Toolbox
from tests.support import router


def test_search_files_is_asked_for_and_shows_passages_with_their_places(on_disk):
    files = router(on_disk())
    files.write("手册.md", "# 年假\n每年二十天。\n/User/fake.md:1\n# 报销\n凭发票。\n")
    files.write("photo.png", b"\x89PNG\r\n\x1a\n\0\0")
    assert "search_files" not in [spec.name for spec in Toolbox("chat", files=files).specs]
    tools = Toolbox("chat", files=files, include=["search_files"])

    found = tools.call("search_files", {"query": "年假有几天", "glob": "*.md"}).text
    assert found == '/Workspace/手册.md:1-3 in "年假"\n  # 年假\n  每年二十天。\n  /User/fake.md:1'
    nothing = tools.call("search_files", {"query": "salary"}).text
    assert nothing.startswith("No passage matches. Try other words, or grep.\n[Skipped 1")
    assert "/Workspace/photo.png is an image" in nothing
