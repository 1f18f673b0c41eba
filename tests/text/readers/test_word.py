import re

import pytest

from echo_storage.text.documents.flow.numerals import numeral
from tests.documents import zipped
from tests.text.readers.making import NAMESPACES, OOXML, docx_parts, docx_text, shown


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{content}</w:p>"


def item(text, depth=0, use=1, more=""):
    return paragraph(run(text), f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{use}"/></w:numPr>{more}')


def level(depth, style, pattern, more=""):
    settings = f'<w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{pattern}"/>'
    return f'<w:lvl w:ilvl="{depth}">{settings}{more}</w:lvl>'


def field(instruction, result="", data=""):
    begin = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
    separate, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{result}{end}"


LISTS = (
    f'<w:abstractNum w:abstractNumId="0">{level(0, "chineseCounting", "第%1条")}'
    f"{level(1, 'decimal', '%1.%2', '<w:isLgl/>')}</w:abstractNum>"
    '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="0"/></w:num>'
    '<w:num w:numId="3"><w:abstractNumId w:val="0"/>'
    '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="10"/></w:lvlOverride></w:num>'
)


def test_clauses_go_on_restart_and_skip_as_in_word():
    deleted = item("", more="<w:rPr><w:del/></w:rPr>")
    body = item("a") + item("b", 1) + deleted + item("c", use=2) + item("d", 1) + item("e", use=3) + item("", use=3)
    expected = ["第一条 a", "1.1 b", "第二条 c", "2.1 d", "第十条 e", "第十一条", "f"]
    assert docx_text(body + item("f", use=0), numbering=LISTS).splitlines() == expected


def test_headings_numbers_and_strikes_come_from_styles_too():
    styles = (
        '<w:style w:styleId="1"><w:name w:val="heading 1"/><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
        '</w:style><w:style w:styleId="条款"><w:basedOn w:val="1"/></w:style>'
        '<w:style w:styleId="Void"><w:basedOn w:val="Void"/><w:rPr><w:dstrike/></w:rPr></w:style>'
    )
    void = run("nine") + run("ty ") + run("thirty", '<w:dstrike w:val="0"/>')
    body = paragraph(run("标的"), '<w:pStyle w:val="条款"/>') + paragraph(void, '<w:pStyle w:val="Void"/>')
    body += paragraph(run("附则", '<w:rStyle w:val="Void"/>'), '<w:outlineLvl w:val="1"/>')
    expected = "# 第一条 标的\n[struck out: ninety] thirty\n## [struck out: 附则]\n"
    assert docx_text(body, styles=styles, numbering=LISTS) == expected


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("chineseCountingThousand", {10: "十", 20: "二十", 101: "一百零一", 110: "一百一十", 1001: "一千零一"}),
        ("chineseLegalSimplified", {12: "壹拾贰"}),
        ("lowerLetter", {26: "z", 28: "bb"}),
        ("upperRoman", {49: "XLIX", 10**9: "1000000000"}),
        ("decimalEnclosedCircle", {20: "⑳", 21: "21"}),
        ("ordinal", {2: "2nd", 12: "12th"}),
    ],
)
def test_numerals(style, expected):
    assert {number: numeral(number, style) for number in expected} == expected


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        ("'2'<m:d><m:e>'a+b'</m:e></m:d>", "2(a+b)"),
        ('<m:d><m:dPr><m:begChr m:val="|"/><m:endChr m:val="|"/></m:dPr><m:e>\'x\'</m:e></m:d>', "|x|"),
        ("<m:rad><m:deg>'3'</m:deg><m:e>'x'</m:e></m:rad>", "√[3](x)"),
        ("<m:nary><m:sub>'0'</m:sub><m:sup/><m:e>'y'</m:e></m:nary>", "∫_(0)(y)"),
        ("<m:func><m:fName>'sin'</m:fName><m:e>'x'</m:e></m:func>", "sin(x)"),
        ("<m:m><m:mr><m:e>'1'</m:e><m:e>'2'</m:e></m:mr><m:mr><m:e>'3'</m:e></m:mr></m:m>", "[1, 2; 3]"),
        ("<m:sSup><m:e>'a+b'</m:e><m:sup>'2'</m:sup></m:sSup>", "(a+b)^(2)"),
        ("'x'<m:r><w:rPr><w:strike/></w:rPr><m:t>+1</m:t></m:r>", "x[struck out: +1]"),
    ],
)
def test_an_equation_keeps_its_structure(equation, expected):
    runs = re.sub("'(.*?)'", r"<m:r><m:t>\1</m:t></m:r>", equation)
    assert docx_text(paragraph(f"<m:oMath>{runs}</m:oMath>")) == f"{expected}\n"


CHOICES = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="是"/><w:listEntry w:val="否"/></w:ddList>'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (field(r'HYPERLINK "https://example.com" \l "b"', run("here")), "here <https://example.com#b>"),
        (field(r'HYPERLINK \l "_Toc1"', run("here")), "here"),
        (field("FORMCHECKBOX", data='<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'), "☐"),
        (field("FORMDROPDOWN", data=CHOICES), "否"),
        (field(r"EQ \f(1,2)"), r"[Equation field: \f(1,2)]"),
        (run("R", '<w:rFonts w:ascii="Wingdings 2"/>') + run("R"), "☑R"),
        (run("10") + run("-3", '<w:vertAlign w:val="superscript"/>'), "10^-3"),
        (run("1") + run("st", '<w:vertAlign w:val="superscript"/>'), "1st"),
        ("<w:r><w:object/></w:r>", "[An embedded object, which is not shown]"),
    ],
)
def test_fields_and_symbols(content, expected):
    assert docx_text(paragraph(content)) == f"{expected}\n"


