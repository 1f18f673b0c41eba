"""The order of system calls that makes a change in a folder whole, durable and undone on failure."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator

from echo_storage.volume.base import RESERVED
from echo_storage.volume.folder import Folder, flush, write_all

_TEMPORARY = re.compile(re.escape(RESERVED) + "[0-9a-f]{16}")


def temporary_name() -> str:
    return RESERVED + os.urandom(8).hex()


def is_temporary(name: str) -> bool:
    return _TEMPORARY.fullmatch(name) is not None


@contextlib.contextmanager
def staged(
    folder: Folder, chunks: Iterable[bytes], *, mode: int | None, like: os.stat_result | None, durable: bool
) -> Iterator[tuple[str, os.stat_result]]:
    """Write a temporary file for the caller to rename, owned like `like`. Without a `mode`, the umask decides."""
    name = temporary_name()
    fd = folder.create_file(name, 0o666 if mode is None else 0o600)
    try:
        try:
            for chunk in chunks:
                write_all(fd, chunk)
            status = os.fstat(fd)
            if like and (like.st_uid, like.st_gid) != (status.st_uid, status.st_gid):
                with contextlib.suppress(PermissionError):  # Only root may give a file away.
                    os.fchown(fd, like.st_uid, like.st_gid)
            if mode is not None and mode != stat.S_IMODE(status.st_mode) and hasattr(os, "fchmod"):
                os.fchmod(fd, mode)
            if durable:
                flush(fd)
        finally:
            os.close(fd)
        yield name, status
    except BaseException:
        with contextlib.suppress(OSError):
            folder.unlink(name)
        raise


def rename(source: Folder, name: str, folder: Folder, target: str, *, replaces: bool, durable: bool) -> None:
    """Rename and sync. If the sync fails, put both names back, so that a failed call changed nothing."""
    if not durable:
        return source.rename(name, folder, target)
    spare = _second_name(folder, target) if replaces else None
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
    """Remove a name in a way that can be undone if the sync fails."""
    if not durable:
        return folder.unlink(name)
    spare = temporary_name()
    rename(folder, name, folder, spare, replaces=False, durable=True)
    with contextlib.suppress(OSError):
        folder.unlink(spare)
    return None


def append_line(folder: Folder, name: str, line: bytes, *, durable: bool) -> None:
    """Under the folder's lock. Half a line that a crash left is ended first, so that it spoils no other."""
    fd = folder.open_log(name)
    try:
        if size := os.lseek(fd, 0, os.SEEK_END):
            os.lseek(fd, -1, os.SEEK_END)
        elif hasattr(os, "fchmod") and os.fstat(fd).st_mode & 0o600 != 0o600:
            os.fchmod(fd, 0o600)
        try:
            write_all(fd, b"\n" * (os.read(fd, 1) not in (b"", b"\n")) + line + b"\n")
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


def make_folder(parent: Folder, name: str, *, mode: int | None, durable: bool) -> bool:
    """Make a folder, and say whether this call was the one that made it."""
    try:
        parent.mkdir(name, 0o777 if mode is None else mode)
    except FileExistsError:
        return False
    try:
        made = None if mode is None else parent.status(name)
        if made and mode is not None and made.st_mode & 0o777 != mode:  # The umask took bits away.
            parent.chmod(name, mode | made.st_mode & stat.S_ISGID)
        if durable:
            parent.sync()
    except OSError:
        # Left in place, the next call would take it for durable.
        with contextlib.suppress(OSError):
            parent.rmdir(name)
        raise
    return True


def _second_name(folder: Folder, name: str) -> str | None:
    spare = temporary_name()
    try:
        folder.link(name, folder, spare)
    except OSError:  # Not every file system has hard links.
        return None
    return spare
