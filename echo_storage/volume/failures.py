"""From the operating system's errors, which hold host paths, to typed ones, which do not."""

import errno
import os
from collections.abc import Iterator
from types import TracebackType
from typing import Self

from echo_storage.errors import (
    AccessDeniedError,
    BackendError,
    BusyError,
    InvalidPathError,
    NotAFolderError,
    StorageError,
)
from echo_storage.volume.base import RESERVED, Data, Volume


class HeldOpenError(PermissionError):
    """Another program has a file open, and so bars a change (EBUSY) or even a read (EACCES). Only on Windows."""


class ChangedMeanwhileError(HeldOpenError):
    """The program that had a file open has written to it, so the change that waited for it must look again."""


def is_held_open(error: StorageError) -> bool:
    """Whether a change failed for a file that another program has open, and not for a lock."""
    return isinstance(error, BusyError) and error.errno == errno.EBUSY


def is_shortage(error: BaseException) -> bool:
    """Whether descriptors or memory ran out. That says nothing about a file, so it is no reason to skip one."""
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def is_disk_full(error: BaseException) -> bool:
    """Whether a write failed for lack of room. Clean-up must then go on without it."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def typed(error: OSError, volume: Volume, key: str) -> StorageError:
    if isinstance(error, StorageError):
        return error
    parent, _, name = key.rpartition("/")
    if name.startswith(RESERVED):
        volume = volume.shown_as(f"a temporary file in {volume.show(parent)}")
    shown = volume.show(key)
    if isinstance(error, HeldOpenError):
        # A walk passes over what it may not read, and says so.
        kind = BusyError if error.errno == errno.EBUSY else AccessDeniedError
        in_use = kind(f"{shown} is in use by another program. Try again when that has closed it.")
        in_use.errno = error.errno
        return in_use
    match error.errno:
        case None if isinstance(error, TimeoutError):
            return BusyError(f"{shown} is locked by another writer. Try again.")
        case errno.ENOENT:
            return volume.missing(key)
        case errno.EEXIST:
            return volume.taken(key)
        case errno.ENOTEMPTY:
            return volume.not_empty(key)
        case errno.EISDIR:
            return volume.wrong_kind(key, "folder")
        case errno.ELOOP:
            return volume.wrong_kind(key, "link")
        case errno.ENOTDIR:
            return NotAFolderError(f"A part of {shown} is not a folder.")
        case errno.EACCES | errno.EPERM | errno.EROFS:
            return AccessDeniedError(f"The file system does not permit this on {shown}.")
        # Only a call that was given a name can have refused it.
        case errno.ENAMETOOLONG | errno.EINVAL | errno.EILSEQ if error.filename is not None:
            return InvalidPathError(f"The file system does not accept the name {shown}. Choose another.")
    reason = os.strerror(error.errno) if error.errno else type(error).__name__
    culprit = "The system ran short" if is_shortage(error) else "The disk failed"
    failure = BackendError(f"{culprit} on {shown}: {reason}. Try again once that is put right.")
    failure.errno = error.errno
    return failure


class Translated:
    """A block whose `OSError`s come out typed, except those that the caller's own code raises in it."""

    __slots__ = ("_key", "_volume", "callers_error")

    def __init__(self, volume: Volume, key: str) -> None:
        self._volume = volume
        self._key = key
        self.callers_error: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, OSError) and not isinstance(error, StorageError) and error is not self.callers_error:
            raise typed(error, self._volume, self._key) from None
        if isinstance(error, UnicodeEncodeError) and error is not self.callers_error:
            raise InvalidPathError(
                f"The name {self._volume.show(self._key)} cannot be written in {error.encoding}, this process's "
                "encoding for file names. Choose another, or start the host with PYTHONUTF8=1."
            ) from None

    def callback(self) -> "_Callback":
        """An inner block for the caller's code. Its failure, such as a broken upload, is not the disk's."""
        return _Callback(self)

    def chunks(self, data: Data) -> Iterator[bytes]:
        """Iterate over the caller's data."""
        if isinstance(data, bytes):
            yield data
            return
        with self.callback():
            yield from data


class _Callback:
    __slots__ = ("_outer",)

    def __init__(self, outer: Translated) -> None:
        self._outer = outer

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, OSError | UnicodeEncodeError):
            self._outer.callers_error = error
