"""Finding bubblewrap, and what it can do."""

import functools
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

from echo_storage.errors import ConfigError

_OLDEST = (0, 8)  # It brought --disable-userns.
_WITH_OVERLAYS = (0, 11)
HOW_TO_GET = (
    "The sandbox needs Linux, with user namespaces allowed, and bubblewrap 0.8 or later. "
    "Install it with `apt install bubblewrap`, `dnf install bubblewrap` or `conda install -c conda-forge bubblewrap`."
)


class Bubblewrap(NamedTuple):
    program: str
    has_overlays: bool


def find_bubblewrap() -> Bubblewrap:
    if sys.platform != "linux":
        raise ConfigError(
            "The sandbox needs Linux, since it is built on bubblewrap. Run the host in WSL 2 or a Linux container, "
            "or use `files.checkout()`, which gives a program real files and confines nothing."
        )
    program = shutil.which("bwrap")
    if program is None:
        raise ConfigError(f"bubblewrap (bwrap) was not found. {HOW_TO_GET}")
    return _examined(program)


@functools.cache
def _examined(program: str) -> Bubblewrap:
    try:
        answer = subprocess.run([program, "--version"], capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        answer = b""
    found = re.match(rb"bubblewrap (\d+)\.(\d+)", answer)
    version = (int(found[1]), int(found[2])) if found else (0, 0)
    if version < _OLDEST:
        raise ConfigError(f"The installed bubblewrap is too old, or does not work. {HOW_TO_GET}")
    return Bubblewrap(program, has_overlays=version >= _WITH_OVERLAYS)
