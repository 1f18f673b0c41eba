"""What the caller asks of the converter's process, and how the answer comes back."""

import itertools
import json
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, Any, Literal, NamedTuple

Kind = Literal["workbook", "delimited", "parquet", "bundle"]


class Source(NamedTuple):
    """One input of the job."""

    path: str  # As messages show it.
    kind: Kind
    encoding: str = "utf-8"


class Request(NamedTuple):
    sources: Sequence[Source]
    sql: str | None
    sheet: str | None
    limit: int
    seconds: float
    memory_bytes: int


class Answer(NamedTuple):
    """The start of the job's output. The bundles that it made follow, also if the SQL failed."""

    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str] = ()
    truncated: bool = False
    error: str = ""
    is_past_limit: bool = False  # The kind of error.
    bundle_bytes: Sequence[int] = ()  # For each source. 0 if none was made.


_READERS: dict[str, Callable[[Any], object]] = {
    "decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "duration": lambda microseconds: timedelta(microseconds=microseconds),
    "bytes": bytes.fromhex,
    "map": dict,
}
_TAG = "\0type"
_NESTING_TYPES = {dict, list, tuple}
_ROWS_IN_A_LINE = 64


def write_answer(answer: Answer, output: IO[bytes]) -> None:
    """The rows go a few at a time, since as one text they would take twice their memory again, or far more."""
    encode = json.JSONEncoder(default=_tagged).encode
    for start in range(0, len(answer.rows), _ROWS_IN_A_LINE):
        rows = answer.rows[start : start + _ROWS_IN_A_LINE]
        if not _NESTING_TYPES.isdisjoint(map(type, itertools.chain.from_iterable(rows))):
            rows = _with_tagged_maps(rows)
        output.write(encode({"rows": rows}).encode() + b"\n")
    output.write(encode(answer._replace(rows=())).encode() + b"\n")


def read_answer(output: IO[bytes]) -> Answer:
    """As JSON, and not pickled, since the process that wrote it has parsed a stranger's file."""
    decode = json.JSONDecoder(object_hook=_untagged).decode
    rows = []
    while isinstance(line := decode(output.readline().decode()), dict):
        rows += line["rows"]
    return Answer(*line)._replace(rows=rows)


def _with_tagged_maps(value: Any) -> Any:
    """A map or a struct goes as pairs. JSON's keys are only text, and those of `histogram` are dates or numbers."""
    if isinstance(value, dict):
        keys = (str(key) if type(key) in _NESTING_TYPES else key for key in value)
        return {_TAG: "map", "value": list(zip(keys, map(_with_tagged_maps, value.values()), strict=True))}
    if isinstance(value, list | tuple):
        return [_with_tagged_maps(each) for each in value]
    return value


def _tagged(value: object) -> object:
    if isinstance(value, Decimal):
        return {_TAG: "decimal", "value": str(value)}
    if isinstance(value, datetime | date | time):
        return {_TAG: type(value).__name__, "value": value.isoformat()}
    if isinstance(value, timedelta):
        return {_TAG: "duration", "value": value // timedelta(microseconds=1)}
    if isinstance(value, bytes):
        return {_TAG: "bytes", "value": value.hex()}
    return str(value)


def _untagged(fields: dict[str, Any]) -> object:
    return _READERS[fields[_TAG]](fields["value"]) if _TAG in fields else fields
