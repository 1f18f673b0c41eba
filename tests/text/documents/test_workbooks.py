import io
import re
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font

from echo_storage.text.documents import workbooks
from echo_storage.text.documents.sheet_facts import Range
from echo_storage.text.documents.sheets import sheets_of
from tests import documents

SHEET = "xl/worksheets/sheet1.xml"
# One sheet, which each format is made to hold.
MARKED = [
    "华东\t7.5%\t[hidden: 90]\t¥1200",
    "[merged: 华东]\t000421\t\t[merged with above]",
    "[hidden row] 旧\t3",
    "[struck out: 作废]\t[struck out: 500]",
    "付款 [struck out: 九十] 三十天\t#DIV/0!",
]


def lines(data):
    return documents.text_of(workbooks, data).split("\n")[1:-1]


def marked_xlsx():
    book = openpyxl.Workbook()
    sheet = book.active
    terms = CellRichText("付款 ", TextBlock(InlineFont(strike=True), "九十"), " 三十天")
    for row in (["华东", 0.075, 90, 1200], [None, 421], ["旧", 3], ["作废", 500], [terms, "#DIV/0!"]):
        sheet.append(row)
    for place, number_format in {"B1": "0.00%", "D1": '"¥"#,##0.00', "B2": "000000"}.items():
        sheet[place].number_format = number_format
    sheet.merge_cells("A1:A2")
    sheet.merge_cells("D1:D2")
    sheet.row_dimensions[3].hidden = True
    sheet.column_dimensions["C"].hidden = True
    for cell in sheet[4]:
        cell.font = Font(strike=True)
    return documents.saved(book.save)


def marked_xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    struck = xlwt.easyxf("font: struck_out on")
    sheet.write_merge(0, 1, 0, 0, "华东")
    sheet.write_merge(0, 1, 3, 3, 1200, xlwt.easyxf(num_format_str='"¥"#,##0.00'))
    sheet.write(0, 1, 0.075, xlwt.easyxf(num_format_str="0.00%"))
    sheet.write(0, 2, 90)
    sheet.write(1, 1, 421, xlwt.easyxf(num_format_str="000000"))
    sheet.write(2, 0, "旧")
    sheet.write(2, 1, 3)
    sheet.write(3, 0, "作废", struck)
    sheet.write(3, 1, 500, struck)
    sheet.write_rich_text(4, 0, ["付款 ", ("九十", struck.font), (" 三十天", xlwt.Font())])
    sheet.row(4).set_cell_error(1, "#DIV/0!")
    sheet.row(2).hidden = True
    sheet.col(2).hidden = True
    return documents.saved(book.save)


def ods_cell(value, attributes="", inside=""):
    if isinstance(value, str):
        attributes += ' office:value-type="string"'
    else:
        attributes += f' office:value-type="float" office:value="{value}"'
    return f"<table:table-cell {attributes}>{inside}<text:p>{value}</text:p></table:table-cell>"


def ods_row(*cells, attributes=""):
    return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"


def marked_ods():
    styles = (
        '<number:percentage-style style:name="P"><number:number/><number:text>%</number:text></number:percentage-style>'
        '<number:currency-style style:name="C"><number:currency-symbol>¥</number:currency-symbol><number:number/>'
        '</number:currency-style><number:number-style style:name="Z"><number:number number:min-integer-digits="6"/>'
        '</number:number-style><style:style style:name="s"><style:text-properties '
        'style:text-line-through-style="solid"/></style:style>'
    )
    styles += "".join(f'<style:style style:name="{name.lower()}" style:data-style-name="{name}"/>' for name in "PCZ")
    tall = 'table:number-rows-spanned="2"'
    covered = "<table:covered-table-cell/>"
    columns = (
        '<table:table-column table:number-columns-repeated="2"/><table:table-column table:visibility="collapse"/>'
        '<table:table-column table:default-cell-style-name="c"/>'
    )
    rows = [
        ods_row(ods_cell("华东", tall), ods_cell(0.075, 'table:style-name="p"'), ods_cell(90), ods_cell(1200, tall)),
        ods_row(covered, ods_cell(421, 'table:style-name="z"'), "<table:table-cell/>", covered),
        ods_row(ods_cell("旧"), ods_cell(3), attributes='table:visibility="filter"'),
        ods_row(ods_cell("作废", 'table:style-name="s"'), ods_cell(500, 'table:style-name="s"')),
        ods_row(ods_cell('付款 <text:span text:style-name="s">九十</text:span> 三十天'), ods_cell("#DIV/0!")),
    ]
    return documents.ods(columns + "".join(rows), styles)


def strict():
    usual = r"http://schemas.openxmlformats.org/(officeDocument|spreadsheetml)/2006/"
    data = marked_xlsx()
    for part in ("_rels/.rels", "xl/_rels/workbook.xml.rels", "xl/workbook.xml", "xl/styles.xml", SHEET):
        data = documents.altered(data, part, lambda xml: re.sub(usual, r"http://purl.oclc.org/ooxml/\1/", xml))
    return data


