import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echo_storage import InvalidArgumentError
from echo_storage.text.needs import AllOf, AnyOf, folded, needs_of
from echo_storage.text.patterns import compile_pattern

LETTERS = ["a", "b", "k", "S", "\N{KELVIN SIGN}", "ſ", "σ", "Σ", "ς", "假", "-", " ", "{", "]", "1"]
SYNTAX = [
    "(",
    ")",
    "(?:",
    "(?i)",
    "(?i:",
    "(?P<n>",
    "|",
    "*",
    "+",
    "?",
    "{0}",
    "{2}",
    "{0,1}",
    "[ab]",
    "[]|]",
    "[^a]",
    ".",
]
ESCAPES = [
    r"\b",
    r"\w",
    r"\-",
    r"\x61",
    r"\x{62}",
    r"\u0061",
    r"\141",
    r"\pL",
    r"\p{Han}",
    r"\Qa|\E",
    "[[:alpha:])]",
    "^",
]


def is_met(needs, text):
    if isinstance(needs, AllOf):
        return all(is_met(part, text) for part in needs.parts)
    if isinstance(needs, AnyOf):
        return any(is_met(choice, text) for choice in needs.choices)
    return needs in folded(text.encode())


LINES = [first + second + third for first in ["", *LETTERS] for second in ["", *LETTERS] for third in ["", "a", "b"]]


@settings(max_examples=max(settings().max_examples, 150))
@given(st.lists(st.sampled_from(LETTERS * 2 + SYNTAX + ESCAPES), max_size=6).map("".join), st.booleans(), st.booleans())
def test_a_line_that_matches_has_what_the_pattern_needs(pattern, literal, ignore_case):
    try:
        search = compile_pattern(pattern, literal=literal, ignore_case=ignore_case)
    except InvalidArgumentError:
        return
    needs = needs_of(pattern, literal=literal, ignore_case=ignore_case)
    for line in LINES:
        data = line.encode()
        assert is_met(needs, line) or not search(data, 0, len(data)), line


@pytest.mark.parametrize(
    ("pattern", "enough", "too_little"),
    [
        ("deadlock|livelock", "LIVELOCK", "lock"),
        (r"def \w+_test\(", "def _test(", "def test("),
        ("colou?r", "colo r", "col r"),
        ("ab+c", "abbbc", "ac"),
        ("ab(?i)*", "a", "b"),
        ("(annual|sick) leave", "sick leave", "paid leave"),
        ("(annual )?leave", "leave", "annual"),
        ("(?i)年假σ", "年假Σ", "年σ"),
        ("(?i)kiss", "\N{KELVIN SIGN}iſs", "kis"),
    ],
)
def test_what_a_pattern_needs(pattern, enough, too_little):
    assert is_met(needs_of(pattern), enough)
    assert not is_met(needs_of(pattern), too_little)


def test_deep_brackets_need_nothing():
    assert is_met(needs_of("(" * 900 + "word" + ")" * 900), "")
