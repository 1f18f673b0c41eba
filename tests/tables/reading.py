"""Reading and querying tables in the test's own process."""

import contextlib
import io
import json
import tempfile
from decimal import Decimal

import openpyxl

from echo_storage.tables.cleaning import tables_of
from echo_storage.tables.delimited import read_delimited
from echo_storage.tables.job import work
from echo_storage.tables.notes import WARNING
from echo_storage.tables.workbooks import read_workbook
from tests.documents import saved


class Read:
    """A clean table: its columns by name, as Python's values."""

    def __init__(self, table):
        self.names = [column.name for column in table.columns]
        self.types = {column.name: column.type for column in table.columns}
        self._columns = {column.name: column for column in table.columns}
        notes = [*table.notes, *(note for column in table.columns for note in column.notes)]
        self.notes = "\n".join(notes)
        self.warnings = "\n".join(note for note in notes if note.startswith(WARNING))

    def __getitem__(self, name):
        column = self._columns[name]
        kind = Decimal if column.is_numeric else str
        return [kind(value) if value else None for value in column.values]

    def sum(self, name):
        return sum(filter(None, self[name]))


def tables(content):
    """Of CSV text, or of a workbook's bytes."""
    if isinstance(content, str):
        sheets = [read_delimited(io.StringIO(content, newline=""))]
    else:
        sheets = read_workbook(io.BytesIO(content))
    return [Read(table) for sheet in sheets for table in tables_of(sheet)]


def table(content):
    [only] = tables(content)
    return only


def column(*cells, name="x", delimiter=","):
    """A table in which these cells are the column `name`."""
    lines = [f'r{index}{delimiter}"{cell}"' for index, cell in enumerate(cells)]
    return table("\n".join([f"label{delimiter}{name}", *lines]))


def workbook(rows=(), merged=(), change=lambda sheet: None, **more_sheets):
    book = openpyxl.Workbook()
    book.active.title = "销售"
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    change(book.active)
    for name, its_rows in more_sheets.items():
        sheet = book.create_sheet(name)
        for row in its_rows:
            sheet.append(row)
    return saved(book.save)


def run_here(job, inputs, request, name):
    """Stands in for `run_job`."""
    with contextlib.ExitStack() as stack:
        copies = [stack.enter_context(tempfile.TemporaryFile()) for _ in inputs]
        for copy, stream in zip(copies, inputs, strict=True):
            stream.seek(0)
            copy.write(stream.read())
            copy.seek(0)
        work(copies, json.loads(json.dumps(request)), output := io.BytesIO())
    output.seek(0)
    return output
