"""What the checkpoint store's calls return."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import attrs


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
class Restore:
    """What a restore did. `kept` gives, by path, why something was left as it is. A dry run has no `undo`."""

    state: Any
    undo: Checkpoint | None
    written: list[str]
    removed: list[str]
    kept: dict[str, str]


@attrs.frozen
class Change:
    """A path that differs. `patch` is a unified diff for text, or a line that says why there is none."""

    path: str
    status: Literal["added", "removed", "modified"]
    patch: str
