import io

import pytest

from echo_storage import AgentSpace, ConfigError, InvalidArgumentError, NotFoundError, SpaceRouter
from tests.support import link_if_possible, mounted, plant, router

HANDBOOK = (
    "# 员工手册\n\n## 年假\n\n员工每年享有二十天带薪年假。  \n\n须提前申请。\n## Travel\nFlights are reimbursed.\n"
)


@pytest.fixture
def local(on_disk):
    return router(on_disk(storage={"fsync": False}))


def paths(hits):
    return [hit.path for hit in hits]


def test_a_question_finds_its_passage_with_section_and_lines(files):
    files.write("/User/手册.md", HANDBOOK)
    files.write("notes.txt", "今年的计划。员工食堂每年装修。")
    best, *others = files.search("员工每年有几天年假？")
    assert (best.path, best.section, best.first_line, best.last_line) == ("/User/手册.md", "年假", 3, 7)
    assert best.text == "## 年假\n\n员工每年享有二十天带薪年假。  \n\n须提前申请。"
    assert "/Workspace/notes.txt" in paths(others)
    assert all(0 < other.score < best.score < 1 for other in others)
    assert files.search("员工每年有几天年假？", limit=1) == [best]


def test_words_match_however_they_are_written(local):
    pairs = {
        "reimbursing policy": "Reimbursement policies",
        "cafe": "Le CAFÉ",
        "gpt4": "用ＧＰＴ４写",
        "猫": "我的猫很可爱",
        "狗": "一只小狗",
        "hyphenation": "hyphen\u00adation",
        "休暇": "有給休暇を申請する",
        "휴가": "휴가를 신청합니다",
        "Where is IT?": "Ask IT",
        "to be": "To be",
        "budget": "only the name",
    }
    names = {query: f"/Workspace/{'budget' if query == 'budget' else n}.txt" for n, query in enumerate(pairs)}
    for query, text in pairs.items():
        local.write(names[query], text)
    assert {query: paths(local.search(query)) for query in pairs} == {query: [names[query]] for query in pairs}


def test_a_question_finds_a_word_of_one_character_and_an_absent_name_finds_nothing(local):
    local.write("a.txt", "我的猫很可爱")
    local.write("b.txt", "什么是报销")
    assert paths(local.search("猫叫什么？")) == ["/Workspace/a.txt"]
    assert local.search("熊猫基地") == []


def test_what_the_rest_of_its_file_says_counts_for_a_passage(local):
    local.write("a.md", "# One\nAbout Paris.\n# Two\nThe population is large.")
    local.write("b.md", "# One\nAbout Cairo.\n# Two\nThe population is large.")
    assert paths(hit for hit in local.search("population of Cairo") if hit.section == "Two")[0] == "/Workspace/b.md"


def test_any_text_is_a_query(local):
    local.write("a.txt", "leave")
    for noise in ("", " ", '"', "*", "NEAR(", "AND OR NOT", "x:^-", "\0", "\ud800", "😀", "'; --", "я" * 40_000):
        assert local.search(noise) == []
        assert paths(local.search(f"{noise} leave")) == ["/Workspace/a.txt"]
    for arguments in ({"query": None}, {"query": "a", "limit": 0}):
        with pytest.raises(InvalidArgumentError):
            local.search(**arguments)
    with pytest.raises(NotFoundError):
        local.search("leave", "/User/nowhere")


def test_hits_agree_with_read_page_however_the_file_was_saved(local):
    import docx

    document = docx.Document()
    for title in ("年假", "报销"):
        document.add_heading(title)
        document.add_paragraph(f"{title}的规定。" * 90)
    stream = io.BytesIO()
    document.save(stream)
    text = "规定\n====\n\n" + "这是规定的一条。 " * 150 + "\n\n\n  另有规定\x0c和\u2028说明\n# 附则\n规定\n"
    saved = {
        "a.docx": stream.getvalue(),
        "gbk.md": text.encode("gb18030"),
        "windows.md": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "wide.txt": text.encode("utf-16"),
    }
    for name, data in saved.items():
        local.write(name, data)
    hits = local.search("规定", limit=100)
    assert set(paths(hits)) == {f"/Workspace/{name}" for name in saved}
    assert {hit.section for hit in hits if hit.path.endswith(".docx")} == {"年假", "报销"}
    for hit in hits:
        page = local.read_page(hit.path, offset=hit.first_line - 1, limit=hit.last_line - hit.first_line + 1)
        assert hit.text in page.text
        assert hit.text.count("\n") == hit.last_line - hit.first_line
        assert not hit.section or hit.text in local.read_page(hit.path, section=hit.section).text


def test_a_mount_is_searched_by_the_rules_of_grep(on_disk, project):
    tree = {"a.md": "leave", "docs/b.md": "leave", "docs/c.txt": "leave", "out/d.md": "leave", ".gitignore": "out/"}
    plant(project, tree)
    (project / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0leave")
    (project.parent / "outside.md").write_text("leave")
    link_if_possible(project / "link.md", project.parent / "outside.md")
    files = mounted(on_disk(), project)
    for path, glob in (("/", None), ("/", "*.md"), ("docs", None), ("/", "/Project/docs/*.txt"), ("out/d.md", None)):
        hits = files.search("leave", path, glob=glob)
        found = files.grep("leave", path, glob=glob)
        assert sorted(paths(hits)) == paths(found.matches) != []
        assert hits.skipped == found.skipped


def test_too_long_a_text_is_named_and_left_out(local, monkeypatch):
    monkeypatch.setattr("echo_storage.spaces.passages.cutting.MAX_TEXT_MB", 1)
    local.write("big.log", "leave\n" * 200_000)
    hits = local.search("leave")
    assert hits == [] and "over 1 MB" in hits.skipped["/Workspace/big.log"]


class Topics:
    """An embedder that knows which words mean the same."""

    def __init__(self, *topics):
        self.topics = topics
        self.seen = []

    def __call__(self, texts):
        self.seen += texts
        return [[sum(word in text for word in topic.split()) for topic in self.topics] for text in texts]


def test_meaning_and_keywords_are_fused_and_a_text_is_embedded_once(on_disk):
    def files(embed):
        return SpaceRouter(on_disk(), spaces=[AgentSpace()], embed=embed)

    embed = Topics("holiday vacation", "laptop computer", "embedder")
    for name, text in {"a": "vacation days", "b": "laptop X200", "c": "laptop T480", "d": "lunch"}.items():
        files(None).write(f"{name}.txt", text)
    assert files(None).search("holiday") == []
    assert paths(files(embed).search("holiday")) == ["/Workspace/a.txt"]
    assert paths(files(embed).search("computer T480")) == ["/Workspace/c.txt", "/Workspace/b.txt"]
    files(None).write("a.txt", "computer")
    assert files(embed).search("holiday") == []
    assert len(files(embed).search("lunch", "d.txt")) == 1
    assert sum("X200" in text for text in embed.seen) == sum("d\nlunch" in text for text in embed.seen) == 1

    assert paths(files(Topics("meal lunch", "none", "none")).search("meal")) == ["/Workspace/d.txt"]
    with pytest.raises(ConfigError, match="embed"):
        files(lambda texts: []).search("meal")
