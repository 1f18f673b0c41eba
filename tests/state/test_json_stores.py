import json

import pytest

from echo_storage import (
    AuditLog,
    Cache,
    ConfigError,
    CorruptError,
    CredentialStore,
    Database,
    InvalidArgumentError,
    InvalidPathError,
    KnowledgeBase,
    Layout,
    Logs,
    MemoryStore,
    NewerFormatError,
    NotFoundError,
    SessionStore,
    SkillStore,
    StorageError,
    TaskList,
)
from tests.state.test_search import letters
from tests.support import HAS_LINKS, HAS_MODES, in_processes, plant

STORES = {
    "memory": (
        lambda at: at.long_term_memory_file,
        lambda at: MemoryStore(at).set("k", "值"),
        lambda at: MemoryStore(at).get("k"),
    ),
    "workspace memory": (
        lambda at: at.workspace_memory_file,
        lambda at: MemoryStore(at, scope="workspace").set("k", "值"),
        lambda at: MemoryStore(at, scope="workspace").get("k"),
    ),
    "session": (
        lambda at: at.sessions_dir / "s1.json",
        lambda at: SessionStore(at).set("s1", "值"),
        lambda at: SessionStore(at).get("s1"),
    ),
    "tasks": (lambda at: at.tasks_file, lambda at: TaskList(at).add("值"), lambda at: TaskList(at).list()[0].title),
    "credentials": (
        lambda at: at.credentials_file,
        lambda at: CredentialStore(at).set("k", "值"),
        lambda at: CredentialStore(at).get("k"),
    ),
}


@pytest.fixture(params=STORES)
def stored(request, layout):
    path, write, read = STORES[request.param]
    write(layout)
    assert read(layout) == "值"
    return path(layout), lambda: write(layout), lambda: read(layout)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_hand_loads(stored, encoding):
    path, _, read = stored
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert read() == "值"


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        ("", CorruptError),
        ('{"version": 1, "a', CorruptError),
        ("[]", CorruptError),
        ('{"version": 1}', CorruptError),
        ('{"version": 2}', NewerFormatError),
    ],
)
def test_a_damaged_or_newer_file_is_never_replaced(stored, damage, error):
    path, *calls = stored
    path.write_text(damage)
    for call in calls:
        with pytest.raises(error, match=path.name):
            call()
    assert path.read_text("utf-8") == damage


def test_memories(layout):
    memory = MemoryStore(layout)
    memory.set("语言", {"likes": ["中文"]})
    memory.get("语言")["likes"].clear()
    assert memory.items() == [("语言", {"likes": ["中文"]})]
    assert MemoryStore(layout, "workspace").get("语言", 0) == 0
    assert (memory.delete("语言"), memory.delete("语言")) == (True, False)
    with pytest.raises(InvalidArgumentError):
        memory.set("k", {1: 2})
    actions = [each["action"] for each in AuditLog(layout, "memory").read(scope="global")]
    assert actions == ["set", "get", "items", "delete", "delete"]
    assert "中文" not in layout.memory_audit_file.read_text("utf-8")


def test_an_unchanged_memory_file_is_not_parsed_again_and_a_changed_one_is(layout, monkeypatch):
    MemoryStore(layout).set("k", "a")
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda data: parsed.append(1) or loads(data))
    assert [MemoryStore(layout).get("k") for _ in range(3)] == ["a"] * 3 and not parsed
    layout.long_term_memory_file.write_text(
        layout.long_term_memory_file.read_text("utf-8").replace('"a"', '"b"'), "utf-8"
    )
    assert MemoryStore(layout).get("k") == "b"


def test_any_session_id_is_safe_and_git_ignores_them(layout):
    ids, sessions = ["a", "A", "../a", "nul", "会话", "x" * 999, "\0", "a.json"], SessionStore(layout)
    for each in ids:
        sessions.set(each, [each])
    assert (sessions.ids(), [sessions.get(each)[0] for each in ids]) == (sorted(ids), ids)
    assert len({path.name.lower() for path in layout.sessions_dir.iterdir()}) == len(ids)
    assert (sessions.delete("A"), sessions.delete("A"), sessions.get("a")) == (True, False, ["a"])
    assert layout.check() == []
    with pytest.raises(ConfigError):
        SessionStore(Layout(layout.home, None))


def test_tasks(layout):
    tasks = TaskList(layout)
    first, second = tasks.add("写报告", data={"due": 1}), tasks.add("发邮件")
    assert tasks.update(first.id, status="done").data == {"due": 1}
    assert tasks.list(status="pending") == [second]
    tasks.remove(second.id)
    with pytest.raises(NotFoundError):
        tasks.remove(second.id)
    layout.tasks_file.write_text('{"version": 1, "tasks": [{"title": "by hand"}]}')
    with pytest.raises(CorruptError, match="Task 1"):
        tasks.list()


def test_each_plugin_has_a_confined_folder(layout, project):
    assert layout.plugin_dir("天气.v2").is_dir()
    if HAS_MODES:
        assert layout.plugin_dir("天气.v2").stat().st_mode & 0o777 == 0o700
    for name in ("", "..", "a/b", "a\\b", "/a", "a.", None):
        with pytest.raises(InvalidPathError):
            layout.plugin_dir(name)
    if HAS_LINKS:
        (layout.plugins_dir / "linked").symlink_to(project)
        with pytest.raises(StorageError):
            layout.plugin_dir("linked")


def write_everywhere(index, home, project):
    layout = Layout(home, project)
    for name in (f"n{index}-{turn}" for turn in range(3)):
        CredentialStore(layout).set(name, name)
        Database(layout).add_message("s", "user", name)
        MemoryStore(layout).set(name, 1)
        AuditLog(layout).append(name=name)
        Cache(layout).set(name, 1)
        Logs(layout).write_trace(name, 1)
        SessionStore(layout).update("s", lambda count: count + 1, 0)
        TaskList(layout).add(name)
        KnowledgeBase(layout, embed=letters).add(name, name)
        SkillStore(layout).stage(plant(project / name, {"manifest.yaml": f"name: {name}", "handler.py": ""}))
    CredentialStore(layout).rotate()


def test_eight_processes_lose_nothing(layout, project):
    in_processes(write_everywhere, 8, layout.home, project)
    names = sorted(f"n{index}-{turn}" for index in range(8) for turn in range(3))
    for found in (
        [CredentialStore(layout).get(name) for name in names],
        [each.content for each in Database(layout).messages("s")],
        dict(MemoryStore(layout).items()),
        [each["name"] for each in AuditLog(layout).read()],
        [name for name in names if Cache(layout).get(name) and Logs(layout).read_trace(name)],
        [each.title for each in TaskList(layout).list()],
        [each.text for each in KnowledgeBase(layout, embed=letters).search("n", limit=99)],
        SkillStore(layout).names("staged"),
    ):
        assert sorted(found) == names
    assert SessionStore(layout).get("s") == 24


def test_other_files_among_the_sessions_are_not_sessions(layout):
    store = SessionStore(layout)
    store.set("chat", {})
    [file] = layout.workspace.rglob("chat.json")
    (file.parent / "notes.txt").write_text("x")
    (file.parent / "folder.json").mkdir()
    assert store.ids() == ["chat"]
