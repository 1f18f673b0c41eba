"""The order of system calls that makes a change in a folder whole, durable and undone on failure."""

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from echo_storage.volume.base import BLOCK, RESERVED, ends_with_line
from echo_storage.volume.failures import is_disk_full
from echo_storage.volume.folder import Folder, flush, temporary_name, write_all
from echo_storage.volume.permissions import Permissions
from echo_storage.volume.system import native

_TEMPORARY = re.compile(re.escape(RESERVED) + "[0-9a-f]{16}")
_ABANDONED_SECONDS = 60  # Where there are no claims, this long a silence tells that a writer is gone.


class Staged(NamedTuple):
    """A temporary file that is complete, and waits to be renamed."""

    name: str
    status: os.stat_result


class FolderRemovedError(FileNotFoundError):
    """The folder was swept away after it was opened. No data has been consumed, so the write can start again."""


def is_temporary(name: str) -> bool:
    return _TEMPORARY.fullmatch(name) is not None


def last_touched(status: os.stat_result) -> float:
    """When a temporary file was last in use. A second name for an old file has an old mtime, but a fresh ctime."""
    return max(status.st_mtime, status.st_ctime)


@contextlib.contextmanager
def staged(folder: Folder, chunks: Iterable[bytes], permissions: Permissions, *, durable: bool) -> Iterator[Staged]:
    """Write a temporary file for the block to rename. If anything fails, it is removed.

    The caller holds the folder's lock, or has called `announce_writer`.
    """
    name = temporary_name()
    try:
        fd = folder.create_file(name, 0o666 if permissions.mode is None else 0o600)
    except FileNotFoundError as error:
        if folder.is_removed():
            raise FolderRemovedError(*error.args) from None
        raise
    try:
        try:
            for chunk in chunks:
                write_all(fd, chunk)
            status = os.fstat(fd)
            permissions.apply(fd, status)
            if durable:
                flush(fd)
        finally:
            os.close(fd)
        yield Staged(name, status)
    except BaseException:
        with contextlib.suppress(OSError):
            folder.unlink(name)
        raise


def announce_writer(folder: Folder) -> None:
    """Tell `remove_abandoned` of a write that does not hold the folder's lock. It lasts until `folder` is closed."""
    folder.claim_for_writing()


def remove_abandoned(folder: Folder, names: list[str]) -> bool:
    """Remove these temporary files, unless they may be in use. Says whether it did. Under the folder's lock."""
    in_use = folder.is_claimed_for_writing()
    if in_use is None:
        statuses = filter(None, map(folder.status, names))
        in_use = any(last_touched(status) > time.time() - _ABANDONED_SECONDS for status in statuses)
    if in_use:
        return False
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            folder.unlink(name)
    return True


def rename(source: Folder, name: str, folder: Folder, target: str, *, replaces: bool, durable: bool) -> None:
    """Rename and sync. If the sync fails, put both names back, so that a failed call changed nothing."""
    if not durable:
        source.rename(name, folder, target)
        return
    spare = _second_name(folder, target) if replaces and folder.undoes_unsynced else None
    try:
        source.rename(name, folder, target)
        try:
            folder.sync()
            if source is not folder:
                source.sync()
        except OSError:
            with contextlib.suppress(OSError):
                if spare:
                    folder.link(target, source, name)
                    folder.rename(spare, folder, target)
                elif not replaces:
                    folder.rename(target, source, name)
            raise
    finally:
        if spare:
            with contextlib.suppress(OSError):
                folder.unlink(spare)


def unlink(folder: Folder, name: str, *, durable: bool) -> None:
    """Remove a name. It is first moved aside, so that it can be put back if the sync fails."""
    if not durable:
        folder.unlink(name)
        return
    spare = _move_aside(folder, name)
    try:
        folder.sync()
    except OSError:
        if spare:
            with contextlib.suppress(OSError):
                folder.rename(spare, folder, name)
        raise
    if spare:
        with contextlib.suppress(OSError):
            folder.unlink(spare)


def remove_folder(parent: Folder, name: str, *, durable: bool) -> None:
    parent.rmdir(name)
    if durable:
        parent.sync()


def append_line(folder: Folder, name: str, line: bytes, *, durable: bool) -> None:
    """Under the folder's lock. Half a line that a crash left is ended first, so that it spoils no other."""
    fd = folder.open_log(name)
    try:
        size = os.lseek(fd, 0, os.SEEK_END)
        if size:
            os.lseek(fd, -1, os.SEEK_END)
            if os.read(fd, 1) != b"\n":
                line = b"\n" + line
        elif os.fstat(fd).st_mode & 0o600 != 0o600:  # The umask took bits away.
            native.fchmod(fd, 0o600)
        try:
            write_all(fd, line + b"\n")
            if durable:
                flush(fd)
                if not size:
                    folder.sync()
        except OSError:
            with contextlib.suppress(OSError):
                os.ftruncate(fd, size)
            raise
    finally:
        os.close(fd)


def extend_log(
    folder: Folder, name: str, line: bytes, *, after: bytes, size: int, durable: bool
) -> os.stat_result | None:
    """Under the folder's lock. None if the log does not end as the caller knew it."""
    fd = folder.open_existing_log(name)
    try:
        os.lseek(fd, size - len(after), os.SEEK_SET)
        tail = os.read(fd, len(after) + 1)
        while tail != after and ends_with_line(tail, after) and (more := os.read(fd, BLOCK)):
            tail += more
        if not ends_with_line(tail, after):
            return None
        try:
            if tail != after:
                os.ftruncate(fd, size)
            write_all(fd, line)
            if durable:
                flush(fd)
        except OSError:
            with contextlib.suppress(OSError):
                os.ftruncate(fd, size)
            raise
        return native.fstat(fd)
    finally:
        os.close(fd)


def make_folder(parent: Folder, name: str, *, mode: int | None, durable: bool) -> bool:
    """Make a folder, and say whether this call was the one that made it."""
    try:
        parent.mkdir(name, 0o777 if mode is None else mode)
    except FileExistsError:
        return False
    try:
        if mode is not None:
            _undo_umask(parent, name, mode)
        if durable:
            parent.sync()
    except OSError:
        # Left in place, the next call would take it for durable.
        with contextlib.suppress(OSError):
            parent.rmdir(name)
        raise
    return True


def _undo_umask(parent: Folder, name: str, mode: int) -> None:
    status = parent.status(name)
    if status and status.st_mode & 0o777 != mode:
        inherited = status.st_mode & stat.S_ISGID
        parent.chmod(name, mode | inherited)


def _move_aside(folder: Folder, name: str) -> str | None:
    """Give a file a temporary name instead of its own. A full disk has no room for one, so there it just goes."""
    if not folder.undoes_unsynced:
        folder.unlink(name)
        return None
    spare = temporary_name()
    try:
        folder.rename(name, folder, spare)
    except OSError as error:
        if not is_disk_full(error):
            raise
        folder.unlink(name)
        return None
    return spare


def _second_name(folder: Folder, name: str) -> str | None:
    spare = temporary_name()
    try:
        folder.link(name, folder, spare)
    except OSError:  # Not every file system has hard links.
        return None
    return spare
