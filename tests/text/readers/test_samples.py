"""One contract and one talk, as a real program saves them in each format."""

import io

import olefile
import pytest

from echo_storage import NotTextError
from echo_storage.text.documents.formats import Refusal
from tests.support import router
from tests.text.readers.making import sample, shown

CONTRACT = """\
# 采购合同
Pay [struck out: ninety] [struck out: sixty] [hidden: secret] thirty 10^6 this page <https://example.com/a>
第一条 标的
(a) 甲
(b) 乙
第二条 价款
第三条 违约
Free[^1] here new[^e1]
[Comment by Legal: Not agreed]
春天来了 {ticked}agree
[Phonetic guide: 春 chun]
华东\t上海\t1
[merged: 华东]\t杭州\t2
合计\t\t3
pic[Picture] eq{equation}
box
{box}
结语
## Header
机密
## Footer
页脚
## Footnotes
[^1]: Except August
## Endnotes
[^e1]: The end
"""
USUAL = {"ticked": "☑", "equation": "√(x)+(1)/(2)", "box": "In box"}
TALK = """\
## Slide 1
Options
Pay {terms} secret thirty 10^6 this page <https://example.com/a>
Third
3. one
4. two
华东\t上海\t1
[merged: 华东]\t杭州\t2
合计\t\t3
[Picture]
Notes: 慢慢讲
[Comment by Legal: Not agreed]
## Slide 2
## Slide 3 (hidden)
Old numbers
"""


@pytest.mark.parametrize(
    ("kind", "differences"),
    [
        ("docx", {}),
        ("odt", {}),
        ("doc", {"equation": "[An embedded object, which is not shown]", "box": "[Text box: In box]"}),
        ("rtf", {"ticked": "[A check box, whose state is not in the file]", "box": "[Text box: In box]"}),
    ],
)
def test_a_contract_reads_alike_in_every_format(kind, differences):
    assert shown(f"a.{kind}", sample(f"contract.{kind}")) == CONTRACT.format(**USUAL | differences)


@pytest.mark.parametrize("kind", ["pptx", "odp", "ppt"])
def test_a_talk_reads_alike_in_every_format(kind):
    terms = "ninety sixty" if kind == "ppt" else "[struck out: ninety] [struck out: sixty]"  # ppt cannot store it.
    assert shown(f"a.{kind}", sample(f"options.{kind}")) == TALK.format(terms=terms)


def with_bytes(name, stream, offset, new):
    file = olefile.OleFileIO(data := io.BytesIO(sample(name)), write_mode=True)
    content = file.openstream(stream).read()
    file.write_stream(stream, content[:offset] + new + content[offset + len(new) :])
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "stream", "offset", "new", "says"),
    [
        ("contract.doc", "WordDocument", 11, b"\x03", "password"),
        ("contract.doc", "WordDocument", 0, b"\xdc\xa5\x68\x00", "Word 95"),
        ("contract.doc", "WordDocument", 76, b"\xff\xff\xff", "damaged"),
        ("options.ppt", "Current User", 12, b"\xdf\xc4\xd1\xf3", "password"),
        ("options.ppt", "Current User", 16, bytes(4), "damaged"),
    ],
)
def test_an_old_file_that_cannot_be_read_says_why(name, stream, offset, new, says):
    with pytest.raises(Refusal, match=says):
        shown(name, with_bytes(name, stream, offset, new))


def test_a_page_break_in_a_clause_does_not_start_another():
    data = sample("contract.doc").replace("价款".encode("utf-16-le"), "价\f".encode("utf-16-le"))
    assert "第二条 价\n第三条 违约\n" in shown("a.doc", data)


def test_the_converter_reads_an_old_file_under_a_new_name_and_refuses_half_of_one(layout):
    files = router(layout)
    data = sample("contract.doc")
    assert "第三条 违约" in files.read_text(files.write("a.docx", data).path)
    with pytest.raises(NotTextError, match="damaged"):
        files.read_text(files.write("b.doc", data[: len(data) // 2]).path)
