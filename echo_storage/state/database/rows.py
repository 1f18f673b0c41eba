"""What the database's calls return. Each class's fields are in the order of its query's columns."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from typing import Any, Literal, TypeVar

import attrs

from echo_storage.records import from_json
from echo_storage.units import utc

Row = TypeVar("Row", bound=attrs.AttrsInstance)


@attrs.frozen
class Chat:
    """A session in the database.

    Attributes:
        id: The session's id, as it was given.
        user: Whose it is, or None if that was never saved.
        title: Its title, which is empty until one is saved.
        created: When the first thing was recorded for it, in UTC.
    """

    id: str
    user: str | None
    title: str
    created: datetime


@attrs.frozen
class Message:
    """One message of a session.

    Attributes:
        id: Its number. A later message has a higher one.
        session: The id of its session.
        role: Who spoke, such as `"user"`.
        content: Its text.
        data: The JSON that was kept with it, or None.
        created: When it was recorded, in UTC.
    """

    id: int
    session: str
    role: str
    content: str
    data: Any
    created: datetime


@attrs.frozen
class ToolCall:
    """One recorded call of a tool.

    Attributes:
        id: Its number. A later call has a higher one.
        session: The id of its session.
        tool: The tool's name.
        arguments: The JSON that the tool was given, or None.
        result: The text that the tool returned.
        is_error: Whether the call failed.
        created: When it was recorded, in UTC.
    """

    id: int
    session: str
    tool: str
    arguments: Any
    result: str
    is_error: bool
    created: datetime


@attrs.frozen
class Job:
    """A scheduled job.

    Attributes:
        name: What it was saved under.
        schedule: Your own description of when it recurs. The library does not read it.
        next_run: When it is due, in UTC. With None, it never is.
        payload: The JSON that was kept with it, or None.
    """

    name: str
    schedule: str
    next_run: datetime | None
    payload: Any


@attrs.frozen
class Cost:
    """The totals of one model on one day.

    Attributes:
        day: The day, at the offset from UTC that was asked for.
        model: The model's name.
        calls: How many costs were recorded.
        input_tokens: The sum of their input tokens.
        output_tokens: The sum of their output tokens.
        cost: The sum of their costs, in your own unit.
    """

    day: date
    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float


@attrs.frozen
class Approval:
    """A request for a person's consent, and what became of it.

    Attributes:
        id: Its number, which is never given to another.
        session: The id of the session that asked.
        action: What is to be approved.
        data: The JSON that was kept with it, or None.
        created: When it was requested, in UTC.
        status: `"pending"`, `"approved"` or `"denied"`.
        decided_by: Who decided, or None if it is pending or nobody was named.
    """

    id: int
    session: str
    action: str
    data: Any
    created: datetime
    status: Literal["pending", "approved", "denied"]
    decided_by: str | None


def _parse_json(text: Any) -> Any:
    return from_json(text, "A stored value")


# From a column's value to its field's, by the field's name. The other fields are stored as they are.
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "created": utc,
    "next_run": utc,
    "data": _parse_json,
    "arguments": _parse_json,
    "payload": _parse_json,
    "is_error": bool,
    "day": date.fromisoformat,
}


def parse_rows(row_type: type[Row], rows: Iterable[Sequence[Any]]) -> list[Row]:
    fields = attrs.fields(row_type)
    parsers = {column: _PARSERS[field.name] for column, field in enumerate(fields) if field.name in _PARSERS}
    parsed = []
    for row in rows:
        values = list(row)
        for column, parse in parsers.items():
            if values[column] is not None:
                values[column] = parse(values[column])
        parsed.append(row_type(*values))
    return parsed
