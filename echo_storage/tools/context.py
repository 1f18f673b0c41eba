"""What a tool works with."""

from typing import Literal

import attrs

from echo_storage.artifacts import ArtifactStore
from echo_storage.spaces import SpaceRouter
from echo_storage.spill import SpillStore
from echo_storage.tools.state import ToolboxState

Store = Literal["files", "spill", "artifacts"]


@attrs.frozen
class Stores:
    """What the host gave the toolbox."""

    files: SpaceRouter | None
    spill: SpillStore | None
    artifacts: ArtifactStore | None

    def has(self, store: Store) -> bool:
        return getattr(self, store) is not None


@attrs.frozen
class Context:
    """A tool is offered only when the store that it needs is given, so it may count on that one.

    Attributes:
        session: The key under which the stores keep this chat's data.
        budget: The most bytes that a result's text may have.
        offered: The names of the tools that the model can call.
        state: What the model has made and read.
        stores: Every store, for a tool that can do without one.
    """

    session: str
    budget: int
    offered: frozenset[str]
    state: ToolboxState
    stores: Stores

    @property
    def files(self) -> SpaceRouter:
        assert self.stores.files is not None
        return self.stores.files

    @property
    def spill(self) -> SpillStore:
        assert self.stores.spill is not None
        return self.stores.spill

    @property
    def artifacts(self) -> ArtifactStore:
        assert self.stores.artifacts is not None
        return self.stores.artifacts
