"""The workspace's saved chats."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from echo_storage.errors import NotFoundError
from echo_storage.layout import Layout, workspace_volume
from echo_storage.names import ID_NAME, id_name
from echo_storage.records import Record
from echo_storage.state.jsonfile import JsonFile

_FOLDER, _FIELDS = "sessions", {"id": str, "data": object}


class SessionStore:
    """Any JSON, by any id, in sessions/<session_id>.json."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._volume = layout, workspace_volume(layout)

    def get(self, session_id: str, default: Any = None) -> Any:
        return record["data"] if (record := self._file(session_id).load()) else default

    def set(self, session_id: str, data: Any) -> None:
        self.update(session_id, lambda old: data)

    def update(self, session_id: str, change: Callable[[Any], Any], default: Any = None) -> None:
        """Replace the data by `change(data)`, losing no other writer's change. `change` must not use this store."""

        def apply(old: Record | None) -> Record:
            return {"id": session_id, "data": change(old["data"] if old else default)}

        self._file(session_id).update(apply)

    def delete(self, session_id: str) -> bool:
        """Whether there was such a session."""
        with contextlib.suppress(NotFoundError):
            self._volume.delete(_key(session_id))
            return True
        return False

    def ids(self) -> Sequence[str]:
        found = []
        with contextlib.suppress(NotFoundError):
            for entry in self._volume.list(_FOLDER):
                stem, _, ending = entry.key.removeprefix(_FOLDER + "/").rpartition(".")
                if entry.kind != "file" or ending != "json" or not ID_NAME.fullmatch(stem):
                    continue
                if "~" not in stem:
                    found.append(stem)
                elif record := JsonFile(self._volume, entry.key, _FIELDS).load():
                    found.append(record["id"])
        return sorted(found)

    def _file(self, session_id: str) -> JsonFile:
        return JsonFile.in_workspace(self._layout, _key(session_id), _FIELDS)


def _key(session_id: str) -> str:
    return f"{_FOLDER}/{id_name(session_id)}.json"
