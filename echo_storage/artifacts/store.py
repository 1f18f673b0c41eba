"""Reports that a model builds in chunks, private to a chat session."""

import contextlib
import logging
import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import IO

from echo_storage.artifacts import sweeping
from echo_storage.artifacts.manifest import ID, Artifact, Manifest
from echo_storage.artifacts.report import Report, not_found
from echo_storage.errors import (
    BusyError,
    ConflictError,
    CorruptError,
    LimitError,
    NewerFormatError,
    NotFoundError,
    require_count,
    require_text,
)
from echo_storage.layout import Layout, shared_volume
from echo_storage.names import session_hash
from echo_storage.retention import SweepReport
from echo_storage.text.clipping import well_formed
from echo_storage.text.encodings import UTF8, encode
from echo_storage.text.file_names import safe_name
from echo_storage.units import DAY, MB, limit, timestamp

log = logging.getLogger("echo_storage")

MAX_TITLE_CHARS = 500
_CONTENDED_SECONDS = 120.0
_MAX_REMEMBERED = 1000


class ArtifactStore:
    """Drafts that survive crashes and retries, and the reports that they become."""

    def __init__(self, layout: Layout) -> None:
        self._config = layout.config.artifacts
        self._root = shared_volume(layout, layout.artifacts_dir).child("", label="artifacts")
        self._seen: dict[tuple[str, str], Artifact] = {}  # Each draft as this object last left it.

    @property
    def max_chunk_chars(self) -> int | None:
        return self._config.max_chunk_chars

    def create(self, session: str, filename: str, *, title: str = "") -> Artifact:
        """Start an empty draft. Its first sequence is 0."""
        if len(require_text("The title", title, empty=True)) > MAX_TITLE_CHARS:
            raise LimitError(f"The title is longer than {MAX_TITLE_CHARS} characters. Shorten it.")
        name, now = safe_name(require_text("The file name", filename)), datetime.now(UTC).isoformat()
        manifest = Manifest(os.urandom(8).hex(), _folder(session), name, well_formed(title), now)
        self._report(session, manifest.id).create(manifest)
        return self._remember(session, manifest.as_draft(0, 0))

    def append(self, session: str, id: str, text: str, sequence: int | None = None) -> Artifact:
        """Add a chunk. With `sequence`, a retry is safe: the same text again changes nothing."""
        report, max_bytes = self._report(session, id), limit(self._config.max_artifact_mb, MB)
        if len(require_text("The text", text, empty=True)) > limit(self.max_chunk_chars):
            raise LimitError(
                f"This chunk has {len(text):,} characters, and the limit is {self.max_chunk_chars}. "
                "Nothing was added: split it, and append the parts in order."
            )
        data, seen = encode(text, UTF8, ""), self._seen.get((session, id))
        if sequence is not None:
            if done := report.append(data, require_count("sequence", sequence), max_bytes, repeatable=True, seen=seen):
                return self._remember(session, done)
            expected = self._next_sequence(report, id)
            raise ConflictError(
                f"Sequence {sequence} is taken by other text, or out of order. The next sequence is {expected}."
            )
        deadline = time.monotonic() + _CONTENDED_SECONDS
        sequence = seen.next_sequence if seen else self._next_sequence(report, id)
        while not (done := report.append(data, sequence, max_bytes, repeatable=False, seen=seen)):
            if time.monotonic() > deadline:
                raise BusyError(f"Others kept appending to the artifact {id}. Try again.")
            sequence = self._next_sequence(report, id, sequence)
        return self._remember(session, done)

    def finalize(self, session: str, id: str) -> Artifact:
        """Check and join the chunks. A `.json` or `.jsonl` draft that does not parse stays a draft."""
        return self._report(session, id).finalize()

    def get(self, session: str, id: str) -> Artifact:
        return self._report(session, id).status()

    def list(self, session: str) -> Sequence[Artifact]:
        """The session's artifacts, the oldest first. A damaged one is logged and passed over."""
        found = []
        for key in sweeping.artifact_folders(self._root, _folder(session)):
            try:
                found.append(Report(self._root, *key.split("/")).status())
            except NotFoundError:
                continue
            except NewerFormatError:
                raise
            except CorruptError as error:
                log.warning("%s", error)
        return sorted(found, key=lambda artifact: artifact.created)

    def open(self, session: str, id: str) -> IO[bytes]:
        """The report's bytes; of a draft, those so far."""
        return self._report(session, id).open()

    def delete(self, session: str, id: str) -> None:
        self._report(session, id).remove()

    def delete_session(self, session: str) -> None:
        """Erase all of a session's artifacts, damaged ones too."""
        for key in sweeping.artifact_folders(self._root, _folder(session)):
            with contextlib.suppress(NotFoundError):
                Report(self._root, *key.split("/")).remove()

    def sweep(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReport:
        """Delete what is past retention, then the oldest until the cap holds, sparing drafts of the last hour."""
        moment, config = timestamp(now), self._config
        cutoff, max_bytes = moment - limit(config.retention_days, DAY), limit(config.max_total_mb, MB)
        return sweeping.sweep(self._root, moment, dry_run=dry_run, cutoff=cutoff, max_bytes=max_bytes)

    def _report(self, session: str, artifact_id: str) -> Report:
        if not isinstance(artifact_id, str) or not ID.fullmatch(artifact_id):
            raise not_found(artifact_id)
        return Report(self._root, _folder(session), artifact_id)

    @staticmethod
    def _next_sequence(report: Report, artifact_id: str, known: int = 0) -> int:
        if (end := report.journal.end(known)).claim:
            report.status()  # One that is being swept is not found.
            raise ConflictError(f"The artifact {artifact_id} is being finalized, and takes no more text. Finalize it.")
        return end.chunks

    def _remember(self, session: str, artifact: Artifact) -> Artifact:
        if len(self._seen) > _MAX_REMEMBERED:
            self._seen = {}
        self._seen[session, artifact.id] = artifact
        return artifact


def _folder(session: str) -> str:
    return session_hash(session)[:32]
