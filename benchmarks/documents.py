"""Reading a large workbook, beside the library that parses it, and a later page, beside that of a small file."""

from datetime import date, timedelta

import xlsxwriter
from python_calamine import CalamineWorkbook

from benchmarks.harness import Row, race
from echo_storage import Layout, SpaceRouter


def workbook(path, rows, *, marked=False):
    """With `marked`, every row has a sum of money and a percentage, and some are hidden, struck out or merged."""
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet("Sales")
        money = book.add_format({"num_format": '"¥"#,##0.00'}) if marked else None
        percent = book.add_format({"num_format": "0.0%"}) if marked else None
        struck = book.add_format({"font_strikeout": True})
        for n in range(rows):
            day = date(2024, 1, 1) + timedelta(n % 300)
            sheet.write_row(n, 0, [n, f"客户{n % 5000}", "华东", None, day, f"{n:06}"])
            sheet.write_number(n, 3, n * 1.25, money)
            sheet.write_number(n, 6, n % 7 / 100, percent)
        for n in range(0, rows if marked else 0, 1000):
            sheet.set_row(n, options={"hidden": True})
            sheet.write_number(n + 1, 0, n + 1, struck)
            sheet.merge_range(n + 2, 7, n + 3, 7, "合并")
            sheet.write_comment(n + 4, 1, "待核对")
        book.add_worksheet("Notes").write_column(0, 0, [f"第{n}条" for n in range(300)])
    return path


def first_page(files, path):
    def forget():
        files.purge("/Workspace")
        files.write(path.name, path.read_bytes())

    def load():
        CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()

    return race(lambda: files.read_page(path.name), load, 5, forget)


def run(scratch, tree):
    files = SpaceRouter(Layout(scratch / "home", None))
    plain = first_page(files, workbook(scratch / "plain.xlsx", 100_000))
    yield Row("first page of a 100,000-row workbook", "python-calamine", *plain, 2.5)
    marked = first_page(files, workbook(scratch / "large.xlsx", 100_000, marked=True))
    yield Row("the same, with marks in every row", "python-calamine", *marked, 2.5)

    files.write("small.xlsx", workbook(scratch / "small.xlsx", 1000, marked=True).read_bytes())
    for size in ("large", "small"):
        files.write(f"{size}.log", files.read_text(f"{size}.xlsx"))

    def later_page(ending):
        return race(
            lambda: files.read_page(f"large.{ending}", offset=90_000),
            lambda: files.read_page(f"small.{ending}", offset=500),
            51,
        )

    yield Row("a later page of it", "a page of 1,000 rows", *later_page("xlsx"), 2)
    sections = race(
        lambda: files.read_page("large.xlsx", section="Notes"),
        lambda: files.read_page("small.xlsx", section="Notes"),
        51,
    )
    yield Row("its last sheet", "that after 1,000 rows", *sections, 2)
    yield Row("a later page of 100,000 lines of text", "a page of 1,000 lines", *later_page("log"), 2)
