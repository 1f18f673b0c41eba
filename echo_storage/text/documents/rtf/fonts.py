"""What the bytes of an RTF file's text stand for, which depends on their font."""

import functools
from typing import NamedTuple

from echo_storage.text.documents import charsets
from echo_storage.text.documents.flow.symbols import in_font, is_symbol_font
from echo_storage.text.documents.rtf.groups import Group, Word

_CODE_PAGES = {77: 10000, 128: 932, 129: 949, 130: 1361, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258}
_CODE_PAGES |= {177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 254: 437, 255: 850}
_DEFAULT_CODE_PAGES = {"mac": 10000, "pc": 437, "pca": 850}
_WESTERN = 0
_DOUBLE_BYTE = (932, 936, 949, 950)


class _Font(NamedTuple):
    name: str = ""
    code_page: int | None = None
    is_western: bool = False


class Fonts:
    def __init__(self, root: Group) -> None:
        words = root.words()
        implied = next((page for name, page in _DEFAULT_CODE_PAGES.items() if name in words), 1252)
        self._code_page = words.get("ansicpg") or implied
        self.default = words.get("deff", 0)
        self._fonts: dict[int, _Font] = {}
        for table in root.groups("fonttbl"):
            for entry in (table, *table.groups()):
                self._load(entry)

    def decode(self, text: bytearray | str, font_number: int) -> str:
        font = self._fonts.get(font_number, _Font())
        if isinstance(text, str):
            return in_font(text, font.name) if max(text) >= "\uf000" else text
        if is_symbol_font(font.name):
            return in_font(text.decode("latin-1"), font.name)
        if text.isascii():
            return text.decode()
        codec = charsets.codec_of_code_page(font.code_page or self._code_page) or "cp1252"
        # In a Chinese document, a Western font's bytes are accented letters, unless its writer named no other font.
        if font.is_western and self._code_page in _DOUBLE_BYTE and self._has_eastern_font:
            codec = "cp1252"
        return text.decode(codec, "replace")

    def is_eastern(self, font_number: int) -> bool:
        return self._fonts.get(font_number, _Font()).code_page in _DOUBLE_BYTE

    @functools.cached_property
    def _has_eastern_font(self) -> bool:
        return any(map(self.is_eastern, self._fonts))

    def _load(self, entry: Group) -> None:
        """An entry is one font or, from older writers, all of them in a row."""
        words: dict[str, int] = {}
        for item in entry.items:
            if isinstance(item, Word):
                words = {"f": item.number} if item.name == "f" else words | {item.name: item.number}
            elif not isinstance(item, Group) and "f" in words:
                charset = words.get("fcharset", -1)
                name = item if isinstance(item, str) else item.decode("latin-1")
                font = _Font(name.strip("; "), words.get("cpg") or _CODE_PAGES.get(charset), charset == _WESTERN)
                self._fonts[words.pop("f")] = font
