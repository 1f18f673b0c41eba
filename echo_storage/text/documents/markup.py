"""Parsing the XML inside a document, without following anything that it refers to."""

from typing import Any, TypeAlias

from lxml import etree

Element: TypeAlias = Any  # lxml has no types of its own.


def parse(xml: bytes, *, mend: bool = False) -> Element:
    """`mend` is for XML that people write by hand, and that their programs read despite a bare ampersand."""
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, huge_tree=True, remove_comments=True, remove_pis=True, recover=mend
    )
    return etree.fromstring(xml, parser)


def name_of(element: Element) -> str:
    """The tag without its namespace, or nothing for a comment or the like."""
    tag = element.tag
    return tag.rpartition("}")[2].rpartition(":")[2] if isinstance(tag, str) else ""


def integer(text: str | None, default: int = 0) -> int:
    """An attribute that should be a whole number. Office opens a file in which one is not."""
    try:
        return int(text or "")
    except ValueError:
        return default
