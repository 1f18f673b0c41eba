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
from echo_storage.spaces import FileCard, FileInfo, PersonalSpace, SpaceRouter
from echo_storage.spaces.cards import announce
from echo_storage.spaces.paths import split_path
from echo_storage.spaces.space import is_per_user
from echo_storage.text.clipping import one_line, shorten
from echo_storage.units import MB, human_size

with needing("anthropic"):
    from anthropic.lib.tools import BetaAbstractMemoryTool, ToolError

__all__ = ["SpaceMemoryTool"]

_ROOT = "/memories"
_COMMANDS = ("view", "create", "str_replace", "insert", "delete", "rename")
_BUDGET, _MAX_INSERT_BYTES, _TRIES = 24_000, 16 * MB, 100


class SpaceMemoryTool(BetaAbstractMemoryTool):
    """`/memories` is the folder `path`: by default, `memories` in the user's own space."""

    def __init__(
        self, router: SpaceRouter, path: str | None = None, *, on_card: Callable[[FileCard], object] | None = None
    ) -> None:
        super().__init__()
        own = sorted(filter(is_per_user, router.spaces), key=lambda space: not isinstance(space, PersonalSpace))
        if path is None and router.user is not None and not own:
            raise ConfigError("This user has no space of their own for memories. Add one, or give a path to share.")
        self._files, self._on_card = router, on_card
        self._folder = router.resolve(path or (f"/{own[0].name}{_ROOT}" if own else _ROOT))

    def call(self, input: object) -> Any:
        if not isinstance(input, Mapping) or input.get("command") not in _COMMANDS:
            raise ToolError(f"command must be one of: {', '.join(_COMMANDS)}.")
        try:
            return super().call(input)
        except StorageError as error:
            raise ToolError(str(error).replace(self._folder, _ROOT)) from None

    def view(self, command: Any) -> str:
        path = self._path(command.path)
        if path == self._folder or self._files.stat(path).is_dir:
            return self._listing(path)
        first, last = _range(command.view_range)
        page = self._files.read_page(path, offset=first - 1, limit=last and last - first + 1, max_bytes=_BUDGET)
        lines = page.text.replace("\r\n", "\n").removesuffix("\n").split("\n") if page.text else []
        rows = [
            f"{self._shown(path)}, of {page.total_lines} lines:",
            *(f"{n}\t{x}" for n, x in enumerate(lines, first)),
        ]
        if page.next_offset is not None and (page.next_column or page.next_offset != last):
            cut = "This line is cut. " * bool(page.next_column)
            rows.append(f"[{cut}More: view again with view_range=[{first + len(lines)}, -1]]")
        return "\n".join(rows)

    def create(self, command: Any) -> str:
        text = require_text("file_text", command.file_text, empty=True)
        return self._changed("Created", self._files.write(self._inner(command.path), text, overwrite=False))

    def str_replace(self, command: Any) -> str:
        return self._changed("Edited", self._files.edit(self._inner(command.path), command.old_str, command.new_str))

    def insert(self, command: Any) -> str:
        path, after = self._inner(command.path), require_count("insert_line", command.insert_line)
        text = require_text("insert_text", command.insert_text, empty=True).removesuffix("\n") + "\n"
        for _ in range(_TRIES):
            self._files.stat(path)  # A change never takes a near match.
            if (page := self._files.read_page(path, max_bytes=_MAX_INSERT_BYTES)).next_offset is not None:
                raise LimitError(f"{path} is too large to insert into. Use str_replace.")
            if after > page.total_lines:
                raise InvalidArgumentError(f"insert_line must be from 0 to {page.total_lines}.")
            end = "\r\n" if "\r\n" in page.text else "\n"
            unended = after == page.total_lines > 0 and not page.text.endswith("\n")
            *before, rest = (page.text + end * unended).split("\n", after)
            added = text.replace("\r\n", "\n").replace("\n", end)
            with contextlib.suppress(ConflictError):
                info = self._files.write(path, "\n".join([*before, added + rest]), if_sha256=page.sha256)
                return self._changed("Edited", info)
        raise BusyError(f"Others kept changing {path}. Try again.")

    def delete(self, command: Any) -> str:
        self._files.delete(path := self._inner(command.path), recursive=True)
        return f"Deleted {self._shown(path)}."

    def rename(self, command: Any) -> str:
        moved = self._files.move(self._inner(command.old_path), self._inner(command.new_path))
        return f"Renamed to {self._shown(moved.path)}."

    def clear_all_memory(self) -> str:
        """Erase every memory for good, with its history."""
        self._files.purge(self._folder)
        return "All memory is erased."

    def _changed(self, verb: str, info: FileInfo) -> str:
        if self._on_card:
            announce(self._on_card, self._files.download(info))
        return f"{verb} {self._shown(info.path)}."

    def _listing(self, path: str) -> str:
        found = self._files.glob("**", path) if self._files.exists(path) else []
        rows = "".join(
            f"\n{human_size(self._files.stat(each).size)}\t{one_line(self._shown(each))}" for each in found[:200]
        )
        more = f"\n[And {len(found) - 200} more: view a folder inside it.]" * (len(found) > 200)
        return shorten(f"{self._shown(path)} holds {len(found)} files.{rows}", _BUDGET) + more

    def _path(self, path: Any) -> str:
        if (parts := split_path(path))[:1] != [_ROOT[1:]]:
            raise InvalidPathError(f"A path must start with {_ROOT}, unlike {quoted(path)}.")
        return "/".join([self._folder, *parts[1:]])

    def _inner(self, path: Any) -> str:
        if (found := self._path(path)) == self._folder:
            raise InvalidPathError(f"{_ROOT} itself cannot be changed. Name something in it.")
        return found

    def _shown(self, path: str) -> str:
        return _ROOT + path.removeprefix(self._folder)


def _range(given: object) -> tuple[int, int | None]:
    """From 1, with both ends included. A last line of -1 is the file's."""
    match given:
        case None:
            return 1, None
        case [int(first), int(last)] if last == -1 or last >= max(first, 1):
            return max(first, 1), None if last == -1 else last
    raise InvalidArgumentError("view_range must be [first line, last line], counting from 1; -1 is the end.")
