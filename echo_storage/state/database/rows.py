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
    """A row of `sessions`."""

    id: str
    user: str | None
    title: str
    created: datetime


@attrs.frozen
class Message:
    id: int
    session: str
    role: str
    content: str
    data: Any
    created: datetime


@attrs.frozen
class ToolCall:
    id: int
    session: str
    tool: str
    arguments: Any
    result: str
    is_error: bool
    created: datetime


@attrs.frozen
class Job:
    """`schedule` means what the host takes it to mean. A job with no `next_run` is never due."""

    name: str
    schedule: str
    next_run: datetime | None
    payload: Any


@attrs.frozen
class Cost:
    """The totals of one model on one day."""

    day: date
    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float


@attrs.frozen
class Approval:
    id: int
    session: str
    action: str
    data: Any
    created: datetime
    status: Literal["pending", "approved", "denied"]
    decided_by: str | None


_PARSERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("created", "next_run"), utc),
    **dict.fromkeys(("data", "arguments", "payload"), lambda text: from_json(text, "A stored value")),
    "is_error": bool,
    "day": date.fromisoformat,
}


def parse_rows(kind: type[Row], rows: Iterable[Sequence[Any]]) -> list[Row]:
    parsers = [_PARSERS.get(field.name) for field in attrs.fields(kind)]
    return [
        kind(
            *(
                value if parse is None or value is None else parse(value)
                for parse, value in zip(parsers, row, strict=True)
            )
        )
        for row in rows
    ]
