import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_storage import InvalidArgumentError, LimitError
from echo_storage.text import search
from echo_storage.text.patterns import compile_pattern
from echo_storage.volume import BLOCK


def find(pattern, text, block=BLOCK, **options):
    data = text.encode()
    blocks = [data[start : start + block] for start in range(0, len(data), block)]
    return list(search.find_lines(compile_pattern(pattern, **options), blocks, "f", math.inf)), blocks


@given(
    st.lists(st.sampled_from(["a", "b", " ", "中", "\n", "\r\n"]), max_size=80).map("".join),
    st.sampled_from(["a", "^a", "b$", "^$", "ab|ba", r"\s$", "中", "^", "x*", "a.b", "[^a]b"]),
    st.integers(1, 20),
)
def test_it_agrees_with_a_search_line_by_line_however_the_text_is_cut(text, pattern, block):
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "BLOCK", 32)
        patch.setattr(search, "_OVERLAP", 8)
        matches, _ = find(pattern, text, block)
    assert [each.line for each in matches] == [
        number for number, line in enumerate(lines, 1) if re.search(pattern, line)
    ]


@pytest.mark.parametrize(
    ("pattern", "hit", "miss"),
    [
        (r"^\w+$", "张三é_1", "张 三"),
        (r"a\sb", "a\u3000b", "a_b"),
        (r"^[\w-]+$", "张-三", "张，三"),
        (r"^\W$", "，", "张"),
        (r"^[^\W\d]$", "张", "1"),
        (r"^\S+$", "张三", "张\u00a0三"),
        (r"^[]\w]+$", "]张", "["),
        (r"\\w", r"\w", "w"),
        (r"\Q\w\E", r"\w", "w"),
        (r"[\u4e00-\u9fff]", "张", "a"),
        (r"^[[:digit:]\s]+$", "1\u30002", "1a"),
    ],
)
def test_classes_cover_unicode(pattern, hit, miss):
    assert [each.text for each in find(pattern, f"{miss}\n{hit}\n")[0]] == [hit]


def test_a_hit_in_a_huge_line_is_shown_with_its_surroundings():
    text = "first\n" + "中" * BLOCK + "NEEDLE" + "文" * BLOCK + "\nlast"
    (match,), blocks = find("NEEDLE", text)
    assert (match.line, len(match.text.encode()) < 520) == (2, True)
    assert re.fullmatch("…中+NEEDLE文+…", match.text)
    assert text.encode()[match.offset :].startswith(match.text.strip("…").encode())
    (match,) = search.with_context([match], blocks, 3)
    assert (match.before, match.after) == (("first",), ("last",))


@pytest.mark.parametrize(
    ("pattern", "error"),
    [
        ("", InvalidArgumentError),
        ("a\nb", InvalidArgumentError),
        (r"a\nb", InvalidArgumentError),
        ("(?<=a)b", InvalidArgumentError),
        ("a" * 5000, LimitError),
    ],
    ids=range(5),
)
def test_patterns_that_cannot_work(pattern, error):
    with pytest.raises(error):
        compile_pattern(pattern)
