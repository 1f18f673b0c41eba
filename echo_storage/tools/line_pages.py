"""A page of numbered lines, as a model reads a file, a report, a saved output or a skill."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from echo_storage.errors import InvalidArgumentError
from echo_storage.text.clipping import one_line, shorten, size_of
from echo_storage.text.paging import Position, cut_page
from echo_storage.tools.paging import with_next_page
from echo_storage.tools.results import ToolResult

_FRAME_BYTES = 160  # A page's header and footer, without the name.
_SPARE_NAME_BYTES = 16  # Shown on one line, a name can be a little longer than it is.
_MIN_ROOM = 16


class LinePage(NamedTuple):
    name: str
    text: str
    start: Position
    next: Position | None
    total_lines: int

    @property
    def lines(self) -> list[str]:
        return self.text.replace("\r\n", "\n").removesuffix("\n").split("\n")

    @property
    def end(self) -> Position:
        return self.next or Position(self.start.offset + min(len(self.lines), self.total_lines), 0)


def room_for_lines(name: str, budget: int) -> int:
    return max(budget - _FRAME_BYTES - _name_bytes(name, budget), _MIN_ROOM)


def cut(name: str, blocks: Iterable[bytes], start: Position, limit: int | None, max_bytes: int) -> LinePage:
    page = cut_page(blocks, offset=start.offset, column=start.column, limit=limit, max_bytes=max_bytes)
    return LinePage(name, page.text, start, page.next, page.total_lines)


def check_start(page: LinePage) -> None:
    if page.start.offset and page.start.offset >= page.total_lines:
        raise InvalidArgumentError(f"{page.name} has only {page.total_lines} lines. Use a smaller offset.")


def numbered(page: LinePage, budget: int, *, remark: str = "", notes: Sequence[str] = ()) -> str:
    """The page under a header that ends with `remark`, and above `notes`."""
    check_start(page)
    name = shorten(one_line(page.name), _name_bytes(page.name, budget))
    if not page.total_lines:
        return "\n".join([f"{name} is empty.", *notes])
    lines = page.lines
    first = page.start.offset + 1
    header = f"{name}, lines {first}-{first + len(lines) - 1} of {page.total_lines}"
    if page.start.column:
        header += ", continued"
    rows = [f"{number}\t{line}" for number, line in enumerate(lines, first)]
    return "\n".join([header + remark, *rows, *notes])


def as_read_file_result(page: LinePage, text: str) -> ToolResult:
    if page.next is None:
        return ToolResult(text)
    arguments = {"offset": page.next.offset}
    if page.start.column or page.next.column:
        arguments["column"] = page.next.column
    return with_next_page("read_file", text, arguments)


def _name_bytes(name: str, budget: int) -> int:
    return min(size_of(name) + _SPARE_NAME_BYTES, budget // 5)
