"""What the host's own functions raise reaches the host as it is."""

import errno
import sqlite3

import pytest

from echo_storage import BackendError, Database, KnowledgeBase, MemoryStore, NotFoundError, SessionStore
from echo_storage.state.vector_files import VectorFiles
from tests.state.test_search import letters
from tests.support import plant


def failing_on_documents(fail):
    return lambda texts: fail() if any("stored" in text for text in texts) else letters(texts)


def session_update(layout, fail):
    SessionStore(layout).update("chat", lambda old: fail())


def embedding_a_query(layout, fail):
    KnowledgeBase(layout, embed=lambda texts: fail()).search("query")


def embedding_in_add(layout, fail):
    KnowledgeBase(layout, embed=failing_on_documents(fail)).add("a.md", "stored", replace=True)


def embedding_in_refresh(layout, fail):
    plant(layout.local_docs_dir, {"a.md": "stored"})
    KnowledgeBase(layout, embed=failing_on_documents(fail)).refresh()


def embedding_memories(layout, fail):
    MemoryStore(layout).set("key", "stored")
    MemoryStore(layout, embed=failing_on_documents(fail)).search("query")


def transaction(layout, fail):
    with Database(layout) as database, database.transaction():
        fail()


def migration(layout, fail):
    Database(layout, migrations={"1": lambda connection: fail()}).jobs()


def iterating_messages(layout, fail):
    with Database(layout) as database:
        database.add_messages("chat", (fail() for _ in range(1)))


@pytest.mark.parametrize(
    "call",
    [
        session_update,
        embedding_a_query,
        embedding_in_add,
        embedding_in_refresh,
        embedding_memories,
        transaction,
        migration,
        iterating_messages,
    ],
)
def test_a_callbacks_own_error_comes_through_unchanged(on_disk, call):
    layout = on_disk(storage={"fsync": False})
    for own in (
        ConnectionResetError(errno.ECONNRESET, "The model's server hung up"),
        FileNotFoundError(errno.ENOENT, "No weights"),
        TimeoutError(),
        sqlite3.OperationalError("Another database is locked"),
        OverflowError(),
        ValueError(),
        NotFoundError("Of another store"),
    ):

        def fail(own=own):
            raise own

        with pytest.raises(type(own)) as caught:
            call(layout, fail)
        assert caught.value is own


def test_messages_whose_iterator_fails_late_are_all_left_out(layout):
    def messages():
        yield from [("user", "text")] * 600
        raise OverflowError

    with Database(layout) as database:
        with pytest.raises(OverflowError):
            database.add_messages("chat", messages())
        assert database.messages("chat") == []
        database.add_messages("chat", (("user", str(number)) for number in range(600)))
        assert [int(message.content) for message in database.messages("chat")] == list(range(600))


def test_a_full_disk_does_not_hide_the_embedders_error(layout, monkeypatch):
    def embed(texts):
        if "# 64" in texts[0]:
            raise ConnectionResetError
        return [[1.0, len(text)] for text in texts]

    def full(self, index):
        raise BackendError("No space left")

    plant(layout.local_docs_dir, {"a.md": "".join(f"# {number}\ntext\n" for number in range(65))})
    monkeypatch.setattr(VectorFiles, "save_index", full)
    with pytest.raises(ConnectionResetError):
        KnowledgeBase(layout, embed=embed).refresh()
