"""What the checkpoint store's calls return."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import attrs

from echo_storage.display import Shown, Table


@attrs.frozen
class Checkpoint:
    """A saved state of a workspace. `CheckpointStore` takes it wherever it takes an id.

    Attributes:
        id: Such as `chk_20250301_093000`. A later checkpoint never gets the same one.
        created: When it was taken, in UTC.
        label: What `create` was given. That of an undo checkpoint names the checkpoint that was restored.
        kind: `"host"` if your program created it, and `"undo"` if a restore took it before changing anything.
        workspace: The real path of the workspace, or None if the layout had none.
        skipped: For each path that was left out, the reason.
        pinned: Whether it was pinned when this was read. Pruning never drops a pinned checkpoint.
    """

    id: str
    created: datetime
    label: str
    kind: Literal["host", "undo"]
    workspace: Path | None
    skipped: dict[str, str] = attrs.field(hash=False, repr=False)
    pinned: bool = False


@attrs.frozen
class Restore(Shown):
    """What a restore did, or in a dry run would do.

    The workspace's files are named by their paths relative to it. What is in the home starts with `<home>/`.

    Attributes:
        state: The state that the checkpoint was created with. An undo checkpoint's is None.
        undo: A checkpoint of how things were just before. Restore it to take this restore back. None in a dry run.
        written: The paths that were created or changed, sorted.
        removed: The paths that were deleted, sorted.
        kept: For each path that was left as it is although it may differ from the checkpoint, the reason.
    """

    state: Any
    undo: Checkpoint | None
    written: list[str]
    removed: list[str]
    kept: dict[str, str]

    def _table(self) -> Table:
        rows = [("written", path, "") for path in self.written]
        rows += [("removed", path, "") for path in self.removed]
        rows += [("kept", path, reason) for path, reason in self.kept.items()]
        note = f"To take it back, restore {self.undo.id}." if self.undo else "This was a dry run: nothing was changed."
        return Table(("Change", "Path", "Why"), rows, [note])


class Checkpoints(list[Checkpoint], Shown):
    """A list of `Checkpoint`, the newest first. A notebook shows it as a table."""

    def _table(self) -> Table:
        headers = ["Id", "Created", "Kind", "Skipped", "Label"]
        rows: list[list[object]] = [[each.id, each.created, each.kind, len(each.skipped), each.label] for each in self]
        if any(checkpoint.pinned for checkpoint in self):
            headers.append("Pinned")
            for row, checkpoint in zip(rows, self, strict=True):
                row.append("yes" if checkpoint.pinned else "")
        if len({checkpoint.workspace for checkpoint in self}) > 1:
            headers.append("Workspace")
            for row, checkpoint in zip(rows, self, strict=True):
                row.append(checkpoint.workspace)
        return Table(headers, rows)
