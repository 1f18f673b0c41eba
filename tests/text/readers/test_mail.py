import base64
import struct
from email.message import EmailMessage

import compressed_rtf
import pytest

from echo_storage.text.documents.formats import Refusal
from tests.text.readers.making import compound, shown

WORDS = "请朱镕基先生在周五之前确认数量，并且把第三季度的报价单发给我们。"  # 镕 is not in GB2312.


def encoded(data):
    return b"=?gb2312?B?" + base64.b64encode(data) + b"?="


GBK = WORDS.encode("gbk")


@pytest.mark.parametrize("subject", [encoded(GBK), encoded(GBK[:5]) + b"\r\n " + encoded(GBK[5:]), GBK, WORDS.encode()])
def test_chinese_headers_as_mailers_write_them(subject):
    data = b"Subject: Re: " + subject + b"\r\nContent-Type: text/plain; charset=gb2312\r\n\r\n" + GBK
    assert shown("a.eml", data) == f"Subject: Re: {WORDS}\n\n{WORDS}\n"


@pytest.mark.parametrize("label", [b"", b"; charset=us-ascii", b"; charset=utf-8", b"; charset=hex"])
def test_an_encoding_that_is_missing_or_wrong_is_guessed_and_said_to_be(label):
    text = shown("a.eml", b"Content-Type: text/plain" + label + b"\n\n" + GBK)
    assert text.endswith(f"guessed as gb18030]\n{WORDS}\n")


@pytest.mark.parametrize(
    "name", [b'="' + encoded("报价.xls".encode("gbk")) + b'"', b"*=gb2312''%B1%A8%BC%DB.xls", '="报价.xls"'.encode()]
)
def test_an_attachment_is_named(name):
    data = b"Content-Type: application/x\nContent-Disposition: attachment; filename" + name + b"\n\n123"
    assert shown("a.eml", data) == "\n[The attachment 报价.xls (3 B), which is not shown]\n"


def test_the_html_form_is_shown_and_then_attached_messages():
    inner = EmailMessage()
    inner["Subject"] = "询价"
    inner.set_content("多少钱？")
    mail = EmailMessage()
    mail["From"] = "张三 <zhang@example.com>"
    mail.set_content("90 80")
    mail.add_alternative("<s>90</s> 80", subtype="html", charset="big5")
    mail.add_attachment(inner)
    expected = (
        "From: 张三 <zhang@example.com>\n\n[struck out: 90] 80\n## Attached message: 询价\nSubject: 询价\n\n多少钱？\n"
    )
    assert shown("a.eml", mail.as_bytes()) == expected
    assert "[The message is cut short here]" in shown("a.eml", mail.as_bytes()[:-60])


def test_a_note_under_the_name_of_an_email_is_not_one():
    with pytest.raises(Refusal, match="not an e-mail"):
        shown("a.eml", b"just a note")


def properties(header, numbers=None, **streams):
    fixed = b"".join(struct.pack("<HHIQ", 3, key, 0, value) for key, value in (numbers or {}).items())
    named = {f"__substg1.0_{key.removeprefix('x')}": value for key, value in streams.items()}
    return {"__properties_version1.0": bytes(header) + fixed, **named}


def wide(text):
    return text.encode("utf-16-le")


def test_an_outlook_message_in_a_chinese_code_page():
    inner = properties(24, x0037001F=wide("询价"), x1000001F=wide("多少钱？"))
    message = properties(32, {0x3FFD: 936, 0x0039: 133485408000000000}, x0037001E="报价".encode("gbk"), x1000001E=GBK)
    message["__recip_version1.0_#00000000"] = properties(
        8, {0x0C15: 2}, x3001001E="李四".encode("gbk"), x39FE001E=b"li@example.com"
    )
    message["__attach_version1.0_#00000000"] = properties(8, x3707001F=wide("图.dwg"), x37010102=b"123")
    message["__attach_version1.0_#00000001"] = properties(8, x3701000D=inner)
    assert shown("a.msg", compound(message)).splitlines() == [
        *("Cc: 李四 <li@example.com>", "Date: Mon, 01 Jan 2024 00:00:00 +0000", "Subject: 报价", "", WORDS),
        *(
            "[The attachment 图.dwg (3 B), which is not shown]",
            "## Attached message: 询价",
            "Subject: 询价",
            "",
            "多少钱？",
        ),
    ]


@pytest.mark.parametrize(
    "body",
    [
        {"x10130102": "<s>会</s>80".encode()},
        {"x10090102": compressed_rtf.compress(rb"{\rtf1\ansicpg936{\strike\'bb\'e1}80}", compressed=False)},
        {
            "x10090102": compressed_rtf.compress(
                rb"{\rtf1\ansicpg936\fromhtml1{\*\htmltag1 <s>}\htmlrtf no\htmlrtf0\'bb\'e1{\*\htmltag1 </s>}80}"
            )
        },
    ],
    ids=["html", "rtf", "html in rtf"],
)
def test_outlooks_richest_body_is_shown(body):
    message = properties(32, x1000001F=wide("会80"), **body)
    assert shown("a.msg", compound(message)) == "\n[struck out: 会]80\n"


@pytest.mark.parametrize("end", [b"\r\n", b"\r"])
def test_any_line_ends_give_the_same_message(end):
    message = b"Subject: Terms\n\nPay in 30 days.\n"
    assert shown("a.eml", message.replace(b"\n", end)) == shown("a.eml", message)
