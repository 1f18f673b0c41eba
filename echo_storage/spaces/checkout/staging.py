"""The folder for staged copies. It is on this host's disk, also where the spaces are in a bucket.

`runs/<id>` belongs to one checkout or command, which holds a lock on it for as long as it lasts.
`mirrors/<owner's folder>` is this host's copy of a space that is in a bucket.
"""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from echo_storage.layout import Places, home_volume
from echo_storage.layout.places import STAGING
from echo_storage.records import check_format
from echo_storage.volume import LocalVolume
from echo_storage.volume.failures import Translated
from echo_storage.volume.system import native

FORMAT = 1
RUNS = "runs"
RUN = re.compile("[0-9a-f]{32}")
MIRRORS = "mirrors"

_MAX_DEPTH = 8  # So many of the longest names still make a path that the system accepts.


def staging_volume(places: Places) -> LocalVolume:
    return home_volume(places, places.data_dir / STAGING).shown_as("The staging folder")


@contextlib.contextmanager
def run_folder(places: Places) -> Iterator[Path]:
    """A new private folder, which is removed after the block. If this process dies first, a sweep removes it."""
    volume = staging_volume(places)
    check_format(volume, FORMAT, create=True)
    volume = volume.child("", durable=False)
    key = f"{RUNS}/{uuid.uuid4().hex}"
    with contextlib.ExitStack() as stack:
        with volume.lock(RUNS, shared=True):  # So that no sweep finds the folder before it is locked.
            stack.enter_context(volume.lock(key))
        try:
            yield Path(volume.address(key))
        finally:
            # The work is done or has failed by now. What cannot be removed is left to the sweeper.
            with contextlib.suppress(OSError):
                remove_run(volume, key)


def remove_run(volume: LocalVolume, key: str) -> None:
    """Remove a tree that a program has had its way with: of any depth, and with any modes. No link is followed."""
    top = volume.address(key)
    with Translated(volume, key):
        while _empty(top, top, depth=0):
            pass
        native.rmdir(top)


def _empty(folder: str, top: str, depth: int) -> bool:
    """What lies too deep to be named is moved to the top instead. Returns whether that happened."""
    with native.scandir(folder) as listing:
        entries = list(listing)
    has_moved = False
    for entry in entries:
        if not entry.is_dir(follow_symlinks=False):
            native.unlink(entry.path)
            continue
        if not os.access(entry.path, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(entry.path, 0o700)
        if depth < _MAX_DEPTH:
            has_moved |= _empty(entry.path, top, depth + 1)
            native.rmdir(entry.path)
        else:
            native.replace(entry.path, os.path.join(top, uuid.uuid4().hex))
            has_moved = True
    return has_moved
