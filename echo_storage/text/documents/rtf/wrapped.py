"""The HTML of a message, which Outlook often keeps only inside RTF."""

from collections.abc import Iterator

from echo_storage.text.documents.rtf.fonts import Fonts
from echo_storage.text.documents.rtf.groups import SPELLED, Group, Word, parse

_NOT_HTML = ("fonttbl", "colortbl", "stylesheet", "info", "pntext", "listtext")


def wrapped_html(data: bytes) -> str:
    root = parse(data)
    fonts = Fonts(root)
    return "".join(_pieces(root, fonts, fonts.default, is_for_rtf=False))


def _pieces(group: Group, fonts: Fonts, font: int, *, is_for_rtf: bool) -> Iterator[str]:
    for item in group.items:
        if isinstance(item, Group):
            if item.name == "htmltag":
                yield from _pieces(item, fonts, fonts.default, is_for_rtf=False)
            elif not item.optional and item.name not in _NOT_HTML:
                yield from _pieces(item, fonts, font, is_for_rtf=is_for_rtf)
        elif not isinstance(item, Word):
            yield "" if is_for_rtf else fonts.decode(item, font)
        elif item.name == "htmlrtf":
            is_for_rtf = item.number != 0
        elif item.name == "f":
            font = item.number
        elif not is_for_rtf:
            yield "\n" if item.name == "par" else SPELLED.get(item.name, "")
