"""What is at a key, in few enough words to compare, announce and write down."""

from typing import NamedTuple

from echo_storage.errors import NotFoundError
from echo_storage.volume import Entry, Node, Volume
from echo_storage.volume.base import Kind
from echo_storage.volume.streams import sha256_of


class State(NamedTuple):
    """What is at a key. None stands for nothing."""

    kind: Kind
    size: int = 0
    sha256: str = ""  # Of a large file, only if something needs it.
    version: str = ""  # Its id in the space's history, once it has been replaced.
    mode: int | None = None
    stamp: float = 0.0  # A link has no content, so it is known by its time, which a move keeps.


FOLDER = State("folder")


class KeyChange(NamedTuple):
    key: str
    before: State | None
    after: State | None


def is_file(state: State | None) -> bool:
    return state is not None and state.kind == "file"


def is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "folder"


def same(one: State | None, other: State | None) -> bool:
    if one is None or other is None:
        return one is other
    alike = one.kind == other.kind and one.sha256 == other.sha256 and one.stamp == other.stamp
    return alike and not changes_mode(one, other)


def changes_mode(before: State | None, after: State | None) -> bool:
    """A file's mode counts only where both states give one."""
    if before is None or after is None or not is_file(before) or not is_file(after):
        return False
    return None not in (before.mode, after.mode) and before.mode != after.mode


def state_of(node: Node) -> State:
    if node.kind != "file":
        return state_without_content(node.stat())
    with node.open() as stream:
        sha256 = sha256_of(stream)
        return State("file", stream.tell(), sha256)


def state_at(volume: Volume, key: str) -> State | None:
    entry = volume.stat(key)
    if entry is None:
        return None
    if entry.kind != "file":
        return state_without_content(entry)
    try:
        with volume.open(key) as stream:
            sha256 = sha256_of(stream)
            return State("file", stream.tell(), sha256)
    except NotFoundError:
        return None


def state_without_content(entry: Entry) -> State:
    return FOLDER if entry.kind == "folder" else State(entry.kind, stamp=entry.modified)
