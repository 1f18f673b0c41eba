"""A stage that is the upper layer of a Linux overlay, so that it holds only what differs from the live files.

In an upper layer, a removal is a character device (a whiteout), and a folder that was removed and made again is
marked opaque. The layer starts out with a draft's changes, and with whiteouts over the agent's own data.
"""

import contextlib
import functools
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from echo_storage.layout import Layout
from echo_storage.spaces.checkout.layers import Layers
from echo_storage.spaces.checkout.past import Past
from echo_storage.spaces.checkout.stage import Stage
from echo_storage.spaces.keys import folders_above, parent_of
from echo_storage.spaces.sets.offering import UNKNOWN
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import State
from echo_storage.volume import LocalVolume, Node
from echo_storage.walking import Status

_OPAQUE = "user.overlay.opaque"
_COPIED_UP = "user.overlay.origin"
_CLOCK_TICK_NS = 20_000_000  # A file's time may lag behind the clock by this much.


class NoOverlayError(Exception):
    """The staging folder cannot be an upper layer, as when it is on a container's own overlay."""


class Overlay(Stage):
    """`lower` has the live files. `hidden` are keys in it that the program must not see."""

    def __init__(self, layout: Layout, space: Space, folder: Path, lower: LocalVolume, hidden: Iterable[str]) -> None:
        super().__init__(layout, space, folder)
        self._lower = lower
        self._layers = Layers(space)
        self._covered: set[str] = set()  # The program sees nothing of the lower layer at or below these.
        self.place_folder("")
        for key in sorted(hidden):
            self._white_out(key)
        for key in sorted(self._layers.drafted):
            self._place_drafted(key)

    def base(self, key: str) -> State | None:
        if placed := self.placed.get(key):
            return placed.state
        if self._is_covered(key):
            return None
        state = self._past.state(key)
        if state is None and self._is_edited_live_file(key) and self._past.may_have_been_moved_away(key):
            return UNKNOWN
        return state

    def gone(self, found: Mapping[str, Status]) -> Iterable[str]:
        seen = set(self.placed)
        for key, status in found.items():
            if not self._is_covered(key) and (not status.is_folder or self._attribute(key, _OPAQUE) == b"y"):
                seen.update(self._lower_keys(key))
        return [key for key in seen if key not in found or self.is_marker(found[key])]

    def is_marker(self, status: Status) -> bool:
        return stat.S_ISCHR(status.mode)  # A command cannot make any other device.

    @functools.cached_property
    def _past(self) -> Past:
        return Past(self.space, self._lower, self.started_ns)

    def _is_edited_live_file(self, key: str) -> bool:
        """The kernel marks a file that it copies up, but not with the name that it had. A rename copies one up too."""
        if self._attribute(key, _COPIED_UP) is None:
            return False
        status = self.path(key).lstat()
        return stat.S_ISREG(status.st_mode) and status.st_mtime_ns >= self.started_ns - _CLOCK_TICK_NS

    def _place_drafted(self, key: str) -> None:
        files = self.space.files
        entry = files.stat(key)
        if entry is None:
            if self._lower.stat(key):
                self._white_out(key)
        elif entry.kind == "folder":
            self.place_folder(key)
        elif entry.kind == "file":
            with files.open(key) as stream:
                self.place_file(key, stream, entry.modified, self._layers.mode(key))
            self._covered.add(key)

    def _white_out(self, key: str) -> None:
        if self._is_covered(key):
            return
        self.place_folder(parent_of(key))
        try:
            os.mknod(self.path(key), stat.S_IFCHR, os.makedev(0, 0))
        except OSError as error:
            raise NoOverlayError(f"A whiteout cannot be made: {error}") from None
        self._covered.add(key)

    def _is_covered(self, key: str) -> bool:
        return key in self._covered or not self._covered.isdisjoint(folders_above(key))

    def _lower_keys(self, top: str) -> Iterator[str]:
        """What the program could see of the lower layer, at and below a key."""

        def uncovered(folder: str, nodes: list[Node]) -> list[Node]:
            return [node for node in nodes if node.key not in self._covered]

        status = self._past.status(top)
        if status is None:
            return
        yield top
        if status.is_folder:
            for node in self._lower.walk(top, select=uncovered, on_error=lambda key, error: None):
                yield node.key

    def _attribute(self, key: str, name: str) -> bytes | None:
        with contextlib.suppress(OSError):
            return os.getxattr(self.path(key), name, follow_symlinks=False)
        return None
