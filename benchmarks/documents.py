"""Reading a large workbook, beside the library that parses it."""

from datetime import date, timedelta

import openpyxl
from python_calamine import CalamineWorkbook

from benchmarks.harness import Row, race
from echo_storage import Layout, SpaceRouter


def run(scratch, tree):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for n in range(100_000):
        sheet.append([n, f"客户{n % 5000}", "华东", n * 1.25, date(2024, 1, 1) + timedelta(n % 300), f"{n:06}", n % 7])
    book.save(scratch / "sales.xlsx")
    files = SpaceRouter(Layout(scratch / "home", None))

    def forget():
        files.purge("/Workspace")
        files.write("sales.xlsx", (scratch / "sales.xlsx").read_bytes())

    def load():
        CalamineWorkbook.from_path(scratch / "sales.xlsx").get_sheet_by_index(0).to_python()

    first = race(lambda: files.read_page("sales.xlsx"), load, 5, forget)
    yield Row("first page of a 100,000-row workbook", "python-calamine", *first, 2)
    later = race(lambda: files.read_page("sales.xlsx", offset=90_000), load, 5)
    yield Row("a later page", "python-calamine", *later, 0.05)
