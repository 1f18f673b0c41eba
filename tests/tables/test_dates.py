from datetime import date, timedelta

import pytest

from tests.tables.reading import column, table, workbook


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "2024.01.31", "2024年1月31日", "２０２４年０１月３１日", "24年1月31号"),
        *("31/01/2024", "1/31/2024", "31.01.2024", "31-01-24", "1/31/24", "2024年1月31日 星期三"),
        *("31 Jan 2024", "Jan 31, 2024", "31-Jan-24", "January 31st, 2024", "31. Januar 2024", "Wed, 31 Jan 2024"),
        *("2024-01-31 00:00:00", "2024. 1. 31."),
    ],
)
def test_a_date_is_read_however_it_is_spelled(text):
    read = column(text, "2023-05-06")
    assert read.types["x"] == "DATE"
    assert read["x"] == ["2024-01-31", "2023-05-06"]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31T15:04:00", "1/31/2024 3:04 PM", "2024/1/31 下午3:04", "2024年1月31日15时04分"),
        *("2024-01-31T15:04:00Z", "2024-01-31T23:04:00+08:00", "2024-01-31 09:34:00-0530"),
    ],
)
def test_a_time_is_kept_and_a_zone_becomes_utc(text):
    assert column(text, "2023-05-06")["x"] == ["2024-01-31 15:04:00", "2023-05-06 00:00:00"]


def test_the_column_settles_day_and_month():
    assert column("01/02/2024", "13/02/2024")["x"] == ["2024-02-01", "2024-02-13"]
    assert column("01/02/2024", "02/13/2024")["x"] == ["2024-01-02", "2024-02-13"]
    assert column("01.02.2024", "03.04.2024")["x"] == ["2024-02-01", "2024-04-03"]


def test_day_and_month_that_could_be_swapped_are_not_guessed():
    read = column("01/01/2024", "01/02/2024")
    assert read["x"] == ["01/01/2024", "01/02/2024"]
    assert "B3 '01/02/2024' is ambiguous: it could be 2024-02-01 or 2024-01-02" in read.warnings
    assert "different orders" in column("13/02/2024", "02/13/2024").warnings
    assert "ambiguous" in column("24/01/15", "24/02/15", name="日期").warnings


def test_a_number_is_a_date_only_where_the_column_says_so():
    assert column("45322", "20240201", name="日期")["日期"] == ["2024-01-31", "2024-02-01"]
    assert column("2024-01-30", "2024-01-29", "45322")["x"][2] == "2024-01-31"
    for name in ("x", "Sales to date", "响应时间"):
        assert column("45322", "45323", name=name)[name] == [45322, 45323]


def test_an_impossible_date_is_named():
    read = column("2024-01-31", "2024-02-30", "2024-03-01")
    assert read["x"] == ["2024-01-31", None, "2024-03-01"]
    assert "B3 '2024-02-30'" in read.warnings


def test_a_workbooks_dates_and_durations_mix_with_typed_ones():
    rows = [["day", "worked"], [date(2024, 1, 31), timedelta(hours=30)], ["2024年2月1日", "1:30"]]
    read = table(workbook(rows))
    assert read["day"] == ["2024-01-31", "2024-02-01"]
    assert read["worked"] == ["30:00:00", "1:30:00"]
    assert read.types["worked"] == "INTERVAL"
