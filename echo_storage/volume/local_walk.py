"""The loop of every local walk: depth first, with one open folder for each level."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from echo_storage.volume.base import Node, OnError, Volume
from echo_storage.volume.failures import Translated, is_shortage, typed
from echo_storage.volume.folder import Folder

# Given an open folder and its key, returns the entries to go on to. An OSError from the call means that the folder
# cannot be listed. The iterator is pulled lazily, while the folder is open, and its errors come out unchanged.
Visit = Callable[[Folder, str], Iterator[Node]]


class _Level(NamedTuple):
    folder: Folder
    unvisited: Iterator[Node]


def walk_from(
    volume: Volume, key: str, open_top: Callable[[str], Folder | None], visit: Visit, on_error: OnError | None
) -> Iterator[Node]:
    """Walk below the folder that `open_top` gives for `key`, if it gives one."""
    with Translated(volume, key):
        top = open_top(key)
        if top is None:
            return
        levels = [_visited(top, key, visit)]
    try:
        while levels:
            folder, unvisited = levels[-1]
            for node in unvisited:
                yield node
                if node.kind != "folder":
                    continue
                try:
                    levels.append(_visited(folder.enter(node.name), node.key, visit))
                    break
                except FileNotFoundError:
                    continue
                except OSError as error:
                    failure = typed(error, volume, node.key)
                if on_error is None or is_shortage(failure):
                    raise failure
                on_error(node.key, failure)
            else:
                levels.pop().folder.close()
    finally:
        for level in levels:
            level.folder.close()


def _visited(folder: Folder, key: str, visit: Visit) -> _Level:
    try:
        return _Level(folder, visit(folder, key))
    except BaseException:
        folder.close()
        raise
