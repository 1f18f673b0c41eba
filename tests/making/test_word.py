import io
import zipfile

import docx
import pytest
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from PIL import Image

from echo_storage import EncodingError, InvalidArgumentError, LimitError, making
from echo_storage.making.limits import Limit
from tests.making.pictures import picture

REPORT = """\ufeff# 季度报告\r
\r
**结论：**增长，~~“旧目标”~~作废。*很*好 `a<b>`，List<T>。
第二行 [官网](https://example.com/季报) [程序](file:///c/run.exe)

## 步骤

3. 三
4. 四
   - [x] 内层

     续段

间隔

1. 重新

> 引文

[^1]:未经审计

| 地区 | 编号 | 金额 | 说明 |
|---|---|---|:-:|
| 华东 | 007 | ¥1,200.50 | 一<br>二 \\| 三，这是一段相当长的说明文字，它会换行 |

```python
if a:
    b\x1b
```
"""


def made(text, **pictures):
    result = making.from_text(".docx", text, lambda address: io.BytesIO(pictures[address]))
    return docx.Document(io.BytesIO(result.data)), result


@pytest.fixture(scope="module")
def report():
    document, _ = made(REPORT)
    return document


def test_blocks_get_real_styles_and_no_text_is_lost(report):
    assert [(each.style.name, each.text) for each in report.paragraphs if each.text] == [
        ("Heading 1", "季度报告"),
        ("Normal", "结论：增长，“旧目标”作废。很好 a<b>，List<T>。\n第二行 官网 程序 (file:///c/run.exe)"),
        ("Heading 2", "步骤"),
        ("List Number", "三"),
        ("List Number", "四"),
        ("List Bullet", "☑ 内层"),
        ("Normal", "续段"),
        ("Normal", "间隔"),
        ("List Number", "重新"),
        ("Quote", "引文"),
        ("Normal", "[^1]:未经审计"),
        ("Code", "if a:\n    b\ufffd"),
    ]
    assert (report.core_properties.title, report.core_properties.author) == ("季度报告", "")


def test_emphasis_works_beside_chinese_punctuation(report):
    runs = report.paragraphs[1].runs
    assert [run.text for run in runs if run.bold] == ["结论："]
    assert [run.text for run in runs if run.font.strike] == ["“旧目标”"]
    assert [run.text for run in runs if run.italic] == ["很"]
    assert report.styles.element.xpath("w:docDefaults//w:rFonts/@w:eastAsia") == ["Microsoft YaHei"]


def test_a_star_between_numbers_means_times():
    text = "2*3*4 and 10cm*20cm*5cm"
    document, _ = made(text)
    assert document.paragraphs[0].text == text


def test_only_web_addresses_become_links(report):
    external = [each.target_ref for each in report.part.rels.values() if each.is_external]
    assert external == ["https://example.com/%E5%AD%A3%E6%8A%A5"]


def test_each_list_counts_from_its_own_start(report):
    numbering = report.part.numbering_part.element
    starts = {}
    for paragraph in report.paragraphs:
        for list_id in paragraph._p.xpath(".//w:numId/@w:val"):
            start = numbering.xpath(f"w:num[@w:numId='{list_id}']//w:startOverride/@w:val")
            starts[paragraph.text] = (paragraph._p.pPr.numPr.ilvl.val, start)
    assert starts == {"三": (0, ["3"]), "四": (0, ["3"]), "☑ 内层": (1, []), "重新": (0, ["1"])}


def test_a_table_fits_the_page_and_its_amounts_stand_right(report):
    [table] = report.tables
    header, row = table.rows
    assert header._tr.xpath("w:trPr/w:tblHeader")
    assert [cell.text[:7] for cell in row.cells] == ["华东", "007", "¥1,200.", "一\n二 | 三"]
    alignments = [cell.paragraphs[0].alignment for cell in row.cells]
    assert alignments == [None, None, WD_ALIGN_PARAGRAPH.RIGHT, WD_ALIGN_PARAGRAPH.CENTER]
    widths = [column.width.mm for column in table.columns]
    assert sum(widths) == pytest.approx(160, abs=1)
    assert widths[0] < widths[2] < widths[3]


def test_a_wide_table_turns_the_page_and_typed_text_is_no_markdown():
    data = making.from_rows(".docx", list("abcdefghi"), [["**x**", None, *range(7)]]).data
    document = docx.Document(io.BytesIO(data))
    assert document.sections[0].orientation == WD_ORIENT.LANDSCAPE
    assert [cell.text for cell in document.tables[0].rows[1].cells][:3] == ["**x**", "", "0"]


def test_pictures_are_fitted_turned_upright_or_named_as_left_out():
    exif = Image.Exif()
    exif[0x0112] = 6
    pictures = {
        "图 (2).png": picture(2000, 1000),
        "phone": picture(200, 100, "JPEG", exif=exif),
        "web": picture(96, 96, "WEBP"),
        "cut": picture(500, 500)[:-200],
    }
    document, result = made("![图一](图 (2).png)\n\n![](phone) ![](web)\n\n见![坏图](cut)", **pictures)
    sizes = [(round(shape.width.mm), round(shape.height.mm)) for shape in document.inline_shapes]
    assert sizes == [(160, 80), (26, 53), (25, 25)]
    assert {(each._inline.get("distL"), each._inline.get("distR")) for each in document.inline_shapes} == {("0", "0")}
    assert [(each.style.name, each.text) for each in document.paragraphs if each.text] == [
        ("Caption", "图一"),
        ("Normal", "见[坏图]"),
    ]
    assert result.warnings == ["The picture 'cut' is left out: It is not a whole PNG, JPEG, GIF, BMP or WebP file."]
    assert zipfile.ZipFile(io.BytesIO(result.data)).read("word/media/image1.png") == pictures["图 (2).png"]


def test_text_in_a_fence_as_a_whole_and_emphasis_nested_deeply():
    document, _ = made("```markdown\n# 标题\n" + "*" * 3000 + "a" + "*" * 3000 + "\n```\n")
    assert [each.text for each in document.paragraphs] == ["标题", "a"]


@pytest.mark.parametrize(
    ("error", "message", "text"),
    [
        (InvalidArgumentError, "Line 4 has more cells than the 2", "|a|b|\n|-|-|\n|1|2|\n|1|x|y|"),
        (LimitError, "1,000,000 characters", "a" * 1_000_001),
        (LimitError, "50,000 lines", "a\n" * 50_001),
        (LimitError, "50,000 table cells", "|a|b|\n|-|-|\n" + "|1|2|\n" * 30_000),
        (LimitError, "inside each other", "> " * 200 + "lost"),
        (LimitError, "63 columns", "|a" * 64 + "\n" + "|-" * 64),
        (LimitError, "200 pictures", "![](p)" * 201),
        (EncodingError, "half of a character", "\ud800"),
    ],
    ids=["cells", "characters", "lines", "table", "nesting", "columns", "pictures", "surrogate"],
)
def test_what_would_be_lost_or_is_too_much_is_refused(error, message, text):
    with pytest.raises(error, match=message):
        made(text, p=b"")


def test_a_table_at_the_limit_is_taken_whatever_its_rule_and_escapes(monkeypatch):
    monkeypatch.setattr("echo_storage.making.limits.MARKDOWN_CELLS", Limit(4, "table cells"))
    document, _ = made("|a|b|\n|:-|-:|\n|x\\|y|2|")
    assert document.tables[0].cell(1, 0).text == "x|y"
