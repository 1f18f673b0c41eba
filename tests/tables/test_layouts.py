"""Headers, titles, notes, merged cells, and several tables on a sheet."""

from datetime import date

import pytest
from openpyxl.styles import Font

from echo_storage.text.documents.formats import Refusal
from tests.tables.reading import table, tables, workbook

CLEAN = "地区,产品,金额\n华东,甲,100\n华北,乙,250\n华南,甲,40\n"
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        *(CLEAN.replace("\n", line_end) for line_end in ("\r", "\r\r\n", ",\n")),
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", "|", "，", " , ")),
        HEADER + "\n" + BODY.replace("\n", ",\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("金额", "金　额"),
        "销售报表\n" + CLEAN,
        "销售报表,,\n,,\n单位：元,,\n" + CLEAN,
        ",销售报表,\n" + CLEAN,
        "销售报表\n2024-01-31\n" + CLEAN,
        "Sales, first quarter\n\n" + CLEAN,
        "Sales, first quarter\n" + CLEAN,
        "制表人：张三,,日期：2024-01-31\n" + CLEAN,
        "制表人：,张三,2024-01-31\n" + CLEAN,
        "Account,12345\nExported,2024-01-31\n\n" + CLEAN,
        "Account,12345\nExported,2024-01-31\n" + CLEAN,
        "Report,Sales\nDate,2024-01-31\nOwner,Finance\n\n" + CLEAN,
        "# Exported: 2024-01-31\n# Source: shop, north\n" + CLEAN,
        "```csv\n" + CLEAN + "```\n",
        "明细,,数值\n" + CLEAN,
        HEADER + "\n,,元\n" + BODY,
        HEADER + "\n\n" + BODY,
        CLEAN.replace("华北", "\n,,\n华北"),
        CLEAN.replace("华北", HEADER + "\n华北"),
        "销售报表\n" + CLEAN.replace("华北", f"第 1 页\n\n销售报表（续）\n{HEADER}\n华北"),
        CLEAN + "注：含税\n",
        CLEAN + "\n以上数据未经审计\n",
        CLEAN + "\n制表人：张三,审核：李四,2024-01-31\n",
        CLEAN + "\nRows:,,3\n",
    ],
)
def test_a_dressed_file_is_the_clean_table(text):
    read = table(text)
    assert read.names == ["地区", "产品", "金额"]
    assert read["地区"] == ["华东", "华北", "华南"]
    assert read["金额"] == [100, 250, 40]


def test_notes_say_what_was_left_out():
    notes = table("销售报表\n" + CLEAN.replace("华北", f"{HEADER}\n华北") + "注：含税").notes
    for said in ("row 1 ('销售报表')", "header is in row 2", "title: row 4", "row 7 ('注：含税')"):
        assert said in notes
    assert table(CLEAN).notes == ""


TWO_ROWS = [["地区", "上半年", None, "下半年", None], [None, "数量", "金额", "数量", "金额"], ["华东", 1, 10, 2, 20]]


