"""A volume on a local disk. Every key is reached part by part from the root's descriptor."""

import builtins
import contextlib
import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from echo_storage.errors import NotAFolderError, NotFoundError, StorageError
from echo_storage.volume import commit, descriptors
from echo_storage.volume.base import (
    LOCK_SECONDS,
    RESERVED,
    Data,
    Entry,
    Guard,
    Node,
    OpenFile,
    Select,
    Volume,
    join,
    split,
    unguarded,
    walk_order,
)
from echo_storage.volume.failures import Translated, typed
from echo_storage.volume.folder import HAS_DIR_FD, Folder, PortableFolder, Row, is_settled, kind_of
from echo_storage.volume.nodes import LocalNode, entry_of, nodes_in
from echo_storage.volume.permissions import mode_for_copy

_TRIES = 8  # A sweep may remove an empty folder between our opening it and writing in it.
_NO_HARD_LINKS = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP, errno.ENOSYS)


class LocalVolume(Volume):
    """Files below `root`, which is the host's choice and may pass through links. No link below it is followed.

    A `private` volume makes folders 0700 and files 0600; any other follows the umask. A `portable` one goes
    by paths, for systems without `dir_fd`, and keeps its lock files in `locks`.
    """

    def __init__(
        self,
        root: Path,
        *,
        locks: Path,
        label: str = "",
        private: bool = True,
        durable: bool = True,
        portable: bool = not HAS_DIR_FD,
    ) -> None:
        self._root, self._locks, self._portable = os.fspath(root), locks, portable
        self.label, self.private, self.durable = label, private, durable

    def stat(self, key: str) -> Entry | None:
        try:
            with Translated(self, key):
                if not key:
                    with self.folder("") as root:
                        return entry_of(key, os.stat(root.path("."), dir_fd=root.fd))
                parent, name = self._place(key)
                with self.folder(parent) as folder:
                    status = folder.status(name)
        except (NotFoundError, NotAFolderError):
            return None if key else Entry("", "folder", 0, 0.0)
        return status and entry_of(key, status)

    def open(self, key: str) -> IO[bytes]:
        parent, name = self._place(key)
        with Translated(self, key), self.folder(parent) as folder:
            return self._existing(folder, key, name).open()

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        parent, name = self._place(key)
        with Translated(self, key), self.folder(parent) as folder:
            return self._existing(folder, key, name).read(start, size)

    def put(
        self, key: str, data: Data, *, if_absent: bool = False, guard: Guard = unguarded, mode: int | None = None
    ) -> Entry:
        parent, name = self._place(key)
        with Translated(self, key) as errors, contextlib.ExitStack() as stack:
            # The data may arrive slowly, so the lock is taken only for the rename.
            for tries_left in reversed(range(_TRIES)):
                folder = stack.enter_context(self._made(parent))
                like = self._replaceable(folder, key, name, if_absent)
                try:
                    temporary, status = stack.enter_context(self._staged(folder, errors.chunks(data), like, mode))
                    break
                except FileNotFoundError:
                    if not tries_left or errors.consumed or not self._is_gone(folder):
                        raise
            with folder.locked(LOCK_SECONDS):
                replaces = self._replaceable(folder, key, name, if_absent) is not None
                with guard(LocalNode(self, folder, key, name, "file") if replaces else None, status.st_size):
                    commit.rename(folder, temporary, folder, name, replaces=replaces, durable=self.durable)
        return entry_of(key, status)

    def update(
        self, key: str, change: Callable[[OpenFile | None], Data | None], *, guard: Guard = unguarded
    ) -> Entry | None:
        parent, name = self._place(key)
        with Translated(self, key) as errors:
            for _ in range(_TRIES):
                with self._made(parent) as folder, folder.locked(LOCK_SECONDS):
                    like = self._replaceable(folder, key, name, if_absent=False)
                    old = LocalNode(self, folder, key, name, "file") if like else None
                    if (data := change(old)) is None:
                        return None
                    try:
                        with (
                            self._staged(folder, errors.chunks(data), like) as (temporary, status),
                            guard(old, status.st_size),
                        ):
                            commit.rename(folder, temporary, folder, name, replaces=bool(old), durable=self.durable)
                        return entry_of(key, status)
                    except FileNotFoundError:
                        if not self._is_gone(folder):
                            raise
        raise self.missing(parent)

    def move(self, source: str, target: str, *, overwrite: bool = False, guard: Guard = unguarded) -> None:
        self.check_move(source, target)
        (old_parent, old_name), (new_parent, new_name) = self._place(source), self._place(target)
        with Translated(self, source), self.folder(old_parent) as old:
            self._existing(old, source, old_name)
            with self._made(new_parent) as other, contextlib.ExitStack() as locks:
                new = old if other.identity() == old.identity() else other
                for folder in sorted({old, new}, key=Folder.identity):  # One order for all, or two moves deadlock.
                    locks.enter_context(folder.locked(LOCK_SECONDS))
                moved = self._existing(old, source, old_name)
                respelled = new is old and _respells(old, old_name, new_name)
                replaces = (
                    not respelled
                    and self._replaceable(new, target, new_name, not overwrite or moved.kind != "file") is not None
                )
                with guard(LocalNode(self, new, target, new_name, "file") if replaces else None, 0):
                    commit.rename(old, old_name, new, new_name, replaces=replaces, durable=self.durable)

    def delete(self, key: str, *, guard: Guard = unguarded) -> None:
        parent, name = self._place(key)
        with Translated(self, key), self.folder(parent) as folder, folder.locked(LOCK_SECONDS):
            node = self._existing(folder, key, name)
            if node.kind == "folder":
                folder.rmdir(name)
                if self.durable:
                    folder.sync()
                return
            with guard(node if node.kind == "file" else None, 0):
                commit.unlink(folder, name, durable=self.durable)

    def mkdir(self, key: str, *, mode: int | None = None) -> None:
        with Translated(self, key):
            if key and mode is not None:
                parent, name = self._place(key)
                with self._made(parent) as folder:
                    commit.make_folder(folder, name, mode=mode, durable=self.durable)
            with self._made(key):
                pass

    def copy_mode(self, key: str) -> int | None:
        if self.private or os.name != "posix":
            return None
        parent, name = self._place(key) if key else ("", ".")
        with Translated(self, key), self.folder(parent) as folder:
            kind = self._existing(folder, key, name).kind
            if kind not in ("file", "folder"):
                raise self.wrong_kind(key, kind)
            fd = Folder.open_file(folder, name)
            try:
                return mode_for_copy(fd)
            finally:
                descriptors.release(fd, name)

    def list(self, key: str = "") -> builtins.list[Entry]:
        prefix, entries = key + "/" if key else "", []
        with Translated(self, key), self._listable(key) as folder:
            for each in folder.scan() if folder else ():
                if not each.name.startswith(RESERVED):
                    try:
                        entries.append(entry_of(prefix + each.name, each.stat(follow_symlinks=False)))
                    except FileNotFoundError:
                        continue
        return entries

    def walk(
        self,
        key: str = "",
        *,
        select: Select | None = None,
        on_error: Callable[[str, StorageError], object] | None = None,
    ) -> Iterator[Node]:
        return self._walk(key, select, on_error, temporary=False)

    def leftovers(self, key: str = "") -> builtins.list[Entry]:
        found = []
        for node in self._walk(key, None, lambda key, error: None, temporary=True):
            if node.kind != "folder" and commit.is_temporary(node.name) and isinstance(node, LocalNode):
                with Translated(self, node.key):
                    if status := node.folder.status(node.name):
                        # A second name for an old file has an old mtime, but a fresh ctime.
                        found.append(Entry(node.key, node.kind, status.st_size, max(status.st_mtime, status.st_ctime)))
        return found

    @contextlib.contextmanager
    def lock(self, key: str = "", *, timeout: float = LOCK_SECONDS, shared: bool = False) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with Translated(self, key):
                folder = stack.enter_context(self.folder(key, made=[]))
                stack.enter_context(folder.locked(timeout, shared=shared))
            yield

    def append_line(self, key: str, line: bytes) -> None:
        parent, name = self._place(key)
        with Translated(self, key), self._made(parent) as folder, folder.locked(LOCK_SECONDS):
            self._replaceable(folder, key, name, if_absent=False)
            commit.append_line(folder, name, line, durable=self.durable)

    def address(self, key: str) -> str:
        """What tells a key from every other volume's."""
        return "/".join((self._root, *self._prefix, key))

    def stamp(self, key: str, *, ours: bool = False) -> Row | None:
        """What stays equal only while an entry is unchanged; None if it is missing, or too new to tell.

        `ours` says that the caller has just written it, and keeps other writers out with a lock.
        """
        try:
            # By path, for speed. Nothing is read, so following a link on the way can do no harm.
            now, s = time.time_ns(), os.lstat(self.address(key))
        except OSError:
            return None
        row = (key, s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino)
        return row if ours or is_settled(row, now) else None

    def mode(self, key: str) -> int:
        parent, name = self._place(key) if key else ("", ".")
        with Translated(self, key), self.folder(parent) as folder:
            return os.lstat(folder.path(name), dir_fd=folder.fd).st_mode & 0o7777

    def set_mode(self, key: str, mode: int) -> None:
        parent, name = self._place(key) if key else ("", ".")
        with Translated(self, key), self.folder(parent) as folder:
            folder.chmod(name, mode, durable=self.durable)

    def read_link(self, key: str) -> str:
        parent, name = self._place(key)
        with Translated(self, key), self.folder(parent) as folder:
            return folder.read_link(name)

    def symlink(self, key: str, target: str) -> None:
        parent, name = self._place(key)
        with Translated(self, key), self._made(parent) as folder:
            folder.symlink(name, target)
            if self.durable:
                folder.sync()

    def host_path(self, key: str) -> Path:
        """For the libraries that open files themselves. No part is a link now, but they cannot hold that."""
        parent, name = self._place(key)
        with Translated(self, key), self.folder(parent) as folder:
            self._replaceable(folder, key, name, if_absent=False)
        return Path(self._root, *self._prefix, key)

    def adopt(self, node: LocalNode, key: str) -> bool:
        """Give another volume's file a second name here, if the disk can."""
        parent, name = self._place(key)
        with Translated(self, key):
            for _ in range(_TRIES):
                with self._made(parent) as folder:
                    try:
                        node.folder.link(node.name, folder, name)
                    except OSError as error:
                        if error.errno in _NO_HARD_LINKS:
                            break
                        if self._is_gone(folder):
                            continue
                        raise
                    if self.durable:
                        folder.sync()
                    return True
        return False

    def folder(self, key: str, *, made: builtins.list[int] | None = None) -> Folder:
        """Open a folder. Given `made`, make missing ones too, and note how deep each of those is."""
        parts = (*self._prefix, *split(key))
        current = self._open_root(create=made is not None)
        for depth, name in enumerate(parts, 1 - len(self._prefix)):
            parent = current
            try:
                current = parent.enter(name)
            except OSError as error:
                current = self._enter_again(parent, name, error, key, depth, made)
            finally:
                parent.close()
        return current

    def _enter_again(
        self, parent: Folder, name: str, error: OSError, key: str, depth: int, made: builtins.list[int] | None
    ) -> Folder:
        """Make a folder that could not be entered, or say what is in its way."""
        if made is None or error.errno != errno.ENOENT:
            status = parent.status(name) if error.errno in (errno.ENOTDIR, errno.ELOOP) else None
            if status is None or kind_of(status) == "folder":
                raise error
            raise self.wrong_kind(join(*split(key)[: max(depth, 0)]), kind_of(status)) from None
        if commit.make_folder(parent, name, mode=0o700 if self.private else None, durable=self.durable):
            made.append(depth)
        return parent.enter(name)

    def _open_root(self, *, create: bool) -> Folder:
        try:
            return PortableFolder(self._root, os.fspath(self._locks)) if self._portable else Folder.at(self._root)
        except FileNotFoundError:
            if not create:
                raise
        root = Path(self._root)
        above = LocalVolume(
            root.parent, locks=self._locks, private=self.private, durable=self.durable, portable=self._portable
        )
        with above._open_root(create=True) as parent:
            commit.make_folder(parent, root.name, mode=0o700 if self.private else None, durable=self.durable)
        return self._open_root(create=False)

    @contextlib.contextmanager
    def _made(self, key: str) -> Iterator[Folder]:
        """Open a folder to write in. A write that fails takes the folders that it made away again."""
        made: builtins.list[int] = []
        try:
            for tries_left in reversed(range(_TRIES)):
                try:
                    folder = self.folder(key, made=made)
                    break
                except FileNotFoundError:
                    if not tries_left:
                        raise
            with folder:
                yield folder
        except BaseException:
            parts = split(key)
            for depth in sorted((depth for depth in made if depth > 0), reverse=True):
                with contextlib.suppress(OSError), self.folder(join(*parts[: depth - 1])) as parent:
                    parent.rmdir(parts[depth - 1])
            raise

    def _listable(self, key: str) -> AbstractContextManager[Folder | None]:
        try:
            return self.folder(key)
        except FileNotFoundError:
            if key:
                raise
            return contextlib.nullcontext()

    def _walk(
        self,
        key: str,
        select: Select | None,
        on_error: Callable[[str, StorageError], object] | None,
        *,
        temporary: bool,
    ) -> Iterator[Node]:
        def visit(folder: Folder, key: str) -> Iterator[Node]:
            nodes = nodes_in(self, folder, key, temporary=temporary)
            return iter(sorted(select(key, nodes) if select else nodes, key=walk_order))

        with Translated(self, key), self._listable(key) as top:
            stack = [(top, visit(top, key))] if top else []
            try:
                while stack:
                    folder, nodes = stack[-1]
                    for node in nodes:
                        yield node
                        if node.kind != "folder":
                            continue
                        try:
                            stack.append((inner := folder.enter(node.name), iter(())))
                            stack[-1] = inner, visit(inner, node.key)
                        except FileNotFoundError:
                            pass
                        except OSError as error:
                            if on_error is None:
                                raise typed(error, self, node.key) from None
                            on_error(node.key, typed(error, self, node.key))
                        break
                    else:
                        if stack.pop()[0] is not top:
                            folder.close()
            finally:
                for folder, _ in stack[1:]:
                    folder.close()

    def _place(self, key: str) -> tuple[str, str]:
        """A key's folder and name."""
        if not split(key):
            raise self.wrong_kind(key, "folder")
        parent, _, name = key.rpartition("/")
        return parent, name

    def _existing(self, folder: Folder, key: str, name: str) -> LocalNode:
        if (status := folder.status(name)) is None:
            raise self.missing(key)
        return LocalNode(self, folder, key, name, kind_of(status))

    def _replaceable(self, folder: Folder, key: str, name: str, if_absent: bool) -> os.stat_result | None:
        """The file that a write would replace. Anything else in its place is an error."""
        status = folder.status(name)
        if status and if_absent:
            raise self.taken(key)
        if status and kind_of(status) != "file":
            raise self.wrong_kind(key, kind_of(status))
        return status

    def _staged(
        self, folder: Folder, chunks: Iterator[bytes], like: os.stat_result | None, mode: int | None = None
    ) -> AbstractContextManager[tuple[str, os.stat_result]]:
        if mode is None:
            mode = like.st_mode & 0o7777 if like else 0o600 if self.private else None
        return commit.staged(folder, chunks, mode=mode, like=like, durable=self.durable)

    @staticmethod
    def _is_gone(folder: Folder) -> bool:
        status = folder.status(".")
        return status is None or status.st_nlink == 0


def _respells(folder: Folder, old: str, new: str) -> bool:
    """Whether a disk that is blind to case takes the two names for one entry."""
    return old.casefold() == new.casefold() and all(entry.name != new for entry in folder.scan())
