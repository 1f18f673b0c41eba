"""Totalling a large workbook, beside pandas; and a CSV file of a million rows."""

import random
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import pandas
import xlsxwriter

from benchmarks.harness import MB, Row, race
from echo_storage import Layout, SpaceRouter

HEADER = ["序号", "客户", "地区", "金额", "日期", "编号", "数量"]
BY_REGION = "SELECT 地区, sum(金额) FROM t GROUP BY 地区"
# In a process of its own, whose only child is the converter.
PEAK_OF_CONVERTER = """
import resource, sys
from echo_storage import Layout, SpaceRouter
[(total,)] = SpaceRouter(Layout(sys.argv[1], None)).query("sales.csv", "SELECT sum(金额) FROM t").rows
print(total, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def sales(count):
    choose = random.Random(0)
    for n in range(count):
        region = choose.choice(["华东", "华北", "华南", "西部"])
        amount = Decimal(choose.randrange(10_000_000)) / 100
        day = date(2024, 1, 1) + timedelta(choose.randrange(366))
        yield [n + 1, f"客户{choose.randrange(5000)}", region, amount, day, f"{n:07}", choose.randrange(1, 50)]


def run(scratch, tree):
    path = scratch / "sales.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([HEADER, *sales(100_000)]):
            sheet.write_row(number, 0, row)
    files = SpaceRouter(Layout(scratch / "home", None))

    def forget():
        files.purge("/Workspace")
        files.write("sales.xlsx", path.read_bytes())

    def ours():
        files.query("sales.xlsx", BY_REGION)

    def theirs():
        pandas.read_excel(path, engine="calamine").groupby("地区")["金额"].sum()

    yield Row("first GROUP BY of a 100,000-row workbook", "pandas with calamine", *race(ours, theirs, 5, forget), 1)
    yield Row("a later GROUP BY", "pandas with calamine", *race(ours, theirs, 5), 0.25)

    text = "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *sales(1_000_000)])
    files.write("sales.csv", text)
    total, peak = subprocess.check_output(
        [sys.executable, "-c", PEAK_OF_CONVERTER, scratch / "home"], text=True
    ).split()
    assert Decimal(total) == sum(row[HEADER.index("金额")] for row in sales(1_000_000))
    allowed = 384 * MB + 24 * len(text.encode())  # What the converter gives any document of this size.
    yield Row("memory for a CSV file of a million rows", "the converter's limit", int(peak), allowed, 1, "B")
