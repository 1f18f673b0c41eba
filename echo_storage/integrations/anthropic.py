"""Anthropic's memory tool, on a space."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from echo_storage.errors import (
    BusyError,
    ConfigError,
    ConflictError,
    InvalidArgumentError,
    InvalidPathError,
    LimitError,
    StorageError,
    needing,
    quoted,
    require_count,
    require_text,
)
from echo_storage.spaces import FileCard, FileInfo, PersonalSpace, SpaceRouter, TextPage
from echo_storage.spaces.cards import announce
from echo_storage.spaces.kinds import is_per_user
from echo_storage.spaces.paths import split_path
from echo_storage.text.clipping import one_line, shorten
from echo_storage.units import MB, human_size

with needing("anthropic"):
    from anthropic.lib.tools import BetaAbstractMemoryTool, ToolError

__all__ = ["SpaceMemoryTool"]

_ROOT = "/memories"
_COMMANDS = ("view", "create", "str_replace", "insert", "delete", "rename")
_MAX_RESULT_BYTES = 24_000
_MAX_LISTED_FILES = 200
_MAX_INSERT_BYTES = 16 * MB
_INSERT_TRIES = 100


class SpaceMemoryTool(BetaAbstractMemoryTool):
    """Anthropic's memory tool, with a folder of a space as its `/memories`. It is synchronous.

    Args:
        router: The spaces of one agent and user.
        path: The folder that `/memories` stands for. By default, `memories` in the user's own space.
        on_card: Called with a card for each file that the model creates or edits.

    Raises:
        ConfigError: No `path` is given, and the router's user has no space of their own.
        InvalidPathError: `path` is not a valid path.
    """

    def __init__(
        self, router: SpaceRouter, path: str | None = None, *, on_card: Callable[[FileCard], object] | None = None
    ) -> None:
        super().__init__()
        own_space = _own_space(router)
        if path is None and router.user is not None and own_space is None:
            raise ConfigError("This user has no space of their own for memories. Add one, or give a path to share.")
        default_folder = _ROOT if own_space is None else f"/{own_space}{_ROOT}"
        self._files = router
        self._on_card = on_card
        self._folder = router.resolve(path or default_folder)

    def call(self, input: object) -> Any:
        """Run one of the model's commands.

        Args:
            input: The tool call's input, such as `{"command": "view", "path": "/memories"}`.

        Returns:
            The text for the model.

        Raises:
            ToolError: The command is malformed or failed. The SDK's tool runner shows this to the model.
        """
        if not isinstance(input, Mapping) or input.get("command") not in _COMMANDS:
            raise ToolError(f"command must be one of: {', '.join(_COMMANDS)}.")
        try:
            return super().call(input)
        except StorageError as error:
            raise ToolError(str(error).replace(self._folder, _ROOT)) from None

    def view(self, command: Any) -> str:
        """List a folder, or show a file.

        Args:
            command: The SDK's command, with `path` and an optional `view_range`.

        Returns:
            Up to 200 files with their sizes, or about 24 KB of numbered lines. It says how to see the rest.

        Raises:
            NotFoundError: Nothing is there.
            InvalidArgumentError: The path is outside `/memories`, or the range is malformed.
            NotTextError: The file is not text.
        """
        path = self._space_path(command.path)
        if path == self._folder or self._files.stat(path).is_dir:
            return self._listing(path)
        first, last = _line_range(command.view_range)
        limit = None if last is None else last - first + 1
        page = self._files.read_page(path, offset=first - 1, limit=limit, max_bytes=_MAX_RESULT_BYTES)
        lines = page.text.replace("\r\n", "\n").removesuffix("\n").split("\n") if page.text else []
        rows = [f"{self._memory_path(path)}, of {page.total_lines} lines:"]
        rows += [f"{number}\t{line}" for number, line in enumerate(lines, first)]
        more = f"More: view again with view_range=[{first + len(lines)}, -1]"
        if page.next_column:
            rows.append(f"[This line is cut. {more}]")
        elif page.next_offset not in (None, last):
            rows.append(f"[{more}]")
        return "\n".join(rows)

    def create(self, command: Any) -> str:
        """Write a new file.

        Args:
            command: The SDK's command, with `path` and `file_text`.

        Returns:
            A confirmation for the model.

        Raises:
            ConflictError: The file exists already.
            InvalidArgumentError: The path is not inside `/memories`, or the text is missing.
            LimitError: The space is full.
        """
        text = require_text("file_text", command.file_text, empty=True)
        info = self._files.write(self._changeable_path(command.path), text, overwrite=False)
        return self._report("Created", info)

    def str_replace(self, command: Any) -> str:
        """Replace a piece of text that occurs once in a file.

        Args:
            command: The SDK's command, with `path`, `old_str` and `new_str`.

        Returns:
            A confirmation for the model.

        Raises:
            NotFoundError: The file is missing.
            StorageError: The path is not inside `/memories`, or `old_str` does not occur exactly once.
        """
        info = self._files.edit(self._changeable_path(command.path), command.old_str, command.new_str)
        return self._report("Edited", info)

    def insert(self, command: Any) -> str:
        """Add lines to a file, with the line endings that it has.

        Args:
            command: The SDK's command, with `path`, `insert_text` and `insert_line`, the line that they follow.

        Returns:
            A confirmation for the model.

        Raises:
            NotFoundError: The file is missing.
            InvalidArgumentError: The path is not inside `/memories`, or the line is past the end.
            LimitError: The file is over 16 MB, or the space is full.
            BusyError: Others kept changing the file.
        """
        path = self._changeable_path(command.path)
        after_line = require_count("insert_line", command.insert_line)
        text = require_text("insert_text", command.insert_text, empty=True)
        for _ in range(_INSERT_TRIES):
            self._files.stat(path)  # `read_page` would take a file of almost this name, which a change must not.
            page = self._files.read_page(path, max_bytes=_MAX_INSERT_BYTES)
            if page.next_offset is not None:
                raise LimitError(f"{path} is too large to insert into. Use str_replace.")
            if after_line > page.total_lines:
                raise InvalidArgumentError(f"insert_line must be from 0 to {page.total_lines}.")
            with contextlib.suppress(ConflictError):
                info = self._files.write(path, _with_lines(page, after_line, text), if_sha256=page.sha256)
                return self._report("Edited", info)
        raise BusyError(f"Others kept changing {path}. Try again.")

    def delete(self, command: Any) -> str:
        """Delete a file, or a folder with all that it holds. The files go to history.

        Args:
            command: The SDK's command, with `path`.

        Returns:
            A confirmation for the model.

        Raises:
            NotFoundError: Nothing is there.
            InvalidPathError: The path is not inside `/memories`.
        """
        path = self._changeable_path(command.path)
        self._files.delete(path, recursive=True)
        return f"Deleted {self._memory_path(path)}."

    def rename(self, command: Any) -> str:
        """Move a file or folder.

        Args:
            command: The SDK's command, with `old_path` and `new_path`.

        Returns:
            A confirmation for the model.

        Raises:
            NotFoundError: Nothing is at `old_path`.
            ConflictError: A file is at `new_path` already.
            InvalidPathError: A path is not inside `/memories`.
        """
        moved = self._files.move(self._changeable_path(command.old_path), self._changeable_path(command.new_path))
        return f"Renamed to {self._memory_path(moved.path)}."

    def clear_all_memory(self) -> str:
        """Erase every memory for good, with its history.

        Returns:
            A confirmation.

        Raises:
            AccessDeniedError: The space is read-only.
        """
        self._files.purge(self._folder)
        return "All memory is erased."

    def _report(self, verb: str, info: FileInfo) -> str:
        if self._on_card:
            announce(self._on_card, self._files.download(info))
        return f"{verb} {self._memory_path(info.path)}."

    def _listing(self, folder: str) -> str:
        paths = self._files.glob("**", folder) if self._files.exists(folder) else []
        rows = [f"{self._memory_path(folder)} holds {len(paths)} files."]
        for path in paths[:_MAX_LISTED_FILES]:
            size = human_size(self._files.stat(path).size)
            rows.append(f"{size}\t{one_line(self._memory_path(path))}")
        listing = shorten("\n".join(rows), _MAX_RESULT_BYTES)
        if len(paths) > _MAX_LISTED_FILES:
            listing += f"\n[And {len(paths) - _MAX_LISTED_FILES} more: view a folder inside it.]"
        return listing

    def _space_path(self, memory_path: Any) -> str:
        """The router's path for one that the model gave."""
        names = split_path(memory_path)
        if not names or f"/{names[0]}" != _ROOT:
            raise InvalidPathError(f"A path must start with {_ROOT}, unlike {quoted(memory_path)}.")
        return "/".join([self._folder, *names[1:]])

    def _changeable_path(self, memory_path: Any) -> str:
        path = self._space_path(memory_path)
        if path == self._folder:
            raise InvalidPathError(f"{_ROOT} itself cannot be changed. Name something in it.")
        return path

    def _memory_path(self, space_path: str) -> str:
        """The model's path for one of the router's."""
        return _ROOT + space_path.removeprefix(self._folder)


def _own_space(router: SpaceRouter) -> str | None:
    """The name of a space that only this user has. The personal space comes first."""
    own = [space for space in router.spaces if is_per_user(space)]
    for space in own:
        if isinstance(space, PersonalSpace):
            return space.name
    return own[0].name if own else None


def _line_range(view_range: object) -> tuple[int, int | None]:
    """The first and last line, counting from 1. No last line means the end of the file."""
    match view_range:
        case None:
            return 1, None
        case [int(first), int(-1)]:
            return max(first, 1), None
        case [int(first), int(last)] if last >= max(first, 1):
            return max(first, 1), last
    raise InvalidArgumentError("view_range must be [first line, last line], counting from 1; -1 is the end.")


def _with_lines(page: TextPage, after_line: int, added: str) -> str:
    """The text of a whole file, with lines added."""
    newline = "\r\n" if "\r\n" in page.text else "\n"
    added = added.removesuffix("\n") + "\n"
    added = added.replace("\r\n", "\n").replace("\n", newline)
    text = page.text
    follows_last_line = after_line > 0 and after_line == page.total_lines
    if follows_last_line and not text.endswith("\n"):
        text += newline
    *before, rest = text.split("\n", after_line)
    return "\n".join([*before, added + rest])
