"""Swapping two paths in one step, which Python has no call for."""

import ctypes
import os
import sys
from pathlib import Path

_AT_FDCWD = -100  # Linux's.
_SWAP = 2  # RENAME_EXCHANGE on Linux, and RENAME_SWAP on macOS.


def exchange(first: Path, second: Path) -> bool:
    """False if nothing was changed, as on a system or a disk that cannot do it."""
    if os.name != "posix":
        return False
    libc = ctypes.CDLL(None)
    if sys.platform == "linux" and hasattr(libc, "renameat2"):
        return not libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _SWAP)
    if hasattr(libc, "renamex_np"):
        return not libc.renamex_np(bytes(first), bytes(second), _SWAP)
    return False
