"""Users' chats in the main database."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator

from echo_storage.errors import BackendError, BusyError
from echo_storage.layout import Layout, Usage
from echo_storage.layout.owners import user_of
from echo_storage.sqlite_errors import translated
from echo_storage.sqlite_owners import owner_of
from echo_storage.state.database import Chat, Database
from echo_storage.state.database.rows import Approval
from echo_storage.volume.system import database_uri

# The columns that hold what was said, by table.
_CONTENT = {
    "messages": ("content", "data"),
    "tool_calls": ("arguments", "result"),
    "approvals": ("action", "data"),
}


class UserChats(Database):
    """A chat is a user's if its `user` says so or, without one, if its id is a toolbox's key that names them."""

    def users(self) -> set[str]:
        with self._connection() as connection, translated(self._file_name):
            named = connection.execute("SELECT DISTINCT user FROM sessions WHERE typeof(user) = 'text'").fetchall()
            keys = connection.execute("SELECT id FROM sessions WHERE user IS NULL AND id GLOB '[[]*'").fetchall()
        users = {user for (user,) in named} | {user_of(key) for (key,) in keys}
        return {user for user in users if user}

    def of(self, user: str) -> list[Chat]:
        sql = """
            SELECT id, user, title, created FROM sessions
            WHERE user = CAST(? AS TEXT) OR (user IS NULL AND id > ? AND id < ?) ORDER BY rowid
        """
        start = f"[{json.dumps(user)},"
        # As bytes, so that an id which the database cannot hold is simply not found.
        chats = self._read(Chat, sql, (user.encode(errors="surrogatepass"), start, start + "~"))
        return [chat for chat in chats if chat.user or user_of(chat.id) == user]

    def approvals(self, chat: Chat) -> list[Approval]:
        sql = "SELECT id, session_id, action, data, created, status, decided_by FROM approvals WHERE session_id = ?"
        return self._read(Approval, sql, (chat.id,))

    def measure(self, chats: list[Chat]) -> Usage:
        size = 0
        with self._connection() as connection, translated(self._file_name):
            for table, columns in _CONTENT.items():
                total = " + ".join(f"total(length(CAST({column} AS BLOB)))" for column in columns)
                for chat in chats:
                    (held,) = connection.execute(
                        f"SELECT {total} FROM {table} WHERE session_id = ?", (chat.id,)
                    ).fetchone()
                    size += int(held)
        return Usage(len(chats), size)

    def erase(self, chats: list[Chat]) -> None:
        """Also with no chats: those that were deleted earlier may still be in free pages, or in the WAL."""
        with self.transaction():
            for chat in chats:
                self.delete_session(chat.id)
        with self._connection() as connection, translated(self._file_name):
            connection.execute("VACUUM")
            is_blocked, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_blocked:
            raise BusyError(f"{self._file_name} keeps its old pages while another connection's transaction is open.")


@contextlib.contextmanager
def open_chats(layout: Layout) -> Iterator[UserChats | None]:
    """None if there is no database, or it is another program's. This never makes one."""
    if not _is_ours(layout):
        yield None
        return
    with UserChats(layout) as chats:
        yield chats


def _is_ours(layout: Layout) -> bool:
    file = layout.database_file
    try:
        if not file.is_file():
            return False
    except OSError as error:
        raise BackendError(f"The disk failed on {file.name}: {error.strerror}. Try again.") from None
    address = f"{database_uri(file)}?mode=rw"
    with translated(file.name), contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
        return owner_of(connection) == "ours"
