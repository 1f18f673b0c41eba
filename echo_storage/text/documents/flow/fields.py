"""Word's fields, which docx, doc and RTF share: an instruction that nobody sees, and then its result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from echo_storage.text.documents import marks
from echo_storage.text.documents.flow.runs import EMBEDDED_OBJECT, PLAIN, Line, Look
from echo_storage.text.documents.flow.symbols import symbol
from echo_storage.text.documents.model import Block

_LINK = re.compile(r'\s*HYPERLINK\s+(?:\\[hmn]\s+)*(?:"([^"]*)"|([^\s\\]\S*))(?:.*\\l\s+"([^"]*)")?', re.IGNORECASE)
_PHONETIC_GUIDE = re.compile(r"\s*EQ\b.*\\o(?:\\a\w)?\s*\(\\s\\(?:up|do)\s*\d+\((.*)\)[,;](.*)\)\s*", re.IGNORECASE)
_SYMBOL = re.compile(r'\s*SYMBOL\s+(\d{1,5})\s+\\f\s+"([^"]*)"', re.IGNORECASE)
_BUTTON = re.compile(r"\s*MACROBUTTON\s+\S+\s+(.*\S)", re.IGNORECASE)
_EQUATION = re.compile(r"\s*EQ\s+(.*\S)", re.IGNORECASE)
_CHECK_BOX = 1
_LIST = 2
_UNCHANGED = 25


@dataclass
class _Field:
    instruction: str = ""
    look: Look = PLAIN
    in_result: bool = False
    has_result: bool = False
    address: str = ""
    state: str = ""


class FieldLine(Line):
    """A line in which fields may nest, and may go on into the next paragraph."""

    def __init__(self) -> None:
        super().__init__()
        self._fields: list[_Field] = []

    def add(self, text: str, look: Look = PLAIN) -> None:
        for field in reversed(self._fields):
            if not field.in_result:
                field.instruction += text
                field.look = look
                return
            field.has_result = field.has_result or bool(text)
            if text == marks.PICTURE and field.instruction.lstrip().startswith(("EMBED ", "LINK ")):
                text = EMBEDDED_OBJECT
            if field.address:
                look = look._replace(address=field.address)
        super().add(text, look)

    def finish(self, label: str = "", heading_level: int = 0) -> list[Block]:
        for field in self._fields:
            field.in_result = True  # An instruction that is never closed must not swallow the rest of the document.
        return super().finish(label, heading_level)

    def add_instruction(self, text: str, look: Look) -> None:
        if any(not field.in_result for field in self._fields):
            self.add(text, look)

    def begin_field(self) -> None:
        self._fields.append(_Field())

    def set_state(self, state: str) -> None:
        """Give what a form's check box or list shows, which is not stored as a result."""
        if self._fields:
            self._fields[-1].state = state

    def begin_result(self) -> None:
        if not self._fields:
            return
        field = self._fields[-1]
        field.in_result = True
        if link := _LINK.match(field.instruction):
            quoted, bare, anchor = link.groups()
            address = (quoted or bare or "").replace("\\\\", "\\")
            if address and not address.startswith("#"):
                field.address = f"{address}#{anchor}" if anchor else address

    def end_field(self) -> None:
        if not self._fields:
            return
        field = self._fields.pop()
        if not field.has_result:
            self.add(field.state or self._drawn_by(field.instruction), field.look)

    def _drawn_by(self, instruction: str) -> str:
        """What Word draws from the instruction itself."""
        if guide := _PHONETIC_GUIDE.fullmatch(instruction):
            sound, word = guide.groups()
            self.add_guide(word, sound)
            return word
        if character := _SYMBOL.match(instruction):
            return symbol(character[2], int(character[1]))
        if button := _BUTTON.match(instruction):
            return button[1]
        if equation := _EQUATION.match(instruction):
            return marks.labelled("Equation field", equation[1])
        if instruction.strip() == "FORMCHECKBOX":
            return "[A check box, whose state is not in the file]"
        return ""


def check_box(ticked: bool) -> str:
    return marks.TICKED if ticked else marks.UNTICKED


def form_state(kind: int, result: int | None, default: int, choices: Sequence[str]) -> str:
    """What a form's field shows, from the numbers that doc and RTF keep of it."""
    chosen = default if result in (None, _UNCHANGED) else result
    if kind == _CHECK_BOX:
        return check_box(bool(chosen))
    return dict(enumerate(choices)).get(chosen or 0, "") if kind == _LIST else ""
