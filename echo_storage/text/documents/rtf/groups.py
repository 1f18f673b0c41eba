"""RTF's syntax: groups in braces, which hold control words, text and other groups."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from echo_storage.text.documents.formats import DAMAGED, Refusal

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,10})? ?|(?P<hex>(?:\\'[0-9a-fA-F]{2})++)|\\(?P<symbol>.)"
    rb"|(?P<brace>[{}])|(?P<text>[^\\{}]+)",
    re.DOTALL,
)
SPELLED = {
    "tab": "\t",
    "line": "\n",
    "page": "\n",
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "emspace": " ",
    "enspace": " ",
}
_SECOND_HALVES = range(0xDC00, 0xE000)  # Of the characters that take two units.
_LONGEST_RUN = 200  # Each character that is added copies its run.
_SYMBOLS = {b"~": "\xa0", b"_": "-"}


class Word(NamedTuple):
    name: str
    number: int = 1  # Without one, a switch is turned on.


@dataclass(slots=True)
class Group:
    """Text is a `bytearray` where its font decides the encoding, and a `str` where it was given as Unicode."""

    items: list["Word | Group | bytearray | str"] = field(default_factory=list)
    optional: bool = False  # A reader that does not know it is to pass over it.
    fallback_length: int = 1  # How many characters follow each Unicode one, for readers that know no Unicode.

    @property
    def name(self) -> str:
        first = self.items[0] if self.items else None
        return first.name if isinstance(first, Word) else ""

    def words(self) -> dict[str, int]:
        return {each.name: each.number for each in self.items if isinstance(each, Word)}

    def groups(self, *names: str) -> Iterator["Group"]:
        """The nearest groups of these names inside it, or all of its own if no name is given."""
        for each in self.items:
            if isinstance(each, Group):
                yield from [each] if not names or each.name in names else each.groups(*names)

    def add_bytes(self, data: bytes) -> None:
        if self.items and isinstance(self.items[-1], bytearray):
            self.items[-1] += data  # A line may end between the two bytes of one character.
        elif data:
            self.items.append(bytearray(data))

    def add_code_unit(self, unit: int) -> None:
        last = self.items[-1] if self.items else None
        if not isinstance(last, str) or (len(last) > _LONGEST_RUN and unit not in _SECOND_HALVES):
            self.items.append(chr(unit))
        elif unit in _SECOND_HALVES:
            pair = (last[-1] + chr(unit)).encode("utf-16-le", "surrogatepass")
            self.items[-1] = last[:-1] + pair.decode("utf-16-le", "replace")
        else:
            self.items[-1] = last + chr(unit)


def parse(data: bytes) -> Group:
    stack = [Group()]
    position = data.index(b"{") + 1
    to_skip = 0
    while token := _TOKEN.search(data, position):
        position = token.end()
        group = stack[-1]
        if token["brace"]:
            to_skip = 0
            if token["brace"] == b"{":
                stack.append(Group(fallback_length=group.fallback_length))
                group.items.append(stack[-1])
            elif len(stack) > 1:
                stack.pop()
            elif data.find(b"\\par", position) < 0:  # Otherwise its writer closed one group too many.
                return group
        elif token["word"]:
            word = _word(token["word"], token["number"])
            to_skip = group.fallback_length if word.name == "u" else 0
            if word.name == "u":
                group.add_code_unit(word.number % 0x10000)
            elif word.name == "uc":
                group.fallback_length = max(word.number, 0)
            elif word.name == "bin":
                position += max(word.number, 0)
            else:
                group.items.append(word)
        elif token["symbol"] and token["symbol"] not in b"\\{}":
            _add_symbol(group, token["symbol"])
        else:
            text = _bytes_of(token)
            group.add_bytes(text[to_skip:])
            to_skip = max(to_skip - len(text), 0)
    # Some writers leave out the last brace. A file that was cut short ends anywhere.
    if len(stack) > 1 or not data.rstrip(b"\0 \r\n").endswith((b"}", b"\\par")):
        raise Refusal(DAMAGED)
    return stack[0]


@functools.lru_cache(maxsize=4096)  # A file repeats a few hundred words, which then share their memory.
def _word(name: bytes, number: bytes | None) -> Word:
    return Word(name.decode(), int(number or 1))


def _bytes_of(token: re.Match[bytes]) -> bytes:
    if token["hex"]:
        return bytes.fromhex(token["hex"].replace(b"\\'", b"").decode())
    return token["symbol"] or token["text"].translate(None, b"\r\n\0")


def _add_symbol(group: Group, symbol: bytes) -> None:
    if symbol == b"*":
        group.optional = group.optional or not group.items
    elif symbol in b"\r\n":
        group.items.append(Word("par"))
    elif symbol in _SYMBOLS:
        group.items.append(_SYMBOLS[symbol])
