"""The text of an RTF file: its body, and the headers, notes, comments and boxes that are nested in it."""

import re
from typing import NamedTuple

from lxml import etree

from echo_storage.text.documents import marks
from echo_storage.text.documents.flow import grids
from echo_storage.text.documents.flow.equations import office_math
from echo_storage.text.documents.flow.fields import FieldLine, form_state
from echo_storage.text.documents.flow.notes import Appendix
from echo_storage.text.documents.flow.runs import BULLET, EMBEDDED_OBJECT, PLAIN, Look, flattened
from echo_storage.text.documents.markup import Element
from echo_storage.text.documents.model import Block, Mark
from echo_storage.text.documents.rtf.fonts import Fonts
from echo_storage.text.documents.rtf.groups import SPELLED, Group, Word

_UNSEEN = (
    *("fonttbl", "colortbl", "stylesheet", "info", "listtable", "listoverridetable", "revtbl", "pn", "xe", "tc"),
    *("nonshppict", "nonesttables", "ftnsep", "ftnsepc", "aftnsep", "aftnsepc"),
)
_OPTIONAL_BUT_READ = ("fldinst", "shppict", "nesttableprops", "ud")
_BULLETS = re.compile(r"\W*|[a-zA-Z§Øü]|\[Symbol\]|[α-ω]")  # Whatever font it was in. A numbered letter has a stop.
_SETTINGS = {"f", "af", "dbch", "loch", "hich", "plain", "strike", "striked", "v", "super", "sub", "nosupersub"}
_SETTINGS |= {"deleted", "mvf", "pard", "intbl", "itap", "s", "outlinelevel", "ls"}
_BODY_TEXT = 9


class _State(NamedTuple):
    """What a group inherits, and what ends with it."""

    font: int
    look: Look = PLAIN
    deleted: bool = False
    eastern_font: int | None = None
    in_eastern_text: bool = False
    table_depth: int = 0
    outline_level: int = _BODY_TEXT
    listed: bool = False


class Document:
    def __init__(self, root: Group) -> None:
        self._root = root
        self.fonts = Fonts(root)
        self.appendix = Appendix()
        self.outline_levels: dict[int, int] = {}
        for sheet in root.groups("stylesheet"):
            for style in sheet.groups():
                if heading := re.match(r"heading (\d)", self.words_of(style).lower()):
                    self.outline_levels[style.words().get("s", -1)] = int(heading[1]) - 1

    def blocks(self) -> list[Block]:
        return [*self.story(self._root), *self.appendix.blocks()]

    def story(self, group: Group) -> list[Block]:
        return _Story(self).read(group)

    def words_of(self, group: Group) -> str:
        """The text that a group holds itself, such as a name."""
        font = group.words().get("f", self.fonts.default)
        return "".join(self.fonts.decode(each, font) for each in group.items if isinstance(each, bytearray | str))


