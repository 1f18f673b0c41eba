"""Paths as models write them: as links, in quotes, or as on their own computer.

What has one meaning is taken, and what has two is refused. A call that changes a file never guesses which.
"""

import posixpath
import re
import unicodedata
from typing import Any
from urllib.parse import unquote

from echo_storage.errors import InvalidPathError, StorageError, quoted
from echo_storage.spaces import AgentSpace, SpaceRouter
from echo_storage.spaces.paths import fold
from echo_storage.tools.context import Context
from echo_storage.tools.declaration import Tool
from echo_storage.tools.wording import Mention, worded

REPORT_PREFIX = "artifact:"

_PATH_ARGUMENTS = ("path", "source", "destination", "to", "save_as", "others")
_TAKE_REPORTS = ("read_file", "edit_file", "download_file")
_IS_A_REPORT = (
    "That is a report, not a file. Give a path in a space.",
    Mention(" To revise the report, use edit_file.", ("edit_file",)),
)
_PADDING = " \t\r\n\u00a0\u3000\u200b\u2060\ufeff"
_QUOTES = ('""', "''", "``", "<>", "“”", "‘’", "「」")
_LINK = re.compile(r"(?:sandbox|file|computer|attachment):(?://localhost(?=/))?|@(?=/)", re.IGNORECASE)
_MARKDOWN_LINK = re.compile(r"!?\[[^\]]*\]\((?P<target>(?:[a-z]+:)?/.*)\)")
# A first name that belongs to a computer, and not to a space: a home folder, a variable, a drive or a scheme.
_FOREIGN_NAME = re.compile(r"~|\$(?:HOME|PWD)|\$\{\w+\}|%[A-Z_]{3,}%|\$env:\w+|[a-z][a-z0-9+.-]*:", re.I | re.ASCII)
_FOREIGN_START = re.compile(r"~\w+/|[A-Za-z]:[^ ]|/(?:home|[Uu]sers|root)/", re.ASCII)
# What is left of a quote, of Markdown or of `path=`. As a folder's name, it would put the file in another space.
_STRAY_START = re.compile(r"(?P<folder>[^\w/\\.]+|\w+ ?=[^\w/]*)/")
_LINES = re.compile(r"(?P<file>.+?)(?::|#L)(?P<first>\d{1,9})(?:-L?(?P<last>\d{1,9}))?(?::.*)?", re.ASCII)


def clean_paths(context: Context, tool: Tool, arguments: dict[str, Any]) -> list[str]:
    """Put a call's paths right, in place. Gives what was assumed."""
    reader = _PathReader(context.files)
    if tool.name == "glob" and (link := _LINK.match(arguments["pattern"])):
        arguments["pattern"] = arguments["pattern"][link.end() :]
    for name in _PATH_ARGUMENTS:
        if name not in arguments:
            continue
        if str(arguments[name]).startswith(REPORT_PREFIX) and tool.name not in _TAKE_REPORTS:
            raise InvalidPathError(worded(_IS_A_REPORT, context.offered))
        changes = not tool.read_only or tool.writes_with([name])
        if isinstance(arguments[name], list):
            arguments[name] = [reader.clean(path, changes=changes) for path in arguments[name]]
        else:
            arguments[name] = reader.clean(arguments[name], changes=changes)
    if tool.name == "read_file" and (lines := reader.with_lines(arguments["path"])):
        first = max(int(lines["first"]), 1)
        arguments["path"] = lines["file"]
        arguments.setdefault("offset", first - 1)
        if lines["last"] and int(lines["last"]) >= first:
            arguments.setdefault("limit", int(lines["last"]) - first + 1)
    return reader.notes


