from decimal import Decimal

import pytest

from tests.tables.reading import column, table, workbook


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(text, "1200.5") for text in ("1,200.50", "¥1,200.50", "￥ 1,200.50", "$1200.5", "1.200,50 €", "1 200,5")],
        *[(text, "1200.5") for text in ("1\u202f200,50", "CHF 1'200.50", "１，２００．５", "1200.5元", "Rs.1,200.50")],
        *[(text, "-500") for text in ("(500)", "（500）", "500-", "−500", "-¥500", "¥-500", "($500.00)", "$ (500)")],
        ("1,200", "1200"),
        ("12%", "0.12"),
        ("-1,5 %", "-0.015"),
        ("3‰", "0.003"),
        ("1.2万", "12000"),
        ("3亿元", "300000000"),
        ("5千克", "5"),
        ("12,34,567", "1234567"),
        ("1.5E+3", "1500"),
        ("+7", "7"),
        (".5", "0.5"),
        ("12,-", "12"),
        ("12 kg", "12"),
        ("'12", "12"),
    ],
)
def test_a_number_is_read_however_it_is_written(text, value):
    assert column(text, "3")["x"] == [Decimal(value), 3]


@pytest.mark.parametrize(
    "cells",
    [
        ("007", "12"),
        ("110101199003074518", "110101199003074519"),
        ("11010119900307451X", "110101199003074518"),
        ("+8613800138000", "+8613800138001"),
        ("1月", "2月"),
        ("2023年", "2024年"),
        ("101", "102", "A3"),
        ("1.2.10", "1.3.11"),
        ("10-20", "20-30"),
        ("NA", "EU"),
    ],
)
def test_ids_and_labels_stay_text(cells):
    assert column(*cells)["x"] == list(cells)


def test_a_code_keeps_the_zeros_that_its_format_or_formula_gives_it():
    def pad(sheet):
        sheet["A2"].number_format = sheet["A3"].number_format = "000"

    assert table(workbook([["code", "n"], [7, 1], [120, 2]], change=pad))["code"] == ["007", "120"]
    assert table('code,n\n="007",1\n="120",2')["code"] == ["007", "120"]


def test_an_id_that_a_spreadsheet_has_rounded_is_text_with_a_warning():
    read = table(workbook([["身份证", "n"], [110101199003074518.0, 1], [110101199003079999.0, 2]]))
    assert read.types["身份证"] == "VARCHAR"
    assert "15 digits" in read.warnings


@pytest.mark.parametrize("marker", ["NA", "N/A", "n/a", "-", "—", "null", "NaN", "/", "无", "¥ -"])
def test_a_marker_of_no_value_is_null_among_numbers(marker):
    read = column(marker, "1.5", marker, marker)
    assert read["x"] == [None, Decimal("1.5"), None, None]
    assert "B2" in read.notes
    assert not read.warnings


@pytest.mark.parametrize("stray", ["about 12", "待定", "#DIV/0!", "inf", "12..5", "=B2*2", "1\n2"])
def test_a_cell_that_is_no_number_is_named(stray):
    read = column("10", stray, "20")
    assert read["x"] == [10, None, 20]
    assert f"B3 {stray!r}" in read.warnings


def test_money_is_exact_whatever_noise_a_workbook_has():
    read = table(workbook([["a", "x"], ["p", 0.1], ["q", 0.1 + 0.2], ["r", 1234.56 - 1234.5], ["s", 250]]))
    assert read.types["x"] == "DECIMAL(38,2)"
    assert read.sum("x") == Decimal("250.46")
    assert column("12345678901234567.89", "0.01").sum("x") == Decimal("12345678901234567.90")


def test_tiny_and_endless_fractions_are_not_rounded_away():
    read = table(workbook([["a", "x", "y"], ["p", 1 / 3, 1e-12], ["q", 2, 3e-12]]))
    assert read["x"] == [Decimal("0.333333333333333"), 2]
    assert read["y"] == [Decimal("1e-12"), Decimal("3e-12")]
    assert "floating point" in read.notes


