"""What a file has besides its bytes: its mode and its access list."""

import contextlib
import os
import stat
import struct
import sys
import threading

_ACCESS_LIST = "system.posix_acl_access"
_umask_lock = threading.Lock()


def mode_for_copy(fd: int) -> int:
    """The mode that keeps the execute bits of an open file or folder, and lets in no one whom it keeps out."""
    status = os.fstat(fd)
    mode = status.st_mode & 0o777 & ~_umask()
    if access_list := _access_list(fd):
        # The group bits are then only the list's mask, and the list may keep single users out.
        granted_to_all = 0o7
        for _tag, granted, _id in struct.iter_unpack("<HHI", access_list[4:]):
            granted_to_all &= granted
        mode &= stat.S_IRWXU | granted_to_all
    if stat.S_ISDIR(status.st_mode):
        mode |= stat.S_IRWXU  # The copy has yet to be filled.
    return mode


def _access_list(fd: int) -> bytes | None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return os.getxattr(fd, _ACCESS_LIST)
    return None


def _umask() -> int:
    with contextlib.suppress(OSError), open("/proc/self/status", "rb") as status:
        for line in status:
            if line.startswith(b"Umask:"):
                return int(line.removeprefix(b"Umask:"), 8)
    # Elsewhere it can only be read by setting it. What another thread makes meanwhile is private.
    with _umask_lock:
        umask = os.umask(0o077)
        os.umask(umask)
    return umask