class _PathReader:
    def __init__(self, files: SpaceRouter) -> None:
        self._files = files
        self._spaces = {fold(space.name) for space in files.spaces}
        self._own_space = next((space.name for space in files.spaces if isinstance(space, AgentSpace)), None)
        self.notes: list[str] = []

    def clean(self, path: str, *, changes: bool) -> str:
        if path.startswith(REPORT_PREFIX):
            return path
        path = self._unwrapped(path)
        if self._own_space and path.strip().replace("\\", "/") in (".", "./"):
            return f"/{self._own_space}"
        self._refuse_parent(path)
        if "%" in path:
            path = self._unescaped(path, changes=changes)
        self._refuse_foreign(path, changes=changes)
        if changes:
            self._refuse_two_meanings(path)
        return path

    def with_lines(self, path: str) -> re.Match[str] | None:
        """The parts of a path such as `a.py:3`, unless a file has that very name."""
        lines = None if path.startswith(REPORT_PREFIX) else _LINES.fullmatch(path)
        return lines if lines and not self._exists(path) and self._exists(lines["file"]) else None

    def _unwrapped(self, path: str) -> str:
        """Without the quotes or the link around it."""
        bare = path.strip(_PADDING)
        if len(bare) > 2 and bare[0] + bare[-1] in _QUOTES and self._is_rooted(bare[1:-1]):
            bare = bare[1:-1]
        if markdown := _MARKDOWN_LINK.fullmatch(bare):
            bare = markdown["target"]
        if link := _LINK.match(bare):
            bare = bare[link.end() :]
            if not self._names_a_space(bare):
                raise self._in_no_space(path)
            if link[0].lower().startswith("file") and not self._exists(bare):
                bare = unquote(bare)
        if bare.startswith("／") or not self._names_a_space(bare):
            bare = bare.replace("／", "/")
        if bare == path or not self._names_a_space(bare) or self._exists(path):
            return path
        self.notes.append(f"The path was taken as {quoted('/' + bare.lstrip('/'))}.")
        return bare

    def _unescaped(self, path: str, *, changes: bool) -> str:
        plain = unquote(path)
        if plain == path or self._exists(path):
            return path
        leaves_its_space = self._names_a_space(plain) and not self._names_a_space(path)
        if not self._exists(plain) and not leaves_its_space:
            return path
        if changes:
            raise InvalidPathError(
                f"There is no {quoted(path)}. If you mean {self._files.resolve(plain)}, give it without % escapes."
            )
        self.notes.append("The % escapes in the path were decoded.")
        return plain

    def _refuse_parent(self, path: str) -> None:
        """Where `..` leads to a place in a space, name it. The router refuses the rest."""
        names = _names(path)
        if ".." not in names:
            return
        if self._own_space and not self._names_a_space(path):
            names.insert(0, self._own_space)
        meant = posixpath.normpath("/" + "/".join(names))
        if self._names_a_space(meant):
            raise InvalidPathError(f"A path may not hold '..'. If you mean {self._files.resolve(meant)}, give that.")

    def _refuse_foreign(self, path: str, *, changes: bool) -> None:
        """The router would take `~` or `C:` for a folder to make, in a space that other users may share."""
        plain = unicodedata.normalize("NFKC", path).strip().replace("\\", "/")
        names = _names(plain)
        if self._names_a_space(plain):
            is_foreign = len(names) > 2 and _FOREIGN_NAME.fullmatch(names[1]) is not None
            top = "/".join(_names(path)[:2])
        elif names:
            before_colon, colon, _ = names[0].partition(":")
            is_foreign = bool(
                _FOREIGN_NAME.fullmatch(names[0])
                or (colon and fold(before_colon) in self._spaces)
                or (changes and (_FOREIGN_START.match(plain) or path.startswith("\\\\")))
            )
            top = _names(path)[0]
        else:
            return
        if is_foreign and not self._exists(top):
            self._files.resolve(path)  # For the real path of a mounted folder, the router has a better answer.
            raise self._in_no_space(path)

    def _refuse_two_meanings(self, path: str) -> None:
        if self._own_space and path.startswith(("./", ".\\")) and self._names_a_space(path):
            first, *rest = _names(path)
            if self._exists(f"/{self._own_space}/{first}"):
                inside = posixpath.join(f"/{self._own_space}", first, *rest)
                raise InvalidPathError(f"That may be {self._files.resolve(path)} or {inside}. Give one of these.")
        if (stray := _STRAY_START.match(path)) and not self._names_a_space(path) and not self._exists(stray["folder"]):
            after_stray = path[stray.end() :]
            if self._names_a_space(after_stray):
                raise InvalidPathError(f"{quoted(path)} has {quoted(stray[0])} before its space. Give the path alone.")
        if lines := self.with_lines(path):
            file = self._files.resolve(lines["file"])
            raise InvalidPathError(f"There is no {quoted(path)}. If you mean {file}, leave out the line's number.")

    def _is_rooted(self, path: str) -> bool:
        return self._names_a_space(path) or _LINK.match(path) is not None

    def _names_a_space(self, path: str) -> bool:
        names = _names(path)
        return bool(names) and fold(names[0]) in self._spaces

    def _exists(self, path: str) -> bool:
        try:
            return self._files.exists(path)
        except StorageError:
            return False

    def _in_no_space(self, path: str) -> InvalidPathError:
        spaces = ", ".join(f"/{space.name}/" for space in self._files.spaces)
        return InvalidPathError(f"{quoted(path)} is not a place in this chat. Start the path with one of: {spaces}")


def _names(path: str) -> list[str]:
    return [name for name in path.lstrip().replace("\\", "/").split("/") if name not in ("", ".")]
