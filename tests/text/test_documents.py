import hashlib
import io
import subprocess
import sys
from datetime import date

import docx
import pptx
import pytest

from echo_storage import LimitError, MissingExtraError, NotTextError, Sweeper
from echo_storage.text.documents import converting
from tests import documents
from tests.support import days_on, in_threads, mounted, needs_memory_caps, pages, plant, router, snapshot

ROW = ["NA", None, "007", 12, date(2024, 1, 2), 1.5]
ODS_ROW = (
    '<table:table-row><table:table-cell office:value-type="string"><text:p>NA</text:p></table:table-cell>'
    '<table:table-cell/><table:table-cell office:value-type="string"><text:p>007</text:p></table:table-cell>'
    '<table:table-cell office:value-type="float" office:value="12"/>'
    '<table:table-cell office:value-type="date" office:date-value="2024-01-02"/>'
    '<table:table-cell office:value-type="float" office:value="1.5"/></table:table-row>'
)


@pytest.fixture
def text_of(files):
    return lambda name, data: files.read_text(files.write(name, data).path)


@pytest.fixture
def conversions(monkeypatch):
    started, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *args, **options: started.append(args) or run(*args, **options))
    return started


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.xlsx", lambda: documents.xlsx([ROW])),
        ("a.xls", lambda: documents.xls([ROW])),
        ("a.ods", lambda: documents.ods(ODS_ROW)),
        ("misnamed.XLS", lambda: documents.xlsx([ROW])),
        ("no extension", lambda: documents.xlsx([ROW])),
    ],
)
def test_cells_are_as_stored(text_of, name, make):
    assert text_of(name, make()) == "## Sheet: 销售\nNA\t\t007\t12\t2024-01-02\t1.5\n"


def test_a_far_cell_in_an_ods(text_of):
    gap = '<table:table-row table:number-rows-repeated="999998"><table:table-cell/></table:table-row>'
    far = ODS_ROW.replace("<table:table-cell/>", '<table:table-cell table:number-columns-repeated="900"/>')
    assert "1.5\n[Rows 2-999999 are empty]\nNA" in text_of("a.ods", documents.ods(ODS_ROW + gap + far))


def test_a_word_file_keeps_its_tables_in_place(files, text_of):
    expected = "# 采购合同\n前言\n合同金额\t\t100万\n两\\n行\t\t末\n结语\n## Header\n机密\n"
    assert text_of("合同.docx", documents.contract()) == expected
    assert [(each.line, each.text) for each in files.grep("合同金额").matches] == [(3, "合同金额\t\t100万")]


def test_tracked_changes_content_controls_and_text_boxes(text_of):
    runs = (
        "<w:ins><w:r><w:t>新</w:t></w:r></w:ins><w:del><w:r><w:delText>旧</w:delText><w:tab/></w:r></w:del>"
        "<w:sdt><w:sdtContent><w:r><w:t>控件</w:t></w:r></w:sdtContent></w:sdt>"
        "<w:r><w:pict><w:txbxContent><w:p><w:r><w:t>框</w:t></w:r></w:p></w:txbxContent></w:pict></w:r>"
    )
    changed = documents.altered(
        documents.contract(), "word/document.xml", lambda xml: xml.replace("<w:r><w:t>前言</w:t></w:r>", runs)
    )
    assert "\n新控件\n框\n合同金额" in text_of("a.docx", changed)


def test_slides(text_of):
    expected = "## Slide 1\n季度回顾\n华东\t1200\n组内\nChart: \n\t一月\t二月\n收入\t1\t2.5\nNotes: 慢慢讲\n"
    assert text_of("a.pptx", documents.deck()) == expected


