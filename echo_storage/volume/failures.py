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
from echo_storage.volume.base import Data, Volume


def typed(error: OSError, volume: Volume, key: str) -> StorageError:
    if isinstance(error, StorageError):
        return error
    shown = volume.show(key)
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
        case errno.ENAMETOOLONG | errno.EINVAL | errno.EILSEQ:
            return InvalidPathError(f"The file system does not accept the name {shown}. Choose another.")
    reason = os.strerror(error.errno) if error.errno else type(error).__name__
    failure = BackendError(f"The disk failed on {shown}: {reason}. Try again once that is put right.")
    failure.errno = error.errno
    return failure


class Translated:
    """A block whose `OSError`s come out typed."""

    __slots__ = ("_callers", "_key", "_volume", "consumed")

    def __init__(self, volume: Volume, key: str) -> None:
        self._volume, self._key = volume, key
        self._callers: OSError | None = None
        self.consumed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, OSError) and not isinstance(error, StorageError) and error is not self._callers:
            raise typed(error, self._volume, self._key) from None

    def chunks(self, data: Data) -> Iterator[bytes]:
        """Iterate over the caller's data. Its own failure, such as a broken upload, is not the disk's."""
        self.consumed = True
        try:
            yield from (data,) if isinstance(data, bytes) else data
        except OSError as error:
            self._callers = error
            raise
