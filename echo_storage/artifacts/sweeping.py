"""Which artifacts are ours to sweep."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from echo_storage.artifacts.journal import KEY, SWEEPING, Chunk, sequences_of
from echo_storage.artifacts.manifest import CONTENT, ID, MANIFEST, SESSION
from echo_storage.artifacts.stored import Observed, StoredArtifact
from echo_storage.errors import ConflictError, CorruptError, NotFoundError, StorageError, quoted
from echo_storage.retention import Candidate, Eviction, SweepReport, batches, one_by_one
from echo_storage.units import HOUR
from echo_storage.volume import Entry, Volume

_ACTIVE_SECONDS = HOUR  # The cap spares a draft that was written to so recently.
_CLAIM_BYTES = len(Chunk.following(0, kind=SWEEPING).encode())

# An artifact whose removal was cut short is older than any cutoff, also where there is no retention.
_HALF_REMOVED = -math.inf
_EARLIEST_CUTOFF = math.nextafter(_HALF_REMOVED, 0)


class _Inspected(NamedTuple):
    candidate: Candidate
    observed: Observed


class _Listed(NamedTuple):
    key: str
    entries: list[Entry]  # By their names in its folder.


class Sweep:
    """One sweep. In a bucket, an artifact is read only if its listing says that it may be due."""

    def __init__(self, root: Volume, now: float, *, cutoff: float, dry_run: bool) -> None:
        self._root = root
        self._now = now
        self._cutoff = max(cutoff, _EARLIEST_CUTOFF)
        self._dry_run = dry_run
        self._eviction = Eviction(one_by_one(self._remove, root.map), dry_run=dry_run)

    def run(self, max_bytes: float, owners: Callable[[], Mapping[str, str]]) -> SweepReport:
        """`owners` gives the user of each session's folder that has one. It is asked only at the cap."""
        known_owners = functools.cache(owners)

        def with_holders() -> Iterator[Candidate]:
            for each in self._candidates():
                session, _, _ = each.key.partition("/")
                yield each._replace(holder=known_owners().get(session, session))

        self._eviction.expire(self._candidates(), self._cutoff)
        self._eviction.hold_cap(with_holders, cutoff=self._cutoff, max_bytes=max_bytes)
        return self._eviction.report()

    def _candidates(self) -> Iterator[Candidate]:
        for batch in batches(self._listed()):
            doubtful = []
            for artifact in batch:
                if self._root.is_remote and not self._may_be_due(artifact.entries):
                    is_draft = all(entry.key != CONTENT for entry in artifact.entries)
                    yield _candidate(artifact.key, artifact.entries, self._now, is_draft=is_draft)
                else:
                    doubtful.append(artifact.key)
            yield from filter(None, self._root.map(self._read, doubtful))

    def _listed(self) -> Iterator[_Listed]:
        entries = self._root.scan(
            enter=lambda folder: SESSION.fullmatch(folder) is not None,
            on_error=lambda folder, error: self._eviction.problems.append(str(error)),
        )
        for key, inside in itertools.groupby(entries, key=_artifact_of):
            if key:
                yield _Listed(key, [entry._replace(key=entry.key.removeprefix(key + "/")) for entry in inside])

    def _may_be_due(self, entries: list[Entry]) -> bool:
        """A removal that was cut short has renewed the manifest or added a claim, so only the text's age counts."""
        names = {entry.key for entry in entries}
        has_chunks_and_content = CONTENT in names and bool(names - {MANIFEST, CONTENT})
        if MANIFEST not in names or has_chunks_and_content or not all(map(_is_ours, entries)):
            return True
        text = sorted(entry for entry in entries if entry.key != MANIFEST)
        if text and text[-1].key != CONTENT and text[-1].size == _CLAIM_BYTES:
            text.pop()
        manifest = [entry for entry in entries if entry.key == MANIFEST]
        return max(entry.modified for entry in text or manifest) < self._cutoff

    def _read(self, key: str) -> Candidate | None:
        try:
            found = _inspect(self._root, self._stored(key), self._now, dry_run=self._dry_run)
        except NotFoundError:
            return None
        except StorageError as error:
            self._eviction.problems.append(f"{self._root.show(key)} is kept: {error}")
            return None
        return found.candidate if found else None

    def _remove(self, planned: Candidate) -> None:
        """It goes only if it is ours, and still as the plan saw it."""
        artifact = self._stored(planned.key)
        try:
            found = _inspect(self._root, artifact, self._now, dry_run=False)
        except CorruptError as error:
            raise CorruptError(f"{self._root.show(planned.key)} is kept: {error}") from None
        if found is None:
            raise self._root.missing(planned.key)
        is_unchanged = found.candidate == planned._replace(holder="")
        if not is_unchanged and found.candidate.modified != _HALF_REMOVED:
            raise ConflictError
        artifact.remove(found.observed)

    def _stored(self, key: str) -> StoredArtifact:
        session, artifact_id = key.split("/")
        return StoredArtifact(self._root, session, artifact_id)


def artifact_ids(root: Volume, session: str) -> list[str]:
    """The folders in a session's folder that are named as ours. Echo Agent's ids are twice as long."""
    entries = root.child(session).list()
    return sorted(each.key for each in entries if each.kind == "folder" and ID.fullmatch(each.key))


def _artifact_of(entry: Entry) -> str | None:
    """The artifact's folder that an entry is, or lies in."""
    session, _, rest = entry.key.partition("/")
    artifact_id, _, name = rest.partition("/")
    if (name or entry.kind == "folder") and SESSION.fullmatch(session) and ID.fullmatch(artifact_id):
        return f"{session}/{artifact_id}"
    return None


def _inspect(root: Volume, artifact: StoredArtifact, now: float, *, dry_run: bool) -> _Inspected | None:
    """None for an empty folder. Raises `CorruptError` for one that may not be ours alone."""
    manifest = artifact.manifest()
    entries = root.child(artifact.key).list()
    if not entries:
        return None
    if manifest is None:
        raise CorruptError("it has no manifest.")
    for entry in entries:
        if not _is_ours(entry):
            raise CorruptError(f"it holds {quoted(entry.key)}, which is not ours.")

    sequences = sequences_of(entry.key for entry in entries)
    if manifest.state == "final":
        entries = [entry for entry in entries if entry.key in (MANIFEST, CONTENT)]
        if not dry_run:
            artifact.journal.drop(sequences)  # Left by a finalize that was cut short.

    is_draft = manifest.state == "draft"
    half_removed = manifest.state == "deleted"
    if is_draft and sequences:
        half_removed = artifact.journal.kind(sequences[-1]) == SWEEPING
    candidate = _candidate(artifact.key, entries, now, is_draft=is_draft)
    if half_removed:
        candidate = candidate._replace(modified=_HALF_REMOVED)
    return _Inspected(candidate, Observed(manifest.state, next_sequence=max(sequences, default=-1) + 1))


def _candidate(key: str, entries: list[Entry], now: float, *, is_draft: bool) -> Candidate:
    modified = max(entry.modified for entry in entries)
    size = sum(entry.size for entry in entries)
    return Candidate(key, size, modified, spared=is_draft and now - modified < _ACTIVE_SECONDS)


def _is_ours(entry: Entry) -> bool:
    return entry.kind == "file" and (entry.key in (MANIFEST, CONTENT) or KEY.fullmatch(entry.key) is not None)
