"""What a tool works with."""

from typing import Literal, NamedTuple

import attrs

from echo_storage.artifacts import ArtifactStore
from echo_storage.errors import require_text
from echo_storage.running import Sandbox
from echo_storage.spaces import SpaceRouter
from echo_storage.spill import SpillStore
from echo_storage.spill.preview import fits, preview
from echo_storage.spill.store import offload_without_reader
from echo_storage.state.skills import SkillStore
from echo_storage.text.clipping import well_formed
from echo_storage.tools.state import ToolboxState

Store = Literal["files", "spill", "artifacts", "runner", "skills"]
_MIN_PREVIEW_BYTES = 100


class Pause(NamedTuple):
    """Where a search stopped: after so many files and rows. The call with this `offset` goes on from there."""

    files: int = 0
    rows: int = 0
    offset: int = 0


@attrs.frozen
class Stores:
    """What the host gave the toolbox."""

    files: SpaceRouter | None
    spill: SpillStore | None
    artifacts: ArtifactStore | None
    runner: Sandbox | None
    skills: SkillStore | None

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
        writing_excluded: Whether the host has left out any tool that changes files.
        require_read: Whether a file may be overwritten only after all of it was read.
        paused_searches: By its arguments, where a search that ran out of time goes on.
    """

    session: str
    budget: int
    offered: frozenset[str]
    state: ToolboxState
    stores: Stores
    writing_excluded: bool
    require_read: bool
    paused_searches: dict[object, Pause] = attrs.Factory(dict)

    def offload(self, tool: str, text: str, max_bytes: int) -> str:
        """An output within `max_bytes`. With a spill store, the whole of a long one is kept."""
        max_bytes = max(max_bytes, _MIN_PREVIEW_BYTES)
        if self.stores.spill and "read_spill" in self.offered:
            return self.stores.spill.offload(self.session, tool, text, max_bytes=max_bytes)
        if self.stores.spill:
            return offload_without_reader(self.stores.spill, self.session, tool, text, max_bytes=max_bytes)
        require_text("The output", text, empty=True)
        if fits(text, max_bytes, max_bytes):
            return well_formed(text)
        return preview(text, max_bytes, max_bytes, ref=None)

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

    @property
    def runner(self) -> Sandbox:
        assert self.stores.runner is not None
        return self.stores.runner

    @property
    def skills(self) -> SkillStore:
        assert self.stores.skills is not None
        return self.stores.skills