def test_pdfs_are_read_from_many_threads_with_the_line_numbers_of_grep(files, tools):
    for index in range(6):
        files.write(f"{index}.pdf", documents.pdf("first", f"total {index}"))
    texts = in_threads(lambda index: files.read_text(f"{index}.pdf"), 6)
    assert texts == [f"## Page 1\nfirst\n## Page 2\ntotal {index}\n" for index in range(6)]
    assert tools.call("grep", {"pattern": "total 3"}).text == '/Workspace/3.pdf:4:total 3  [in "Page 2"]'
    assert "\n4\ttotal 3" in tools.call("read_file", {"path": "3.pdf"}).text


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.xlsx", documents.xlsx),
        ("a.docx", documents.contract),
        ("a.pdf", lambda: documents.pdf("x")),
        ("a", documents.deck),
    ],
)
def test_text_is_never_written_over_a_document(files, tools, name, make):
    files.write(name, data := make())
    for tool, arguments in (
        ("write_file", {"content": "x"}),
        ("edit_file", {"old_string": "x", "new_string": "y"}),
        ("edit_file", {"old_string": "P", "new_string": "y", "encoding": "latin-1", "replace_all": True}),
    ):
        result = tools.call(tool, {"path": name, **arguments})
        assert result.is_error and "file beside it" in result.text
    assert files.read_bytes(name) == data


def test_text_under_a_documents_name_is_text_and_the_model_is_warned(tools):
    assert "will not open" in tools.call("write_file", {"path": "a.xls", "content": "a,b"}).text
    assert tools.call("read_file", {"path": "a.xls"}).text.endswith("1\ta,b")


OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)


@pytest.mark.parametrize(
    ("name", "make", "says"),
    [
        ("scan.pdf", lambda: documents.picture("PDF"), "scanned"),
        ("locked.pdf", documents.locked_pdf, "password"),
        ("locked.docx", lambda: OLE + "EncryptedPackage".encode("utf-16-le"), "password"),
        ("old.docx", lambda: OLE, "damaged"),
        ("cut.xlsx", lambda: documents.xlsx([ROW])[:900], "damaged"),
        ("cut.pdf", lambda: b"%PDF-1.4\n1 0 obj", "damaged"),
        ("zeros.pptx", lambda: bytes(999), "damaged"),
        (
            "bad.docx",
            lambda: documents.altered(documents.contract(), "word/document.xml", lambda xml: xml[:-99]),
            "damaged",
        ),
        ("photo.png", lambda: documents.picture("PNG"), "an image (image/png"),
        ("photo.jpg", lambda: documents.picture("JPEG"), "an image (image/jpeg"),
        ("data.bin", lambda: bytes(range(256)) * 4, "`encoding`"),
    ],
)
def test_what_has_no_text_says_why_and_grep_names_it(files, tools, name, make, says):
    files.write(name, data := make())
    result = tools.call("read_file", {"path": name})
    assert says in result.text and "\n" not in result.text
    assert (result.media.open().read(), result.cards) == (data, ())
    assert result.is_error == (name.rpartition(".")[2] not in ("png", "jpg", "bin"))
    assert says in files.grep("x").skipped[f"/Workspace/{name}"]
    assert name in tools.call("grep", {"pattern": "x"}).text
    with pytest.raises(NotTextError):
        files.read_text(name)


def test_a_document_that_expands_too_far_is_refused(text_of):
    with pytest.raises(LimitError, match="expands to 70 MB"):
        text_of(
            "a.docx",
            documents.altered(documents.contract(), "word/document.xml", lambda xml: " " * (69 << 20) + " " * 250_000),
        )


@needs_memory_caps
def test_a_document_that_needs_too_much_memory_is_refused(text_of):
    with pytest.raises(LimitError, match="more memory"):
        text_of("a.xlsx", documents.xlsx([[1]] * 5000, XFD1=1))


