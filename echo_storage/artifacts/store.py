"""Reports that a model builds in chunks, private to a chat session."""

import contextlib
import logging
import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import IO

from echo_storage.artifacts import sweeping
from echo_storage.artifacts.manifest import ID, Artifact, Manifest, is_document, twin_id
from echo_storage.artifacts.stored import StoredArtifact, not_found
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
from echo_storage.layout.owners import record_session, session_owners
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
    """Drafts that survive crashes and retries, and the reports that they become.

    An artifact is private to a chat session: with another session, its id is simply not found.

    Args:
        layout: Where artifacts are kept, and the `artifacts` settings.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._config = layout.config.artifacts
        self._root = shared_volume(layout, layout.artifacts_dir).child("", label="artifacts")
        self._last_seen: dict[tuple[str, str], Artifact] = {}  # By session and id. It saves an append some reads.

    @property
    def max_chunk_chars(self) -> int | None:
        """The longest text that one `append` takes, or None if there is no limit."""
        return self._config.max_chunk_chars

    def create(self, session: str, filename: str, *, title: str = "") -> Artifact:
        """Start an empty draft.

        Args:
            session: The chat's id, which may be any text.
            filename: The name under which a user downloads it. It is made safe for any disk.
            title: A title of up to 500 characters.

        Returns:
            The draft, with its new id. Its first sequence is 0.

        Raises:
            InvalidArgumentError: The session or the file name is empty, or an argument is not text.
            LimitError: The title is too long.
        """
        require_text("The title", title, empty=True)
        if len(title) > MAX_TITLE_CHARS:
            raise LimitError(f"The title is longer than {MAX_TITLE_CHARS} characters. Shorten it.")
        require_text("The file name", filename)
        manifest = Manifest(
            id=os.urandom(8).hex(),
            session=_folder(session),
            filename=safe_name(filename),
            title=well_formed(title),
            created=datetime.now(UTC).isoformat(),
        )
        record_session(self._layout, session)
        self._stored(session, manifest.id).create(manifest)
        return self._remember(session, manifest.as_draft(size=0, next_sequence=0))

    def append(self, session: str, id: str, text: str, sequence: int | None = None) -> Artifact:
        """Add a chunk of text to a draft.

        Args:
            session: The chat that the artifact belongs to.
            id: The artifact's id.
            text: The chunk, which is kept byte for byte.
            sequence: The chunk's number, counted from 0. It makes a retry safe, since the same text again changes
                nothing. By default, the chunk goes at the end.

        Returns:
            The artifact with the chunk in it.

        Raises:
            NotFoundError: This chat has no such artifact.
            ConflictError: The sequence holds other text or would leave a gap, or the artifact is final.
            LimitError: The chunk is over `artifacts.max_chunk_chars`, or the draft would pass
                `artifacts.max_artifact_mb`. Nothing was added.
            EncodingError: The text holds a lone surrogate, which UTF-8 cannot store.
            BusyError: No sequence was given, and other writers kept getting in first for two minutes.
        """
        stored = self._stored(session, id)
        require_text("The text", text, empty=True)
        if len(text) > limit(self.max_chunk_chars):
            raise LimitError(
                f"This chunk has {len(text):,} characters, and the limit is {self.max_chunk_chars}. "
                "Nothing was added: split it, and append the parts in order."
            )
        data = encode(text, UTF8, "")
        last_seen = self._last_seen.get((session, id))
        if sequence is None:
            artifact = self._append_at_end(stored, id, data, last_seen)
        else:
            artifact = self._append_at(stored, require_count("sequence", sequence), data, last_seen)
        return self._remember(session, artifact)

    def finalize(self, session: str, id: str) -> Artifact:
        """Check a draft's chunks and join them into the report. It is safe to repeat.

        Args:
            session: The chat that the artifact belongs to.
            id: The artifact's id.

        Returns:
            The final artifact, with its `sha256`.

        Raises:
            NotFoundError: This chat has no such artifact.
            InvalidArgumentError: It is named `.json` or `.jsonl` and does not parse. It stays a draft.
            ConflictError: Others are still appending to it.
            CorruptError: A chunk is damaged or missing.
        """
        return self._stored(session, id).finalize()

    def get(self, session: str, id: str) -> Artifact:
        """Look up an artifact's state, size and next sequence.

        Args:
            session: The chat that the artifact belongs to.
            id: The artifact's id.

        Returns:
            The artifact as it stands now.

        Raises:
            NotFoundError: This chat has no such artifact.
            CorruptError: Its manifest or its last chunk is damaged.
        """
        return self._stored(session, id).status()

    def list(self, session: str) -> Sequence[Artifact]:
        """List a chat's drafts and reports. A damaged one is logged and passed over.

        Args:
            session: The chat's id.

        Returns:
            The artifacts, the oldest first.

        Raises:
            NewerFormatError: A later release wrote one of them.
        """
        found = []
        for artifact_id in sweeping.artifact_ids(self._root, _folder(session)):
            try:
                found.append(self.get(session, artifact_id))
            except NotFoundError:
                continue
            except NewerFormatError:
                raise
            except CorruptError as error:
                log.warning("%s", error)
        return sorted(_without_documents(found), key=lambda artifact: artifact.created)

    def open(self, session: str, id: str) -> IO[bytes]:
        """Open an artifact for reading, once its bytes have been checked.

        Args:
            session: The chat that the artifact belongs to.
            id: The artifact's id.

        Returns:
            A binary stream of UTF-8, for the caller to close. Of a draft, it has the text so far.

        Raises:
            NotFoundError: This chat has no such artifact.
            CorruptError: Its bytes are not those that were written.
        """
        return self._stored(session, id).open()

    def delete(self, session: str, id: str) -> None:
        """Delete a draft or a report for good, also a damaged one, with the document that a toolbox made from it.

        Args:
            session: The chat that the artifact belongs to.
            id: The artifact's id.

        Raises:
            NotFoundError: This chat has no such artifact.
            NewerFormatError: A later release wrote it. It is left untouched.
        """
        self._stored(session, id).remove()
        with contextlib.suppress(NotFoundError):
            self._stored(session, twin_id(id)).remove()

    def delete_session(self, session: str) -> None:
        """Erase all of a chat's artifacts for good, damaged ones too. It is no error if there are none.

        Args:
            session: The chat's id.

        Raises:
            NewerFormatError: A later release wrote one of them. That one is left untouched.
        """
        for artifact_id in sweeping.artifact_ids(self._root, _folder(session)):
            with contextlib.suppress(NotFoundError):
                self._stored(session, artifact_id).remove()

    def sweep(self, now: datetime | None = None, *, dry_run: bool = False) -> SweepReport:
        """Delete artifacts past `artifacts.retention_days`, then more until `artifacts.max_total_mb` holds.

        The cap takes the oldest artifact of whoever holds most: a user, or a chat that has none.
        It spares drafts that were written to in the last hour.

        Args:
            now: The moment from which ages are counted, with a time zone. By default, the present.
            dry_run: Whether only to report what would be deleted.

        Returns:
            What was deleted and what is kept. A folder that is damaged, or holds foreign files, is a problem there.

        Raises:
            InvalidArgumentError: `now` is not a datetime with a time zone.
        """
        moment = timestamp(now)
        cutoff = moment - limit(self._config.retention_days, DAY)
        max_bytes = limit(self._config.max_total_mb, MB)
        sweep = sweeping.Sweep(self._root, moment, cutoff=cutoff, dry_run=dry_run)
        return sweep.run(max_bytes, owners=lambda: dict(session_owners(self._layout)))

    @property
    def _max_bytes(self) -> float:
        return limit(self._config.max_artifact_mb, MB)

    def _append_at(self, stored: StoredArtifact, sequence: int, data: bytes, last_seen: Artifact | None) -> Artifact:
        if artifact := stored.append(data, sequence, self._max_bytes, repeatable=True, last_seen=last_seen):
            return artifact
        expected = stored.next_sequence()
        raise ConflictError(
            f"Sequence {sequence} is taken by other text, or out of order. The next sequence is {expected}."
        )

    def _append_at_end(
        self, stored: StoredArtifact, artifact_id: str, data: bytes, last_seen: Artifact | None
    ) -> Artifact:
        deadline = time.monotonic() + _CONTENDED_SECONDS
        sequence = last_seen.next_sequence if last_seen else stored.next_sequence()
        while True:
            if artifact := stored.append(data, sequence, self._max_bytes, repeatable=False, last_seen=last_seen):
                return artifact
            if time.monotonic() > deadline:
                raise BusyError(f"Others kept appending to the artifact {artifact_id}. Try again.")
            sequence = stored.next_sequence(sequence)

    def _stored(self, session: str, artifact_id: str) -> StoredArtifact:
        if not isinstance(artifact_id, str) or not ID.fullmatch(artifact_id):
            raise not_found(artifact_id)
        return StoredArtifact(self._root, _folder(session), artifact_id)

    def _remember(self, session: str, artifact: Artifact) -> Artifact:
        if len(self._last_seen) > _MAX_REMEMBERED:
            self._last_seen = {}
        self._last_seen[session, artifact.id] = artifact
        return artifact


def _without_documents(artifacts: Sequence[Artifact]) -> list[Artifact]:
    """One whose making was cut short is an empty draft, and only its report tells what it is."""
    reports = [artifact for artifact in artifacts if not is_document(artifact)]
    documents = {twin_id(report.id) for report in reports if report.state == "final"}
    return [report for report in reports if report.id not in documents]


def _folder(session: str) -> str:
    return session_hash(session)[:32]
