"""Opening a set without the router that made it, for the sweeper and the commands: its log says where its spaces are.

They are opened writable and without a quota, since only the host's own declarations know better.
"""

from collections.abc import Iterable

from echo_storage.layout import Layout
from echo_storage.spaces.kinds import OrgSpace
from echo_storage.spaces.opening import open_space
from echo_storage.spaces.sets.open_set import OpenSet
from echo_storage.spaces.sets.stored import StoredSet
from echo_storage.spaces.space import Space


def spaces_of(layout: Layout, sets: Iterable[StoredSet]) -> list[Space]:
    known = {address: space for stored in sets for address, space in stored.current().spaces.items()}
    return [
        open_space(layout, OrgSpace(space.name, writable=True, directory=space.directory), address)
        for address, space in known.items()
    ]


def reopen(stored: StoredSet) -> OpenSet:
    """With every set that it is nested in."""
    chain = [stored]
    while chain[0].key.parent.id:
        chain.insert(0, StoredSet(stored.layout, chain[0].key.parent))
    opened = OpenSet(chain[0], spaces_of(stored.layout, chain), None)
    for nested in chain[1:]:
        opened = OpenSet(nested, opened.spaces, opened)
    return opened
