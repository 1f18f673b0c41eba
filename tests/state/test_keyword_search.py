from echo_storage import KnowledgeBase, MemoryStore
from tests.support import plant


def test_a_knowledge_base_without_an_embedder_ranks_both_scopes_by_keywords(on_disk):
    layout = on_disk()
    base = KnowledgeBase(layout)
    assert base.search("年假") == []
    base.add("手册.md", "# 年假\n每年二十天。\n# 报销\n凭发票报销。\n")
    plant(layout.local_docs_dir, {"travel.md": "Flights are reimbursed. 发票\n"})

    best, other = base.search("发票怎么报销？")
    assert (best.source, best.first_line, best.last_line, other.scope) == ("手册.md", 3, 4, "workspace")
    assert 1 > best.score > other.score > 0
    assert [each.source for each in base.search('reimbursing a "flight')] == ["travel.md"]
    base.remove("手册.md")
    assert base.search("年假") == []


def test_memories_without_an_embedder_are_ranked_by_keywords(on_disk):
    memory = MemoryStore(on_disk())
    assert memory.search("语言") == []
    memory.set("语言", "中文")
    memory.set("travel", {"prefers": "trains"})
    assert [each.value for each in memory.search("用什么语言？")] == ["中文"]
    assert [each.key for each in memory.search("Which train?")] == ["travel"]
    assert MemoryStore(on_disk(), user="u1").search("train") == []
    memory.delete("travel")
    assert memory.search("train") == []
