"""What the router's calls return."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

import attrs

from echo_storage.display import Shown, Table
from echo_storage.text.search import left_out
from echo_storage.units import human_size
from echo_storage.volume.base import Kind


@attrs.frozen
class FileInfo:
    """An entry of a space.

    Attributes:
        path: Its full path.
        size: A file's size in bytes; 0 for anything else.
        modified: When it was last written.
        kind: `"file"`, `"folder"`, `"link"` or `"other"`. Links and special files are listed, and never opened.
        sha256: In the result of a write, an edit or a revert, the hash of what was stored. It serves as the next
            call's `if_sha256`. Elsewhere it is None.
    """

    path: str
    size: int
    modified: datetime
    kind: Kind
    sha256: str | None = attrs.field(default=None, eq=False)

    @property
    def is_dir(self) -> bool:
        """Whether the entry is a folder."""
        return self.kind == "folder"


@attrs.frozen
class TextPage:
    """A part of a file, as text.

    Attributes:
        path: The full path of the file that was read.
        text: The page, with the file's own line ends.
        total_lines: How many lines the whole file has.
        next_offset: The `offset` of the next page, or None on the last of the file, or of the section asked for.
        next_column: The `column` of the next page. It is 0 unless this page ends inside a very long line.
        encoding: What the file was decoded as.
        sha256: The hash of the whole stored file, for `if_sha256`.
        first_line: The number of the page's first line in the whole text, counted from 1.
        converted: Whether the text was made of a document, or is a rendering, and so is not what the file holds.
        encoding_guessed: Whether `encoding` was guessed from the bytes. If the text is garbled, give the right one.
    """

    path: str
    text: str
    total_lines: int
    next_offset: int | None
    next_column: int
    encoding: str
    sha256: str
    first_line: int = attrs.field(default=1, eq=False)
    converted: bool = attrs.field(default=False, eq=False)
    encoding_guessed: bool = attrs.field(default=False, eq=False)


@attrs.frozen
class FileEvent:
    """What `on_change` is told of one live file.

    Attributes:
        path: The file's full path.
        status: `"added"`, `"modified"` or `"removed"`. A move removes one path and adds another.
        size: Its size in bytes now; 0 if it was removed.
        sha256: The hash of its content now; None if it was removed.
    """

    path: str
    status: Literal["added", "removed", "modified"]
    size: int
    sha256: str | None


class Paths(list[str], Shown):
    """What a glob found: a sorted list of full paths.

    Attributes:
        truncated: The search ran out of time, so there may be more.
        skipped: By path, why a folder could not be entered.
    """

    truncated: bool = False
    skipped: Mapping[str, str]

    def _table(self) -> Table:
        return Table(("Path",), [(path,) for path in self], left_out(self.truncated, self.skipped))


class Entries(list[FileInfo], Shown):
    def _table(self) -> Table:
        return Table(("Path", "Size", "Modified"), map(_row, self))


def _row(info: FileInfo) -> tuple[str, str, datetime]:
    path = info.path + "/" if info.is_dir else info.path
    size = human_size(info.size) if info.kind == "file" else info.kind
    return path, size, info.modified
