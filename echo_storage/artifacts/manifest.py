"""An artifact's manifest, and the names in its folder."""

import contextlib
import re
from datetime import datetime
from typing import Literal

import attrs

from echo_storage.errors import CorruptError
from echo_storage.records import checked, from_json, to_json

MANIFEST, CONTENT = "manifest.json", "content"
SESSION = re.compile("[0-9a-f]{32}")
ID = re.compile("[0-9a-f]{16}")
MARK_CHARS = 40

_VERSION = 1
_FIELDS = {
    **dict.fromkeys(("id", "session", "filename", "title", "created", "state", "sha256", "marks"), str),
    "size": int,
}


@attrs.frozen
class Artifact:
    """A report. `size` is in bytes, and `sha256` is None until it is final."""

    id: str
    filename: str
    title: str
    state: Literal["draft", "final"]
    size: int
    next_sequence: int
    sha256: str | None
    created: datetime


@attrs.frozen
class Manifest:
    id: str
    session: str
    filename: str
    title: str
    created: str
    state: str = "draft"  # Then "final", and "deleted" while it is being removed.
    size: int = 0
    sha256: str = ""
    marks: str = ""  # Those of all chunks, joined, so that a late append can tell whether it got in.

    def encode(self) -> bytes:
        return to_json({"version": _VERSION, **{field: getattr(self, field) for field in _FIELDS}}, "A manifest")

    def mark(self, sequence: int) -> str:
        return self.marks[sequence * MARK_CHARS : (sequence + 1) * MARK_CHARS]

    def as_draft(self, size: int, next_sequence: int) -> Artifact:
        return Artifact(self.id, self.filename, self.title, "draft", size, next_sequence, None, self._time)

    def as_final(self) -> Artifact:
        chunks = len(self.marks) // MARK_CHARS
        return Artifact(self.id, self.filename, self.title, "final", self.size, chunks, self.sha256, self._time)

    @property
    def _time(self) -> datetime:
        return datetime.fromisoformat(self.created)

    @classmethod
    def parse(cls, data: bytes, session: str, artifact_id: str) -> "Manifest":
        name = f"The manifest of the artifact {artifact_id}"
        record = checked(from_json(data, name), name, _VERSION, _FIELDS)
        found = cls(**{field: record[field] for field in _FIELDS})
        with contextlib.suppress(ValueError):
            if (
                (found.session, found.id) == (session, artifact_id)
                and found.state in ("draft", "final", "deleted")
                and found._time.tzinfo
            ):
                return found
        raise CorruptError(f"{name} is damaged, or another's. Create a new artifact.")
