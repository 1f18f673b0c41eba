import pptx
import pytest
from pptx.oxml import parse_xml

from tests.documents import saved
from tests.text.readers.making import NAMESPACES, shown


def lines(fill, layout=6):
    deck = pptx.Presentation()
    fill(deck.slides.add_slide(deck.slide_layouts[layout]))
    return shown("a.pptx", saved(deck.save)).splitlines()[1:]


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ({"c": (0, 30), "a": (0, 10), "b": (0, 20)}, "abc"),
        ({"a": (0, 11), "b": (20, 10), "c": (0, 30), "d": (20, 29)}, "abcd"),
        ({"a": (0, 10), "b": (0, 20), "c": (20, 10), "d": (20, 20)}, "abcd"),
    ],
    ids=["from the top", "uneven rows", "columns"],
)
def test_boxes_are_read_by_their_places(boxes, expected):
    def fill(slide):
        for text, (left, top) in boxes.items():
            slide.shapes.add_textbox(left, top, 9, 5).text = text

    assert "".join(lines(fill)) == expected


def test_each_side_of_a_comparison_stays_together():
    texts = ["Title", "Pros", "cheap", "Cons", "slow"]

    def fill(slide):
        for placeholder, text in zip(slide.placeholders, texts, strict=True):
            placeholder.text = text
        slide.shapes._spTree.extend(reversed([each._element for each in slide.placeholders]))

    assert lines(fill, layout=4) == texts


def test_a_hidden_shape_and_an_equation():
    def fill(slide):
        box = slide.shapes.add_textbox(0, 0, 9, 5)
        box.text = "Answer: "
        root = "<m:oMath><m:rad><m:e><m:r><m:t>x</m:t></m:r></m:e></m:rad></m:oMath>"
        box.text_frame.paragraphs[0]._p.append(parse_xml(f'<x:m xmlns:x="urn:a14" {NAMESPACES}>{root}</x:m>'))
        box._element.nvSpPr.cNvPr.set("hidden", "1")

    assert lines(fill) == ["[hidden: Answer: √(x)]"]
