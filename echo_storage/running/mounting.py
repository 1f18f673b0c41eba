"""Putting each space at its virtual path: under an overlay where that can be done, and as a copy elsewhere."""

import contextlib
import os
import time
from pathlib import Path

from echo_storage.errors import BackendError, BusyError, NotFoundError
from echo_storage.layout import Layout
from echo_storage.spaces.checkout.copying import Copy
from echo_storage.spaces.checkout.layers import Layers
from echo_storage.spaces.checkout.mirror import mirrored
from echo_storage.spaces.checkout.overlay import Overlay
from echo_storage.spaces.checkout.protected import Protected, find_protected
from echo_storage.spaces.checkout.stage import Stage
from echo_storage.spaces.checkout.staging import run_folder
from echo_storage.spaces.mounts import Mount
from echo_storage.spaces.space import Space
from echo_storage.volume import LocalVolume
from echo_storage.volume.failures import Translated


class OutdatedError(BusyError):
    """The mounts were made for a folder that has changed. New ones will be right."""


class Mounts:
    """The spaces of one command. What they need on disk lasts as long as `stack`.

    Attributes:
        options: What to tell bubblewrap.
        stages: Where the command's changes gather, for each space that it may change.
        changed_at: The monotonic time of our last write to the files below the stages.
    """

    def __init__(self, layout: Layout, stack: contextlib.ExitStack, *, overlays: bool) -> None:
        self.changed_at = time.monotonic()
        self._layout = layout
        self._stack = stack
        self._overlays = overlays
        self._folder = Path(os.path.realpath(stack.enter_context(run_folder(layout))))
        self._folders_made = 0
        self._guesses: list[tuple[Mount, Protected]] = []
        self.options: list[str] = []
        self.stages: list[Stage] = []

    def add(self, space: Space, *, writable: bool) -> None:
        space.check_readable("")
        layers = Layers(space)
        if isinstance(layers.live, LocalVolume):
            live = layers.live
        else:
            live = self._stack.enter_context(mirrored(self._layout, space, layers.live))
            self.changed_at = time.monotonic()
        protected = Protected(set(), [])
        if space.mount:
            protected = find_protected(self._layout, space.mount, as_last_time=True)
            self._guesses.append((space.mount, protected))
        top = f"/{space.name}"

        stage: Stage
        # An overlay masks one spelling of a name, and would show what is hidden under all the others.
        overlaid = self._overlays and _is_ours(space) and not live.ignores_case()
        if overlaid:
            stage = Overlay(self._layout, space, self._new_folder(), live, protected.hidden)
            self.options += ["--overlay-src", self._path_of(live)]
            self.options += ["--overlay", str(stage.folder), str(self._new_folder()), top]
        elif writable or space.mount or layers.drafted:
            mirror = None if live is layers.live else live
            stage = Copy(self._layout, space, self._new_folder(), [""], with_ignored=True, mirror=mirror)
            self.options += ["--bind", str(stage.folder), top]
        else:
            self.options += ["--ro-bind", self._path_of(live), top]
            return

        for key in protected.git:
            self._show_read_only(live.address(key), f"{top}/{key}", overlaid=overlaid)
        if writable:
            self.stages.append(stage)
        else:
            self.options += ["--remount-ro", top]

    def confirm(self) -> None:
        """Raise unless what is masked in mounts is what must be. No command may start before this.

        Finding out takes a look at each folder, so it is left until bubblewrap is busy with setting up.
        """
        answers = [find_protected(self._layout, mount) == guess for mount, guess in self._guesses]
        if not all(answers):
            raise OutdatedError("Repositories keep coming and going in a mounted folder. Try again.")

    def _show_read_only(self, source: str, target: str, *, overlaid: bool) -> None:
        if overlaid and os.path.isdir(source):
            # A bind would show the host's path in /proc/self/mountinfo. An overlay needs two layers.
            self.options += ["--overlay-src", source, "--overlay-src", str(self._new_folder()), "--ro-overlay", target]
        else:
            self.options += ["--ro-bind-try", source, target]

    def _path_of(self, live: LocalVolume) -> str:
        try:
            with Translated(live, ""), live.folder(""):  # It refuses a link on the way.
                return os.path.realpath(live.address(""))
        except NotFoundError:  # Nothing has been written to the space yet.
            return str(self._new_folder())

    def _new_folder(self) -> Path:
        self._folders_made += 1
        folder = self._folder / str(self._folders_made)
        try:
            folder.mkdir()
        except OSError as error:
            raise BackendError(f"The disk failed on the staging folder: {error.strerror}.") from None
        return folder


def _is_ours(space: Space) -> bool:
    """Inside a user namespace, an overlay cannot change the files of another account or group."""
    if space.mount is None:
        return True
    with Translated(space.files, ""):
        status = space.mount.root.stat()
    return status.st_uid == os.geteuid() and status.st_gid == os.getegid()
