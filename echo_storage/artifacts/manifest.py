"""An artifact's manifest, and the names in its folder."""

import re
from datetime import datetime
from typing import Literal

import attrs

from echo_storage.errors import CorruptError
from echo_storage.records import checked, from_json, to_json

MANIFEST = "manifest.json"
CONTENT = "content"
SESSION = re.compile("[0-9a-f]{32}")
ID = re.compile("[0-9a-f]{16}")
MARK_CHARS = 40

_VERSION = 1
_FIELDS = {
    "id": str,
    "session": str,
    "filename": str,
    "title": str,
    "created": str,
    "state": str,
    "sha256": str,
    "marks": str,
    "size": int,
}


@attrs.frozen
class Artifact:
    """A report, as it stood when the call that returned it was made.

    Attributes:
        id: Its name within its session: 16 hex digits.
        filename: The name under which a user downloads it.
        title: Its title, which may be empty.
        state: `draft` while it takes more text, and `final` after `finalize`.
        size: The size of its text in bytes of UTF-8.
        next_sequence: The sequence for the next append, which is the number of chunks so far.
        sha256: The hash of its bytes in hex, or None while it is a draft.
        created: When it was created, in UTC.
    """

    id: str
    filename: str
    title: str
    state: Literal["draft", "final"]
    size: int
    next_sequence: int
    sha256: str | None
    created: datetime


def twin_id(artifact_id: str) -> str:
    """The id of a report's document, or of a document's report. See `documents.py`."""
    return bytes(byte ^ 0xFF for byte in bytes.fromhex(artifact_id)).hex()


def is_document(artifact: Artifact) -> bool:
    """Only a document has bytes that came in no chunk."""
    return artifact.size > 0 and artifact.next_sequence == 0


@attrs.frozen
class Manifest:
    """What `manifest.json` holds. The size, hash and marks are set when the artifact becomes final."""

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
        manifest = cls(**{field: record[field] for field in _FIELDS})
        if manifest.session != session or manifest.id != artifact_id or not manifest._is_valid():
            raise CorruptError(f"{name} is damaged, or another's. Create a new artifact.")
        return manifest

    def _is_valid(self) -> bool:
        try:
            return self.state in ("draft", "final", "deleted") and self._time.tzinfo is not None
        except ValueError:
            return False
