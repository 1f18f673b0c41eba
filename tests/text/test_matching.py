"""A tolerant edit never changes the wrong place."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_storage import InvalidArgumentError
from echo_storage.text.revising import Revision, TextEdit

ALIKE = ['"“”', "'’", ":：", "1１", "aａ", "中"]
blanks = st.sampled_from(["", " ", "  ", "    ", "\t", "\u3000"])
# No part of the surroundings can pass for the marks, § and ¶, that the target starts and ends with.
surroundings = st.lists(st.sampled_from([*"".join(ALIKE), " ", "\t", "\n", "\r\n"]), max_size=12).map("".join)
targets = st.lists(st.lists(st.sampled_from(ALIKE), min_size=1, max_size=3), min_size=1, max_size=3)
encodings = st.sampled_from(["utf-8", "utf-16-le", "gb18030"])


def spelling(data, target, end="\n"):
    """One of the many texts that nearly are the same."""
    lines = ["".join(data.draw(st.sampled_from(chars)) for chars in line) for line in target]
    text = "§" + lines[0]
    for line in lines[1:]:
        text += data.draw(blanks) + end + data.draw(blanks) + line
    return text + "¶"


def edited(text, old, new, encoding, replace_all=False):
    revision = Revision(text.encode(encoding), encoding, "f", check_size=lambda size: None)
    revision.apply([TextEdit(old, new, replace_all)])
    return revision.data


@given(st.data(), targets, surroundings, surroundings, encodings, st.sampled_from(["\n", "\r\n"]))
def test_every_byte_that_the_edit_leaves_alone_stays(data, target, before, after, encoding, end):
    stored = spelling(data, target, end)
    old = spelling(data, target)
    result = edited(before + stored + end + after, old, old.replace("¶", "新"), encoding)
    assert result == (before + stored.replace("¶", "新") + end + after).encode(encoding)


@given(st.data(), targets, surroundings, surroundings, surroundings, encodings)
def test_every_byte_outside_the_match_stays(data, target, before, new, after, encoding):
    text = f"{before}[{spelling(data, target)}]{after}"
    try:
        result = edited(text, spelling(data, target), new, encoding)
    except InvalidArgumentError as error:  # The indentation of the new lines would have been a guess.
        assert "is not in" in str(error)
        return
    assert result.startswith(f"{before}[".encode(encoding))
    assert result.endswith(f"]{after}".encode(encoding))
    assert "§" not in result.decode(encoding)


@given(st.data(), targets, surroundings, st.booleans())
def test_an_exact_match_wins_and_two_near_ones_are_an_error(data, target, between, replace_all):
    old = spelling(data, target).replace("§", "§-")
    near, other = (spelling(data, target).replace("§", "§－") for _ in range(2))
    assert edited(near + between + old + other, old, "X", "utf-8") == (near + between + "X" + other).encode()
    with pytest.raises(InvalidArgumentError, match="nearly fits"):
        edited(near + between + other, old, "X", "utf-8", replace_all)