def test_the_column_settles_the_decimal_mark():
    assert column("1,200", "3,5")["x"] == [Decimal("1.2"), Decimal("3.5")]
    assert column("1.200", "3,50")["x"] == [1200, Decimal("3.5")]
    assert column("1.200", "1.200.000")["x"] == [1200, 1200000]
    assert column("1,200", "3.5", delimiter=";")["x"] == [1200, Decimal("3.5")]
    assert "ambiguous" not in column("1,200", "3.5").notes


def test_another_column_settles_the_decimal_mark_and_a_note_says_so():
    read = table("Ort;Menge;Preis\nKöln;1.200;3,50\nUlm;800;4,00")
    assert read["Menge"] == [1200, 800]
    assert "B2 '1.200' is ambiguous" in read.notes


@pytest.mark.parametrize("cells", [("1,200", "800"), ("1.200", "800"), ("1,200", "2.5", "3,5")])
def test_a_mark_that_nothing_settles_is_not_guessed(cells):
    read = column(*cells, delimiter=";")
    assert read["x"] == list(cells)
    assert f"B2 '{cells[0]}' is ambiguous" in read.warnings


def test_a_thousands_comma_that_the_column_does_not_prove_is_reported():
    assert "it is 1200 with a decimal point, 1.2 with a decimal comma" in column("1,200", "800").notes
    assert "ambiguous" in column("1,200", "800", delimiter="\t").warnings


@pytest.mark.parametrize("cells", [("$5", "¥7"), ("5 kg", "7 g")])
def test_two_currencies_or_units_are_never_added(cells):
    read = column(*cells)
    assert read.types["x"] == "VARCHAR"
    assert "B2" in read.warnings
    assert "B3" in read.warnings


def test_a_scale_in_the_heading_is_not_applied_twice():
    assert column("12万", "13", name="金额(万元)")["金额(万元)"] == [12, 13]


def test_a_plain_number_among_percentages_is_reported():
    assert "B3 '15'" in column("12%", "15").warnings


def test_formulas_that_were_never_calculated_are_not_zero():
    read = table(workbook([["a", "n", "x"], ["p", 1, "=B2*2"], ["q", 2, "=B3*2"]]))
    assert read.types["x"] == "VARCHAR"
    assert "never calculated: C2" in read.warnings


def test_true_is_not_one():
    read = table(workbook([["a", "paid", "n"], ["p", True, 1], ["q", False, True], ["r", True, 2]]))
    assert read.types["paid"] == "BOOLEAN"
    assert read["n"] == [1, None, 2]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("金额(万元)", ("12万", "3", "1亿"), [12, 3, 10_000]),
        ("金额（千万元）", ("12", "5000万"), [12, 5]),
        ("万科销售额", ("12万", "3000"), [120_000, 3000]),
        ("重量(千克)", ("2千", "300"), [2000, 300]),
    ],
)
def test_a_column_counts_in_the_scale_of_its_heading(name, cells, values):
    assert column(*cells, name=name)[name] == values


def test_a_title_settles_the_scale_of_a_mixed_column():
    read = table("销售表\n单位：万元\n地区,金额\n华东,12万\n华北,3")
    assert read["金额"] == [12, 3]
    assert "counted in 万" in read.warnings


@pytest.mark.parametrize(("name", "odd"), [("金额(万元)", "5000元"), ("Revenue", "1.2M")])
def test_a_cell_of_another_scale_is_not_added(name, odd):
    read = column("12", odd, "3", name=name)
    assert read.types[name] == "VARCHAR"
    assert f"B3 {odd!r}" in read.warnings


@pytest.mark.parametrize("marked", ["100¹", "200②"])
def test_the_mark_of_a_footnote_is_no_digit(marked):
    read = column("5", marked, "7")
    assert read["x"] == [5, None, 7]
    assert marked in read.warnings
