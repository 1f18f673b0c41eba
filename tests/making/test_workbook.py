import io
import itertools
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest

from echo_storage import InvalidArgumentError, LimitError, making
from echo_storage.making import delimited
from tests.making.pictures import picture


def made(text):
    return openpyxl.load_workbook(io.BytesIO(making.from_text(".xlsx", text, lambda _: io.BytesIO(picture())).data))


def values(sheet):
    return [list(row) for row in sheet.values]


def day(*parts):
    return datetime(*parts)  # noqa: DTZ001


WRITTEN = {
    "1200": (1200, "0"),
    "-1,200.50": (-1200.5, "#,##0.00"),
    "0.125": (0.125, "0.000"),
    "¥1,200": (1200, '"¥"#,##0'),
    "30元": (30, '0"元"'),
    "12.5%": (0.125, "0.0%"),
    "+3%": (0.03, "+0%;-0%"),
    "(500)": (-500, "0;(0)"),
    "１２": (12, "0"),
    "13800138000": (13800138000, "0"),
    "2024-01-05": (day(2024, 1, 5), "yyyy-mm-dd"),
    "2024年1月5日 8:30": (day(2024, 1, 5, 8, 30), "yyyy-mm-dd hh:mm:ss"),
    "'123": ("123", "@"),
}
TEXT = [
    *("007", "110101199003071234", "11010119900307123X", "+8613800138000", "12345678901234.56", "1,2", "12万", "4G"),
    *("01/02/2024", "1899-01-01", "NaN", "=1+1", "{=A1}", "@SUM(1)", "http://example.com", "<r><t>x</t></r>"),
]


def test_numbers_and_dates_are_real_and_what_is_in_doubt_stays_text():
    texts = [*WRITTEN, *TEXT]
    sheet = made("\t".join("h" for _ in texts) + "\n" + "\t".join(texts)).active
    cells = dict(zip(texts, sheet[2], strict=True))
    assert {text: (cells[text].value, cells[text].number_format) for text in WRITTEN} == WRITTEN
    assert [(cells[text].value, cells[text].data_type, cells[text].hyperlink) for text in TEXT] == [
        (text, "s", None) for text in TEXT
    ]


@pytest.mark.parametrize(
    "text",
    [
        '地区,编号,金额\n华东,007,"1,200.50"\n"华,北",123,8',
        '\ufeff地区, 编号, 金额\r\n华东, 007, "1,200.50",\r\n"华,北", 123, 8\r\n\r\n',
        "\n地区\t编号\t金额\n华东\t007\t1,200.50\n华,北\t123\t8\n",
        'sep=,\n地区,编号,金额,\n华东 ,007,1200.5,\n"华,北",123,8,\n,,,\n',
        "地区;编号;金额\n华东;007;1.200,50\n华,北;123;8\n",
        '```csv\n地区,编号,金额\n华东,007,1200.5\n"华,北",123,8\n```',
        "地区 | 编号 | 金额\n--- | --- | --:\n华东 | `007` | **1,200.50**\n华,北 | 123 | 8",
    ],
)
def test_a_table_is_the_same_however_it_is_typed(text):
    assert values(made(text).active) == [["地区", "编号", "金额"], ["华东", "007", 1200.5], ["华,北", "123", 8]]


def test_a_column_settles_which_is_the_day_or_its_dates_stay_text():
    sheet = made("a,b,c\n15/01/2024,1/15/2024,15/01/2024\n01/02/2024,01/02/2024,01/15/2024").active
    assert values(sheet)[2] == [day(2024, 2, 1), day(2024, 1, 2), "01/15/2024"]


def test_each_heading_is_a_sheet_that_looks_finished():
    table = "|地区|金额|\n|-|-|\n|" + "东" * 10 + "|1,234,567,890.12|\n|**合计**|~~5~~|\n\n"
    book = made(f"前言\n\n# 一/季度\n{table}注\n\n![](p)\n\n{table}# 空\n## History\n{table}## {'长' * 40}\n{table}")
    assert book.sheetnames == ["一-季度", "一-季度 (2)", "History (2)", "长" * 31]
    sheet = book.worksheets[0]
    assert [row[0] for row in values(sheet)] == ["地区", "东" * 10, "合计", None, "前言", "注"]
    assert (sheet["A1"].font.b, sheet["A2"].font.b, sheet["A3"].font.b, sheet["B3"].font.strike) == (1, 0, 1, 1)
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["A2"].font.name) == ("A2", "A1:B3", "Microsoft YaHei")
    assert 20 < sheet.column_dimensions["A"].width < 28
    assert 16 < sheet.column_dimensions["B"].width < 24
    assert len(sheet._images) == 1


