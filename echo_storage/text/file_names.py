"""File names that come from people and models."""

import posixpath

from echo_storage.errors import InvalidPathError, quoted
from echo_storage.text.clipping import UNPRINTABLE, first_bytes, size_of
from echo_storage.volume.base import RESERVED
from echo_storage.volume.system import allowed_name

MAX_NAME_BYTES = 255
_MAX_EXTENSION_BYTES = 32


def safe_name(file_name: str, number: int = 1) -> str:
    """A file name as a safe one, as close to it as can be. From 2 on, `number` makes it differ."""
    if not isinstance(file_name, str):
        raise InvalidPathError(f"A file name must be text, not {quoted(file_name)}.")
    last_part = file_name.replace("\\", "/").rpartition("/")[2]
    name = UNPRINTABLE.sub("_", last_part).strip()
    if not name.strip("."):
        name = "upload"
    name = allowed_name(name)
    if name.lower().startswith(RESERVED):
        name = "_" + name
    stem, extension = _split_extension(name)
    ending = f" ({number}){extension}" if number > 1 else extension
    return allowed_name(first_bytes(stem, MAX_NAME_BYTES - size_of(ending)) + ending)  # A cut may end in a dot.


def _split_extension(name: str) -> tuple[str, str]:
    """The stem and the extension. `.tar.gz` is one extension, and a very long one is none."""
    stem, extension = posixpath.splitext(name)
    if stem.lower().endswith(".tar"):
        stem = stem[: -len(".tar")]
        extension = name.removeprefix(stem)
    if size_of(extension) > _MAX_EXTENSION_BYTES:
        return name, ""
    return stem, extension