def with_prefixes():
    def prefixed(xml):
        return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")

    return documents.altered(marked_xlsx(), SHEET, prefixed)


def without_places():
    return documents.altered(marked_xlsx(), SHEET, lambda xml: re.sub(r' r="(\d+|[A-D]1|B[3-5])"', "", xml))


@pytest.mark.parametrize("make", [marked_xlsx, marked_xls, marked_ods, strict, with_prefixes, without_places])
def test_what_values_alone_would_not_tell_is_marked(make):
    assert lines(make()) == MARKED


@pytest.mark.parametrize("make", [marked_xlsx, marked_xls, marked_ods])
def test_a_sheet_gives_its_values_apart_from_its_facts(make):
    (sheet,) = sheets_of(io.BytesIO(make()))
    assert next(sheet.rows()) == (1, ["华东", 0.075, 90, 1200])
    assert sorted(sheet.facts.merged) == [Range(1, 0, 2, 0), Range(1, 3, 2, 3)]
    assert (sheet.facts.hidden_rows, sheet.facts.hidden_columns) == ({3}, {2})


def test_formulas_are_known_by_their_place():
    (sheet,) = sheets_of(io.BytesIO(documents.xlsx([[1], ["合计", '=SUM(A1)&"<"']])))
    assert (sheet.facts.formulas_in(1), sheet.facts.formulas_in(2)) == ({}, {1: 'SUM(A1)&"<"'})


def test_marks_keep_their_rows_in_a_long_sheet_and_past_a_gap():
    with xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        percent = book.add_format({"num_format": 9})
        sheet.write_column(0, 0, [1] * 12_000, percent)
        sheet.set_row(11_000, options={"hidden": True})
        sheet.merge_range("A50000:A50001", "末", book.add_format({"font_strikeout": True}))
        sheet.write("B50001", 2, book.add_format({"num_format": ";;;"}))
    expected = ["100%"] * 12_000
    expected[11_000] = "[hidden row] 100%"
    expected += ["[Rows 12001-49999 are empty]", "[struck out: 末]", "[merged: [struck out: 末]]\t[hidden: 2]"]
    assert lines(data.getvalue()) == expected


def test_comments_and_links_stand_in_their_cells_also_in_empty_ones():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet["A2"] = "Open"
    sheet["A2"].hyperlink = "https://example.com/17?a=1&b=2"
    sheet["B2"] = 8400
    sheet["B2"].comment = Comment("Accounts:\nBefore\ntax", "Accounts")
    sheet["C5"].comment = Comment("To do", "Sales")
    assert lines(documents.saved(book.save)) == [
        "",
        "Open <https://example.com/17?a=1&b=2>\t8400 [Comment by Accounts: Before\\ntax]",
        "[Rows 3-4 are empty]",
        "\t\t[Comment by Sales: To do]",
    ]


def test_an_ods_has_comments_links_and_text_boxes_too():
    note = "<office:annotation><text:p>未税</text:p></office:annotation>"
    box = "<table:shapes><draw:custom-shape><text:p>单位：万元</text:p></draw:custom-shape></table:shapes>"
    row = ods_row(ods_cell('<text:a xlink:href="https://example.com/">Open</text:a>'), ods_cell(8, inside=note))
    assert lines(documents.ods(box + row)) == [
        "[Text box: 单位：万元]",
        "Open <https://example.com/>\t8 [Comment: 未税]",
    ]


def test_an_ods_format_has_a_section_for_each_sign():
    def section(name, word):
        inside = f"<number:text>{word}</number:text><number:number/>"
        return f'<number:number-style style:name="{name}">{inside}</number:number-style>'

    styles = section("gain", "盈利") + section("loss", "亏损")
    styles += (
        '<number:text-style style:name="all"><number:text-content/>'
        '<style:map style:condition="value()&gt;0" style:apply-style-name="gain"/>'
        '<style:map style:condition="value()&lt;0" style:apply-style-name="loss"/></number:text-style>'
        '<style:style style:name="s" style:data-style-name="all"/>'
    )
    row = ods_row(*(ods_cell(value, 'table:style-name="s"') for value in (5, -3)))
    assert lines(documents.ods(row, styles)) == ["盈利5\t亏损-3"]


def with_drawings():
    with xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", [3, 5])
        sheet.write_formula("C1", '=HYPERLINK("https://example.com/","Open")', value="Open")
        sheet.write_rich_string("D1", "10", book.add_format({"font_script": 1}), "6")
        sheet.insert_textbox("D2", "单位：万元")
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Sheet1!$A$1:$B$1"})
        chart.set_title({"name": "退货"})
        sheet.insert_chart("F2", chart)
        sheet.set_header('&L&"Arial,Bold"&12R&&D 机密')
        sheet.set_footer("&CPage &P of &N")
    return data.getvalue()


