import io
from decimal import Decimal

import pytest
import xlsxwriter

from tests.documents import xls
from tests.tables.reading import table, workbook

ROWS = "地区,产品,金额\n华东,甲,100\n华东,乙,250\n华北,甲,40\n"


@pytest.mark.parametrize(
    "label",
    [
        *("合计", "小计", "总计", "合　计：", "總計", "合计（元）"),
        *("Total", "TOTAL:", "Grand Total", "Summe", "Итого"),
    ],
)
def test_a_total_whose_sums_agree_is_not_data(label):
    for row in (f"{label},,390", f",{label},390.00", f"\n{label},,¥390"):
        read = table(ROWS + row)
        assert read["金额"] == [100, 250, 40]
        assert repr(label) in read.notes
        assert not read.warnings


@pytest.mark.parametrize(
    "body",
    [
        "华东,甲,100\n华东,乙,250\n小计,,350\n华北,甲,40\n小计,,40\n总计,,390",
        "华东,甲,100\n华东,乙,250\n华东 汇总,,350\n华北,甲,40\n华北 汇总,,40\n总计,,390",
        "华东,甲,100\n华东,乙,250\n华东,Total,350\n华北,甲,40\n华北 Total,,40",
        "华北,甲,40\n华东,甲,100\n华东,乙,250\n华东小计,,350\n合计,,390",
        "合计,,390\n华东,甲,100\n华东,乙,250\n华北,甲,40",
        "合计,,390\n华东,小计,350\n华东,甲,100\n华东,乙,250\n华北,小计,40\n华北,甲,40",
        "华东,甲,100\n华东,乙,250\n本月合计,,350\n本年累计,,350\n华北,甲,40\n本月合计,,40\n本年累计,,390",
        "华东,甲,100\n华东,乙,250\n华北,甲,40\n合计,,390\n平均,,130\n最大值,,250",
        "华东,甲,100\n华东,乙,250\n华北,甲,40\n合计：390元,,",
        "华东,甲,100\n华东,乙,250\n华北,甲,40\n合计,,",
        "华东,甲,100\n华东,乙,250\n华北,甲,40\n共3条,,390",
        "华东,甲,100\n华东,乙,250\n华北,甲,40\n合计,,390\nDate,,2024-01-31",
        "华东,甲,100\n华东,乙,250\n华北,甲,40\n,,390",
        "华东,甲,100\n华东,乙,250\n,,350\n华北,甲,15\n华北,乙,25\n,,40\n合计,,390",
    ],
)
def test_subtotals_at_any_level_are_not_data(body):
    read = table("地区,产品,金额\n" + body)
    assert read.sum("金额") == 390
    assert None not in read["产品"]


def test_a_totals_label_may_stand_in_a_column_of_numbers_or_dates():
    read = table("序号,日期,金额\n1,2024-01-01,5\n2,2024-01-02,7\n合计,,12\n,总计,12")
    assert read.types == {"序号": "BIGINT", "日期": "DATE", "金额": "BIGINT"}
    assert read["金额"] == [5, 7]


def test_a_total_may_have_an_average_or_a_rate_beside_its_sums():
    read = table("产品,单价,毛利率,金额\n甲,10,20%,100\n乙,30,40%,300\n合计,20,35%,400")
    assert read["金额"] == [100, 300]
    assert not read.warnings


def test_a_total_whose_sums_disagree_stays_with_a_warning():
    read = table(ROWS + "合计,,391")
    assert read["金额"] == [100, 250, 40, 391]
    assert "Row 5 ('合计') has a total's label, but C5 is 391 and the rows above add up to 390" in read.warnings
    assert table("a,n,x\np,1,10\nq,2,20\nTotal,3,99")["x"] == [10, 20, 99]


@pytest.mark.parametrize("rows", ["p,100.00\nq,200.00\nr,5.00\nTotal,305.01", "p,10\nq,10\nr,10\nTotal,10"])
def test_a_near_miss_or_a_coincidence_is_no_agreement(rows):
    assert table("a,x\n" + rows)["a"][-1] == "Total"


def test_a_product_named_like_a_total_is_data_even_where_its_amount_agrees():
    read = table("a,x\n" + "p,1\nq,2\nTotal Care,7\n" * 150 + "p,1\nq,2\nTotal Care,3\nTotal,1506")
    assert read.sum("x") == 1506
    assert not read.warnings


def test_a_subtotal_finds_its_group_past_an_empty_row_or_a_chance_sum():
    assert table("a,x\np,50\nq,1\n\nq,2\n小计,3")["x"] == [50, 1, 2]
    assert table("a,n,x\np,0,9\nq,0,0\nq,1,0\nq,1,5\n小计,2,5")["x"] == [9, 0, 0, 5]


