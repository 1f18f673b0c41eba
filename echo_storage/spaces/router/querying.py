"""The router's call that runs SQL over tables."""

import contextlib
import os
from collections.abc import Iterable

from echo_storage.errors import InvalidArgumentError, LimitError, quoted, require_count, require_text
from echo_storage.spaces.paths import VirtualPath
from echo_storage.spaces.querying import OpenFile, QueryResult, query
from echo_storage.spaces.router.base import RouterBase
from echo_storage.spaces.router.reading import open_at
from echo_storage.text.clipping import well_formed

MAX_OTHERS = 32
MAX_SQL_CHARACTERS = 100_000


class Querying(RouterBase):
    def query(
        self,
        path: VirtualPath,
        sql: str | None = None,
        *,
        sheet: str | None = None,
        others: Iterable[VirtualPath] = (),
        limit: int = 1000,
    ) -> QueryResult:
        """Run one SELECT over a workbook, or a CSV, TSV or Parquet file. This needs the `tables` extra.

        Titles, notes, repeated headers and total rows are left out, and numbers and dates are read however they are
        spelled. The result's `notes` say what was done.

        Args:
            path: The file. Its first sheet with data is the table `t`, and every sheet also goes by its own name.
            sql: The statement, in DuckDB's dialect. Without it, the result has the first rows of `t`, and its `notes`
                have each table's columns, types and count of rows.
            sheet: The sheet that is `t`, in place of the first.
            others: More files, which are the tables `t2`, `t3` and so on.
            limit: The most rows to return. The SQL itself sees every row.

        Returns:
            The columns, the rows and the notes.

        Raises:
            NotFoundError: A file is not there.
            InvalidArgumentError: The SQL is wrong or is no SELECT, there is no such sheet, or a file has no table.
                The message lists the real columns or sheets.
            NotTextError: A file is of another kind, is damaged or is encrypted.
            LimitError: A file is too large, or the query ran out of time or memory.
            MissingExtraError: The `tables` extra is not installed.
        """
        if sql is not None:
            sql = _checked(sql)
        if sheet is not None:
            require_text("sheet", sheet)
        require_count("limit", limit)
        with contextlib.ExitStack() as stack:
            files = []
            for each in [path, *_paths(others)]:
                place, stream = self._routes.read(each, open_at)
                files.append(OpenFile(place, stack.enter_context(stream)))
            return query(files, sql, sheet, limit)


def _checked(sql: str) -> str | None:
    require_text("sql", sql, empty=True)
    if len(sql) > MAX_SQL_CHARACTERS:
        raise LimitError(f"sql has over {MAX_SQL_CHARACTERS:,} characters, the limit.")
    if "\0" in sql:
        raise InvalidArgumentError("sql cannot hold a NUL character. Leave it out.")
    return well_formed(sql).strip() or None


def _paths(others: Iterable[VirtualPath]) -> list[VirtualPath]:
    if isinstance(others, str | os.PathLike):
        return [others]
    if not isinstance(others, Iterable):
        raise InvalidArgumentError(f"others must be a list of paths, not {quoted(others)}.")
    paths = list(others)
    if len(paths) > MAX_OTHERS:
        raise LimitError(f"others has {len(paths):,} files, past the limit of {MAX_OTHERS}.")
    return paths
