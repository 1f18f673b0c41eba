"""What lies below a stage: a space's live files, and the keys that drafts have changed on top of them."""

from typing import NamedTuple

from echo_storage.spaces.sets.draft_volume import DraftVolume
from echo_storage.spaces.space import Space
from echo_storage.volume import LocalVolume, Volume


class Layers(NamedTuple):
    live: Volume
    drafted: frozenset[str]  # Only the space's own volume can say what is at these keys.


def layers_of(space: Space) -> Layers:
    volume = space.files
    drafted: set[str] = set()
    while isinstance(volume, DraftVolume):
        drafted.update(volume.changed())
        volume = volume.lower
    return Layers(volume, frozenset(drafted))


def mode_in(space: Space, key: str) -> int | None:
    """The mode of a file in a mount. Files in other spaces have none."""
    if space.mount is None:
        return None
    volume = space.files
    while isinstance(volume, DraftVolume):
        state = volume.changed().get(key)
        if state and state.mode is not None:
            return state.mode
        volume = volume.lower
    if isinstance(volume, LocalVolume) and volume.has_file(key):
        return volume.mode(key) & 0o777
    return None
