"""The way from a local volume's root down to a folder: part by part, and never through a link."""

import contextlib
import errno
import os
from pathlib import Path

from echo_storage.volume import commit, real_names
from echo_storage.volume.base import Kind
from echo_storage.volume.folder import Folder, kind_of
from echo_storage.volume.system import PathFolder

TRIES = 8  # A sweep may remove an empty folder between our opening it and writing in it.

Parts = tuple[str, ...]

# Why a folder cannot be asked about names. The call that then uses the name says what is wrong.
_CANNOT_ASK = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.EPERM)
_BAD_NAME = (errno.EINVAL, errno.EILSEQ, errno.ENAMETOOLONG)
_KEPT_ANSWERS = 50_000
_ignoring_case: dict[tuple[str, str], tuple[bool, ...]] = {}  # By the root's path and the folder's key.


class BlockedError(NotADirectoryError):
    """Something of another `kind` is at `parts`, where a folder was needed."""

    def __init__(self, parts: Parts, kind: Kind) -> None:
        super().__init__(errno.ENOTDIR, "Not a directory")
        self.parts = parts
        self.kind = kind


class Root:
    """A folder that the host chose, whose path may therefore pass through links. Errors are plain `OSError`s."""

    def __init__(self, path: Path, *, locks: Path, portable: bool, folder_mode: int | None) -> None:
        self.path = os.fspath(path)
        self._locks = locks
        self._portable = portable
        self._folder_mode = folder_mode

    def open(self, parts: Parts) -> Folder:
        current = self._open_top()
        for depth, name in enumerate(parts, 1):
            parent = current
            try:
                current = parent.enter(name)
            except OSError as error:
                raise _explained(error, parent, parts[:depth]) from None
            finally:
                parent.close()
        return current

    def open_or_make(self, parts: Parts, made: list[Parts], *, durable: bool) -> Folder:
        """Open a folder. Those that have to be made on the way are added to `made`."""
        try:
            return self.open(parts)
        except FileNotFoundError:
            pass
        for _ in range(TRIES - 1):
            with contextlib.suppress(FileNotFoundError):
                return self._make(parts, made, durable=durable)
        return self._make(parts, made, durable=durable)

    def remove_again(self, made: list[Parts]) -> None:
        """Remove those of the folders that are still empty."""
        for *above, name in sorted(made, reverse=True):
            with contextlib.suppress(OSError), self.open(tuple(above)) as parent:
                parent.rmdir(name)

    def ignoring_case(self, key: str) -> tuple[bool, ...]:
        """For the root, and each folder down to this one, whether it ignores the case of its names.

        Each folder is asked once, so on other disks a call costs one look-up. One that cannot say is like its parent.
        """
        answers = _ignoring_case.get((self.path, key))
        if answers is None:
            above = self.ignoring_case(key.rpartition("/")[0]) if key else ()
            own = self._ask_about_case(key, above)
            if own is None:
                own = above[-1] if above else self._lies_where_case_is_ignored()
            if len(_ignoring_case) >= _KEPT_ANSWERS:
                _ignoring_case.clear()
            answers = _ignoring_case[self.path, key] = (*above, own)
        return answers

    def real_parts(self, above: Parts, parts: Parts, *, ignores_case: bool) -> Parts:
        """The names below the folder `above`, as they are listed for as far as they exist.

        `ignores_case` says that every folder on the way is known to.
        """
        listed: list[str] = []
        try:
            with contextlib.ExitStack() as stack:
                folder = stack.enter_context(self.open(above))
                for name in parts:
                    if listed:
                        folder = stack.enter_context(folder.enter(listed[-1]))
                    if (real := real_names.listed_name(folder, name, ignores_case=ignores_case)) is None:
                        break
                    listed.append(real)
        except OSError as error:
            if error.errno not in (*_CANNOT_ASK, *_BAD_NAME):
                raise
            # It may be a short name that works, and nothing says for what.
            if "~" in "".join(parts[len(listed) :]) and error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                raise
        return (*listed, *parts[len(listed) :])

    def _ask_about_case(self, key: str, above: tuple[bool, ...]) -> bool | None:
        parts = tuple(key.split("/")) if key else ()
        try:
            if any(above):
                parts = self.real_parts((), parts, ignores_case=all(above))
            with self.open(parts) as folder:
                answer = real_names.shows_it_ignores_case(folder)
                if answer is None and os.path.ismount(os.path.realpath(os.path.join(self.path, *parts))):
                    return real_names.proves_to_ignore_case(folder)
                return answer
        except OSError as error:
            if error.errno not in (*_CANNOT_ASK, *_BAD_NAME):
                raise
        return None

    def _lies_where_case_is_ignored(self) -> bool:
        path = Path(os.path.realpath(self.path))
        if path.parent == path:
            return False
        above = Root(path.parent, locks=self._locks, portable=self._portable, folder_mode=None)
        return above.ignoring_case("")[0]

    def _make(self, parts: Parts, made: list[Parts], *, durable: bool) -> Folder:
        current = self._make_top(durable=durable)
        for depth, name in enumerate(parts, 1):
            reached = parts[:depth]
            with current as parent:
                is_missing = parent.status(name) is None
                if is_missing and commit.make_folder(parent, name, mode=self._folder_mode, durable=durable):
                    made.append(reached)
                try:
                    current = parent.enter(name)
                except OSError as error:
                    raise _explained(error, parent, reached) from None
        return current

    def _open_top(self) -> Folder:
        if self._portable:
            return PathFolder.top(self.path, os.fspath(self._locks))
        return Folder.at(self.path)

    def _make_top(self, *, durable: bool) -> Folder:
        with contextlib.suppress(FileNotFoundError):
            return self._open_top()
        path = Path(self.path)
        above = Root(path.parent, locks=self._locks, portable=self._portable, folder_mode=self._folder_mode)
        with above._make_top(durable=durable) as parent:
            commit.make_folder(parent, path.name, mode=self._folder_mode, durable=durable)
        return self._open_top()


def _explained(error: OSError, parent: Folder, parts: Parts) -> OSError:
    """Say what stands where the last of `parts` should be a folder, if that is why it could not be entered."""
    if error.errno in (errno.ENOTDIR, errno.ELOOP):
        status = parent.status(parts[-1])
        if status and kind_of(status) != "folder":
            return BlockedError(parts, kind_of(status))
    return error
