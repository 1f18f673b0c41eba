"""Finding the bytes of a state that a set knows of. They are believed only once their hash has been checked."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import IO

from echo_storage.errors import NotFoundError, StorageError
from echo_storage.spaces.history import Listings, is_a_sets_copy_of
from echo_storage.spaces.locating import Opener, at_its_key
from echo_storage.spaces.sets.stored import StoredSet
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State
from echo_storage.text.merging import MAX_MERGE_BYTES
from echo_storage.volume import Volume, blocks
from echo_storage.volume.streams import sha256_of


class Contents:
    """It serves one call. `given` opens contents by hash that the caller holds, and has hashed itself."""

    def __init__(self, stored: StoredSet, given: Mapping[str, Opener] | None = None) -> None:
        self._stored = stored
        self._given = given or {}
        self._volume_for = functools.cache(stored.contents)
        self._listings: defaultdict[str, Listings] = defaultdict(dict)  # By address.
        self._keys_by_hash = functools.cache(self._hashes)

    def open(self, space: Space, key: str, state: State) -> IO[bytes]:
        """`space` is the one that the set lies on. Raises `NotFoundError`."""
        if state.sha256 in self._given:
            return self._given[state.sha256]()
        for opener in self._candidates(space, key, state):
            with contextlib.suppress(NotFoundError), contextlib.ExitStack() as unless_right:
                stream = unless_right.enter_context(opener())
                if sha256_of(stream) == state.sha256:
                    stream.seek(0)
                    unless_right.pop_all()
                    return stream
        raise NotFoundError(f"That content of {space.files.show(key)} is no longer kept.")

    def read(self, space: Space, key: str, state: State) -> bytes:
        with self.open(space, key, state) as stream:
            return stream.read()

    def has(self, space: Space, key: str, state: State) -> bool:
        if state.sha256 in self._given:
            return True
        try:
            self.open(space, key, state).close()
        except NotFoundError:
            return False
        return True

    def was_replaced_by_a_set(self, space: Space, key: str, state: State) -> bool:
        """Whether the history shows that. A job keeps what it replaces first, so without it, no job has."""
        versions = space.history.alike(key, state.size, state.sha256, listings=self._listings[space.address])
        return any(is_a_sets_copy_of(version_id, state.sha256) for _, version_id in versions)

    def keep(self, space: Space, sha256: str, data: bytes) -> None:
        """Keep a merge's result. A power cut may take it, which costs only a later merge."""
        self._hasty(space).put(sha256, data)

    def keep_written(self, space: Space, key: str, state: State) -> None:
        """In a mount, an editor overwrites in place, so history would never have what an undo must merge with."""
        if space.mount is None or state.size > MAX_MERGE_BYTES:
            return
        with contextlib.suppress(StorageError), space.files.open(key) as stream:
            if sha256_of(stream) == state.sha256:
                stream.seek(0)
                self._hasty(space).put(state.sha256, blocks(stream), if_absent=True)

    def _candidates(self, space: Space, key: str, state: State) -> Iterator[Opener]:
        if state.version:
            yield functools.partial(space.history.open, key, state.version)
        yield functools.partial(self._volume_for(space.address).open, state.sha256)
        yield from at_its_key(space, key, state.size, state.sha256, self._listings[space.address])
        for other in self._keys_by_hash(space.address).get(state.sha256, set()) - {key}:  # It was moved.
            yield from at_its_key(space, other, state.size, state.sha256)
        yield from at_its_key(space, key, state.size, state.sha256)  # It may have been replaced since the listing.

    def _hashes(self, address: str) -> dict[str, set[str]]:
        with self._stored.lock:
            return self._stored.current().hashes(address)

    def _hasty(self, space: Space) -> Volume:
        return self._volume_for(space.address).child("", durable=False)
