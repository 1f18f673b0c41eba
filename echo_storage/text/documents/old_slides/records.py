"""The records of a ppt file, and which of them are current: each save may append to the ones before it."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from echo_storage.text.documents.compound import Compound, number
from echo_storage.text.documents.formats import DAMAGED, ENCRYPTED, Refusal

_HEADER = struct.Struct("<HHI")
_ENCRYPTED_TOKEN = 0xF3D1_C4DF
_PLAIN_EDIT_SIZE = 28  # An encrypted file's is longer.


class Kind(IntEnum):
    DOCUMENT = 1000
    SLIDE_ATOM = 1007
    PAGE_ENTRY = 1011
    SHOW_SETTINGS = 1017
    OBJECT_REFERENCE = 3009
    OUTLINE_REFERENCE = 3998
    TEXT_HEADER = 3999
    WIDE_TEXT = 4000
    TEXT_STYLES = 4001
    NARROW_TEXT = 4008
    NUMBERING = 4012
    STRING = 4026
    LINK_ID = 4051
    LINK = 4055
    SLIDE_NUMBER_FIELD = 4056
    ACTION_RANGE = 4063
    PAGE_LIST = 4080
    ACTION = 4082
    ACTION_ATOM = 4083
    EDIT = 4085
    DATE_TIME_FIELD = 4087
    DATE_FIELD = 4088
    HEADER_FIELD = 4089
    FOOTER_FIELD = 4090
    LATER_ADDITIONS = 5003
    COMMENT = 12000
    GROUP = 0xF003
    SHAPE = 0xF004
    PROPERTIES = 0xF00B
    TEXT_BOX = 0xF00D
    ANCHOR_IN_GROUP = 0xF00F
    ANCHOR = 0xF010
    CLIENT_DATA = 0xF011
    MORE_PROPERTIES = 0xF122


class Record(NamedTuple):
    kind: int
    instance: int
    is_container: bool
    data: bytes

    def children(self) -> list["Record"]:
        found = []
        offset = 0
        while self.is_container and offset + _HEADER.size <= len(self.data):
            found.append(_record_at(self.data, offset))
            offset += _HEADER.size + len(found[-1].data)
        return found

    def find(self, *kinds: Kind) -> Iterator["Record"]:
        """The nearest records of these kinds inside it."""
        for child in self.children():
            yield from [child] if child.kind in kinds else child.find(*kinds)

    def data_of(self, kind: Kind) -> bytes:
        return next((each.data for each in self.find(kind)), b"")

    def strings(self) -> dict[int, str]:
        return {each.instance: each.data.decode("utf-16-le", "replace") for each in self.find(Kind.STRING)}


class Page(NamedTuple):
    id: int
    record: Record
    outline: list[Record]


def _record_at(data: bytes, offset: int) -> Record:
    options, kind, size = _HEADER.unpack_from(data, offset)
    is_container = options & 0xF == 0xF or kind in (Kind.LATER_ADDITIONS, Kind.TEXT_BOX, Kind.CLIENT_DATA)
    return Record(kind, options >> 4, is_container, data[offset + _HEADER.size : offset + _HEADER.size + size])


class Show:
    def __init__(self, compound: Compound) -> None:
        # A file that PowerPoint 95 can read too has the newer form in a folder.
        folder = "PP97_DUALSTORAGE/" if "PP97_DUALSTORAGE/PowerPoint Document" in compound else ""
        self._data = compound.read(f"{folder}PowerPoint Document")
        user = compound.read(f"{folder}Current User") or compound.read("Current User")
        if number(user, 12) == _ENCRYPTED_TOKEN:
            raise Refusal(ENCRYPTED)
        if not folder and "Header" in compound and "PersistentStorage Directory" in compound:
            raise Refusal("is from PowerPoint 95 or before, which cannot be read here. Ask for it as pptx or PDF.")
        last_edit = _record_at(self._data, number(user, 16))
        if last_edit.kind != Kind.EDIT:
            raise Refusal(DAMAGED)
        if len(last_edit.data) > _PLAIN_EDIT_SIZE and number(last_edit.data, _PLAIN_EDIT_SIZE):
            raise Refusal(ENCRYPTED)
        self._offsets = self._directory(number(user, 16))
        self._document = _record_at(self._data, self._offsets[number(last_edit.data, 16)])
        if self._document.kind != Kind.DOCUMENT:
            raise Refusal(DAMAGED)
        self.links = {
            number(link.data_of(Kind.LINK_ID), 0): link.strings().get(1, "") for link in self._document.find(Kind.LINK)
        }

    def pages(self, which: int) -> list[Page]:
        pages = []
        for listing in self._document.children():
            if listing.kind != Kind.PAGE_LIST or listing.instance != which:
                continue
            for entry in listing.children():
                if entry.kind == Kind.PAGE_ENTRY:
                    record = _record_at(self._data, self._offsets[number(entry.data, 0)])
                    pages.append(Page(number(entry.data, 12), record, []))
                elif pages:
                    pages[-1].outline.append(entry)
        return pages

    def _directory(self, edit_offset: int) -> dict[int, int]:
        """Where the newest form of each object lies."""
        offsets: dict[int, int] = {}
        seen = set()
        while edit_offset and edit_offset not in seen:
            seen.add(edit_offset)
            edit = _record_at(self._data, edit_offset).data
            table = _record_at(self._data, number(edit, 12)).data
            at = 0
            while at < len(table):
                count, first = divmod(number(table, at), 1 << 20)
                for index in range(count):
                    offsets.setdefault(first + index, number(table, at + 4 + 4 * index))
                at += 4 + 4 * count
            edit_offset = number(edit, 8)
        return offsets
