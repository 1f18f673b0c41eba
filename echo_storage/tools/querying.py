"""The tool that runs SQL over spreadsheets."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

import attrs

from echo_storage.errors import InvalidArgumentError, LimitError
from echo_storage.spaces.querying import QueryResult, shown
from echo_storage.tables.notes import WARNING
from echo_storage.text.clipping import one_line, shorten, size_of
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import tool
from echo_storage.tools.making import check_table_name, save_table
from echo_storage.tools.results import ToolResult
from echo_storage.tools.values import WRITES

MAX_SAVED_ROWS = 1_048_575  # What a sheet holds below its header.

_MAX_SHOWN_ROWS = 200
_FIRST_ROWS = 10
_CELL_BYTES = 400
_FOOTER_BYTES = 140
_FENCED = re.compile(r"```(?:sql)?(.*)```", re.DOTALL | re.IGNORECASE)


@tool(
    "Total, filter or join a workbook, CSV or Parquet file with SQL. Titles and total rows are left out. "
    "Call it without sql first, to see the columns.",
    needs="files",
    read_only=True,
    opt_in=True,
    prompt={
        "en": "For any sum or count over a table, use query_table and heed its warnings. Do not add up rows yourself.",
        "zh": "对表格求和或计数时，请用 query_table 并留意它的警告，不要自己逐行相加。",
    },
)
def query_table(
    context: Context,
    path: Annotated[str, "The file: table t."],
    sql: Annotated[str | None, "One DuckDB SELECT. Sheets also go by name."] = None,
    sheet: Annotated[str | None, "The sheet that is t."] = None,
    others: Annotated[Sequence[str], "More files: t2, t3..."] = (),
    save_as: Annotated[str | None, "Save every row to this .xlsx or .csv path.", WRITES] = None,
) -> ToolResult:
    if sql and (fenced := _FENCED.fullmatch(sql.strip())):
        sql = fenced[1]
    if save_as is None:
        limit = _MAX_SHOWN_ROWS if sql else _FIRST_ROWS
        result = context.files.query(path, sql, sheet=sheet, others=others, limit=limit)
        advice = "Aggregate, or use LIMIT and OFFSET." if sql else "Give sql to use them all."
        return ToolResult(_text(result, context.budget, f"There are more. {advice}"))

    check_table_name(save_as)
    if context.files.resolve(save_as) in map(context.files.resolve, [path, *others]):
        raise InvalidArgumentError("save_as names a file that the query reads, which would be lost. Give a new name.")
    result = context.files.query(path, sql, sheet=sheet, others=others, limit=MAX_SAVED_ROWS)
    if result.truncated:
        raise LimitError(f"The result has over {MAX_SAVED_ROWS:,} rows, the limit, so nothing was saved. Select fewer.")
    saved = save_table(context, save_as, result.columns, result.rows, notes=[f"It has {_count(len(result.rows))}."])
    preview = attrs.evolve(result, rows=result.rows[:_FIRST_ROWS], truncated=len(result.rows) > _FIRST_ROWS)
    return attrs.evolve(saved, text=_text(preview, context.budget, "The file has them all.", saved.text))


def _text(result: QueryResult, budget: int, if_more: str, saved: str = "") -> str:
    """Warnings, then rows, then the other notes. The notes get up to two thirds of the room."""
    room = budget - _FOOTER_BYTES - size_of(saved)
    notes = _fitting(map(one_line, result.notes), room * 2 // 3)
    room -= sum(size_of(note) + 1 for note in notes)
    header, *rows = _fitting(map(_line, [result.columns, *result.rows]), room)

    lines = [note for note in notes if note.startswith(WARNING)]
    remarks = notes[len(lines) :]
    if saved:
        lines.append(saved)
    lines += [header, *rows]
    if result.truncated or len(rows) < len(result.rows):
        lines.append(f"[Only the first {_count(len(rows))}. {if_more}]")
    else:
        lines.append(f"[{_count(len(rows))}]")
    lines += remarks
    if unshown := result.notes[len(notes) :]:
        warnings = sum(note.startswith(WARNING) for note in unshown)
        lines.append(f"[{len(unshown)} more notes do not fit, {warnings} of them warnings]")
    return "\n".join(lines)


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    """As many whole lines as fit, or the start of the first."""
    fitting: list[str] = []
    for line in lines:
        if size_of(line) >= room:
            return fitting or [shorten(line, max(room - 1, 16))]
        fitting.append(line)
        room -= size_of(line) + 1
    return fitting


def _line(cells: Sequence[object]) -> str:
    return "\t".join("NULL" if cell is None else shorten(one_line(shown(cell)), _CELL_BYTES) for cell in cells)


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"
