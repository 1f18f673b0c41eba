"""The Word or Excel file that was made from a report.

It is kept as a second, final artifact of the same chat, whose id is the report's with every bit flipped. So whatever
sweeps, counts, copies or erases artifacts takes it along, also in a release that makes no documents.
"""

from datetime import UTC, datetime

from echo_storage.artifacts.manifest import Artifact, Manifest, twin_id
from echo_storage.artifacts.store import ArtifactStore, _folder
from echo_storage.errors import LimitError, NotFoundError
from echo_storage.units import human_size


def find(store: ArtifactStore, session: str, report: Artifact) -> Artifact | None:
    try:
        document = store.get(session, twin_id(report.id))
    except NotFoundError:
        return None
    return document if document.state == "final" else None


def keep(store: ArtifactStore, session: str, report: Artifact, data: bytes) -> Artifact:
    """Store a report's document. If another call has stored one first, that one stands."""
    if len(data) > store._max_bytes:
        raise LimitError(f"It would be over {human_size(store._max_bytes)}, the limit for a report.")
    manifest = Manifest(
        id=twin_id(report.id),
        session=_folder(session),
        filename=report.filename,
        title=report.title,
        created=datetime.now(UTC).isoformat(),
    )
    return store._stored(session, manifest.id).create_whole(manifest, data)
