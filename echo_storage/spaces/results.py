"""What the router's calls return."""

from collections.abc import Mapping
from datetime import datetime

import attrs

from echo_storage.display import Shown, Table
from echo_storage.text.search import left_out
from echo_storage.units import human_size
from echo_storage.volume.base import Kind


@attrs.frozen
class FileInfo:
    """An entry. `kind` is file, folder, link or other. A write's result also has the `sha256` of what it stored."""

    path: str
    size: int
    modified: datetime
    kind: Kind
    sha256: str | None = attrs.field(default=None, eq=False)

    @property
    def is_dir(self) -> bool:
        return self.kind == "folder"


@attrs.frozen
class TextPage:
    """A part of a file as text. `next_offset` is None on the last page; `sha256` is of the whole stored file."""

    path: str
    text: str
    total_lines: int
    next_offset: int | None
    next_column: int
    encoding: str
    sha256: str


class Paths(list[str], Shown):
    """What a glob found. `truncated` says that its time ran out; `skipped` names folders it could not enter."""

    truncated = False
    skipped: Mapping[str, str]

    def _table(self) -> Table:
        return Table(("Path",), [(path,) for path in self], left_out(self.truncated, self.skipped))


class Entries(list[FileInfo], Shown):
    def _table(self) -> Table:
        rows = (
            (each.path + "/" * each.is_dir, human_size(each.size) if each.kind == "file" else each.kind, each.modified)
            for each in self
        )
        return Table(("Path", "Size", "Modified"), rows)
