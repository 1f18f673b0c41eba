"""Characters of the fonts that draw something other than their codes say."""

_UNKNOWN = "[Symbol]"
_PRIVATE_USE = range(0xF020, 0xF100)  # Where Office puts the codes of such fonts.
_FONTS = {
    # Forms are ticked with these two.
    "wingdings": dict(zip(b"\xfe\xfd\x78\xa8\x6f\x71\xfc\xfb\xe0\xe8\xdf", "☑☒☒☐☐☐✓✗→→←", strict=True)),
    "wingdings 2": dict(zip(b"\x52\x53\x54\x51\xa3\x2a\x50\x4f", "☑☒☒☒☐☐✓✗", strict=True)),
    "symbol": {
        **{code: chr(code) for code in b" !#%&()+,./0123456789:;<=>?[]_{|}"},
        **dict(zip(b"abcdefghijklmnopqrstuvwxyz", "αβχδεφγηιϕκλμνοπθρστυϖωξψζ", strict=True)),
        **dict(zip(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ-*~", "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ−∗∼", strict=True)),
        **dict(zip(b"\xa3\xa5\xac\xae\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xbb\xd6\xe5\xf2", "≤∞←→°±≥×•÷≠≈√∑∫", strict=True)),
    },
}


def symbol(font: str, code: int) -> str:
    """A character that was inserted as a symbol."""
    if code > 0xFF and code not in _PRIVATE_USE:
        return chr(code)
    return _FONTS.get(font.lower(), {}).get(code & 0xFF, _UNKNOWN)


def is_symbol_font(font: str) -> bool:
    return font.lower() in _FONTS


def in_font(text: str, font: str) -> str:
    """Text that was typed in a font, which may be one of symbols."""
    if not is_symbol_font(font):
        return text
    return "".join(each if each.isspace() else symbol(font, ord(each)) for each in text)
