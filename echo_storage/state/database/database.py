"""Typed calls on each table."""

import itertools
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
_NO_LIMIT = -1  # As SQLite's LIMIT spells it.
_MESSAGES_PER_BATCH = 256

_INSERT_MESSAGE = "INSERT INTO messages(session_id, role, content, data, created) VALUES (?, ?, ?, ?, ?)"
_SELECT_SESSIONS = "SELECT id, user, title, created FROM sessions"
_SELECT_MESSAGES = "SELECT id, session_id, role, content, data, created FROM messages"
_SELECT_TOOL_CALLS = "SELECT id, session_id, tool, arguments, result, is_error, created FROM tool_calls"
_SELECT_JOBS = "SELECT name, schedule, next_run, payload FROM cron_jobs"
_SELECT_APPROVALS = "SELECT id, session_id, action, data, created, status, decided_by FROM approvals"


class Database(Connections):
    """The one SQLite file at `storage.database_path`: sessions, messages, tool calls, jobs, costs and approvals.

    A session is made by the first thing that is recorded for it. The file is opened by the first call, and as a
    context manager the object closes its connections at the end.

    Besides the errors that each names, any call can raise `CorruptError` if the file is damaged or another program's,
    `NewerFormatError` if a later release wrote it, and `BusyError` if it stays locked for 30 seconds.

    Args:
        layout: The home that the database is in.
        migrations: Your own changes to the schema, by name: each is SQL, or a function of the connection. Those that
            have not run yet run in order, in one transaction, when a connection is opened. Whatever a function raises
            reaches the caller unchanged.

    Raises:
        ConfigError: `migrations` does not map names to SQL or functions.
    """

    def save_session(self, session: str, *, user: str | None = None, title: str | None = None) -> None:
        """Make a session, or change some of its fields. A field that is given as None stays as it is.

        Args:
            session: The session's id. With None, nothing is saved.
            user: Whose it is.
            title: Its title.

        Raises:
            InvalidArgumentError: `session` is empty or neither text nor None, or a value cannot be stored.
        """
        sql = "UPDATE sessions SET user = coalesce(?, user), title = coalesce(?, title) WHERE id = ?"
        self._write(sql, (user, title, session), session=session)

    def sessions(self, *, user: str | None = None) -> Sequence[Chat]:
        """List the sessions.

        Args:
            user: If given, only this user's.

        Returns:
            The sessions, the newest first.

        Raises:
            InvalidArgumentError: `user` is a value that SQLite cannot hold.
        """
        if user is None:
            return self._read(Chat, f"{_SELECT_SESSIONS} ORDER BY rowid DESC")
        return self._read(Chat, f"{_SELECT_SESSIONS} WHERE user = ? ORDER BY rowid DESC", (user,))

    def delete_session(self, session: str) -> bool:
        """Delete a session with its messages, tool calls and approvals. Its costs still count.

        Args:
            session: The session's id.

        Returns:
            Whether there was such a session.

        Raises:
            InvalidArgumentError: `session` is a value that SQLite cannot hold.
            BusyError: Another connection held the write lock for 30 seconds.
        """
        return self._write("DELETE FROM sessions WHERE id = ?", (session,)).rowcount > 0

    def add_message(self, session: str, role: str, content: str, *, data: Any = None) -> int:
        """Record one message.

        Args:
            session: The id of its session.
            role: Who spoke, such as `"user"`.
            content: Its text, which may be empty.
            data: Any plain JSON to keep with it, such as tool calls or attachments.

        Returns:
            The message's id.

        Raises:
            InvalidArgumentError: `session` is empty, it or `content` is not text, or `data` is not plain JSON.
        """
        require_text("The content", content, empty=True)
        values = (session, role, content, _json_column(data), time.time())
        return self._insert(_INSERT_MESSAGE, values, session=session)

    def add_messages(self, session: str, messages: Iterable[tuple[str, str]]) -> None:
        """Record many messages: all or none, and much faster than one by one.

        Args:
            session: The id of their session.
            messages: Pairs of a role and a content. Whatever iterating over them raises reaches the caller unchanged.

        Raises:
            InvalidArgumentError: `session` is empty or not text, or a message is not a pair that can be stored.
        """
        now = time.time()
        with self.transaction() as connection:
            with translated(self._file_name):
                _ensure_session(connection, session)
            rows = ((session, role, content, None, now) for role, content in map(_checked_pair, messages))
            # Each batch is drawn outside `translated`, which would take the iterator's errors for this database's.
            while batch := list(itertools.islice(rows, _MESSAGES_PER_BATCH)):
                with translated(self._file_name):
                    connection.executemany(_INSERT_MESSAGE, batch)

    def messages(self, session: str, *, last: int | None = None) -> Sequence[Message]:
        """Read a session's history.

        Args:
            session: The session's id.
            last: If given, only this many of the latest messages.

        Returns:
            The messages, the oldest first. An unknown session has none.

        Raises:
            InvalidArgumentError: `last` is not a whole number of 0 or more.
        """
        return self._read_latest(Message, _SELECT_MESSAGES, session, last)

    def add_tool_call(
        self, session: str, tool: str, arguments: Any = None, result: str = "", *, is_error: bool = False
    ) -> int:
        """Record one call of a tool.

        Args:
            session: The id of its session.
            tool: The tool's name.
            arguments: What the tool was given, as plain JSON.
            result: The text that it returned.
            is_error: Whether the call failed.

        Returns:
            The call's id.

        Raises:
            InvalidArgumentError: `session` is empty or not text, or `arguments` is not plain JSON.
        """
        sql = "INSERT INTO tool_calls(session_id, tool, arguments, result, is_error, created) VALUES (?, ?, ?, ?, ?, ?)"
        values = (session, tool, _json_column(arguments), result, is_error, time.time())
        return self._insert(sql, values, session=session)

    def tool_calls(self, session: str, *, last: int | None = None) -> Sequence[ToolCall]:
        """Read a session's tool calls.

        Args:
            session: The session's id.
            last: If given, only this many of the latest calls.

        Returns:
            The calls, the oldest first. An unknown session has none.

        Raises:
            InvalidArgumentError: `last` is not a whole number of 0 or more.
        """
        return self._read_latest(ToolCall, _SELECT_TOOL_CALLS, session, last)

    def save_job(self, name: str, schedule: str, next_run: datetime | None, *, payload: Any = None) -> None:
        """Store a scheduled job, in place of any of that name.

        Args:
            name: What the job is known by.
            schedule: Your own description of when it recurs, such as a cron expression. The library does not read it.
            next_run: When it is due, or None to pause it.
            payload: Any plain JSON to keep with it.

        Raises:
            InvalidArgumentError: `name` is empty or not text, `next_run` is not an aware datetime, or `payload` is
                not plain JSON.
        """
        values = (require_text("The name", name), schedule, _time_column(next_run), _json_column(payload))
        self._write("INSERT OR REPLACE INTO cron_jobs VALUES (?, ?, ?, ?)", values)

    def jobs(self) -> Sequence[Job]:
        """List all the scheduled jobs.

        Returns:
            The jobs, in the order of their names.

        Raises:
            CorruptError: A job's stored payload is not JSON.
        """
        return self._read(Job, f"{_SELECT_JOBS} ORDER BY name")

    def jobs_due(self, now: datetime | None = None) -> Sequence[Job]:
        """List the jobs whose time has come. Call `claim_job` before you run one.

        Args:
            now: The moment to judge by. By default, the present.

        Returns:
            The jobs, the longest overdue first.

        Raises:
            InvalidArgumentError: `now` is not an aware datetime.
        """
        return self._read(Job, f"{_SELECT_JOBS} WHERE next_run <= ? ORDER BY next_run", (timestamp(now),))

    def claim_job(self, job: Job, next_run: datetime | None) -> bool:
        """Move a job on to its next run, unless another caller has done so.

        Args:
            job: The job, as `jobs_due` gave it.
            next_run: When it is due again, or None for never.

        Returns:
            Whether this run is yours. Of several processes that found the job due, one gets True.

        Raises:
            InvalidArgumentError: `next_run` is not an aware datetime.
        """
        # A datetime is exact only to the microsecond, so the stored time is matched that closely.
        sql = "UPDATE cron_jobs SET next_run = ? WHERE name = ? AND abs(next_run - ?) < 1e-6"
        return self._write(sql, (_time_column(next_run), job.name, _time_column(job.next_run))).rowcount > 0

    def delete_job(self, name: str) -> bool:
        """Delete a scheduled job.

        Args:
            name: What it was saved under.

        Returns:
            Whether there was such a job.

        Raises:
            InvalidArgumentError: `name` is a value that SQLite cannot hold.
            BusyError: Another connection held the write lock for 30 seconds.
        """
        return self._write("DELETE FROM cron_jobs WHERE name = ?", (name,)).rowcount > 0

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
        """Record what one call of a model cost.

        Args:
            model: The model's name.
            cost: The price, in a unit of your choice.
            input_tokens: How many tokens the model read.
            output_tokens: How many tokens it wrote.
            session: The id of the session that made the call, if any.
            at: When the call was made. By default, now.

        Raises:
            InvalidArgumentError: `model` or `session` is empty or not text, `cost` is not a finite number, a count of
                tokens is not a whole number of 0 or more, or `at` is not an aware datetime.
        """
        if not isinstance(cost, int | float) or not math.isfinite(cost):
            raise InvalidArgumentError(f"The cost must be a number, not {quoted(cost)}.")
        require_count("input_tokens", input_tokens)
        require_count("output_tokens", output_tokens)
        require_text("The model", model)
        values = (session, model, input_tokens, output_tokens, cost, timestamp(at))
        self._write("INSERT INTO cost_records VALUES (NULL, ?, ?, ?, ?, ?, ?)", values, session=session)

    def costs(
        self, *, since: datetime | None = None, until: datetime | None = None, utc_offset: timedelta = timedelta(0)
    ) -> Sequence[Cost]:
        """Total the costs by day and model.

        Args:
            since: Leave out the costs from before this moment.
            until: Leave out the costs from this moment on.
            utc_offset: The zone whose days count, such as `timedelta(hours=8)` for China.

        Returns:
            One total for each day and model that has costs, by day and then by model.

        Raises:
            InvalidArgumentError: `since` or `until` is not an aware datetime.
        """
        sql = """
            SELECT date(CAST(created + ? AS INTEGER), 'unixepoch') AS day, model,
                count(*), sum(input_tokens), sum(output_tokens), sum(cost)
            FROM cost_records WHERE created >= ? AND created < ?
            GROUP BY day, model ORDER BY day, model
        """
        start = timestamp(since) if since else -math.inf
        end = timestamp(until) if until else math.inf
        return self._read(Cost, sql, (utc_offset.total_seconds(), start, end))

    def request_approval(self, session: str, action: str, *, data: Any = None) -> int:
        """Record that an action waits for a person's consent.

        Args:
            session: The id of the session that asks.
            action: What is to be approved.
            data: Any plain JSON to keep with the request.

        Returns:
            The request's id, for `approval` and `decide`.

        Raises:
            InvalidArgumentError: `session` is empty or not text, or `data` is not plain JSON.
        """
        sql = "INSERT INTO approvals(session_id, action, data, created) VALUES (?, ?, ?, ?)"
        return self._insert(sql, (session, action, _json_column(data), time.time()), session=session)

    def approval(self, id: int) -> Approval:
        """Look at one request for approval.

        Args:
            id: What `request_approval` returned.

        Returns:
            The request, with its status.

        Raises:
            NotFoundError: There is no such request, or its session was deleted.
        """
        found = self._read(Approval, f"{_SELECT_APPROVALS} WHERE id = ?", (id,))
        if not found:
            raise NotFoundError(f"There is no approval {quoted(id)}.")
        return found[0]

    def pending_approvals(self, session: str | None = None) -> Sequence[Approval]:
        """List the requests that nobody has decided yet.

        Args:
            session: If given, only this session's.

        Returns:
            The requests, the oldest first.

        Raises:
            InvalidArgumentError: `session` is a value that SQLite cannot hold.
            CorruptError: A request's stored data is not JSON.
        """
        sql = f"{_SELECT_APPROVALS} WHERE status = 'pending' AND session_id = coalesce(?, session_id) ORDER BY id"
        return self._read(Approval, sql, (session,))

    def decide(self, id: int, *, approved: bool, by: str | None = None) -> Approval:
        """Approve or deny a request. Each is decided once.

        Args:
            id: What `request_approval` returned.
            approved: True to approve it, False to deny it.
            by: Who decided.

        Returns:
            The request, with its new status.

        Raises:
            NotFoundError: There is no such request.
            ConflictError: It was decided already.
            InvalidArgumentError: `approved` is not True or False.
        """
        if not isinstance(approved, bool):
            raise InvalidArgumentError(f"approved must be True or False, not {quoted(approved)}.")
        status = "approved" if approved else "denied"
        sql = "UPDATE approvals SET status = ?, decided_by = ? WHERE id = ? AND status = 'pending'"
        was_pending = self._write(sql, (status, by, id)).rowcount > 0
        approval = self.approval(id)
        if not was_pending:
            raise ConflictError(f"The approval {id} was already {approval.status}.")
        return approval

    def _write(self, sql: str, values: Sequence[object], *, session: str | None = None) -> sqlite3.Cursor:
        """Run one statement in a transaction, after making `session` if it is new."""
        with self.transaction() as connection, translated(self._file_name):
            if session is not None:
                _ensure_session(connection, session)
            return connection.execute(sql, values)

    def _insert(self, sql: str, values: Sequence[object], *, session: str) -> int:
        """Add one row to a session, and return its id."""
        require_text("The session", session)
        return self._write(sql, values, session=session).lastrowid or 0

    def _read(self, row_type: type[Row], sql: str, values: Sequence[object] = ()) -> list[Row]:
        with self._connection() as connection, translated(self._file_name):
            return parse_rows(row_type, connection.execute(sql, values))

    def _read_latest(self, row_type: type[Row], select: str, session: str, last: int | None) -> list[Row]:
        """A session's last rows, the oldest first."""
        count = _NO_LIMIT if last is None else require_count("last", last)
        rows = self._read(row_type, f"{select} WHERE session_id = ? ORDER BY id DESC LIMIT ?", (session, count))
        rows.reverse()
        return rows


def _ensure_session(connection: sqlite3.Connection, session: str) -> None:
    require_text("The session", session)
    connection.execute("INSERT OR IGNORE INTO sessions(id, created) VALUES (?, ?)", (session, time.time()))


def _checked_pair(message: object) -> Sequence[str]:
    if isinstance(message, tuple | list) and len(message) == 2:
        return message
    raise InvalidArgumentError(f"A message must be a (role, content) pair, not {quoted(message)}.")


def _json_column(value: Any) -> str | None:
    return None if value is None else to_json(value, "The value").decode()


def _time_column(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    return min(max(timestamp(moment), 0), _LAST_SECOND)
