"""One artifact's life: appending, finalizing and removing, in any number of processes at once.

Finalizing and sweeping first claim the journal's next key, then change the manifest, and only then free the
keys. So an append that gets its key, and then still finds a draft, is in the report.
"""

import contextlib
import hashlib
from collections.abc import Callable, Generator, Iterator
from typing import IO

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
from echo_storage.volume import OpenFile, Volume
from echo_storage.volume.streams import sha256_of, spooled

_FINALIZE_TRIES = 20


def not_found(artifact_id: object) -> NotFoundError:
    return NotFoundError(f"This chat has no artifact {quoted(artifact_id)}. List its artifacts, or create one.")


class Report:
    def __init__(self, root: Volume, session: str, artifact_id: str) -> None:
        self._root, self._session, self._id = root, session, artifact_id
        self._folder = root.child(f"{session}/{artifact_id}", label=f"artifact {artifact_id}")
        self.journal = Journal(self._folder)
        self._parsed: tuple[bytes, Manifest] | None = None  # One call reads it several times, mostly unchanged.

    def create(self, manifest: Manifest) -> None:
        self._folder.put(MANIFEST, manifest.encode(), if_absent=True)

    def manifest(self) -> Manifest | None:
        try:
            data = self._folder.read(MANIFEST)
        except NotFoundError:
            return None
        if self._parsed is None or self._parsed[0] != data:
            self._parsed = data, Manifest.parse(data, self._session, self._id)
        return self._parsed[1]

    def status(self, known: int = 0) -> Artifact:
        if (manifest := self._live()).state == "draft":
            end = self.journal.end(known)
            if end.claim == SWEEPING:
                raise not_found(self._id)
            if (manifest := self._live()).state == "draft":  # Else the journal was going while it was measured.
                return manifest.as_draft(end.total, end.chunks)
        return manifest.as_final()

    def open(self) -> IO[bytes]:
        if (status := self.status()).state == "draft":
            with self._unless_overtaken():
                return spooled(chunk.data for chunk in self.journal.chunks(status.next_sequence))
        try:
            stream = self._folder.open(CONTENT)
        except NotFoundError:
            raise not_found(self._id) from None
        with contextlib.ExitStack() as on_failure:
            if sha256_of(on_failure.enter_context(stream)) != self._live().sha256:
                raise CorruptError(f"The artifact {self._id} is damaged. Create a new one.")
            stream.seek(0)
            on_failure.pop_all()
        return stream

    def append(
        self, data: bytes, sequence: int, max_bytes: float, *, repeatable: bool, seen: Artifact | None
    ) -> Artifact | None:
        """None if `sequence` is not the next. A `repeatable` append that is already there counts as done."""
        mark = checksum(data) if repeatable else None
        if (size := self._size_before(sequence, seen)) is not None:
            if (chunk := Chunk.following(size, data)).total > max_bytes:
                raise LimitError(
                    f"The artifact would pass {human_size(max_bytes)}. Finalize it, and put the rest in a new one."
                )
            if self._took(sequence, chunk):
                if (after := self.manifest()) and after.state == "draft":
                    return after.as_draft(chunk.total, sequence + 1)
                self.journal.drop([sequence])  # The key may have been free only because the journal is gone.
                self._drop_if_empty()
                mark = mark or chunk.mark
            elif mark and (there := self.journal.get(sequence)) and there.kind == TEXT and there.data == data:
                status = self.status(sequence + 1)
                if status.state == "draft":
                    return status
        if (manifest := self._live()).state == "draft":
            return None
        if mark and manifest.mark(sequence).startswith(mark):
            return manifest.as_final()
        raise ConflictError(f"The artifact {self._id} is final, and this text is not in it. Create a new artifact.")

    def finalize(self) -> Artifact:
        if (manifest := self._live()).state == "draft":
            try:
                with self._unless_overtaken():
                    self._join(self._claim_checked(manifest.filename))
            except NotFoundError:
                if self.manifest() is None:  # It was deleted meanwhile, and we made its folder again.
                    self._clear()
                raise not_found(self._id) from None
        final = self._live().as_final()
        with contextlib.suppress(StorageError):  # A sweep drops what is left.
            self.journal.drop(self.journal.stored())
        return final

    def remove(self, seen: tuple[str, int] | None = None) -> None:
        """Delete it. Given the state and the count of keys that a sweep has `seen`, only if it is still so."""
        if seen and seen[0] == "draft" and (not seen[1] or self.journal.kind(seen[1] - 1) == TEXT):
            self.journal.put(seen[1], Chunk.following(0, kind=SWEEPING))

        def doom(manifest: Manifest) -> Manifest:
            if seen and manifest.state not in (seen[0], "deleted"):
                raise ConflictError
            return attrs.evolve(manifest, state="deleted", marks="")

        try:
            self._change(doom)
        except NotFoundError:
            self._clear()
            raise
        except CorruptError as error:
            if seen or isinstance(error, NewerFormatError):
                raise
        self._clear()

    def _size_before(self, sequence: int, seen: Artifact | None) -> int | None:
        """None unless a draft's text ends there. Chunks never change, so what was `seen` need not be read again."""
        if self._live().state != "draft" or sequence >= MAX_CHUNKS:
            return None
        if seen and seen.state == "draft" and seen.next_sequence == sequence:
            return seen.size
        before = self.journal.get(sequence - 1) if sequence else Chunk(TEXT, 0, "", b"")
        return before.total if before and before.kind == TEXT else None

    def _claim_checked(self, filename: str) -> End:
        """Check before claiming, as a claim cannot safely be taken back."""
        end = self.journal.end(max(self.journal.stored(), default=-1) + 1)
        for _ in range(_FINALIZE_TRIES):
            if end.claim == SWEEPING:
                raise not_found(self._id)
            if end.claim:  # Another call began, and may have died. Both may finish.
                return end
            with contextlib.closing(self.journal.chunks(end.chunks)) as chunks:
                check_syntax(filename, (chunk.data for chunk in chunks))
            if self._took(end.chunks, Chunk.following(end.total, kind=FINALIZING)):
                return end
            end = self.journal.end(end.chunks)
        raise ConflictError(f"The artifact {self._id} is still being appended to. Finalize it when that has stopped.")

    def _join(self, end: End) -> None:
        digest, marks = hashlib.sha256(), []

        def data() -> Generator[bytes, None, None]:
            for chunk in self.journal.chunks(end.chunks):
                digest.update(chunk.data)
                marks.append(chunk.mark)
                yield chunk.data

        def finish(manifest: Manifest) -> Manifest:
            done = attrs.evolve(
                manifest, state="final", size=end.total, sha256=digest.hexdigest(), marks="".join(marks)
            )
            return done if manifest.state == "draft" else manifest

        if self._live().state != "draft":  # Then our claim got a freed key, and says nothing.
            return
        with contextlib.closing(data()) as parts:
            with contextlib.suppress(ConflictError):
                self._folder.put(CONTENT, parts, if_absent=True)
            for _ in parts:
                pass
        self._change(finish)

    @contextlib.contextmanager
    def _unless_overtaken(self) -> Iterator[None]:
        """A journal that another call has finalized and is dropping only looks damaged."""
        try:
            yield
        except StorageError:
            if self._live().state == "draft":
                raise

    def _took(self, sequence: int, chunk: Chunk) -> bool:
        try:
            self.journal.put(sequence, chunk)
        except ConflictError:
            return False
        return True

    def _live(self) -> Manifest:
        if (manifest := self.manifest()) is None or manifest.state == "deleted":
            raise not_found(self._id)
        return manifest

    def _change(self, change: Callable[[Manifest], Manifest]) -> None:
        def apply(held: OpenFile | None) -> bytes:
            if held is None:
                raise not_found(self._id)
            return change(Manifest.parse(held.read(), self._session, self._id)).encode()

        self._folder.update(MANIFEST, apply)

    def _clear(self) -> None:
        """The manifest goes last, and after a sync: without it, no sweep would know the rest for ours."""
        with contextlib.suppress(NotFoundError):
            if stored := self.journal.stored():
                self.journal.drop(stored[:-1])
                self._folder.erase(chunk_key(stored[-1]))
            for key in (*(each.key for each in self._folder.leftovers()), CONTENT, MANIFEST):
                self._folder.erase(key)
        self._drop_if_empty()

    def _drop_if_empty(self) -> None:
        with contextlib.suppress(StorageError):
            for key in (f"{self._session}/{self._id}", self._session):
                self._root.child("", durable=False).delete(key)
