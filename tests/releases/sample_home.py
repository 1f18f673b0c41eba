"""The home that is kept with each release."""

from datetime import UTC, datetime

import echo_storage as es
from tests import documents
from tests.state.test_search import letters
from tests.support import plant

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def fill(root):
    """A small home and workspace with every format in it. Returns the refs that a host would have kept."""
    layout = es.Layout(root / "home", root / "project").ensure()
    plant(
        layout.workspace,
        {"计划.md": "第一版", "d/large": bytes(2**20 + 1), ".echo-agent/knowledge/local_docs/b.md": "bbb"},
    )
    (layout.workspace / "link").symlink_to("计划.md")
    spaces = [es.AgentSpace(quota_mb=1), es.PersonalSpace(), es.OrgSpace("OrgDocs", writable=True)]
    files = es.SpaceRouter(layout, "analyst", "u1", spaces=spaces)
    tools = es.Toolbox(
        "chat", files=files, spill=es.SpillStore(layout), artifacts=es.ArtifactStore(layout), audit=es.AuditLog(layout)
    )
    refs = {"card": tools.call("write_file", {"path": "报告.md", "content": "old"}).cards[0].ref}
    files.write("报告.md", "new")
    files.write("/OrgDocs/a", "org")
    files.read_text(files.upload("a.pdf", documents.pdf("page")).path)
    refs["spill"] = es.SpillStore(layout).save(tools.session, "exec", "output").ref
    for name in ("draft.md", "final.md"):
        draft = es.ArtifactStore(layout).append(
            tools.session, es.ArtifactStore(layout).create(tools.session, name).id, name
        )
    refs |= {"report": tools.call("artifact_finalize", {"artifact_id": draft.id}).cards[0].ref, "state": tools.state}
    es.CredentialStore(layout).set("service", "not a real secret")
    for scope in ("global", "workspace"):
        es.MemoryStore(layout, scope).set("语言", scope)
    es.MemoryStore(layout, embed=letters).search("语言")
    es.KnowledgeBase(layout, embed=letters).add("a.md", "aaa")
    es.Cache(layout).set("key", [1])
    es.Logs(layout).write_trace("Turn 1", [1])
    es.SessionStore(layout).set("会话", [1])
    es.TaskList(layout).add("写报告")
    plant(layout.evolved_skills_dir / "a", {"manifest.yaml": "name: a", "handler.py": ""})
    es.SkillStore(layout).approve(es.SkillStore(layout).stage("a").name)
    with es.Database(layout) as database:
        database.add_message("chat", "user", "你好")
        database.add_tool_call("chat", "ls", {})
        database.save_job("daily", "0 12 * * *", NOON)
        database.add_cost("model", 1, at=NOON)
        database.request_approval("chat", "delete")
    store = es.CheckpointStore(layout)
    store.delete(store.create())
    first = store.create({"step": 1})
    plant(layout.workspace, {"计划.md": "第二版"})
    store.restore(first)
    store.pin(first.id)
    refs |= _fill_for_a_second_user(layout)
    es.Sweeper(layout).run_once()
    es.backup(layout, root / "backup")
    return refs


def second_user(layout):
    return es.SpaceRouter(layout, "editor", "u2", spaces=[es.PersonalSpace()])


def _fill_for_a_second_user(layout):
    """The formats that are new in 0.2. They are another user's, so the first one's are the same in every release."""
    files = second_user(layout)
    files.write("/User/政策.md", "年假\n\n十天\n")
    files.upload("销售.csv", "地区,金额\n华东,1200\n".encode())
    files.record("recording").edit("/User/政策.md", "十天", "十五天")
    for name in ("draft", "committed", "discarded", "undone"):
        files.draft(name).write(f"/User/{name}.md", name)
    files.draft("draft").draft("nested").write("/User/nested.md", "nested")
    files.draft("committed").commit()
    files.draft("discarded").discard()
    files.draft("undone").commit()
    files.draft("undone").undo()

    tools = es.Toolbox(
        "chat", files=files, spill=es.SpillStore(layout), artifacts=es.ArtifactStore(layout), persist_state=True
    )
    tools.call("write_file", {"path": "/User/made.docx", "content": "# 第一稿"})
    tools.offload("exec", "output\n" * 1000)
    reports = es.ArtifactStore(layout)
    report = reports.append(tools.session, reports.create(tools.session, "报告.docx").id, "# 报告")
    _source, document = tools.call("artifact_finalize", {"artifact_id": report.id}).cards

    files.query("/User/uploads/销售.csv")
    files.index()
    es.MemoryStore(layout, user="u2").set("语言", "中文")
    plant(layout.evolved_skills_dir / "b", {"SKILL.md": "---\nname: b\ndescription: A skill.\n---\nDo it.\n"})
    es.SkillStore(layout).approve(es.SkillStore(layout).stage("b").name)
    rotating = es.Layout(layout.home, None, overrides={"observability": {"audit_max_mb": 0.00001}})
    for number in range(2):
        es.AuditLog(rotating, "memory").append(rotated=number)
    return {"document": document.ref}
