"""The result of a change to many files."""

import attrs

from echo_storage.display import Shown, Table


@attrs.frozen
class Applied(Shown):
    """What a commit, an undo, a redo, a checkout or an extraction did. Each list has full paths of files, sorted.

    Attributes:
        written: The files that were made or replaced.
        removed: The files that were deleted, or moved away.
        merged: Those of `written` in which someone else's change was joined with this one.
    """

    written: list[str]
    removed: list[str]
    merged: list[str]

    def _table(self) -> Table:
        merged = set(self.merged)
        rows = [("merged" if path in merged else "written", path) for path in self.written]
        rows += [("removed", path) for path in self.removed]
        return Table(("Change", "Path"), rows)