def test_csv_below_headings_a_title_and_nothing_at_all():
    book = made("## 一\na,b\n1,2\n\n## 二\n月报,\n,\nc,d\n3\n")
    assert {sheet.title: values(sheet) for sheet in book} == {
        "一": [["a", "b"], [1, 2]],
        "二": [["月报", None], ["c", "d"], [3, None]],
    }
    assert values(made("").active) == []


@pytest.mark.parametrize(
    ("error", "message", "text"),
    [
        (InvalidArgumentError, "Line 3 has 3 cells", "a,b\nx,1\ny,1,200"),
        (InvalidArgumentError, "Line 2 has 2 cells", "金额\n1,200"),
        (InvalidArgumentError, "Line 3 is not valid CSV", 'a,b\n"x,1\ny,2'),
        (InvalidArgumentError, "below its header", "|a|b|\n|1|2|"),
        (InvalidArgumentError, "looks like JSON", '[{"a": 1, "b": 2}]'),
        (LimitError, "32,767 characters", "a\n" + "x" * 32_768),
        (LimitError, "32,767 characters", "a\n" + "x" * 200_000),
        (LimitError, "16,384 columns", "a," * 16_385),
        (LimitError, "2,000,000 cells", "a," * 9_999 + "\n1" * 300),
        (LimitError, "200 sheets", "# s\na\n" * 201),
    ],
    ids=["ragged", "unquoted", "quote", "no rule", "json", "cell", "huge cell", "columns", "cells", "sheets"],
)
def test_what_would_be_wrong_or_is_too_much_is_refused(error, message, text):
    with pytest.raises(error, match=message):
        made(text)


def test_typed_rows_keep_their_types():
    row = {
        "text": ("12", "12", "@"),
        "year": (2024, 2024, "0"),
        "money": (Decimal("1200.50"), 1200.5, "#,##0.00"),
        "mean": (10 / 3, pytest.approx(10 / 3), "#,##0.00"),
        "id": (110101199003071234, "110101199003071234", "@"),
        "infinite": (float("inf"), "inf", "@"),
        "yes": (True, True, "General"),
        "null": (None, None, "General"),
        "day": (date(2024, 1, 5), day(2024, 1, 5), "yyyy-mm-dd"),
        "moment": (datetime(2024, 1, 5, 8, tzinfo=UTC), day(2024, 1, 5, 8), "yyyy-mm-dd hh:mm:ss"),
        "clock": (time(8, 30), time(8, 30), "hh:mm:ss"),
        "long": (timedelta(hours=30), timedelta(hours=30), "[h]:mm:ss"),
        "list": ([1, 2], "[1, 2]", "@"),
    }
    data = making.from_rows(".xlsx", list(row), [[given for given, _, _ in row.values()]]).data
    cells = openpyxl.load_workbook(io.BytesIO(data)).active[2]
    assert [(cell.value, cell.number_format) for cell in cells] == [(value, shown) for _, value, shown in row.values()]


def test_endless_rows_are_refused():
    with pytest.raises(LimitError, match=r"Save it as \.csv"):
        making.from_rows(".xlsx", ["h"] * 100, itertools.repeat([1] * 100))


def test_saved_text_is_disarmed_and_numbers_are_not():
    rows = [["=1+1", -5], ["  @x", Decimal("1E+3")], ["-2+3", None], ["-5", "a,b"]]
    assert b"".join(delimited.to_csv(["+h", "值"], rows, ",")).decode() == (
        "\ufeff'+h,值\r\n'=1+1,-5\r\n'  @x,1000\r\n'-2+3,\r\n-5,\"a,b\"\r\n"
    )
    assert b"".join(delimited.to_markdown(["h"], [["a|*b\n<i>"]])) == b"| h |\n| --- |\n| a\\|\\*b<br>\\<i\\> |\n"
