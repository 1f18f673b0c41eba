"""Handing a declared space its live storage."""

from collections.abc import Callable

from echo_storage.layout import Layout, home_volume, host_volume, shared_volume
from echo_storage.layout.mount_history import adopt_former_spelling
from echo_storage.spaces import folders
from echo_storage.spaces.clock import Clock
from echo_storage.spaces.conversions import Conversions
from echo_storage.spaces.history import History
from echo_storage.spaces.kinds import Declared, directory_of, is_writable
from echo_storage.spaces.mounts import Mount
from echo_storage.spaces.quota import Quota
from echo_storage.spaces.results import FileEvent
from echo_storage.spaces.space import FormatCheck, Space
from echo_storage.units import MB, limit
from echo_storage.volume import Volume


def open_space(
    layout: Layout, declared: Declared, address: str, on_change: Callable[[FileEvent], object] | None = None
) -> Space:
    """`address` is the owner's folder. A mount has its own, which follows from its real path. Nothing is made."""
    config = layout.config
    label = f"/{declared.name}"
    directory = directory_of(declared)
    all_spaces: Volume
    files: Volume
    if directory is None:
        mount = None
        all_spaces = shared_volume(layout, layout.spaces_dir)
        own = all_spaces.child(address, label=label)
        files = own.child(folders.FILES, label=label, tree=True)
    else:
        mount = Mount(layout, directory, declared.name, writable=is_writable(declared))
        address = folders.mount_folder(mount.root.as_posix().rstrip("/"))
        for former_root in mount.former_roots:
            adopt_former_spelling(layout, former_root, mount.root)
        all_spaces = home_volume(layout, layout.spaces_dir)  # Never the bucket: the folder is this host's.
        own = all_spaces.child(address, label=label)
        files = host_volume(layout, mount.root, label)
    bookkeeping = own.shown_as(f"The storage of {label}")
    clock = Clock(bookkeeping.child("", durable=False))
    max_history_bytes = limit(config.spaces.history_max_mb, MB)
    return Space(
        name=declared.name,
        declared=declared,
        layout=layout,
        address=address,
        mount=mount,
        files=files,
        own=bookkeeping,
        history=History(own.child(folders.HISTORY, label=label), files, clock, max_history_bytes),
        quota=Quota(bookkeeping.child(folders.QUOTA, durable=False), files, declared.quota_mb),
        conversions=Conversions(bookkeeping.child(folders.TEXT), limit(config.text.cache_max_mb, MB)),
        format=FormatCheck(all_spaces),
        on_change=on_change,
    )
