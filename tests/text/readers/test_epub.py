import pytest

from echo_storage.text.documents.formats import Refusal
from tests.documents import zipped
from tests.text.readers.making import shown


def book(body, more=None):
    items = '<item id="b" href="%E4%BA%8C.xhtml"/><item id="a" href="a.xhtml"/>'
    spine = '<itemref idref="a"/><itemref idref="b"/>'
    head = '<head><title/><link href="s.css"/></head>'
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfile full-path="b/book.opf"/></container>',
        "b/book.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
        "b/s.css": ".void, .old { text-decoration: line-through } @media print { p { display: none } }",
        "b/a.xhtml": f"<html>{head}<body>{body}</body></html>",
        "b/二.xhtml": "<h2>完</h2>",
    }
    return zipped(parts | (more or {}))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<p>a\n <span class="old">b</span> <i hidden="">c</i></p>', "a [struck out: b] [hidden: c]"),
        ('<ol start="3" type="a"><li><p>x</p><ul><li>y</li></ul></li><li>z</li></ol>', "c. x\n- y\nd. z"),
        ('<table><tr><td rowspan="2">N</td><td>1</td></tr><tr><td>2</td></tr></table>', "N\t1\n[merged: N]\t2"),
        ("<table><tr><td><p>a</p><p>b</p></td></tr></table>", "a\nb"),
        ("<ruby>春<rt>chūn</rt></ruby>天", "春天\n[Phonetic guide: 春 chūn]"),
        ("<math><mi>sin</mi><msqrt><mi>x</mi></msqrt></math> 10<sup>6</sup>", "sin √(x) 10^6"),
        (
            '<a href="https://example.com">x</a><img alt="图"/><script>no</script>',
            "x <https://example.com>[Picture: 图]",
        ),
        ("<pre> a\n  b</pre><blockquote>c<br/>d</blockquote>", " a\n  b\n> c\n> d"),
        ("<font>" * 600 + "deep", "deep"),
    ],
    ids=["looks", "lists", "merged", "layout", "ruby", "maths", "links", "spaces", "deep"],
)
def test_chapters_are_read_in_order_with_their_marks(body, expected):
    assert shown("a.epub", book(body)) == f"{expected}\n## 完\n"


def test_a_protected_book_is_not_called_damaged():
    listing = {"META-INF/encryption.xml": '<encryption><CipherReference URI="b/a.xhtml"/></encryption>'}
    with pytest.raises(Refusal, match="protected"):
        shown("a.epub", book("", listing))
