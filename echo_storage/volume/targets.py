"""The name that a change is about to replace or delete, and the last look at it.

Other programs write in a host's folders without our lock. Keeping the old version takes several syncs, and what an
editor saved meanwhile would be in neither the file nor its history. So the name is looked at once more, just before
the rename, and the change starts again if it is not as it was.
"""

import contextlib
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from echo_storage.errors import AccessDeniedError, ConflictError, NotFoundError
from echo_storage.volume import commit
from echo_storage.volume.base import Guard, unguarded
from echo_storage.volume.failures import ChangedMeanwhileError, Translated
from echo_storage.volume.folder import Folder, Row, is_settled, kind_of, row_of
from echo_storage.volume.nodes import LocalNode
from echo_storage.volume.streams import sha256_of

if TYPE_CHECKING:
    from echo_storage.volume.local import LocalVolume


class Target:
    """A name in a locked folder, as it is now. `old` is the file that the change would do away with, if any.

    A change returns False if another program came between. It has then done nothing.
    """

    __slots__ = ("_folder", "_key", "_name", "_row", "_sha256", "_volume", "old")

    def __init__(
        self,
        volume: "LocalVolume",
        folder: Folder,
        key: str,
        status: os.stat_result | None,
        *,
        is_replaced: bool = True,
    ) -> None:
        self._volume = volume
        self._folder = folder
        self._key = key
        self._name = key.rpartition("/")[-1]
        self.old: LocalNode | None = None
        if status and is_replaced and kind_of(status) == "file":
            self.old = LocalNode(volume, folder, key, self._name, "file")
        self._row: Row | None = None
        self._sha256: str | None = None
        if status and not volume.private:
            self._row = row_of(self._name, status)
            if not is_settled(self._row, time.time_ns()):  # Then a save may leave its size and times as they are.
                self._sha256 = self._hash()

    def replace(self, source: Folder, name: str, guard: Guard, size: int, errors: Translated) -> bool:
        """Rename an entry of `source` to this name."""

        def rename() -> None:
            replaces = self.old is not None
            commit.rename(source, name, self._folder, self._name, replaces=replaces, durable=self._volume.durable)

        return self._guarded(rename, guard, size, errors)

    def delete(self, guard: Guard, errors: Translated) -> bool:
        def unlink() -> None:
            commit.unlink(self._folder, self._name, durable=self._volume.durable)

        return self._guarded(unlink, guard, 0, errors)

    def _guarded(self, step: Callable[[], None], guard: Guard, size: int, errors: Translated) -> bool:
        if guard is unguarded and self._volume.private:  # The common case, kept short for speed.
            return _is_taken(step)
        conflict = None
        try:
            with errors.callback(), guard(self.old, size), Translated(self._volume, self._key):
                if self._has_changed() or not _is_taken(step):
                    conflict = ConflictError(f"{self._volume.show(self._key)} was changed by another program.")
                    raise conflict
        except ConflictError as error:
            if error is not conflict:
                raise
        return conflict is None

    def _has_changed(self) -> bool:
        if self._volume.private:
            return False
        if self._sha256 is not None and self._hash() != self._sha256:
            return True
        return self._folder.row(self._name) != self._row

    def _hash(self) -> str | None:
        if self.old:
            with contextlib.suppress(NotFoundError, AccessDeniedError), self.old.open() as stream:
                return sha256_of(stream)
        return None


def _is_taken(step: Callable[[], None]) -> bool:
    try:
        step()
    except ChangedMeanwhileError:
        return False
    return True


def keeps_changing(volume: "LocalVolume", key: str) -> ConflictError:
    return ConflictError(f"Another program keeps changing {volume.show(key)}. Try again when it has finished.")
