"""Whether a batch of events may hide a write. The kernel reports one only under the name that it went through."""

import os
import stat

from echo_storage.volume.base import RESERVED
from echo_storage.volume.descriptors import SIDE_FILES

_MAX_NEW_ENTRIES = 1000  # In new folders. Beyond that, a walk is hardly dearer than looking at them twice.


class LinkCheck:
    """It is told the events in their order, by host path."""

    def __init__(self) -> None:
        self._written: set[str] = set()
        self._new_folders: set[str] = set()
        self._has_lost_track = False

    def note_write(self, path: str) -> None:
        name = os.path.basename(path)
        # Our temporary files and SQLite's come and go all the time, and are never links to an older file.
        if not name.startswith(RESERVED) and not name.endswith(SIDE_FILES):
            self._written.add(path)

    def note_name_lost(self, path: str) -> None:
        """A file was deleted, renamed or replaced, so it can no longer be asked for its other names."""
        if path in self._written:
            self._has_lost_track = True

    def note_new_folder(self, path: str) -> None:
        """It is not watched yet, so any file in it may have been written."""
        self._new_folders.add(path)

    def may_have_hidden_a_write(self) -> bool:
        try:
            return (
                self._has_lost_track
                or any(os.lstat(path).st_nlink > 1 for path in self._written)
                or self._new_folders_may_hold_links()
            )
        except OSError:
            return True

    def _new_folders_may_hold_links(self) -> bool:
        folders = list(self._new_folders)
        count = 0
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    count += 1
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(entry.path)
                    elif status.st_nlink > 1:
                        return True
                    if count > _MAX_NEW_ENTRIES:
                        return True
        return False
