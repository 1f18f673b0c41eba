"""File names that come from people and models."""

import posixpath

from echo_storage.errors import InvalidPathError, quoted
from echo_storage.text.clipping import UNPRINTABLE, first_bytes, size_of
from echo_storage.volume.base import RESERVED

MAX_NAME_BYTES = 255
_MAX_EXTENSION_BYTES = 32


def safe_name(file_name: str, number: int = 1) -> str:
    """A file name as a safe one, as close to it as can be. From 2 on, `number` makes it differ."""
    if not isinstance(file_name, str):
        raise InvalidPathError(f"A file name must be text, not {quoted(file_name)}.")
    name = UNPRINTABLE.sub("_", file_name.replace("\\", "/").rpartition("/")[2]).strip()
    if not name.strip("."):
        name = "upload"
    stem, extension = posixpath.splitext("_" + name if name.lower().startswith(RESERVED) else name)
    if stem.lower().endswith(".tar"):
        stem, extension = stem[:-4], stem[-4:] + extension
    if size_of(extension) > _MAX_EXTENSION_BYTES:
        stem, extension = stem + extension, ""
    ending = (f" ({number})" if number > 1 else "") + extension
    return first_bytes(stem, MAX_NAME_BYTES - size_of(ending)) + ending
