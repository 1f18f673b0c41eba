"""SQL over stored files. Their clean tables are cached with their owner's converted text."""

import contextlib
import hashlib
import io
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import IO, Any, NamedTuple

import attrs

from echo_storage.display import Shown, Table
from echo_storage.errors import InvalidArgumentError, LimitError, NotTextError
from echo_storage.spaces.routing import Place
from echo_storage.tables import bundle
from echo_storage.tables.notes import WARNING
from echo_storage.tables.protocol import Answer, Request, Source, read_answer
from echo_storage.text.documents.converting import Job, run_job
from echo_storage.text.documents.formats import DAMAGED, WORKBOOK, Refusal, format_of, is_document_name
from echo_storage.text.encodings import codec_of
from echo_storage.text.media import extension
from echo_storage.text.source import plain_text
from echo_storage.units import MB
from echo_storage.volume.streams import sha256_of

MAX_SECONDS = 30.0  # For the SQL. Reading the files has the converter's own limit.
MAX_MEMORY = 512 * MB  # Likewise.

_JOB = Job("echo_storage.tables.job", ["duckdb"], "tables", base_memory=MAX_MEMORY + 384 * MB, purpose="queried")
_PARQUET = b"PAR1"
_ENDING = "tables"
_NO_TABLE = "is not a table. A query reads a workbook, or a CSV, TSV or Parquet file."


@attrs.frozen
class QueryResult(Shown):
    """The answer to a query.

    Attributes:
        columns: The names of its columns.
        rows: A tuple for each row. Whole numbers are `int`, other exact numbers are `Decimal`, and null is None.
        notes: What was left out of the tables or reinterpreted. A note that may mean that a total is not the one
            wanted starts with `Warning:`, and those come first.
        truncated: Whether there were more rows than `limit`.
    """

    columns: Sequence[str]
    rows: Sequence[tuple[Any, ...]]
    notes: Sequence[str]
    truncated: bool

    def _table(self) -> Table:
        # Here a time is the sheet's own, which the table would show as UTC.
        rows = ([None if cell is None else shown(cell) for cell in row] for row in self.rows)
        warnings = [note for note in self.notes if note.startswith(WARNING)]
        more = ["There are more rows."] if self.truncated else []
        return Table(self.columns, rows, [*warnings, *more, *self.notes[len(warnings) :]])


class OpenFile(NamedTuple):
    place: Place
    stream: IO[bytes]


class _Input(NamedTuple):
    source: Source
    stream: IO[bytes]
    digest: str = ""  # Under which its tables are cached.


def shown(value: object) -> str:
    """A value of a result as text. A `Decimal` never has an exponent."""
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def query(files: Sequence[OpenFile], sql: str | None, sheet: str | None, limit: int) -> QueryResult:
    with contextlib.ExitStack() as stack:
        inputs = [_input(file, stack) for file in files]
        request = Request([each.source for each in inputs], sql, sheet, limit, MAX_SECONDS, MAX_MEMORY)
        name = " or ".join(file.place.path for file in files)
        try:
            output = stack.enter_context(run_job(_JOB, [each.stream for each in inputs], request._asdict(), name))
        except Refusal as refusal:
            raise refusal.error(name) from None
        answer = read_answer(output)
        for file, each, size in zip(files, inputs, answer.bundle_bytes, strict=True):
            if size:
                _keep(file.place, each.digest, output, size)
    return _result(answer)


def _input(file: OpenFile, stack: contextlib.ExitStack) -> _Input:
    """The file's cached tables or, failing that, the file."""
    space, key = file.place
    path = file.place.path
    stream = file.stream
    if stream.read(len(_PARQUET)) == _PARQUET and _ends_as_parquet(stream):
        return _Input(Source(path, "parquet"), stream)
    if extension(key) == ".parquet":
        raise NotTextError(f"{path} {DAMAGED}")
    document = format_of(stream, extension(key))
    if document not in (None, WORKBOOK):
        raise NotTextError(f"{path} {_NO_TABLE}")

    encodings = space.config.text.encodings
    digest = hashlib.sha256(f"{bundle.VERSION} {sha256_of(stream)} {encodings}".encode()).hexdigest()
    if cached := space.conversions.recall(digest, _ENDING):
        stack.enter_context(cached)
        with contextlib.suppress(ValueError):  # It is derived, so damage to it only costs time.
            bundle.Bundle(cached)
            return _Input(Source(path, "bundle"), cached)
    if document:
        return _Input(Source(path, "workbook"), stream, digest)
    try:
        text = plain_text(stream, path, encodings)
    except NotTextError:
        if is_document_name(extension(key)):
            raise
        raise NotTextError(f"{path} {_NO_TABLE}") from None
    return _Input(Source(path, "delimited", codec_of(stream, text.encoding)), stream, digest)


def _ends_as_parquet(stream: IO[bytes]) -> bool:
    stream.seek(-len(_PARQUET), io.SEEK_END)
    return stream.read() == _PARQUET


def _keep(place: Place, digest: str, output: IO[bytes], size: int) -> None:
    space, key = place
    end = output.tell() + size
    space.conversions.keep(digest, _ENDING, _blocks_until(output, end))
    output.seek(end)
    if space.files.stat(key) is None:  # It was purged while it was being read.
        space.conversions.erase()


def _blocks_until(stream: IO[bytes], end: int) -> Iterator[bytes]:
    while block := stream.read(min(MB, end - stream.tell())):
        yield block


def _result(answer: Answer) -> QueryResult:
    if answer.error:
        raise LimitError(answer.error) if answer.is_past_limit else InvalidArgumentError(answer.error)
    return QueryResult(answer.columns, [tuple(row) for row in answer.rows], answer.notes, answer.truncated)
