"""What a tool works with."""

import attrs

from echo_storage.artifacts import ArtifactStore
from echo_storage.spaces import SpaceRouter
from echo_storage.spill import SpillStore
from echo_storage.tools.memory import Memory


@attrs.frozen
class Context:
    """A tool is offered only when its store is given, so it may count on that one."""

    session: str
    budget: int
    memory: Memory
    _files: SpaceRouter | None
    _spill: SpillStore | None
    _artifacts: ArtifactStore | None

    @property
    def files(self) -> SpaceRouter:
        assert self._files
        return self._files

    @property
    def spill(self) -> SpillStore:
        assert self._spill
        return self._spill

    @property
    def artifacts(self) -> ArtifactStore:
        assert self._artifacts
        return self._artifacts
