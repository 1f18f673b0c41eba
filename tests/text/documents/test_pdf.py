import io

import pypdf
import pytest

from echo_storage.text.documents import pdf
from echo_storage.text.documents.formats import Refusal
from tests import documents

HELVETICA = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
PICTURE = "q {} 0 0 {} 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n"
SCAN = PICTURE.format(595, 842)


def stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>\nstream\n{content}\nendstream"


def one_page(content, *, font=HELVETICA, page="", catalog="", resources="", more=()):
    """The objects of `more` are numbered from 6."""
    resources = f"/Resources<</Font<</F 5 0 R>>{resources}>>"
    return documents.pdf_of(
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R{resources}{page}>>",
        stream(content),
        font,
        *more,
    )


def read(content, **parts):
    return documents.text_of(pdf, one_page(content, **parts)).removeprefix("## Page 1\n").removesuffix("\n")


def at(x, y, words, turn="1 0 0 1"):
    return f"BT /F 10 Tf {turn} {x} {y} Tm ({words}) Tj ET\n"


def annotated(content, *annotations, form=False):
    listed = " ".join(f"{6 + index} 0 R" for index in range(len(annotations)))
    more = [f"<</Type/Annot/P 3 0 R{each}>>" for each in annotations]
    return read(
        content, page=f"/Annots[{listed}]", catalog=f"/AcroForm<</Fields[{listed}]>>" if form else "", more=more
    )


TERMS = at(100, 700, "Pay in") + at(132, 700, "ninety") + at(165, 700, "thirty days")  # "ninety" ends at 159.
TURNS = {
    "upright": ("1 0 0 1", lambda x, y: (80 + 150 * x, 700 - 20 * y)),
    "left": ("0 1 -1 0", lambda x, y: (100 + 20 * y, 80 + 150 * x)),
    "upside down": ("-1 0 0 -1", lambda x, y: (500 - 150 * x, 100 + 20 * y)),
    "right": ("0 -1 1 0", lambda x, y: (500 - 20 * y, 700 - 150 * x)),
}


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("turn", TURNS)
def test_rows_stay_apart_and_in_order_however_the_page_and_its_text_are_turned(turn, rotation):
    rows = ["Part Stock Cost", "Hinge 41 6", "Latch 900 13", "Knob 7 28"]
    matrix, place = TURNS[turn]
    cells = (at(*place(x, y), cell, matrix) for y, row in enumerate(rows) for x, cell in enumerate(row.split()))
    assert read("".join(cells), page=f"/Rotate {rotation}").split("\n") == rows


@pytest.mark.parametrize(
    ("size", "rise", "small", "rest", "expected"),
    [
        (6, 4, "6", " cells", "About 10^6 cells"),
        (7, 3.3, "-12", ".", "About 10^-12."),
        (6, 4, "th", " place", "About 10th place"),
        (6, 0, "6", " cells", "About 106 cells"),
    ],
)
def test_raised_digits_do_not_join_the_number_before_them(size, rise, small, rest, expected):
    line = f"BT /F 10 Tf 100 700 Td (About 10) Tj /F {size} Tf {rise} Ts ({small}) Tj /F 10 Tf 0 Ts ({rest}) Tj ET\n"
    assert read(line + at(100, 688, "7 more")) == f"{expected}\n7 more"


def test_single_digits_below_one_another_are_not_one_number():
    assert read("".join(at(100, 700 - 12 * row, digit) for row, digit in enumerate("471"))) == "4\n7\n1"


@pytest.mark.parametrize(
    ("drawn", "is_struck"),
    [
        ("132 702.6 27 0.6 re f", True),
        ("0.5 w 132 703 m 159 703 l S", True),
        ("132 698.6 27 0.6 re f", False),
        ("90 709.5 200 0.5 re f", False),
        ("100 702.6 450 0.5 re f", False),
    ],
    ids=["bar", "stroke", "underline", "border", "a chart's grid"],
)
def test_a_line_through_words_strikes_them_out(drawn, is_struck):
    assert read(TERMS + drawn) == f"Pay in {'[struck out: ninety]' if is_struck else 'ninety'} thirty days"


def test_a_line_is_followed_into_a_group_and_onto_a_turned_page():
    group = stream(TERMS + "132 702.6 27 0.6 re f", "/Subtype/Form/BBox[0 0 842 842]/Resources<</Font<</F 5 0 R>>>>")
    for matrix in ("0.5 0 0 0.5 40 30", "0 1 -1 0 800 0"):
        text = read(f"{matrix} cm /G Do", resources="/XObject<</G 6 0 R>>", more=[group])
        assert text == "Pay in [struck out: ninety] thirty days"


@pytest.mark.parametrize(
    ("before", "shown"),
    [("3 Tr ", "[hidden: Hire me]"), ("1 g ", "[hidden: Hire me]"), ("90 670 200 25 re f 1 g ", "Hire me")],
    ids=["invisible", "white", "white on black"],
)
def test_text_that_cannot_be_seen_is_marked(before, shown):
    assert read(at(100, 700, "Skills") + before + at(100, 680, "Hire me")) == f"Skills\n{shown}"


