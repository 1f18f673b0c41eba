"""The zip file around docx, pptx and xlsx: parts, which find each other through relationships."""

import functools
import posixpath
import re
import zipfile
from typing import IO, NamedTuple
from urllib.parse import unquote

from echo_storage.text.documents.formats import DAMAGED, Refusal
from echo_storage.text.documents.markup import Element, parse

OOXML = "http://schemas.openxmlformats.org"
R = f"{{{OOXML}/officeDocument/2006/relationships}}"
ALTERNATIVES = f"{{{OOXML}/markup-compatibility/2006}}AlternateContent"

# Strict Open XML has the same elements in other namespaces.
_STRICT = re.compile(rb"""(xmlns(?::[\w.-]+)?\s*=\s*["'])http://purl\.oclc\.org/ooxml/(\w+)/""")
_USUAL = rb"\1" + OOXML.encode() + rb"/\2/2006/"


class _Relationship(NamedTuple):
    kind: str
    target: str
    external: bool


class Package:
    def __init__(self, source: IO[bytes]) -> None:
        self._archive = zipfile.ZipFile(source)
        self._entries = {_key(entry.filename): entry for entry in self._archive.infolist()}
        self._parts: dict[str, Part] = {}

    @property
    def main(self) -> "Part":
        mains = Part(self, "").related("officeDocument")
        if not mains:
            raise Refusal(DAMAGED)
        return mains[0]

    def part(self, name: str) -> "Part | None":
        key = _key(name)
        if key not in self._entries:
            return None
        return self._parts.setdefault(key, Part(self, name))

    def read(self, name: str) -> bytes:
        return self._archive.read(self._entries[_key(name)])


class Part:
    """A relationship that leads to no part is ignored, as Office ignores it."""

    def __init__(self, package: Package, name: str) -> None:
        self._package = package
        self.name = name

    def read(self) -> bytes:
        return self._package.read(self.name)

    @functools.cached_property
    def root(self) -> Element:
        xml = self.read()
        return parse(_STRICT.sub(_USUAL, xml) if b"//purl.oclc.org/" in xml else xml)

    def related(self, kind: str) -> list["Part"]:
        """`kind` is the last word of the relationship's type, such as "styles"."""
        parts = (self.part(key) for key, each in self._relationships.items() if each.kind == kind)
        return [part for part in parts if part]

    def part(self, relationship_id: str | None) -> "Part | None":
        found = self._relationships.get(relationship_id or "")
        if found is None or found.external:
            return None
        path = posixpath.join("/", posixpath.dirname(self.name), found.target.replace("\\", "/"))
        return self._package.part(posixpath.normpath(path).lstrip("/"))

    def address(self, relationship_id: str | None) -> str:
        """Where a link leads, or nothing if it stays inside the document."""
        found = self._relationships.get(relationship_id or "")
        return found.target if found and found.external and not found.target.startswith("#") else ""

    @functools.cached_property
    def _relationships(self) -> dict[str, _Relationship]:
        folder, file = posixpath.split(self.name)
        listing = self._package.part(posixpath.join(folder, "_rels", f"{file}.rels"))
        if listing is None:
            return {}
        return {
            each.get("Id"): _Relationship(
                kind=each.get("Type", "").rpartition("/")[2],
                target=each.get("Target", ""),
                external=each.get("TargetMode") == "External",
            )
            for each in listing.root
        }


def _key(name: str) -> str:
    return unquote(name).replace("\\", "/").lstrip("/").lower()
