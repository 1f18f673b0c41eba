"""A volume on a local disk.

A write goes this way: `root` opens the folder, `commit` stages a temporary file with the right `permissions`, the
folder is locked (`locks`), `targets` runs the guard and takes a last look, and `commit` renames and syncs. On the
way out, `failures` gives the system's errors their types.
"""

import builtins
import contextlib
import errno
import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from echo_storage.errors import ConflictError, InvalidPathError, NotAFolderError, NotFoundError, StorageError
from echo_storage.volume import commit, permissions
from echo_storage.volume.base import (
    LOCK_SECONDS,
    RESERVED,
    Data,
    Entry,
    Guard,
    Node,
    OnError,
    OpenFile,
    Select,
    Volume,
    join,
    split,
    unguarded,
    walk_order,
)
from echo_storage.volume.failures import ChangedMeanwhileError, Translated, is_disk_full
from echo_storage.volume.folder import HAS_DIR_FD, Folder, Row, is_settled, kind_of, row_of
from echo_storage.volume.local_walk import Visit, walk_from
from echo_storage.volume.locks import StandIn
from echo_storage.volume.nodes import LocalNode, entry_of, nodes_in
from echo_storage.volume.real_names import HAS_SHORT_NAMES, fold_case, listed_name
from echo_storage.volume.root import TRIES, BlockedError, Parts, Root
from echo_storage.volume.system import check_name, native
from echo_storage.volume.targets import Target, keeps_changing

_NO_HARD_LINKS = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP, errno.ENOSYS)


