"""OCR, on a page that is drawn here. The font is Debian's fonts-wqy-microhei."""

import importlib.util
import io
from pathlib import Path

import docx
import pypdf
import pytest
from PIL import Image, ImageDraw, ImageFont

from echo_storage import NotTextError
from echo_storage.text.documents import marks, pdf, pictures
from echo_storage.text.documents.formats import Refusal
from echo_storage.text.documents.model import Heading, Mark, Paragraph
from tests import documents
from tests.support import needs, router

FONT = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")


@pytest.fixture(scope="module")
def scan():
    if importlib.util.find_spec("rapidocr") is None or not FONT.exists():
        needs("the ocr extra and fonts-wqy-microhei")
    page = Image.new("L", (1000, 300), 235)
    font = ImageFont.truetype(FONT, 36)
    for place, words in {(60, 50): "房屋租赁合同", (60, 150): "每月租金", (600, 150): "4800元"}.items():
        ImageDraw.Draw(page).text(place, words, fill=30, font=font)
    return page.rotate(0.7, Image.Resampling.BICUBIC, fillcolor=235)


@pytest.fixture(scope="module")
def recogniser(scan):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pictures, "SECONDS", 3600)  # It serves all of these tests.
        return pictures.Recogniser()


def after_a_typed_page(scan):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(documents.pdf("Cover")))
    writer.append(io.BytesIO(documents.saved(scan.save, "PDF")))
    return documents.saved(writer.write)


def test_reading_recognises_a_scanned_page_and_only_then_does_a_search_find_it(on_disk, scan):
    files = router(on_disk(text={"ocr": True}))
    files.write("合同.pdf", after_a_typed_page(scan))
    files.write("照片.png", documents.saved(scan.save, "PNG"))
    before = files.grep("租金")
    assert not before.matches and "an image" in before.skipped["/Workspace/照片.png"]

    text = files.read_text("合同.pdf")
    assert text == f"## Page 1\nCover\n## Page 2\n{marks.RECOGNISED}\n房屋租赁合同\n每月租金 4800元\n"
    assert [(each.path, each.line, each.section) for each in files.grep("租金").matches] == [
        ("/Workspace/合同.pdf", 6, "Page 2")
    ]

    without_ocr = router(on_disk(text={"ocr": False}))
    assert without_ocr.read_text("合同.pdf").endswith("## Page 2\n[A scanned image, with no text]\n")
    with pytest.raises(NotTextError, match="an image"):
        without_ocr.read_text("照片.png")


def test_a_picture_file_is_recognised_also_where_its_ground_is_transparent(on_disk, scan):
    files = router(on_disk(text={"ocr": True}))
    ink = Image.new("RGBA", scan.size)
    ink.putalpha(scan.point(lambda grey: 235 - grey))
    files.write("签名.png", documents.saved(ink.save, "PNG"))
    assert files.read_text("签名.png").startswith(f"{marks.RECOGNISED}\n房屋租赁合同\n")


def test_each_page_of_a_fax_is_read(scan, recogniser):
    title = scan.crop((0, 0, 400, 120))
    title.save(fax := io.BytesIO(), "TIFF", save_all=True, append_images=[Image.new("L", title.size, 235)])
    page = Heading(kind="page")
    assert list(pictures.read(fax, recogniser)) == [page, Mark(marks.RECOGNISED), Paragraph("房屋租赁合同"), page]


def test_a_word_file_of_scans_is_read(scan, recogniser):
    pasted = docx.Document()
    pasted.add_picture(io.BytesIO(documents.saved(scan.crop((0, 0, 400, 120)).save, "PNG")))
    assert Paragraph("房屋租赁合同") in pictures.read_pasted(io.BytesIO(documents.saved(pasted.save)), recogniser)


def test_a_picture_without_words_has_no_text(recogniser):
    with pytest.raises(Refusal, match="no text was recognised"):
        list(pictures.read(io.BytesIO(documents.picture("PNG")), recogniser))


def test_pages_for_which_time_ran_out_are_marked(scan, monkeypatch):
    monkeypatch.setattr(pictures, "SECONDS", -1)
    *_, last = pdf.read(io.BytesIO(after_a_typed_page(scan)), pictures.Recogniser())
    assert "no time to recognise" in last.text
