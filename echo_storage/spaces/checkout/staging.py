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

FORMAT = 1
RUNS = "runs"
RUN = re.compile("[0-9a-f]{32}")
MIRRORS = "mirrors"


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
    pending = [top]
    with Translated(volume, key):
        while pending:
            folder = pending.pop()
            with os.scandir(folder) as listing:
                entries = list(listing)
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(_lift(entry.path, top))
                else:
                    _unlink(entry.path)
            if folder != top:
                os.rmdir(folder)
        os.rmdir(top)


def _lift(folder: str, top: str) -> str:
    """Move a folder to the top, so that no path grows too long to be named."""
    os.chmod(folder, 0o700)
    lifted = os.path.join(top, uuid.uuid4().hex)
    os.rename(folder, lifted)
    return lifted


def _unlink(path: str) -> None:
    if os.name == "nt":  # Windows refuses to delete a read-only file.
        os.chmod(path, 0o600)
    os.unlink(path)
