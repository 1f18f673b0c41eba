import pytest

from echo_storage.text.documents.formats import Refusal
from tests.text.readers.making import sample, shown

FONTS = r"{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset134 SimSun;}{\f2\fcharset2 Wingdings;}}"
INNER_ROW = r"\itap2 b\nestcell c\nestcell{\*\nesttableprops\trowd\cellx9\cellx99\nestrow}{\nonesttables\par}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("\\f1\\'bb\n\\'e1\\f0 caf\\'e9s", "会cafés"),
        (r"\f0\dbch\af1\'bb\'e1", "会"),
        (r"\uc2\u20250\'bb\'e1!\uc0\u-10179\u-8704 ", "会!😀"),
        (r"{\f2\'fe} a\{\\\}{\*\unknown no}{\pict\bin2 }}}", "☑ a{\\}[Picture]"),
        (r"\strike a\strike0 b\v c\plain d", "[struck out: a]b[hidden: c]d"),
        (r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}}", "☑"),
        (r"\intbl a\cell" + INNER_ROW + r"\itap1\cell\trowd\cellx9\cellx99\row\pard z", "a\tb\\tc\nz"),
    ],
)
def test_text_is_decoded_and_marked(body, expected):
    assert shown("a.rtf", (r"{\rtf1\ansi\ansicpg936" + FONTS + body + "}").encode()) == f"{expected}\n"


def test_a_file_that_is_cut_short_is_damaged():
    data = sample("contract.rtf")
    with pytest.raises(Refusal, match="damaged"):
        shown("a.rtf", data[: data.index(b"ninety")])
