"""A query, in the converter's process: read the files that are not cached, lock the database, and run the SQL."""

import contextlib
import gc
import io
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, TYPE_CHECKING, Any

from echo_storage.errors import LimitError, StorageError
from echo_storage.tables.bundle import Bundle
from echo_storage.tables.database import connect
from echo_storage.tables.protocol import Answer, Request, Source, write_answer
from echo_storage.text.documents.formats import Refusal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from echo_storage.tables.answering import ParquetFile


def work(inputs: Sequence[IO[bytes]], fields: Mapping[str, Any], output: IO[bytes]) -> None:
    request = Request(**{**fields, "sources": [Source(*each) for each in fields["sources"]]})
    with contextlib.ExitStack() as stack:
        # DuckDB takes a quarter of a second to load, which it can do while a workbook is being parsed.
        starting = stack.enter_context(ThreadPoolExecutor(1)).submit(connect, request.memory_bytes)
        files = []
        made = [stack.enter_context(tempfile.TemporaryFile()) for _ in inputs]
        for stream, source, bundle in zip(inputs, request.sources, made, strict=True):
            try:
                files.append(_open(starting, stream, source, bundle))
            except Refusal as refusal:
                raise refusal.error(source.path) from None
        database = stack.enter_context(starting.result())
        from echo_storage.tables.answering import answer_query

        try:
            answer = answer_query(database, files, request, stack)
        except StorageError as error:
            answer = Answer(error=str(error), is_past_limit=isinstance(error, LimitError))
        _hand_over(answer._replace(bundle_bytes=[bundle.seek(0, io.SEEK_END) for bundle in made]), output)
        for bundle in made:
            bundle.seek(0)
            shutil.copyfileobj(bundle, output)


def _hand_over(answer: Answer, output: IO[bytes]) -> None:
    try:
        write_answer(answer, output)
    except MemoryError:  # The converter would blame the file.
        output.seek(0)
        output.truncate()
        error = (
            "The result has values that are too large to return. Select less of them, such as with left(text, 1000)."
        )
        write_answer(Answer(error=error, is_past_limit=True, bundle_bytes=answer.bundle_bytes), output)


def _open(
    starting: "Future[DuckDBPyConnection]", stream: IO[bytes], source: Source, bundle: IO[bytes]
) -> "Bundle | ParquetFile":
    """The file's tables. If it had to be read, they are written to `bundle`."""
    if source.kind == "bundle":
        return Bundle(stream)
    if source.kind == "parquet":
        database = starting.result()
        from echo_storage.tables.answering import ParquetFile

        return ParquetFile(database, stream)
    from echo_storage.tables.storing import store_tables  # Most queries are of a cached file, and need none of it.

    gc.disable()  # It would go through millions of cells again and again, and they hold no cycles.
    try:
        store_tables(starting.result, stream, source, bundle)
    finally:
        gc.enable()
    return Bundle(bundle)
