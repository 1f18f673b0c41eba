"""The encodings that e-mail, web pages and Office's old formats name."""

import codecs
from typing import NamedTuple

from echo_storage.text.documents.model import Block, Mark
from echo_storage.text.encodings import BOM, UTF8

# Programs name the old, small set and then write characters of the larger one that followed it.
_WIDER = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "shift_jis": "cp932", "euc_kr": "cp949"}
_WIDER |= {"iso8859-1": "cp1252"}
_ALIASES = {"x-gbk": "gbk", "gb_2312-80": "gbk", "windows-874": "cp874", "windows-31j": "cp932"}
_CODE_PAGES = {
    1200: "utf-16-le",
    10000: "mac-roman",
    20866: "koi8-r",
    20936: "gbk",
    21866: "koi8-u",
    50220: "iso2022-jp",
    51932: "euc-jp",
    51949: "euc-kr",
    52936: "hz",
    54936: "gb18030",
    **{28590 + part: f"iso8859-{part}" for part in range(1, 16)},
}
_MOST_INVALID = 0.05  # Of the characters beyond ASCII. A few are cut in two where a line was wrapped.


class Decoded(NamedTuple):
    text: str
    guess: str = ""  # The encoding, if it had to be guessed.

    def doubts(self) -> list[Block]:
        return (
            [Mark(f"[The encoding is not stated, or is stated wrongly. It was guessed as {self.guess}]")]
            if self.guess
            else []
        )


def codec_named(label: str | None) -> str | None:
    """None where the label says nothing: it is missing, unknown, or ASCII, which mailers write by default."""
    name = (label or "").strip().lower()
    try:
        codec = codecs.lookup(_ALIASES.get(name, name)).name
        b"\0\0\0\0".decode(codec, "replace")  # Python also has codecs that are not for text.
    except (LookupError, ValueError):
        return None
    return None if codec == "ascii" else _WIDER.get(codec, codec)


def codec_of_code_page(number: int) -> str | None:
    return codec_named(_CODE_PAGES.get(number, f"cp{number}"))


def decode(data: bytes, codec: str | None) -> Decoded:
    """A label under which much of the text is not valid counts as none."""
    text = data.decode(codec or UTF8, "replace").removeprefix(BOM)
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if text.count("\N{REPLACEMENT CHARACTER}") <= _MOST_INVALID * beyond_ascii:
        return Decoded(text)
    import chardet

    guess = codec_named(chardet.detect(data)["encoding"]) or UTF8
    return Decoded(data.decode(guess, "replace"), guess)