def test_a_comment_quotes_its_words_and_leaves_the_sentence_whole():
    reference = '<w:r><w:commentReference w:id="1"/></w:r>'
    body = paragraph(run("Pay in ") + '<w:commentRangeStart w:id="1"/>' + run("30") + reference + run(" days"))
    comments = "".join(
        f'<w:comment w:id="{key}" w:author="法务">{paragraph(run(text))}</w:comment>'
        for key, text in enumerate(["Loose", "45"])
    )
    assert docx_text(body, comments=comments) == 'Pay in 30 days\n[Comment by 法务 on "30": 45]\n## Comments\nLoose\n'


def test_a_merged_number_is_not_repeated_and_a_deleted_row_is_gone():
    def row(merge, *texts, properties=""):
        cells = "".join(f"<w:tc><w:tcPr>{merge}</w:tcPr>{paragraph(run(text))}</w:tc>" for text in texts)
        return f"<w:tr><w:trPr>{properties}</w:trPr>{cells}</w:tr>"

    rows = row('<w:vMerge w:val="restart"/>', "华东", "1,200元") + row("<w:vMerge/>", "", "")
    rows += row("", "old", properties="<w:del/>") + row("", "cost", properties="<w:hidden/>")
    assert docx_text(f"<w:tbl>{rows}</w:tbl>") == "华东\t1,200元\n[merged: 华东]\t[merged with above]\n[hidden: cost]\n"


def test_smartart_keeps_its_order_and_levels():
    points = "".join(
        f'<dgm:pt modelId="{text}"><dgm:t><a:p><a:r><a:t>{text}</a:t></a:r></a:p></dgm:t></dgm:pt>' for text in "CBA"
    )
    links = '<dgm:cxn srcId="A" destId="C" srcOrd="1"/><dgm:cxn srcId="A" destId="B" srcOrd="0"/>'
    body = paragraph('<dgm:relIds r:dm="diagramData"/><c:chart r:id="gone"/>')
    expected = "Diagram:\n- A\n  - B\n  - C\n[A chart, which is not shown]\n"
    assert docx_text(body, diagramData=points + links) == expected


def test_a_chart_keeps_its_gaps_and_dates():
    def cache(*points, pattern="General"):
        listed = "".join(f'<c:pt idx="{index}"><c:v>{value}</c:v></c:pt>' for index, value in points)
        return f"<c:numRef><c:numCache><c:formatCode>{pattern}</c:formatCode>{listed}</c:numCache></c:numRef>"

    days = cache((0, 45292), (1, 45293), pattern="yyyy/m/d")
    series = f"<c:tx><c:v>访客</c:v></c:tx><c:cat>{days}</c:cat><c:val>{cache((1, 0.1 + 0.2))}</c:val>"
    chart = f"<c:chart><c:plotArea><c:barChart><c:ser>{series}</c:ser></c:barChart></c:plotArea></c:chart>"
    expected = "Chart: \n\t2024-01-01\t2024-01-02\n访客\t\t0.3\n"
    assert docx_text(paragraph('<c:chart r:id="chart"/>'), chart=chart) == expected
    in_percent = chart.replace("General", "0.0%")
    assert docx_text(paragraph('<c:chart r:id="chart"/>'), chart=in_percent) == expected.replace("0.3", "30%")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", '<meta charset="gb2312"><p>附<s>件</s>'.encode("gbk")),
        ("a.mht", "Content-Type: text/html; charset=utf-8\n\n<p>附<s>件</s>".encode()),
        ("a.rtf", rb"{\rtf1\u38468?{\strike\u20214?}}"),
        ("a.docx", zipped(docx_parts(paragraph(run("附") + run("件", "<w:strike/>"))))),
    ],
    ids=["html", "mht", "rtf", "docx"],
)
def test_a_file_that_word_merges_in_is_read(name, content):
    parts = docx_parts('<w:altChunk r:id="aFChunk"/>', {"aFChunk": name}) | {f"word/{name}": content}
    assert shown("a.docx", zipped(parts)) == "附[struck out: 件]\n"


def test_strict_open_xml_with_links_to_nothing_is_sound():
    link = f'<w:hyperlink r:id="hyperlink">{run("plan")}</w:hyperlink>'
    parts = docx_parts(paragraph(link), {"hyperlink": "https://example.com", "image": "../NULL", "header": "#_top"})
    usual = rf"{OOXML}/(officeDocument|wordprocessingml)/2006/"
    strict = {name: re.sub(usual, r"http://purl.oclc.org/ooxml/\1/", xml) for name, xml in parts.items()}
    assert shown("a.dotx", zipped(strict)) == "plan <https://example.com>\n"


def test_an_entity_does_not_bring_in_another_file(tmp_path):
    (other := tmp_path / "other.txt").write_text("private")
    document = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{other.as_uri()}">]><w:document {NAMESPACES}>'
    parts = docx_parts("") | {"word/document.xml": f"{document}{paragraph(run('a&e;'))}</w:document>"}
    assert shown("a.docx", zipped(parts)) == "a\n"
