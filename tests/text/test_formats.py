import io

import pytest

from echo_storage.text.documents.formats import PAGES, format_of
from tests import documents
from tests.support import router

MARKED = documents.pdf("x").replace(b"\n", b"\r%\xe2\xe3\xcf\xd3\r\n", 1)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.md", "%PDF-1.7 is"),
        ("a.pdf", "%PDF-1.7\n"),
        ("a.pdf", "The mark %PDF- is"),
        ("a.md", "%PDF-1.4\n1 0 obj\n<<>>\nendobj\nstartxref\n9\n%%EOF\n"),
        ("a.pdf", "An example:\n%PDF-1.4\n1 0 obj\n"),
    ],
)
def test_text_about_pdfs_is_text(on_disk, name, start, encoding):
    files = router(on_disk())
    text = f"{start} 这样的文件就是这样开头的，其余部分都是二进制内容。\n"
    files.write(name, text.encode(encoding))
    assert files.read_text(name) == files.read_page(name).text == text
    assert len(files.grep("二进制").matches) == 1
    files.edit(name, "其余", "剩下")


@pytest.mark.parametrize(
    ("extension", "data"),
    [
        ("", documents.pdf("x")),
        (".txt", documents.pdf("x") + bytes(500)),
        (".pdf", documents.pdf("x") + b"<html>" * 500),
        (".pdf", b"\xef\xbb\xbf\r\n" + MARKED + b"<html>"),
        ("", MARKED[:200]),
        (".pdf", b"%PDF-1.7" + bytes(2000)),
    ],
    ids=["no name", "padded", "added to", "wrapped", "cut", "zeroed"],
)
def test_a_pdf_is_known_also_when_it_is_untidy(extension, data):
    assert format_of(io.BytesIO(data), extension) == PAGES


def test_an_ascii_pdf_after_stray_bytes_is_converted_for_every_reader(on_disk):
    files = router(on_disk())
    files.write("a.pdf", b"\r\n" + documents.pdf("total"))
    assert files.read_text("a.pdf") == "## Page 1\ntotal\n"
    assert files.grep("total").matches[0].line == 2
