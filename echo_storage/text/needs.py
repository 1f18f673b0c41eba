"""The text that a line must hold to match a pattern, so that an index can rule files out.

It errs on one side only: whatever is not understood is not needed.
"""

import re
import unicodedata
from typing import NamedTuple

_MAX_DEPTH = 20
_TOKEN = re.compile(
    r"""
      (?P<flags> \(\?[a-zA-Z-]*\) )
    | (?P<open> \( (?: \?[a-zA-Z-]*: | \?P?<[^>]*> )? )
    | (?P<optional> [*?] | \{\d+(?:,\d*)?\} )
    | (?P<unknown> [.^$] | \[\^?\]? (?: \[:\^?[a-z]+:\] | \\. | [^]] )* \]
        | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\u.... | \\[0-7]{1,3} | \\[a-zA-Z] )
    | \\? (?P<character> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_CASE_BLIND_FLAG = re.compile(r"\(\?[a-zA-Z-]*i")
# The only letters outside ASCII that a case-blind search takes for ones inside it.
_ASCII_TWINS = {"\N{KELVIN SIGN}".encode(): b"k", "\N{LATIN SMALL LETTER LONG S}".encode(): b"s"}
_CASELESS_CATEGORIES = ("Lo", "Nd", "P", "Z")


class AllOf(NamedTuple):
    parts: list["Needs"]


class AnyOf(NamedTuple):
    choices: list["Needs"]


Needs = bytes | AllOf | AnyOf  # The bytes are `folded`.
NOTHING = AllOf([])


def folded(text: bytes) -> bytes:
    """UTF-8 text without the differences of case that ASCII letters have."""
    if not text.isascii():
        for twin, letter in _ASCII_TWINS.items():
            text = text.replace(twin, letter)
    return text.lower()


def needs_of(pattern: str, *, literal: bool = False, ignore_case: bool = False) -> Needs:
    """For a pattern that `compile_pattern` has accepted."""
    if literal:
        return _joined([_known(character, ignore_case) for character in pattern])
    if r"\Q" in pattern:
        return NOTHING
    ignore_case = ignore_case or _CASE_BLIND_FLAG.search(pattern) is not None
    groups = [_Group()]
    for token in _TOKEN.finditer(pattern):
        group = groups[-1]
        if token["flags"]:
            continue  # A repeat after it applies to what came before it.
        if token["open"]:
            if len(groups) > _MAX_DEPTH:
                return NOTHING
            groups.append(_Group())
        elif token["optional"]:
            group.make_last_optional()
        elif token["unknown"]:
            group.items.append(NOTHING)
        elif token[0] == "+":
            group.repeat_last()
        elif token[0] == "|":
            group.start_choice()
        elif token[0] == ")":
            groups.pop()
            if not groups:
                return NOTHING
            groups[-1].items.append(group.needs())
        else:
            group.items.append(_known(token["character"], ignore_case))
    return groups[0].needs() if len(groups) == 1 else NOTHING


class _Group:
    """The inside of a pair of brackets, as far as it has been read. Each item is one character or inner group."""

    def __init__(self) -> None:
        self._choices: list[Needs] = []
        self.items: list[Needs] = []

    def make_last_optional(self) -> None:
        if self.items:
            self.items[-1] = NOTHING

    def repeat_last(self) -> None:
        """It is still needed, but need not stand directly beside both of its neighbours."""
        if self.items and isinstance(self.items[-1], bytes):
            self.items[-1] = AllOf([self.items[-1]])

    def start_choice(self) -> None:
        self._choices.append(_joined(self.items))
        self.items = []

    def needs(self) -> Needs:
        return AnyOf([*self._choices, _joined(self.items)])


def _known(character: str, ignore_case: bool) -> Needs:
    category = unicodedata.category(character)
    if category.startswith("C"):
        return NOTHING
    if ignore_case and not character.isascii() and not category.startswith(_CASELESS_CATEGORIES):
        return NOTHING
    return folded(character.encode())


def _joined(items: list[Needs]) -> AllOf:
    """All of the items, with each run of characters as one text."""
    parts: list[Needs] = []
    for item in items:
        if parts and isinstance(item, bytes) and isinstance(parts[-1], bytes):
            parts[-1] += item
        else:
            parts.append(item)
    return AllOf(parts)
