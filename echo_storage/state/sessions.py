"""The workspace's saved chats."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from echo_storage.errors import NotFoundError
from echo_storage.layout import Layout, workspace_volume
from echo_storage.layout.places import SESSIONS
from echo_storage.names import ID_NAME, id_name
from echo_storage.records import Record
from echo_storage.state.jsonfile import GitIgnoredJsonFile, JsonFile

_FIELDS = {"id": str, "data": object}


class SessionStore:
    """Any JSON by session id, each in a file of its own in the workspace's `sessions/`.

    Args:
        layout: A layout with a workspace.

    Raises:
        ConfigError: The layout has no workspace.
    """

    def __init__(self, layout: Layout) -> None:
        self._volume = workspace_volume(layout)

    def get(self, session_id: str, default: Any = None) -> Any:
        """Read a session's data.

        Args:
            session_id: Any text that is not empty.
            default: What to return if there is no such session.

        Returns:
            The data, or `default`.

        Raises:
            InvalidArgumentError: The id is empty or not text.
            CorruptError: The session's file is damaged, or a later release wrote it.
        """
        record = self._file(session_id).load()
        return record["data"] if record else default

    def set(self, session_id: str, data: Any) -> None:
        """Store a session's data, in place of any that it had.

        Args:
            session_id: Any text that is not empty.
            data: Any plain JSON.

        Raises:
            InvalidArgumentError: The id is empty or not text, or `data` is not plain JSON.
            CorruptError: The session's file is damaged, or a later release wrote it. It is left as it is.
            BusyError: Another writer held the sessions for 30 seconds.
        """
        self.update(session_id, lambda old: data)

    def update(self, session_id: str, change: Callable[[Any], Any], default: Any = None) -> None:
        """Replace a session's data by `change(data)`, losing no other writer's change.

        Args:
            session_id: Any text that is not empty.
            change: A function from the old data to the new. It runs under a lock, so it must not use this store, and
                it may be run again. Whatever it raises reaches the caller unchanged, and nothing is stored.
            default: What `change` is given if there is no such session yet.

        Raises:
            InvalidArgumentError: The id is empty or not text, or the new data is not plain JSON.
            CorruptError: The session's file is damaged, or a later release wrote it. It is left as it is.
            BusyError: Another writer held the sessions for 30 seconds.
        """

        def new_record(old: Record | None) -> Record:
            old_data = old["data"] if old else default
            return {"id": session_id, "data": change(old_data)}

        self._file(session_id).update(new_record)

    def delete(self, session_id: str) -> bool:
        """Delete a session's file.

        Args:
            session_id: The id that it was stored under.

        Returns:
            Whether there was such a session.

        Raises:
            InvalidArgumentError: The id is empty or not text.
            BusyError: Another writer held the sessions for 30 seconds.
        """
        try:
            self._volume.delete(_key_of(session_id))
        except NotFoundError:
            return False
        return True

    def ids(self) -> Sequence[str]:
        """List the sessions.

        Returns:
            Their ids, sorted.

        Raises:
            CorruptError: A file that had to be read for its id is damaged, or a later release wrote it.
        """
        found = []
        with contextlib.suppress(NotFoundError):
            for entry in self._volume.list(SESSIONS):
                stem, _, extension = entry.key.removeprefix(SESSIONS + "/").rpartition(".")
                if entry.kind != "file" or extension != "json" or not ID_NAME.fullmatch(stem):
                    continue
                # A plain id is its file's name. Any other is named by a hash after "~", and is read from the file.
                if "~" not in stem:
                    found.append(stem)
                elif record := JsonFile(self._volume, entry.key, _FIELDS).load():
                    found.append(record["id"])
        return sorted(found)

    def _file(self, session_id: str) -> JsonFile:
        return GitIgnoredJsonFile(self._volume, _key_of(session_id), _FIELDS)


def _key_of(session_id: str) -> str:
    return f"{SESSIONS}/{id_name(session_id)}.json"
