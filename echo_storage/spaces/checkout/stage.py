"""The folder in which a program changes one space, and what was put there for it."""

import contextlib
import hashlib
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, NamedTuple

from echo_storage.errors import StorageError
from echo_storage.layout import Layout, host_volume
from echo_storage.spaces.checkout.limits import check_staged_size, room_for
from echo_storage.spaces.checkout.scanning import scan
from echo_storage.spaces.keys import parent_of
from echo_storage.spaces.space import Space
from echo_storage.spaces.states import FOLDER, State
from echo_storage.volume import blocks
from echo_storage.volume.base import split
from echo_storage.volume.failures import Translated
from echo_storage.volume.folder import is_settled, row_of
from echo_storage.volume.system import check_name, long_path, native
from echo_storage.walking import Status


class Placed(NamedTuple):
    state: State
    status: Status | None = None  # Of a file, just after it was written.


class Stage(ABC):
    """A subclass fills `folder`, and says how to read what the program leaves in it."""

    def __init__(self, layout: Layout, space: Space, folder: Path) -> None:
        self.space = space
        self.folder = folder
        self.volume = host_volume(layout, folder.parent, "").child(folder.name, label=space.files.label)
        self.placed: dict[str, Placed] = {}
        self.started_ns = 0
        self._placed_bytes = 0

    def start(self) -> None:
        """Call this just before the program can see the files."""
        self.started_ns = time.time_ns()

    @abstractmethod
    def base(self, key: str) -> State | None:
        """What the space had at a key when the program started, or UNKNOWN."""

    def gone(self, found: Mapping[str, Status]) -> Iterable[str]:
        """The keys that the program could see, and has removed."""
        return self.placed.keys() - found.keys()

    def is_marker(self, status: Status) -> bool:
        """Whether an entry only records a removal."""
        return False

    def is_untouched(self, key: str, status: Status) -> bool:
        """Whether this is surely what was placed. If not, only the content can tell."""
        placed = self.placed.get(key)
        if placed is None:
            return False
        if status.is_folder:
            return placed.state == FOLDER
        return placed.status == status and is_settled(status, self.started_ns)

    def written_bytes(self) -> int:
        """How much the program has written so far. It may still be running."""
        try:
            found = scan(self.volume, on_error=lambda key, error: None, unlock=False)
        except StorageError:
            return 0
        written = (status for key, status in found.items() if not self._is_as_placed(key, status))
        return sum(room_for(status.size) for status in written if not self.is_marker(status))

    def place_folder(self, key: str) -> None:
        if key in self.placed:
            return
        if key:
            self.place_folder(parent_of(key))
        with Translated(self.volume, key), contextlib.suppress(FileExistsError):
            os.mkdir(self.path(key))
        if key:
            self.placed[key] = Placed(FOLDER)

    def place_file(self, key: str, stream: IO[bytes], modified: float, mode: int | None) -> None:
        """Always a copy. History shares inodes with live files, so a link would let the program rewrite both."""
        self.place_folder(parent_of(key))
        path = self.path(key)
        sha256 = hashlib.sha256()
        with Translated(self.volume, key):
            with open(path, "xb") as copy:
                for block in blocks(stream):
                    self._placed_bytes += len(block)
                    check_staged_size(self.space, self._placed_bytes)
                    sha256.update(block)
                    copy.write(block)
            if mode is not None:
                os.chmod(path, mode)
            native.utime(path, (modified, modified))
            status = Status(*row_of(path.name, native.lstat(path)))
        kept_mode = status.mode & 0o777 if self.space.mount else None
        self.placed[key] = Placed(State("file", status.size, sha256.hexdigest(), mode=kept_mode), status)

    def path(self, key: str) -> Path:
        """Raises `InvalidPathError` for a name that a bucket can hold and this system cannot."""
        parts = split(key)
        with Translated(self.volume, key):
            for name in parts:
                check_name(name)
        return Path(long_path(self.folder), *parts)

    def _is_as_placed(self, key: str, status: Status) -> bool:
        placed = self.placed.get(key)
        return placed is not None and (status.is_folder or placed.status == status)
