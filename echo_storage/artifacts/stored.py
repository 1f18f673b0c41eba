"""One artifact's life: appending, finalizing and removing, in any number of processes at once.

Finalizing and sweeping first claim the journal's next key, then change the manifest, and only then free the
keys. So an append that gets its key, and then still finds a draft, is in the report.
"""

import contextlib
import hashlib
from collections.abc import Callable, Generator, Iterator
from typing import IO, NamedTuple

import attrs

from echo_storage.artifacts.journal import (
    FINALIZING,
    MAX_CHUNKS,
    SWEEPING,
    TEXT,
    Chunk,
    End,
    Journal,
    checksum,
    chunk_key,
)
from echo_storage.artifacts.manifest import CONTENT, MANIFEST, Artifact, Manifest
from echo_storage.artifacts.syntax import check_syntax
from echo_storage.errors import (
    ConflictError,
    CorruptError,
    LimitError,
    NewerFormatError,
    NotFoundError,
    StorageError,
    quoted,
)
from echo_storage.units import human_size
from echo_storage.volume import OpenFile, Volume, is_disk_full
from echo_storage.volume.streams import sha256_of, spooled

_FINALIZE_TRIES = 20


def not_found(artifact_id: object) -> NotFoundError:
    return NotFoundError(f"This chat has no artifact {quoted(artifact_id)}. List its artifacts, or create one.")


class Observed(NamedTuple):
    """An artifact as a sweep found it. The sweep removes it only if it is still so."""

    state: str
    next_sequence: int


class _ParsedManifest(NamedTuple):
    data: bytes
    manifest: Manifest


