"""Claims: marks on an open folder that other processes can see, and that end with their descriptor.

A claim is a read lock on a range of bytes, of the kind that belongs to an open file description. A folder has no
bytes, so the offsets only name things. Claims take no space on the disk, never block, and are independent of
`flock`. Only Linux has them, and not on every file system.
"""

import os
import struct
import sys

if sys.platform == "linux":
    import fcntl

    _NONE_FOUND = struct.pack("h", fcntl.F_UNLCK)

_FLOCK = struct.Struct("hhqqi0q")  # C's `struct flock`: type, whence, start, length and process.

# What the offsets mean. Processes of different releases share them, so they must not change.
WRITER = 0  # A temporary file in this folder is being written.
WAITERS = 1 << 60  # Plus the time in milliseconds: someone has waited long for this folder's lock.
STAND_INS = 1 << 61  # Plus a hash of a folder's path: that folder is locked, but could not be made.


def claim(fd: int, start: int, length: int = 1) -> bool:
    """Claim a range, and say whether that can be done here."""
    if sys.platform == "linux":
        try:
            fcntl.fcntl(fd, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, start, length, 0))
        except OSError:
            return False
        return True
    return False


def withdraw(fd: int) -> None:
    """End all of a descriptor's claims. Closing is not enough if a forked child shares it."""
    if sys.platform == "linux":
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_UNLCK, os.SEEK_SET, 0, 0, 0))


def is_claimed(fd: int, start: int = 0, length: int = 0) -> bool | None:
    """Whether anyone else has a claim or a POSIX lock in a range (by default, anywhere). None if we cannot tell."""
    if sys.platform == "linux":
        try:
            answer = fcntl.fcntl(fd, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, start, length, 0))
        except OSError:
            return None
        return not answer.startswith(_NONE_FOUND)
    return None