@pytest.mark.parametrize(
    "content",
    [
        workbook(TWO_ROWS, ["A1:A2", "B1:C1", "D1:E1"]),
        workbook([["报表"], *TWO_ROWS], ["A1:E1", "A2:A3", "B2:C2", "D2:E2"]),
        "地区,上半年,,下半年,\n,数量,金额,数量,金额\n华东,1,10,2,20",
        ",上半年,,下半年,\n地区,数量,金额,数量,金额\n华东,1,10,2,20",
        "地区,上半年,上半年,下半年,下半年\n地区,数量,金额,数量,金额\n华东,1,10,2,20",
    ],
    ids=range(5),
)
def test_a_header_of_two_rows_names_each_column(content):
    read = table(content)
    assert read.names == ["地区", "上半年_数量", "上半年_金额", "下半年_数量", "下半年_金额"]
    assert read["下半年_金额"] == [20]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Region,2023,2024\nEast,5,7\nWest,6,9", "Region,2023,2024"),
        ("Region,2023,2024\nEast,5,7\nRegion,2023,2024\nWest,6,9", "Region,2023,2024"),
        ("Region,2024\nEast,7\nWest,9", "Region,2024"),
        ("Region,Sales,\n,2023,2024\nEast,5,7\nWest,6,9", "Region,2023,2024"),
        (",2023,,2024,\nRegion,a,b,a,b\nEast,1,1,1,7\nWest,1,1,1,9", "Region,2023_a,2023_b,2024_a,2024_b"),
        ("Region,1,2,3\nEast,5,5,7\nWest,6,1,9", "Region,1,2,3"),
        ("Region,2024-01-01,2024-02-01\nEast,5,7\nWest,6,9", "Region,2024-01-01,2024-02-01"),
        ("East,7\nWest,9", "column_A,column_B"),
        (",n\n0,7\n1,9", "column_A,n"),
        ("n,N,n\n1,4,7\n2,5,9", "n,N_2,n_3"),
        ("n\n7\n9", "n"),
        ("Report\n\nn\n7\n9", "n"),
        ('a,"unit\nprice"\np,7\nq,9', "a,unit price"),
    ],
)
def test_a_header_is_told_from_data(text, names):
    read = table(text)
    assert read.names == names.split(",")
    assert read[read.names[-1]] == [7, 9]


@pytest.mark.parametrize(
    "text",
    [
        "a,x,y\np,2000,2001\nq,5,9\nr,1,1",
        "a,x\np,1\n\nq,待定\nr,2",
        "a,x,y\np,NA,NA\nq,1,2\nr,3,5",
        "a,x,y\np,1,2\nq,,\nr,3,5",
        "a,x,y\np,1,2\nq,3,5\nr,,",
        "a,x,y\np,,\nq,1,2\nr,3,5",
        "a,x\np,1\nNote: refund,-3\nRe: invoice,5",
        "a,city\np,Oslo\n\nq,Rome\nr,Lima",
        "a\np\nq\nr",
    ],
)
def test_data_that_looks_like_a_header_or_a_note_stays(text):
    assert len(table(text)["a"]) == 3


def test_a_header_alone_is_an_empty_table():
    assert table("a,b\n")["b"] == []


def test_a_single_column_is_not_cut_at_its_commas():
    assert table("Betrag\n1,5\n2,5").sum("Betrag") == 4


def test_a_merged_label_counts_for_each_row_and_a_merged_number_once():
    rows = [["年份", "地区", "运费", "金额"], [2024, "华东", 30, 100], [None, None, None, 200], [None, "华北", 5, 50]]
    read = table(workbook(rows, ["A2:A4", "B2:B3", "C2:C3"]))
    assert read["年份"] == [2024, 2024, 2024]
    assert read["地区"] == ["华东", "华东", "华北"]
    assert read["运费"] == [30, None, 5]
    assert "C2, counts once" in read.notes


def test_labels_that_are_left_empty_are_reported():
    assert '"地区" is empty' in table("地区,金额\n华东,1\n,5\n华北,3").warnings


def test_headings_of_sections_become_a_column():
    read = table("产品,金额\n华东,\n甲,1\n乙,2\n华北,\n甲,4")
    assert read["section"] == ["华东", "华东", "华北"]
    assert read["金额"] == [1, 2, 4]


def test_hidden_and_struck_rows_count_and_a_note_says_so():
    def mark(sheet):
        sheet.row_dimensions[3].hidden = True
        sheet.column_dimensions["A"].hidden = True
        sheet["B4"].font = Font(strike=True)

    read = table(workbook([["a", "x"], ["p", 1], ["q", 2], ["r", 4]], change=mark))
    assert read.sum("x") == 7
    assert "hidden or filtered out in the sheet are counted: row 3" in read.notes
    assert 'hidden in the sheet are included: "a"' in read.notes
    assert "struck out are counted: row 4" in read.warnings