class LocalVolume(Volume):
    """Files below `root`, which is the host's choice and may pass through links. No link below it is followed.

    A `private` volume makes folders 0700 and files 0600; any other follows the umask, and reckons with other
    programs that write in it. A `portable` one goes by paths, for systems without `dir_fd`. `locks` is a folder
    directly in the home, where Windows keeps its lock file.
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
        self._root = Root(root, locks=locks, portable=portable, folder_mode=0o700 if private else None)
        self._home = os.path.dirname(locks)
        self.label = label
        self.private = private
        self.durable = durable
        # Not even a child may give this up: a later, durable write that finds a folder there relies on it.
        self._makes_durable_folders = durable

    # Reading

    def stat(self, key: str) -> Entry | None:
        parent, name = self._place_or_root(key)
        try:
            with Translated(self, key), self.folder(parent) as folder:
                status = folder.status(name)
        except (NotFoundError, NotAFolderError):
            status = None
        if status:
            return entry_of(key, status)
        return None if key else Entry("", "folder", 0, 0.0)

    def open(self, key: str) -> IO[bytes]:
        parent, name = self._place(key)
        with Translated(self, key), self.folder(parent) as folder:
            return self._node(folder, key, name).open()

    def read(self, key: str, start: int = 0, size: int | None = None) -> bytes:
        parent, name = self._place(key)
        with Translated(self, key), self.folder(parent) as folder:
            return self._node(folder, key, name).read(start, size)

    def list(self, key: str = "") -> builtins.list[Entry]:
        prefix = key + "/" if key else ""
        entries = []
        with Translated(self, key):
            folder = self._folder_to_list(key)
            if folder is None:
                return []
            with folder:
                for each in folder.scan():
                    if each.name.startswith(RESERVED):
                        continue
                    try:
                        entries.append(entry_of(prefix + each.name, each.stat(follow_symlinks=False)))
                    except FileNotFoundError:
                        continue
        return entries

    def walk(self, key: str = "", *, select: Select | None = None, on_error: OnError | None = None) -> Iterator[Node]:
        def chosen(key: str, nodes: builtins.list[Node]) -> Iterator[builtins.list[Node]]:
            # A generator, so that an error in `select` is not taken for one in listing the folder. It yields one
            # list, since resuming it for each entry slows a glob.
            yield sorted(select(key, nodes) if select else nodes, key=walk_order)

        def visit(folder: Folder, key: str) -> Iterator[Node]:
            return itertools.chain.from_iterable(chosen(key, nodes_in(self, folder, key)))

        return self.descend(key, visit, on_error)

    def descend(self, key: str, visit: Visit, on_error: OnError | None) -> Iterator[Node]:
        """A walk in which `visit` lists each folder, and says which entries to go on to."""
        return walk_from(self, key, self._folder_to_list, visit, on_error)

    def leftovers(self, key: str = "") -> builtins.list[Entry]:
        def visit(folder: Folder, key: str) -> Iterator[Node]:
            return iter(sorted(nodes_in(self, folder, key, temporary=True), key=walk_order))

        found = []
        for node in self.descend(key, visit, on_error=lambda key, error: None):
            if node.kind != "folder" and commit.is_temporary(node.name) and isinstance(node, LocalNode):
                with Translated(self, node.key):
                    status = node.folder.status(node.name)
                if status:
                    found.append(Entry(node.key, node.kind, status.st_size, commit.last_touched(status)))
        return found

    # Names

    def ignores_case(self, key: str = "") -> bool:
        return True in self._ignoring_case(key)

    def real_key(self, key: str) -> str:
        answers = self._ignoring_case(key)
        if not (True in answers or HAS_SHORT_NAMES) or not key:
            return key
        with Translated(self, key):
            return "/".join(self._root.real_parts(self._prefix, tuple(split(key)), ignores_case=all(answers)))

    def folded(self, key: str) -> str:
        answers = self._ignoring_case(key)
        if all(answers):
            return fold_case(key)
        if not any(answers):
            return key
        names = zip(key.split("/"), answers, strict=True)
        return "/".join(fold_case(name) if is_ignored else name for name, is_ignored in names)

    def check_new_name(self, key: str) -> None:
        with Translated(self, key):
            check_name(key.rpartition("/")[2])

    def _ignoring_case(self, key: str) -> tuple[bool, ...]:
        """For each name of a key. We make every folder of a private volume, so there one answer stands for all."""
        try:  # Not `Translated`: every read and write comes here.
            if self.private:
                return self._root.ignoring_case("")
            folder = key.rpartition("/")[0]
            if self._prefix:
                return self._root.ignoring_case(join(*self._prefix, folder))[len(self._prefix) :]
            return self._root.ignoring_case(folder)
        except (OSError, UnicodeEncodeError):
            with Translated(self, key):
                raise

    # Changing

    def put(
        self, key: str, data: Data, *, if_absent: bool = False, guard: Guard = unguarded, mode: int | None = None
    ) -> Entry:
        parent, name = self._place(key)
        with Translated(self, key) as errors:
            for _ in range(TRIES):
                try:
                    with self._made(parent) as folder:
                        old = self._replaceable(folder, key, name, if_absent=if_absent)
                        commit.announce_writer(folder)
                        with self._staged(folder, name, errors.chunks(data), old, mode) as new:
                            self._install(folder, key, name, new, guard, errors, if_absent=if_absent)
                    return entry_of(key, new.status)
                except commit.FolderRemovedError:
                    continue
        raise self.missing(parent)

    def update(
        self, key: str, change: Callable[[OpenFile | None], Data | None], *, guard: Guard = unguarded
    ) -> Entry | None:
        parent, name = self._place(key)
        with Translated(self, key) as errors:
            for _ in range(TRIES):
                with (
                    contextlib.suppress(commit.FolderRemovedError),
                    self._made(parent) as folder,
                    folder.locked(LOCK_SECONDS),
                ):
                    old = self._replaceable(folder, key, name)
                    target = Target(self, folder, key, old)
                    with errors.callback():
                        data = change(target.old)
                    if data is None:
                        return None
                    with self._staged(folder, name, errors.chunks(data), old) as new:
                        if target.replace(folder, new.name, guard, new.status.st_size, errors):
                            return entry_of(key, new.status)
                        folder.unlink(new.name)
        raise keeps_changing(self, key)

    def move(self, source: str, target: str, *, overwrite: bool = False, guard: Guard = unguarded) -> None:
        self.check_move(source, target)
        old_parent, old_name = self._place(source)
        new_parent, new_name = self._place(target)
        with Translated(self, target) as errors, contextlib.ExitStack() as stack:
            with Translated(self, source):
                old_folder = stack.enter_context(self.folder(old_parent))
                self._existing(old_folder, source, old_name)
            new_folder = stack.enter_context(self._made(new_parent))
            if new_folder.identity() == old_folder.identity():
                new_folder = old_folder
            # One order, or two moves deadlock.
            for folder in sorted({old_folder, new_folder}, key=lambda each: each.identity()):
                stack.enter_context(folder.locked(LOCK_SECONDS))
            for _ in range(TRIES):
                is_file = kind_of(self._existing(old_folder, source, old_name)) == "file"
                if new_folder is old_folder and _respells(old_folder, old_name, new_name):
                    place = Target(self, new_folder, target, new_folder.status(new_name), is_replaced=False)
                else:
                    replaced = self._replaceable(new_folder, target, new_name, if_absent=not (overwrite and is_file))
                    place = Target(self, new_folder, target, replaced)
                if place.replace(old_folder, old_name, guard, 0, errors):
                    return
            raise keeps_changing(self, target)

    def delete(self, key: str, *, guard: Guard = unguarded) -> None:
        parent, name = self._place(key)
        with Translated(self, key) as errors, self.folder(parent) as folder, folder.locked(LOCK_SECONDS):
            for _ in range(TRIES):
                status = self._existing(folder, key, name)
                if kind_of(status) == "folder":
                    self._delete_folder(folder, key, name)
                    return
                if guard is unguarded:  # Nothing is kept or checked, so it does not matter what is there.
                    try:
                        commit.unlink(folder, name, durable=self.durable)
                    except ChangedMeanwhileError:
                        continue
                    return
                if Target(self, folder, key, status).delete(guard, errors):
                    return
            raise keeps_changing(self, key)

    def mkdir(self, key: str, *, mode: int | None = None) -> None:
        with Translated(self, key):
            if key and mode is not None:
                parent, name = self._place(key)
                with self._made(parent) as folder:
                    commit.make_folder(folder, name, mode=mode, durable=self._makes_durable_folders)
            with self._made(key):
                pass

    @contextlib.contextmanager
    def lock(self, key: str = "", *, timeout: float = LOCK_SECONDS, shared: bool = False) -> Iterator[None]:
        stand_in = StandIn(self._home, self.address(key))
        with Translated(self, key) as errors:
            try:
                folder = self._open_or_make(key, made=[])
            except OSError as error:
                if not is_disk_full(error) or not stand_in.is_possible():
                    raise
            else:
                with folder:
                    stand_in.wait_until_free(timeout)
                    with folder.locked(timeout, shared=shared), errors.callback():
                        yield
                return
            with stand_in.held(timeout), contextlib.ExitStack() as stack:
                if late := self._folder_if_any(key):  # Someone has found room for it meanwhile.
                    stack.enter_context(late)
                    stack.enter_context(late.locked(timeout, shared=shared))
                with errors.callback():
                    yield

    def extend_log(self, key: str, line: bytes, *, after: bytes, size: int) -> object:
        parent, name = self._place(key)
        status = None
        with (
            contextlib.suppress(NotFoundError),
            Translated(self, key),
            self.folder(parent) as folder,
            folder.locked(LOCK_SECONDS),
        ):
            status = commit.extend_log(folder, name, line, after=after, size=size, durable=self.durable)
        if status is None:
            raise self.extended_meanwhile(key)
        return _log_stamp(status)

    def log_stamp(self, key: str) -> object:
        try:
            return _log_stamp(native.lstat(self.address(key)))
        except OSError:
            return None

    # What only a local disk offers

    def append_line(self, key: str, line: bytes) -> None:
        parent, name = self._place(key)
        with Translated(self, key), self._made(parent) as folder, folder.locked(LOCK_SECONDS):
            self._replaceable(folder, key, name)
            commit.append_line(folder, name, line, durable=self.durable)

    def address(self, key: str) -> str:
        """What tells a key from every other volume's."""
        return "/".join((self._root.path, *self._prefix, key))

    def stamp(self, key: str, *, ours: bool = False) -> Row | None:
        """What stays equal only while an entry is unchanged; None if it is missing, or too new to tell.

        `ours` says that the caller has just written it, and keeps other writers out with a lock.
        """
        now = time.time_ns()
        try:
            # By path, for speed. Nothing is read, so following a link on the way can do no harm.
            row = row_of(key, native.lstat(self.address(key)))
        except OSError:
            return None
        return row if ours or is_settled(row, now) else None

    def mode(self, key: str) -> int:
        parent, name = self._place_or_root(key)
        with Translated(self, key), self.folder(parent) as folder:
            return self._existing(folder, key, name).st_mode & 0o7777

    def set_mode(self, key: str, mode: int) -> None:
        parent, name = self._place_or_root(key)
        with Translated(self, key), self.folder(parent) as folder:
            folder.chmod(name, mode, durable=self.durable)

    def copy_mode(self, key: str) -> int | None:
        if self.private or os.name != "posix":
            return None
        parent, name = self._place_or_root(key)
        with Translated(self, key), self.folder(parent) as folder:
            kind = kind_of(self._existing(folder, key, name))
            if kind not in ("file", "folder"):
                raise self.wrong_kind(key, kind)
            with folder.opened(name) as fd:
                return permissions.mode_for_copy(fd)

    def read_link(self, key: str) -> str:
        parent, name = self._place(key)
        with Translated(self, key), self.folder(parent) as folder:
            try:
                return folder.read_link(name)
            except OSError as error:
                if error.errno == errno.EINVAL:
                    raise InvalidPathError(f"{self.show(key)} is not a link.") from None
                raise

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
            self._replaceable(folder, key, name)
        return Path(self.address(key))

    def adopt(self, node: LocalNode, key: str) -> bool:
        """Give another volume's file a second name here, if the disk can."""
        parent, name = self._place(key)
        with Translated(self, key):
            for _ in range(TRIES):
                with self._made(parent) as folder:
                    try:
                        node.folder.link(node.name, folder, name)
                    except OSError as error:
                        if error.errno in _NO_HARD_LINKS:
                            break
                        if folder.is_removed():
                            continue
                        raise
                    if self.durable:
                        folder.sync()
                    return True
        return False

    # Opening folders. The system's errors are left to the caller's `Translated`.

    def folder(self, key: str) -> Folder:
        try:
            return self._root.open((*self._prefix, *split(key)))
        except BlockedError as error:
            raise self._blocked(error) from None

    def _folder_to_list(self, key: str) -> Folder | None:
        """None for a root that has not been made yet, which reads as empty."""
        return self.folder(key) if key else self._folder_if_any(key)

    def _folder_if_any(self, key: str) -> Folder | None:
        try:
            return self.folder(key)
        except FileNotFoundError:
            return None

    def _open_or_make(self, key: str, made: builtins.list[Parts]) -> Folder:
        try:
            return self._root.open_or_make((*self._prefix, *split(key)), made, durable=self._makes_durable_folders)
        except BlockedError as error:
            raise self._blocked(error) from None

    @contextlib.contextmanager
    def _made(self, key: str) -> Iterator[Folder]:
        """Open a folder to write in. A write that fails takes the folders that it made in the volume away again."""
        made: builtins.list[Parts] = []
        try:
            with self._open_or_make(key, made) as folder:
                yield folder
        except BaseException:
            self._root.remove_again([parts for parts in made if len(parts) > len(self._prefix)])
            raise

    def _blocked(self, error: BlockedError) -> StorageError:
        return self.wrong_kind(join(*error.parts[len(self._prefix) :]), error.kind)

    # The steps that several calls share

    def _place(self, key: str) -> tuple[str, str]:
        """A key's folder and name."""
        if not split(key):
            raise self.wrong_kind(key, "folder")
        parent, _, name = key.rpartition("/")
        return parent, name

    def _place_or_root(self, key: str) -> tuple[str, str]:
        return self._place(key) if key else ("", ".")

    def _existing(self, folder: Folder, key: str, name: str) -> os.stat_result:
        status = folder.status(name)
        if status is None:
            raise self.missing(key)
        return status

    def _node(self, folder: Folder, key: str, name: str) -> LocalNode:
        return LocalNode(self, folder, key, name, kind_of(self._existing(folder, key, name)))

    def _replaceable(self, folder: Folder, key: str, name: str, *, if_absent: bool = False) -> os.stat_result | None:
        """The file that a write would replace. Anything else in its place is an error."""
        status = folder.status(name)
        if status and if_absent:
            raise self.taken(key)
        if status and kind_of(status) != "file":
            raise self.wrong_kind(key, kind_of(status))
        return status

    def _staged(
        self, folder: Folder, name: str, chunks: Iterator[bytes], old: os.stat_result | None, mode: int | None = None
    ) -> AbstractContextManager[commit.Staged]:
        if old is None:
            wanted = permissions.for_new_file(mode, private=self.private)
        else:
            wanted = permissions.for_replacement(folder, name, old, mode, private=self.private)
        return commit.staged(folder, chunks, wanted, durable=self.durable)

    def _install(
        self,
        folder: Folder,
        key: str,
        name: str,
        new: commit.Staged,
        guard: Guard,
        errors: Translated,
        *,
        if_absent: bool,
    ) -> None:
        """Give a staged file its name. Its data may have arrived slowly, so the lock is taken only now."""
        with folder.locked(LOCK_SECONDS):
            for _ in range(TRIES):
                old = self._replaceable(folder, key, name, if_absent=if_absent)
                if Target(self, folder, key, old).replace(folder, new.name, guard, new.status.st_size, errors):
                    return
        raise keeps_changing(self, key)

    def _delete_folder(self, parent: Folder, key: str, name: str) -> None:
        try:
            commit.remove_folder(parent, name, durable=self.durable)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            with parent.enter(name) as folder:
                self._clear_hidden_files(folder, key)
            commit.remove_folder(parent, name, durable=self.durable)

    def _clear_hidden_files(self, folder: Folder, key: str) -> None:
        """Empty a folder that looks empty, of what interrupted writes left in it."""
        names = [entry.name for entry in folder.scan()]
        if not all(name.startswith(RESERVED) for name in names):
            raise self.not_empty(key)
        if not all(map(commit.is_temporary, names)):
            raise ConflictError(f"{self.show(key)} holds a hidden file of another program, so it cannot be deleted.")
        with contextlib.suppress(TimeoutError), folder.locked(0):
            if commit.remove_abandoned(folder, names):
                return
        raise ConflictError(f"A file is being written in {self.show(key)}. Try again in a minute.")


def _respells(folder: Folder, old: str, new: str) -> bool:
    """Whether a disk that is blind to case takes the two names for one entry."""
    return old.casefold() == new.casefold() and listed_name(folder, new) == old


def _log_stamp(status: os.stat_result) -> object:
    """A log only grows, so unlike other files it shows every change at once."""
    return status.st_ino, status.st_size, status.st_ctime_ns