def test_what_floats_over_a_sheet_is_shown():
    box, row, chart, *_, header = lines(with_drawings())
    assert (box, row) == ("[Text box: 单位：万元]", "3\t5\tOpen <https://example.com/>\t10^6")
    assert (chart, header) == ("Chart: 退货", "[Page header: R&D 机密]")


def test_a_broken_drawing_does_not_cost_the_cells():
    row, mark, _ = lines(documents.altered(with_drawings(), "xl/drawings/drawing1.xml", lambda xml: xml[:-30]))
    assert row.startswith("3\t5") and mark == "[A damaged drawing, which is not shown]"


def test_values_without_their_facts_say_so():
    warning, row = lines(documents.altered(documents.xlsx([[1]]), "xl/styles.xml", lambda xml: xml + "<stray/>"))
    assert "Only values" in warning and row == "1"


def test_a_chinese_date_in_an_xls_is_no_number():
    book = xlwt.Workbook()
    book.add_sheet("a").write(0, 0, date(2024, 1, 2), xlwt.easyxf(num_format_str="M/D/YY"))
    built_in = documents.saved(book.save)
    chinese = re.sub(rb"(\xe0\x00\x14\x00..)\x0e\x00", b"\\1\x1f\x00", built_in)
    assert chinese != built_in and lines(chinese) == ["2024-01-02"]


def test_every_kind_of_cell():
    row = [datetime(2024, 1, 2, 3, 4), time(3, 4), timedelta(hours=30), True, 13800138000, "两\n行\t", "#DIV/0!"]  # noqa: DTZ001
    assert documents.text_of(workbooks, documents.xlsx([row])).split("\n")[1].split("\t") == [
        *("2024-01-02T03:04:00", "03:04:00", "30:00:00", "TRUE", "13800138000", r"两\n行\t", "#DIV/0!")
    ]


def test_a_formula_shows_its_saved_value_or_else_itself():
    cells = (
        '<c r="A1"><f>1+1</f><v>2</v></c><c r="B1" t="str"><f>""</f><v></v></c>'
        '<c r="C1"><f>IF(A1&lt;3,"小")</f></c><c r="D1" t="e"><f>1/0</f><v>#DIV/0!</v></c><c r="E1"'
    )
    book = documents.altered(documents.xlsx(E1="=SUM(A1:B1)"), SHEET, lambda xml: xml.replace('<c r="E1"', cells))
    assert documents.text_of(workbooks, book).endswith('\n2\t\t=IF(A1<3,"小")\t#DIV/0!\t=SUM(A1:B1)\n')
    row = '<table:table-row><table:table-cell table:formula="of:=1+1"/></table:table-row>'
    assert documents.text_of(workbooks, documents.ods(row)).endswith("\n=1+1\n")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"B4": 1, "C6": 2}, "[Rows 1-3 are empty]\n\t1\n\n\t\t2\n"),
        ({"A1000000": 1}, "[Rows 1-999999 are empty]\n1\n"),
        ({"B1": 1, "XFD1048575": 2, "B1048576": 3}, "\t1\n[Rows 2-1048574 are empty]\n" + "\t" * 16383 + "2\n\t3\n"),
        ({}, ""),
    ],
    ids=["offset", "far down", "far corner", "empty"],
)
def test_cells_keep_their_place_however_far_apart(cells, expected):
    assert documents.text_of(workbooks, documents.xlsx(**cells)) == "## Sheet: 销售\n" + expected


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        (
            '<f t="shared" ref="A1:B1" si="0">C1</f></c><c r="B1"><f t="shared" si="0"/>',
            "=C1\t=(the formula before it, filled in)",
        ),
        ('<f t="shared" ref="A1:B1" si="0">C1</f><v>1</v></c><c r="B1"><f t="shared" si="0"/><v>2</v>', "1\t2"),
        ("<f>C1+D1</f><v>0</v>", "=C1+D1"),
    ],
)
def test_shared_formulas_and_the_zeros_of_a_writer_that_does_not_calculate(cells, shown):
    book = documents.altered(documents.xlsx(A1=7), SHEET, lambda xml: xml.replace("<v>7</v>", cells))
    assert documents.text_of(workbooks, book).split("\n")[1] == shown


def test_an_ods_formula_shows_its_saved_value_or_error():
    cells = (
        '<table:table-cell table:formula="of:=1+1" office:value-type="float" office:value="2"/>'
        '<table:table-cell table:formula="of:=1/0" office:value-type="string" office:string-value="" '
        'calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell>'
    )
    assert documents.text_of(workbooks, documents.ods(f"<table:table-row>{cells}</table:table-row>")).endswith(
        "\n2\t#DIV/0!\n"
    )
