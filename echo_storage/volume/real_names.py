"""What the system says a name really is. Whether two names are one file, or one lies in another, is decided here.

A disk may be blind to case, Windows adds short names such as `ECHO-A~1`, and a folder may be reached through a link
or be mounted twice. So a name that exists is first turned into the one that its folder lists, and only then compared.
Inode numbers alone would not do: some disks give each spelling its own. Nobody can be asked about a name that does
not exist, so that is compared by `fold_case`, and only where its folder has shown that it ignores case.
"""

import contextlib
import errno
import functools
import os
import re
import sys
import time
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from echo_storage.names import disk_name
from echo_storage.volume.base import RESERVED
from echo_storage.volume.failures import is_shortage
from echo_storage.volume.folder import Folder, Row, is_settled, row_of, temporary_name
from echo_storage.volume.system import PathFolder, native

HostPath = str | os.PathLike[str]

HAS_SHORT_NAMES = sys.platform == "win32"  # There, even a folder that tells case apart may have them.

_LAST_LETTER = re.compile("[A-Za-z](?=[^A-Za-z]*$)")
_FAT_TICK_NS = 10**7
_KEPT_FOLDERS = 10_000
_KEPT_LISTINGS = 64
_telling_case_apart: set[str] = set()
_listings: dict[tuple[int, Row], dict[str, list[str]]] = {}  # By a folder's device and row.


# Paths of the host


def real_path(path: HostPath) -> Path:
    """An absolute path with its links followed, and each name that exists as its folder lists it."""
    return Path(as_listed(os.path.realpath(path)))


def as_listed(path: str) -> str:
    """An absolute path with each name as its folder lists it, and its links left in place.

    On Windows it stays as it is, since `os.path.realpath` has always done this there.
    """
    if sys.platform == "win32" or not path.startswith("/"):
        return path
    folder = "/"
    for name in filter(None, path.split("/")):
        listed = None
        if _may_be_an_alias(folder, name):
            with contextlib.suppress(OSError, ValueError):
                listed = listed_name(PathFolder(folder, ""), name)
        folder = f"{folder.rstrip('/')}/{listed or name}"
    return folder


def recorded_paths(path: HostPath) -> list[str]:
    """The real path, and then the one that release 0.1 recorded, if that differs: it kept the caller's case."""
    followed = os.path.realpath(path)
    return list(dict.fromkeys([as_listed(followed), followed]))


def keys_below(folder: HostPath, paths: Iterable[HostPath]) -> list[str]:
    """Where those of `paths` lie in a folder that do. The folder's own key is "". None of them need exist."""
    top = real_path(folder)
    identity_of = functools.cache(_identity)
    keys = []
    for path in paths:
        parts = real_path(path).parts
        depth = len(top.parts) if _starts_with(parts, top) else None
        if depth is None and (identity := identity_of(top.parts)):  # One folder may be mounted in two places.
            depth = next((each for each in range(len(parts), 0, -1) if identity_of(parts[:each]) == identity), None)
        if depth is not None:
            keys.append("/".join(parts[depth:]))
    return keys


def key_below(folder: HostPath, path: HostPath) -> str | None:
    """Where one path lies in a folder, if it does."""
    return next(iter(keys_below(folder, [path])), None)


def is_inside(path: HostPath, folder: HostPath) -> bool:
    """Whether `path` is `folder`, or lies below it."""
    return key_below(folder, path) is not None


def is_same(one: HostPath, other: HostPath) -> bool:
    return key_below(one, other) == ""


def has_separate_aliases(path: str) -> bool:
    """Whether the kernel takes another case of a path for an entry of its own, which a mount on it would not cover."""
    real = real_path(path)
    for entry in (real, *real.parents):
        other = entry.parent / _in_another_case(entry.name)
        if other != entry and _identity(other.parts) not in (None, _identity(entry.parts)) and is_same(other, entry):
            return True
    return False


def _may_be_an_alias(folder: str, name: str) -> bool:
    """A cheap test. A folder that tells case apart is asked only once."""
    if folder in _telling_case_apart or _has_one_spelling(name):
        return False
    other = _in_another_case(name)
    if other == name or os.path.lexists(os.path.join(folder, other)):
        return True
    if os.path.lexists(os.path.join(folder, name)):
        if len(_telling_case_apart) >= _KEPT_FOLDERS:
            _telling_case_apart.clear()
        _telling_case_apart.add(folder)
    return False


def _starts_with(parts: tuple[str, ...], top: Path) -> bool:
    start = parts[: len(top.parts)]
    if start == top.parts:
        return True
    if fold_case("/".join(start)) != fold_case("/".join(top.parts)):
        return False
    if sys.platform == "win32":
        return True
    # They differ only in case. Had they been one entry, both would have been given its spelling by now.
    depth = next(index for index, name in enumerate(start) if name != top.parts[index])
    above = Path(*start[:depth])
    if os.path.lexists(above / start[depth]):
        return False
    for folder in (above, *above.parents):
        with contextlib.suppress(OSError):
            if (answer := shows_it_ignores_case(PathFolder(str(folder), ""))) is not None:
                return answer
    return False


