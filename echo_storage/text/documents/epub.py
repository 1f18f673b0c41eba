"""EPUB books: their chapters, in the order in which they are read."""

import posixpath
import re
from collections.abc import Iterator
from typing import IO
from urllib.parse import unquote

from echo_storage.text.documents import html, marks
from echo_storage.text.documents.flow.runs import refuse_if_only_pictures
from echo_storage.text.documents.formats import DAMAGED, Refusal
from echo_storage.text.documents.markup import parse
from echo_storage.text.documents.model import Block, Heading, Mark, Paragraph
from echo_storage.text.documents.opc import Package

_STYLE_SHEET = re.compile(rb"""<link\b[^<>]*\bhref\s*=\s*["']([^"'<>]+\.css)["']""", re.IGNORECASE)
_ABOUT = {"title": "Title", "creator": "Author"}


def read(source: IO[bytes]) -> Iterator[Block]:
    package = Package(source)
    root_file = parse(package.read("META-INF/container.xml")).find(".//{*}rootfile").get("full-path")
    book = parse(package.read(root_file), mend=True)
    files = {item.get("id"): _beside(root_file, item.get("href", "")) for item in book.iterfind("{*}manifest/{*}item")}
    chapters = [files.get(each.get("idref"), "") for each in book.iterfind("{*}spine/{*}itemref")]
    if not any(map(package.part, chapters)):
        raise Refusal(DAMAGED)
    if _encrypted(package) & set(chapters):
        raise Refusal("is protected against copying, so its text is encrypted. Ask for a copy without protection.")
    titles = _contents(package, [name for name in files.values() if name.endswith(".ncx")])
    body = [block for name in chapters for block in _chapter(package, name, titles.get(name, ""))]
    refuse_if_only_pictures(body)
    for tag, label in _ABOUT.items():
        for each in book.iterfind(f"{{*}}metadata//{{*}}{tag}"):
            if each.text:
                yield Paragraph(f"{label}: {each.text.strip()}")
    yield from body


def _chapter(package: Package, name: str, title: str) -> list[Block]:
    if package.part(name) is None:
        return [Mark("[A chapter is missing from the file]")]
    if name.lower().endswith((".jpg", ".jpeg", ".png", ".gif")):
        return [Mark(marks.PICTURE)]
    data = package.read(name)
    sheets = (package.part(_beside(name, link.decode(errors="replace"))) for link in _STYLE_SHEET.findall(data))
    blocks = html.file_blocks(data, style_sheets=[sheet.read().decode(errors="replace") for sheet in sheets if sheet])
    if title and not any(isinstance(block, Heading) for block in blocks):
        blocks.insert(0, Heading(title, 1))
    return blocks


def _contents(package: Package, listings: list[str]) -> dict[str, str]:
    """The title that the table of contents gives each file, for books whose chapters have no headings."""
    titles: dict[str, str] = {}
    for listing in filter(package.part, listings):
        for point in parse(package.read(listing), mend=True).iter("{*}navPoint"):
            for content in point.iterfind("{*}content"):
                title = point.findtext("{*}navLabel/{*}text", "").strip()
                titles.setdefault(_beside(listing, content.get("src", "")), title)
    return titles


def _encrypted(package: Package) -> set[str]:
    listing = package.part("META-INF/encryption.xml")
    return {unquote(each.get("URI", "")) for each in listing.root.iter("{*}CipherReference")} if listing else set()


def _beside(name: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(link.partition("#")[0])))
