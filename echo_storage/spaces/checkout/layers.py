"""What lies below a stage: a space's live files, and what drafts have changed on top of them."""

from echo_storage.spaces.sets.draft_volume import DraftVolume
from echo_storage.spaces.space import Space
from echo_storage.volume import LocalVolume


class Layers:
    """The layers of a space, as they are now.

    Attributes:
        live: The volume below all drafts.
        drafted: The keys that any of the drafts has changed. Only the space's own volume can say what is there.
    """

    def __init__(self, space: Space) -> None:
        self._has_modes = space.mount is not None
        self._drafted_modes: dict[str, int] = {}
        self.drafted: set[str] = set()
        volume = space.files
        while isinstance(volume, DraftVolume):
            for key, state in volume.changed().items():
                self.drafted.add(key)
                if state and state.mode is not None:
                    self._drafted_modes.setdefault(key, state.mode)
            volume = volume.lower
        self.live = volume

    def mode(self, key: str) -> int | None:
        """The mode of a file in a mount. Files in other spaces have none."""
        if not self._has_modes:
            return None
        if key in self._drafted_modes:
            return self._drafted_modes[key]
        if isinstance(self.live, LocalVolume) and (key not in self.drafted or self.live.has_file(key)):
            return self.live.mode(key) & 0o777
        return None