def _identity(parts: tuple[str, ...]) -> tuple[int, int] | None:
    try:
        status = os.stat(os.path.join(*parts))
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None  # Some network drives give every file 0.


# Names in an open folder. Errors are plain `OSError`s.


def fold_case(text: str) -> str:
    """One spelling for those that every disk which ignores case takes for one. So `ß` stays apart from `ss`."""
    if text.isascii():
        return text.upper()
    return "".join(map(_fold_character, text))


def listed_name(folder: Folder, name: str, *, ignores_case: bool = False) -> str | None:
    """The name under which a folder lists what it finds by `name`. None if it finds nothing."""
    if sys.platform == "win32":
        return native.listed_name(folder.path(name))
    if ignores_case and not _has_fine_times(_status_of(folder)):
        # FAT, perhaps through FUSE, where a spelling that was looked up seems to outlive its file for a second.
        wanted = os.fsencode(name).lower()  # Of bytes, only the ASCII letters change.
        for entry in folder.scan():
            if os.fsencode(entry.name).lower() == wanted:
                return entry.name
    status = folder.status(name)
    if status is None:
        return None
    if _has_one_spelling(name):
        return name
    if alike := _listing(folder).get(disk_name(name)):
        return min(alike, key=lambda each: (each != name, fold_case(each) != fold_case(name)))
    if long_name := _long_name(folder, name, status):
        return long_name
    if "~" in name and folder.status(name):
        raise OSError(errno.EINVAL, "The disk does not say what this short name stands for", name)
    return None


def shows_it_ignores_case(folder: Folder) -> bool | None:
    """Whether a folder finds one of its entries in another case. None if it has no name of two letters to try."""
    # Not `Folder.scan`, which would read all of a large folder. The first entry usually tells.
    with native.scandir(folder.path(".")) if folder.fd is None else os.scandir(folder.fd) as entries:
        for entry in entries:
            other = _in_another_case(entry.name)
            if other in (entry.name, entry.name.swapcase()) or entry.name.startswith(RESERVED):
                continue
            if folder.status(other):
                break
            if folder.status(entry.name):  # Otherwise it has just gone, which tells nothing.
                return False
        else:
            return None
    names = {each.name for each in folder.scan()}
    if other in names:
        return False if entry.name in names else None
    return True if folder.status(other) else None


def proves_to_ignore_case(folder: Folder) -> bool | None:
    """Find out with a temporary file, on a disk that has no name to try. None if it takes no such file."""
    name = temporary_name()
    try:
        os.close(folder.create_file(name, 0o600))
        try:
            return folder.status(name.upper()) is not None
        finally:
            folder.unlink(name)
    except OSError as error:  # Disks refuse in many ways, and the caller may only want to read.
        if is_shortage(error):
            raise
        return None


def _long_name(folder: Folder, name: str, status: os.stat_result) -> str | None:
    """What a short name stands for, as on FAT or on a Windows share."""
    if not status.st_ino:
        return None
    for entry in folder.scan():
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(entry.stat(follow_symlinks=False), status):
                # A plain name is missing from a listing too, if an editor has just moved its file aside.
                again = folder.status(name)
                return entry.name if again and os.path.samestat(again, status) else None
    return None


def _has_one_spelling(name: str) -> bool:
    """Such as `2024` or `报告`. Its folder need not be read, however large that is."""
    return "~" not in name and name == name.upper() == disk_name(name) and unicodedata.is_normalized("NFD", name)


def _in_another_case(name: str) -> str:
    """Every such disk knows the case of ASCII. Only one letter changes, for a spelling that nobody else will use."""
    return _LAST_LETTER.sub(lambda letter: letter[0].swapcase(), name)


def _fold_character(character: str) -> str:
    upper = character.upper()
    return upper if len(upper) == 1 and upper.isascii() == character.isascii() else character


def _listing(folder: Folder) -> dict[str, list[str]]:
    """A folder's names by `disk_name`. They are kept while its times vouch for them, which FAT's never do."""
    now = time.time_ns()
    status = _status_of(folder)
    row = row_of("", status)
    listing = _listings.get((status.st_dev, row))
    if listing is None:
        listing = {}
        for entry in folder.scan():
            listing.setdefault(disk_name(entry.name), []).append(entry.name)
        if _has_fine_times(status) and is_settled(row, now):
            if len(_listings) >= _KEPT_LISTINGS:
                _listings.clear()
            _listings[status.st_dev, row] = listing
    return listing


def _status_of(folder: Folder) -> os.stat_result:
    return os.stat(folder.path("."), dir_fd=folder.fd)


def _has_fine_times(status: os.stat_result) -> bool:
    return status.st_ctime_ns % _FAT_TICK_NS != 0
