"""The syntax of virtual paths."""

import os
import unicodedata

from echo_storage.errors import InvalidPathError, IsAFolderError, quoted
from echo_storage.text.clipping import UNPRINTABLE, size_of
from echo_storage.text.file_names import MAX_NAME_BYTES
from echo_storage.volume.base import RESERVED

MAX_PATH_BYTES = 1024
MAX_DEPTH = 64

VirtualPath = str | os.PathLike[str]


def split_path(path: VirtualPath) -> list[str]:
    """The parts of a path as a model may type it."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str):
        raise InvalidPathError(f"A path must be text, not {quoted(text)}.")
    if len(text) > MAX_PATH_BYTES:
        raise _too_long(text)
    if UNPRINTABLE.search(text):
        raise InvalidPathError(f"The path {quoted(text)} holds a control character. Leave it out.")
    text = text.replace("\\", "/")
    if text.lstrip().startswith("/"):  # Elsewhere, a leading space is a part of a name.
        text = text.lstrip()
    parts = [part for part in text.split("/") if part not in ("", ".")]
    for part in parts:
        if part == "..":
            raise InvalidPathError("A path may not hold '..'. Give the full path, starting with its space.")
        if size_of(part) > MAX_NAME_BYTES:
            raise InvalidPathError(f"The name {quoted(part, 40)} is longer than {MAX_NAME_BYTES} bytes. Shorten it.")
        if part.lower().startswith(RESERVED):
            raise InvalidPathError(f"Names that start with {RESERVED} are reserved. Choose another.")
    return parts


def check_names_a_file(path: VirtualPath) -> None:
    if str(path).endswith(("/", "\\")):
        raise IsAFolderError(f"{quoted(str(path))} ends in a slash, so it names a folder. Add the file's name.")


def check_size(full_path: str) -> None:
    if size_of(full_path) > MAX_PATH_BYTES or full_path.count("/") - 1 > MAX_DEPTH:
        raise _too_long(full_path)


def fold(name: str) -> str:
    """The form in which the names of spaces are compared."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name)
    return name.strip().casefold()


def _too_long(path: str) -> InvalidPathError:
    return InvalidPathError(
        f"The path {quoted(path, 40)} is over {MAX_PATH_BYTES:,} bytes long or {MAX_DEPTH} folders deep. Shorten it."
    )
