"""Working out what a program changed in a stage, and which of that can be brought back."""

import contextlib
import functools
import hashlib
import stat
from collections.abc import Callable, Iterator

import attrs

from echo_storage.errors import AccessDeniedError, InvalidPathError, LimitError, NotFoundError, StorageError
from echo_storage.spaces.checkout.limits import room_for
from echo_storage.spaces.checkout.scanning import scan
from echo_storage.spaces.checkout.stage import Stage
from echo_storage.spaces.keys import folders_above
from echo_storage.spaces.paths import check_size, split_path
from echo_storage.spaces.sets.offering import UNKNOWN, Offer
from echo_storage.spaces.states import FOLDER, State, is_file, same
from echo_storage.volume import BLOCK
from echo_storage.volume.streams import sha256_of
from echo_storage.walking import Status

_REFUSALS = (AccessDeniedError, InvalidPathError, LimitError)


class Changes:
    """Making one looks at names and sizes only. `writes` and `removals` then read the files.

    Attributes:
        skipped: By key, why a change stays behind. A folder stands for all that is in it.
        size: The room that the rest takes.
    """

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._space = stage.space
        # A change set that has been closed is no reason to skip a file. It makes the whole commit fail.
        self._check_writable = attrs.evolve(stage.space, gates=()).check_writable
        self.skipped: dict[str, str] = {}
        self._found = self._scan()
        self._touched: dict[str, Status] = {}
        for key, status in self._found.items():
            if not stage.is_marker(status) and not stage.is_untouched(key, status) and self._accepts(key, status):
                self._touched[key] = status
        self.size = sum(room_for(status.size) for key, status in self._touched.items() if not self._is_as_placed(key))

    def leaves_behind(self, state: State) -> bool:
        """Whether a skipped file has this content. Ask only after `writes`, which may skip more."""
        for key in self._skipped_by_size.get(state.size, ()):
            with contextlib.suppress(*_REFUSALS):
                if self._state(key, self._found[key]).sha256 == state.sha256:
                    return True
        return False

    @functools.cached_property
    def _skipped_by_size(self) -> dict[int, list[str]]:
        by_size: dict[int, list[str]] = {}
        for key, status in self._found.items():
            if status.is_file and status.size and self._is_skipped(key):
                by_size.setdefault(status.size, []).append(key)
        return by_size

    def _scan(self) -> dict[str, Status]:
        try:
            return scan(self._stage.volume, self._skip, unlock=True)
        except _REFUSALS as error:  # The space's own folder was replaced.
            self._skip("", error)
            return {}

    def _accepts(self, key: str, status: Status) -> bool:
        if self._is_skipped(key):
            return False
        if status.is_file and self._is_as_placed(key):
            return True  # Only its content can tell whether there is anything to refuse.
        return self._passes(key, status)

    def _passes(self, key: str, status: Status | None) -> bool:
        try:
            _check_name(self._space.files.show(key))
            self._space.files.check_new_name(key)  # Such as `nul`, which Git Bash makes on Windows.
            self._check_writable(key)
            if status and status.is_file:
                self._space.meter(key).check(status.size)
            elif status and not status.is_folder:
                raise AccessDeniedError("Links and special files are not stored.")
        except _REFUSALS as error:
            self._skip(key, error)
            return False
        return True

    def writes(self) -> Iterator[Offer]:
        stage = self._stage
        for key, status in self._touched.items():
            if self._is_skipped(key):
                continue
            try:
                base = stage.base(key)
                new = FOLDER if status.is_folder else self._state(key, status)
            except _REFUSALS as error:
                self._skip(key, error)
                continue
            if same(base, new):
                if status.is_file and status.mode & stat.S_IXUSR and not self._space.mount:
                    self.skipped[key] = "This space stores no modes. Run a script as `bash FILE`."
                continue
            if self._is_link(key, base):
                continue
            if self._is_as_placed(key) and not self._passes(key, status):
                continue
            open_new = functools.partial(stage.volume.open, key) if is_file(new) else None
            yield Offer(self._space, key, base, new, open_new)

    def removals(self, is_left_behind: Callable[[State], bool]) -> Iterator[Offer]:
        """A move is a write and a removal. If the write is left behind, the removal must be too."""
        removed: set[str] = set()
        gone = sorted(self._stage.gone(self._found))
        allowed = [key for key in gone if not self._is_skipped(key) and self._passes(key, None)]
        for key in reversed(allowed):
            base = self._stage.base(key)
            if base is None or self._is_link(key, base):
                continue
            if base == FOLDER and not self._holds_only(key, removed):
                continue  # It holds something that was not checked out, or that stays.
            if is_file(base) and is_left_behind(base):
                self.skipped[key] = "It was moved to a place that is not kept, so it stays where it was."
                continue
            removed.add(key)
            yield Offer(self._space, key, base, None)

    def _holds_only(self, folder: str, keys: set[str]) -> bool:
        try:
            return all(entry.key in keys for entry in self._space.files.list(folder))
        except (NotFoundError, *_REFUSALS):
            return False

    def _state(self, key: str, status: Status) -> State:
        mode = status.mode & 0o777 if self._space.mount else None
        if status.size < BLOCK:  # For many small files, making a stream would cost more than reading them.
            data = self._stage.volume.read(key)
            return State("file", len(data), hashlib.sha256(data).hexdigest(), mode=mode)
        with self._stage.volume.open(key) as stream:
            sha256 = sha256_of(stream)
            return State("file", stream.tell(), sha256, mode=mode)

    def _is_link(self, key: str, base: State | None) -> bool:
        if base is None or base is UNKNOWN or base.kind in ("file", "folder"):
            return False
        self.skipped[key] = "It is a link or a special file in the space, and those are never changed."
        return True

    def _is_as_placed(self, key: str) -> bool:
        placed = self._stage.placed.get(key)
        return placed is not None and placed.status == self._found[key]

    def _is_skipped(self, key: str) -> bool:
        return bool(self.skipped) and any(each in self.skipped for each in (key, *folders_above(key), ""))

    def _skip(self, key: str, error: StorageError) -> None:
        self.skipped[key] = str(error)


def _check_name(path: str) -> None:
    check_size(path)
    if "/" + "/".join(split_path(path)) != path:
        raise InvalidPathError("A name cannot hold a backslash. Choose another.")
