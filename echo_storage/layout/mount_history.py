"""Where a mounted folder's history is kept, and moving it when the folder has been renamed."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

from echo_storage.errors import AccessDeniedError, BackendError, ConflictError, NotFoundError
from echo_storage.layout.places import Places
from echo_storage.layout.volumes import home_volume, host_volume
from echo_storage.names import digest
from echo_storage.progress import Advance, unseen
from echo_storage.records import check_format
from echo_storage.volume import LocalVolume, Node

_SPACES_FORMAT = 1  # The arrangement that this module knows.


def move_mount_histories(places: Places, old_roots: Collection[Path], new_root: Path, advance: Advance) -> None:
    """Move the versions of a folder, and of every mounted folder in it, from its old real paths to its new one."""
    spaces = home_volume(places, places.spaces_dir)
    check_format(spaces, _SPACES_FORMAT, create=False)
    groups = {entry.key for entry in spaces.list() if entry.key.startswith("mount-")}
    if not groups:
        return
    for inside in _folders_in(places, new_root):
        for old_root in old_roots:
            if (group := _group(old_root / inside)) in groups:
                _merge(spaces, _history(group), _history(_group(new_root / inside)), advance)


def adopt_former_spelling(places: Places, former_root: Path, root: Path) -> None:
    """Move what release 0.1 kept for a mount under the case in which the host spelled its path."""
    spaces = home_volume(places, places.spaces_dir)
    group = _group(former_root)
    # Another process may be moving it too, and a home may be read-only. What is left moves the next time.
    with contextlib.suppress(NotFoundError, ConflictError, AccessDeniedError, BackendError):
        if spaces.stat(group):
            check_format(spaces, _SPACES_FORMAT, create=False)
            _merge(spaces, _history(group), _history(_group(root)), unseen)
            # A purge would not find the converted text there. The rest stays: if the folder itself has been given
            # another case, it may hold drafts.
            spaces.erase(f"{group}/shared/text")


def _folders_in(places: Places, root: Path) -> Iterator[str]:
    """A mount is stored under a hash, so the only way to find one is to try each folder."""

    def folders(key: str, nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node.kind == "folder"]

    yield ""
    for node in host_volume(places, root, "").walk(select=folders, on_error=lambda key, error: None):
        yield node.key


def _group(real_path: Path) -> str:
    return "mount-" + digest(real_path.as_posix())


def _history(group: str) -> str:
    return f"{group}/shared/history"


def _merge(spaces: LocalVolume, old: str, new: str, advance: Advance) -> None:
    """Each version is in one place or the other at every moment, and its name is its own in both."""
    if spaces.stat(old) is None:
        return
    if spaces.stat(new) is None:
        spaces.move(old, new)
        advance(1)
        return
    for key in [node.key for node in spaces.walk(old) if node.kind == "file"]:
        with contextlib.suppress(NotFoundError):  # It was swept meanwhile.
            spaces.move(key, new + key.removeprefix(old), overwrite=True)
        advance(1)
    spaces.erase(old)
