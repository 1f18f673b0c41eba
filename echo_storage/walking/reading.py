"""Reading the files that hold rules. One that cannot be read costs only its rules."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from echo_storage.errors import StorageError
from echo_storage.text.ignore import MAX_IGNORE_BYTES
from echo_storage.volume import LocalVolume
from echo_storage.volume.failures import is_shortage


def raise_if_shortage(error: BaseException) -> None:
    """A lack of descriptors or memory says nothing about a file, so it must not pass for an unreadable one."""
    if is_shortage(error):
        raise error


def read_or_empty(read: Callable[[], bytes]) -> bytes:
    try:
        return read()
    except StorageError as error:
        raise_if_shortage(error)
        return b""


def read_host_file(path: str, max_bytes: int = MAX_IGNORE_BYTES, *, follow_link: bool = True) -> bytes:
    """The start of one of git's own files, which may lie outside the folder that is walked."""
    if not os.path.isfile(path):
        return b""
    if follow_link and os.path.islink(path):
        path = os.path.realpath(path)
    folder, name = os.path.split(path)
    return read_or_empty(lambda: host_folder(folder).read(name, size=max_bytes))


def decoded(data: bytes) -> str:
    """As `os.fsdecode`, which on Windows fails on what is not UTF-8, such as a user's name in GBK."""
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")


def host_folder(path: str) -> LocalVolume:
    """A folder that is only read, and so needs no locks. Through a volume, no pipe or device is ever opened."""
    return LocalVolume(Path(path), locks=Path(os.devnull), label="<git>")
