"""What the documents and the workbooks have in common to the eye."""

import unicodedata

LATIN_FONT = "Arial"
CHINESE_FONT = "Microsoft YaHei"  # Office brings it on every system.
CODE_FONT = "Consolas"

ACCENT = "1F3864"
RULE = "BFC7D5"
TINT = "F2F5FA"
MUTED = "595959"
WHITE = "FFFFFF"


def is_wide(character: str) -> bool:
    """Whether it is East Asian, and so takes the room of two Latin letters."""
    return unicodedata.east_asian_width(character) in "WF"


def width_of(text: str) -> int:
    """The room that the longest line takes, in Latin letters."""
    widest = 0
    for line in text.splitlines():
        width = len(line)
        if not line.isascii():
            width += sum(map(is_wide, line))
        widest = max(widest, width)
    return widest
