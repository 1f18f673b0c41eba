"""E-mail as Outlook saves it: msg files, which are sets of numbered properties."""

import email.utils
import itertools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import IO

import compressed_rtf

from echo_storage.text.documents import charsets, html, mail, rtf
from echo_storage.text.documents.compound import Compound, number
from echo_storage.text.documents.model import Block, Paragraph
from echo_storage.text.documents.rtf.wrapped import wrapped_html

# Properties, by their ids in [MS-OXPROPS].
_SUBJECT = 0x0037
_SENT_AT = 0x0039
_RECIPIENT_TYPE = 0x0C15
_SENDER_NAME = 0x0C1A
_SENDER_ADDRESSES = (0x5D01, 0x0C1F)
_PLAIN_BODY = 0x1000
_RTF_BODY = 0x1009
_HTML_BODY = 0x1013
_NAME = 0x3001
_ADDRESSES = (0x39FE, 0x3003)
_ATTACHED = 0x3701
_FILE_NAMES = (0x3707, 0x3704, _NAME)
_BODY_CODE_PAGE = 0x3FDE
_CODE_PAGE = 0x3FFD
_RECIPIENT_TYPES = {"To": 1, "Cc": 2, "Bcc": 3}
_LISTED_NAMES = {"To": 0x0E04, "Cc": 0x0E03, "Bcc": 0x0E02}

# How many bytes come before the properties of fixed size.
_FILE_HEADER = 32
_MESSAGE_HEADER = 24
_ITEM_HEADER = 8
_RTF_HEAD = 200  # Within this much, RTF says whether it was made from HTML or from plain text.
_FIRST_TIME = datetime(1601, 1, 1, tzinfo=UTC)
_LAST_TICK = 2_650_000_000_000_000_000  # About the year 9999. Outlook writes a later time to mean none.


class _Properties:
    """Those of a message, a recipient or an attachment."""

    def __init__(self, file: Compound, folder: str, header: int, codec: str | None = None) -> None:
        self._file = file
        self._folder = folder
        table = file.read(f"{folder}__properties_version1.0")
        self.fixed = {number(table, at + 2, 2): table[at + 8 : at + 16] for at in range(header, len(table), 16)}
        self._codec = self.code_page(_CODE_PAGE) or codec
        self.guesses: dict[Block, None] = {}

    def integer(self, key: int, size: int = 4) -> int:
        return number(self.fixed.get(key, b""), 0, size)

    def code_page(self, key: int) -> str | None:
        return charsets.codec_of_code_page(self.integer(key))

    def binary(self, key: int) -> bytes:
        return self._file.read(self._stream(key, "0102"))

    def text(self, *keys: int) -> str:
        """The first of these that has a value."""
        for key in keys:
            if wide := self._file.read(self._stream(key, "001F")):
                return wide.decode("utf-16-le", "replace").rstrip("\0")
            if narrow := self._file.read(self._stream(key, "001E")).rstrip(b"\0"):
                body_codec = self.code_page(_BODY_CODE_PAGE)  # Narrow strings are never in UTF-8 for its sake.
                decoded = charsets.decode(narrow, self._codec or (None if body_codec == "utf-8" else body_codec))
                self.guesses |= dict.fromkeys(decoded.doubts())
                return decoded.text
        return ""

    def items(self, kind: str) -> Iterator["_Properties"]:
        for index in itertools.count():
            folder = f"{self._folder}__{kind}_version1.0_#{index:08X}"
            if folder not in self._file:
                return
            yield _Properties(self._file, f"{folder}/", _ITEM_HEADER, self._codec or self.code_page(_BODY_CODE_PAGE))

    def attached_message(self) -> "_Properties | None":
        folder = self._stream(_ATTACHED, "000D") + "/"
        if f"{folder}__properties_version1.0" not in self._file:
            return None
        return _Properties(self._file, folder, _MESSAGE_HEADER, self._codec)

    def _stream(self, key: int, kind: str) -> str:
        return f"{self._folder}__substg1.0_{key:04X}{kind}"


def read(source: IO[bytes]) -> Iterator[Block]:
    return _message(_Properties(Compound(source), "", _FILE_HEADER))


def _message(message: _Properties) -> Iterator[Block]:
    yield from (mail.header_line(name, text) for name, text in _headers(message) if text)
    body = _body(message)
    yield from message.guesses
    yield Paragraph("")
    yield from body
    attached = []
    for item in message.items("attach"):
        if inner := item.attached_message():
            attached.append(inner)
        else:
            yield mail.attachment(item.text(*_FILE_NAMES) or "unnamed", len(item.binary(_ATTACHED)))
    for inner in attached:
        yield mail.attached_message(inner.text(_SUBJECT))
        yield from _message(inner)


def _headers(message: _Properties) -> Iterator[tuple[str, str]]:
    yield "From", _person(message.text(_SENDER_NAME), message.text(*_SENDER_ADDRESSES))
    recipients = list(message.items("recip"))
    for name, kind in _RECIPIENT_TYPES.items():
        chosen = (each for each in recipients if each.integer(_RECIPIENT_TYPE) & 0xF == kind)
        people = ", ".join(_person(each.text(_NAME), each.text(*_ADDRESSES)) for each in chosen)
        yield name, people or message.text(_LISTED_NAMES[name])
    ticks = message.integer(_SENT_AT, 8)
    if 0 < ticks < _LAST_TICK:
        yield "Date", email.utils.format_datetime(_FIRST_TIME + timedelta(microseconds=ticks // 10))
    yield "Subject", message.text(_SUBJECT)


def _person(name: str, address: str) -> str:
    is_internal = address.startswith("/")  # Exchange's own addresses mean nothing to a reader.
    return f"{name} <{address}>" if name and address not in ("", name) and not is_internal else name or address


def _body(message: _Properties) -> list[Block]:
    """The richest form that is stored, since the plain one does not say what is struck out or hidden."""
    if data := message.binary(_HTML_BODY):
        decoded = charsets.decode(data, message.code_page(_BODY_CODE_PAGE) or html.declared_codec(data))
        return decoded.doubts() + html.blocks(decoded.text)
    if page := message.text(_HTML_BODY):
        return html.blocks(page)
    plain = html.plain_blocks(message.text(_PLAIN_BODY))
    if packed := message.binary(_RTF_BODY):
        rich = compressed_rtf.decompress(packed)
        if b"\\fromhtml" in rich[:_RTF_HEAD]:
            return html.blocks(wrapped_html(rich)) or plain
        if not plain or b"\\fromtext" not in rich[:_RTF_HEAD]:
            return rtf.blocks(rich) or plain
    return plain
