"""Making text safe to show: whole characters, bounded sizes, nothing that passes for markup."""

import json
import re

_SURROGATE = re.compile("[\ud800-\udfff]")
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def well_formed(text: str) -> str:
    """`text` with its lone surrogates replaced, so that it encodes."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def one_line(text: str) -> str:
    """A name with its control characters spelled out, so that it cannot pass for several lines."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def size_of(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def boundary(data: bytes, index: int) -> int:
    """The start of the UTF-8 character that holds `index`."""
    for start in range(index, max(index - 4, -1), -1):
        if start >= len(data) or data[start] & 0xC0 != 0x80:
            return start
    return index


def first_bytes(text: str, size: int) -> str:
    """As much of the start of well-formed text as fits in `size` bytes."""
    return text[: max(size, 0)].encode()[: max(size, 0)].decode(errors="ignore")


def last_bytes(text: str, size: int) -> str:
    return text[-size:].encode()[-size:].decode(errors="ignore") if size > 0 else ""


def shorten(text: str, size: int) -> str:
    """Well-formed text within `size` bytes, with an ellipsis where it was cut."""
    return text if len(text) <= size and size_of(text) <= size else first_bytes(text, size - 3) + "…"


def inert_json(value: object) -> str:
    """JSON for a prompt: readable in any script, on one line, and unable to open or close a tag."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[<>\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)
