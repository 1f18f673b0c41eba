"""This host's copy of a space that is in a bucket. A refresh lists the bucket, and fetches only what has changed."""

import contextlib
from collections.abc import Iterator

from echo_storage.errors import ConflictError, CorruptError, InvalidPathError, NewerFormatError, NotFoundError
from echo_storage.layout import Layout, home_volume
from echo_storage.layout.places import STAGING
from echo_storage.records import checked, from_json, to_json
from echo_storage.spaces import folders
from echo_storage.spaces.checkout.limits import check_staged_size
from echo_storage.spaces.checkout.staging import MIRRORS
from echo_storage.spaces.space import Space
from echo_storage.volume import LocalVolume, Node, Volume, blocks, join
from echo_storage.volume.failures import Translated
from echo_storage.volume.system import native

INDEX = "index.json"
# Two empty folders, which are there to be locked.
IN_USE = "in-use"
REFRESHING = "refreshing"
_VERSION = 1
REFRESH_SECONDS = 600.0  # How long to wait for another's refresh, which may be fetching a whole space.


@contextlib.contextmanager
def mirrored(layout: Layout, space: Space, bucket: Volume) -> Iterator[LocalVolume]:
    """The copy, made current. No sweep removes it during the block."""
    own = home_volume(layout, layout.data_dir / STAGING).child(join(MIRRORS, space.address))
    copy = own.child(folders.FILES, label=bucket.label)
    own = own.shown_as(f"The copy of {bucket.label}").child("", durable=False)
    with own.lock(IN_USE, shared=True):
        with own.lock(REFRESHING, timeout=REFRESH_SECONDS):
            index = _refresh(space, bucket, copy, _read_index(own))
            # Written even if it is the same, since its time tells a sweep when the copy was last used.
            own.put(INDEX, to_json({"version": _VERSION, "files": index}, "The index"))
        yield copy


def _refresh(space: Space, bucket: Volume, copy: LocalVolume, index: dict[str, str]) -> dict[str, str]:
    """The index ties each object to the very file that was made from it, so one that is out of date misleads nobody."""
    wanted = {node.key: node for node in bucket.walk()}
    check_staged_size(space, sum(node.stat().size for node in wanted.values()))
    held = {node.key: node.kind for node in copy.walk()}
    for key in reversed(list(held)):
        if key not in wanted or wanted[key].kind != held[key]:
            copy.erase(key)
            del held[key]

    files = [node for node in wanted.values() if node.kind == "file"]
    marks = {node.key: _mark(node, copy) for node in files}
    current = {key: mark for key, mark in marks.items() if index.get(key) == mark}
    new_folders = [node for node in wanted.values() if node.kind == "folder" and node.key not in held]
    for node in bucket.prefetch([*new_folders, *(node for node in files if node.key not in current)]):
        # It is gone again, or another program gave it a name that a disk cannot hold.
        with contextlib.suppress(NotFoundError, InvalidPathError, ConflictError):
            _fetch(node, copy)
            if node.kind == "file":
                current[node.key] = _mark(node, copy)
    return current


def _fetch(node: Node, copy: LocalVolume) -> None:
    if node.kind == "folder":
        copy.mkdir(node.key)
        return
    with node.open() as stream:
        copy.put(node.key, blocks(stream))
    modified = node.stat().modified
    with Translated(copy, node.key):
        native.utime(copy.address(node.key), (modified, modified))


def _mark(node: Node, copy: LocalVolume) -> str:
    return f"{node.etag} {node.stat().modified} {copy.stamp(node.key, ours=True)}"


def _read_index(own: LocalVolume) -> dict[str, str]:
    try:
        record = checked(from_json(own.read(INDEX), own.label), own.label, _VERSION, {"files": dict})
    except NewerFormatError:
        raise
    except (NotFoundError, CorruptError):
        return {}
    return dict(record["files"])
