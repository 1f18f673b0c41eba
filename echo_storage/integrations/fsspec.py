"""Spaces as an fsspec file system, for pandas and whatever else takes one."""

import io
import posixpath
from datetime import datetime
from typing import Any

from echo_storage.errors import AccessDeniedError, ConflictError, InvalidPathError, needing
from echo_storage.integrations.fsspec_files import UpdatedFile, WrittenFile, os_errors
from echo_storage.integrations.fsspec_names import LocalFiles, NamesFirstFileSystem, plan_transfer
from echo_storage.spaces import FileInfo, SpaceRouter
from echo_storage.volume.real_names import fold_case

with needing("fsspec"):
    from fsspec.callbacks import DEFAULT_CALLBACK

__all__ = ["SpaceFileSystem"]

# By their sorted letters, since Python takes a mode's letters in any order.
_MODES = {"".join(sorted(mode)): mode for mode in ("rb", "wb", "xb", "ab", "r+b", "w+b", "x+b", "a+b")}


class SpaceFileSystem(NamesFirstFileSystem):
    """A router's files as an fsspec file system, in which confinement, quotas and history hold.

    It is also reached as `echo:///User/a.csv`, with `storage_options={"router": router}`. A file that is written
    appears when it is closed. A path is taken for a pattern only if nothing has that name. Errors are `OSError`s.

    Args:
        router: The spaces of one agent and user.
        **options: fsspec's own options.
    """

    protocol = "echo"
    root_marker = "/"
    cachable = False  # A cached one would be handed to the next user.

    def __init__(self, router: SpaceRouter, **options: Any) -> None:
        super().__init__(**options)
        self._files = router

    @os_errors()
    def info(self, path: str, **options: Any) -> dict[str, Any]:
        """Describe a file or folder.

        Args:
            path: Its exact name.
            **options: Ignored.

        Returns:
            Its `name`, `size`, `type` and `mtime`.

        Raises:
            FileNotFoundError: Nothing is there.
        """
        path = self._strip_protocol(path)
        return _describe(path, self._files.stat(path))

    @os_errors()
    def ls(self, path: str, detail: bool = True, **options: Any) -> list[Any]:
        """List a folder. A file is listed as itself.

        Args:
            path: The folder. `/` lists the spaces.
            detail: Whether to give each entry as `info` does, or only its path.
            **options: Ignored.

        Returns:
            The entries.

        Raises:
            FileNotFoundError: Nothing is there.
        """
        listed = self.info(path)
        if listed["type"] == "directory":
            folder = listed["name"]
            entries = [_describe(_inside(folder, entry.path), entry) for entry in self._files.ls(folder)]
        else:
            entries = [listed]
        return entries if detail else [entry["name"] for entry in entries]

    @os_errors()
    def modified(self, path: str) -> datetime:
        """Tell when a file was last changed.

        Args:
            path: The file.

        Returns:
            The time, in UTC.

        Raises:
            FileNotFoundError: Nothing is there.
        """
        return self._files.stat(self._strip_protocol(path)).modified

    def mkdir(self, path: str, create_parents: bool = True, **options: Any) -> None:
        """Make a folder.

        Args:
            path: The new folder.
            create_parents: Whether to make the folders above it too.
            **options: Ignored.

        Raises:
            FileExistsError: It exists already.
            FileNotFoundError: Its parent is missing, and `create_parents` is off.
            PermissionError: The space is read-only.
        """
        if not create_parents:
            self.info(self._parent(path))
        self.makedirs(path)

    @os_errors()
    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        """Make a folder, and those above it.

        Args:
            path: The new folder.
            exist_ok: Whether to accept a folder that exists already.

        Raises:
            FileExistsError: It exists already, and `exist_ok` is off.
            PermissionError: The space is read-only.
        """
        if not self.isdir(path):
            self._files.mkdir(self._strip_protocol(path))
        elif not exist_ok:
            raise ConflictError(f"{path} already exists.")

    @os_errors()
    def rm_file(self, path: str) -> None:
        """Delete one file, which goes to history, or one empty folder.

        Args:
            path: Its exact name.

        Raises:
            FileNotFoundError: Nothing is there.
            PermissionError: The space is read-only.
        """
        self._files.delete(self._strip_protocol(path))

    def rmdir(self, path: str) -> None:
        """Delete an empty folder.

        Args:
            path: The folder.

        Raises:
            NotADirectoryError: It is a file.
            OSError: It is missing or not empty, or the space is read-only.
        """
        if self.info(path)["type"] != "directory":
            raise NotADirectoryError(path)
        self.rm_file(path)

    @os_errors()
    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        """Delete files, which go to history.

        Args:
            path: A path, a pattern, or a list of them.
            recursive: Whether to delete what is in a folder too.
            maxdepth: How many levels to go down. By default, all.

        Raises:
            FileNotFoundError: Nothing matches.
            PermissionError: A path is a whole space, or the space is read-only.
        """
        for each in self.expand_path(path):
            if posixpath.dirname(self._files.resolve(each)) == "/":
                raise AccessDeniedError("A space cannot be removed. Name something in it.")
        super().rm(path, recursive, maxdepth)

    @os_errors()
    def cp_file(self, path1: str, path2: str, **options: Any) -> None:
        """Copy one file. For a folder, only make the target folder.

        Args:
            path1: The source's exact name.
            path2: The target. A file that is there goes to history.
            **options: Ignored.

        Raises:
            FileNotFoundError: The source is missing.
            OSError: The target's space is read-only or full.
        """
        source = self.info(path1)
        if source["type"] == "directory":
            self.makedirs(path2, exist_ok=True)
        else:
            self._files.copy(source["name"], self._strip_protocol(path2), overwrite=True)

    def copy(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        **options: Any,
    ) -> None:
        """Copy files within the spaces.

        Args:
            path1: The source: a path, a pattern, or a list of them.
            path2: The target, a folder to copy into, or a list with one target for each source.
            recursive: Whether to copy folders.
            maxdepth: How many levels to go down. By default, all.
            on_error: `"raise"` or `"ignore"`, for a source that is missing. By default, a recursive copy ignores it.
            **options: Ignored.

        Raises:
            FileNotFoundError: A source is missing.
            OSError: A target's space is read-only or full.
        """
        plan = plan_transfer(self, path1, self, path2, recursive, maxdepth)
        super().copy(plan.sources, plan.targets, recursive=recursive, maxdepth=maxdepth, on_error=on_error, **options)

    def get(
        self,
        rpath: Any,
        lpath: Any,
        recursive: bool = False,
        callback: Any = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        """Copy files from the spaces to the host's disk.

        Args:
            rpath: The source: a path, a pattern, or a list of them.
            lpath: The target on the host, a folder to copy into, or a list with one target for each source.
            recursive: Whether to copy folders.
            callback: An fsspec callback, which is told of the progress.
            maxdepth: How many levels to go down. By default, all.
            **options: Passed on to `get_file`.

        Raises:
            FileNotFoundError: A source is missing.
        """
        plan = plan_transfer(self, rpath, LocalFiles(), lpath, recursive, maxdepth)
        super().get(plan.sources, plan.targets, recursive=recursive, callback=callback, maxdepth=maxdepth, **options)

    def put(
        self,
        lpath: Any,
        rpath: Any,
        recursive: bool = False,
        callback: Any = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        """Copy files from the host's disk to the spaces.

        Args:
            lpath: The source on the host: a path, a pattern, or a list of them.
            rpath: The target, a folder to copy into, or a list with one target for each source.
            recursive: Whether to copy folders.
            callback: An fsspec callback, which is told of the progress.
            maxdepth: How many levels to go down. By default, all.
            **options: Passed on to `put_file`.

        Raises:
            FileNotFoundError: A source is missing.
            OSError: A target's space is read-only or full.
        """
        plan = plan_transfer(LocalFiles(), lpath, self, rpath, recursive, maxdepth)
        super().put(plan.sources, plan.targets, recursive=recursive, callback=callback, maxdepth=maxdepth, **options)

    @os_errors()
    def mv(self, path1: Any, path2: Any, recursive: bool = False, maxdepth: int | None = None, **options: Any) -> None:
        """Move files or folders. One that is moved onto itself stays as it is.

        Args:
            path1: The source: a path, a pattern, or a list of paths.
            path2: The target, a folder to move into, or a list with one target for each source.
            recursive: Must be set to move a folder.
            maxdepth: Must be left out to move a folder, which only moves whole.
            **options: Ignored.

        Raises:
            FileNotFoundError: A source is missing.
            OSError: The targets do not fit the sources, or a space is read-only or full.
        """
        # fsspec's own copies and then deletes, and so loses a file that is moved onto itself.
        sources = (
            self._strip_protocol(list(path1)) if isinstance(path1, list | tuple | set) else self.expand_path(path1)
        )
        if isinstance(path2, list):
            targets = self._strip_protocol(path2)
        elif str(path2).endswith("/") or self.isdir(path2) or sources != [self._strip_protocol(path1)]:
            targets = [_inside(self._strip_protocol(path2), source) for source in sources]
        else:
            targets = [self._strip_protocol(path2)]
        may_move_folders = recursive and not maxdepth
        if len(targets) != len(sources) or (not may_move_folders and any(map(self.isdir, sources))):
            raise InvalidPathError("Give one target for each source. A folder moves whole, and only with recursive.")
        for source, target in zip(sources, targets, strict=True):
            found = self._files.resolve(target)
            name, new_name = posixpath.basename(found), posixpath.basename(target)
            changes_case = name != new_name and fold_case(name) == fold_case(new_name)
            if changes_case or self._files.resolve(source) != found:
                self._files.move(source, target, overwrite=True)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        stripped = super()._strip_protocol(path)
        return stripped if isinstance(stripped, list) else "/" + stripped.lstrip("/")

    @os_errors()
    def _open(self, path: str, mode: str = "rb", autocommit: bool = True, **options: Any) -> Any:
        letters = "".join(sorted(mode))
        if letters not in _MODES:
            raise io.UnsupportedOperation(f"{mode!r} is not a mode that a file can be opened in.")
        mode = _MODES[letters]
        exists = self._files.exists(path)  # In any mode, this refuses a bad path before anything is written.
        if mode.startswith("x") and exists:
            raise ConflictError(f"{path} already exists.")
        if mode.startswith("r"):
            self.info(path)  # The router's `open` would take a file of almost this name.
        if mode == "rb":
            return self._open_to_read(path)
        if "+" not in mode:
            return WrittenFile(self, self._files, path, mode, autocommit)
        file = UpdatedFile(self._files, path, mode, autocommit)
        if mode == "r+b" and not autocommit:
            self.transaction.files.append(file)  # fsspec adds only files whose mode has no "r".
        return file

    def _open_to_read(self, path: str) -> Any:
        stream: Any = self._files.open(path)
        stream.size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        return stream


def _inside(folder: str, path: str) -> str:
    """What `path` would be called in `folder`."""
    return posixpath.join(folder, posixpath.basename(path))


def _describe(name: str, info: FileInfo) -> dict[str, Any]:
    kind = "directory" if info.is_dir else info.kind
    return {"name": name, "size": info.size, "type": kind, "mtime": info.modified.timestamp()}