class _Story:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._line = FieldLine()
        self._tables = grids.NestedTables()
        self._cells: list[grids.CellShape] = []
        self._next_cell = grids.CellShape()
        self._label: str | None = None
        self._author = ""

    def read(self, group: Group) -> list[Block]:
        state = self._walk(group, _State(self._document.fonts.default))
        self._end_paragraph(state)
        return self._tables.finish()

    def _walk(self, group: Group, state: _State) -> _State:
        fonts = self._document.fonts
        for item in group.items:
            if isinstance(item, Word):
                if item.name in _SETTINGS:
                    state = self._changed(state, item)
                else:
                    self._act(item, state)
            elif state.deleted:
                continue
            elif isinstance(item, Group):
                self._group(item, state)
            elif state.in_eastern_text and state.eastern_font is not None and not fonts.is_eastern(state.font):
                self._line.add(fonts.decode(item, state.eastern_font), state.look)
            else:
                self._line.add(fonts.decode(item, state.font), state.look)
        return state

    def _changed(self, state: _State, word: Word) -> _State:
        is_on = word.number != 0
        match word.name:
            case "f":
                return state._replace(font=word.number)
            case "af" if state.in_eastern_text and self._document.fonts.is_eastern(word.number):
                return state._replace(eastern_font=word.number)
            case "dbch" | "loch" | "hich" if state.in_eastern_text != (word.name == "dbch"):
                return state._replace(in_eastern_text=word.name == "dbch")
            case "plain":
                return state._replace(font=self._document.fonts.default, look=PLAIN, deleted=False)
            case "strike" | "striked":
                return state._replace(look=state.look._replace(struck=is_on))
            case "v":
                return state._replace(look=state.look._replace(hidden=is_on))
            case "super" | "sub" | "nosupersub":
                return state._replace(look=state.look._replace(raised=is_on and word.name == "super"))
            case "deleted" | "mvf":
                return state._replace(deleted=is_on)
            case "pard":
                return state._replace(table_depth=0, outline_level=_BODY_TEXT, listed=False)
            case "intbl":
                return state._replace(table_depth=max(state.table_depth, 1))
            case "itap":
                return state._replace(table_depth=word.number)
            case "s":
                return state._replace(outline_level=self._document.outline_levels.get(word.number, _BODY_TEXT))
            case "outlinelevel":
                return state._replace(outline_level=word.number)
            case "ls":
                return state._replace(listed=is_on)
        return state

    def _act(self, word: Word, state: _State) -> None:
        match word.name:
            case "par" | "sect":
                self._end_paragraph(state)
            case "cell" | "nestcell":
                depth = 1 if word.name == "cell" else max(state.table_depth, 2)
                self._end_paragraph(state._replace(table_depth=depth))
                self._tables.end_cell(depth)
            case "row" | "nestrow":
                self._tables.end_row(1 if word.name == "row" else max(state.table_depth, 2), self._cells)
            case "trowd":
                self._cells = []
            case "clvmrg":
                self._next_cell = self._next_cell._replace(joins_above=True)
            case "cellx":
                self._cells.append(self._next_cell._replace(right_edge=word.number))
                self._next_cell = grids.CellShape()
            case name if name in SPELLED and not state.deleted:
                self._line.add(SPELLED[name], state.look)

    def _end_paragraph(self, state: _State) -> None:
        label = self._label or ""
        if self._label is None and state.listed and state.outline_level == _BODY_TEXT:
            label = BULLET
        heading_level = state.outline_level + 1 if 0 <= state.outline_level < _BODY_TEXT else 0
        self._tables.add(self._line.finish("" if state.deleted else label, heading_level), state.table_depth)
        self._label = None

    def _group(self, group: Group, state: _State) -> None:
        document = self._document
        line = self._line
        match group.name:
            case "listtext" | "pntext":
                label = flattened(document.story(group)).strip()
                self._label = BULLET if label and _BULLETS.fullmatch(label) else label
            case "field":
                line.begin_field()
                self._walk(group, state)
                line.end_field()
            case "fldrslt":
                line.begin_result()
                self._walk(group, state)
            case "formfield":
                line.set_state(self._form_state(group))
            case "header" | "headerl" | "headerr" | "headerf":
                document.appendix.add("Header", document.story(group))
            case "footer" | "footerl" | "footerr" | "footerf":
                document.appendix.add("Footer", document.story(group))
            case "footnote":
                reference = document.appendix.add_note(document.story(group), endnote="ftnalt" in group.words())
                line.add(reference, state.look._replace(raised=False))
            case "atnauthor":
                self._author = document.words_of(group).strip()
            case "annotation":
                line.add_comment(flattened(document.story(group)), self._author)
            case "pict":
                line.add(marks.PICTURE, state.look)
            case "object":
                line.add(EMBEDDED_OBJECT, state.look)
            case "shp" | "shpgrp" | "do":
                self._shape(group, state)
            case "mmath":
                equations = (self._equation(each) for each in group.groups("moMath"))
                line.add("\n".join(map(office_math, equations)), state.look)
            case "upr":  # The same text twice, first for readers that know no Unicode.
                for each in group.groups("ud"):
                    self._walk(each, state)
            case name if name not in _UNSEEN and (not group.optional or name in _OPTIONAL_BUT_READ):
                self._walk(group, state)

    def _shape(self, shape: Group, state: _State) -> None:
        boxes = [*shape.groups("shptxt")] or [*shape.groups("dptxbxtext")]
        for box in boxes:
            if text := flattened(self._document.story(box)):
                self._line.asides.append(Mark(marks.labelled("Text box", text)))
        if not boxes and any(shape.groups("pict")):
            self._line.add(marks.PICTURE, state.look)

    def _form_state(self, field: Group) -> str:
        words = field.words()
        for inner in field.groups():
            words |= inner.words()
        choices = [self._document.words_of(each) for each in field.groups("ffl")]
        return form_state(words.get("fftype", 0), words.get("ffres"), words.get("ffdefres", 0), choices)

    def _equation(self, group: Group) -> Element:
        """RTF spells the elements of Word's equations as groups, each with an m before its name."""
        name = _math_name(group)
        element = etree.Element(name or "e")
        if name == "r":
            etree.SubElement(element, "t").text = _printable(flattened(self._document.story(group)))
            return element
        element.set("val", _printable(self._document.words_of(group)).strip())
        for inner in group.groups():
            child = self._equation(inner)
            element.extend([child] if _math_name(inner) else list(child))
        return element


def _math_name(group: Group) -> str:
    return next((word.removeprefix("m") for word in group.words() if word.startswith("m")), "")


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))
