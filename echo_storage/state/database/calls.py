"""Typed calls on each table."""

import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from echo_storage.errors import (
    ConflictError,
    InvalidArgumentError,
    NotFoundError,
    quoted,
    require_count,
    require_text,
)
from echo_storage.records import to_json
from echo_storage.sqlite_errors import translated
from echo_storage.state.database.connections import Connections
from echo_storage.state.database.rows import Approval, Chat, Cost, Job, Message, Row, ToolCall, parse_rows
from echo_storage.units import timestamp

_LAST_SECOND = 253_402_300_799  # Of the year 9999, so that what is stored reads back.
_MESSAGE = "INSERT INTO messages(session_id, role, content, data, created) VALUES (?, ?, ?, ?, ?)"
_APPROVALS = "SELECT id, session_id, action, data, created, status, decided_by FROM approvals"


class Database(Connections):
    """The one SQLite file at `storage.database_path`. A session is made by the first thing recorded for it.

    `migrations` are the host's own, by name: SQL, or a function of the connection. Each runs once, in order.
    """

    def save_session(self, session: str, *, user: str | None = None, title: str | None = None) -> None:
        """Make a session, or change the fields that are given."""
        self._write(
            session,
            "UPDATE sessions SET user = coalesce(?, user), title = coalesce(?, title) WHERE id = ?",
            (user, title, session),
        )

    def sessions(self, *, user: str | None = None) -> Sequence[Chat]:
        """The newest first."""
        where, values = ("", ()) if user is None else ("WHERE user = ?", (user,))
        return self._read(Chat, f"SELECT id, user, title, created FROM sessions {where} ORDER BY rowid DESC", values)

    def delete_session(self, session: str) -> bool:
        """With its messages, tool calls and approvals. Its costs still count."""
        return bool(self._write(None, "DELETE FROM sessions WHERE id = ?", (session,)).rowcount)

    def add_message(self, session: str, role: str, content: str, *, data: Any = None) -> int:
        """Returns its id. `data` is any JSON, such as tool calls or attachments."""
        text = require_text("The content", content, empty=True)
        return self._write(session, _MESSAGE, (session, role, text, _json(data), time.time())).lastrowid or 0

    def add_messages(self, session: str, messages: Iterable[tuple[str, str]]) -> None:
        """Many (role, content) pairs: all or none, and much faster than one by one."""
        now = time.time()
        with self.transaction() as connection, translated(self._name):
            _open_session(connection, session)
            connection.executemany(_MESSAGE, ((session, *_pair(each), None, now) for each in messages))

    def messages(self, session: str, *, last: int | None = None) -> Sequence[Message]:
        """A chat's history in order, or its `last` messages."""
        return self._latest(Message, "id, session_id, role, content, data, created FROM messages", session, last)

    def add_tool_call(
        self, session: str, tool: str, arguments: Any = None, result: str = "", *, is_error: bool = False
    ) -> int:
        sql = "INSERT INTO tool_calls(session_id, tool, arguments, result, is_error, created) VALUES (?, ?, ?, ?, ?, ?)"
        return (
            self._write(session, sql, (session, tool, _json(arguments), result, is_error, time.time())).lastrowid or 0
        )

    def tool_calls(self, session: str, *, last: int | None = None) -> Sequence[ToolCall]:
        columns = "id, session_id, tool, arguments, result, is_error, created FROM tool_calls"
        return self._latest(ToolCall, columns, session, last)

    def save_job(self, name: str, schedule: str, next_run: datetime | None, *, payload: Any = None) -> None:
        values = (require_text("The name", name), schedule, _seconds(next_run), _json(payload))
        self._write(None, "INSERT OR REPLACE INTO cron_jobs VALUES (?, ?, ?, ?)", values)

    def jobs(self) -> Sequence[Job]:
        return self._read(Job, "SELECT name, schedule, next_run, payload FROM cron_jobs ORDER BY name", ())

    def jobs_due(self, now: datetime | None = None) -> Sequence[Job]:
        """The longest overdue first."""
        sql = "SELECT name, schedule, next_run, payload FROM cron_jobs WHERE next_run <= ? ORDER BY next_run"
        return self._read(Job, sql, (timestamp(now),))

    def claim_job(self, job: Job, next_run: datetime | None) -> bool:
        """Move a job on to its next run. Of several processes that found it due, one gets True."""
        sql = "UPDATE cron_jobs SET next_run = ? WHERE name = ? AND abs(next_run - ?) < 1e-6"
        return bool(self._write(None, sql, (_seconds(next_run), job.name, _seconds(job.next_run))).rowcount)

    def delete_job(self, name: str) -> bool:
        return bool(self._write(None, "DELETE FROM cron_jobs WHERE name = ?", (name,)).rowcount)

    def add_cost(
        self,
        model: str,
        cost: float,
        *,
        input_tokens: int = 0,
        output_tokens: int = 0,
        session: str | None = None,
        at: datetime | None = None,
    ) -> None:
        if not isinstance(cost, int | float) or not math.isfinite(cost):
            raise InvalidArgumentError(f"The cost must be a number, not {quoted(cost)}.")
        tokens = require_count("input_tokens", input_tokens), require_count("output_tokens", output_tokens)
        sql = "INSERT INTO cost_records VALUES (NULL, ?, ?, ?, ?, ?, ?)"
        self._write(session, sql, (session, require_text("The model", model), *tokens, cost, timestamp(at)))

    def costs(
        self, *, since: datetime | None = None, until: datetime | None = None, utc_offset: timedelta = timedelta(0)
    ) -> Sequence[Cost]:
        """Totals by day and model, from `since` to before `until`. Days are those of the zone at `utc_offset`."""
        sql = (
            "SELECT date(CAST(created + ? AS INTEGER), 'unixepoch'), model, count(*), sum(input_tokens), "
            "sum(output_tokens), sum(cost) FROM cost_records WHERE created >= ? AND created < ? GROUP BY 1, 2"
        )
        span = timestamp(since) if since else -math.inf, timestamp(until) if until else math.inf
        return self._read(Cost, sql + " ORDER BY 1, 2", (utc_offset.total_seconds(), *span))

    def request_approval(self, session: str, action: str, *, data: Any = None) -> int:
        sql = "INSERT INTO approvals(session_id, action, data, created) VALUES (?, ?, ?, ?)"
        return self._write(session, sql, (session, action, _json(data), time.time())).lastrowid or 0

    def approval(self, id: int) -> Approval:
        for found in self._read(Approval, f"{_APPROVALS} WHERE id = ?", (id,)):
            return found
        raise NotFoundError(f"There is no approval {quoted(id)}.")

    def pending_approvals(self, session: str | None = None) -> Sequence[Approval]:
        sql = f"{_APPROVALS} WHERE status = 'pending' AND session_id = coalesce(?, session_id) ORDER BY id"
        return self._read(Approval, sql, (session,))

    def decide(self, id: int, *, approved: bool, by: str | None = None) -> Approval:
        """A request is decided once: a second decision is a conflict."""
        if not isinstance(approved, bool):
            raise InvalidArgumentError(f"approved must be True or False, not {quoted(approved)}.")
        sql = "UPDATE approvals SET status = ?, decided_by = ? WHERE id = ? AND status = 'pending'"
        if not self._write(None, sql, ("approved" if approved else "denied", by, id)).rowcount:
            raise ConflictError(f"The approval {id} was already {self.approval(id).status}.")
        return self.approval(id)

    def _write(self, session: str | None, sql: str, values: Sequence[object]) -> sqlite3.Cursor:
        with self.transaction() as connection, translated(self._name):
            if session is not None:
                _open_session(connection, session)
            return connection.execute(sql, values)

    def _read(self, kind: type[Row], sql: str, values: Sequence[object]) -> list[Row]:
        with self._connection() as connection, translated(self._name):
            return parse_rows(kind, connection.execute(sql, values))

    def _latest(self, kind: type[Row], source: str, session: str, last: int | None) -> list[Row]:
        count = -1 if last is None else require_count("last", last)
        return self._read(kind, f"SELECT {source} WHERE session_id = ? ORDER BY id DESC LIMIT ?", (session, count))[
            ::-1
        ]


def _open_session(connection: sqlite3.Connection, session: str) -> None:
    values = require_text("The session", session), time.time()
    connection.execute("INSERT OR IGNORE INTO sessions(id, created) VALUES (?, ?)", values)


def _pair(message: object) -> Sequence[str]:
    if isinstance(message, tuple | list) and len(message) == 2:
        return message
    raise InvalidArgumentError(f"A message must be a (role, content) pair, not {quoted(message)}.")


def _json(value: Any) -> str | None:
    return None if value is None else to_json(value, "The value").decode()


def _seconds(moment: datetime | None) -> float | None:
    return None if moment is None else min(max(timestamp(moment), 0), _LAST_SECOND)