def test_a_document_that_takes_too_long_is_tried_again_later(text_of, files, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(LimitError, match="takes over"):
        patch.setattr(converting, "MAX_SECONDS", 0.001)
        text_of("a.pdf", documents.pdf("x"))
    assert files.read_text("a.pdf") == "## Page 1\nx\n"


def test_a_missing_extra_is_named(text_of, files, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(MissingExtraError, match=r"\[documents\]"):
        text_of("a.pdf", documents.pdf("x"))
    assert "[documents]" in files.grep("x").skipped["/Workspace/a.pdf"]


def test_content_is_converted_once_for_each_owner(layout, files, tools, conversions):
    files.write("a.xlsx", book := documents.xlsx([[index, "行" * 30] for index in range(900)]))
    files.write("scan.pdf", documents.picture("PDF"))
    files.copy("a.xlsx", "b.xlsx")
    assert len(pages(tools, "read_file", path="a.xlsx")) > 3
    assert len(files.grep("^899").matches) == len(router(layout).grep("^899").matches) == 2
    assert len(conversions) == 2
    assert files.glob("*") == ["/Workspace/a.xlsx", "/Workspace/b.xlsx", "/Workspace/scan.pdf"]
    files.write("a.xlsx", documents.xlsx([["new"]]))
    assert "new" in files.read_text("a.xlsx")
    files.read_text(files.upload("a.xlsx", book).path)
    assert len(conversions) == 4


def kept(layout):
    return sorted(path.name for path in layout.home.rglob("*.text"))


def test_converted_text_is_purged_capped_and_swept(on_disk):
    files = router(layout := on_disk(text={"cache_max_mb": 150 / 2**20}))
    for name in ("first page", "second page"):
        files.read_text(files.write("a.pdf", last := documents.pdf(name)).path)
    assert kept(layout) == [f"3-{hashlib.sha256(last).hexdigest()}.text"]
    assert not Sweeper(layout).run_once()["documents"].deleted
    assert len(Sweeper(layout).run_once(days_on(8))["documents"].deleted) == 1
    files.read_text("a.pdf")
    files.purge("a.pdf")
    assert kept(layout) == []


def test_reading_a_mounted_document_writes_nothing_beside_it(on_disk, project):
    before = snapshot(plant(project, {"a.pdf": documents.pdf("x")}))
    assert mounted(on_disk(), project).grep("x").matches[0].line == 2
    assert snapshot(project) == before


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        (
            '<w:r><w:sym w:font="Wingdings 2" w:char="0052"/><w:sym w:font="Wingdings" w:char="F0A8"/></w:r>',
            "☑☐",
        ),
        ('<w:r><w:t>10</w:t></w:r><w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>6</w:t></w:r>', "10^6"),
        ("<m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f>", "(1)/(2)"),
        ("<w:r><w:pict><v:imagedata/></w:pict></w:r>", "[Picture]"),
    ],
)
def test_what_would_change_its_meaning_as_bare_text(text_of, runs, shown):
    changed = documents.altered(
        documents.contract(), "word/document.xml", lambda xml: xml.replace("<w:r><w:t>前言</w:t></w:r>", runs)
    )
    assert text_of("a.docx", changed).split("\n")[1] == shown


def test_an_embedded_document_is_marked(text_of):
    changed = documents.altered(
        documents.contract(), "word/document.xml", lambda xml: xml.replace("<w:body>", "<w:body><w:altChunk/>")
    )
    assert text_of("a.docx", changed).startswith("[An embedded document, which is not shown]\n")


def test_a_word_file_of_scanned_pages_says_so(text_of):
    scan = docx.Document()
    scan.add_picture(io.BytesIO(documents.picture("PNG")))
    with pytest.raises(NotTextError, match="only pictures"):
        text_of("a.docx", documents.saved(scan.save))


def test_a_slide_with_empty_boxes_and_no_notes(text_of):
    slides = pptx.Presentation()
    slides.slides.add_slide(slides.slide_layouts[1]).shapes.title.text = "标题"
    assert text_of("a.pptx", documents.saved(slides.save)) == "## Slide 1\n标题\n"
