"""The versions that changes replaced. They mirror the space's folders, beside it and out of its sight."""

import contextlib
import os
import re
import time
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from typing import IO

import attrs

from echo_storage.errors import BackendError, NotAFolderError, NotFoundError, StorageError, quoted
from echo_storage.text.clipping import size_of
from echo_storage.text.file_names import MAX_NAME_BYTES
from echo_storage.units import utc
from echo_storage.volume import Entry, OpenFile, Volume

_ID = re.compile(r"([0-9]{19})-[0-9a-f]{8}(?:-[0-7]{3})?")
_KEY = re.compile(rf"(.+?)/?\.({_ID.pattern})", re.DOTALL)


@attrs.frozen
class Version:
    """Content that was at `path` until it was `replaced` or deleted."""

    id: str
    path: str
    size: int
    replaced: datetime


def replaced_at(key: str) -> float | None:
    """When a version was made, if `key` is a version's."""
    found = _KEY.fullmatch(key)
    return int(found[3]) / 1e9 if found else None


class History:
    def __init__(self, volume: Volume) -> None:
        self._volume = volume

    @contextlib.contextmanager
    def keeping(self, old: OpenFile | None) -> Iterator[None]:
        """Keep `old`, durably, before the block replaces it."""
        if old is None:
            yield
            return
        mode = "" if (bits := old.own_mode()) is None else f"-{bits:03o}"
        old.preserve(self._volume, key := _version_key(old.key, f"{time.time_ns():019}-{os.urandom(4).hex()}{mode}"))
        try:
            yield
        except BackendError:  # The change may have taken effect all the same.
            raise
        except Exception:
            with contextlib.suppress(StorageError):
                self._volume.delete(key)
            raise

    def versions(self, key: str, *, below: bool = True) -> list[Version]:
        found = [
            Version(match[2], self._volume.show(match[1]), entry.size, utc(int(match[3]) / 1e9))
            for entry, match in self._entries(key)
            if below or match[1] == _normal(key)
        ]
        return sorted(found, key=lambda version: version.id, reverse=True)

    def open(self, key: str, version: Version | str | None) -> IO[bytes]:
        return self.recall(key, version)[0]

    def recall(self, key: str, version: Version | str | None) -> tuple[IO[bytes], int | None]:
        """A version of a file, by default the newest, and the mode that it had in a mounted folder."""
        chosen = version or next(iter(self.versions(key, below=False)), None)
        version_id = chosen.id if isinstance(chosen, Version) else chosen
        if key and isinstance(version_id, str) and _ID.fullmatch(version_id):
            with contextlib.suppress(NotFoundError):
                mode = int(version_id[-3:], 8) if version_id.count("-") == 2 else None
                return self._volume.open(_version_key(key, version_id)), mode
        which = f"version {quoted(version_id)}" if version else "earlier version"
        raise NotFoundError(f"{self._volume.show(key)} has no {which}. See its history.")

    def erase(self, key: str) -> None:
        self._volume.erase(_normal(key))
        for entry, _ in self._entries(key):
            self._volume.erase(entry.key)
        drop_empty_folders(self._volume, _normal(key))

    def _entries(self, key: str) -> Iterator[tuple[Entry, re.Match[str]]]:
        key, entries = _normal(key), []
        with contextlib.suppress(NotFoundError, NotAFolderError):
            entries += self._volume.list(key.rpartition("/")[0]) if key else []
            for node in self._volume.walk(key):
                with contextlib.suppress(NotFoundError):
                    entries.append(node.stat())
        for entry in entries:
            if (
                entry.kind == "file"
                and (match := _KEY.fullmatch(entry.key))
                and (not key or f"{match[1]}/".startswith(key + "/"))
            ):
                yield entry, match


def drop_empty_folders(volume: Volume, key: str) -> None:
    """Remove the folders above `key` that it has left empty."""
    with contextlib.suppress(StorageError):
        while key := key.rpartition("/")[0]:
            volume.delete(key)


def _normal(key: str) -> str:
    """One history for every Unicode form of a name. Composing can lengthen a name, which then stays as it is."""
    return "/".join(
        form if size_of(form := unicodedata.normalize("NFC", part)) <= MAX_NAME_BYTES else part
        for part in key.split("/")
    )


def _version_key(key: str, version_id: str) -> str:
    """Beside the file's place, so that no folder has to be made for it; below it, if the name is too long for that."""
    key = _normal(key)
    fits = size_of(key.rpartition("/")[2]) + len(version_id) < MAX_NAME_BYTES
    return f"{key}.{version_id}" if fits else f"{key}/.{version_id}"
