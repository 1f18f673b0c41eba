"""What a paragraph or run of a docx gets from its own properties, its styles and the document's lists."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from echo_storage.text.documents.flow.lists import Counter, Level, Numbering
from echo_storage.text.documents.flow.runs import BULLET, Look
from echo_storage.text.documents.markup import Element, integer
from echo_storage.text.documents.opc import OOXML, Part

W = f"{{{OOXML}/wordprocessingml/2006/main}}"
_OFF = ("0", "false", "off")
_BODY_TEXT = 9  # The outline level of what is no heading.


def child(parent: Element, name: str) -> Element:
    """The first of that name, or None."""
    return None if parent is None else next(parent.iterchildren(W + name), None)


def value(parent: Element, name: str, default: str = "") -> str:
    found = child(parent, name)
    return default if found is None else str(found.get(W + "val", ""))


def is_on(parent: Element, name: str) -> bool:
    return value(parent, name, "0") not in _OFF


class ParagraphStyle(NamedTuple):
    name: str = ""  # Its id.
    look: Look = Look()
    outline_level: int = _BODY_TEXT
    list_id: str = ""
    depth: int | None = None

    @property
    def heading_level(self) -> int:
        return self.outline_level + 1 if 0 <= self.outline_level < _BODY_TEXT else 0

    def changed_by(self, properties: Element) -> "ParagraphStyle":
        if properties is None:
            return self
        listed = child(properties, "numPr")
        depth = value(listed, "ilvl")
        return self._replace(
            outline_level=integer(value(properties, "outlineLvl"), self.outline_level),
            list_id=value(listed, "numId", self.list_id),
            depth=integer(depth) if depth else self.depth,
        )


class Styles:
    def __init__(self, main: Part) -> None:
        self._styles = {
            style.get(W + "styleId"): style for part in main.related("styles") for style in part.root.iter(W + "style")
        }
        self._resolved: dict[str, ParagraphStyle] = {}

    def of_paragraph(self, properties: Element) -> ParagraphStyle:
        return self.named(value(properties, "pStyle")).changed_by(properties)

    def named(self, name: str) -> ParagraphStyle:
        if name not in self._resolved:
            resolved = ParagraphStyle(name)
            for style in self._lineage(name):
                resolved = resolved._replace(look=_changed(resolved.look, style.find(W + "rPr")))
                resolved = resolved.changed_by(style.find(W + "pPr"))
                if heading := re.fullmatch(r"heading (\d)", value(style, "name").lower()):
                    resolved = resolved._replace(outline_level=int(heading[1]) - 1)
            self._resolved[name] = resolved
        return self._resolved[name]

    def look(self, properties: Element, around: Look) -> Look:
        if properties is None:
            return around
        for style in self._lineage(value(properties, "rStyle")):
            around = _changed(around, style.find(W + "rPr"))
        return _changed(around, properties)

    def _lineage(self, name: str) -> Iterator[Element]:
        """The styles that one is based on, and lastly itself."""
        styles: dict[str, Element] = {}
        while name in self._styles and name not in styles:
            styles[name] = self._styles[name]
            name = value(styles[name], "basedOn")
        return reversed(styles.values())


def _changed(look: Look, properties: Element) -> Look:
    for each in () if properties is None else properties:
        if each.tag in (W + "strike", W + "dstrike"):
            look = look._replace(struck=is_on(properties, "strike") or is_on(properties, "dstrike"))
        elif each.tag == W + "vanish":
            look = look._replace(hidden=is_on(properties, "vanish"))
        elif each.tag == W + "vertAlign":
            look = look._replace(raised=each.get(W + "val") == "superscript")
    return look


class Lists:
    def __init__(self, main: Part, styles: Styles) -> None:
        self._counter = Counter()
        self._numberings: dict[str, Numbering] = {}
        self._depth_of_style: dict[str, int] = {}
        for part in main.related("numbering"):
            self._load(part.root, styles)

    def next_label(self, style: ParagraphStyle, properties: Element) -> str:
        if style.list_id in ("", "0"):
            return ""
        depth = self._depth_of_style.get(style.name, 0) if style.depth is None else style.depth
        numbering = self._numberings.get(style.list_id)
        label = self._counter.next_label(numbering, depth) if numbering else BULLET
        from_style_alone = properties is None or properties.find(W + "numPr") is None
        return "" if label == BULLET and from_style_alone else label

    def _load(self, root: Element, styles: Styles) -> None:
        definitions = {each.get(W + "abstractNumId"): each for each in root.iterfind(W + "abstractNum")}
        uses = {each.get(W + "numId"): each for each in root.iterfind(W + "num")}
        for list_id, use in uses.items():
            sequence = value(use, "abstractNumId")
            if list_style := value(definitions.get(sequence), "numStyleLink"):
                sequence = value(uses.get(styles.named(list_style).list_id), "abstractNumId")
            if sequence in definitions:
                self._numberings[list_id] = self._numbering(sequence, definitions[sequence], use)

    def _numbering(self, sequence: str, definition: Element, use: Element) -> Numbering:
        levels = {}
        for level in (*definition.iter(W + "lvl"), *use.iter(W + "lvl")):
            depth = integer(level.get(W + "ilvl"))
            levels[depth] = _level(level)
            if style := value(level, "pStyle"):
                self._depth_of_style[style] = depth
        restarts = {}
        for override in use.iterfind(W + "lvlOverride"):
            depth = integer(override.get(W + "ilvl"))
            if depth in levels and (start := value(override, "startOverride")):
                restarts[depth] = integer(start)
                levels[depth] = levels[depth]._replace(start=integer(start))
        return Numbering(sequence, levels, restarts)


def _level(level: Element) -> Level:
    styles = [each.get(W + "val") for each in level.iter(W + "numFmt")]  # The last is the one for any reader.
    restarted_by = value(level, "lvlRestart")
    return Level(
        style=styles[-1] if styles else "decimal",
        pattern=value(level, "lvlText"),
        start=integer(value(level, "start")),
        all_digits=is_on(level, "isLgl"),
        restarted_by=integer(restarted_by) if restarted_by else None,
    )
