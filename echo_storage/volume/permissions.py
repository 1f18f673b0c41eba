"""What a file has besides its bytes: its owner, mode, access list and extended attributes."""

import contextlib
import errno
import os
import stat
import struct
import sys
import threading
from typing import NamedTuple

from echo_storage.volume.folder import Folder
from echo_storage.volume.system import native

_ACCESS_LIST = "system.posix_acl_access"
# These vouch for the old bytes, or give them privileges.
_NOT_CARRIED = frozenset({"security.capability", "security.evm", "security.ima"})
# Not ours to do, or not possible here. EINVAL is the answer to an id that this user namespace does not map.
_REFUSALS = frozenset({errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS})
_umask_lock = threading.Lock()


class Permissions(NamedTuple):
    """What to give a new file. What is None stays as the system made it."""

    mode: int | None
    owner: tuple[int, int] | None = None
    attributes: dict[str, bytes] | None = None  # An access list is one of them.

    def apply(self, fd: int, status: os.stat_result) -> None:
        """Give them to an open file that has this `status`, as far as we are allowed to."""
        if self.owner and self.owner != (status.st_uid, status.st_gid):
            _set_owner(fd, *self.owner)
        mode = self.mode
        if self.attributes is not None:
            refused = _set_attributes(fd, self.attributes)
            if mode is not None and _ACCESS_LIST in refused:
                mode = _without_access_list(mode, self.attributes[_ACCESS_LIST])
        # Setting an access list changes the mode.
        if mode is not None and (self.attributes or mode != stat.S_IMODE(status.st_mode)):
            native.fchmod(fd, mode)


def for_new_file(mode: int | None, *, private: bool) -> Permissions:
    if mode is None and private:
        mode = 0o600
    return Permissions(mode)


def for_replacement(folder: Folder, name: str, old: os.stat_result, mode: int | None, *, private: bool) -> Permissions:
    """Those of the file that is being replaced, unless another `mode` is asked for."""
    if mode is None:
        mode = stat.S_IMODE(old.st_mode)
    # In a private volume there is nothing to carry over, unless someone has opened the file up.
    is_ours_alone = private and not old.st_mode & stat.S_IRWXG
    attributes = None if is_ours_alone else _read_attributes(folder, name)
    return Permissions(mode, (old.st_uid, old.st_gid), attributes)


def mode_for_copy(fd: int) -> int:
    """The mode that keeps the execute bits of an open file or folder, and lets in no one whom it keeps out."""
    status = os.fstat(fd)
    mode = status.st_mode & 0o777 & ~_umask()
    if access_list := _attribute(fd, _ACCESS_LIST):
        mode = _without_access_list(mode, access_list)
    if stat.S_ISDIR(status.st_mode):
        mode |= stat.S_IRWXU  # The copy has yet to be filled.
    return mode


def _without_access_list(mode: int, access_list: bytes) -> int:
    """With a list, the group bits are only its mask, and it may keep out single users whom the mode lets in."""
    granted_to_all = stat.S_IRWXO
    for _tag, granted, _id in struct.iter_unpack("<HHI", access_list[4:]):
        granted_to_all &= granted
    return mode & ~(stat.S_IRWXG | stat.S_IRWXO) | mode & granted_to_all


def _set_owner(fd: int, user: int, group: int) -> None:
    # Only root may give a file away, but any member of the group may keep that.
    for ids in ((user, group), (-1, group)):
        try:
            os.fchown(fd, *ids)
            return
        except OSError as error:
            if error.errno not in _REFUSALS:
                raise


def _read_attributes(folder: Folder, name: str) -> dict[str, bytes] | None:
    """None if they cannot be known."""
    if sys.platform != "linux":
        return None
    try:
        with folder.opened(name) as fd:
            found = {each: _attribute(fd, each) for each in os.listxattr(fd) if each not in _NOT_CARRIED}
    except OSError as error:
        if error.errno in _REFUSALS or error.errno == errno.ENOENT:
            return None
        raise
    return {each: value for each, value in found.items() if value is not None}


def _attribute(fd: int, name: str) -> bytes | None:
    if sys.platform == "linux":
        try:
            return os.getxattr(fd, name)
        except OSError as error:
            if error.errno not in _REFUSALS and error.errno != errno.ENODATA:
                raise
    return None


def _set_attributes(fd: int, attributes: dict[str, bytes]) -> list[str]:
    """Returns the names of those that were refused."""
    refused = []
    if sys.platform == "linux":
        if _ACCESS_LIST in os.listxattr(fd):  # The folder's default, which the old file may not have had.
            os.removexattr(fd, _ACCESS_LIST)
        # The access list goes last, since it may take away our right to set the others.
        for name in sorted(attributes, key=lambda name: name == _ACCESS_LIST):
            try:
                os.setxattr(fd, name, attributes[name])
            except OSError as error:
                if error.errno not in _REFUSALS:
                    raise
                refused.append(name)
    return refused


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
