"""Which artifacts are ours to sweep."""

import math

from echo_storage.artifacts.journal import KEY, SWEEPING
from echo_storage.artifacts.manifest import CONTENT, ID, MANIFEST, SESSION
from echo_storage.artifacts.report import Report
from echo_storage.errors import CorruptError, NotFoundError, StorageError, quoted
from echo_storage.retention import Candidate, SweepReport, evict
from echo_storage.units import HOUR
from echo_storage.volume import Volume

_BUSY_SECONDS = HOUR


def sweep(root: Volume, now: float, *, dry_run: bool, cutoff: float, max_bytes: float) -> SweepReport:
    candidates, problems = [], []
    seen: dict[str, tuple[str, int]] = {}
    for session in root.list():
        if session.kind != "folder" or not SESSION.fullmatch(session.key):
            continue
        try:
            for key in artifact_folders(root, session.key):
                try:
                    if found := _inspect(root, key, now, tidy=not dry_run):
                        candidates.append(found[0])
                        seen[key] = found[1]
                except NotFoundError:
                    continue
                except StorageError as error:
                    problems.append(f"{root.show(key)} is kept: {error}")
        except StorageError as error:
            problems.append(str(error))

    def remove(doomed: Candidate) -> None:
        Report(root, *doomed.key.split("/")).remove(seen[doomed.key])

    # An artifact that was being removed goes even where there is no retention.
    cutoff = max(cutoff, math.nextafter(-math.inf, 0))
    return evict(candidates, remove, dry_run=dry_run, problems=problems, cutoff=cutoff, max_bytes=max_bytes)


def artifact_folders(root: Volume, session: str) -> list[str]:
    found = root.child(session).list()
    return sorted(f"{session}/{each.key}" for each in found if each.kind == "folder" and ID.fullmatch(each.key))


def _inspect(root: Volume, key: str, now: float, *, tidy: bool) -> tuple[Candidate, tuple[str, int]] | None:
    report = Report(root, *key.split("/"))
    manifest, entries = report.manifest(), root.child(key).list()
    if not entries:
        return None
    if manifest is None:
        raise CorruptError("it has no manifest.")
    for each in entries:
        if each.kind != "file" or not (each.key in (MANIFEST, CONTENT) or KEY.fullmatch(each.key)):
            raise CorruptError(f"it holds {quoted(each.key)}, which is not ours.")
    sequences = sorted(int(found[1]) for each in entries if (found := KEY.fullmatch(each.key)))
    if manifest.state == "final":
        entries = [each for each in entries if each.key in (MANIFEST, CONTENT)]
        report.journal.drop(sequences if tidy else [])  # Left by a finalize that was cut short.
    modified, doomed = max(each.modified for each in entries), manifest.state == "deleted"
    if manifest.state == "draft" and sequences:
        doomed = report.journal.kind(sequences[-1]) == SWEEPING
    busy = manifest.state == "draft" and now - modified < _BUSY_SECONDS
    candidate = Candidate(key, sum(each.size for each in entries), -math.inf if doomed else modified, busy)
    return candidate, (manifest.state, sequences[-1] + 1 if sequences else 0)
