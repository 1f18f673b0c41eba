import sys

import pytest

from echo_storage.text.documents import html
from echo_storage.text.documents.flow.runs import flattened


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<ol reversed><li>Silver<li>Gold</ol>", "2. Silver\n1. Gold"),
        ("Plan: <select><option>Free<option selected>Paid</select>", "Plan: Paid"),
        ("Plan: <select><option>Free<option>Paid</select>", "Plan: Free"),
        ('<p style="opacity: 0">Preview</p>', "[hidden: Preview]"),
        ('<math><mfrac linethickness="0pt"><mi>n</mi><mi>k</mi></mfrac></math>', "(n) atop (k)"),
        ('<math><menclose notation="updiagonalstrike"><mn>5</mn></menclose></math>', "[struck out: 5]"),
        (
            "<math><mmultiscripts><mi>C</mi><mn>2</mn><none/><mprescripts/><mn>6</mn><mn>9</mn></mmultiscripts></math>",
            "_(6)^(9)C_(2)",
        ),
    ],
)
def test_a_page_reads_as_a_browser_shows_it(source, text):
    assert flattened(html.blocks(source)) == text


def test_a_deep_page_is_read_and_the_recursion_limit_stays_as_it_was():
    limit = sys.getrecursionlimit()
    assert flattened(html.blocks("<div>" * 2000 + "deep")) == "deep"
    assert sys.getrecursionlimit() == limit < 12_000