def test_pictures_and_the_text_that_a_scanner_lays_over_them_are_marked():
    layer = read(SCAN + "3 Tr " + at(100, 700, "Total 18"))
    assert layer == "[Recognised from a picture by OCR, so it may have mistakes]\nTotal 18"
    assert read(SCAN + at(100, 20, "Scanned on Monday")) == "Scanned on Monday\n[Picture]"
    assert read(PICTURE.format(40, 40) + at(100, 700, "Below a logo")) == "Below a logo"
    assert read("") == "[No text]"
    with pytest.raises(Refusal, match="scanned"):
        read(SCAN)


@pytest.mark.parametrize(
    ("annotation", "shown"),
    [
        ("/Subtype/StrikeOut/Rect[131 697 160 709]", "Pay in [struck out: ninety] thirty days"),
        (
            "/Subtype/Highlight/Rect[0 0 9 9]/QuadPoints[131 709 160 709 131 697 160 697]/T(Legal)/Contents(Why?)",
            "Pay in ninety [Comment by Legal: Why?] thirty days",
        ),
        (
            "/Subtype/Link/Rect[131 697 160 709]/A<</S/URI/URI(https://example.com/90)>>",
            "Pay in ninety <https://example.com/90> thirty days",
        ),
        ("/Subtype/Text/Rect[300 695 320 715]/Contents<FEFF540C610F>", "Pay in ninety thirty days [Comment: 同意]"),
        ("/Subtype/FreeText/Rect[90 90 200 110]/Contents(Draft)", "Pay in ninety thirty days\n[Text box: Draft]"),
        ("/Subtype/Link/Rect[131 697 160 709]/Dest[3 0 R/Fit]", "Pay in ninety thirty days"),
    ],
    ids=["deletion", "highlight", "link", "note", "text box", "link inside"],
)
def test_an_annotation_is_shown_where_it_lies(annotation, shown):
    assert annotated(TERMS, annotation) == shown


def test_a_forms_values_stand_beside_their_labels():
    box = "/Subtype/Widget/FT/Btn/T({0})/V/{1}/AS/{1}/AP<</N<</Yes 4 0 R>>>>/Rect[85 {2} 95 {3}]"
    text = annotated(
        at(100, 700, "Name:") + at(100, 680, "Smoker") + at(100, 660, "Driver") + at(100, 640, "Town:"),
        "/Subtype/Widget/FT/Tx/T(t1)/TU(Full name)/V<FEFF5F204E09>/Rect[150 696 300 710]",
        box.format("c1", "Off", 678, 688),
        box.format("c2", "Yes", 658, 668),
        "/Subtype/Widget/FT/Ch/Ff 131072/T(town)/Opt[[(1)(Leeds)][(2)(York)]]/V(2)/Rect[150 636 300 650]",
        "/Subtype/Widget/FT/Tx/T(empty)/Rect[150 600 300 614]",
        form=True,
    )
    assert text.split("\n") == [
        "Name: [Field Full name: 张三]",
        "[Field c1: ☐] Smoker",
        "[Field c2: ☑] Driver",
        "Town: [Field town: York]",
    ]


def test_radicals_are_read_as_the_characters_that_they_look_like():
    pairs = "<41> <2F08> <42> <2EA0> <43> <2ED3> <44> <F92C> <45> <D842DFB7> <46> <FF11>"
    table = f"1 begincodespacerange <00> <FF> endcodespacerange 6 beginbfchar {pairs} endbfchar"
    font = HELVETICA.replace(">>", "/ToUnicode 6 0 R>>")
    for mark in ("", "3 Tr "):
        assert "人民长郎𠮷１" in read(mark + at(100, 700, "ABCDEF"), font=font, more=[stream(table)])


def test_the_numbers_of_glyphs_are_not_passed_off_as_text():
    font = "<</Type/Font/Subtype/Type0/BaseFont/A/Encoding/Identity-H/DescendantFonts[6 0 R]>>"
    glyphs = "<</Type/Font/Subtype/CIDFontType2/BaseFont/A/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)>>>>"
    warning, line = read("BT /F 10 Tf 100 700 Td <00370052> Tj ET", font=font, more=[glyphs]).split("\n")
    assert "font" in warning and line == "[maybe garbled: 7R]"


def test_an_attachment_is_named():
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(documents.pdf("Invoice")))
    writer.add_attachment("invoice.xml", b"<a/>")
    text = documents.text_of(pdf, documents.saved(writer.write))
    assert text == "## Page 1\n[The attached file invoice.xml, which is not shown]\nInvoice\n"


def test_one_damaged_page_does_not_cost_the_others():
    text = documents.text_of(pdf, documents.pdf("kept", "lost").replace(b"5 0 R]", b"9 0 R]"))
    assert text == "## Page 1\nkept\n## Page 2\n[A damaged page, which is not shown]\n"
