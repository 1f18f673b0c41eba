"""A toolbox's state in the store, where every request of its chat finds it."""

import logging
import threading

from echo_storage.errors import InvalidArgumentError, NotFoundError, StorageError
from echo_storage.layout import Layout
from echo_storage.layout.owners import record_user, toolbox_key, user_of, users_volume
from echo_storage.records import to_json
from echo_storage.tools.state import ToolboxState
from echo_storage.volume import OpenFile

log = logging.getLogger("echo_storage")


class StoredState:
    """Keeps `state` in step with the store. A save writes only what changed here, so parallel requests merge."""

    def __init__(self, layout: Layout, session: str, state: ToolboxState) -> None:
        self._layout = layout
        self._user = user_of(session)
        self._volume = users_volume(layout).shown_as("The toolbox's state")
        self._key = toolbox_key(session)
        self._state = state
        self._lock = threading.Lock()
        try:
            self._last_stored = _parse(self._volume.read(self._key))
        except NotFoundError:
            self._last_stored = ToolboxState(None)
        state.replay(ToolboxState(None), self._last_stored)

    def save(self) -> None:
        """A failure is only logged, since the call has taken effect. The next save makes up for it."""
        with self._lock:
            ours = self._state.copy()
            if ours.knows_the_same(self._last_stored):
                return
            try:
                merged = self._merge(ours)
            except StorageError as error:
                log.error("A toolbox's state was not stored: %s", error)
                return
            self._state.replay(ours, merged)
            self._last_stored = merged

    def _merge(self, ours: ToolboxState) -> ToolboxState:
        merged = ours

        def with_our_changes(old: OpenFile | None) -> bytes:
            nonlocal merged
            merged = _parse(old.read() if old else b"")
            merged.replay(self._last_stored, ours)
            return to_json(merged.to_record(), "The toolbox's state")

        if self._user is not None:
            record_user(self._layout, self._user)
        self._volume.update(self._key, with_our_changes)
        return merged


def _parse(data: bytes) -> ToolboxState:
    try:
        return ToolboxState(data.decode(errors="replace"))
    except InvalidArgumentError:
        log.warning("A toolbox's stored state is damaged. The chat goes on without it.")
        return ToolboxState(None)
