"""Calls in the manner of other toolsets, where more than a name differs. `aliases.py` has the names."""

from collections.abc import Mapping
from typing import Any

from echo_storage.errors import InvalidArgumentError, quoted
from echo_storage.tools.aliases import folded, our_argument, our_tool
from echo_storage.tools.declaration import Tool, as_mapping
from echo_storage.tools.values import BOOLEAN, COUNT, decoded

_ENVELOPES = ("arguments", "args", "input", "parameters")
_EDITORS = ("strreplaceeditor", "strreplacebasededittool")  # One tool, whose `command` says what it does.
_EDITOR_COMMANDS = ("view", "create", "str_replace")
_REMARKS = ("description", "explanation")  # They are for whoever watches, and change nothing.
_MILLISECONDS = 1000
# For ripgrep's types of file that are not named by their only extension.
_EXTENSIONS = {
    "js": "{js,jsx,mjs,cjs}",
    "ts": "{ts,tsx}",
    "c": "{c,h}",
    "cpp": "{cpp,cc,cxx,h,hpp}",
    "yaml": "{yaml,yml}",
    "python": "py",
    "markdown": "md",
    "ruby": "rb",
    "rust": "rs",
}


class Call:
    """A model's call, put into our terms.

    Attributes:
        tool: The tool that was meant.
        arguments: Its arguments, under our names and in their declared types.
        notes: What was assumed, for the model.
    """

    def __init__(self, tools: Mapping[str, Tool], name: object, raw_arguments: object) -> None:
        self.notes: list[str] = []
        self._sent = _unwrapped(as_mapping(raw_arguments))
        self._their_name = folded(name)
        if self._their_name in _EDITORS and self._sent.get("command") in _EDITOR_COMMANDS:
            name = self._sent.pop("command")
        our_name = our_tool(name, tools)
        if our_name is None:
            raise InvalidArgumentError(f"There is no tool {quoted(name, 40)}. The tools are: {', '.join(tools)}.")
        self.tool = tools[our_name]
        for remark in _REMARKS:
            self._take(remark)
        match our_name:
            case "read_file":
                self._translate_lines()
            case "grep":
                self._translate_flags()
            case "edit_file":
                self._translate_edits()
            case "execute":
                self._translate_timeout()
        self.arguments = self.tool.parameters.convert(self._sent)

    def _translate_lines(self) -> None:
        if self._their_name == "read" and (line := self._take_count("offset")):
            self._sent["offset"] = line - 1
            self.notes.append(f"offset was taken as line {line}. In read_file it is how many lines to skip.")
        first = self._take("start_line")
        last = self._take("end_line")
        match decoded(self._take("view_range")):
            case [start, end] if first is None and last is None:
                first = start
                last = end
            case None:
                pass
            case _:
                raise InvalidArgumentError("Give the lines as offset, which is how many to skip, and limit.")
        lines_before = 0
        if first is not None:
            lines_before = max(COUNT.convert("The first line", first) - 1, 0)
            self._give("offset", lines_before)
        if last not in (None, -1, "-1"):
            limit = COUNT.convert("The last line", last) - lines_before
            if limit < 1:
                raise InvalidArgumentError("The last line is before the first. Give offset and limit.")
            self._give("limit", limit)

    def _translate_flags(self) -> None:
        self._take("-n")  # Lines are always numbered.
        if sides := max(self._take_count("-A"), self._take_count("-B")):
            both_sides = max(self._take_count("-C"), self._take_count("context"))
            self._sent["context"] = max(sides, both_sides)
            self.notes.append("Context is shown on both sides of a match.")
        if file_type := self._take("type"):
            self._give("glob", f"*.{_EXTENSIONS.get(str(file_type), file_type)}")
        if (is_sensitive := self._take("case_sensitive")) is not None:
            self._give("ignore_case", not BOOLEAN.convert("case_sensitive", is_sensitive))
        if (multiline := self._take("multiline")) and BOOLEAN.convert("multiline", multiline):
            self.notes.append("A pattern matches inside one line only.")

    def _translate_edits(self) -> None:
        """Others give every edit in the list, where we give the first beside it."""
        declared = self.tool.parameters.by_name
        given = {our_argument(name, declared): name for name, value in self._sent.items() if value is not None}
        if "more_edits" not in given or not given.keys().isdisjoint({"old_string", "new_string"}):
            return
        match decoded(self._sent[given["more_edits"]]):
            case [Mapping() as first, *rest] if all(our_argument(name, declared) != "path" for name in first):
                self._sent[given["more_edits"]] = rest
                self._sent.update(first)

    def _translate_timeout(self) -> None:
        if self._their_name == "bash" and (timeout := self._take_count("timeout")):
            if timeout >= _MILLISECONDS:
                timeout //= _MILLISECONDS
                self.notes.append(f"timeout was taken as {timeout} s. In execute it counts seconds.")
            self._sent["timeout"] = timeout

    def _take(self, name: str) -> Any:
        """Remove an argument, in any spelling of its name, and give its value or None."""
        for their_name in self._sent:
            if folded(their_name) == folded(name):
                value = self._sent.pop(their_name)
                return None if value == "" else value
        return None

    def _take_count(self, name: str) -> int:
        value = self._take(name)
        return 0 if value is None else int(COUNT.convert(name, value))

    def _give(self, name: str, value: object) -> None:
        given = self._take(name)
        if given is not None and self.tool.parameters.by_name[name].type.convert(name, given) != value:
            raise InvalidArgumentError(f"Two of the arguments say what {name} is, and they disagree. Give only {name}.")
        self._sent[name] = value


def _unwrapped(sent: Mapping[Any, Any]) -> dict[Any, Any]:
    """Some models put the arguments into one more object."""
    for envelope in _ENVELOPES:
        if len(sent) == 1 and envelope in sent:
            return dict(as_mapping(sent[envelope]))
    return dict(sent)
