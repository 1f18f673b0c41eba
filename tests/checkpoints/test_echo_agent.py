"""A home or a workspace that is shared with Echo Agent."""

from contextlib import closing

import pytest

from echo_storage.checkpoints.applying import Applier
from tests.checkpoints.test_databases import connect, values
from tests.support import before_next, plant, snapshot

THEIR_TABLES = """
CREATE TABLE sessions(key TEXT PRIMARY KEY, data, created_at, updated_at, added_later);
CREATE TABLE schema_migrations(version INTEGER PRIMARY KEY, applied_at);
"""
A_CHAT = "INSERT INTO sessions(key) VALUES ('chat');"


def chats(path):
    with closing(connect(path)) as connection:
        return values(connection, "SELECT key FROM sessions")


@pytest.fixture(params=["main", "workspace"])
def path(request, layout, project):
    return layout.database_file if request.param == "main" else project / "data/agent.db"


@pytest.mark.parametrize("before", ["theirs", "plain", "empty", "absent"])
def test_its_database_is_neither_rewound_nor_removed(store, path, before):
    if before != "absent":
        connect(path, {"theirs": THEIR_TABLES, "plain": "CREATE TABLE t(x)", "empty": ""}[before]).close()
    made = store.create()
    path.unlink(missing_ok=True)
    connect(path, "PRAGMA journal_mode=WAL;" + THEIR_TABLES + A_CHAT).close()
    predicted = store.restore(made, database=True, dry_run=True)
    result = store.restore(made, database=True)
    assert (result.written, result.removed, result.kept) == ([], [], predicted.kept)
    assert any(key.endswith(path.name) for key in result.kept)
    connect(path, "INSERT INTO sessions(key) VALUES ('later')").close()
    assert "Echo Agent" in "".join(store.restore(result.undo, database=True).kept.values())
    assert chats(path) == ["chat", "later"]


def test_a_database_that_becomes_its_own_during_a_restore_is_kept(store, path, monkeypatch):
    connect(path, "CREATE TABLE t(x)").close()
    made = store.create()
    connect(path, "INSERT INTO t VALUES (1)").close()
    before_next(monkeypatch, Applier, "run", lambda: connect(path, THEIR_TABLES + A_CHAT).close())
    assert store.restore(made, database=True).written == []
    assert chats(path) == ["chat"]


def test_no_old_log_is_put_beside_its_database(store, project):
    plant(project, {"agent.db-wal": "of another age"})
    made = store.create()
    (project / "agent.db-wal").unlink()
    connect(project / "agent.db", THEIR_TABLES).close()
    assert list(store.restore(made).kept) == ["agent.db", "agent.db-wal"]
    assert list(snapshot(project)) == ["agent.db"]


def test_a_database_with_only_the_same_table_names_is_rewound(store, path):
    with closing(connect(path, "CREATE TABLE sessions(key); CREATE TABLE schema_migrations(version)")) as live:
        made = store.create()
        live.execute(A_CHAT)
        store.restore(made, database=True)
    assert chats(path) == []


def test_its_memories_and_checkpoints_are_left_alone(store, layout):
    theirs = ["data/memory/user_memory.json", "data/memory/env_memory.json", "checkpoints/store/HEAD"]
    made = store.create()
    plant(layout.home, dict.fromkeys(theirs, "theirs"))
    store.restore(made, memory=True, database=True)
    store.delete(made)
    store.prune()
    assert {(layout.home / name).read_text() for name in theirs} == {"theirs"}
