"""The files that fsspec opens for writing. Nothing shows until one is closed, and then all of it does."""

import contextlib
import errno
import io
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from echo_storage.errors import ConflictError, LimitError, StorageError, needing
from echo_storage.spaces import SpaceRouter
from echo_storage.units import MB
from echo_storage.volume import blocks
from echo_storage.volume.streams import sha256_of

with needing("fsspec"):
    from fsspec.spec import AbstractBufferedFile

__all__: list[str] = []  # Nothing here is public.

_APPEND_TRIES = 100
_MAX_BYTES_IN_MEMORY = 8 * MB


@contextlib.contextmanager
def os_errors() -> Iterator[None]:
    """Callers of a file system catch `OSError`, which most of ours are already."""
    try:
        yield
    except StorageError as error:
        if isinstance(error, OSError):
            raise
        number = errno.EFBIG if isinstance(error, LimitError) else errno.EINVAL
        raise OSError(number, str(error)) from error


class WrittenFile(AbstractBufferedFile):  # type: ignore[misc]
    """A file in mode `wb`, `xb` or `ab`."""

    autocommit: bool
    _draft: IO[bytes]

    def __init__(self, system: Any, router: SpaceRouter, path: str, mode: str, autocommit: bool) -> None:
        super().__init__(system, path, mode, autocommit=autocommit)
        self._files = router

    def __exit__(self, error_type: object, *details: object) -> None:
        if error_type is not None:
            self.autocommit = False
        self.close()

    @os_errors()
    def commit(self) -> None:
        with self._draft:
            if self.mode == "ab":
                self._append()
            else:
                self._draft.seek(0)
                self._files.write(self.path, self._draft, overwrite=self.mode == "wb")

    def discard(self) -> None:
        self._draft.close()

    def _initiate_upload(self) -> None:
        self._draft = _new_draft()

    def _upload_chunk(self, final: bool = False) -> None:
        self._draft.write(self.buffer.getbuffer())
        if final and self.autocommit:
            self.commit()

    def _append(self) -> None:
        for _ in range(_APPEND_TRIES - 1):
            with contextlib.suppress(ConflictError):  # Another writer came first.
                self._append_once()
                return
        self._append_once()

    def _append_once(self) -> None:
        self._draft.seek(0)
        if not self._files.exists(self.path):
            self._files.write(self.path, self._draft, overwrite=False)
            return
        with self._files.open(self.path) as old:
            sha256 = sha256_of(old)
            old.seek(0)
            self._files.write(self.path, itertools.chain(blocks(old), blocks(self._draft)), if_sha256=sha256)


class UpdatedFile(io.BufferedIOBase):
    """A file in mode `r+b`, `w+b`, `x+b` or `a+b`: a private copy that can be read, written and sought in."""

    def __init__(self, router: SpaceRouter, path: str, mode: str, autocommit: bool) -> None:
        self.path = path
        self.mode = mode
        self._files = router
        self._autocommit = autocommit
        self._draft = _new_draft()
        self._original_sha256: str | None = None
        self._changed = False  # So that a failure to copy the original stores nothing.
        if mode == "r+b" or (mode == "a+b" and router.exists(path)):
            self._copy_original()
        else:
            self._changed = True

    def __exit__(self, error_type: object, *details: object) -> None:
        if error_type is not None:
            self._changed = False
        self.close()

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        return self._open_draft().read(-1 if size is None else size)

    def read1(self, size: int = -1) -> bytes:
        return self.read(size)

    def readline(self, size: int | None = -1) -> bytes:
        return self._open_draft().readline(-1 if size is None else size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._open_draft().seek(offset, whence)

    def write(self, data: Any) -> int:
        draft = self._open_draft()
        if self.mode == "a+b":
            draft.seek(0, io.SEEK_END)
        self._changed = True
        return draft.write(data)

    def truncate(self, size: int | None = None) -> int:
        draft = self._open_draft()
        if size is None:
            size = draft.tell()
        draft.fileno()  # Moves the draft to disk: in memory, truncating could not make it longer.
        draft.truncate(size)
        self._changed = True
        return size

    def close(self) -> None:
        if self.closed:
            return
        super().close()
        if self._autocommit:
            self.commit()

    @os_errors()
    def commit(self) -> None:
        with self._draft:
            if not self._changed:
                return
            self._draft.seek(0)
            if self._original_sha256 is None:
                self._files.write(self.path, self._draft, overwrite=self.mode == "w+b")
            else:
                self._files.write(self.path, self._draft, if_sha256=self._original_sha256)

    def discard(self) -> None:
        self._changed = False
        self._draft.close()

    def _copy_original(self) -> None:
        with self._files.open(self.path) as original:
            shutil.copyfileobj(original, self._draft)
        self._draft.seek(0)
        self._original_sha256 = sha256_of(self._draft)
        self._draft.seek(0, io.SEEK_END if self.mode == "a+b" else io.SEEK_SET)

    def _open_draft(self) -> IO[bytes]:
        if self.closed:
            raise ValueError("I/O operation on closed file.")
        return self._draft


def _new_draft() -> IO[bytes]:
    """Closed by `commit` or `discard`."""
    return tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)
