"""Which artifacts are ours to sweep."""

import math
from typing import NamedTuple

from echo_storage.artifacts.journal import KEY, SWEEPING, sequences_of
from echo_storage.artifacts.manifest import CONTENT, ID, MANIFEST, SESSION
from echo_storage.artifacts.stored import Observed, StoredArtifact
from echo_storage.errors import CorruptError, NotFoundError, StorageError, quoted
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.units import HOUR
from echo_storage.volume import Entry, Volume

_ACTIVE_SECONDS = HOUR  # The cap spares a draft that was written to so recently.

# An artifact whose removal was cut short is older than any cutoff, also where there is no retention.
_HALF_REMOVED = -math.inf
_EARLIEST_CUTOFF = math.nextafter(_HALF_REMOVED, 0)


class _Inspected(NamedTuple):
    candidate: Candidate
    observed: Observed


def sweep(root: Volume, now: float, *, dry_run: bool, cutoff: float, max_bytes: float) -> SweepReport:
    problems: list[str] = []
    candidates = []
    observed: dict[str, Observed] = {}
    for session in root.list():
        if session.kind == "folder" and SESSION.fullmatch(session.key):
            for found in _inspect_session(root, session.key, now, problems, dry_run=dry_run):
                candidates.append(found.candidate)
                observed[found.candidate.key] = found.observed

    def remove(candidate: Candidate) -> None:
        session, artifact_id = candidate.key.split("/")
        StoredArtifact(root, session, artifact_id).remove(observed[candidate.key])

    cutoff = max(cutoff, _EARLIEST_CUTOFF)
    return evict(candidates, remove, dry_run=dry_run, problems=problems, cutoff=cutoff, max_bytes=max_bytes)


def artifact_ids(root: Volume, session: str) -> list[str]:
    """The folders in a session's folder that are named as ours. Echo Agent's ids are twice as long."""
    entries = root.child(session).list()
    return sorted(each.key for each in entries if each.kind == "folder" and ID.fullmatch(each.key))


def _inspect_session(root: Volume, session: str, now: float, problems: list[str], *, dry_run: bool) -> list[_Inspected]:
    try:
        ids = artifact_ids(root, session)
    except StorageError as error:
        problems.append(str(error))
        return []
    inspected = []
    for artifact_id in ids:
        artifact = StoredArtifact(root, session, artifact_id)
        try:
            if found := _inspect(root, artifact, now, dry_run=dry_run):
                inspected.append(found)
        except NotFoundError:
            continue
        except StorageError as error:
            problems.append(f"{root.show(artifact.key)} is kept: {error}")
    return inspected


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
    modified = max(entry.modified for entry in entries)
    half_removed = manifest.state == "deleted"
    if is_draft and sequences:
        half_removed = artifact.journal.kind(sequences[-1]) == SWEEPING
    candidate = Candidate(
        artifact.key,
        size=sum(entry.size for entry in entries),
        modified=_HALF_REMOVED if half_removed else modified,
        spared=is_draft and now - modified < _ACTIVE_SECONDS,
    )
    return _Inspected(candidate, Observed(manifest.state, next_sequence=max(sequences, default=-1) + 1))


def _is_ours(entry: Entry) -> bool:
    return entry.kind == "file" and (entry.key in (MANIFEST, CONTENT) or KEY.fullmatch(entry.key) is not None)
