"""How the keys of one space relate to each other."""

import unicodedata
from collections.abc import Iterator


def parent_of(key: str) -> str:
    folder, _, _ = key.rpartition("/")
    return folder


def name_of(key: str) -> str:
    _, _, name = key.rpartition("/")
    return name


def folders_above(key: str) -> Iterator[str]:
    """The nearest first, without the root."""
    while key := parent_of(key):
        yield key


def is_within(key: str, folder: str) -> bool:
    """Whether `key` is `folder` or lies below it."""
    return not folder or key == folder or key.startswith(folder + "/")


def is_within_in_any_form(key: str, folder: str) -> bool:
    """The same, for keys that may no longer exist, so that the disk cannot say how their accents are composed."""
    return is_within(unicodedata.normalize("NFC", key), unicodedata.normalize("NFC", folder))
