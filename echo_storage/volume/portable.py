"""A folder that is reached by its path. Windows, which has no `dir_fd`, builds on it."""

import errno
import os
import stat

from echo_storage.names import digest
from echo_storage.volume.folder import Folder, kind_of


class PortableFolder(Folder):
    """A folder held by its path. A link that is swapped in after the check is followed."""

    __slots__ = ("_locks", "_path")

    def __init__(self, path: str, locks: str) -> None:
        super().__init__(None)
        self._path = path
        self._locks = locks

    @classmethod
    def top(cls, path: str, locks: str) -> Folder:
        """Open a path that the host chose, and that may therefore pass through links."""
        if not stat.S_ISDIR(os.stat(path).st_mode):
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory")
        return cls(path, locks)

    def path(self, name: str) -> str:
        return os.path.join(self._path, name)

    def identity(self) -> tuple[int, int]:
        device, inode = super().identity()
        return device, inode or int(digest(self._path), 16)  # Some network drives give every folder 0.

    def enter(self, name: str) -> Folder:
        if self._kind(name) != "folder":
            raise NotADirectoryError(errno.ENOTDIR, "Not a directory")
        return PortableFolder(self.path(name), self._locks)

    def open_file(self, name: str) -> int:
        if self._kind(name) not in ("file", "folder"):
            raise OSError(errno.ELOOP, "Not a regular file")
        return super().open_file(name)

    def chmod(self, name: str, mode: int, *, durable: bool = False) -> None:
        if self._kind(name) != "link":
            os.chmod(self.path(name), mode)

    def link(self, name: str, folder: Folder, target: str) -> None:
        os.link(self.path(name), folder.path(target))

    def sync(self) -> None:
        with Folder.at(self._path) as opened:
            opened.sync()

    def _kind(self, name: str) -> str:
        return kind_of(os.lstat(self.path(name)))