def test_a_table_may_start_anywhere_and_cells_keep_their_addresses():
    rows = [["day", "x"], [date(2024, 1, 1), 1], [date(2024, 1, 2), "many"], [date(2024, 1, 3), 2]]
    assert "D403" in table(workbook([[]] * 400 + [[None, None, *row] for row in rows])).warnings


@pytest.mark.parametrize(
    "second",
    [
        "\n部门,人员,费用\n财务,丙,7\n人事,丁,8",
        "部门,人员,费用\n财务,丙,7\n人事,丁,8",
        "\n费用表\n部门,费用\n财务,7\n人事,8",
        "\n\n产品,地区,金额\n甲,华东,7\n乙,华北,8",
        f"\n退货\n{HEADER}\n华东,甲,7\n华北,乙,8",
        f"合计,,390\n\n2025年\n\n{HEADER}\n华东,甲,7\n华北,乙,8\n合计,,15",
        f"合计,,390\n\n{HEADER}\n华东,甲,7\n华北,乙,8\n合计,,15",
        "\n地区,2023,2024\n华东,1,7\n华北,2,8",
        "\n按产品汇总\n甲,,7\n乙,,8",
    ],
)
def test_a_second_table_below_is_not_added_to_the_first(second):
    first, other = tables(CLEAN + second)
    assert first["金额"] == [100, 250, 40]
    assert other[other.names[-1]] == [7, 8]


def test_the_same_header_after_a_gap_is_one_table_with_a_warning():
    read = table(f"{CLEAN}\n{CLEAN}")
    assert read.sum("金额") == 780
    assert "may be two tables" in read.warnings


def test_titled_parts_are_one_table_if_a_grand_total_says_so():
    read = table(f"一月\n{CLEAN}小计,,390\n\n二月\n{CLEAN}小计,,390\n总计,,780")
    assert read.sum("金额") == 780


def test_tables_side_by_side_keep_their_own_rows_and_totals():
    left, right = tables("a,x,,b,y\np,1,,s,10\nq,2,,t,20\nTotal,3,,u,40\n,,,Total,70")
    assert left["x"] == [1, 2]
    assert right["y"] == [10, 20, 40]
    assert len(tables("a,x,,a,x\np,1,,s,10\nq,2,,t,20")) == 2
    assert table("a,x,,y,z\np,1,,5,10\nq,2,,6,20").names == ["a", "x", "y", "z"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,x\np,5\nq,1,200\nr,7", "more cells in row 3"),
        ("a,x,note\np,5,\nq,1,200,\nr,7,", "more cells in row 3"),
        ('a,x\n"p,5\nq,6\nr,7', "quote in row 2"),
        ('a,x\n"p,5\nq,6\n"r",7', "quote in row 2"),
        ("<html><table><tr><td>1,200</td></tr></table></html>", "HTML"),
        ("," * 3000, "2,000 columns"),
    ],
    ids=range(6),
)
def test_a_file_whose_cells_cannot_be_told_apart_is_refused(text, cause):
    with pytest.raises(Refusal, match=cause):
        tables(text)


def test_quotes_inside_a_cell_lose_no_row():
    assert table('a\tx\n"Big" TV\t5\n24" TV\t6').sum("x") == 11


def test_a_long_table_of_words_still_loses_its_repeated_header_and_notes():
    page = "name,city\n" + "Ann,Oslo\n" * 300
    assert table(page + "Note: draft\n" + page)["name"] == ["Ann"] * 600


@pytest.mark.parametrize("months", [("202412", "202501"), ("2024.09", "2024.1")])
def test_months_that_look_like_numbers_head_columns(months):
    assert table(f"地区,{','.join(months)}\n甲,10,100\n乙,30,50").sum(months[1]) == 150


def test_a_first_row_of_numbers_may_be_a_header():
    assert "If row 1 is a header" in table("款式,36,38\n甲,10,100\n乙,30,50").warnings


def test_a_last_row_with_a_date_for_its_amount_is_still_a_row():
    read = table("地区,产品,金额\n华东,甲,100\n华东,乙,3\n华北,乙,1900-01-20")
    assert read["金额"] == [100, 3, None]
