"""What the checkpoint store's calls return."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import attrs

from echo_storage.display import Shown, Table


@attrs.frozen
class Checkpoint:
    """`kind` is "undo" for one that a restore took. `skipped` gives, by path, why something was left out."""

    id: str
    created: datetime
    label: str
    kind: Literal["host", "undo"]
    workspace: Path | None
    skipped: dict[str, str] = attrs.field(hash=False, repr=False)


@attrs.frozen
class Restore(Shown):
    """What a restore did. `kept` gives, by path, why something was left as it is. A dry run has no `undo`."""

    state: Any
    undo: Checkpoint | None
    written: list[str]
    removed: list[str]
    kept: dict[str, str]

    def _table(self) -> Table:
        changed = [(what, path, "") for what in ("written", "removed") for path in getattr(self, what)]
        note = f"To take it back, restore {self.undo.id}." if self.undo else "This was a dry run: nothing was changed."
        return Table(("Change", "Path", "Why"), [*changed, *(("kept", *each) for each in self.kept.items())], [note])


class Checkpoints(list[Checkpoint], Shown):
    def _table(self) -> Table:
        rows = [(each.id, each.created, each.kind, len(each.skipped), each.label, each.workspace) for each in self]
        columns = 6 if len({each.workspace for each in self}) > 1 else 5
        return Table(
            ("Id", "Created", "Kind", "Skipped", "Label", "Workspace")[:columns], [row[:columns] for row in rows]
        )
