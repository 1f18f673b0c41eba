"""Spaces as an fsspec file system, for pandas and whatever else takes one."""

import contextlib
import errno
import itertools
import tempfile
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Any

from echo_storage.errors import AccessDeniedError, ConflictError, InvalidPathError, LimitError, StorageError, needing
from echo_storage.spaces import FileInfo, SpaceRouter
from echo_storage.units import MB
from echo_storage.volume import blocks
from echo_storage.volume.streams import sha256_of

with needing("fsspec"):
    from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

__all__ = ["SpaceFileSystem"]

_APPEND_TRIES = 100


@contextlib.contextmanager
def _os_errors() -> Iterator[None]:
    """Callers of a file system catch `OSError`, which most of ours are already."""
    try:
        yield
    except StorageError as error:
        if isinstance(error, OSError):
            raise
        raise OSError(errno.EFBIG if isinstance(error, LimitError) else errno.EINVAL, str(error)) from error


class SpaceFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Also reached as `echo:///User/a.csv`, with `storage_options={"router": router}`."""

    protocol, root_marker = "echo", "/"
    cachable = False  # A cached one would be handed to the next user.

    def __init__(self, router: SpaceRouter, **options: Any) -> None:
        super().__init__(**options)
        self._files = router

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        found = super()._strip_protocol(path)
        return found if isinstance(found, list) else "/" + found.lstrip("/")

    @_os_errors()
    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return _described(path := self._strip_protocol(path), self._files.stat(path))

    @_os_errors()
    def ls(self, path: str, detail: bool = True, **options: Any) -> list[Any]:
        found = [own := self.info(path)]
        if own["type"] == "directory":
            folder = own["name"].rstrip("/")
            found = [_described(f"{folder}/{e.path.rpartition('/')[2]}", e) for e in self._files.ls(own["name"])]
        return found if detail else [each["name"] for each in found]

    def modified(self, path: str) -> datetime:
        return self._files.stat(self.info(path)["name"]).modified

    def mkdir(self, path: str, create_parents: bool = True, **options: Any) -> None:
        if not create_parents:
            self.info(self._parent(path))
        self.makedirs(path)

    @_os_errors()
    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        if not self.isdir(path):
            self._files.mkdir(self._strip_protocol(path))
        elif not exist_ok:
            raise ConflictError(f"{path} already exists.")

    @_os_errors()
    def rm_file(self, path: str) -> None:
        self._files.delete(self._strip_protocol(path))

    def rmdir(self, path: str) -> None:
        if self.info(path)["type"] != "directory":
            raise NotADirectoryError(path)
        self.rm_file(path)

    @_os_errors()
    def cp_file(self, path1: str, path2: str, **options: Any) -> None:
        if (source := self.info(path1))["type"] == "directory":
            self.makedirs(path2, exist_ok=True)
        else:
            self._files.copy(source["name"], self._strip_protocol(path2), overwrite=True)

    @_os_errors()
    def mv(self, path1: Any, path2: Any, recursive: bool = False, maxdepth: int | None = None, **options: Any) -> None:
        """fsspec's own copies and then deletes, and so loses a file that is moved onto itself."""
        sources = self.expand_path(path1) if isinstance(path1, str) else self._strip_protocol(list(path1))
        if isinstance(path2, list):
            targets = self._strip_protocol(path2)
        elif str(path2).endswith("/") or self.isdir(path2) or sources != [self._strip_protocol(path1)]:
            targets = [f"{self._strip_protocol(path2)}/{each.rpartition('/')[2]}" for each in sources]
        else:
            targets = [self._strip_protocol(path2)]
        if len(targets) != len(sources) or (any(map(self.isdir, sources)) and (maxdepth or not recursive)):
            raise InvalidPathError("Give one target for each source. A folder moves whole, and only with recursive.")
        for source, target in zip(sources, targets, strict=True):
            if self._files.resolve(source) != self._files.resolve(target):
                self._files.move(source, target, overwrite=True)

    @_os_errors()
    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        if any(self._files.resolve(each).count("/") < 2 for each in self.expand_path(path)):
            raise AccessDeniedError("A space cannot be removed. Name something in it.")
        super().rm(path, recursive, maxdepth)

    @_os_errors()
    def _open(self, path: str, mode: str = "rb", autocommit: bool = True, **options: Any) -> Any:
        exists = self._files.exists(path)
        if mode == "rb":
            stream: Any = self._files.open(self.info(path)["name"])  # Through `info`, which takes no near match.
            stream.size = stream.seek(0, 2)
            stream.seek(0)
            return stream
        if mode == "xb" and exists:
            raise ConflictError(f"{path} already exists.")
        return _Writer(self, path, mode, autocommit=autocommit)


class _Writer(AbstractBufferedFile):  # type: ignore[misc]
    """Nothing shows until it is closed, and then all of it does."""

    autocommit: bool
    _held: IO[bytes]

    def __exit__(self, kind: object, *exc: object) -> None:
        self.autocommit = self.autocommit and kind is None
        self.close()

    def _initiate_upload(self) -> None:
        self._held = tempfile.SpooledTemporaryFile(8 * MB)  # noqa: SIM115 - closed by `commit` or `discard`.

    def _upload_chunk(self, final: bool = False) -> None:
        self._held.write(self.buffer.getbuffer())
        if final and self.autocommit:
            self.commit()

    @_os_errors()
    def commit(self) -> None:
        files: SpaceRouter = self.fs._files
        with self._held:
            for tries_left in reversed(range(_APPEND_TRIES if self.mode == "ab" else 1)):
                self._held.seek(0)
                try:
                    if self.mode != "ab" or not files.exists(self.path):
                        files.write(self.path, self._held, overwrite=self.mode == "wb")
                        return
                    with files.open(self.path) as old:
                        sha256 = sha256_of(old)
                        old.seek(0)
                        files.write(self.path, itertools.chain(blocks(old), blocks(self._held)), if_sha256=sha256)
                        return
                except ConflictError:
                    if not tries_left:
                        raise

    def discard(self) -> None:
        self._held.close()


def _described(name: str, info: FileInfo) -> dict[str, Any]:
    kind = "directory" if info.is_dir else info.kind
    return {"name": name, "size": info.size, "type": kind, "mtime": info.modified.timestamp()}
