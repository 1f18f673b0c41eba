"""The calls that differ by system, under one name for all.

`native` is `os`. On Windows it is `windows`, whose calls of the same names do there what these do elsewhere.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

# SQLite opens its files on Windows so that they cannot be deleted until the connection is closed.
DELETES_OPEN_DATABASES = sys.platform != "win32"

if sys.platform == "win32":
    from echo_storage.volume import windows as native
    from echo_storage.volume.windows import WindowsFolder as PathFolder
    from echo_storage.volume.windows import (
        allowed_name,
        cap_memory,
        check_name,
        database_gate,
        database_uri,
        long_path,
        open_passed,
        pass_files,
        path_of,
        status_of,
        temporary_path,
        unobtrusive,
    )
else:
    import os as native

    from echo_storage.volume.portable import PortableFolder as PathFolder

    def allowed_name(name: str) -> str:
        """The nearest name that this system takes for that of a plain file."""
        return name

    def check_name(name: str) -> None:
        """Raise `OSError` for a name that this system would take for something else, such as a device."""

    def long_path(path: str | os.PathLike[str]) -> str:
        """The spelling of a path that works at any length."""
        return os.fspath(path)

    def unobtrusive(stream: IO[bytes]) -> IO[bytes]:
        """The same bytes, from a stream that keeps no one from changing the file."""
        return stream

    def status_of(stream: IO[bytes]) -> os.stat_result:
        """The status of the file that a stream reads."""
        return os.fstat(stream.fileno())

    def database_uri(path: Path) -> str:
        """SQLite's URI for a file, without options."""
        return path.as_uri()

    @contextlib.contextmanager
    def database_gate(name: str, locks: Path, timeout: float, *, to_delete: bool) -> Iterator[None]:
        """Held while a database is open, and to delete it. Where those exclude each other, the delete gets its turn."""
        yield

    def path_of(stream: IO[bytes]) -> str:
        """A path by which a library in this process can open a temporary file."""
        return f"/dev/fd/{stream.fileno()}"

    @contextlib.contextmanager
    def temporary_path() -> Iterator[str]:
        """An empty file for a library in this process to write. It goes with the block, or with the process."""
        with tempfile.TemporaryFile() as file:
            yield path_of(file)

    def pass_files(files: Sequence[IO[bytes]]) -> tuple[Sequence[int | str], dict[str, Any]]:
        """What to tell a child process of these temporary files, and the options to start it with."""
        descriptors = [file.fileno() for file in files]
        return descriptors, {"pass_fds": descriptors}

    def open_passed(file: int | str) -> IO[bytes]:
        """Open what `pass_files` has told of, or a `temporary_path`."""
        return open(file, "rb")

    def cap_memory(size: int) -> None:
        """Let this process use no more than `size` bytes, and leave no dump of them if it crashes."""
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))


__all__ = [
    "DELETES_OPEN_DATABASES",
    "PathFolder",
    "allowed_name",
    "cap_memory",
    "check_name",
    "database_gate",
    "database_uri",
    "long_path",
    "native",
    "open_passed",
    "pass_files",
    "path_of",
    "status_of",
    "temporary_path",
    "unobtrusive",
]
