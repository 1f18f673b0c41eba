"""Where in a space some content may still be, given its size, its hash and the key that it once had."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import IO

from echo_storage.errors import NotFoundError
from echo_storage.spaces.folders import SETS, SHARED, split_set_name
from echo_storage.spaces.history import Listings
from echo_storage.spaces.keys import name_of
from echo_storage.spaces.space import Space
from echo_storage.text.search import deadline
from echo_storage.volume import Node

Opener = Callable[[], IO[bytes]]


def at_its_key(space: Space, key: str, size: int, sha256: str, listings: Listings | None = None) -> Iterator[Opener]:
    """The file itself, and then its versions."""
    entry = space.files.stat(key)
    if entry and entry.kind == "file" and entry.size == size:
        yield functools.partial(space.files.open, key)
    for _, version_id in space.history.alike(key, size, sha256, listings=listings):
        yield functools.partial(space.history.open, key, version_id)


def in_change_sets(space: Space, sets_owner: str, sha256: str) -> Iterator[Opener]:
    """What a user's sets keep beside the space, among it all that was written to their drafts.

    Without a user, only the agent's own sets count.
    """
    own_group, own_user = sets_owner.split("/")
    with contextlib.suppress(NotFoundError):
        for folder in space.own.list(SETS):
            group, user, _ = split_set_name(name_of(folder.key))
            if user == own_user and (user != SHARED or group == own_group):
                yield functools.partial(space.own.open, f"{folder.key}/{sha256}")


def under_any_name(space: Space, size: int, sha256: str) -> Iterator[Opener]:
    """Every file and version of this size, since a move leaves no trace. It takes no longer than a search."""
    until = deadline()

    def searchable(folder: str, nodes: list[Node]) -> list[Node]:
        if time.monotonic() > until:
            return []
        return [node for node in nodes if not (space.mount and space.mount.protects(node.key))]

    for node in space.files.walk(select=searchable, on_error=lambda key, error: None):
        with contextlib.suppress(NotFoundError):
            if node.kind == "file" and time.monotonic() < until and node.stat().size == size:
                yield node.open
    for key, version_id in space.history.alike("", size, sha256, below=True):
        if time.monotonic() < until and not space.hides(key):
            yield functools.partial(space.history.open, key, version_id)
