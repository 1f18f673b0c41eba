"""The calls that differ by system, under one name for all.

`native` is `os`. On Windows it is `windows`, whose calls of the same names do there what these do elsewhere.
"""

import os
import sys
from typing import IO

if sys.platform == "win32":
    from echo_storage.volume import windows as native
    from echo_storage.volume.windows import WindowsFolder as PathFolder
    from echo_storage.volume.windows import allowed_name, check_name, long_path, status_of, unobtrusive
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


__all__ = ["PathFolder", "allowed_name", "check_name", "long_path", "native", "status_of", "unobtrusive"]
