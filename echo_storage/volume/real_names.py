"""What the system says a name really is. Whether two names are one file, or one lies in another, is decided here.

A disk may be blind to case, Windows adds short names such as `ECHO-A~1`, and a folder may be reached through a link
or be mounted twice. So a name that exists is first turned into the one that its folder lists, and only then compared.
"""

import os
import sys
from pathlib import Path

from echo_storage.names import disk_name

HostPath = str | os.PathLike[str]


def real_path(path: HostPath) -> Path:
    """An absolute path with its links followed, and each name that exists as its folder lists it."""
    real = Path(os.path.realpath(path))
    if sys.platform == "win32":
        return real
    found = real.anchor
    for name in real.parts[1:]:
        listed = name
        if name != name.swapcase() and os.path.lexists(os.path.join(found, name.swapcase())):
            try:
                names = os.listdir(found)
            except OSError:
                names = []
            if name not in names and os.path.lexists(os.path.join(found, name)):
                listed = next((each for each in names if disk_name(each) == disk_name(name)), name)
        found = os.path.join(found, listed)
    return Path(found)


def is_inside(path: HostPath, folder: HostPath) -> bool:
    """Whether `path` is `folder`, or lies below it. Neither need exist."""
    return real_path(path).is_relative_to(real_path(folder))