class StoredArtifact:
    """One artifact's folder, for the length of one call."""

    def __init__(self, root: Volume, session: str, artifact_id: str) -> None:
        self._root = root
        self._session = session
        self._id = artifact_id
        self.key = f"{session}/{artifact_id}"
        self._folder = root.child(self.key, label=f"artifact {artifact_id}")
        self.journal = Journal(self._folder)
        self._parsed: _ParsedManifest | None = None  # One call reads it several times, mostly unchanged.

    def create(self, manifest: Manifest) -> None:
        self._folder.put(MANIFEST, manifest.encode(), if_absent=True)

    def create_whole(self, manifest: Manifest, data: bytes) -> Artifact:
        """Make a final artifact in one call. It finishes one that was cut short, and the first content stands."""
        with contextlib.suppress(ConflictError):
            self.create(manifest)
        with contextlib.suppress(ConflictError):
            self._folder.put(CONTENT, data, if_absent=True)
        with self._folder.open(CONTENT) as stream:
            sha256 = sha256_of(stream)
            size = stream.tell()

        def mark_final(stored: Manifest) -> Manifest:
            return attrs.evolve(stored, state="final", size=size, sha256=sha256) if stored.state == "draft" else stored

        self._change_manifest(mark_final)
        return self._live_manifest().as_final()

    def manifest(self) -> Manifest | None:
        try:
            data = self._folder.read(MANIFEST)
        except NotFoundError:
            return None
        if self._parsed is None or self._parsed.data != data:
            self._parsed = _ParsedManifest(data, Manifest.parse(data, self._session, self._id))
        return self._parsed.manifest

    def status(self, known_chunks: int = 0) -> Artifact:
        manifest = self._live_manifest()
        if manifest.state != "draft":
            return manifest.as_final()
        end = self.journal.end(known_chunks)
        if end.claim == SWEEPING:
            raise not_found(self._id)
        manifest = self._live_manifest()
        if manifest.state != "draft":  # The journal was being dropped while it was measured.
            return manifest.as_final()
        return manifest.as_draft(end.total, end.chunks)

    def next_sequence(self, known_chunks: int = 0) -> int:
        end = self.journal.end(known_chunks)
        if end.claim:
            self.status()  # One that is being swept is not found.
            raise ConflictError(f"The artifact {self._id} is being finalized, and takes no more text. Finalize it.")
        return end.chunks

    def open(self) -> IO[bytes]:
        status = self.status()
        if status.state == "draft":
            with self._unless_finalized_meanwhile():
                return spooled(chunk.data for chunk in self.journal.chunks(status.next_sequence))
        return self._open_content()

    def append(
        self, data: bytes, sequence: int, max_bytes: float, *, repeatable: bool, last_seen: Artifact | None
    ) -> Artifact | None:
        """None if `sequence` is not the next. A `repeatable` append that is already there counts as done."""
        # How this append's mark would start. Any chunk of the same text will do for a repeatable one.
        own_mark = checksum(data) if repeatable else None
        size = self._size_before(sequence, last_seen)
        if size is not None:
            chunk = Chunk.following(size, data)
            if chunk.total > max_bytes:
                raise LimitError(
                    f"The artifact would pass {human_size(max_bytes)}. Finalize it, and put the rest in a new one."
                )
            if self._try_put(sequence, chunk):
                if draft := self._confirm(sequence, chunk):
                    return draft
                own_mark = own_mark or chunk.mark
            elif repeatable and self._holds_text(sequence, data):
                status = self.status(sequence + 1)
                if status.state == "draft":
                    return status

        manifest = self._live_manifest()
        if manifest.state == "draft":
            return None
        if own_mark and manifest.mark(sequence).startswith(own_mark):
            return manifest.as_final()
        raise ConflictError(f"The artifact {self._id} is final, and this text is not in it. Create a new artifact.")

    def finalize(self) -> Artifact:
        manifest = self._live_manifest()
        if manifest.state == "draft":
            try:
                with self._unless_finalized_meanwhile():
                    end = self._check_and_claim(manifest.filename)
                    self._join(end)
            except NotFoundError:
                if self.manifest() is None:  # It was deleted meanwhile, and we made its folder again.
                    self._delete_files()
                raise not_found(self._id) from None
        final = self._live_manifest().as_final()
        with contextlib.suppress(StorageError):  # A sweep drops what is left.
            self.journal.drop(self.journal.stored())
        return final

    def remove(self, observed: Observed | None = None) -> None:
        """Delete it. Given what a sweep has `observed`, raise `ConflictError` instead if it has changed since."""
        if observed and observed.state == "draft":
            with _unless_disk_full():
                self._claim_for_sweep(observed.next_sequence)

        def mark_deleted(manifest: Manifest) -> Manifest:
            if observed and manifest.state not in (observed.state, "deleted"):
                raise ConflictError
            return attrs.evolve(manifest, state="deleted", marks="")

        try:
            with _unless_disk_full():
                self._change_manifest(mark_deleted)
        except NotFoundError:
            self._delete_files()
            raise
        except CorruptError as error:
            if observed or isinstance(error, NewerFormatError):
                raise
        self._delete_files()

    def _open_content(self) -> IO[bytes]:
        try:
            stream = self._folder.open(CONTENT)
        except NotFoundError:
            raise not_found(self._id) from None
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(stream)
            if sha256_of(stream) != self._live_manifest().sha256:
                raise CorruptError(f"The artifact {self._id} is damaged. Create a new one.")
            stream.seek(0)
            on_failure.pop_all()
        return stream

    def _size_before(self, sequence: int, last_seen: Artifact | None) -> int | None:
        """None unless a draft's text reaches there. Chunks never change, so what was seen need not be read again."""
        if self._live_manifest().state != "draft" or sequence >= MAX_CHUNKS:
            return None
        if last_seen and last_seen.state == "draft" and last_seen.next_sequence == sequence:
            return last_seen.size
        if sequence == 0:
            return 0
        previous = self.journal.get(sequence - 1)
        return previous.total if previous and previous.kind == TEXT else None

    def _confirm(self, sequence: int, chunk: Chunk) -> Artifact | None:
        """The draft with a chunk that has just got its key. If it is a draft no more, the chunk is taken back."""
        manifest = self.manifest()
        if manifest and manifest.state == "draft":
            return manifest.as_draft(chunk.total, sequence + 1)
        self.journal.drop([sequence])  # The key may have been free only because the journal is gone.
        self._drop_empty_folders()
        return None

    def _holds_text(self, sequence: int, data: bytes) -> bool:
        chunk = self.journal.get(sequence)
        return chunk is not None and chunk.kind == TEXT and chunk.data == data

    def _claim_for_sweep(self, next_sequence: int) -> None:
        """Take the next key, unless the journal already ends in a claim."""
        if next_sequence == 0 or self.journal.kind(next_sequence - 1) == TEXT:
            self.journal.put(next_sequence, Chunk.following(0, kind=SWEEPING))

    def _check_and_claim(self, filename: str) -> End:
        """Check the syntax before claiming, as a claim cannot safely be taken back."""
        known_chunks = max(self.journal.stored(), default=-1) + 1
        end = self.journal.end(known_chunks)
        for _ in range(_FINALIZE_TRIES):
            if end.claim == SWEEPING:
                raise not_found(self._id)
            if end.claim:  # Another call began, and may have died. Both may finish.
                return end
            with contextlib.closing(self.journal.chunks(end.chunks)) as chunks:
                check_syntax(filename, (chunk.data for chunk in chunks))
            if self._try_put(end.chunks, Chunk.following(end.total, kind=FINALIZING)):
                return end
            end = self.journal.end(end.chunks)
        raise ConflictError(f"The artifact {self._id} is still being appended to. Finalize it when that has stopped.")

    def _join(self, end: End) -> None:
        """Write the chunks up to `end` as one file, then mark the manifest final."""
        digest = hashlib.sha256()
        marks = []

        def data() -> Generator[bytes, None, None]:
            for chunk in self.journal.chunks(end.chunks):
                digest.update(chunk.data)
                marks.append(chunk.mark)
                yield chunk.data

        def mark_final(manifest: Manifest) -> Manifest:
            if manifest.state != "draft":
                return manifest
            return attrs.evolve(
                manifest, state="final", size=end.total, sha256=digest.hexdigest(), marks="".join(marks)
            )

        if self._live_manifest().state != "draft":  # Then our claim got a freed key, and says nothing.
            return
        with contextlib.closing(data()) as parts:
            with contextlib.suppress(ConflictError):
                self._folder.put(CONTENT, parts, if_absent=True)
            for _ in parts:  # If another call wrote the file first, the hash and marks are still needed.
                pass
        self._change_manifest(mark_final)

    @contextlib.contextmanager
    def _unless_finalized_meanwhile(self) -> Iterator[None]:
        """A journal that another call has finalized and is dropping only looks damaged."""
        try:
            yield
        except StorageError:
            if self._live_manifest().state == "draft":
                raise

    def _try_put(self, sequence: int, chunk: Chunk) -> bool:
        try:
            self.journal.put(sequence, chunk)
        except ConflictError:
            return False
        return True

    def _live_manifest(self) -> Manifest:
        if (manifest := self.manifest()) is None or manifest.state == "deleted":
            raise not_found(self._id)
        return manifest

    def _change_manifest(self, change: Callable[[Manifest], Manifest]) -> None:
        def apply(old: OpenFile | None) -> bytes:
            if old is None:
                raise not_found(self._id)
            return change(Manifest.parse(old.read(), self._session, self._id)).encode()

        self._folder.update(MANIFEST, apply)

    def _delete_files(self) -> None:
        """The manifest goes last, and after a sync: without it, no sweep would know the rest for ours."""
        with contextlib.suppress(NotFoundError):
            if stored := self.journal.stored():
                self.journal.drop(stored[:-1])
                self._folder.erase(chunk_key(stored[-1]))
            leftovers = [each.key for each in self._folder.leftovers()]
            for key in (*leftovers, CONTENT, MANIFEST):
                self._folder.erase(key)
        self._drop_empty_folders()

    def _drop_empty_folders(self) -> None:
        with contextlib.suppress(StorageError):
            for key in (self.key, self._session):
                self._root.child("", durable=False).delete(key)


@contextlib.contextmanager
def _unless_disk_full() -> Iterator[None]:
    """A removal goes on without the writes that announce it, or a full disk could never be freed.

    Each of them looks for a conflict before it needs room, so that check is still made.
    """
    try:
        yield
    except StorageError as error:
        if not is_disk_full(error):
            raise
