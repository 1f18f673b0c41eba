"""Erasing a file or a folder for good, from every place that may hold its content."""

import logging

from echo_storage.errors import AccessDeniedError
from echo_storage.spaces.applying import apply
from echo_storage.spaces.history import History
from echo_storage.spaces.planning import remove_tree
from echo_storage.spaces.space import Space

log = logging.getLogger("echo_storage")


def purge(space: Space, key: str) -> None:
    from echo_storage.spaces.checkout.cleaning import erase_staged
    from echo_storage.spaces.indexing.cleaning import erase_indexes
    from echo_storage.spaces.sets.purging import purge_from_sets

    history = space.history
    if not isinstance(history, History):
        raise AccessDeniedError("A draft cannot purge, since that could not be discarded. Delete instead.")
    space.check_writable(key)
    entry = space.files.stat(key)
    if key and entry:
        space.check_removable(key)
    if entry and space.files.ignores_case(key):
        history.erase(key)  # Versions that were kept under a short name can be told only while the file exists.
    if entry and (key or not space.mount):  # A mount's root is the host's own folder.
        if entry.kind == "folder":
            for leftover in space.files.leftovers(key):
                space.files.erase(leftover.key)
        apply(remove_tree(space, key, for_good=True))
    history.erase(key)
    purge_from_sets(space, key)
    erase_staged(space.layout, space.address, key)
    space.conversions.erase()  # All of it: any version of the file may have been read.
    erase_indexes(space.layout, space.address)
    if space.files.keeps_old_versions():
        log.warning(
            "%s is purged, but the bucket has versioning on and keeps its old object versions. "
            "Expire noncurrent versions with a lifecycle rule.",
            space.files.show(key),
        )
