"""Making text safe to show: whole characters, bounded sizes, nothing that passes for markup."""

import json
import re

_SURROGATE = re.compile("[\ud800-\udfff]")
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_UNSAFE_IN_JSON = re.compile("[<>\x7f-\x9f\u2028\u2029\ud800-\udfff]")

ELLIPSIS = "…"


def well_formed(text: str) -> str:
    """`text` with its lone surrogates replaced, so that it encodes."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def one_line(text: str) -> str:
    """A name with its control characters spelled out, so that it cannot pass for several lines."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def size_of(text: str) -> int:
    """The length of `text` in bytes of UTF-8."""
    return len(text.encode(errors="surrogatepass"))


def continues_character(byte: int) -> bool:
    """Whether this byte of UTF-8 belongs to a character that began before it."""
    return byte & 0xC0 == 0x80


def boundary(data: bytes, index: int) -> int:
    """The start of the UTF-8 character that holds `index`."""
    for start in range(index, max(index - 4, -1), -1):
        if start >= len(data) or not continues_character(data[start]):
            return start
    return index


def end_of_line(data: bytes, index: int) -> int:
    """The index just after the line that holds `index`, with its newline."""
    newline = data.find(b"\n", index)
    return len(data) if newline < 0 else newline + 1


def first_bytes(text: str, size: int) -> str:
    """As much of the start of well-formed text as fits in `size` bytes."""
    if size <= 0:
        return ""
    # No character is under a byte, so the first cut saves encoding all of a long text.
    return text[:size].encode()[:size].decode(errors="ignore")


def last_bytes(text: str, size: int) -> str:
    """As much of the end of well-formed text as fits in `size` bytes."""
    if size <= 0:
        return ""
    return text[-size:].encode()[-size:].decode(errors="ignore")


def shorten(text: str, size: int) -> str:
    """Well-formed text within `size` bytes, with an ellipsis where it was cut."""
    if len(text) <= size and size_of(text) <= size:
        return text
    return first_bytes(text, size - size_of(ELLIPSIS)) + ELLIPSIS


def inert_json(value: object) -> str:
    """JSON for a prompt: readable in any script, on one line, and unable to open or close a tag."""
    text = json.dumps(value, ensure_ascii=False)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
