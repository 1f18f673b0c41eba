"""What a folder on this disk held when a program started, worked out afterwards.

Nothing is noted beforehand, which would cost a walk. A file whose change time lies before the start still has the
content that it had then. Of any other, that content is not known.
"""

import functools

from echo_storage.errors import AccessDeniedError, NotAFolderError, NotFoundError
from echo_storage.spaces.keys import folders_above, name_of, parent_of
from echo_storage.spaces.sets.offering import UNKNOWN
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import FOLDER, State, state_at
from echo_storage.volume import LocalVolume
from echo_storage.volume.failures import Translated
from echo_storage.volume.folder import is_settled
from echo_storage.walking import Status


class Past:
    def __init__(self, space: Space, live: LocalVolume, started_ns: int) -> None:
        self._space = space
        self._live = live
        self._started_ns = started_ns
        self._folder_status = functools.cache(self._status)
        self._replaced_below = functools.cache(self._list_replaced)

    def status(self, key: str) -> Status | None:
        """What is at a key now. Most new files are in new folders, which need only one look."""
        return self._status(key) if self._folder_status(parent_of(key)) else None

    def state(self, key: str) -> State | None:
        """What was at a key at the start, or UNKNOWN."""
        if self._live.real_key(key) != key:
            return None  # The disk finds another entry by this name, which the program may have renamed to it.
        status = self.status(key)
        if status is None:
            return UNKNOWN if self._was_removed(key) else None
        if status.is_folder:
            return FOLDER
        if not status.is_file:
            return State("link" if status.is_link else "other")
        state = state_at(self._live, key)
        # The second look shows that the bytes which were read belong to this status.
        if state is None or self._status(key) != status or not is_settled(status, self._started_ns):
            return UNKNOWN
        if any(map(self._was_moved_here, folders_above(key))):
            return UNKNOWN
        return state._replace(mode=status.mode & 0o777 if self._space.mount else None)

    def may_have_been_moved_away(self, key: str) -> bool:
        """Of a key at which nothing is now. A move leaves no version behind, only a change in a folder."""
        above = filter(self._folder_status, folders_above(key))
        return self._changed_folder(key) is not None or any(map(self._was_moved_here, above))

    def _was_removed(self, key: str) -> bool:
        folder = self._changed_folder(key)
        return folder is not None and self._path(key) in self._replaced_below(folder)

    def _changed_folder(self, key: str) -> str | None:
        """The nearest folder that exists above a key, if its entries have changed since the start."""
        for folder in (*folders_above(key), ""):
            if status := self._folder_status(folder):
                return None if is_settled(status, self._started_ns) else folder
        return None

    def _was_moved_here(self, folder: str) -> bool:
        """A move leaves the times of what is inside alone. Of the folder's own, it sets only the change time."""
        status = self._folder_status(folder)
        return status is None or (status.ctime_ns != status.mtime_ns and not is_settled(status, self._started_ns))

    def _list_replaced(self, folder: str) -> set[str]:
        started = self._started_ns / 1e9
        return {each.path for each in self._space.history.versions(folder) if each.replaced.timestamp() >= started}

    def _path(self, key: str) -> str:
        return self._space.files.show(key)

    def _status(self, key: str) -> Status | None:
        try:
            with Translated(self._live, key), self._live.folder(parent_of(key)) as folder:
                row = folder.row(name_of(key) or ".")
        except (NotFoundError, NotAFolderError, AccessDeniedError):
            return None
        return Status(*row) if row else None
