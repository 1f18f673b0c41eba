"""Long reports, built in chunks."""

from echo_storage.artifacts.manifest import Artifact
from echo_storage.artifacts.store import ArtifactStore

__all__ = ["Artifact", "ArtifactStore"]
