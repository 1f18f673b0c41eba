import pytest

from tests.tables.reading import column, table, workbook


@pytest.mark.parametrize("total", ["", "总计,125"])
def test_the_groups_of_a_pivot_table_are_named(total):
    read = table("行标签,金额\n华东,120\n甲,100\n乙,20\n华北,5\n甲,5\n" + total)
    assert "rows 2, 5. If they are subtotals" in read.warnings


@pytest.mark.parametrize("amounts", [(5, 5, 5, 5, 5, 5), (3, 1, 2), (120, 100, 20, 5, 4), (0, 0)])
def test_ordinary_amounts_are_no_groups(amounts):
    assert not column(*amounts).warnings


@pytest.mark.parametrize(("second", "is_mixed"), [("[$€-407] #,##0", True), ('"$"#,##0.00', False), ("0%", False)])
def test_currencies_that_only_the_format_shows_are_noticed(second, is_mixed):
    def format_cells(sheet):
        sheet["B2"].number_format = '"$"#,##0'
        sheet["B3"].number_format = second

    read = table(workbook([["name", "amount"], ["a", 100], ["b", 20]], change=format_cells))
    assert ("several currencies" in read.warnings) == is_mixed


def test_a_column_of_several_currencies_is_noticed():
    assert "币种" in table("客户,币种,金额\n甲,USD,100\n乙,CNY,3").warnings
    assert not table("客户,币种,金额\n甲,CNY,100\n乙,CNY,3").warnings