def test_a_stale_subtotal_does_not_keep_the_grand_total_in():
    assert table("a,x\np,1\nq,2\n小计,4\nr,5\n总计,8")["a"] == ["p", "q", "小计", "r"]


def test_a_total_of_rounded_amounts_is_left_out_with_a_warning():
    read = table("a,x\np,33.33\nq,33.33\nr,33.33\nTotal,100.00")
    assert read.sum("x") == Decimal("99.99")
    assert "B5 is 100.00" in read.warnings


def test_a_name_that_only_looks_like_a_total_is_data():
    read = table("company,x\nShell,100\nTotal Energies,100\nSumitomo,7\n会计,3\nTotal,210")
    assert read["company"] == ["Shell", "Total Energies", "Sumitomo", "会计"]
    assert table("a,x\np,1\nq,2\nr,3")["x"] == [1, 2, 3]
    assert table("a,x\np,100\n,200\n,300\nq,5")["x"] == [100, 200, 300, 5]


@pytest.mark.parametrize("label", ["合计", "全年", None])
def test_a_formula_makes_a_total_whatever_its_saved_result(label):
    rows = [["a", "x"], ["p", 1], ["q", 2]]
    assert table(workbook([*rows, [label, "=SUM(B2:B3)"]]))["x"] == [1, 2]

    with xlsxwriter.Workbook(stream := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([*rows, [label]]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("B4", "=SUBTOTAL(109,B2:B3)", value=99)
    assert table(stream.getvalue())["x"] == [1, 2]


def test_a_formula_of_a_rows_own_cells_does_not_make_it_a_total():
    rows = [["company", "n", "x"], ["Shell", 1, "=B2*2"], ["BP", 2, "=B3*2"], ["Total Energies", 9, "=B4*2"]]
    assert table(workbook(rows))["n"] == [1, 2, 9]


def test_an_old_workbook_is_read_like_a_new_one():
    assert table(xls([["报表"], ["a", "x"], ["p", 1], ["q", 2.5], ["合计", 3.5]])).sum("x") == Decimal("3.5")


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        ("西部,,390", "no total's label"),
        ("其中：线上,,30", "part of another row"),
        ("合计,,390\n目标,,500", "from 6 on"),
    ],
)
def test_a_row_that_may_not_be_data_is_counted_with_a_warning(rows, doubt):
    read = table(ROWS + rows)
    assert len(read["金额"]) == 4
    assert doubt in read.warnings


@pytest.mark.parametrize(
    "body",
    [
        "华东,甲,100\n华东,乙,250\n过次页,,350\n承前页,,350\n华北,甲,40",
        "E,a,100\nE,b,250\nCarried forward,,350\nBalance brought forward,,350\nN,a,40",
        "华东,甲,100\n华东,乙,250\n华东,,350\n华北,甲,40\n华北,,40",
        "华东,甲,100\n华东,乙,250\n,,350\n华北,甲,40\n,,40\n,,390",
        *(
            f"华东,甲,100\n华东,乙,250\n华北,甲,40\n{label},,390"
            for label in ("总共", "全国", "总销售额", "All regions")
        ),
        "华东,甲,100\n华东,乙,250\n华北,甲,40\n记录数,,3",
        "栏次,1,2\n华东,甲,100\n华东,乙,250\n华北,甲,40\n合计,,390",
        "(1),(2),(3)\n华东,甲,100\n华东,乙,250\n华北,甲,40",
    ],
)
def test_carried_sums_bare_subtotals_and_the_numbers_of_columns_are_not_data(body):
    assert table("地区,产品,金额\n" + body)["金额"] == [100, 250, 40]


@pytest.mark.parametrize("footer", ["\n注：汇率,,7.1", "制表人：张三,电话：,13800138000"])
def test_the_number_in_a_footnote_is_not_counted(footer):
    read = table(ROWS + footer)
    assert read.sum("金额") == 390
    assert "notes have numbers" in read.warnings


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("地区,x,备注\n华东,100,首付\n华东,100,累计两次\n华南,50,无", 250),
        ("Name,x,Note\nA,100,-\nB,50,late\nC,150,paid in total\nD,7,-", 307),
        ("商品,x\n笔,30\n汇总表打印,30\n纸,5", 65),
        ("地区,产品,x\n华东,甲,1\n华东,乙,2\n华东,,3\n华东,丙,9", 15),
    ],
)
def test_data_that_is_a_sum_by_chance_stays(text, total):
    read = table(text)
    assert read.sum("x") == total
    assert "disagrees" not in read.warnings
