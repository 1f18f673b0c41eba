"""Output as a terminal would have left it: without escapes, and with each redrawn line in its last state."""

import re

_NEEDS_CLEANING = re.compile(r"[\x1b\b]|\r(?!\n)")
_CONTROL = re.compile(
    r"""
    \x1b\[ (?P<parameters>[0-?]*+) [ -/]*+ (?P<command>[@-~])  # Colours and cursor moves.
    | \x1b\] [^\x07\x1b\n]*+ (?:\x07|\x1b\\)?                  # Titles and links.
    | \x1b [ -/]*+ [0-~]?
    | \r*+\n | \r++ | \x08++
    """,
    re.VERBOSE,
)


def has_controls(text: str) -> bool:
    return _NEEDS_CLEANING.search(text) is not None


def as_displayed(text: str) -> str:
    screen = _Screen()
    position = 0
    for control in _CONTROL.finditer(text):
        screen.write(text[position : control.start()])
        screen.obey(control)
        position = control.end()
    screen.write(text[position:])
    return "\n".join("".join(parts) for parts in screen.lines)


class _Screen:
    """Text that is written after a return takes the place of the whole line, as programs mean it to."""

    def __init__(self) -> None:
        self.lines: list[list[str]] = [[]]
        self._row = 0
        self._at_start = True

    def write(self, text: str) -> None:
        if text:
            if self._at_start:
                self.lines[self._row] = []
            self.lines[self._row].append(text)
            self._at_start = False

    def obey(self, control: re.Match[str]) -> None:
        command = control["command"]
        if control[0].endswith("\n"):
            self._move_down(1)
        elif control[0].startswith("\r") or (command == "G" and _count(control) == 1):
            self._at_start = True
        elif control[0].startswith("\b"):
            self._erase(len(control[0]))
        elif command in ("A", "F"):
            self._row = max(self._row - _count(control), 0)
            self._at_start = True
        elif command in ("B", "E"):
            self._move_down(min(_count(control), len(self.lines) - self._row))

    def _move_down(self, rows: int) -> None:
        self._row += rows
        if self._row == len(self.lines):
            self.lines.append([])
        self._at_start = True

    def _erase(self, count: int) -> None:
        parts = self.lines[self._row]
        while parts and count > 0:
            last = parts.pop()
            if len(last) > count:
                parts.append(last[:-count])
            count -= len(last)


def _count(control: re.Match[str]) -> int:
    digits = control["parameters"][:6]
    return max(int(digits), 1) if digits.isdigit() else 1
